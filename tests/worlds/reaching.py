"""A boat steers to a buoy on a canal, in any units."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box


class Canal(gymnasium.Env):
    def __init__(self, metre=1, shift=0, rudder=1, coin=1):
        self.metre, self.shift, self.rudder, self.coin = metre, shift, rudder, coin
        self.observation_space = Box(shift - metre, shift + metre, (2,))
        self.action_space = Box(-rudder, rudder, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.places = self.np_random.uniform(-1, 1, 2)
        return np.float32(self.shift + self.metre * self.places), {}

    def step(self, action):
        self.places[0] = np.clip(self.places[0] + 0.25 * action[0] / self.rudder, -1, 1)
        reward = -self.coin * abs(self.places[0] - self.places[1])
        return np.float32(self.shift + self.metre * self.places), float(reward), False, False, {}


gymnasium.register("Canal-v0", Canal, max_episode_steps=20)
