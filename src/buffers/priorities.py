"""Prioritised replay (Schaul et al., 2016), in its proportional form."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.buffers.replay import FindBytes, ReplayBuffer
from rlcompose.contracts import Array, Experience, Rng
from rlcompose.errors import BadInput

FLOOR = 1e-6
"""Added to every error, so that no row is left out for good."""


class SumTree:
    """Numbers that can be set, and drawn from in proportion, in logarithmic time. Node i sums 2i and 2i + 1."""

    def __init__(self, size: int) -> None:
        self._depth = (size - 1).bit_length()
        self._nodes = np.zeros(2 << self._depth)
        self.leaves = self._nodes[1 << self._depth :]

    def put(self, places: Array, values: Any) -> None:
        self.leaves[places], nodes = values, places + len(self.leaves)
        for _ in range(self._depth):
            nodes = nodes >> 1
            self._nodes[nodes] = self._nodes[2 * nodes] + self._nodes[2 * nodes + 1]

    def find(self, shares: Array) -> Array:
        """Give the places at which the running sum passes these shares of the total."""
        left, nodes = shares * self._nodes[1], np.ones(len(shares), np.intp)
        for _ in range(self._depth):
            first = self._nodes[2 * nodes]
            isBeyond = (left >= first) & (self._nodes[2 * nodes + 1] > 0)  # rounding must not lead to an empty place
            left, nodes = left - first * isBeyond, 2 * nodes + isBeyond
        return nodes - len(self.leaves)


@dataclass(eq=False)
class PrioritisedReplay:
    """A ring whose `sample` draws a row with P ∝ |its last error|^alpha. A new row has the highest priority so far.

    A row's weight is P^−β over the minibatch's largest, and β rises from `beta` to 1 over `rampDraws` minibatches.
    """

    bufferSize: int
    minibatchSize: int
    _: KW_ONLY
    alpha: float = 0.6
    beta: float = 0.4
    rampDraws: int = 10_000
    rng: Rng = field(default_factory=np.random.default_rng)
    findBytes: FindBytes | None = None

    def __post_init__(self) -> None:
        self._ring, self._numDraws, self._highest = ReplayBuffer(self.bufferSize, self.findBytes), 0, 1.0
        self._tree, self._isWaiting = SumTree(self._ring.maxlen), False

    def __len__(self) -> int:
        return len(self._ring)

    def add(self, experience: Experience) -> None:
        if self._isWaiting:
            raise BadInput(
                "priorities need each row's error, and none came back. Let the critic's loss give "
                "Costs(costs, errors=values - targets), or its trainer return {'errors': values - targets}"
            )
        before = self._ring.numWritten
        self._ring.add(experience)
        self._tree.put(np.arange(before, self._ring.numWritten) % self._ring.maxlen, self._highest)

    def finishEpisodes(self) -> None:
        """Take no notice: each row stands alone."""

    def restart(self, worlds: Array) -> None:
        """Nor of some environments that begin new episodes while the others go on."""

    def take(self, places: Array) -> MiniBatch:
        return self._ring.take(places)

    def sample(self, buffer: Any) -> MiniBatch:
        """Draw a minibatch from this replay, by way of the `buffer` that is it or stands before it."""
        if not len(self):
            return buffer.take(np.empty(0, np.intp))
        places, self._isWaiting = self._tree.find(self.rng.random(self.minibatchSize)), True
        beta = self.beta + (1 - self.beta) * min(self._numDraws / self.rampDraws, 1)
        self._numDraws, priorities, batch = self._numDraws + 1, self._tree.leaves[places], buffer.take(places)
        weights = np.repeat((priorities.min() / priorities) ** beta, len(batch) // len(places))
        return batch.replace(weights=[weights] * len(batch.actions))

    def hear(self, places: Array, errors: Array) -> None:
        """Set the priorities of rows. A run's error is 0.9 of its largest and 0.1 of its mean."""
        errors, self._isWaiting = np.abs(errors).astype(float).reshape(len(places), -1), False
        errors = errors.max(axis=1) - 0.1 * (errors.max(axis=1) - errors.mean(axis=1))
        self._tree.put(places, priorities := (errors + FLOOR) ** self.alpha)
        self._highest = max(self._highest, float(priorities.max()))

    def getState(self) -> dict[str, Any]:
        own = {"priorities": self._tree.leaves[: len(self)].copy(), "highest": self._highest}
        return {**self._ring.getState(), **own, "numDraws": self._numDraws}

    def setState(self, state: dict[str, Any]) -> None:
        self._ring.setState(state)
        self._tree.put(np.arange(len(self)), state["priorities"])
        self._highest, self._numDraws = state["highest"], state["numDraws"]
