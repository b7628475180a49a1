"""From what a person does to an agent's action."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlcompose.contracts import ActionSpace, Array, Bounded, Choices, NamedGenerators, World
from rlcompose.errors import BadInput
from rlcompose.loop.policy import actOnLogits, centreAndHalfRange
from rlcompose.state import Generators

DIRECTIONS = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
"""Of the four choices that follow "nothing" in a part that moves."""
USUAL_FORCE = 5.0
NUM_PROBES = 8


class Control(NamedTuple):
    """What a person asks of one agent: a `push` within ±1 on each axis or a `target` to go to, and any choices."""

    push: Sequence[float] = (0, 0)
    target: Sequence[float] | None = None
    picked: Sequence[int] = ()


def movesByFive(buildWorld: Callable[[NamedGenerators], World], agent: int) -> bool:
    """Try whether an agent's first five choices are nothing, right, left, up and down, from a few equal starts."""
    places = []
    for choice in range(1 + len(DIRECTIONS)):
        world = buildWorld(Generators(0))
        actions = [np.zeros((NUM_PROBES, len(space.low))) for space in world.actionSpaces]
        for own, space in zip(actions, world.actionSpaces, strict=True):
            own[:, np.cumsum((0, *space.sizes[:-1])) if isinstance(space, Choices) else []] = 1
        actions[agent][:, :5] = np.eye(5)[choice]
        places.append(world.transit(world.reset(NUM_PROBES), actions)[:, agent, :2])
    shifts = np.median(np.array(places[1:]) - places[0], axis=1)
    return bool(((shifts * DIRECTIONS).sum(axis=1) > 0.9 * np.linalg.norm(shifts, axis=1)).all())


@dataclass(frozen=True)
class Steer:
    """Two bounded numbers, or a first part that `moves`, follow a push. The person picks among any other choices."""

    space: ActionSpace
    moves: bool = True
    force: float = USUAL_FORCE
    """Of a full push."""

    def __post_init__(self) -> None:
        if not (isinstance(self.space, Choices) or (isinstance(self.space, Bounded) and len(self.space.low) == 2)):
            raise BadInput(f"a person can steer by Choices, or by two Bounded numbers, and not by {self.space}")

    @classmethod
    def of(cls, buildWorld: Callable[[NamedGenerators], World], agent: int) -> "Steer":
        """Find out how an agent of an environment is steered."""
        space = (world := buildWorld(Generators(0))).actionSpaces[agent]
        steer = cls(space, not isinstance(space, Choices) or (space.sizes[0] == 5 and movesByFive(buildWorld, agent)))
        if not (steer.moves and world.forceOf):
            return steer
        right = steer([1, 0], [0] * len(steer.choices), np.ones(world.observationSizes[agent]))
        return cls(space, True, float(np.abs(world.forceOf(agent, right)).max()) or USUAL_FORCE)

    @property
    def choices(self) -> tuple[int, ...]:
        """The sizes of the parts that are picked."""
        return self.space.sizes[self.moves :] if isinstance(self.space, Choices) else ()

    def towards(self, offset: Array, velocity: Array, stepSeconds: float) -> Array:
        """Give the push that brings a body of unit mass to a point and stops it there, also where nothing damps it."""
        distance = max(float(np.linalg.norm(offset)), 1e-9)
        wanted = offset * min(0.35 / stepSeconds, (0.7 * self.force / distance) ** 0.5)
        push = 0.7 * (wanted - velocity) / (self.force * stepSeconds)
        return push / max(1, np.abs(push).max())

    def __call__(self, push: Sequence[float] | Array, picked: Sequence[int], observation: Array) -> Array:
        """A push is [x, y], each within ±1. It is never stronger than a policy's can be."""
        x, y = np.clip(push, -1, 1)
        if not isinstance(self.space, Choices):
            centre, halfRange = centreAndHalfRange(self.space)
            return centre + halfRange * np.array([x, y])
        x, y = np.array([x, y]) / max(abs(x) + abs(y), 1)
        parts = [np.maximum([1 - abs(x) - abs(y), x, -x, y, -y], 0)] * self.moves
        weights = np.concatenate(parts + [np.eye(size)[own] for size, own in zip(self.choices, picked, strict=True)])
        return (
            actOnLogits(self.space, np.log(weights + 1e-30), observation)
            if self.space.hard or self.space.masked
            else weights
        )
