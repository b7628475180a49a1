"""PPO's losses (Schulman et al., 2017), for any world and any network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from rlcompose.contracts import Array, Tensor
from rlcompose.learning.network import flatten
from rlcompose.learning.updates import meanOver


class Decisions(NamedTuple):
    """What an actor learns from. `inputs` is an array or any nest of them; the others have an entry per decision."""

    inputs: Any
    logProbabilities: Array
    """Under the policy that made them."""
    advantages: Array
    present: Array | None = None
    """0 for a row that teaches nothing."""


class Returns(NamedTuple):
    """What a critic learns from."""

    inputs: Any
    values: Array
    """Under the critic as it was."""
    targets: Array
    present: Array | None = None


def _mean(costs: Tensor, present: Tensor | None) -> Tensor:
    return tf.reduce_mean(costs) if present is None else meanOver(tf.where(present > 0, costs, 0), present)


def clippedSurrogate(logRatios: Tensor, advantages: Tensor, clipRatio: float) -> Tensor:
    """Give −min(ρ·A, clip(ρ, 1 ± clipRatio)·A) for each decision, where ρ is its new probability over its old."""
    ratios = tf.exp(tf.minimum(logRatios, 20))
    return -tf.minimum(ratios * advantages, tf.clip_by_value(ratios, 1 - clipRatio, 1 + clipRatio) * advantages)


@dataclass(frozen=True)
class ActorLoss:
    """The mean clipped surrogate, less a bonus for entropy."""

    judge: Callable[[Sequence[Tensor], Any], tuple[Tensor, Tensor]]
    """From parameters and inputs: each decision's log-probability, and the entropy of what it was drawn from."""
    clipRatio: float = 0.2
    entropyWeight: float = 0.01

    def __call__(self, parameters: Sequence[Tensor], batch: Decisions) -> Tensor:
        logProbabilities, entropies = self.judge(parameters, batch.inputs)
        surrogates = clippedSurrogate(logProbabilities - batch.logProbabilities, batch.advantages, self.clipRatio)
        return _mean(surrogates - self.entropyWeight * entropies, batch.present)


@dataclass(frozen=True)
class CriticLoss:
    """Half the squared error, which grows only linearly beyond `huberDelta`.

    With `clipValue`, a value gains nothing by moving further than that from where it was.
    """

    evaluate: Callable[[Sequence[Tensor], Any], Tensor]
    clipValue: float | None = 0.2
    huberDelta: float | None = 10

    def __call__(self, parameters: Sequence[Tensor], batch: Returns) -> Tensor:
        values = self.evaluate(parameters, batch.inputs)
        losses = self._cost(values - batch.targets)
        if self.clipValue:
            held = batch.values + tf.clip_by_value(values - batch.values, -self.clipValue, self.clipValue)
            losses = tf.maximum(losses, self._cost(held - batch.targets))
        return _mean(losses, batch.present)

    def _cost(self, errors: Tensor) -> Tensor:
        within = tf.clip_by_value(errors, -self.huberDelta, self.huberDelta) if self.huberDelta else errors
        return within * (errors - within / 2)


@dataclass(frozen=True)
class Penalise:
    """Add l1·Σ|w| + l2·Σw², over all parameters, to a loss."""

    loss: Callable[[Sequence[Tensor], Any], Tensor]
    l1: float = 0
    l2: float = 0

    def __call__(self, parameters: Sequence[Tensor], batch: Any) -> Tensor:
        if not (self.l1 or self.l2):
            return self.loss(parameters, batch)
        weights = flatten(parameters)
        return self.loss(parameters, batch) + tf.reduce_sum(self.l1 * tf.abs(weights) + self.l2 * weights**2)


def standardise(advantages: Array) -> Array:
    """Shift and scale to mean 0 and deviation 1. Equal advantages, or a single one, become 0."""
    return (advantages - advantages.mean()) / (advantages.std() + 1e-8) if advantages.size else advantages
