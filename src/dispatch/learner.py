"""Hierarchical PPO on the common loop: group the cells before an episode, pick during it, and learn after it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlcompose.buffers.rollouts import Rollout
from rlcompose.contracts import Array, Observe, Rng, State
from rlcompose.dispatch.credit import Played, RewardCells
from rlcompose.dispatch.grouping import Grouping, drawGroups, entropyOf
from rlcompose.dispatch.groups import UpdateGroups
from rlcompose.dispatch.networks import Architecture
from rlcompose.dispatch.offers import asPicks, readOffers, sizesOf
from rlcompose.dispatch.policy import Dispatcher
from rlcompose.errors import requireFinite
from rlcompose.loop.learner import LossLog
from rlcompose.state import getState, setState


class LearnInGroups:
    """The loop's `beforeEpisode`, `actOneStep` and `afterEpisode`, for episodes of one length that end in a terminal.

    The loop hands it flat states, not observations, so that the rollout stays small and each cell's reward can be
    worked out for whole episodes at once. `rewardGrouping` gives what the grouping learns from, summed over cells.
    """

    def __init__(
        self,
        architecture: Architecture,
        update: UpdateGroups,
        grouping: Grouping,
        observe: Observe,
        rewardGrouping: RewardCells,
        rng: Rng,
        *,
        episodesPerUpdate: int = 1,
        rateFactor: Callable[[int], float] | None = None,
    ) -> None:
        self.architecture, self.update, self.grouping, self.rng = architecture, update, grouping, rng
        self.observe, self.rewardGrouping = observe, rewardGrouping
        self.episodesPerUpdate, self.rateFactor = episodesPerUpdate, rateFactor
        self.log = LossLog([(0, "actor"), (0, "critic"), (None, "pickEntropy"), (None, "groupEntropy")])
        self._numLearned, self._waiting = 0, list[list[Array]]()

    @property
    def policy(self) -> Dispatcher:
        """Give a copy of the actors and the grouping as they stand."""
        weights = np.stack([group.actor.weights.numpy() for group in self.update.groups])
        requireFinite(weights, "an actor's weights are")
        return Dispatcher(self.architecture, weights, self.grouping.shares())

    def beforeEpisode(self, numWorlds: int) -> None:
        """Draw each environment's groups."""
        self._acting = self.policy
        self._groups = drawGroups(self._acting.groupShares, numWorlds, self.rng)

    def act(self, state: State, runTime: int) -> list[Array]:
        """Sample every cell's picks."""
        return [self._acting(self.observe(state)[0], self.rng, self._groups)]

    def afterEpisode(self, rollout: Rollout, runTime: int) -> None:
        """Tell the grouping how the episodes went, and update the groups if enough episodes are waiting."""
        steps = rollout.take()
        batch = [steps.observations[0], steps.actions[0], steps.nextObservations[0]]
        states, actions, nextStates = map(_allSteps, batch)
        outcomes = self.rewardGrouping(states, [actions], nextStates).reshape(-1, *self._groups.shape)
        self.grouping.learn(self._groups, outcomes.sum(axis=(0, 2)))
        self._waiting.append([*batch, self._groups[None]])
        if sum(batch[0].shape[1] for batch in self._waiting) >= self.episodesPerUpdate:
            batches, self._waiting = self._waiting, []
            self._learn(*(_allSteps(np.concatenate(field, axis=1)) for field in zip(*batches, strict=True)))

    def _learn(self, states: Array, actions: Array, nextStates: Array, groups: Array) -> None:
        observations = self.observe(states)[0]
        offers = readOffers(observations)
        played = Played(states, actions, nextStates, offers, asPicks(offers, actions, sizesOf(observations)), groups)
        figures = self.update(played, self.rateFactor(self._numLearned) if self.rateFactor else 1.0)
        self._numLearned += len(groups)
        self.log.add(np.array([[*figures, entropyOf(self.grouping.shares())]]))

    @property
    def _holders(self) -> dict[str, Any]:
        scale = {"valueScale": self.update.valueScale} if self.update.valueScale else {}
        return {"groups": self.update.groups, "grouping": self.grouping, **scale}

    def getState(self) -> dict[str, Any]:
        return {**getState(self._holders), "numLearned": self._numLearned, "waiting": list(self._waiting)}

    def setState(self, state: dict[str, Any]) -> None:
        setState(self._holders, state)
        self._numLearned, self._waiting = state["numLearned"], list(state["waiting"])


def _allSteps(array: Array) -> Array:
    return array.reshape(-1, array.shape[-1])
