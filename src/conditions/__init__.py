"""Conditions: the settings of a run, as users type them, checked before any work starts."""

from rlcompose.conditions.learners import ActorCriticCondition, OneAgentCondition
from rlcompose.conditions.teams import MADDPGCondition
from rlcompose.keys.base import (
    BOOKKEEPING,
    INPUT_FILE,
    SPLIT_DATA,
    Condition,
    Count,
    CountOrZero,
    Formerly,
    Needs,
    NonNegative,
    OnlyWith,
    Positive,
    Share,
)
from rlcompose.keys.learners import LearnerSettings, OnPolicySettings, ReplaySettings
from rlcompose.keys.parsing import parseCondition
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
    "LearnerSettings",
    "MADDPGCondition",
    "Needs",
    "NoiseCondition",
    "NonNegative",
    "OnPolicySettings",
    "OneAgentCondition",
    "OnlyWith",
    "Positive",
    "ReplaySettings",
    "RunCondition",
    "Share",
    "Steps",
    "parseCondition",
]
