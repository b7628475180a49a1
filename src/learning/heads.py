"""The shipped heads, which turn an actor's outputs into actions."""

from dataclasses import dataclass
from typing import Literal

import tensorflow as tf

from rlcompose.contracts import ActionSpace, Bounded, Choices, Head, Tensor
from rlcompose.learning.dense import TENSORFLOW
from rlcompose.loop.policy import squash

ILLEGAL = -1e9


@dataclass(frozen=True)
class Tanh:
    """centre + half range × tanh z. It has no chance of its own, so exploration adds noise."""

    space: Bounded
    noise = None

    @property
    def size(self) -> int:
        return len(self.space.low)

    def mode(self, outputs: Tensor) -> Tensor:
        return squash(self.space, outputs, TENSORFLOW)

    def sample(self, outputs: Tensor, noise: Tensor) -> Tensor:
        return self.mode(outputs)


@dataclass(frozen=True)
class Softmax:
    """softmax(z + Gumbel noise) for each part (Jang et al., 2017). It judges one-hot actions."""

    space: Choices

    @property
    def noise(self) -> Literal["gumbel"]:
        return "gumbel"

    @property
    def size(self) -> int:
        return len(self.space.low)

    def mode(self, outputs: Tensor) -> Tensor:
        return squash(self.space, outputs, TENSORFLOW)

    def sample(self, outputs: Tensor, noise: Tensor) -> Tensor:
        return self.mode(outputs + noise)

    def _logShares(self, outputs: Tensor) -> Tensor:
        return TENSORFLOW.join([tf.nn.log_softmax(part) for part in tf.split(outputs, self.space.sizes, -1)])

    def logProbability(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return tf.reduce_sum(self._logShares(outputs) * actions, -1)

    def entropy(self, outputs: Tensor) -> Tensor:
        logShares = self._logShares(outputs)
        return -tf.reduce_sum(tf.exp(logShares) * logShares, -1)

    @staticmethod
    def mask(outputs: Tensor, legal: Tensor) -> Tensor:
        return tf.where(legal, outputs, ILLEGAL)


def headOf(space: ActionSpace) -> Head:
    """Give the shipped head of an action space."""
    return Tanh(space) if isinstance(space, Bounded) else Softmax(space)  # type: ignore[arg-type]
