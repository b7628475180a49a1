"""Pieces for environments of discs with landmarks, a goal and messages.

A state has the rows of the agents, then of the landmarks, and then any that hold a goal or a message. A goal's row is
[x, y, its landmark's number, 0], and a message's is up to four numbers.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from rlcompose.contracts import Array, PerAgent, Recording, Reset, Rng, State, Transit
from rlcompose.environment.particle import physics
from rlcompose.environment.particle.physics import getPosFromAgentState, getVelFromAgentState

USUAL_GAIN = 5


@dataclass(frozen=True)
class Scatter:
    """Place bodies at rest over ± `reach`, and add some rows of zeros."""

    numBodies: int
    numBlank: int = 0
    reach: float = 1
    rng: Rng = field(default_factory=np.random.default_rng, kw_only=True)

    def __call__(self, numWorlds: int | None = None) -> State:
        return physics.scatterAtRest([self.reach] * self.numBodies + [0.0] * self.numBlank, numWorlds, self.rng)


@dataclass(frozen=True)
class DrawGoal:
    """Put one of the landmarks, drawn uniformly, in the goal's row of another reset's state."""

    reset: Reset
    landmarksID: Sequence[int]
    goalRow: int
    rng: Rng = field(default_factory=np.random.default_rng, kw_only=True)

    def __call__(self, numWorlds: int | None = None) -> State:
        state, chosen = np.array(self.reset(numWorlds)), self.rng.integers(len(self.landmarksID), size=numWorlds)
        landmarks = state[..., list(self.landmarksID), :]
        state[..., self.goalRow, :] = np.take_along_axis(landmarks, np.asarray(chosen)[..., None, None], -2)[..., 0, :]
        state[..., self.goalRow, 2] = chosen
        return state


def buildMotion(radii: Sequence[float], collides: bool) -> Transit:
    """Wire the physics of agents that all move, with no top speed."""
    count, movable = len(radii), [True] * len(radii)
    contact = physics.ApplyEnvironForce(count, movable, radii, physics.GetCollisionForce(), getPosFromAgentState)
    return physics.TransitMultiAgentChasing(
        count,
        physics.ReshapeAction(USUAL_GAIN),
        physics.ApplyActionForce(range(count), (), movable),
        contact if collides else lambda force, state: force,
        physics.IntegrateState(
            count, movable, [1.0] * count, [None] * count, getVelFromAgentState, getPosFromAgentState
        ),
    )


@dataclass(frozen=True)
class MoveAndSpeak:
    """Move some agents' rows by `motion`, and write each speaker's action in its row, to be heard at the next step."""

    motion: Transit | None = None
    moversID: Sequence[int] = ()
    messageRows: Mapping[int, int] = field(default_factory=dict)

    def __call__(self, state: State, actions: PerAgent) -> State:
        state, movers = np.array(state, float), list(self.moversID)
        if self.motion:
            state[..., movers, :] = self.motion(state[..., movers, :], [actions[agent] for agent in movers])
        for speaker, row in self.messageRows.items():
            state[..., row, : np.shape(actions[speaker])[-1]] = actions[speaker]
        return state


@dataclass(frozen=True)
class WithGains:
    """Give each agent's force a gain of its own, in a transition whose gain is the usual."""

    transit: Transit
    gains: Sequence[float]

    def __call__(self, state: State, actions: PerAgent) -> State:
        return self.transit(
            state, [np.multiply(own, gain / USUAL_GAIN) for own, gain in zip(actions, self.gains, strict=True)]
        )


@cache
def _columns(width: int, agentID: int, *othersID: int) -> tuple[Array, Array]:
    """Give where a flattened state has an agent's x and y, once for each other, and theirs."""
    theirs = width * np.array(othersID, int)[:, None] + [0, 1]
    return np.tile([width * agentID, width * agentID + 1], len(othersID)), theirs.ravel()


def offsets(state: State, agentID: int, othersID: Sequence[int]) -> Array:
    """Give the others' positions less the agent's, one after the other."""
    rows = np.asarray(state)
    flat = rows.reshape(*rows.shape[:-2], -1)
    own, theirs = _columns(rows.shape[-1], agentID, *othersID)
    return flat.take(theirs, axis=-1) - flat.take(own, axis=-1)


def distances(state: State, fromID: Sequence[int], toID: Sequence[int]) -> Array:
    """Give (..., from, to)."""
    starts, ends = np.take(state, fromID, axis=-2), np.take(state, toID, axis=-2)
    x, y = starts[..., None, 0] - ends[..., None, :, 0], starts[..., None, 1] - ends[..., None, :, 1]
    x *= x
    y *= y
    return np.sqrt(x + y)


@dataclass(frozen=True)
class NearestTo:
    """Give the distance from a row, such as the goal's, to the nearest of some agents."""

    row: int
    agentsID: Sequence[int]

    def __call__(self, state: State) -> Array:
        return distances(state, self.agentsID, [self.row]).min(axis=(-2, -1))


@dataclass(frozen=True)
class AtLastStep:
    """Measure something of each episode's last state, or whether it is `below` a bound."""

    quantity: Callable[[State], Array]
    below: float | None = None

    def __call__(self, recording: Recording) -> Array:
        values = self.quantity(recording.states[:, -1])
        return np.asarray(values if self.below is None else values < self.below, float)


@dataclass(frozen=True)
class OverSteps:
    """Measure the sum of something after each step, or the number of steps after which it is `below` a bound."""

    quantity: Callable[[State], Array]
    below: float | None = None

    def __call__(self, recording: Recording) -> Array:
        steps = (self.quantity(states) for states in recording.states[:, 1:].swapaxes(0, 1))
        values = np.array([own if self.below is None else own < self.below for own in steps], float)
        return (values.T * recording.played).sum(axis=1)
