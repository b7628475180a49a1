"""Players at a table, under rules that a test hands in. Each sees 1 plus the steps taken, and picks 0 or 1.

`pay(step, actions, rng)` gives the rewards, and `ends(agent, step, actions)` says who is terminated.
"""

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv


class Table(ParallelEnv):
    def __init__(self, pay, ends, numPlayers=2, max_cycles=None, see=None):
        self.metadata, self.possible_agents = {}, [f"p_{index}" for index in range(numPlayers)]
        self.pay, self.ends, self.max_cycles, self.see = pay, ends, max_cycles, see or (lambda step: [1, 1 + step])

    def observation_space(self, agent):
        return Box(np.float32([0, -np.inf]), np.float32([9, np.inf]))

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.steps, self.rng = list(self.possible_agents), 0, np.random.default_rng(seed)
        return dict.fromkeys(self.agents, self.see(0)), {}

    def step(self, actions):
        self.steps += 1
        ended = {agent: bool(self.ends(agent, self.steps, actions)) for agent in self.agents}
        self.agents = [agent for agent in self.agents if not ended[agent]]
        return dict.fromkeys(ended, self.see(self.steps)), self.pay(self.steps, actions, self.rng), ended, {}, {}


parallel_env = Table
