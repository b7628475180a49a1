"""DDPG's models. `joint` and `separate` have the names that TensorFlow 1 scripts use; the algorithm is `algorithms.ddpg`."""

from rlcompose.learning.acting import buildExploration
from rlcompose.teams import buildModels

__all__ = ["buildExploration", "buildModels"]
