"""What agents see of a world of discs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rlcompose.contracts import Array, State
from rlcompose.environment.particle.physics import PickFromRow, pickFromRows


@dataclass(frozen=True)
class Observe:
    """One agent's view: its velocity and position, the offsets of blocks, wolves and sheep, the sheep's velocities."""

    agentID: int
    wolvesID: Sequence[int]
    sheepsID: Sequence[int]
    blocksID: Sequence[int]
    getPosFromState: PickFromRow
    getVelFromAgentState: PickFromRow

    def __call__(self, state: State) -> Array:
        positions, velocities = (
            pickFromRows(self.getPosFromState, state),
            pickFromRows(self.getVelFromAgentState, state),
        )
        others = [*self.blocksID, *(other for other in (*self.wolvesID, *self.sheepsID) if other != self.agentID)]
        otherSheep = [sheep for sheep in self.sheepsID if sheep != self.agentID]
        own = slice(self.agentID, self.agentID + 1)
        pairs = [
            velocities[..., own, :],
            positions[..., own, :],
            positions[..., others, :] - positions[..., own, :],
            velocities[..., otherSheep, :],
        ]
        return np.concatenate(pairs, axis=-2).reshape(*positions.shape[:-2], -1)


@dataclass(frozen=True)
class ObserveAll:
    """List every agent's view."""

    observers: Sequence[Callable[[State], Array]]

    def __call__(self, state: State) -> list[Array]:
        return [observe(state) for observe in self.observers]
