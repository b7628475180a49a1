"""Which cells share an actor and a critic: a fixed choice, or an upper policy that learns it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from rlcompose.buffers.rollouts import standardise
from rlcompose.contracts import Array, Rng, Stateful, Tensor
from rlcompose.dispatch.minibatches import DecisionCosts, Decisions, roundsOf
from rlcompose.dispatch.networks import orthogonal
from rlcompose.learning.loading import tf
from rlcompose.learning.network import Network, clipAllByNorm
from rlcompose.learning.tracing import Traced
from rlcompose.learning.updates import Update


class Grouping(Stateful, Protocol):
    """Puts cells into groups, anew for each episode."""

    def shares(self) -> Array:
        """Give (cells, groups): the probability that each cell is put into each group."""

    def learn(self, groups: Array, outcomes: Array, /) -> None:
        """Hear how episodes with these groups, (episodes, cells), turned out; higher is better."""


def drawGroups(shares: Array, numEpisodes: int, rng: Rng) -> Array:
    """Draw (episodes, cells) groups."""
    return (rng.random((numEpisodes, len(shares), 1)) >= shares.cumsum(axis=1)[:, :-1]).sum(axis=-1)


def entropyOf(shares: Array) -> float:
    """Give the mean over cells of the entropy of their shares, in nats."""
    return float(np.sum(shares * np.log(1 / np.maximum(shares, 1e-30)), axis=1).mean())


def groupsByLevel(levels: Array, numGroups: int) -> Array:
    """Cut cells into groups of equal size, from the lowest level to the highest."""
    return np.argsort(np.argsort(levels, kind="stable")) * numGroups // len(levels)


@dataclass(frozen=True, eq=False)
class FixedGroups:
    """Keep each cell in one group."""

    groups: Array
    numGroups: int

    def shares(self) -> Array:
        return np.eye(self.numGroups)[self.groups]

    def learn(self, groups: Array, outcomes: Array) -> None:
        """Take no notice."""

    def getState(self) -> None:
        """Nothing changes."""

    def setState(self, state: None) -> None:
        """Nothing changes."""


def _logShares(parameters: Sequence[Tensor]) -> Tensor:
    embeddings, kernel = parameters
    return tf.nn.log_softmax(tf.matmul(tf.tanh(embeddings), kernel))


def _judgeGroups(parameters: Sequence[Tensor], choices: Tensor) -> tuple[Tensor, Tensor]:
    """Judge each row [cell, group] as a decision of its own."""
    logShares = _logShares(parameters)
    return tf.gather_nd(logShares, choices), tf.gather(-tf.reduce_sum(tf.exp(logShares) * logShares, 1), choices[:, 0])


class UpperPolicy:
    """A softmax over groups for each cell. Once `interval` episodes have been played, PPO learns from their outcomes.

    Each cell has its own ratio, and an episode's advantage is its outcome, standardised among those episodes.
    """

    def __init__(
        self,
        numCells: int,
        numGroups: int,
        rng: Rng,
        learningRate: float = 1e-4,
        interval: int = 10,
        *,
        numPasses: int = 4,
        clipRatio: float = 0.2,
        entropyWeight: float = 0.01,
        width: int = 32,
        compile: bool = True,
    ) -> None:
        self.network = Network([rng.normal(size=(numCells, width)), orthogonal(width, numGroups, rng, 0.01)])
        loss = DecisionCosts(_judgeGroups, clipRatio, entropyWeight)
        update = Update(loss, learningRate, clipNorm=0.5, clip=clipAllByNorm)
        self._train, self._numPasses = roundsOf("actor", self.network, update, compile), numPasses
        self._shares = Traced(lambda: tf.exp(_logShares(self.network.parameters())), compile)
        self._interval, self._groups, self._outcomes = interval, np.zeros((0, numCells), int), np.zeros(0)

    def shares(self) -> Array:
        return self._shares().numpy()

    def learn(self, groups: Array, outcomes: Array) -> None:
        groups, outcomes = np.concatenate([self._groups, groups]), np.concatenate([self._outcomes, outcomes])
        self._groups, self._outcomes = groups, outcomes
        if len(outcomes) >= self._interval:
            choices = np.stack([np.indices(groups.shape)[1].ravel(), groups.ravel()], axis=1)
            logShares = np.log(self.shares()[tuple(choices.T)])
            decisions = Decisions(choices, logShares, standardise(outcomes).repeat(groups.shape[1]))
            for _ in range(self._numPasses):
                self._train.ragged((decisions, 1.0))
            self._groups, self._outcomes = groups[:0], outcomes[:0]

    def getState(self) -> dict[str, Any]:
        return {"network": self.network.getState(), "groups": self._groups, "outcomes": self._outcomes}

    def setState(self, state: dict[str, Any]) -> None:
        self.network.setState(state["network"])
        self._groups, self._outcomes = state["groups"], state["outcomes"]
