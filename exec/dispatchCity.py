"""The city and the reward that a condition of trainDispatch describes."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.console import say
from rlcompose.environment import city as cities
from rlcompose.exec.dispatchSettings import CityCondition
from rlcompose.memory import checkFitsInMemory

__all__ = ["buildCity", "buildReward"]

_CITY_KEYS = ["side", "adjacency", "longestTrip", "citySeed", "trips", "numZones", "zones", "foldDates", "demandScale"]
_CITY_KEYS += ["driversPerCell", "maxTimeStep", "fleetManagement", "forcedAcceptance", "tabularGamma", "tabularRounds"]


def buildCity(condition: CityCondition) -> tuple[cities.City, cities.TabularAdvantage]:
    """Give the city and its tabular rule. Both are kept, since reading trips and fitting values take seconds."""
    file = Path(condition.trips or "")
    version = (file.resolve(), file.stat().st_mtime_ns, file.stat().st_size) if file.is_file() else None
    return _buildCity(CityCondition(**{key: getattr(condition, key) for key in _CITY_KEYS}), version)


@lru_cache(maxsize=8)
def _buildCity(condition: CityCondition, fileVersion: object) -> tuple[cities.City, cities.TabularAdvantage]:
    if condition.trips:
        cityMap, demand, drivers, _, report = cities.readCity(
            condition.trips, condition.numZones, condition.foldDates, condition.zones
        )
        say(report)
    else:
        cityMap = cities.CityMap(condition.adjacency) if condition.adjacency else cities.hexagonalMap(condition.side)
        longestTrip = condition.longestTrip or (3 if cityMap.numCells < 100 else 5)
        demand, drivers = cities.drawDemand(cityMap, longestTrip, np.random.default_rng(condition.citySeed)), 10
    demand = replace(demand, rates=condition.demandScale * demand.rates[: condition.maxTimeStep])
    options = condition.driversPerCell or drivers, condition.fleetManagement, condition.forcedAcceptance
    city = cities.City(cityMap, demand, *options)
    needed = 300 * city.numSteps * (city.numDrivers + city.room)
    checkFitsInMemory(needed, "this city", "lower driversPerCell or demandScale")
    return city, cities.TabularAdvantage(city, condition.tabularGamma, condition.tabularRounds)


def buildReward(condition: CityCondition, city: cities.City) -> cities.RewardFleet:
    """Add up the shared income and the balance."""
    cityMap, numCells = city.cityMap, city.numCells
    rings = min(city.demand.longestTrip, 5) if condition.rewardRings is None else condition.rewardRings
    shares = {
        "own": lambda: np.eye(numCells),
        "city": lambda: np.full((numCells, numCells), 1 / numCells),
        "rings": lambda: cityMap.meanOverRings(0, rings),
        "neighbours": lambda: cities.shareWithNeighbours(cityMap, rings),
        "potential": lambda: cities.shareByRing(cityMap, cities.RING_POTENTIALS[: rings + 1]),
    }.get(condition.rewardSharing)
    terms: list[Any] = [cities.RewardIncome(city, shares())] if shares else []
    if condition.balanceWeight:
        terms.append(cities.RewardBalance(city, condition.balanceWeight * cityMap.meanOverRings(0, rings)))
    return cities.RewardFleet(terms)
