"""Users who walk from one random waypoint to the next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlcompose.contracts import Array, Rng

WAYPOINT, CENTRE, HALF_WIDTH, SPEED = slice(0, 2), slice(2, 4), slice(4, 5), slice(7, 8)
"""A walk is [waypoint, the centre and half-width of the user's area, its mean position so far, its speed]."""
WALK_SIZE, NUM_TRAITS = 8, 3
PAST_LEGS = 8


@dataclass(frozen=True)
class Population:
    """Users of one speed, in metres a second, who keep to one square."""

    speed: float = 1.0
    x: float = 0.0
    y: float = 0.0
    halfWidth: float = 8.0
    share: float = 1.0


@dataclass(frozen=True)
class RandomWaypoints:
    """Draw users from some populations, and move them."""

    populations: Sequence[Population]
    stepSeconds: float
    rng: Rng

    def start(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """Give positions and walks. The mean position is that of the legs before the episode, so it tells no future."""
        table = np.array([[each.x, each.y, each.halfWidth, each.speed, each.share] for each in self.populations])
        users = table[self.rng.choice(len(table), shape, p=table[:, 4] / table[:, 4].sum())]
        points = users[..., :2] + users[..., 2:3] * self.rng.uniform(-1, 1, (PAST_LEGS + 2, *shape, 2))
        past, waypoint = points[:-1], points[-1]
        lengths = np.linalg.norm(np.diff(past, axis=0), axis=-1, keepdims=True) + 1e-12
        meanPosition = (lengths * (past[1:] + past[:-1]) / 2).sum(axis=0) / lengths.sum(axis=0)
        return past[-1], np.concatenate([waypoint, users[..., :3], meanPosition, users[..., 3:4]], axis=-1)

    def __call__(self, position: Array, walk: Array) -> tuple[Array, Array, Array]:
        """Give the next position and walk, and the metres moved. A user who arrives stops there for the step's rest."""
        ahead = walk[..., WAYPOINT] - position
        distance = np.hypot(ahead[..., :1], ahead[..., 1:])
        moved = np.minimum(distance, walk[..., SPEED] * self.stepSeconds)
        another = walk[..., CENTRE] + walk[..., HALF_WIDTH] * self.rng.uniform(-1, 1, position.shape)
        nextWalk = walk.copy()
        nextWalk[..., WAYPOINT] = np.where(moved == distance, another, walk[..., WAYPOINT])
        return position + ahead * (moved / np.maximum(distance, 1e-12)), nextWalk, moved
