"""A world of two agents with any spaces, and with the fault that `fault` names."""

import os

import numpy as np
from gymnasium.spaces import Box, Discrete

from worlds.small import SmallEnv

AGENTS = ["first_0", "second_0"]


class Awkward(SmallEnv):
    def __init__(self, observations=None, actions=None, fault=None, max_cycles=4, render_mode=None):
        observations = Box(0, 1, (1,)) if observations is None else observations
        actions = Discrete(2) if actions is None else actions
        super().__init__(dict.fromkeys(AGENTS, observations), dict.fromkeys(AGENTS, actions), max_cycles, render_mode)
        self.fault, self.metadata["render_modes"] = fault, ["rgb_array"]
        if fault == "unlisted":
            del self.possible_agents

    def reset(self, seed=None, options=None):
        seen, infos = super().reset(seed)
        return seen, {agent: {"action_mask": np.int8([1, 0])} for agent in AGENTS} if self.fault == "masks" else infos

    def begin(self):
        if self.fault == "joinsLate":
            self.agents.pop()

    def look(self, agent):
        self.observation_space(agent).seed(int(self.rng.integers(2**31)))
        return self.observation_space(agent).sample()

    def pay(self, actions):
        self.lastActions = actions
        return dict.fromkeys(actions, 1.0)

    def terminates(self, agent):
        return self.fault == "comesBack" and agent == "second_0"

    def step(self, actions):
        answer = super().step(actions)
        if self.fault == "comesBack" and self.steps == 2:
            self.agents = list(AGENTS)
        if self.fault == "vanishes" and self.steps == 2:
            self.agents.pop()
            return tuple({"first_0": part["first_0"]} for part in answer)
        return answer

    def render(self):
        print("drawing", flush=True)
        if self.fault == "diesDrawing":
            os._exit(3)
        if self.fault == "failsDrawing":
            raise RuntimeError("no OpenGL here")
        return None if self.fault == "drawsNothing" else np.zeros((2, 2, 4), np.uint8)


parallel_env = Awkward
