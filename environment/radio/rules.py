"""Conventional handover rules. Each is called once a step with (rates, serving), and names every user's station."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from rlcompose.contracts import Array, Rng, State
from rlcompose.environment.radio.link import atStation, ratesOf, servingOf, snrDbOf

Rule: TypeAlias = Callable[[Array, Array], Array]

A3_GRID: dict[str, tuple[float, ...]] = {
    "smoothing": (0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0),
    "marginDb": (0, 0.5, 1, 1.5, 2, 3, 4, 6, 9, 13),
    "triggerSteps": (0, 1, 2, 4, 8),
    "withNoise": (False, True),
}


@dataclass(frozen=True)
class FollowRule:
    """A scripted policy that plays a fresh `buildRule()` in each batch of episodes."""

    numStations: int
    buildRule: Callable[[], Rule]

    def start(self) -> Callable[[State, Rng], Array]:
        rule = self.buildRule()
        return lambda state, rng: rule(ratesOf(state, self.numStations), servingOf(state))[..., None]

    def __call__(self, state: State, rng: Rng) -> Array:
        """Choose as on an episode's first step."""
        return self.start()(state, rng)


def alwaysStrongest(rates: Array, serving: Array) -> Array:
    """Take the station with the highest last measurement."""
    return rates.argmax(axis=-1)


def neverSwitch(rates: Array, serving: Array) -> Array:
    """Stay for as long as the serving station is measured."""
    return np.where(atStation(rates, serving) < 0, rates.argmax(axis=-1), serving)


class Ucb1:
    """A bandit (Auer et al., 2002) that knows only its own rewards: take the highest mean + sqrt(2 ln t / count)."""

    def __init__(self, beta: float) -> None:
        self.beta, self._time = beta, 0
        self._before: Any = None

    def __call__(self, rates: Array, serving: Array) -> Array:
        if self._before is None:
            self._sums, self._counts = np.zeros(rates.shape), np.zeros(rates.shape)
        else:
            isPulled = serving[..., None] == np.arange(rates.shape[-1])
            self._sums += isPulled * (np.maximum(rates, 0) - self.beta * (serving != self._before)[..., None])
            self._counts += isPulled
            self._time += 1
        self._before, counts = serving, np.maximum(self._counts, 1)
        index = self._sums / counts + np.sqrt(2 * np.log(max(self._time, 1)) / counts)
        return np.where(rates < 0, -np.inf, np.where(self._counts, index, np.inf)).argmax(axis=-1)


class EventA3:
    """3GPP's event A3: smooth each level in dB, and switch to a neighbour that has led by a margin for some steps more.

    A level is the SNR, or `withNoise` 1 + SNR, which softens deep fades. Each setting may be an array that broadcasts
    against the users, to play many at once.
    """

    def __init__(self, smoothing: Any, marginDb: Any, triggerSteps: Any, withNoise: Any = False) -> None:
        self.smoothing, self.marginDb, self.triggerSteps, self.withNoise = smoothing, marginDb, triggerSteps, withNoise
        self._smoothed: Any = np.nan
        self._leads: Any = np.int32(0)

    def __call__(self, rates: Array, serving: Array) -> Array:
        rates = np.moveaxis(rates, -1, 0).astype(np.float32, order="C")  # NumPy is slow along a short last axis
        heard = np.where(self.withNoise, 10 * math.log10(2) * rates, snrDbOf(rates))
        before = np.where(np.isnan(self._smoothed), heard, self._smoothed)
        self._smoothed = np.where(rates < 0, self._smoothed, before + self.smoothing * (heard - before))
        levels = np.where(rates < 0, -np.inf, self._smoothed)
        own = np.take_along_axis(levels, serving[None], axis=0)
        self._leads = (self._leads + 1) * (levels > own + self.marginDb)
        isDue = (self._leads > self.triggerSteps) | (own == -np.inf)
        switches, chosen = isDue.any(axis=0), np.array(serving)
        candidates = np.broadcast_to(levels, isDue.shape)[:, switches]
        chosen[switches] = np.where(isDue[:, switches], candidates, -np.inf).argmax(axis=0)
        self._leads[:, switches] = 0
        return chosen


def tuneA3(rates: Array, first: Array, beta: float) -> dict[str, float]:
    """Give the settings of `A3_GRID` that earn most on traces of (episodes, steps + 1, stations)."""
    axes = np.ix_(*(np.array(values, np.float32) for values in A3_GRID.values()))
    rule = EventA3(**{name: axis[..., None] for name, axis in zip(A3_GRID, axes, strict=True)})
    serving, users = np.broadcast_to(first, (*map(len, A3_GRID.values()), len(first))), np.arange(len(first))
    earned = np.zeros(serving.shape)
    for now, after in itertools.pairwise(rates.swapaxes(0, 1)):
        before, serving = serving, rule(np.array(now, ndmin=serving.ndim + 1), serving)
        earned += np.maximum(after, 0)[users, serving] - beta * (serving != before)
    places = np.unravel_index(earned.sum(axis=-1).argmax(), earned.shape[:-1])
    return {name: values[place] for (name, values), place in zip(A3_GRID.items(), places, strict=True)}
