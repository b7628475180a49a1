"""Choosing among legal actions, greedily or with exploration."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rlcompose.contracts import Array, Rng
from rlcompose.errors import requireFinite


def pickBest(values: Array, legal: Array) -> Array:
    """Give (..., 1): the first legal action of the largest value, or −1 where none is legal."""
    requireFinite(values[legal], "a legal action's value is")
    best = np.where(legal, values, -np.inf).argmax(axis=-1, keepdims=True)
    return np.where(legal.any(axis=-1, keepdims=True), best, -1)


@dataclass(frozen=True)
class ActEpsilonGreedy:
    """Take any legal action with probability epsilon, and else the best. `score(observation)` gives (values, legal)."""

    score: Callable[[Array], tuple[Array, Array]]
    getEpsilon: Callable[[int], float]
    rng: Rng = field(default_factory=np.random.default_rng, kw_only=True)

    def __call__(self, observation: Array, runTime: int) -> Array:
        values, legal = self.score(observation)
        explores = self.rng.random((*values.shape[:-1], 1)) < self.getEpsilon(runTime)
        return pickBest(np.where(explores, self.rng.random(values.shape), values), legal)
