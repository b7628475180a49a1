"""The navigation environment: a team steers to targets among obstacles, and each agent sees only its nearest
neighbours."""

from rlcompose.environment.navigation.measures import MeasureTrips
from rlcompose.environment.navigation.pieces import Course, MoveTargets, ResetNavigation, RewardNavigation
from rlcompose.environment.navigation.world import HeadForTarget, buildNavigation, steerRandomly

__all__ = [
    "Course",
    "HeadForTarget",
    "MeasureTrips",
    "MoveTargets",
    "ResetNavigation",
    "RewardNavigation",
    "buildNavigation",
    "steerRandomly",
]
