"""One of our worlds behind PettingZoo's parallel interface."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from rlcompose.contracts import ActionSpace, Array, Choices, NamedGenerators, Picks, Status, World
from rlcompose.environment.external.adapters import MASK
from rlcompose.errors import BadInput
from rlcompose.state import Generators


def exportSpace(space: ActionSpace) -> spaces.Space:
    """Give Gymnasium's space for ours."""
    if isinstance(space, Picks):
        raise BadInput(
            "an environment that acts by Picks cannot be exported: only its state says which picks are legal"
        )
    if isinstance(space, Choices) and space.hard:
        return spaces.Discrete(space.sizes[0]) if len(space.sizes) == 1 else spaces.MultiDiscrete(list(space.sizes))
    return spaces.Box(np.array(space.low, np.float32), np.array(space.high, np.float32))


def importAction(space: ActionSpace, action: Any) -> Array:
    """Give our action for one of the exported space: clipped, and with each part of `Choices` summing to 1."""
    if isinstance(space, Choices) and space.hard:
        chosen = zip(space.sizes, np.ravel(action), strict=True)
        return np.concatenate([np.eye(size)[choice] for size, choice in chosen])
    clipped = np.clip(np.reshape(action, len(space.low)), space.low, space.high)
    if not isinstance(space, Choices):
        return clipped
    parts = np.split(clipped, np.cumsum(space.sizes)[:-1])
    return np.concatenate([part / part.sum() if part.any() else np.full(len(part), 1 / len(part)) for part in parts])


def _vectorsLike(vector: Array) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, np.shape(vector), np.float32)


class WorldAsParallelEnv(ParallelEnv):
    """Play a world with agents named after their teams: wolves_0, wolves_1, sheep_0.

    An agent that has ended is among a step's rewards whenever the world still pays it something.
    """

    def __init__(self, buildWorld: Callable[[NamedGenerators], World]) -> None:
        self.metadata = {"name": "rlcompose", "render_modes": []}
        self.render_mode = None
        self.buildWorld, self.world = buildWorld, buildWorld(Generators(None))
        self.worldState, self.timeStep = self.world.reset(), 0
        names = {agent: f"{team}_{rank}" for team, ids in self.world.teams.items() for rank, agent in enumerate(ids)}
        self.possible_agents = [names.get(agent, f"other_{agent}") for agent in range(len(self.world.actionSpaces))]
        self.agents: list[str] = []
        views = self.world.observe(self.worldState)
        self.observation_spaces = dict(zip(self.possible_agents, map(_vectorsLike, views), strict=True))
        self.action_spaces = dict(zip(self.possible_agents, map(exportSpace, self.world.actionSpaces), strict=True))
        self.state_space = _vectorsLike(self.state())

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def state(self) -> Array:
        return np.array(self.worldState, np.float32).ravel()

    def render(self) -> None:
        """Draw nothing, as there is no render mode."""

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Array], dict[str, dict]]:
        if seed is not None:
            self.world = self.buildWorld(Generators(seed))
        self.worldState, self.timeStep, self.agents = self.world.reset(), 0, list(self.possible_agents)
        return (observations := self._observe()), self._infos(observations)

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        if not self.agents:
            raise BadInput("no episode is being played; call reset() first")
        joint = [
            importAction(space, actions[agent]) if agent in self.agents else np.array(space.low)
            for agent, space in zip(self.possible_agents, self.world.actionSpaces, strict=True)
        ]
        state, self.worldState = self.worldState, self.world.transit(self.worldState, joint)
        self.timeStep += 1
        paid = zip(self.possible_agents, map(float, self.world.reward(state, joint, self.worldState)), strict=True)
        rewards = {agent: reward for agent, reward in paid if reward or agent in self.agents}
        observations, statuses = self._observe(), self._statuses()
        self.agents = [agent for agent, status in statuses.items() if status == Status.PLAYING]
        terminations = {agent: status == Status.TERMINATED for agent, status in statuses.items()}
        truncations = {agent: status == Status.TRUNCATED for agent, status in statuses.items()}
        return observations, rewards, terminations, truncations, self._infos(observations)

    def _infos(self, observations: Mapping[str, Array]) -> dict[str, dict]:
        """Give masks as Gymnasium's `sample` takes them."""
        infos: dict[str, dict] = {agent: {} for agent in observations}
        for agent, space in zip(self.possible_agents, self.world.actionSpaces, strict=True):
            if isinstance(space, Choices) and space.masked and agent in infos:
                parts = np.split(observations[agent][-len(space.low) :].astype(np.int8), np.cumsum(space.sizes)[:-1])
                infos[agent][MASK] = parts[0] if len(parts) == 1 else tuple(parts)
        return infos

    def _byName(self, values: Any, convert: Callable[[Any], Any]) -> dict[str, Any]:
        named = dict(zip(self.possible_agents, values, strict=True))
        return {agent: convert(named[agent]) for agent in self.agents}

    def _observe(self) -> dict[str, Array]:
        return self._byName(self.world.observe(self.worldState), lambda view: np.array(view, np.float32))

    def _statuses(self) -> dict[str, int]:
        if np.any(self.world.isTerminal(self.worldState)):
            return dict.fromkeys(self.agents, Status.TERMINATED)
        unlessGone = Status.TRUNCATED if self.timeStep >= self.world.maxTimeStep else Status.PLAYING
        if self.world.agentStatus is None:
            return dict.fromkeys(self.agents, unlessGone)
        return self._byName(self.world.agentStatus(self.worldState), lambda status: int(status) or unlessGone)
