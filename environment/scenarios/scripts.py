"""Scripted agents, as baselines for environments of landmarks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rlcompose.contracts import Array, Rng, State
from rlcompose.environment.particle.physics import getPosFromAgentState, getVelFromAgentState, lengthOf
from rlcompose.environment.scenarios.pieces import distances

COASTING = 0.3
"""Seconds: damping brings a disc to rest after its velocity times this."""
STIFFNESS = 5
"""The push that moves the point of rest by 1, in one step."""


def pushBy(push: Array) -> Array:
    """Give the action with a push of this direction and size, or of the most that there is."""
    x, y = np.moveaxis(push / np.maximum(np.abs(push).sum(axis=-1, keepdims=True), 1), -1, 0)
    return np.maximum(np.stack([1 - abs(x) - abs(y), x, -x, y, -y], axis=-1), 0)


def _restingPoint(state: State, agentsID: int | list[int]) -> Array:
    return getPosFromAgentState(state)[..., agentsID, :] + COASTING * getVelFromAgentState(state)[..., agentsID, :]


@dataclass(frozen=True)
class GoTo:
    """Come to rest at the point that `aim(state)` gives."""

    agentID: int
    aim: Callable[[State], Array]

    def __call__(self, state: State, rng: Rng) -> Array:
        return pushBy(STIFFNESS * (self.aim(state) - _restingPoint(state, self.agentID)))


@dataclass(frozen=True)
class CentreOf:
    """Aim at the mean position of some rows."""

    rows: Sequence[int]

    def __call__(self, state: State) -> Array:
        return getPosFromAgentState(state)[..., list(self.rows), :].mean(axis=-2)


@lru_cache(maxsize=1)
def _assign(bodies: bytes, count: int) -> Array:
    """Match the first `count` points of each environment with the rest. All agents of a team ask about the same in
    turn."""
    from scipy.optimize import linear_sum_assignment  # late, to keep start-up short

    gaps = distances(np.frombuffer(bodies).reshape(-1, 2 * count, 2), range(count), range(count, 2 * count))
    return np.array([linear_sum_assignment(world)[1] for world in gaps**2])


@dataclass(frozen=True)
class Cover:
    """Aim at the agent's landmark in the assignment of least squared distance, and keep `apart` from the others."""

    agentID: int
    agentsID: Sequence[int]
    landmarksID: Sequence[int]
    apart: float = 0

    def __call__(self, state: State) -> Array:
        positions = getPosFromAgentState(state)
        chosen = _assign(positions[..., [*self.agentsID, *self.landmarksID], :].tobytes(), len(self.agentsID))[
            :, list(self.agentsID).index(self.agentID)
        ]
        rows = np.array(self.landmarksID)[chosen].reshape(*positions.shape[:-2], 1, 1)
        aim, own = np.take_along_axis(positions, rows, -2)[..., 0, :], _restingPoint(state, self.agentID)
        step = (aim - own) / np.maximum(STIFFNESS * lengthOf(aim - own), 1)[..., None]
        away = own[..., None, :] - _restingPoint(state, [other for other in self.agentsID if other != self.agentID])
        crowding = np.maximum(self.apart / np.maximum(lengthOf(away), 1e-9) - 1, 0)
        return own + step + 2 * (away * crowding[..., None]).sum(axis=-2)


@dataclass(frozen=True)
class Say:
    """Say, as one of `size` words, the number that `word(state)` gives; without that, anything."""

    size: int
    word: Callable[[State], Array] | None = None

    def __call__(self, state: State, rng: Rng) -> Array:
        words = rng.integers(self.size, size=np.shape(state)[:-2]) if self.word is None else self.word(state)
        return np.eye(self.size)[np.asarray(words, int)]
