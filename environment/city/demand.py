"""Demand: how many orders each cell can expect at each step, and what trips they ask for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rlcompose.contracts import Array, Rng
from rlcompose.environment.city.maps import CityMap

STEP_MINUTES = 10
STEPS_IN_A_DAY = 144
DURATION_WEIGHTS = np.array([0.2, 0.2, 0.15, 0.15, 0.1])
FARE_MEANS = np.array([10.17, 15.02, 23.22, 32.14, 40.99])
FARE_DEVIATIONS = np.array([3.34, 6.90, 11.63, 16.20, 20.69])


@dataclass(frozen=True, eq=False)
class Demand:
    """What stays the same from day to day. Each day's orders are drawn from it afresh."""

    rates: Array
    """(steps, cells): the mean number of new orders. The day has as many steps."""
    drawTrips: Callable[[Array, Array, Rng], tuple[Array, Array, Array]]
    """From orders' steps and origins, their destinations, durations in steps, and fares."""
    longestTrip: int
    typicalFare: float
    """The fixed scale on which fares are observed."""
    heldOut: Mapping[str, "Demand"] = field(default_factory=dict)
    """The demand of "validation" and "test" days, where it comes from records that training must not see."""


@dataclass(frozen=True, eq=False)
class DrawRingTrips:
    """Draw a duration d, a destination among the cells of rings 1 to d, and a fare that grows with d."""

    cityMap: CityMap
    longestTrip: int

    @cached_property
    def _reach(self) -> tuple[Array, Array]:
        """For each cell, the others from the nearest on and then itself; and how many lie within each duration."""
        hops = self.cityMap.hops
        nearest = np.roll(np.argsort(hops, axis=1, kind="stable"), -1, axis=1)
        counts = np.stack([(hops <= duration).sum(axis=1) - 1 for duration in range(1, self.longestTrip + 1)], axis=1)
        return nearest, counts

    def __call__(self, times: Array, origins: Array, rng: Rng) -> tuple[Array, Array, Array]:
        edges, (nearest, counts) = DURATION_WEIGHTS[: self.longestTrip].cumsum(), self._reach
        kinds = np.searchsorted(edges[:-1], edges[-1] * rng.random(len(origins)))
        reachable = counts[origins, kinds]
        places = (reachable * rng.random(len(origins))).astype(int)
        destinations = np.where(reachable > 0, nearest[origins, places], origins)
        draws = FARE_MEANS[kinds] + FARE_DEVIATIONS[kinds] * rng.standard_normal(len(origins))
        return destinations, kinds + 1, 0.1 * np.where(draws > 0, draws, FARE_MEANS[kinds])


def drawDemand(cityMap: CityMap, longestTrip: int, rng: Rng) -> Demand:
    """Give each cell a base rate of 0 to 9, which each step moves by up to 2 either way.

    A trip lasts d = 1 to 5 steps with the weights 0.2, 0.2, 0.15, 0.15 and 0.1, cut at the longest. Its fare is 0.1 × a
    normal draw with the mean 10.17, 15.02, 23.22, 32.14 or 40.99 and the deviation 3.34, 6.90, 11.63, 16.20 or 20.69,
    or × the mean if the draw is not positive.
    """
    base = rng.integers(0, 9, cityMap.numCells, endpoint=True)
    rates = np.maximum(base + rng.integers(-2, 2, (STEPS_IN_A_DAY, cityMap.numCells), endpoint=True), 0)
    return Demand(rates.astype(float), DrawRingTrips(cityMap, longestTrip), longestTrip, typicalFare=2.0)
