"""The wiring that training scripts share."""

from rlcompose.learning import buildReplay, learnerAround, learnOnPolicy
from rlcompose.teams import buildLearner, buildLosses, buildModels, buildTrainers, withPool

__all__ = [
    "buildLearner",
    "buildLosses",
    "buildModels",
    "buildReplay",
    "buildTrainers",
    "learnOnPolicy",
    "learnerAround",
    "withPool",
]
