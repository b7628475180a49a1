"""Conditions: the settings of a run, as users type them, checked before any work starts."""

from rlcompose.conditions.base import (
    BOOKKEEPING,
    INPUT_FILE,
    Condition,
    Count,
    CountOrZero,
    NonNegative,
    Positive,
    Share,
)
from rlcompose.conditions.parsing import parseCondition
from rlcompose.conditions.training import ActorCriticCondition, MADDPGCondition, NoiseCondition, RunCondition, Steps

__all__ = [
    "BOOKKEEPING",
    "INPUT_FILE",
    "ActorCriticCondition",
    "Condition",
    "Count",
    "CountOrZero",
    "MADDPGCondition",
    "NoiseCondition",
    "NonNegative",
    "Positive",
    "RunCondition",
    "Share",
    "Steps",
    "parseCondition",
]
