"""The best choices on a trace that is known in advance, by Viterbi's algorithm."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rlcompose.contracts import Array, Recording, State
from rlcompose.environment.radio.link import atStation, ratesOf, servingOf
from rlcompose.environment.radio.measures import MeasureLink


def bestStations(gains: Array, first: Array, beta: float) -> Array:
    """Give the stations, `first` included, that earn most from gains (episodes, steps, stations); −inf forbids one."""
    stations = np.arange(gains.shape[-1])
    best, origins = np.where(stations == first[:, None], 0, -np.inf), []
    for gain in gains.swapaxes(0, 1):
        bySwitching = best.max(axis=1, keepdims=True) - beta
        origins.append(np.where(best >= bySwitching, stations, best.argmax(axis=1, keepdims=True)))
        best = gain + np.maximum(best, bySwitching)
    path = [best.argmax(axis=1)]
    for origin in reversed(origins):
        path.append(atStation(origin, path[-1]))
    return np.stack(path[::-1], axis=1)


@dataclass(frozen=True)
class ViterbiBound:
    """Plan on the rates that `foresee(states)` gives, or on the realised ones, and measure the plan on the latter."""

    measure: MeasureLink
    foresee: Callable[[State], Array] | None = None

    def __call__(self, recording: Recording) -> dict[str, Array]:
        states = recording.states
        rates = ratesOf(states, self.measure.numStations)
        foreseen = self.foresee(states) if self.foresee else np.maximum(rates, 0)
        gains = np.where(rates[:, :-1] < 0, -np.inf, foreseen[:, 1:] * recording.played[..., None])
        return self.measure(recording, bestStations(gains, servingOf(states[:, 0]), self.measure.beta))
