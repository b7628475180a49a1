"""The shipped heads, which turn an actor's outputs into actions."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import tensorflow as tf

from rlcompose.contracts import ActionSpace, Bounded, Choices, Head, Tensor
from rlcompose.errors import BadInput
from rlcompose.learning.dense import TENSORFLOW, asTensor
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


def checkHead(head: Head, space: ActionSpace) -> None:
    """Refuse a head whose chance is unknown, that leaves its space, or through which no critic could teach."""
    name, outputs = type(head).__name__, asTensor(3 * np.random.default_rng(0).normal(size=(32, head.size)))
    if head.noise not in ("gumbel", "normal", None):
        raise BadInput(f'the noise of {name} is {head.noise!r}; it must be "gumbel", "normal" or None')
    with tf.GradientTape() as tape:
        tape.watch(outputs)
        actions = head.sample(outputs, tf.stop_gradient(outputs[::-1]) / 3) if head.noise else head.mode(outputs)
    if tape.gradient(actions, outputs) is None:
        raise BadInput(f"the actions of {name} have no gradient; for hard ones give soft + stop_gradient(hard - soft)")
    if actions.shape != (32, len(space.low)):
        raise BadInput(f"{name} must give (rows, {len(space.low)}), and for 32 rows it gives {actions.shape}")
    if not np.allclose(actions, np.clip(actions, space.low, space.high), atol=1e-5):
        raise BadInput(f"the actions of {name} leave their space, {space}")
