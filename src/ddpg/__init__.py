"""DDPG's models. `joint` and `separate` have the TensorFlow 1 names, and the algorithm is `algorithms.ddpg`."""

from rlcompose.learning.acting import buildExploration
from rlcompose.teams import buildModels

__all__ = ["buildExploration", "buildModels"]
