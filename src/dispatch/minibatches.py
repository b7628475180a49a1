"""Dispatch's ragged minibatches, and how they meet the costs of `rlcompose.algorithms.ppo`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from rlcompose.algorithms.ppo import clippedCosts
from rlcompose.contracts import Array, Tensor, Tensors
from rlcompose.learning.costs import Costs, huberCosts
from rlcompose.learning.loading import tf
from rlcompose.learning.network import Network, flatten
from rlcompose.learning.rounds import Round, RunRounds, Step
from rlcompose.learning.updates import Figures, Update

Inputs = TypeVar("Inputs")


class Decisions(NamedTuple, Generic[Inputs]):
    """What an actor learns from. `inputs` is an array or any nest of them; the others have an entry per decision."""

    inputs: Inputs
    logProbabilities: Array
    """Under the policy that made them."""
    advantages: Array


class Returns(NamedTuple, Generic[Inputs]):
    """What a critic learns from."""

    inputs: Inputs
    values: Array
    """Under the critic as it was."""
    targets: Array


@dataclass(frozen=True)
class DecisionCosts(Generic[Inputs]):
    """PPO's `clippedCosts`. `judge(parameters, inputs)` gives each decision's log-probability and entropy."""

    judge: Callable[[Tensors, Inputs], tuple[Tensor, Tensor]]
    clipRatio: float = 0.2
    entropyWeight: float = 0.01

    def __call__(self, parameters: Tensors, batch: Decisions[Inputs]) -> Costs:
        logProbabilities, entropy = self.judge(parameters, batch.inputs)
        logRatios = logProbabilities - batch.logProbabilities
        return clippedCosts(logRatios, batch.advantages, entropy, self.clipRatio, self.entropyWeight)


@dataclass(frozen=True)
class ValueCosts(Generic[Inputs]):
    """PPO's `huberCosts`. With `clipValue`, a value gains nothing by moving further than that from where it was."""

    evaluate: Callable[[Tensors, Inputs], Tensor]
    clipValue: float | None = 0.2
    huberDelta: float | None = 10

    def __call__(self, parameters: Tensors, batch: Returns[Inputs]) -> Tensor:
        values = self.evaluate(parameters, batch.inputs)
        costs = huberCosts(values - batch.targets, self.huberDelta)
        if not self.clipValue:
            return costs
        held = batch.values + tf.clip_by_value(values - batch.values, -self.clipValue, self.clipValue)
        return tf.maximum(costs, huberCosts(held - batch.targets, self.huberDelta))


@dataclass(frozen=True)
class WeightPenalty:
    """A term for a `Sum`: l1·Σ|w| + l2·Σw² over all parameters, the same for every row."""

    l1: float = 0
    l2: float = 0

    def __call__(self, parameters: Tensors, batch: object) -> Tensor:
        weights = flatten(parameters)
        return tf.reduce_sum(self.l1 * tf.abs(weights) + self.l2 * weights**2, keepdims=True)


def roundsOf(kind: str, network: Network, update: Update, compile: bool = True) -> RunRounds:
    """Give rounds of one step down `loss(parameters, minibatch)`. Their `ragged` takes (minibatch, rate factor)."""

    def take(batch: tuple[object, Tensor]) -> Figures:
        return update.step(network, lambda parameters: update.loss(parameters, batch[0]), rateFactor=batch[1])

    return RunRounds(Round([Step((0, kind), network, take)]), [], compile)
