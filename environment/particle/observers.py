"""What agents see of an environment of discs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlcompose.contracts import Array, State
from rlcompose.environment.particle.physics import (
    PickFromRow,
    getPosFromAgentState,
    getVelFromAgentState,
    lengthOf,
    pickFromRows,
)


@dataclass(frozen=True)
class Observe:
    """One agent's view: its velocity and position, the offsets of blocks, wolves and sheep, the sheep's velocities."""

    agentID: int
    wolvesID: Sequence[int]
    sheepsID: Sequence[int]
    blocksID: Sequence[int]
    getPosFromState: PickFromRow
    getVelFromAgentState: PickFromRow

    @cached_property
    def _recipe(self) -> tuple[Array, slice]:
        """Give the pairs to pick, row r holding pairs 2r and 2r + 1, and which of them become offsets."""
        wolvesAndSheep = [other for other in (*self.wolvesID, *self.sheepsID) if other != self.agentID]
        others = [2 * other for other in (*self.blocksID, *wolvesAndSheep)]
        sheepVelocities = [2 * sheep + 1 for sheep in self.sheepsID if sheep != self.agentID]
        return np.array([2 * self.agentID + 1, 2 * self.agentID, *others, *sheepVelocities]), slice(2, 2 + len(others))

    def __call__(self, state: State) -> Array:
        state, (picks, offsets) = np.asarray(state), self._recipe
        if (self.getPosFromState, self.getVelFromAgentState) != (getPosFromAgentState, getVelFromAgentState):
            halves = [pickFromRows(pick, state) for pick in (self.getPosFromState, self.getVelFromAgentState)]
            state = np.concatenate(halves, axis=-1)
        worlds = state.shape[:-2]
        pairs = state[..., :4].reshape(*worlds, -1, 2).take(picks, axis=-2)
        pairs[..., offsets, :] -= pairs[..., 1:2, :]
        return pairs.reshape(*worlds, -1)


@dataclass(frozen=True)
class LimitSight:
    """An `Observe` with zeros for the agents beyond a radius, and last a 1 for each other agent that is seen."""

    observe: Observe
    sightRadius: float

    def __call__(self, state: State) -> Array:
        view, own = self.observe(state), self.observe
        others = [other for other in (*own.wolvesID, *own.sheepsID) if other != own.agentID]
        pairs, first = view.reshape(*view.shape[:-1], -1, 2), 2 + len(own.blocksID)
        isSeen = lengthOf(pairs[..., first : first + len(others), :]) <= self.sightRadius
        shown = np.concatenate([isSeen, isSeen[..., np.isin(others, own.sheepsID)]], axis=-1)
        pairs[..., first:, :] *= shown[..., None]
        return np.concatenate([pairs.reshape(view.shape), isSeen], axis=-1)


@dataclass(frozen=True)
class ObserveAll:
    """List every agent's view."""

    observers: Sequence[Callable[[State], Array]]

    def __call__(self, state: State) -> list[Array]:
        return [observe(state) for observe in self.observers]
