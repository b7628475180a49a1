"""The six environments of Lowe et al. (2017), and the pieces for landmarks, goals and messages that they are made
of."""

from rlcompose.environment.scenarios.competitive import buildCovert, buildDeception, buildKeepAway, buildPredatorPrey
from rlcompose.environment.scenarios.cooperative import buildCommunication, buildNavigation
from rlcompose.environment.scenarios.pieces import (
    AtLastStep,
    DrawGoal,
    MoveAndSpeak,
    NearestTo,
    OverSteps,
    Scatter,
    WithGains,
    buildMotion,
)
from rlcompose.environment.scenarios.scripts import CentreOf, Cover, GoTo, Say

__all__ = [
    "AtLastStep",
    "CentreOf",
    "Cover",
    "DrawGoal",
    "GoTo",
    "MoveAndSpeak",
    "NearestTo",
    "OverSteps",
    "Say",
    "Scatter",
    "WithGains",
    "buildCommunication",
    "buildCovert",
    "buildDeception",
    "buildKeepAway",
    "buildMotion",
    "buildNavigation",
    "buildPredatorPrey",
]
