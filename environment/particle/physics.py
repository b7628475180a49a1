"""Discs that push themselves and each other. A state has a row [x, y, vx, vy] for each entity."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from rlcompose.contracts import Array, PerAgent, Rng, State
from rlcompose.errors import BadInput

PickFromRow: TypeAlias = Callable[[Array], Array]


def getPosFromAgentState(row: Array) -> Array:
    """Pick [x, y] along the last axis."""
    return np.asarray(row)[..., :2]


def getVelFromAgentState(row: Array) -> Array:
    """Pick [vx, vy] along the last axis."""
    return np.asarray(row)[..., 2:4]


def pickFromRows(pick: PickFromRow, state: State) -> Array:
    """Apply a picker to every row. A script's own may be written for one row, and so gets them one by one."""
    return pick(state) if pick in (getPosFromAgentState, getVelFromAgentState) else np.apply_along_axis(pick, -1, state)


def lengthOf(vectors: Array) -> Array:
    """Give the lengths of 2-D vectors along the last axis."""
    squares = (vectors * vectors).T
    return np.sqrt(squares[0] + squares[1]).T


def scatterAtRest(reaches: Sequence[float], numWorlds: int | None, rng: Rng) -> State:
    """Place each entity uniformly within ± its reach on both axes."""
    worlds = () if numWorlds is None else (numWorlds,)
    positions = np.array(reaches)[:, None] * rng.uniform(-1, 1, (*worlds, len(reaches), 2))
    return np.concatenate([positions, np.zeros_like(positions)], axis=-1)


@dataclass(frozen=True)
class ResetMultiAgentChasing:
    """Scatter agents over ±1 and blocks over ±0.9, all at rest."""

    numTotalAgents: int
    numBlocks: int
    rng: Rng = field(default_factory=np.random.default_rng, kw_only=True)

    def __call__(self, numWorlds: int | None = None) -> State:
        return scatterAtRest([1.0] * self.numTotalAgents + [0.9] * self.numBlocks, numWorlds, self.rng)


@dataclass(frozen=True)
class ReshapeAction:
    """Turn weights on [nothing, right, left, up, down] into a force."""

    sensitivity: float = 5

    def __call__(self, action: Array) -> Array:
        action = np.asarray(action, float)
        if action.shape[-1:] != (5,):
            raise BadInput(f"an action needs 5 weights (nothing, right, left, up, down), not the shape {action.shape}")
        return self.sensitivity * (action[..., 1::2] - action[..., 2::2])


@dataclass(frozen=True)
class GetCollisionForce:
    """Give the soft contact force on each of two bodies. Bodies on the very same point exert none."""

    contactMargin: float = 0.001
    contactForce: float = 100

    def __call__(self, pos1: Array, pos2: Array, size1: Array | float, size2: Array | float) -> tuple[Array, Array]:
        offset = np.subtract(pos1, pos2)
        distance = lengthOf(offset)
        penetration = self.contactMargin * np.logaddexp(0, (size1 + size2 - distance) / self.contactMargin)
        force = offset * (self.contactForce * penetration / np.maximum(distance, 1e-12))[..., None]
        return force, -force


@dataclass(frozen=True)
class ApplyActionForce:
    """Add each movable agent's own push to the forces, (..., entities, actionDim)."""

    wolvesID: Sequence[int]
    sheepsID: Sequence[int]
    entitiesMovableList: Sequence[bool]
    actionDim: int = 2
    sheepGain: float = field(default=1.0, kw_only=True)
    """A factor on the push of each sheep."""
    wolfGain: float = field(default=1.0, kw_only=True)

    def __call__(self, force: Array, actions: PerAgent) -> Array:
        force = np.array(force, float)
        for team, gain in ((self.wolvesID, self.wolfGain), (self.sheepsID, self.sheepGain)):
            for agent in team:
                if self.entitiesMovableList[agent]:
                    force[..., agent, : self.actionDim] += actions[agent] if gain == 1 else gain * actions[agent]
        return force


@dataclass(frozen=True)
class ApplyEnvironForce:
    """Add the contact of every pair of entities, teammates included, to the forces on those that can move."""

    numEntities: int
    entitiesMovableList: Sequence[bool]
    entitiesSizeList: Sequence[float]
    getCollisionForce: Callable[[Array, Array, Array, Array], tuple[Array, Array]]
    getPosFromState: PickFromRow

    @cached_property
    def _constants(self) -> tuple[Array, Array]:
        """Give the sizes, and for each entity a row that marks the others whose push it feels."""
        feels = np.asarray(self.entitiesMovableList)[:, None] * (1 - np.eye(self.numEntities))
        return np.asarray(self.entitiesSizeList), feels[:, None, :]

    def __call__(self, force: Array, state: State) -> Array:
        positions = pickFromRows(self.getPosFromState, state)
        sizes, feels = self._constants
        onRow, _ = self.getCollisionForce(positions[..., None, :], positions[..., None, :, :], sizes[:, None], sizes)
        return force + (feels @ onRow)[..., 0, :]


@dataclass(frozen=True)
class IntegrateState:
    """Damp, accelerate, cap the new velocity at the top speed, and move by it."""

    numEntities: int
    entitiesMovableList: Sequence[bool]
    massList: Sequence[float]
    entityMaxSpeedList: Sequence[float | None]
    getVelFromAgentState: PickFromRow
    getPosFromAgentState: PickFromRow
    damping: float = 0.25
    dt: float = 0.1

    def __post_init__(self) -> None:
        if {len(self.entitiesMovableList), len(self.massList), len(self.entityMaxSpeedList)} != {self.numEntities}:
            raise ValueError(f"IntegrateState needs one entry in each list for each of {self.numEntities} entities")

    @cached_property
    def _constants(self) -> tuple[Array, Array, Array]:
        topSpeed = np.array([np.inf if speed is None else speed for speed in self.entityMaxSpeedList])
        return np.asarray(self.massList)[:, None], topSpeed, np.asarray(self.entitiesMovableList)[:, None]

    def __call__(self, force: Array, state: State) -> State:
        mass, topSpeed, isMovable = self._constants
        acceleration = force / mass
        velocity = (1 - self.damping) * pickFromRows(self.getVelFromAgentState, state) + acceleration * self.dt
        velocity *= np.minimum(1, topSpeed / np.maximum(lengthOf(velocity), 1e-12))[..., None]
        moved = np.concatenate([pickFromRows(self.getPosFromAgentState, state) + velocity * self.dt, velocity], axis=-1)
        return np.where(isMovable, moved, state)


@dataclass(frozen=True)
class TransitMultiAgentChasing:
    """Advance the environment by one step of pushes and contacts."""

    numEntities: int
    reshapeAction: Callable[[Array], Array]
    applyActionForce: Callable[[Array, PerAgent], Array]
    applyEnvironForce: Callable[[Array, State], Array]
    integrateState: Callable[[Array, State], State]

    def __call__(self, state: State, actions: PerAgent) -> State:
        state = np.asarray(state, float)
        force = np.zeros((*state.shape[:-2], self.numEntities, 2))
        force = self.applyActionForce(force, [self.reshapeAction(action) for action in actions])
        return self.integrateState(self.applyEnvironForce(force, state), state)
