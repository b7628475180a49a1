"""Reading behaviour from recorded episodes: tidy tables, maps, the roles in a hunt, and inferred goals."""

from rlcompose.behaviour.bodies import agentNames
from rlcompose.behaviour.fields import valueField
from rlcompose.behaviour.goals import GoalObserver, Inference
from rlcompose.behaviour.hunting import catchRates, rolesIn
from rlcompose.behaviour.imaginedWe import withImaginedWe
from rlcompose.behaviour.maps import correlationOf, occupancy
from rlcompose.behaviour.tables import stepsOf, stepsOfPeople

__all__ = [
    "GoalObserver",
    "Inference",
    "agentNames",
    "catchRates",
    "correlationOf",
    "occupancy",
    "rolesIn",
    "stepsOf",
    "stepsOfPeople",
    "valueField",
    "withImaginedWe",
]
