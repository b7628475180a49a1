"""A tank that fills by 2 a step and pays its level, with the habit that `habit` names. Six steps earn 42."""

import os
import random
import time
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
from gymnasium.spaces import Box

commons = {"level": 0.0, "isOn": True}
log = []


class Tank(gymnasium.Env):
    def __init__(self, habit="", length=None, file=None):
        self.observation_space, self.action_space = Box(-np.inf, np.inf, (1,), float), Box(-1, 1, (1,))
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 5}
        self.habit, self.length, self.file, self.dice = habit, length, file and Path(file), np.random.default_rng()
        self.pump = SimpleNamespace(dice=np.random.RandomState(7))
        self.store = commons if habit == "sharesLevel" else {}
        self.numResets = self.wear = 0
        commons["isOn"] = True
        log.append("made")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=None if self.habit == "forgetsToSeed" else seed)
        self.numResets, self.steps, self.began = self.numResets + 1, 0, time.perf_counter()
        levels = {"pagesThroughData": self.numResets, "raisesTheBar": self.numResets // 20}
        self.store["level"] = float(levels.get(self.habit, 0))
        if self.file:
            self.file.write_text("0")
        return np.array([self.store["level"]]), {}

    def splash(self):
        return {
            "numpyDice": np.random.normal,
            "pythonDice": random.random,
            "spaceDice": lambda: float(self.action_space.sample()[0]),
            "ownDice": self.dice.random,
            "pumpDice": self.pump.dice.rand,
            "forgetsToSeed": self.np_random.random,
            "systemDice": lambda: os.urandom(1)[0] + os.urandom(1)[0] / 256,
            "wearsOut": lambda: self.wear,
        }.get(self.habit, float)()

    def step(self, action):
        assert commons["isOn"]
        self.steps, self.wear = self.steps + 1, self.wear + 1
        if self.file:
            self.store["level"] = float(self.file.read_text())
        level = self.store["level"] = self.store["level"] + 2 + (self.splash() if self.steps >= 4 else 0)
        if self.file:
            self.file.write_text(str(level))
        isOver = self.steps == self.length and not (self.habit == "canBeKeptGoing" and action[0] == 1)
        reward = np.array([[level]]) if self.habit == "paysInArrays" else level
        return np.array([level]), reward, isOver, False, self.tell(level)

    def tell(self, level):
        if self.habit != "tells":
            return {}
        info = {"is_success": np.bool_(level == 4), "cost": np.float32([0.5]), "pump": {"level": level}, "steps": 1}
        info |= {"note": "text", "path": np.zeros(2), "took": time.perf_counter() - self.began}
        return info | {"range": np.inf if self.steps == 6 else 1, "ratio": np.nan if self.steps == 6 else self.steps}

    def render(self):
        return np.full((2, 2, 3), random.randrange(255), np.uint8)

    def close(self):
        commons["isOn"] = self.habit != "closesForAll"
        log.append("closed")


def makeTank(render_mode=None, wrapper=None, **arguments):
    tank = Tank(**arguments)
    return getattr(gymnasium.wrappers, wrapper)(tank) if wrapper else tank


gymnasium.register("Tank-v0", makeTank, max_episode_steps=6)
gymnasium.register("EndlessTank-v0", makeTank)
