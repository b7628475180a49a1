"""A city's day: its start, a step, its end. The orders that come never depend on what the drivers do."""

from dataclasses import dataclass

import numpy as np

from rlcompose.contracts import Array, PerAgent, Rng, State
from rlcompose.environment.city.demand import Demand
from rlcompose.environment.city.state import NEW_ORDER, Candidates, City, Parts, ranksWithin
from rlcompose.errors import BadInput


def _addOrders(city: City, states: State, rng: Rng) -> None:
    """Draw the new orders of a batch into its states, each by its day's demand."""
    for index, demand in enumerate(city.demands):
        worlds = np.flatnonzero(states[:, -1] == index) if city.demand.heldOut else np.arange(len(states))
        if len(worlds):
            _drawOrders(city, demand, city.split(states), worlds, rng)


def _drawOrders(city: City, demand: Demand, parts: Parts, worlds: Array, rng: Rng) -> None:
    """None comes once the day is over."""
    time = parts.time[worlds].astype(int)
    counts = rng.poisson(demand.rates[time % city.numSteps] * (time < city.numSteps)[:, None])
    world, origin = np.divmod(np.arange(counts.size).repeat(counts.ravel()), city.numCells)
    orders = np.column_stack([origin, *demand.drawTrips(time[world], origin, rng)])
    row = ranksWithin(world)
    fits = row < city.room
    parts.orders[worlds[world[fits]], 0, row[fits]] = orders[fits]
    parts.overflow[worlds] = np.maximum(counts.sum(axis=1) - city.room, 0)


@dataclass(frozen=True)
class ResetCity:
    """Start a day with the same number of idle drivers in every cell, and the first orders."""

    city: City
    rng: Rng
    split: str | None = None
    """Which of the held-out demands the day has; None for that of training."""

    def __call__(self, numWorlds: int | None = None) -> State:
        states = np.zeros((numWorlds or 1, self.city.stateSize), np.float32)
        parts = self.city.split(states)
        parts.idle[:] = self.city.driversPerCell
        if self.split:
            states[:, -1] = 1 + list(self.city.demand.heldOut).index(self.split)
        _addOrders(self.city, states, self.rng)
        return states if numWorlds else states[0]


@dataclass(frozen=True)
class TransitCity:
    """Serve and pay, advance the clock, let drivers arrive, expire old orders and draw new ones.

    The one action lists the slots that idle drivers pick, filled up with −1. A driver without a pick stays.
    """

    city: City
    rng: Rng

    def __call__(self, state: State, actions: PerAgent) -> State:
        city, states = self.city, np.atleast_2d(state)
        picked, nextStates = self._legal(states, np.atleast_2d(actions[0])), np.zeros_like(states)
        now, then = city.split(states), city.split(nextStates)
        origins, isOrder = picked.world * city.numCells + picked.origin, picked.kind >= NEW_ORDER
        staying = now.idle - _tally(origins, now.idle.shape)
        if staying.min() < 0:
            raise BadInput(f"cell {staying.min(axis=0).argmin()} has more picks than idle drivers")

        then.income[:] = _tally(origins, now.income.shape, picked.fare)
        then.served[:] = _tally(picked.world[isOrder], now.served.shape)
        then.time[:] = now.time + 1
        arrivals = np.ravel_multi_index((picked.world, picked.duration - 1, picked.destination), now.drivers.shape)
        then.drivers[:] = _tally(arrivals, now.drivers.shape)
        then.drivers[:, :-1] += now.drivers[:, 1:]
        then.idle[:] += staying

        isNew = picked.kind == NEW_ORDER
        then.orders[:, 1] = now.orders[:, 0]
        then.orders[picked.world[isNew], 1, picked.slot[isNew] - (len(city.kinds) - 2 * city.room)] = 0
        if city.demand.heldOut:
            nextStates[:, -1] = states[:, -1]
        _addOrders(city, nextStates, self.rng)
        return nextStates.reshape(state.shape)

    def _legal(self, states: State, picks: Array) -> Candidates:
        numSlots = len(self.city.kinds)
        if picks.max(initial=0) >= numSlots or not (picked := self.city.candidates(states, picks)).duration.all():
            raise BadInput("a pick names no candidate that is on offer")
        if np.bincount((picked.world * numSlots + picked.slot)[picked.kind >= NEW_ORDER]).max(initial=0) > 1:
            raise BadInput("two drivers pick the same order")
        return picked


def _tally(places: Array, shape: tuple[int, ...], amounts: Array | None = None) -> Array:
    return np.bincount(places, amounts, np.prod(shape)).reshape(shape)


@dataclass(frozen=True)
class IsDayOver:
    """End the episode at the day's end, beyond which nothing is earned."""

    city: City

    def __call__(self, state: State) -> Array:
        return self.city.split(state).time >= self.city.numSteps
