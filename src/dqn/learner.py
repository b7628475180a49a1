"""The DQN update (Mnih et al., 2015) with masked actions, for any Q-function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
import tensorflow as tf

from rlcompose.buffers.replay import MiniBatch, asMiniBatch
from rlcompose.contracts import Array
from rlcompose.learning.network import Network, Tensor, asTensor, clipAllByNorm
from rlcompose.learning.rounds import RunRounds


class QFunction(Protocol):
    """Give each action's value and whether it is legal, both (rows, actions), in TensorFlow's operations."""

    def __call__(self, parameters: Sequence[Tensor], observations: Tensor, /) -> tuple[Tensor, Tensor]: ...

    def __hash__(self) -> int:
        """Equal Q-functions share one trace."""


@lru_cache(maxsize=32)
def traceScorer(qFunction: QFunction, shapes: tuple[tuple[int, ...], ...]) -> Any:
    """Trace a Q-function once, for any parameters of these shapes and any number and width of observations."""
    signature = [tf.TensorSpec([None, None]), *map(tf.TensorSpec, shapes)]
    function = tf.function(lambda observations, *parameters: qFunction(parameters, observations), autograph=False)
    return function.get_concrete_function(*signature)


def scoreWith(qFunction: QFunction, parameters: Sequence[Array], observations: Array) -> tuple[Array, Array]:
    """Give (values, legal) as arrays, for one observation or a batch."""
    scorer, rows = traceScorer(qFunction, tuple(map(np.shape, parameters))), np.atleast_2d(observations)
    values, legal = (result.numpy() for result in scorer(asTensor(rows), *map(asTensor, parameters)))
    return (values, legal) if np.ndim(observations) > 1 else (values[0], legal[0])


class QModel:
    """A Q-function with its trained parameters, their target and the optimiser's state."""

    def __init__(self, qFunction: QFunction, parameters: Sequence[Array]) -> None:
        self.qFunction, self.network = qFunction, Network(parameters)
        self.networks = [self.network]

    def score(self, observations: Array) -> tuple[Array, Array]:
        """Give the trained network's (values, legal)."""
        return scoreWith(self.qFunction, self.network.arrays(), observations)

    def getState(self) -> dict[str, Any]:
        return self.network.getState()

    def setState(self, state: dict[str, Any]) -> None:
        self.network.setState(state)


def maskedTarget(rewards: Tensor, discounts: Tensor, nextValues: Tensor, nextLegal: Tensor) -> Tensor:
    """Give reward + discount × the largest legal next value, or 0 if none is legal, with no gradient. All per row."""
    best = tf.reduce_max(tf.where(nextLegal, nextValues, -np.inf), axis=1)
    return tf.stop_gradient(rewards + discounts * tf.where(tf.reduce_any(nextLegal, axis=1), best, 0.0))


@dataclass(frozen=True)
class TrainQ:
    """Step down the squared error between Q(s, a) and the target. Gamma comes with the rows' discounts."""

    learningRate: float
    clipNorm: float | None = None
    getTarget: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor] = maskedTarget

    def __call__(self, model: QModel, batch: MiniBatch) -> Tensor:
        scoresNext = model.qFunction(model.network.targetParameters(), asTensor(batch.nextObservations[0]))
        targets = self.getTarget(batch.rewards[0][:, 0], batch.discounts[0][:, 0], *scoresNext)
        actions = tf.cast(batch.actions[0][:, 0], tf.int32)

        def lossOf(parameters: list[Tensor]) -> Tensor:
            values = model.qFunction(parameters, asTensor(batch.observations[0]))[0]
            return tf.reduce_mean(tf.square(tf.gather(values, actions, batch_dims=1) - targets))

        return model.network.descend(lossOf, self.learningRate, self.clipNorm, clip=clipAllByNorm)


class TrainDQN:
    """A round: train on a minibatch, then let `updateParameters` move the target. `compile=False` stays eager."""

    def __init__(
        self,
        updateParameters: Callable[[QModel], Any],
        trainQ: Callable[[QModel, MiniBatch], Any],
        model: QModel,
        *,
        compile: bool = True,
    ) -> None:
        def learn(batches: list[MiniBatch]) -> None:
            trainQ(model, batches[0])
            updateParameters(model)

        self.runRounds = RunRounds(learn, {(0, "q"): model.network}, compile, allowXla=False)
        self.log = self.runRounds.log

    def __call__(self, miniBatch: MiniBatch) -> None:
        if len(miniBatch):  # an n-step replay stays empty for its first steps
            self.runRounds([[asMiniBatch(miniBatch)]])
