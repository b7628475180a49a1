"""Gymnasium worlds of Tuples, pictures and mixed actions, named as `worlds.grids:Spot-v0` and so on."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Spot(gymnasium.Env):
    """A bright square lies somewhere in one of four quarters of a noisy picture. Naming the quarter pays 1."""

    action_space = spaces.Discrete(4)

    def __init__(self, side=16, dtype="uint8", blind=False, channelsFirst=False):
        self.side, self.blind, self.channelsFirst = side, blind, channelsFirst
        self.observation_space = spaces.Box(0, 255, (3, side, side) if channelsFirst else (side, side, 3), dtype)

    def look(self):
        self.quarter, half = self.np_random.integers(4), self.side // 2
        picture = self.np_random.integers(60, size=(self.side, self.side, 3))
        row, column = half * np.array(divmod(self.quarter, 2)) + self.np_random.integers(half - 1, size=2)
        picture[row : row + 2, column : column + 2, 0] += 195 * (not self.blind)
        return (picture.transpose(2, 0, 1) if self.channelsFirst else picture).astype(self.observation_space.dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.look(), {}

    def step(self, action):
        reward = float(action == self.quarter)
        return self.look(), reward, False, False, {}


class Catch(gymnasium.Env):
    """A ball falls down a picture of 24 × 24, and a paddle moves along the bottom. A catch pays 1."""

    observation_space, action_space = spaces.Box(0, 255, (24, 24, 3), np.uint8), spaces.Discrete(3)

    def __init__(self, blind=False):
        self.blind = blind

    def look(self):
        cells = np.zeros((12, 12, 3), np.uint8)
        cells[11, self.paddle, 1], cells[self.row, self.ball, 0] = 255, 255 * (not self.blind)
        return cells.repeat(2, axis=0).repeat(2, axis=1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, (self.ball, self.paddle) = 0, self.np_random.integers(12, size=2)
        return self.look(), {}

    def step(self, action):
        self.row, self.paddle = self.row + 1, min(max(self.paddle + action - 1, 0), 11)
        return self.look(), float(self.row == 11 and self.paddle == self.ball), self.row == 11, False, {}


class Orders(gymnasium.Env):
    """It shows a number. Each of three kinds of action pays 1 for matching it, and every action is checked."""

    def __init__(self, isMixed=True):
        self.observation_space = spaces.Dict(note=spaces.Text(9), at=spaces.Box(-1, 1, (1,)))
        parts = {"gear": spaces.Discrete(2, start=5), "lamps": spaces.MultiBinary(2)}
        self.action_space = spaces.Dict(parts | ({"pedal": spaces.Tuple([spaces.Box(-1, 1, (1,))])} if isMixed else {}))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return {"note": "go", "at": self.at.copy()}, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        reward = float(action["gear"] == 5 + (self.at[0] > 0)) + float(list(action["lamps"]) == [1, 0])
        reward += 1 - abs(float(action["pedal"][0][0] - self.at[0])) if "pedal" in action else 0
        return {"note": "go", "at": self.at.copy()}, reward, True, False, {}


class Pair(gymnasium.Env):
    """Two agents earn 1 and 2 in each of 3 steps, and the first 1 more by a coin that only state() shows."""

    observation_space = spaces.Tuple([spaces.Box(0, 9, (1,))] * 2)
    action_space = spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)])

    def __init__(self, isAlone=False, state="coin"):
        self.isAlone, self.kind = isAlone, state

    def state(self):
        return {"coin": [self.coin, self.time], "joined": [self.time, self.time + 1], "huge": np.zeros(5000)}[self.kind]

    def look(self):
        return np.float32([self.time]), np.float32([self.time + 1])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.coin = 0, 100 * self.np_random.integers(2)
        return self.look(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.time += 1
        rewards = [1 + self.coin / 100, 2] if self.kind == "coin" else [1, 2]
        return self.look(), sum(rewards) if self.isAlone else rewards, self.time == 3, False, {}


gymnasium.register("Spot-v0", Spot, max_episode_steps=5)
gymnasium.register("Catch-v0", Catch, max_episode_steps=11)
gymnasium.register("Orders-v0", Orders, max_episode_steps=1)
gymnasium.register("Pair-v0", Pair, max_episode_steps=3)
