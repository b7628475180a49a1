"""A3C's equations (Mnih et al., 2016). A segment's costs are summed over its steps and users.

return: R = r + gamma·R′, backwards from the value after the segment's last step
actor:  minimise −log π(a)·(R − V) − entropyWeight·H, with R − V held constant
critic: minimise valueWeight·(R − V)²
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rlcompose.buffers.rollouts import estimateAdvantages
from rlcompose.contracts import Array, Choices, Experience, Tensor
from rlcompose.learning.costs import Costs
from rlcompose.learning.heads import Softmax
from rlcompose.learning.loading import tf


class Segment(NamedTuple):
    """Consecutive steps, as (steps, users, ...). `observations` has one more: that after the last step."""

    observations: Array
    actions: Array
    rewards: Array
    discounts: Array
    present: Array

    @classmethod
    def of(cls, taken: Experience) -> Self:
        """Read what `Rollout.take` gives for a lone agent."""
        observations = np.concatenate([taken.observations[0], taken.nextObservations[0][-1:]])
        return cls(observations, taken.actions[0][..., 0], *(part[:, 0] for part in (taken.rewards, *taken[-2:])))

    def ofUsers(self, users: Array) -> "Segment":
        return Segment(*(part[:, users] for part in self))


@dataclass(frozen=True)
class DiscountReturns:
    """Sum scale·reward backwards from the last value. A `lambda_` below 1 mixes in the values on the way.

    `baseline(nextObservations)` is first taken off each reward. If no action can influence it, or when the episode
    ends, the best policy stays the same, and the noise that it shares with the rewards goes.
    """

    gamma: float = 0.99
    lambda_: float = 1.0
    scale: float = 1.0
    baseline: Callable[[Array], Array] | None = None

    def __call__(self, played: Segment, values: Array) -> Array:
        rewards = self.scale * (played.rewards - (self.baseline(played.observations[1:]) if self.baseline else 0))
        return estimateAdvantages(rewards, values, played.discounts, self.gamma, self.lambda_) + values[:-1]


def _judged(logits: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    head = Softmax(Choices(logits.shape[-1]))
    return head.logProbability(logits, tf.one_hot(actions, head.size)), head.entropy(logits)


@dataclass(frozen=True)
class ActorCriticLoss:
    """The actor's cost plus the critic's, for each row. The two terms are its figures."""

    entropyWeight: float = 0.01
    valueWeight: float = 0.25

    def __call__(self, logits: Tensor, values: Tensor, actions: Tensor, returns: Tensor) -> Costs:
        (logProbability, entropy), advantages = _judged(logits, actions), returns - values
        actor = -logProbability * tf.stop_gradient(advantages) - self.entropyWeight * entropy
        critic = self.valueWeight * advantages**2
        return Costs(actor + critic, actor=actor, critic=critic)


@dataclass(frozen=True)
class ImitationLoss:
    """−log π(the teacher's action), plus the critic's cost, so that the critic starts warm too."""

    valueWeight: float = 0.25

    def __call__(self, logits: Tensor, values: Tensor, actions: Tensor, returns: Tensor) -> Costs:
        actor, critic = -_judged(logits, actions)[0], self.valueWeight * (returns - values) ** 2
        return Costs(actor + critic, actor=actor, critic=critic)
