"""The losses of a round. Each takes arrays of (steps, users, ...) and gives its terms for every step and user."""

from dataclasses import dataclass
from typing import Protocol

import tensorflow as tf

from rlcompose.learning.network import Tensor


class Loss(Protocol):
    """Give the actor's term and the critic's."""

    def __call__(
        self, logits: Tensor, values: Tensor, actions: Tensor, returns: Tensor, /
    ) -> tuple[Tensor, Tensor]: ...


def _chosen(logPolicy: Tensor, actions: Tensor) -> Tensor:
    return tf.reduce_sum(logPolicy * tf.one_hot(actions, tf.shape(logPolicy)[-1]), -1)


@dataclass(frozen=True)
class ActorCriticLoss:
    """−log π(a)·(R − V) − entropyWeight·entropy, with the advantage held constant; and valueWeight·(R − V)²."""

    entropyWeight: float = 0.01
    valueWeight: float = 0.25

    def __call__(self, logits: Tensor, values: Tensor, actions: Tensor, returns: Tensor) -> tuple[Tensor, Tensor]:
        logPolicy, advantages = tf.nn.log_softmax(logits), returns - values
        entropy = -tf.reduce_sum(tf.exp(logPolicy) * logPolicy, -1)
        actor = -_chosen(logPolicy, actions) * tf.stop_gradient(advantages) - self.entropyWeight * entropy
        return actor, self.valueWeight * advantages**2


@dataclass(frozen=True)
class ImitationLoss:
    """−log π(the teacher's action); and valueWeight·(R − V)², so that the critic starts warm too."""

    valueWeight: float = 0.25

    def __call__(self, logits: Tensor, values: Tensor, actions: Tensor, returns: Tensor) -> tuple[Tensor, Tensor]:
        return -_chosen(tf.nn.log_softmax(logits), actions), self.valueWeight * (returns - values) ** 2
