"""The baselines that are played: rules that score candidates, and the table of values that the best one needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from rlcompose.contracts import Array, Rng, State
from rlcompose.environment.city.simulator import ResetCity, TransitCity
from rlcompose.environment.city.state import MOVE, NEW_ORDER, Candidates, City, ranksWithin

ScoreCandidates: TypeAlias = Callable[[Candidates, Array, Rng], Array]
"""From candidates and the step of each, their scores."""


@dataclass(frozen=True)
class FollowRule:
    """Let each idle driver in turn take the best candidate left in its cell. Stays and moves are never used up."""

    city: City
    score: ScoreCandidates

    def __call__(self, state: State, rng: Rng) -> Array:
        city, states = self.city, np.atleast_2d(state)
        offered, parts = city.candidates(states), city.split(states)
        scores = self.score(offered, parts.time.astype(int)[offered.world], rng)
        cells = offered.world * city.numCells + offered.origin
        order = np.lexsort((-scores, cells))
        cells, idle = cells[order], parts.idle.astype(int).ravel()[cells[order]]
        room = np.where(offered.kind[order] >= NEW_ORDER, 1, idle)
        ahead = room.cumsum() - room
        ahead -= ahead[np.arange(len(cells)) - ranksWithin(cells)]
        taken = order.repeat(np.clip(idle - ahead, 0, room))
        picks = np.full((len(states), city.numDrivers), -1, np.int32)
        picks[offered.world[taken], ranksWithin(offered.world[taken])] = offered.slot[taken]
        return picks.reshape(*state.shape[:-1], -1)


def _ordersFirst(offered: Candidates, scores: Array, rng: Rng) -> Array:
    """Put staying below every order, and moves, in random order, below that."""
    others = np.where(offered.kind == MOVE, -2 - rng.random(len(scores)), -1)
    return np.where(offered.kind >= NEW_ORDER, scores, others)


def scoreAtRandom(offered: Candidates, time: Array, rng: Rng) -> Array:
    """Serve orders in random order."""
    return _ordersFirst(offered, rng.random(len(time)), rng)


def scoreByFare(offered: Candidates, time: Array, rng: Rng) -> Array:
    """Serve the highest fare first."""
    return _ordersFirst(offered, offered.fare, rng)


def scoreByFarePerStep(offered: Candidates, time: Array, rng: Rng) -> Array:
    """Serve the highest fare for each step of the trip first."""
    return _ordersFirst(offered, offered.fare / offered.duration, rng)


@dataclass(frozen=True, eq=False)
class TabularAdvantage:
    """Score by fare + gamma^d·V(t + d, destination) − V(t, origin), where V is what an idle driver goes on to earn.

    V is fitted when first needed, on days of its own that `seed` fixes. Each round plays some days by the present V,
    then goes through them backwards and moves V to the running mean of the drivers' targets. Where no driver has been,
    V is what the best candidate offers, or the rule would never send one there.
    """

    city: City
    gamma: float = 0.9
    numRounds: int = 24
    daysInRound: int = 8
    memory: float = 0.6
    """The weight that the running mean leaves to earlier rounds, whose drivers followed a worse rule."""
    seed: int = 0

    def __call__(self, offered: Candidates, time: Array, rng: Rng | None = None) -> Array:
        return self._advantages(self.values, offered, time)

    def _advantages(self, values: Array, offered: Candidates, time: Array | int) -> Array:
        later = self.gamma**offered.duration * values[time + offered.duration, offered.destination]
        return offered.fare + later - values[time, offered.origin]

    @cached_property
    def values(self) -> Array:
        """V: (steps and the longest trip, cells); 0 from the day's end on."""
        city, rng = self.city, np.random.default_rng([self.seed, *b"tabular"])
        values, weights = np.zeros((2, city.numSteps + city.demand.longestTrip + 1, city.numCells))
        act = FollowRule(city, lambda offered, time, rng: self._advantages(values, offered, time))
        reset, transit = ResetCity(city, rng), TransitCity(city, rng)
        for _ in range(self.numRounds):
            states, steps = reset(self.daysInRound), []
            for _ in range(city.numSteps):
                steps.append((states, picks := act(states, rng)))
                states = transit(states, [picks])
            for time, (states, picks) in reversed(list(enumerate(steps))):
                picked, idle = city.candidates(states, picks), city.split(states).idle.sum(axis=0)
                errors = np.bincount(picked.origin, self._advantages(values, picked, time), city.numCells)
                staying = idle - np.bincount(picked.origin, minlength=city.numCells)
                errors = errors + staying * (self.gamma * values[time + 1] - values[time])
                weights[time] = self.memory * weights[time] + idle
                values[time] += errors / np.maximum(weights[time], 1e-9)
                if not weights[time].all():
                    values[time] += (weights[time] == 0) * self._bestAdvantages(values, states, time)
        return values

    def _bestAdvantages(self, values: Array, states: State, time: int) -> Array:
        offered = self.city.candidates(states)
        best = np.tile(self.gamma * values[time + 1] - values[time], (len(states), 1))
        np.maximum.at(best, (offered.world, offered.origin), self._advantages(values, offered, time))
        return best.mean(axis=0)
