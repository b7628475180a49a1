"""What the small PettingZoo worlds share."""

import numpy as np
from pettingzoo import ParallelEnv


class SmallEnv(ParallelEnv):
    """A world that supplies `begin`, `look` and `pay`. It insists on legal actions from just the agents that play."""

    def __init__(self, observationSpaces, actionSpaces, max_cycles, render_mode=None):
        self.metadata = {"name": type(self).__name__, "render_modes": []}
        self.possible_agents = list(actionSpaces)
        self.observation_spaces, self.action_spaces = observationSpaces, actionSpaces
        self.max_cycles, self.render_mode, self.rng = max_cycles, render_mode, np.random.default_rng()

    def observation_space(self, agent):
        return self.observation_spaces[agent]

    def action_space(self, agent):
        return self.action_spaces[agent]

    def begin(self):
        pass

    def terminates(self, agent):
        return False

    def truncates(self, agent):
        return self.steps >= self.max_cycles

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents, self.steps = list(self.possible_agents), 0
        self.begin()
        return {agent: self.look(agent) for agent in self.agents}, {agent: {} for agent in self.agents}

    def step(self, actions):
        assert self.agents, "stepped after the end"
        assert set(actions) == set(self.agents), f"{list(actions)} acted, while {self.agents} play"
        assert all(self.action_space(agent).contains(action) for agent, action in actions.items()), actions
        self.steps += 1
        rewards = self.pay(actions)
        seen, terminated, truncated, infos = (
            {agent: ask(agent) for agent in self.agents}
            for ask in (self.look, self.terminates, self.truncates, lambda agent: {})
        )
        self.agents = [agent for agent in self.agents if not (terminated[agent] or truncated[agent])]
        return seen, rewards, terminated, truncated, infos
