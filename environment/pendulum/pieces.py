"""Gymnasium's Pendulum-v1 as pieces that take a bare action. A state is [angle, speed], with angle 0 upright.

One environment is worked in Python floats, since a NumPy call costs more than all of its arithmetic.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rlcompose.contracts import Array, Rng, State

MAX_TORQUE = 2.0
MAX_SPEED = 8.0
STEP_SECONDS = 0.05

Values: TypeAlias = Any
"""A float for one environment, and an array for a batch."""
ProcessAction: TypeAlias = Callable[[Any], ArrayLike]


def _limit(values: Values, bound: float) -> Values:
    if isinstance(values, float):
        return bound if values > bound else -bound if values < -bound else values
    return np.minimum(np.maximum(values, -bound), bound)


def _split(state: State) -> tuple[Values, Values]:
    state = np.asarray(state, float)
    angle, speed = state.tolist() if state.ndim == 1 else (state[..., 0], state[..., 1])
    return angle, speed


def _join(*columns: Values) -> Array:
    rows = np.array(columns)
    return rows if rows.ndim == 1 else rows.transpose(*range(1, rows.ndim), 0)


def _torque(action: ArrayLike, processAction: ProcessAction | None, angle: Values) -> Values:
    torque = np.asarray(action if processAction is None else processAction(action), float)
    return _limit(torque.item() if isinstance(angle, float) else torque.reshape(angle.shape), MAX_TORQUE)


def angle_normalize(angle: Values) -> Values:
    """Wrap an angle into [−π, π)."""
    return (angle + math.pi) % math.tau - math.pi


def observe(state: State) -> Array:
    """Give [cos angle, sin angle, speed]."""
    angle, speed = _split(state)
    return _join(np.cos(angle), np.sin(angle), speed)


def isTerminalGymPendulum(state: State) -> bool:
    """End episodes by the time limit alone."""
    return False


@dataclass(frozen=True)
class ResetGymPendulum:
    """Draw an angle within ±π and a speed within ±1, anew at each call."""

    seed: int | Rng | None = None
    rng: Rng = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "rng", np.random.default_rng(self.seed))

    def __call__(self, numWorlds: int | None = None) -> State:
        worlds = () if numWorlds is None else (numWorlds,)
        return self.rng.uniform((-math.pi, -1), (math.pi, 1), (*worlds, 2))


@dataclass(frozen=True)
class TransitGymPendulum:
    """Speed the rod up by gravity and a torque within ±2, cap its speed at ±8, and turn it by that speed."""

    processAction: ProcessAction | None = None

    def __call__(self, state: State, action: ArrayLike) -> State:
        angle, speed = _split(state)
        torque = _torque(action, self.processAction, angle)
        speed = _limit(speed + (15 * np.sin(angle) + 3 * torque) * STEP_SECONDS, MAX_SPEED)
        return _join(angle + speed * STEP_SECONDS, speed)


@dataclass(frozen=True)
class RewardGymPendulum:
    """Charge for the angle and speed before the step, and for the torque."""

    angle_normalize: Callable[[Values], Values]
    processAction: ProcessAction | None = None

    def __call__(self, state: State, action: ArrayLike, nextState: State | None = None) -> Array:
        angle, speed = _split(state)
        torque = _torque(action, self.processAction, angle)
        return np.negative(self.angle_normalize(angle) ** 2 + 0.1 * speed**2 + 0.001 * torque**2)
