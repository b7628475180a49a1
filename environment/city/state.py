"""A city, the parts of its state, and the candidates that a state offers."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlcompose.contracts import Array, State
from rlcompose.environment.city.demand import Demand
from rlcompose.environment.city.maps import CityMap

ORIGIN, DESTINATION, DURATION, FARE = range(4)
"""The columns of an order. A duration of 0 marks an empty row."""
STAY, MOVE, NEW_ORDER, OLD_ORDER = range(4)
"""The kinds of candidate. An old order expires after this step."""


class Parts(NamedTuple):
    """Views into states, which keep their leading axes."""

    time: Array
    served: Array
    """The orders that the last step served."""
    overflow: Array
    """The orders of this step for which there was no row."""
    income: Array
    """(cells,): the fares of the last step, by the cell where each trip began."""
    drivers: Array
    """(longest trip, cells): the idle ones, then those that arrive in 1, 2, ... steps."""
    orders: Array
    """(2, room, 4): the new orders, then those left from the step before."""

    @property
    def idle(self) -> Array:
        return self.drivers[..., 0, :]

    @property
    def waiting(self) -> Array:
        """(cells,): the orders on offer."""
        orders, numCells = self.orders.reshape(self.time.size, -1, 4), self.income.shape[-1]
        world, row = np.nonzero(orders[..., DURATION])
        cells = world * numCells + orders[world, row, ORIGIN].astype(int)
        return np.bincount(cells, minlength=self.income.size).reshape(self.income.shape)


def splitState(state: State, numCells: int, longestTrip: int) -> Parts:
    """Name the parts of one state or of any array of them."""
    lead, firstOrder = state.shape[:-1], 3 + (1 + longestTrip) * numCells
    drivers = state[..., 3 + numCells : firstOrder].reshape(*lead, longestTrip, numCells)
    end = state.shape[-1] - (state.shape[-1] - firstOrder) % 8  # one more number may say which demand the day has
    orders = state[..., firstOrder:end].reshape(*lead, 2, -1, 4)
    return Parts(state[..., 0], state[..., 1], state[..., 2], state[..., 3 : 3 + numCells], drivers, orders)


class Candidates(NamedTuple):
    """Candidates of a batch of environments, an entry each. A pick names a candidate by its `slot`."""

    world: Array
    slot: Array
    origin: Array
    destination: Array
    duration: Array
    fare: Array
    kind: Array


@dataclass(frozen=True, eq=False)
class City:
    """A map, its demand, its fleet, and what an idle driver may do besides taking an order."""

    cityMap: CityMap
    demand: Demand
    driversPerCell: int = 10
    fleetManagement: bool = False
    """Offer a free move to each neighbour."""
    forcedAcceptance: bool = False
    """Do not offer "stay". Drivers for whom no candidate is left stay all the same."""

    @property
    def demands(self) -> list[Demand]:
        """The demand of training days, then any that are held out, in which case a state ends with its day's index."""
        return [self.demand, *self.demand.heldOut.values()]

    @property
    def numCells(self) -> int:
        return self.cityMap.numCells

    @property
    def numDrivers(self) -> int:
        return self.driversPerCell * self.numCells

    @property
    def numSteps(self) -> int:
        return len(self.demand.rates)

    @cached_property
    def room(self) -> int:
        """The rows for one step's new orders in the whole city. They run out less than once in 10⁹ steps."""
        peak = max(demand.rates.sum(axis=1).max() for demand in self.demands)
        return math.ceil(peak + 6 * peak**0.5 + 10)

    @property
    def stateSize(self) -> int:
        return 3 + (1 + self.demand.longestTrip) * self.numCells + 8 * self.room + bool(self.demand.heldOut)

    @cached_property
    def _standing(self) -> Array:
        """The candidates that are always on offer, as orders without a fare: stays, then moves."""
        stays = np.arange(0 if self.forcedAcceptance else self.numCells).repeat(2).reshape(-1, 2)
        pairs = np.concatenate([stays, self.cityMap.streets]) if self.fleetManagement else stays
        return np.column_stack([pairs, np.ones(len(pairs)), np.zeros(len(pairs))]).astype(np.float32)

    @cached_property
    def kinds(self) -> Array:
        """The kind of candidate in each slot."""
        isMove = self._standing[:, ORIGIN] != self._standing[:, DESTINATION]
        return np.concatenate([np.where(isMove, MOVE, STAY), np.repeat([NEW_ORDER, OLD_ORDER], self.room)])

    def split(self, state: State) -> Parts:
        """Name the parts of one state or of any array of them."""
        return splitState(state, self.numCells, self.demand.longestTrip)

    def candidates(self, states: State, picks: Array | None = None) -> Candidates:
        """List all that a batch of states offers, or just what `picks`, (environments, drivers), name."""
        standing = np.broadcast_to(self._standing, (len(states), *self._standing.shape))
        table = np.concatenate([standing, self.split(states).orders.reshape(len(states), -1, 4)], axis=1)
        world, slot = np.nonzero(table[..., DURATION] > 0 if picks is None else picks >= 0)
        slot = slot if picks is None else picks[world, slot].astype(int)
        columns = table.reshape(-1, 4).take(world * table.shape[1] + slot, axis=0).T
        origin, destination, duration = columns[:FARE].astype(int, order="C")
        return Candidates(world, slot, origin, destination, duration, columns[FARE], self.kinds[slot])

    def describeScene(self) -> dict[str, Any]:
        """Give what it takes to draw a state."""
        cityMap = self.cityMap
        scene = {"kind": "city", "stepSeconds": 0.12, "names": cityMap.names}
        neighbours = [list(others) for others in cityMap.neighbours]
        return scene | {"neighbours": neighbours, "centres": cityMap.centres, "longestTrip": self.demand.longestTrip}


def balanceOf(idle: Array, waiting: Array) -> Array:
    """Give the lesser of drivers and orders over the greater: 1 where they match."""
    return (np.minimum(idle, waiting) + 1e-5) / (np.maximum(idle, waiting) + 1e-5)


def ranksWithin(sortedKeys: Array) -> Array:
    """Number the entries of each run of equal keys from 0."""
    counts = np.bincount(sortedKeys)
    return np.arange(len(sortedKeys)) - (counts.cumsum() - counts)[sortedKeys]
