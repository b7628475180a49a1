"""Wiring a condition's models and its learner, team by team."""

from rlcompose.teams.learner import buildLearner, buildLosses, buildTrainers, withPool
from rlcompose.teams.models import buildModels

__all__ = ["buildLearner", "buildLosses", "buildModels", "buildTrainers", "withPool"]
