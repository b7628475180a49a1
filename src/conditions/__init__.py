"""Conditions: the settings of a run, as users type them, checked before any work starts."""

from rlcompose.conditions.base import BOOKKEEPING, INPUT_FILE, Condition
from rlcompose.conditions.parsing import parseCondition
from rlcompose.conditions.training import ActorCriticCondition, MADDPGCondition, NoiseCondition, RunCondition

__all__ = [
    "BOOKKEEPING",
    "INPUT_FILE",
    "ActorCriticCondition",
    "Condition",
    "MADDPGCondition",
    "NoiseCondition",
    "RunCondition",
    "parseCondition",
]
