"""Who is who in a chase: the rows, sizes and speeds of wolves, sheep and blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rlcompose.contracts import Described, World
from rlcompose.environment.particle import physics
from rlcompose.environment.particle.neighbours import (
    JoinObservations,
    ObserveLandmarks,
    ObserveNeighbours,
    ObserveTeams,
)
from rlcompose.environment.particle.observers import LimitSight, Observe, ObserveAll
from rlcompose.environment.particle.physics import getPosFromAgentState, getVelFromAgentState
from rlcompose.environment.particle.rewards import CountTouches, FindTouches, IsCollision
from rlcompose.errors import BadInput

MOVES = ("nothing", "right", "left", "up", "down")
CHASE_AIMS = {
    "wolf": "Touch a sheep as often as you can.",
    "sheep": "Every touch of a wolf costs you points, and so does leaving the square.",
}
"""What a person who plays a role is told."""
RADII = {"wolf": 0.075, "sheep": 0.05, "block": 0.2, "master": 0.075, "knot": 0.01}
RADII |= {"agent": 0.05, "newcomer": 0.05, "obstacle": 0.07, "target": 0.07}


@dataclass(frozen=True)
class Cast:
    """The entities of a chase in the order of the state's rows: wolves, sheep, blocks."""

    numWolves: int
    numSheeps: int
    numBlocks: int
    wolfRadius: float = field(default=RADII["wolf"], kw_only=True)
    sheepRadius: float = field(default=RADII["sheep"], kw_only=True)
    blockRadius: float = field(default=RADII["block"], kw_only=True)

    @property
    def radii(self) -> dict[str, float]:
        return {"wolf": self.wolfRadius, "sheep": self.sheepRadius, "block": self.blockRadius}

    @property
    def numAgents(self) -> int:
        return self.numWolves + self.numSheeps

    @property
    def wolvesID(self) -> range:
        return range(self.numWolves)

    @property
    def sheepsID(self) -> range:
        return range(self.numWolves, self.numAgents)

    @property
    def blocksID(self) -> range:
        return range(self.numAgents, self.numAgents + self.numBlocks)

    @property
    def roles(self) -> list[str]:
        return ["wolf"] * self.numWolves + ["sheep"] * self.numSheeps + ["block"] * self.numBlocks

    @property
    def sizes(self) -> list[float]:
        return [self.radii[role] for role in self.roles]

    @property
    def isCollision(self) -> IsCollision:
        return IsCollision(getPosFromAgentState)

    @property
    def findTouches(self) -> FindTouches:
        return FindTouches(self.wolvesID, self.sheepsID, self.sizes, self.isCollision)


def buildTransit(
    cast: Cast,
    sheepSpeedMultiplier: float = 1.0,
    *,
    scaleSheepForce: bool = True,
    wolfSpeedMultiplier: float = 1.0,
    wolfForceMultiplier: float = 1.0,
    sheepForceMultiplier: float = 1.0,
) -> physics.TransitMultiAgentChasing:
    """Wire the chase's usual physics: unit masses, fixed blocks, top speeds of 1 for wolves and 1.3 for sheep.

    A speed's multiplier scales a role's top speed and its force, and so every speed that it has. Without
    `scaleSheepForce`, the sheep's scales the top speed alone. A force's multiplier scales the force once more.
    """
    gains = {"wolfGain": wolfSpeedMultiplier * wolfForceMultiplier}
    gains["sheepGain"] = (sheepSpeedMultiplier if scaleSheepForce else 1.0) * sheepForceMultiplier
    numEntities = len(cast.roles)
    movable = [role != "block" for role in cast.roles]
    topSpeeds = [{"wolf": wolfSpeedMultiplier, "sheep": 1.3 * sheepSpeedMultiplier}.get(role) for role in cast.roles]
    masses = [1.0] * numEntities
    return physics.TransitMultiAgentChasing(
        numEntities,
        physics.ReshapeAction(),
        physics.ApplyActionForce(cast.wolvesID, cast.sheepsID, movable, 2, **gains),
        physics.ApplyEnvironForce(numEntities, movable, cast.sizes, physics.GetCollisionForce(), getPosFromAgentState),
        physics.IntegrateState(numEntities, movable, masses, topSpeeds, getVelFromAgentState, getPosFromAgentState),
    )


def _observeNearest(cast: Cast, team: range, others: range, numNeighbours: int) -> JoinObservations:
    parts: list[Any] = [ObserveLandmarks(team, [cast.blocksID] * len(team))]
    parts += [ObserveNeighbours(team, min(numNeighbours, len(team) - 1))] if len(team) > 1 else []
    return JoinObservations([*parts, ObserveNeighbours(team, min(numNeighbours, len(others)), others)])


def buildObserve(
    cast: Cast, sightRadius: float | None = None, numNeighbours: int | None = None
) -> ObserveAll | ObserveTeams:
    """Wire what wolves and sheep observe: all others, those within a radius, or the nearest few of each kind."""
    if numNeighbours:
        if sightRadius:
            raise BadInput("sightRadius and numNeighbours each choose who is seen; give one of them")
        pairs = (cast.wolvesID, cast.sheepsID), (cast.sheepsID, cast.wolvesID)
        return ObserveTeams([_observeNearest(cast, *pair, numNeighbours) for pair in pairs])
    shared = (cast.wolvesID, cast.sheepsID, cast.blocksID, getPosFromAgentState, getVelFromAgentState)
    observers = [Observe(agent, *shared) for agent in range(cast.numAgents)]
    return ObserveAll(observers if sightRadius is None else [LimitSight(own, sightRadius) for own in observers])


def describeScene(
    roles: list[str], stepSeconds: float = 0.1, *, radii: Mapping[str, float] | None = None, **features: Any
) -> dict[str, Any]:
    """Say how to draw a state whose first rows are discs with these roles; `radii` adds to the usual ones."""
    radii = RADII | dict(radii or {})
    if unknown := [role for role in roles if role not in radii]:
        raise BadInput(f"the role {unknown[0]!r} has no usual radius; give describeScene one in radii")
    bodies = [{"role": role, "radius": radii[role]} for role in roles]
    return {"kind": "discs", "bodies": bodies, "stepSeconds": stepSeconds, **features}


def withPushes(world: World, gains: Sequence[float]) -> World:
    """Name the columns of an environment of discs whose agents all push by five weights, each with its gain."""
    return replace(
        world,
        actionNames=dict.fromkeys(range(len(gains)), MOVES),
        forceOf=lambda agent, actions: physics.ReshapeAction(gains[agent])(actions),
        scene={**world.scene, "columns": ["x", "y", "vx", "vy"]},
    )


def gainsOf(transit: physics.TransitMultiAgentChasing, cast: Cast) -> list[float]:
    """Give each agent's force at full weight, under the physics of `buildTransit`."""
    pushes = [transit.reshapeAction(np.eye(5)[1])] * cast.numAgents
    return transit.applyActionForce(np.zeros((len(cast.roles), 2)), pushes)[: cast.numAgents, 0].tolist()


def measureTouches(findTouches: FindTouches, team: str = "wolves") -> Described:
    """Give the chase's usual measure, which the wolves' team wants to be high."""
    return Described(CountTouches(findTouches), "touches of a sheep by a wolf per episode", "higher", team, least=0)
