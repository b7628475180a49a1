"""Two agents are each shown a move and a word at every step, and earn 1 for each that they repeat.

Actions are MultiDiscrete([5, 10]) and observations a Dict. Random play earns 0.3 a step, and the best 2.
"""

from gymnasium.spaces import Dict, Discrete, MultiDiscrete

from worlds.small import SmallEnv

AGENTS = ["talker_0", "talker_1"]


class MoveAndSpeak(SmallEnv):
    def __init__(self, max_cycles=5):
        observations, actions = Dict(move=Discrete(5), word=Discrete(10)), MultiDiscrete([5, 10])
        super().__init__(dict.fromkeys(AGENTS, observations), dict.fromkeys(AGENTS, actions), max_cycles)

    def begin(self):
        self.cues = {agent: self.rng.integers([5, 10]) for agent in AGENTS}

    def look(self, agent):
        return dict(zip(["move", "word"], self.cues[agent], strict=True))

    def pay(self, actions):
        rewards = {agent: float((action == self.cues[agent]).sum()) for agent, action in actions.items()}
        self.begin()
        return rewards


parallel_env = MoveAndSpeak
