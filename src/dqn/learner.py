"""DQN (Mnih et al., 2015) with masked actions, for any Q-function.

minimise (Q(s, a) − y)², where y = r + gamma·discount·max Q_target(s′, a′) over the legal actions a′
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.contracts import Array, Loss, Tensor, Tensors
from rlcompose.dqn.qFunctions import QModel
from rlcompose.errors import BadInput
from rlcompose.learning.batches import asTensors
from rlcompose.learning.costs import Costs, squaredError
from rlcompose.learning.loading import tf
from rlcompose.learning.network import clipAllByNorm
from rlcompose.learning.rounds import Round, RunRounds, Step
from rlcompose.learning.updates import Figures, Update


def maskedTarget(rewards: Tensor, discounts: Tensor, nextValues: Tensor, nextLegal: Tensor) -> Tensor:
    """Give reward + discount × the largest legal next value, or 0 if none is legal, with no gradient. All per row."""
    best = tf.reduce_max(tf.where(nextLegal, nextValues, -np.inf), axis=1)
    return tf.stop_gradient(rewards + discounts * tf.where(tf.reduce_any(nextLegal, axis=1), best, 0.0))


@dataclass(frozen=True)
class TrainQ:
    """Step down the loss between Q(s, a) and r + gamma·discount·max Q_target(s′), over the rows that have an action.

    Without a `gamma` of its own it takes the one that an `NStepReplay` summed the rows with.
    """

    learningRate: float
    clipNorm: float | None = None
    getTarget: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor] = maskedTarget
    gamma: float | None = field(default=None, kw_only=True)
    loss: Loss = field(default=squaredError, kw_only=True)

    def costs(self, model: QModel, parameters: Tensors, batch: MiniBatch) -> Costs:
        """Give each row's loss, and its error."""
        if len(gammas := {self.gamma, batch.layout.gamma} - {None}) != 1:
            raise BadInput("TrainQ needs one gamma: its own, as gamma=..., or that of an NStepReplay")
        network, actions = model.network, tf.maximum(tf.cast(batch.actions[0], tf.int32), 0)
        scoresNext = network.apply(network.targetParameters(), batch.nextObservations[0])
        targets = self.getTarget(batch.rewards[0][:, 0], gammas.pop() * batch.discounts[0][:, 0], *scoresNext)[:, None]
        values = tf.gather(network.apply(parameters, batch.observations[0])[0], actions, batch_dims=1)
        return Costs(self.loss(values, targets), errors=values - targets)

    def __call__(self, model: QModel, batch: MiniBatch) -> Figures:
        update, batch = (
            Update(self.costs, self.learningRate, clipNorm=self.clipNorm, clip=clipAllByNorm),
            asTensors(batch),
        )
        hasAction, weights = batch.actions[0] >= 0, batch.weights and batch.weights[0]
        return update.step(model.network, lambda own: self.costs(model, own, batch), hasAction, weights)


class TrainDQN:
    """A round: train on a minibatch, then let `updateParameters` move the target. `compile=False` stays eager."""

    def __init__(
        self,
        updateParameters: Callable[[QModel], object],
        trainQ: Callable[[QModel, MiniBatch], object],
        model: QModel,
        *,
        compile: bool = True,
    ) -> None:
        step = Step((0, "q"), model.network, partial(trainQ, model))
        self.runRounds = RunRounds(
            Round([step], finish=partial(updateParameters, model)), [model], compile, allowXla=False
        )
        self.log = self.runRounds.log

    def __call__(self, miniBatch: MiniBatch) -> Array | None:
        """Give each row's error, for a prioritised replay, if the minibatch has weights."""
        return next(iter(self.runRounds([[miniBatch]])), None)
