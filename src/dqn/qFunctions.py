"""A Q-function, and the model that holds its parameters."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Protocol

import numpy as np

from rlcompose.contracts import Array, Picks, Tensor
from rlcompose.learning.export import exportPolicy
from rlcompose.learning.loading import tf
from rlcompose.learning.network import Network, unflatten
from rlcompose.learning.tracing import Traced, anyLengths
from rlcompose.storage.policies import StoredPolicy


class QFunction(Protocol):
    """Give each action's value and whether it is legal, both (rows, actions), in TensorFlow's operations."""

    def __call__(self, parameters: Sequence[Tensor], observations: Tensor, /) -> tuple[Tensor, Tensor]: ...

    def __hash__(self) -> int:
        """Equal Q-functions share one trace."""


@dataclass(frozen=True)
class _OfFlatWeights:
    qFunction: QFunction
    shapes: tuple[tuple[int, ...], ...]

    def __call__(self, weights: Tensor, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.qFunction(unflatten(weights, self.shapes), observations)


scorer = Traced(operator.call, shapeOf=anyLengths)
"""It takes the Q-function and the weights, so a model and all its policies share one graph."""


def scoreWith(qFunction: QFunction, parameters: Sequence[Array], observations: Array) -> tuple[Array, Array]:
    """Give (values, legal) as arrays, for one observation or a batch."""
    function, rows = _OfFlatWeights(qFunction, tuple(map(np.shape, parameters))), np.atleast_2d(observations)
    weights = np.concatenate(parameters, axis=None, dtype=np.float32)
    values, legal = (result.numpy() for result in scorer(function, weights, np.asarray(rows, np.float32)))
    return (values, legal) if np.ndim(observations) > 1 else (values[0], legal[0])


class Greedy:
    """The head of a Q-function: the first legal action of the largest value, or −1 where none is legal."""

    size, noise = 1, None

    def mode(self, outputs: tuple[Tensor, Tensor]) -> Tensor:
        values, legal = outputs
        best = tf.argmax(tf.where(legal, values, -np.inf), axis=1)
        return tf.where(tf.reduce_any(legal, axis=1), best, -1)[:, None]

    def sample(self, outputs: tuple[Tensor, Tensor], noise: Tensor) -> Tensor:
        return self.mode(outputs)


class QModel:
    """A Q-function with its trained parameters, their target and the optimiser's state."""

    def __init__(self, qFunction: QFunction, parameters: Sequence[Array]) -> None:
        self.qFunction, self.network = qFunction, Network(parameters, architecture=qFunction)
        self.networks = [self.network]
        self._export = cache(lambda size: exportPolicy(qFunction, Greedy(), self.network.arrays(), size, Picks()))

    def policy(self, observationSize: int) -> StoredPolicy:
        """Give a copy of the greedy policy, which is stored and opened without the Q-function's code."""
        return replace(self._export(observationSize), parameters=self.network.arrays())

    def score(self, observations: Array) -> tuple[Array, Array]:
        """Give the trained network's (values, legal)."""
        return scoreWith(self.qFunction, self.network.arrays(), observations)

    def getState(self) -> dict[str, Any]:
        return self.network.getState()

    def setState(self, state: dict[str, Any]) -> None:
        self.network.setState(state)
