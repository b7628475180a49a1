"""The keys of trainDispatch's environment, and the city and the reward that they describe."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from rlcompose.conditions import INPUT_FILE, SPLIT_DATA, Formerly, RunCondition
from rlcompose.environment import city as cities
from rlcompose.environment.userTimes import TimeFormat
from rlcompose.errors import BadInput
from rlcompose.keys.base import NonNegative, Share
from rlcompose.keys.training import Switch
from rlcompose.process.console import say
from rlcompose.process.memory import checkFitsInMemory
from rlcompose.storage.reading import versionOf

__all__ = ["buildCity", "buildReward"]

_CITY_KEYS = ["side", "adjacency", "longestTrip", "citySeed", "trips", "numZones", "zones", "foldDates", "demandScale"]
_CITY_KEYS += ["driversPerCell", "maxTimeStep", "fleetManagement", "forcedAcceptance", "tabularGamma", "tabularRounds"]
_COLUMN_KEYS = {f"{role}Column": role for role in ("pickup", "dropoff", "origin", "destination", "fare")}
_CITY_KEYS += [*_COLUMN_KEYS, "timeFormat", "lenient", "heldOutShare"]

MAX_CELLS = 2500

Few: TypeAlias = Annotated[int, Field(ge=1, le=100)]
Rings: TypeAlias = Annotated[int, Field(ge=0, le=100)]
Neighbours: TypeAlias = Annotated[tuple[tuple[int, ...], ...], Field(max_length=MAX_CELLS)]


class CityCondition(RunCondition):
    """The keys of the environment."""

    side: Annotated[int, Field(ge=1, le=50)] = 6
    """The map is a grid of side × side hexagons. The presets are 6 and 10."""
    adjacency: Neighbours = ()
    """Any other map, as each cell's neighbours, counted from 0: [[1],[0,2],[1]]."""
    longestTrip: Annotated[int, Field(ge=1, le=5)] | None = None
    """The most steps that a trip takes; null for 3, or 5 on a map of 100 cells or more."""
    citySeed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Fixes the cells' demand. It is the same in training and evaluation, and for every seed."""
    trips: Annotated[str | None, INPUT_FILE, SPLIT_DATA] = None
    """A CSV or Parquet file of trip records, which gives the map and the demand."""
    heldOutShare: Annotated[float, Field(ge=0, le=0.4), Formerly(0)] = 0.15
    """The share of the trips' dates, the last, that only the test sees. As many before them serve validation. With 0,
    all three draw from all the trips."""
    pickupColumn: str | None = None
    """The trips' column of start times; null for that of New York's TLC, as in the next four."""
    dropoffColumn: str | None = None
    """Their column of end times."""
    originColumn: str | None = None
    """Their column with the number of the zone where they start."""
    destinationColumn: str | None = None
    """Their column with the number of the zone where they end."""
    fareColumn: str | None = None
    """Their column of fares."""
    timeFormat: TimeFormat = None
    """dayFirst, monthFirst or yearFirst for dates; s, ms, us, ns or days for numbers; null to tell them apart."""
    lenient: Annotated[bool, Formerly(True)] = False
    """Read unclear dates in the order that puts them closest together, with a warning."""
    numZones: Annotated[int, Field(ge=2, le=263)] = 36
    """How many of the trips' busiest zones are kept."""
    zones: tuple[Annotated[int, Field(ge=0, lt=2**53)], ...] = ()
    """The zones to keep, by the file's numbers, in place of the busiest."""
    foldDates: bool | None = None
    """True makes one day of all the trips' dates, false their mean day; null folds only sparse records."""
    demandScale: Annotated[float, Field(gt=0, le=1000)] = 1
    """A factor on the number of orders."""
    driversPerCell: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Drivers that each cell starts with; null for 10, or with trips as many as the mean load needs."""
    maxTimeStep: Annotated[int, Field(ge=1, le=144)] = 144
    """The steps of ten minutes after which the day ends."""
    fleetManagement: bool = False
    """Offer idle drivers a free move to each neighbour."""
    forcedAcceptance: bool = False
    """Do not offer "stay"."""
    orderValue: bool = False
    """Let each candidate show its advantage by the tabular rule."""
    neighbourRings: Rings = 0
    """A cell also observes the mean observation of rings 1 to this."""
    rewardSharing: Literal["own", "city", "rings", "neighbours", "potential", "balance"] = "own"
    """With credit=cells, the income that a cell is paid: its own, the city's mean, the mean over its rings, a sum of
    each ring's mean under either of two weightings, or none at all, which leaves only the balance."""
    rewardRings: Rings | None = None
    """The last ring that shares rewards; null for the longest trip, up to 5."""
    balanceWeight: NonNegative = 0
    """Also pay this × the balance of drivers and orders, averaged over those rings."""
    tabularGamma: Share = 0.9
    """The discount of the tabular rule and of orderValue."""
    tabularRounds: Few = 24
    """Rounds of 8 training days on which the tabular rule's values are fitted."""
    bound: Switch = True
    """End with the hindsight bound too, a linear program for each day."""

    @model_validator(mode="after")
    def _checkCity(self) -> Self:
        if self.trips:
            self.refuseUnused(["side", "adjacency", "longestTrip", "citySeed"], "with trips")
        else:
            unused = ["numZones", "zones", "foldDates", "timeFormat", "heldOutShare", *_COLUMN_KEYS]
            self.refuseUnused(unused, "without trips")
        if self.zones:
            self.refuseUnused(["numZones"], "with zones")
        if self.adjacency:
            self.refuseUnused(["side"], "with adjacency")
        if self.rewardSharing in ("own", "city") and not self.balanceWeight:
            self.refuseUnused(["rewardRings"], f"with rewardSharing={self.rewardSharing} and no balanceWeight")
        if self.rewardSharing == "balance" and not self.balanceWeight:
            raise ValueError("rewardSharing=balance pays nothing unless there is a balanceWeight")
        if self.rewardSharing == "potential" and (self.rewardRings or 0) > 5:
            raise ValueError("rewardSharing=potential has weights only up to rewardRings=5")
        return self

    @classmethod
    def formerDefaults(cls, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """A stored run without trips had nothing to hold out, and so is a run of today's."""
        today = {} if (settings or {}).get("trips") else {"heldOutShare": cls.defaults()["heldOutShare"]}
        return super().formerDefaults(settings) | today

    def forPoliciesOf(self, trained: Self) -> Self:
        """Read other trips onto the zones that the policies know."""
        if bool(self.trips) != bool(trained.trips) or (self.numZones, self.zones) != (trained.numZones, trained.zones):
            raise BadInput("a dispatcher knows the cells that it was trained on, and these keys would give it others")
        if self.trips == trained.trips:
            return self
        zones = tuple(map(int, buildCity(trained)[0].cityMap.names or ()))
        return self.model_copy(update={"zones": zones, "numZones": self.defaults()["numZones"]})


def buildCity(condition: CityCondition) -> tuple[cities.City, cities.TabularAdvantage]:
    """Give the city and its tabular rule. Both are kept, since reading trips and fitting values take seconds."""
    file = Path(condition.trips or "")
    version = (file.resolve(), versionOf(file)) if file.is_file() else None
    return _buildCity(CityCondition(**{key: getattr(condition, key) for key in _CITY_KEYS}), version)


def _scaled(demand: cities.Demand, factor: float, numSteps: int) -> cities.Demand:
    heldOut = {split: _scaled(own, factor, numSteps) for split, own in demand.heldOut.items()}
    return replace(demand, rates=factor * demand.rates[:numSteps], heldOut=heldOut)


@lru_cache(maxsize=8)
def _buildCity(condition: CityCondition, fileVersion: object) -> tuple[cities.City, cities.TabularAdvantage]:
    if condition.trips:
        columns = {role: name for key, role in _COLUMN_KEYS.items() if (name := getattr(condition, key))}
        how: dict[str, Any] = {"timeFormat": condition.timeFormat, "warn": say if condition.lenient else None}
        how["heldOutShare"] = condition.heldOutShare
        cityMap, demand, drivers, _, report = cities.readCity(
            condition.trips, condition.numZones, condition.foldDates, condition.zones, columns=columns, **how
        )
        say(report)
    else:
        cityMap = cities.CityMap(condition.adjacency) if condition.adjacency else cities.hexagonalMap(condition.side)
        longestTrip = condition.longestTrip or (3 if cityMap.numCells < 100 else 5)
        demand, drivers = cities.drawDemand(cityMap, longestTrip, np.random.default_rng(condition.citySeed)), 10
    demand = _scaled(demand, condition.demandScale, condition.maxTimeStep)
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
