"""What an operator counts in an episode."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rlcompose.contracts import Array, Described, Measure, Recording
from rlcompose.environment.radio.link import SECONDS, atStation, rateOf, ratesOf, servingOf

PING_PONG_SECONDS = 1.0
MEANINGS: dict[str, tuple[str, Any]] = {
    "reward": ("throughput minus the cost of handovers", "higher"),
    "throughput": ("mean throughput", "higher"),
    "handoverRate": ("handovers per step", "lower"),
    "pingPongRate": ("share of handovers that are undone", "lower"),
    "outageShare": ("share of steps in outage", "lower"),
}


def pingPongRate(serving: Array, seconds: Array) -> Array:
    """Give the share of handovers that undo the one before within a second; NaN for an episode without handovers."""
    episodes, steps = np.nonzero(serving[:, 1:] != serving[:, :-1])
    left, joined, when = serving[episodes, steps], serving[episodes, steps + 1], seconds[episodes, steps]
    isBack = (np.diff(episodes) == 0) & (joined[1:] == left[:-1]) & (np.diff(when) <= PING_PONG_SECONDS + 1e-6)
    handovers = np.bincount(episodes, minlength=len(serving))
    return np.bincount(episodes[1:], isBack, len(serving)) / np.where(handovers, handovers, np.nan)


@dataclass(frozen=True)
class MeasureLink:
    """Measure recorded episodes, or other choices of station on their traces."""

    numStations: int
    beta: float
    outageDb: float

    def __call__(self, recording: Recording, serving: Array | None = None) -> dict[str, Array]:
        """`serving` is (episodes, steps + 1), and starts with the station that the user was first attached to."""
        serving = servingOf(recording.states) if serving is None else serving
        rates = np.maximum(atStation(ratesOf(recording.states, self.numStations), serving)[:, 1:], 0)
        average: Callable[[Array], Any] = partial(np.mean, axis=1, where=recording.played)
        throughput, handoverRate = average(rates), average(serving[:, 1:] != serving[:, :-1])
        return {
            "reward": throughput - self.beta * handoverRate,
            "throughput": throughput,
            "handoverRate": handoverRate,
            "pingPongRate": pingPongRate(serving, recording.states[..., SECONDS]),
            "outageShare": average(rates < rateOf(self.outageDb)),
        }

    def _one(self, name: str, recording: Recording) -> Array:
        return self(recording)[name]

    @property
    def byName(self) -> dict[str, Measure]:
        """The measures as a `World` takes them."""
        return {
            name: Described(partial(self._one, name), words, better, least=-np.inf if name == "reward" else 0)
            for name, (words, better) in MEANINGS.items()
        }
