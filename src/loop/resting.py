"""Observations that rest at one value for most steps, such as the price of an offer that is seldom made.

The rest makes their standard deviation small. Divided by it, the rare values would be so large that a network's biases
took very long to tell them apart. They are scaled by their size in the steps where they do not rest.
"""

from typing import Any

import numpy as np

from rlcompose.contracts import Array


class Resting:
    """Count how often each of some numbers is 0, and how often it has the value that it first had."""

    def __init__(self, size: int) -> None:
        self._count, self._values, self._atRest = 0, np.zeros((2, size)), np.zeros((2, size))

    def add(self, rows: Array) -> None:
        if len(rows) and not self._count:
            self._values = np.stack([np.zeros(rows.shape[1]), rows[0]])
        self._count += len(rows)
        self._atRest = self._atRest + np.add.reduce(rows[:, None] == self._values)

    @property
    def factor(self) -> Array:
        """What multiplies one over the deviation. It is 1 for a number that never repeats."""
        moving = self._count - np.maximum(*self._atRest)
        return np.sqrt(np.minimum((moving + 1) / max(self._count, 1), 1))

    def getState(self) -> list[Any]:
        return [self._count, self._values, self._atRest]

    def setState(self, state: list[Any]) -> None:
        self._count, self._values, self._atRest = state
