"""Three agents see the step count and earn 1 a step, whatever they do.

quitter_0 terminates at step 2, where it earns 5. sleeper_0 is truncated at step 3. stayer_0 is truncated at
max_cycles; with `staggered` it terminates before that, at a step from 4 to 7 that the seed picks.
"""

import numpy as np
from gymnasium.spaces import Box

from worlds.small import SmallEnv

AGENTS = ["quitter_0", "sleeper_0", "stayer_0"]


class Leavers(SmallEnv):
    def __init__(self, max_cycles=8, staggered=False):
        observations, actions = Box(0, np.inf, (1,)), Box(-1, 1, (1,))
        super().__init__(dict.fromkeys(AGENTS, observations), dict.fromkeys(AGENTS, actions), max_cycles)
        self.staggered = staggered

    def begin(self):
        self.lastSteps = {"quitter_0": 2, "stayer_0": self.rng.integers(4, 8) if self.staggered else None}

    def look(self, agent):
        return np.float32([self.steps])

    def pay(self, actions):
        return {agent: 5.0 if (agent, self.steps) == ("quitter_0", 2) else 1.0 for agent in actions}

    def terminates(self, agent):
        return bool(self.steps == self.lastSteps.get(agent))

    def truncates(self, agent):
        return self.steps >= (3 if agent == "sleeper_0" else self.max_cycles)


parallel_env = Leavers
