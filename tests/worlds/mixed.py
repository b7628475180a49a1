"""Two agents whose spaces differ in every way are shown a sign, −1, 0 or 1, at every step. The best play earns 0.

picker_0 sees it as one number, acts in Discrete(3, start=-1), and pays 1 unless it picks the sign. pusher_0 sees a
Dict of 7 numbers, acts in Box([0, −3], [1, 7]), and pays its squared distance from (0.25, 2 + 3 × sign), over 25.
"""

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

from worlds.small import SmallEnv


class Mixed(SmallEnv):
    def __init__(self, max_cycles=5, render_mode=None):
        observations = {
            "picker_0": Box(-1, 1, (1,)),
            "pusher_0": Dict(grid=Box(-1, 1, (2, 2)), sign=Discrete(3, start=-1)),
        }
        actions = {"picker_0": Discrete(3, start=-1), "pusher_0": Box(np.float32([0, -3]), np.float32([1, 7]))}
        super().__init__(observations, actions, max_cycles, render_mode)
        self.metadata |= {"render_modes": ["rgb_array"], "render_fps": 4}

    def begin(self):
        self.sign = self.rng.integers(-1, 2)

    def look(self, agent):
        if agent == "picker_0":
            return np.float32([self.sign])
        return {"grid": np.float32([[self.sign, 0], [0.5, 1]]), "sign": self.sign}

    def pay(self, actions):
        miss = actions["pusher_0"] - [0.25, 2 + 3 * self.sign]
        rewards = {"picker_0": -float(actions["picker_0"] != self.sign), "pusher_0": -float(miss @ miss) / 25}
        self.begin()
        return rewards

    def render(self):
        return np.full((32, 32, 3), [self.steps * 40 % 256, 100 + 100 * self.sign, 0], np.uint8)


parallel_env = Mixed
