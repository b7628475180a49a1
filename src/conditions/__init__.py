"""Conditions: the settings of a run, as users type them, checked before any work starts."""

from rlcompose.keys.base import (
    BOOKKEEPING,
    INPUT_FILE,
    SPLIT_DATA,
    Condition,
    Count,
    CountOrZero,
    Formerly,
    Needs,
    OnlyWith,
    NonNegative,
    Positive,
    Share,
)
from rlcompose.conditions.learners import ActorCriticCondition
from rlcompose.keys.parsing import parseCondition
from rlcompose.conditions.teams import MADDPGCondition
from rlcompose.keys.training import NoiseCondition, RunCondition, Steps

__all__ = [
    "BOOKKEEPING",
    "INPUT_FILE",
    "SPLIT_DATA",
    "ActorCriticCondition",
    "Condition",
    "Count",
    "CountOrZero",
    "Formerly",
    "MADDPGCondition",
    "Needs",
    "NoiseCondition",
    "NonNegative",
    "OnlyWith",
    "Positive",
    "RunCondition",
    "Share",
    "Steps",
    "parseCondition",
]
