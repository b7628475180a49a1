"""Hierarchical PPO for the cells of a city, which share networks in groups."""

from rlcompose.dispatch.credit import Credit, CreditCells, CreditDrivers, PaysCells
from rlcompose.dispatch.grouping import FixedGroups, Grouping, UpperPolicy, groupsByLevel
from rlcompose.dispatch.groups import Group, UpdateGroups
from rlcompose.dispatch.learner import LearnInGroups
from rlcompose.dispatch.minibatches import DecisionCosts, Decisions, Returns, ValueCosts, WeightPenalty
from rlcompose.dispatch.networks import Architecture
from rlcompose.dispatch.picks import judgeTurns, pickInTurn, traceTurns

__all__ = [
    "Architecture",
    "Credit",
    "CreditCells",
    "CreditDrivers",
    "DecisionCosts",
    "Decisions",
    "FixedGroups",
    "Group",
    "Grouping",
    "LearnInGroups",
    "PaysCells",
    "Returns",
    "UpdateGroups",
    "UpperPolicy",
    "ValueCosts",
    "WeightPenalty",
    "groupsByLevel",
    "judgeTurns",
    "pickInTurn",
    "traceTurns",
]
