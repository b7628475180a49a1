"""Running means and deviations, for observations, returns and value targets alike."""

from typing import Any

import numpy as np

from rlcompose.contracts import Array
from rlcompose.errors import BadInput


class Moments:
    """The running mean and variance of each of some numbers."""

    def __init__(self, size: int) -> None:
        self.count, self.mean, self._squares = 0, np.zeros(size), np.zeros(size)

    def add(self, rows: Array) -> None:
        """Count more values, (rows, size)."""
        if len(rows):
            before, self.count = rows - self.mean, self.count + len(rows)
            self.mean = self.mean + np.add.reduce(before) / self.count
            self._squares = self._squares + np.add.reduce(before * (rows - self.mean))

    @property
    def deviation(self) -> Array:
        """0 for a number that has varied by no more than rounding."""
        deviation = np.sqrt(np.abs(self._squares) / max(self.count, 1))
        return deviation * (deviation > 1e-13 * np.abs(self.mean))

    @property
    def _unit(self) -> Array | float:
        return np.maximum(self.deviation, 1e-4) if self.count else 1.0

    def standardise(self, values: Array) -> Array:
        """Give values less the mean, over the deviation. Before anything was counted they stay as they are."""
        return (values - self.mean) / self._unit

    def restore(self, standardised: Array) -> Array:
        """Undo `standardise`."""
        return standardised * self._unit + self.mean

    def getState(self) -> list[Any]:
        return [self.count, self.mean, self._squares]

    def setState(self, state: list[Any]) -> None:
        if np.shape(state[1]) != self.mean.shape:
            raise BadInput(f"its statistics are of {len(state[1])} numbers there, and of {len(self.mean)} here")
        self.count, self.mean, self._squares = state

    getLearned, startFrom = getState, setState
