"""First states of the MuJoCo environments. They leave the simulation alone: a transition loads the state that it is
given."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rlcompose.contracts import Array, Rng, State
from rlcompose.environment.mujoco.simulation import FIRST_ROW_BODY, MjSim, findWallFaces, radiusOf
from rlcompose.environment.particle.physics import lengthOf
from rlcompose.errors import BadInput

SamplePair: TypeAlias = Callable[[], Array | Sequence[float]]

_MISSES_BEFORE_RESTART = 50
_LAYOUT_TRIES = 200
_MASTER_TRIES = 10_000


@dataclass(frozen=True)
class IsOverlap:
    """Tell whether a proposed block's centre is nearer than minDistance to that of a block already placed."""

    minDistance: float

    def __call__(self, blocksState: Sequence[Sequence[float]], proposal: Sequence[float]) -> bool:
        return any(math.dist(block[:2], proposal[:2]) < self.minDistance for block in blocksState)


@dataclass(frozen=True)
class SampleBlockState:
    """Draw rows for blocks that clear each other, starting over when the first ones leave no room."""

    numBlocks: int
    getBlockPos: SamplePair
    getBlockSpeed: SamplePair
    isOverlap: Callable[[Sequence[Sequence[float]], Sequence[float]], bool]
    maxTries: int = field(default=50_000, kw_only=True)

    def __call__(self) -> Array:
        rows: list[list[float]] = []
        misses = 0
        while len(rows) < self.numBlocks:
            proposal = [*self.getBlockPos(), *self.getBlockSpeed()]
            if not self.isOverlap(rows, proposal):
                rows.append(proposal)
                continue
            misses += 1
            if misses >= self.maxTries:
                raise BadInput(f"found no room for {self.numBlocks} blocks in {self.maxTries:,} tries")
            if misses % (_MISSES_BEFORE_RESTART * self.numBlocks) == 0:
                rows = []
        return np.array(rows, float).reshape(self.numBlocks, 4)


@dataclass(frozen=True)
class ResetUniformWithoutXPos:
    """Draw the agents' positions and velocities, then the blocks. A sampler gives one agent's pair, or all agents'."""

    simulation: MjSim
    numAgent: int
    numBlock: int
    sampleAgentsQPos: SamplePair
    sampleAgentsQVel: SamplePair
    sampleBlockState: Callable[[], ArrayLike]
    clearances: ArrayLike = field(default=0, kw_only=True)
    """For each agent, the distance from a block's centre within which it is drawn again."""

    def __call__(self, numWorlds: int | None = None) -> State:
        if numWorlds is not None:
            return np.array([self() for _ in range(numWorlds)])
        for _ in range(_LAYOUT_TRIES):
            agents = self._sampleAgents()
            blocks = np.asarray(self.sampleBlockState(), float).reshape(self.numBlock, 4)
            for _ in range(_MISSES_BEFORE_RESTART):
                inBlock = (lengthOf(agents[:, :2] - blocks[:, None, :2]) < np.asarray(self.clearances)).any(axis=0)
                if not inBlock.any():
                    return np.concatenate([agents, blocks])
                agents[inBlock] = self._sampleAgents()[inBlock]
        raise BadInput(f"found no room for {self.numAgent} agents to start clear of {self.numBlock} blocks")

    def _sampleAgents(self) -> Array:
        drawn: dict[str, list[float]] = {"sampleAgentsQPos": [], "sampleAgentsQVel": []}
        while unfinished := [name for name, numbers in drawn.items() if len(numbers) < 2 * self.numAgent]:
            for name in unfinished:
                numbers = np.ravel(getattr(self, name)()).tolist()
                if len(numbers) not in (2, 2 * self.numAgent - len(drawn[name])):
                    due = f"2 numbers for one agent, or {2 * self.numAgent} for all"
                    raise BadInput(f"{name} must give {due}, and gives {len(numbers)}")
                drawn[name] += numbers
        return np.hstack([np.array(numbers, float).reshape(self.numAgent, 2) for numbers in drawn.values()])


@dataclass(frozen=True)
class ResetUniformWithoutXPosForLeashed:
    """Scatter the agents, put the master within the rope's reach of the wolf, and space the knots evenly between."""

    simulation: MjSim
    qPosInit: ArrayLike
    qVelInit: ArrayLike
    numAgent: int
    tiedAgentIndex: Sequence[int]
    """The rows of the wolf and the master."""
    ropePartIndex: Sequence[int]
    maxRopePartLength: float
    qPosInitNoise: float = 0
    qVelInitNoise: float = 0
    rng: Rng = field(default_factory=np.random.default_rng, kw_only=True)

    def __post_init__(self) -> None:
        if {np.size(self.qPosInit), np.size(self.qVelInit)} != {self.simulation.model.nq}:
            raise BadInput(f"qPosInit and qVelInit need {self.simulation.model.nq} numbers each, one for each joint")
        if not self._reach > sum(self._radii):
            raise BadInput(
                f"the leash is too short: the master starts within {self._reach:g} of the wolf, which is "
                f"{len(self.ropePartIndex)} of the rope's parts, and their bodies take up {sum(self._radii):g}"
            )

    def __call__(self, numWorlds: int | None = None) -> State:
        if numWorlds is not None:
            return np.array([self() for _ in range(numWorlds)])
        state = np.hstack([np.reshape(self.qPosInit, (-1, 2)), np.reshape(self.qVelInit, (-1, 2))]).astype(float)
        noise = np.repeat([self.qPosInitNoise, self.qVelInitNoise], 2)
        state[: self.numAgent] += noise * self.rng.uniform(-1, 1, (self.numAgent, 4))
        wolf, master = self.tiedAgentIndex
        offset = self._sampleMasterOffset(state[wolf, :2])
        along = np.arange(1, len(self.ropePartIndex) + 2) / (len(self.ropePartIndex) + 1)
        state[[*self.ropePartIndex, master], :2] = state[wolf, :2] + along[:, None] * offset
        return state

    def _sampleMasterOffset(self, wolfPosition: Array) -> Array:
        low, high = self._faces[0] + self._radii[1], self._faces[1] - self._radii[1]
        farthest = min(self._reach, math.dist(low, high))
        for _ in range(_MASTER_TRIES):
            distance, angle = self.rng.uniform(sum(self._radii), farthest), self.rng.uniform(0, 2 * math.pi)
            offset = distance * np.array([math.cos(angle), math.sin(angle)])
            if ((low <= wolfPosition + offset) & (wolfPosition + offset <= high)).all():
                return offset
        raise BadInput(f"found no room inside the walls for the master of a wolf at {wolfPosition.round(2)}")

    @property
    def _reach(self) -> float:
        return len(self.ropePartIndex) * self.maxRopePartLength

    @cached_property
    def _radii(self) -> list[float]:
        return [radiusOf(self.simulation.model, FIRST_ROW_BODY + row) or 0 for row in self.tiedAgentIndex]

    @cached_property
    def _faces(self) -> tuple[Array, Array]:
        return findWallFaces(self.simulation.model)
