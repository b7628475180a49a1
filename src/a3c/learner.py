"""What all workers share: a network for each cluster, the way a round moves it, the clock and the log."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import tensorflow as tf

from rlcompose.a3c.clusters import ONE_CLUSTER, Clusters
from rlcompose.a3c.losses import Loss
from rlcompose.a3c.network import RecurrentActorCritic, signatureOf, traceForward
from rlcompose.a3c.policy import RecurrentPolicy
from rlcompose.buffers.rollouts import estimateAdvantages
from rlcompose.contracts import Array, Experience, Tensor
from rlcompose.learning.dense import asTensor
from rlcompose.learning.network import Network, Optimizer, unflatten
from rlcompose.learning.tracing import traceForQuickCalls
from rlcompose.loop.learner import LossLog
from rlcompose.state import getState, setState


class Round(NamedTuple):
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

    def ofUsers(self, users: Array) -> "Round":
        return Round(*(part[:, users] for part in self))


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

    def __call__(self, played: Round, values: Array) -> Array:
        rewards = self.scale * (played.rewards - (self.baseline(played.observations[1:]) if self.baseline else 0))
        return estimateAdvantages(rewards, values, played.discounts, self.gamma, self.lambda_) + values[:-1]


def buildNetworks(policy: RecurrentPolicy, optimizer: Optimizer) -> list[Network]:
    """Give a network for each cluster that starts from a policy's weights."""
    return [Network(unflatten(flat, policy.model.shapes), optimizer, policy.model) for flat in policy.weights]


class Learner:
    """Applies workers' rounds to the shared networks. Several threads may call it at once."""

    def __init__(
        self,
        model: RecurrentActorCritic,
        networks: Sequence[Network],
        loss: Loss,
        getReturns: Callable[[Round, Array], Array],
        rateAt: Callable[[int], float],
        *,
        clipNorm: float = 40.0,
        clusters: Clusters = ONE_CLUSTER,
    ) -> None:
        self.model, self.networks, self.clusters = model, networks, clusters
        self.loss, self.getReturns, self.rateAt, self.clipNorm = loss, getReturns, rateAt, clipNorm
        self.log, self.numSteps = LossLog([(0, "actor"), (0, "critic")]), 0
        self._lock, self._forward = threading.Lock(), traceForward(model)
        self._descents = [self._trace(network) for network in networks]

    def _trace(self, network: Network) -> Callable[..., Sequence[Tensor]]:
        def descend(weights: Tensor, seen: Tensor, memory: Tensor, targets: Tensor, rate: Tensor) -> tuple[Tensor, ...]:
            actions, returns, present = tf.unstack(targets)
            terms = []

            def lossOf(parameters: list[Tensor]) -> Tensor:
                logits, values, _ = network.apply(parameters, seen, memory)
                for term in self.loss(logits, values, tf.cast(actions, tf.int32), returns):
                    terms.append(tf.reduce_sum(term * present))
                return tf.add_n(terms)

            network.descend(lossOf, rate, self.clipNorm, at=weights)
            return tf.stack(terms) / tf.maximum(tf.reduce_sum(present), 1), network.weights.read_value()

        signature = [*signatureOf(self.model), tf.TensorSpec([3, None, None]), tf.TensorSpec([])]
        return traceForQuickCalls(descend, signature, inline=True)

    def withLoss(self, loss: Loss, rateAt: Callable[[int], float]) -> "Learner":
        """Give a learner that moves the same networks down another loss, with a clock and a log of its own."""
        return Learner(
            self.model, self.networks, loss, self.getReturns, rateAt, clipNorm=self.clipNorm, clusters=self.clusters
        )

    def copyWeights(self) -> list[Tensor]:
        """Give each cluster's flat weights as they stand. Later updates leave the copies alone."""
        return [network.weights.read_value() for network in self.networks]

    def __call__(self, cluster: int, weights: Tensor, memory: Tensor, played: Round) -> Tensor:
        """Replay a round from the `weights` and `memory` it began with, apply its gradient, and give new weights."""
        values = self._forward(weights, asTensor(played.observations), memory)[1].numpy()
        targets = asTensor([played.actions, self.getReturns(played, values), played.present])
        with self._lock:
            rate, self.numSteps = self.rateAt(self.numSteps), self.numSteps + int(played.present.sum())
        seen = asTensor(played.observations[:-1])
        losses, newWeights = self._descents[cluster](weights, seen, memory, targets, asTensor(rate))
        with self._lock:
            self.log.add(losses.numpy()[None])
            self.networks[cluster].changed()
        return newWeights

    @property
    def policy(self) -> RecurrentPolicy:
        return RecurrentPolicy(self.model, np.stack(self.copyWeights()), self.clusters)

    def getState(self) -> dict[str, Any]:
        return {"networks": getState(self.networks), "numSteps": self.numSteps}

    def setState(self, state: dict[str, Any]) -> None:
        setState(self.networks, state["networks"])
        self.numSteps = state["numSteps"]
