"""A city made from trip records: its zones are the cells, and each day resamples the recorded trips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rlcompose.contracts import Array, Rng
from rlcompose.environment.city.demand import STEP_MINUTES, STEPS_IN_A_DAY, Demand
from rlcompose.environment.city.maps import CityMap
from rlcompose.environment.city.records import Records, readRecords
from rlcompose.environment.userFiles import Warn
from rlcompose.environment.userTimes import DAY, TimeFormat
from rlcompose.errors import BadInput

LAST_ZONE = 263
LONGEST_HOURS = 3
HIGHEST_FARE = 1000
NUM_NEAREST = 3
STEPS_IN_AN_HOUR = 60 // STEP_MINUTES


@dataclass(frozen=True, eq=False)
class ResampleTrips:
    """Draw one of the recorded trips that began in the same hour and cell. They are sorted by those two."""

    counts: Array
    """(hours, cells)"""
    destinations: Array
    durations: Array
    fares: Array

    def __call__(self, times: Array, origins: Array, rng: Rng) -> tuple[Array, Array, Array]:
        pools, counts = times // STEPS_IN_AN_HOUR * self.counts.shape[1] + origins, self.counts.ravel()
        drawn = counts.cumsum()[pools] - 1 - (counts[pools] * rng.random(len(pools))).astype(int)
        return self.destinations[drawn], self.durations[drawn], self.fares[drawn]


class RecordedCity(NamedTuple):
    """What `readCity` finds."""

    cityMap: CityMap
    demand: Demand
    driversPerCell: int
    """As many as would serve every order, if the orders were spread evenly over the day and the cells."""
    dropped: dict[str, int]
    """The rows that were left out, by the first reason that applies to each."""
    report: str


def _isStray(dates: Array, isKept: Array) -> Array:
    """Mark dates far from the bulk, and those with under a twentieth of the trips of a typical date."""
    if not isKept.any():
        return isKept
    first, last = np.percentile(dates[isKept], [25, 75])
    distinct, codes, counts = np.unique(dates[isKept], return_inverse=True, return_counts=True)
    isFar = np.maximum(first - distinct, distinct - last) > 31 + 3 * (last - first)
    return np.isin(dates, distinct[isFar | (20 * counts < np.median(counts[codes]))])


def _sift(
    records: Records, numZones: int, zones: Sequence[int], named: Mapping[str, str]
) -> tuple[Records, dict[str, int]]:
    """TLC's limits on zones and fares hold only for its own columns."""
    isKept, dropped = np.ones(len(records.fare), bool), {}

    def drop(reason: str, isWrong: Array) -> None:
        if count := int(np.count_nonzero(isKept & isWrong)):
            dropped[reason], isKept[isWrong] = count, False

    def leaves(zones: Array) -> Array:
        return ~(np.isin(records.origin, zones) & np.isin(records.destination, zones))

    seconds = records.dropoff - records.pickup
    drop("an empty or unreadable cell", ~np.isfinite(sum(records)))
    drop("a fare of 0 or less", records.fare <= 0)
    highest = 100 * np.median(records.fare[isKept]) if "fare" in named and isKept.any() else HIGHEST_FARE
    drop(f"a fare above {highest:,.0f}", records.fare > highest)
    drop("a duration of 0 or less", seconds <= 0)
    drop(f"a duration above {LONGEST_HOURS} hours", seconds > 3600 * LONGEST_HOURS)
    seen = np.union1d(records.origin[isKept], records.destination[isKept])
    lowest, last = (0, np.inf) if named.keys() & {"origin", "destination"} else (1, LAST_ZONE)
    drop("an unknown zone", leaves(seen[(seen % 1 == 0) & (lowest <= seen) & (seen <= last)]))
    drop("a stray date", _isStray(np.floor(records.pickup / DAY), isKept))
    seen, ends = np.unique([records.origin[isKept], records.destination[isKept]], return_counts=True)
    busiest = seen[np.argsort(-ends, kind="stable")[:numZones]]
    which = f"{len(zones)} chosen" if zones else f"{numZones} busiest"
    drop(f"an end outside the {which} zones", leaves(np.array(zones or busiest)))
    return Records(*(field[isKept] for field in records)), dropped


def neighboursFromTrips(origins: Array, destinations: Array, seconds: Array, numCells: int) -> list[list[int]]:
    """Join each cell to the few that its trips reach soonest, and to what else keeps the map in one piece.

    Each pair's mean time counts one more trip of the overall mean, so that one odd record makes no neighbour.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree  # late, to keep start-up short

    def bothWays(amounts: Array | None) -> Array:
        sums = np.bincount(origins * numCells + destinations, amounts, numCells**2).reshape(numCells, numCells)
        return (sums + sums.T) * (1 - np.eye(numCells))

    counts = bothWays(None)
    times = np.where(counts > 0, (bothWays(seconds) + seconds.mean()) / (counts + 1), np.inf)
    joined = minimum_spanning_tree(np.where(counts > 0, times, 0)).toarray() > 0
    joined |= (times.argsort(axis=1, kind="stable").argsort(axis=1) < NUM_NEAREST) & (counts > 0)
    return [np.flatnonzero(row).tolist() for row in joined | joined.T]


def _holdOut(trips: Records, share: float, path: str | Path) -> tuple[dict[str, Array], str]:
    """Mark the trips for training, validation and the test, and say how they were chosen."""
    distinct, places = np.unique(trips.pickup // DAY, return_inverse=True)
    isByDate = len(distinct) >= 3
    if not isByDate:  # shuffle them, in a way that does not depend on the order of the file's rows
        places = np.random.default_rng(0).permutation(len(places))[np.lexsort(trips).argsort()]
    if (total := places.max() + 1) < 3:
        raise BadInput(f"{path} has too few trips to hold some out for validation and the test; give heldOutShare=0")
    count = min(max(round(share * total), 1), (total - 1) // 2)
    stages = np.searchsorted([total - 2 * count, total - count], places, side="right")
    which = f"{count:,} {'date' if isByDate else 'trip'}{'s' * (count > 1)}"
    how = f"the last {which} for the test, and as many before for validation"
    how = how if isByDate else f"{which} at random for the test, and as many for validation, since dates are too few"
    return {name: stages == stage for stage, name in enumerate(("training", "validation", "test"))}, f"  held out {how}"


def readCity(
    path: str | Path,
    numZones: int = 36,
    foldDates: bool | None = None,
    zones: Sequence[int] = (),
    *,
    columns: Mapping[str, str] | None = None,
    timeFormat: TimeFormat = None,
    warn: Warn = None,
    heldOutShare: float = 0,
) -> RecordedCity:
    """Make a city of the given or else the busiest zones of trip records, with each one's rate of orders by hour.

    A day has the mean date's orders or, with `foldDates`, those of all dates. None folds where the mean date has
    less than one order for each zone and step. `columns` names those that are not TLC's, as in {"fare": "Total"}.
    With `warn`, unclear dates are read in the order that puts them closest together, and not refused.

    With a `heldOutShare`, that share of the dates, the last, gives the demand of test days, as many before them that of
    validation days, and the rest that of training. Fewer than three dates are split by trip. All share one map.

    A trip is dropped for an empty or unreadable cell, a fare of 0 or less or above 1,000, a duration of 0 or less or
    above 3 hours, a zone outside 1 to 263, a stray date, or an end outside the zones. In columns that you name, a zone
    is any whole number from 0, and a fare may reach 100 times the median. A date is stray with under a twentieth of a
    typical date's trips, or more than a month and three interquartile ranges beyond the quartiles.

    A zone's neighbours are its 3 quickest to reach, both ways, and a spanning tree. An order is one of the recorded
    trips of its zone and hour, with its duration rounded up to steps.
    """
    records = readRecords(path, columns, timeFormat, warn)
    numRows, (trips, dropped) = len(records.fare), _sift(records, numZones, zones, columns or {})
    reasons = [f"  dropped {count:,} with {reason}" for reason, count in dropped.items()]
    if not len(trips.fare):
        raise BadInput("\n".join([f"{path} has no trip that can be used:", *reasons]))

    cells = np.unique(zones) if zones else np.union1d(trips.origin, trips.destination)
    origins, destinations = np.searchsorted(cells, trips.origin), np.searchsorted(cells, trips.destination)
    seconds, pools = trips.dropoff - trips.pickup, (trips.pickup % DAY // 3600).astype(int) * len(cells) + origins
    durations = np.ceil(seconds / (60 * STEP_MINUTES)).astype(int)
    dates = trips.pickup // DAY
    numDates = len(np.unique(dates))
    isFolded = len(pools) < numDates * len(cells) * STEPS_IN_A_DAY if foldDates is None else foldDates
    numDays = 1 if isFolded else numDates

    def demandOf(isIn: Array) -> Demand:
        """Resample some of the trips, for a day that stands for as many dates as a day of all the trips does."""
        own = [column[isIn] for column in (trips.fare, durations, destinations, pools)]
        order = np.lexsort(own)
        fares, steps, ends = (column[order] for column in own[:3])
        counts = np.bincount(own[-1], minlength=24 * len(cells)).reshape(24, -1)
        share = len(np.unique(dates[isIn])) / numDates if numDates >= 3 else isIn.mean()
        rates = counts.repeat(STEPS_IN_AN_HOUR, axis=0) / (STEPS_IN_AN_HOUR * numDays * share)
        return Demand(rates, ResampleTrips(counts, ends, steps, fares), int(durations.max()), float(fares.mean()))

    parts, how = _holdOut(trips, heldOutShare, path) if heldOutShare else ({"training": np.ones(len(pools), bool)}, "")
    demands = {name: demandOf(isIn) for name, isIn in parts.items()}
    demand = replace(demands.pop("training"), heldOut=demands)
    neighbours = neighboursFromTrips(origins, destinations, seconds, len(cells))
    drivers = int(np.ceil(durations.sum() / (numDays * STEPS_IN_A_DAY * len(cells))))

    day = f"{'all' if isFolded else 'the mean of'} {numDates:,} date{'s' * (numDates > 1)}"
    lines = [f"{path}: kept {len(pools):,} of {numRows:,} trips, in {len(cells)} zones", *reasons]
    lines.append(f"  a day is {day}: {demand.rates.sum():,.0f} orders at a mean fare of {demand.typicalFare:.2f}, ")
    lines[-1] += f"a load for {drivers:,} driver{'s' * (drivers > 1)} in each zone"
    lines += [how] * bool(how)
    cityMap = CityMap(neighbours, names=[f"{zone:.0f}" for zone in cells])
    return RecordedCity(cityMap, demand, drivers, dropped, "\n".join(lines))
