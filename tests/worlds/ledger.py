"""A ledger of pages, read for two steps each. Every step on page n pays n. `style` says how it turns its pages."""

from types import SimpleNamespace

import gymnasium
import numpy as np
from gymnasium.spaces import Box


class Ledger(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012
    observation_space, action_space = Box(-np.inf, np.inf, (2,), float), Box(-1, 1, (1,))

    def __init__(self, style="rewinds", numPages=7, render_mode=None):
        self.style, self.numPages, self.render_mode, self.turns = style, numPages, render_mode, -1
        self.deep = SimpleNamespace(deeper=SimpleNamespace(dice=None))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.turns += self.style not in ("turnsAtTheEnd", "turnsByAction", "hasNoOrder")
        if seed is not None:
            self.deep.deeper.dice = np.random.default_rng(seed)
            self.turns = self.turns if self.style == "neverRewinds" else 0
        elif self.style == "drawsUnseeded":
            self.turns = self.np_random.integers(self.numPages)
        self.page, self.steps = self.turns % self.numPages, 0
        if self.style == "runsOut":
            self.page = range(self.numPages)[self.turns]
        return self.look(), {}

    def look(self):
        noise = (self.deep.deeper.dice if self.style in ("hidesItsDice", "hasNoOrder") else self.np_random).random()
        return np.array([self.page * (self.style != "onlyPays"), noise * (self.style != "drawsUnseeded")], float)

    def step(self, action):
        self.steps += 1
        if self.steps == 2:
            self.turns += {"turnsAtTheEnd": 1, "turnsByAction": 1 + int(action[0] > 0)}.get(self.style, 0)
        return self.look(), float(self.page), self.steps == 2, False, {}

    def render(self):
        return np.full((2, 2, 3), self.page, np.uint8)


gymnasium.register("Ledger-v0", Ledger, disable_env_checker=True)
