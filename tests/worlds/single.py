"""Gymnasium worlds, named as `worlds.single:Steady-v0` and `worlds.single:Aim-v0`."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict


class Steady(gymnasium.Env):
    """Earn 1 a step and see the same thing for ever, unless `terminalStep` ends it; the time limit is 8."""

    def __init__(self, terminalStep=None):
        self.observation_space, self.action_space = Box(0, 1, (1,)), Box(-1, 1, (1,))
        self.terminalStep = terminalStep

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.ones(1, np.float32), 1.0, self.steps == self.terminalStep, False, {}


class Aim(gymnasium.Env):
    """Pay the squared distance from a target shown anew at each of 5 steps, within Box([0, −3], [1, 7])."""

    def __init__(self):
        self.action_space = Box(np.float32([0, -3]), np.float32([1, 7]))
        self.observation_space = Dict(target=self.action_space)

    def look(self):
        self.target = self.np_random.uniform(self.action_space.low, self.action_space.high).astype(np.float32)
        return {"target": self.target}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.look(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        reward = -float(np.sum((action - self.target) ** 2))
        return self.look(), reward, False, False, {}


gymnasium.register("Steady-v0", Steady, max_episode_steps=8)
gymnasium.register("Aim-v0", Aim, max_episode_steps=5)
