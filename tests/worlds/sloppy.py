"""Two hens and a fox see [0.5, 1.5] and earn 2 a step for four steps. `slip(env, answer)` edits each step's answer."""

from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

AGENTS = ["hen_0", "hen_1", "fox_0"]


class Yard(ParallelEnv):
    def __init__(self, slip=None, space=None, seen=(0.5, 1.5)):
        self.metadata, self.possible_agents, self.max_cycles = {}, AGENTS, 4
        self.slip, self.space, self.seen = slip, Box(0, 2, (2,)) if space is None else space, seen

    def observation_space(self, agent):
        return self.space

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.steps, self.seed = list(AGENTS), 0, seed
        return dict.fromkeys(AGENTS, self.seen), {}

    def step(self, actions):
        assert list(actions) == self.agents
        self.steps += 1
        values = {"observations": self.seen, "rewards": 2, "terminations": False, "truncations": self.steps == 4}
        answer = {part: dict.fromkeys(self.agents, value) for part, value in values.items()} | {"infos": {}}
        answer |= self.slip(self, answer) if self.slip else {}
        return tuple(part for part in answer.values() if part is not None)


parallel_env = Yard
