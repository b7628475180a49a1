"""The losses of a round. Each takes arrays of (steps, users, ...) and gives its terms for every step and user."""

from dataclasses import dataclass
from typing import Protocol

import tensorflow as tf

from rlcompose.contracts import Choices, Tensor
from rlcompose.learning.heads import Softmax


class Loss(Protocol):
    """Give the actor's term and the critic's."""

    def __call__(
        self, logits: Tensor, values: Tensor, actions: Tensor, returns: Tensor, /
    ) -> tuple[Tensor, Tensor]: ...


def _judged(logits: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    head = Softmax(Choices(logits.shape[-1]))
    return head.logProbability(logits, tf.one_hot(actions, head.size)), head.entropy(logits)


@dataclass(frozen=True)
class ActorCriticLoss:
    """−log π(a)·(R − V) − entropyWeight·entropy, with the advantage held constant; and valueWeight·(R − V)²."""

    entropyWeight: float = 0.01
    valueWeight: float = 0.25

    def __call__(self, logits: Tensor, values: Tensor, actions: Tensor, returns: Tensor) -> tuple[Tensor, Tensor]:
        (logProbability, entropy), advantages = _judged(logits, actions), returns - values
        actor = -logProbability * tf.stop_gradient(advantages) - self.entropyWeight * entropy
        return actor, self.valueWeight * advantages**2


@dataclass(frozen=True)
class ImitationLoss:
    """−log π(the teacher's action); and valueWeight·(R − V)², so that the critic starts warm too."""

    valueWeight: float = 0.25

    def __call__(self, logits: Tensor, values: Tensor, actions: Tensor, returns: Tensor) -> tuple[Tensor, Tensor]:
        return -_judged(logits, actions)[0], self.valueWeight * (returns - values) ** 2
