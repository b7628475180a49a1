"""Who gets the credit for a pick: the cell in which it was made, or the driver who made it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np

from rlcompose.buffers.rollouts import estimateAdvantages
from rlcompose.contracts import Array, PerAgent, State
from rlcompose.dispatch.offers import Offers

RewardCells: TypeAlias = Callable[[State, PerAgent, State], Array]


@runtime_checkable
class PaysCells(Protocol):
    """A city's reward that can tell what each cell earned."""

    def ofCells(self, state: State, actions: PerAgent, nextState: State, /) -> Array: ...


class Trips(Protocol):
    """The steps that each pick takes, and what it earns."""

    @property
    def duration(self) -> Array: ...

    @property
    def fare(self) -> Array: ...


class Played(NamedTuple):
    """Whole episodes that end in a terminal. The first axis of each field but the last runs over (steps, episodes)."""

    states: Array
    actions: Array
    nextStates: Array
    offers: Offers
    picks: Array
    groups: Array
    """(episodes, cells)"""


class Credit(Protocol):
    """Gives each pick its advantage and each cell its value target."""

    def isValued(self, offers: Offers, /) -> Array:
        """Mark the cells whose values matter."""

    def __call__(self, played: Played, values: Array, /) -> tuple[Array, Array]:
        """From values, (steps, episodes, cells), give the advantages and targets of that shape."""


@dataclass(frozen=True)
class CreditCells:
    """A cell's value is its own later rewards. All its picks of one step share that step's generalised advantage."""

    rewardCells: RewardCells
    gamma: float = 0.97
    lambda_: float = 0.99
    rewardScale: float = 1

    def isValued(self, offers: Offers) -> Array:
        return np.ones(len(offers.choosers), bool)

    def __call__(self, played: Played, values: Array) -> tuple[Array, Array]:
        rewards = self.rewardCells(played.states, [played.actions], played.nextStates).reshape(values.shape)
        withEnd, goesOn = np.concatenate([values, 0 * values[:1]]), np.ones_like(values)
        advantages = estimateAdvantages(self.rewardScale * rewards, withEnd, goesOn, self.gamma, self.lambda_)
        return advantages.ravel()[played.offers.options.row[played.picks]], advantages + values


@dataclass(frozen=True)
class CreditDrivers:
    """A cell's value is what an idle driver in it goes on to earn, and each pick has an advantage of its own.

    A pick returns fare + gamma^duration × ((1 − lambda)·value + lambda·target) of the cell and step where it ends.
    A cell's target lies `marginalWeight` of the way from its drivers' mean return to that of the last to pick: one more
    driver adds to a crowded cell only what the last one gets.
    """

    tripsOf: Callable[[State, Array], Trips]
    gamma: float = 0.97
    lambda_: float = 0.5
    rewardScale: float = 1
    marginalWeight: float = 0

    def isValued(self, offers: Offers) -> Array:
        return offers.choosers > 0

    def __call__(self, played: Played, values: Array) -> tuple[Array, Array]:
        numSteps, numCells, width = len(values), values.shape[-1], values[0].size
        trips, options = self.tripsOf(played.states, played.actions), played.offers.options
        rows, drivers = options.row[played.picks], played.offers.choosers.reshape(numSteps, width)
        ends = rows - rows % numCells + options.destination[played.picks] + width * trips.duration
        returns, discounts = self.rewardScale * trips.fare.astype(float), self.gamma**trips.duration
        later, targets = np.zeros((numSteps + trips.duration.max(initial=1), width)), np.zeros((numSteps, width))
        edges = np.searchsorted(rows, width * np.arange(numSteps + 1))
        for time in reversed(range(numSteps)):
            own = slice(edges[time], edges[time + 1])
            returns[own] += discounts[own] * later.take(ends[own])
            cells, ofStaying = rows[own] % width, self.gamma * later[time + 1]
            numPicks = np.bincount(cells, minlength=width)
            unpicked = drivers[time] - numPicks  # those for whom no candidate was left
            mean = (np.bincount(cells, returns[own], width) + unpicked * ofStaying) / np.maximum(drivers[time], 1)
            last = np.where(unpicked, ofStaying, np.append(0, returns[own])[numPicks.cumsum()])
            targets[time] = mean + self.marginalWeight * (last - mean)
            later[time] = (1 - self.lambda_) * values[time].ravel() + self.lambda_ * targets[time]
        return returns - values.ravel()[rows], targets.reshape(values.shape)
