"""The names of an environment's agents, and which of its bodies chase and touch which."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rlcompose.contracts import Array, World
from rlcompose.errors import BadInput
from rlcompose.loop.casting import teamsOfAgents
from rlcompose.storage.names import nameBodies

PEACEFUL = {"master", "block", "obstacle", "knot", "agent", "newcomer", "target", "landmark", "goal"}
PEACEFUL |= {"adversary", "listener", "Eve", "Bob"}
"""The shipped roles that neither chase nor are chased, unless a scene says so."""


def rolesOf(world: World) -> list[str]:
    """List the roles of an environment's bodies, of which the agents are the first. Empty if it has no scene of
    discs."""
    return [str(body["role"]) for body in world.scene["bodies"]] if world.scene.get("kind") == "discs" else []


def requireBodies(world: World, what: str) -> list[str]:
    """Give the roles, or refuse an environment in which not every agent is a body."""
    if len(roles := rolesOf(world)) < len(world.actionSpaces):
        raise BadInput(f"{what} needs an environment of bodies, whose scene has a disc for each agent")
    return roles


def agentNames(world: World) -> list[str]:
    """Name each agent as its environment does, or by its body's role, or else by its team, with its rank in that."""
    numAgents, roles = len(world.actionSpaces), rolesOf(world)
    if world.meanings and all("name" in own for own in world.meanings):
        return [str(own["name"]) for own in world.meanings]
    kinds = roles[:numAgents] if len(roles) >= numAgents else [team or "agent" for team in teamsOfAgents(world)]
    return list(nameBodies(kinds))


def findNamed(names: Sequence[str], name: str | int, what: str = "agent") -> int:
    """Give the place of a name among some, which may also be given as that place."""
    if name not in names and name not in range(len(names)):
        raise BadInput(f"there is no {what} {name!r}; choose from {', '.join(names)}")
    return names.index(name) if isinstance(name, str) else name


def sidesOf(scene: Mapping[str, Any], numAgents: int) -> list[list[str]]:
    """Give the roles that chase and those that are chased: as the scene says, else the agents' first two."""
    roles = [str(body["role"]) for body in scene["bodies"]]
    if (sides := scene.get("touches")) is not None:
        if isinstance(sides, list | tuple) and len(sides) in (0, 2):
            sides = [list(side) if isinstance(side, list | tuple) else [side] for side in sides] or [[], []]
            if all(role in roles for side in sides for role in side):
                return sides
        raise BadInput(f"a scene's touches are two of its bodies' roles, or two lists of them, or empty; not {sides}")
    others = iter(dict.fromkeys(role for role in roles[:numAgents] if role not in {*PEACEFUL, "wolf", "sheep"}))
    sides = [usual if usual in roles else next(others, None) for usual in ("wolf", "sheep")]
    return [[role] if role else [] for role in sides]


class Chase:
    """The bodies of a scene that hunt, and those that are their prey. Either may be empty."""

    def __init__(self, scene: Mapping[str, Any], numAgents: int) -> None:
        roles, self._radii = (np.array([body[key] for body in scene["bodies"]]) for key in ("role", "radius"))
        self.hunters, self.prey = (np.flatnonzero(np.isin(roles, side)) for side in sidesOf(scene, numAgents))

    @classmethod
    def of(cls, world: World, what: str) -> "Chase":
        """Give an environment's chase, or refuse an environment that has none."""
        requireBodies(world, what)
        if not (chase := cls(world.scene, len(world.actionSpaces))):
            raise BadInput(f"{what} needs hunters and prey; name their roles in the scene's touches")
        return chase

    def __bool__(self) -> bool:
        return bool(len(self.hunters) and len(self.prey))

    def touching(self, states: Array) -> Array:
        """Tell which hunter overlaps which prey, as (..., hunters, prey)."""
        offsets = states[..., self.hunters, None, :2] - states[..., None, self.prey, :2]
        return np.linalg.norm(offsets, axis=-1) < self._radii[self.hunters, None] + self._radii[self.prey]
