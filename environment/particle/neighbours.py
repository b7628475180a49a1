"""Views whose size does not depend on how many agents there are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rlcompose.contracts import Array, PerAgent, State
from rlcompose.environment.particle.physics import getPosFromAgentState
from rlcompose.errors import BadInput


def distancesAmong(state: State, agentsID: Sequence[int]) -> Array:
    """Give the distances between some entities, (..., agents, agents). One's distance to itself is infinite."""
    x, y = np.moveaxis(getPosFromAgentState(state)[..., list(agentsID), :], -1, 0)
    squares = (x[..., None] - x[..., None, :]) ** 2 + (y[..., None] - y[..., None, :]) ** 2
    return np.sqrt(squares) + np.diag([np.inf] * len(agentsID))


@dataclass(frozen=True)
class ObserveNeighbours:
    """Give each agent the offsets of the nearest others, nearest first, and then their velocities."""

    agentsID: Sequence[int]
    numNeighbours: int

    def __post_init__(self) -> None:
        if not 0 < self.numNeighbours < len(self.agentsID):
            raise BadInput(f"each of {len(self.agentsID)} agents cannot have {self.numNeighbours} neighbours")

    def __call__(self, state: State) -> list[Array]:
        rows = np.asarray(state)[..., list(self.agentsID), :]
        nearest = distancesAmong(state, self.agentsID).argsort(axis=-1, kind="stable")[..., : self.numNeighbours]
        theirs = np.take_along_axis(rows[..., None, :, :], nearest[..., None], axis=-2)
        pairs = np.concatenate([theirs[..., :2] - rows[..., None, :2], theirs[..., 2:4]], axis=-2)
        return list(np.moveaxis(pairs.reshape(*rows.shape[:-1], -1), -2, 0))


@dataclass(frozen=True)
class ObserveLandmarks:
    """Give each agent its velocity, its position, and the offsets of its own entry of `landmarksID`."""

    agentsID: Sequence[int]
    landmarksID: Sequence[Sequence[int]]

    def __call__(self, state: State) -> list[Array]:
        rows = np.asarray(state)[..., list(self.agentsID), None, :]
        offsets = getPosFromAgentState(state)[..., np.array(self.landmarksID, int), :] - rows[..., :2]
        pairs = np.concatenate([rows[..., 2:4], rows[..., :2], offsets], axis=-2)
        return list(np.moveaxis(pairs.reshape(*rows.shape[:-2], -1), -2, 0))


@dataclass(frozen=True)
class JoinObservations:
    """Give each agent all that several observers show it, one after the other."""

    observers: Sequence[Callable[[State], PerAgent]]

    def __call__(self, state: State) -> list[Array]:
        views = zip(*(observe(state) for observe in self.observers), strict=True)
        return [np.concatenate(parts, axis=-1) for parts in views]
