"""What the cells see of themselves and of their candidates. Every scale is fixed: none follows the day or the run."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlcompose.contracts import Array, State
from rlcompose.environment.city.state import NEW_ORDER, Candidates, City, balanceOf

FARE_EDGES = (0.4, 0.6, 0.9, 1.4)
"""Between the classes in which orders are counted, in typical fares."""
FARTHEST = 5
"""Longer durations and farther rings are counted with this one."""


def _size(counts: Array) -> Array:
    return np.log1p(counts, dtype=np.float32) / 2


@dataclass(frozen=True)
class ObserveCity:
    """Give one row for the whole city, laid out as `rlcompose.dispatch.offers.readOffers` expects.

    It has five numbers that give the step and the sizes, a block for each cell, and a block for each slot.

    - A cell: the time of day; idle drivers; waiting orders; their log ratio, and its gap to the city's; orders by
      duration (5 classes), ring (6) and fare (5). The networks add embeddings of the step and the cell.
    - A candidate: fare; duration; kind (stay, move, new order, order about to expire); destination minus origin in idle
      drivers, waiting orders and balance. The networks add embeddings of origin and destination.

    Counts are ln(1 + n)/2, and fares are in units of half a typical fare.
    """

    city: City
    neighbourRings: int = 0
    """A cell also sees the mean of what the cells of rings 1 to this see."""
    orderValue: Callable[[Candidates, Array], Array] | None = None
    """One more feature of each candidate, in fares, from the candidates and the step of each."""

    def __call__(self, state: State) -> list[Array]:
        city, states = self.city, np.atleast_2d(state)
        offered, parts = city.candidates(states), city.split(states)
        counts = self._countOrders(offered, len(states))
        idle, waiting = parts.idle, counts[..., :FARTHEST].sum(axis=-1)
        cells = np.concatenate([idle[..., None], self._cellFeatures(parts.time, idle, waiting, counts)], axis=-1)
        features = self._candidateFeatures(offered, parts.time, idle, waiting)
        blocks = np.stack([offered.origin, offered.destination, offered.kind < NEW_ORDER, *features], dtype=np.float32)

        firstSlot = 5 + cells[0].size
        rows = np.zeros((len(states), firstSlot + len(city.kinds) * len(blocks)), np.float32)
        rows[:, 0], rows[:, 1:5] = parts.time, (city.numDrivers, city.numCells, cells.shape[-1] - 1, len(features))
        rows[:, 5:firstSlot] = cells.reshape(len(states), -1)
        slots = rows[:, firstSlot:].reshape(len(states), -1, len(blocks))
        slots[..., 0] = -1
        slots[offered.world, offered.slot] = blocks.T
        return [rows.reshape(*state.shape[:-1], -1)]

    @cached_property
    def _rings(self) -> Array:
        return np.minimum(self.city.cityMap.hops, FARTHEST).astype(int)

    @cached_property
    def _around(self) -> Array:
        return self.city.cityMap.meanOverRings(1, self.neighbourRings).astype(np.float32)

    def _countOrders(self, offered: Candidates, numWorlds: int) -> Array:
        """Give (environments, cells, classes): each cell's orders by duration, then by ring, then by fare."""
        fares = np.searchsorted(FARE_EDGES, offered.fare / self.city.demand.typicalFare)
        rings = self._rings[offered.origin, offered.destination]
        classes = np.stack([np.minimum(offered.duration, FARTHEST) - 1, FARTHEST + rings, 2 * FARTHEST + 1 + fares])
        shape = numWorlds, self.city.numCells, 2 * FARTHEST + 2 + len(FARE_EDGES)
        places = (offered.world * shape[1] + offered.origin) * shape[2] + classes
        return np.bincount(places.compress(offered.kind >= NEW_ORDER, 1).ravel(), None, np.prod(shape)).reshape(shape)

    def _cellFeatures(self, time: Array, idle: Array, waiting: Array, counts: Array) -> Array:
        clock = np.broadcast_to(time[:, None] / self.city.numSteps, idle.shape)
        ratio = _size(waiting) - _size(idle)
        gap = ratio - (_size(waiting.sum(axis=1)) - _size(idle.sum(axis=1)))[:, None]
        totals = np.stack([clock, _size(idle), _size(waiting), ratio, gap], axis=-1)
        own = np.concatenate([totals, _size(counts)], axis=-1)
        return np.concatenate([own, self._around @ own], axis=-1) if self.neighbourRings else own

    def _candidateFeatures(self, offered: Candidates, time: Array, idle: Array, waiting: Array) -> list[Array]:
        origins, destinations = offered.world * self.city.numCells + np.stack([offered.origin, offered.destination])
        levels = np.stack([_size(idle), _size(waiting), balanceOf(idle, waiting)]).reshape(3, -1)
        differences = levels.take(destinations, axis=1) - levels.take(origins, axis=1)
        unit, kinds = self.city.demand.typicalFare / 2, offered.kind == np.arange(4)[:, None]
        features = [offered.fare / unit, offered.duration / 2, *kinds, *differences]
        if self.orderValue:
            features.append(self.orderValue(offered, time.astype(int)[offered.world]) / unit)
        return features
