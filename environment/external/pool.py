"""Instances of an environment, one for each world of a batch, behind a reset and a transition."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import flatten

from rlcompose.contracts import Array, PerAgent, State, Status
from rlcompose.environment.external.layout import SEED, Layout
from rlcompose.environment.external.spaces import countObserved, refuseActionMask, translateActions
from rlcompose.errors import BadInput


class Pool:
    """Play batches of episodes, each fixed by its seed and actions, so that nothing outlives a batch."""

    def __init__(self, env: str, makeInstance: Callable[[], Any]) -> None:
        self.env, self.makeInstance, self.instances = env, makeInstance, [makeInstance()]
        first = self.instances[0]
        self.agents = list(getattr(first, "possible_agents", ()))
        if not self.agents:
            raise BadInput(f"{env} lists no possible_agents; every agent needs its networks from the start")
        self.owners = [env if len(self.agents) == 1 else f"{agent} of {env}" for agent in self.agents]
        self.observationSpaces = [first.observation_space(agent) for agent in self.agents]
        self.layout = Layout(list(map(countObserved, self.observationSpaces, self.owners)))
        translated = map(translateActions, map(first.action_space, self.agents), self.owners)
        self.actionSpaces, self.decoders = map(list, zip(*translated, strict=True))
        self.seeds: list[int] = []

    def start(self, seeds: Sequence[int]) -> State:
        """Begin an episode for each seed: (worlds, size)."""
        self.seeds = list(seeds)
        self.instances += [self.makeInstance() for _ in range(len(seeds) - len(self.instances))]
        rows = np.zeros((len(seeds), self.layout.size))
        rows[:, SEED] = seeds
        for row, instance, seed in zip(rows, self.instances, seeds, strict=False):
            observations, infos = instance.reset(seed=seed)
            self._refuseJoiners([agent for agent in self.agents if agent not in instance.agents])
            for index in range(len(self.agents)):
                self._record(row, index, observations, infos)
        return rows

    def transit(self, state: State, actions: PerAgent) -> State:
        """Step every world in which an agent still plays; all who have left earn 0."""
        nextState = np.array(state, float, order="C")
        rows = nextState.reshape(-1, self.layout.size)
        if rows[:, SEED].tolist() != self.seeds:
            raise ValueError(f"{self.env} can only go on from its latest reset, with all the worlds of that batch")
        decoded = [decode(action, len(rows)) for decode, action in zip(self.decoders, actions, strict=True)]
        rows[:, self.layout.rewards] = 0
        for world, statuses in enumerate(rows[:, self.layout.statuses].tolist()):
            playing = {index: decoded[index][world] for index, has in enumerate(statuses) if has == Status.PLAYING}
            if playing:
                self._step(self.instances[world], rows[world], playing)
        return nextState

    def _step(self, instance: Any, row: Array, actions: Mapping[int, Any]) -> None:
        named = {self.agents[index]: action for index, action in actions.items()}
        observations, rewards, terminations, truncations, infos = instance.step(named)
        present = instance.agents
        for index in actions:
            agent = self.agents[index]
            self._record(row, index, observations, infos)
            row[self.layout.rewards.start + index] = rewards.get(agent, 0)
            if truncations.get(agent) and not terminations.get(agent):
                row[self.layout.statuses.start + index] = Status.TRUNCATED
            elif terminations.get(agent) or agent not in present:
                row[self.layout.statuses.start + index] = Status.TERMINATED
        self._refuseJoiners([agent for agent in present if agent not in named])

    def _record(self, row: Array, index: int, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> None:
        agent = self.agents[index]
        refuseActionMask(infos.get(agent) or (), self.owners[index])
        if agent in observations:
            row[self.layout.observations[index]] = flatten(self.observationSpaces[index], observations[agent])

    def _refuseJoiners(self, joiners: Sequence[Any]) -> None:
        if joiners:
            raise BadInput(
                f"{self.env} has agents that join late or come back ({', '.join(map(str, joiners))}); "
                "all must play from the first step until they leave for good"
            )
