"""What simulated and measured radio environments share: the head of a state, and the choice of a station and its
price."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rlcompose.contracts import Array, PerAgent, State

SERVING, SECONDS, POSITION, HEAD = 0, 1, slice(2, 4), 4
"""A state is [serving station, seconds, x, y, each station's rate, whatever its channel needs]."""
GAP = -1.0
"""The rate of a station that was not measured."""


def rateOf(snrDb: Array | float) -> Array:
    """Give Shannon's rate in bit/s/Hz."""
    return np.log1p(10 ** (np.asarray(snrDb) / 10)) / np.log(2)


def snrDbOf(rates: Array) -> Array:
    """Undo `rateOf`. A gap is −120 dB."""
    return 10 * np.log10(np.maximum(np.expm1(rates * math.log(2)), 1e-12))


def ratesOf(state: State, numStations: int) -> Array:
    """Give each station's rate, or `GAP`."""
    return state[..., HEAD : HEAD + numStations]


def servingOf(state: State) -> Array:
    """Give the serving station's index."""
    return state[..., SERVING].astype(int)


def atStation(values: Array, station: Array) -> Array:
    """Pick each user's own entry from the last axis."""
    return np.take_along_axis(values, station[..., None], axis=-1)[..., 0]


@dataclass(frozen=True)
class TransitLink:
    """Attach to the chosen station, then let `advance` draw the next channel, which no choice can influence.

    A station that is not measured cannot be chosen: the user stays, or takes the strongest if its own is lost too.
    """

    numStations: int
    advance: Callable[[State], State]

    def __call__(self, state: State, actions: PerAgent) -> State:
        rates, wanted = ratesOf(state, self.numStations), np.asarray(actions[0])[..., 0].astype(int)
        wanted = np.where(wanted < 0, servingOf(state), wanted)
        if rates.min() < 0:
            for fallback in (servingOf(state), rates.argmax(axis=-1)):
                wanted = np.where(atStation(rates, wanted) < 0, fallback, wanted)
        nextState = self.advance(state).copy()
        nextState[..., SERVING] = wanted
        return nextState


@dataclass(frozen=True)
class RewardRate:
    """Pay the chosen station's rate on the next draw, less `beta` for a handover."""

    numStations: int
    beta: float

    def __call__(self, state: State, actions: PerAgent, nextState: State) -> list[Array]:
        rate = np.maximum(atStation(ratesOf(nextState, self.numStations), servingOf(nextState)), 0)
        return [rate - self.beta * (nextState[..., SERVING] != state[..., SERVING])]


@dataclass(frozen=True)
class ObserveRates:
    """Show the rates, then the serving station one-hot, then the state's last `numTraits` numbers."""

    numStations: int
    numTraits: int = 0

    def __call__(self, state: State) -> list[Array]:
        isServing = state[..., SERVING, None] == np.arange(self.numStations)
        parts = [ratesOf(state, self.numStations), isServing, state[..., state.shape[-1] - self.numTraits :]]
        return [np.concatenate(parts, axis=-1, dtype=np.float32)]


@dataclass(frozen=True)
class BestRate:
    """Give the highest rate in an observation: a baseline for rewards that no choice can influence."""

    numStations: int

    def __call__(self, observations: Array) -> Array:
        return observations[..., : self.numStations].max(axis=-1)
