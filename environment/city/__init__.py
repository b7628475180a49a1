"""Ride-hailing dispatch: a city of cells whose idle drivers take waiting orders."""

from rlcompose.environment.city.bound import BoundInHindsight
from rlcompose.environment.city.demand import Demand, drawDemand
from rlcompose.environment.city.maps import CityMap, hexagonalMap
from rlcompose.environment.city.measures import cityMeasures
from rlcompose.environment.city.observers import ObserveCity
from rlcompose.environment.city.rewards import (
    RING_POTENTIALS,
    RewardBalance,
    RewardFleet,
    RewardIncome,
    shareByRing,
    shareWithNeighbours,
)
from rlcompose.environment.city.rules import (
    FollowRule,
    TabularAdvantage,
    scoreAtRandom,
    scoreByFare,
    scoreByFarePerStep,
)
from rlcompose.environment.city.simulator import IsDayOver, ResetCity, TransitCity
from rlcompose.environment.city.state import City
from rlcompose.environment.city.trips import readCity

__all__ = [
    "RING_POTENTIALS",
    "BoundInHindsight",
    "City",
    "CityMap",
    "Demand",
    "FollowRule",
    "IsDayOver",
    "ObserveCity",
    "ResetCity",
    "RewardBalance",
    "RewardFleet",
    "RewardIncome",
    "TabularAdvantage",
    "TransitCity",
    "cityMeasures",
    "drawDemand",
    "hexagonalMap",
    "readCity",
    "scoreAtRandom",
    "scoreByFare",
    "scoreByFarePerStep",
    "shareByRing",
    "shareWithNeighbours",
]
