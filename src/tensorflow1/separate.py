"""DDPG (Lillicrap et al., 2016) with an actor model and a critic model."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from rlcompose.buffers.miniBatch import asMiniBatch
from rlcompose.contracts import Loss, Rng, Tensor, Tensors
from rlcompose.learning.architectures import denseLayers, drawCritics, drawNetwork, joiningLate
from rlcompose.learning.batches import asTensors
from rlcompose.learning.costs import Costs, asColumn, bellmanTarget, checkGamma, squaredError
from rlcompose.learning.dense import asTensor
from rlcompose.learning.loading import tf
from rlcompose.learning.models import Actor, Critic
from rlcompose.learning.updates import Update, UpdateParameters
from rlcompose.storage.logs import Writer
from rlcompose.tensorflow1.ddpg import (
    Reports,
    Trained,
    TrainOnMiniBatches,
    actByPolicyTarget,
    actByPolicyTrain,
    boundsOf,
    withRefusals,
)
from rlcompose.tensorflow1.maddpg import offer, resetTargetParamToTrainParam

__all__ = [
    "BuildActorModel",
    "BuildCriticModel",
    "TrainActor",
    "TrainActorFromGradients",
    "TrainActorOneStep",
    "TrainCritic",
    "TrainCriticBySASRQ",
    "TrainDDPGModels",
    "UpdateParameters",
    "actByPolicyTarget",
    "actByPolicyTrain",
    "evaluateCriticTarget",
    "getActionGradients",
    "resetTargetParamToTrainParam",
]


@dataclass(frozen=True)
class BuildActorModel:
    """Build (writer, actor). Its actions are centre + actionRange·tanh."""

    numStateSpace: int
    actionDim: int
    actionRange: Any
    _: KW_ONLY
    centre: Any = 0
    rng: Rng = field(default_factory=np.random.default_rng)

    def __call__(self, layersWidths: Sequence[int]) -> tuple[Writer, Actor]:
        network = drawNetwork(denseLayers(layersWidths), self.numStateSpace, self.actionDim, self.rng)
        return Writer(), Actor(network, boundsOf(self.actionDim, self.actionRange, self.centre), self.rng)


@dataclass(frozen=True)
class BuildCriticModel:
    """Build (writer, critic). The action joins at the last hidden layer."""

    numStateSpace: int
    actionDim: int
    _: KW_ONLY
    numCritics: int = 1
    rng: Rng = field(default_factory=np.random.default_rng)

    def __call__(self, layersWidths: Sequence[int]) -> tuple[Writer, Critic]:
        make, inputSize = joiningLate(layersWidths, self.actionDim), self.numStateSpace + self.actionDim
        return Writer(), Critic(drawCritics(make, inputSize, self.numCritics, self.rng))


def evaluateCriticTarget(model: Critic, states: Any, actions: Any) -> Tensor:
    """Give the target critic's Q, (rows, 1); of twins, the lower."""
    return model.targetValue([states], [actions])


def getActionGradients(criticModel: Critic, states: Any, actions: Any) -> Tensor:
    """Give ∂Q/∂a for each row."""
    actions = asTensor(actions)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(actions)
        values = criticModel.value([states], [actions])
    return tape.gradient(values, actions)


@dataclass(frozen=True)
class TrainCriticBySASRQ(Reports):
    """Take one Adam step on the squared error to r + gamma·targetQ, and give (loss, criticModel)."""

    learningRate: float
    gamma: float
    writer: Writer | None
    loss: Loss = field(default=squaredError, kw_only=True)
    lossName = "criticLoss"

    def __call__(
        self, criticModel: Critic, states: Any, actions: Any, rewards: Any, targetQ: Any, *, weights: Any = None
    ) -> Trained:
        def costsOf(parameters: Tensors) -> Costs:
            values = criticModel.evaluate(parameters, [states], [actions])
            return Costs(self.loss(values, targets), errors=values - targets)

        targets, update = bellmanTarget(rewards, self.gamma, targetQ), Update(costsOf, self.learningRate)
        figures = [update.step(network, costsOf, weights=weights) for network in criticModel.networks]
        return Trained.of(criticModel.networks[0], criticModel, figures[0])


@dataclass(frozen=True)
class TrainCritic:
    """Train the critic on a minibatch. A terminal step's targetQ is 0."""

    actByPolicyTarget: Callable[[Actor, Tensor], Tensor]
    evaluateCriticTarget: Callable[[Critic, Tensor, Tensor], Tensor]
    trainCriticBySASRQ: Callable[..., tuple[Tensor, Critic]]

    def __call__(self, actorModel: Actor, criticModel: Critic, miniBatch: Any) -> tuple[Tensor, Critic]:
        batch = asTensors(miniBatch)
        nextStates = batch.nextObservations[0]
        nextValues = self.evaluateCriticTarget(criticModel, nextStates, self.actByPolicyTarget(actorModel, nextStates))
        targetQ = asColumn(nextValues) * batch.discounts[0]
        if isinstance(train := self.trainCriticBySASRQ, TrainCriticBySASRQ):
            checkGamma(batch, train.gamma)
        keywords = {name: entries[0] for name, entries in offer(train, batch, []).items()}
        result = train(criticModel, batch.observations[0], batch.actions[0], batch.rewards[0], targetQ, **keywords)
        return withRefusals(result, batch, {"discounts": None, **keywords})


@dataclass(frozen=True)
class TrainActorFromGradients(Reports):
    """Take one Adam step up the chain rule. Its logged loss is −mean(a·∂Q/∂a), which has the gradient of −mean Q."""

    learningRate: float
    writer: Writer | None
    lossName = "actorLoss"

    def __call__(self, actorModel: Actor, states: Any, actionGradients: Any) -> Actor:
        def costsOf(parameters: Tensors) -> Tensor:
            actions = actorModel.sample(actorModel.outputs(parameters, states))
            return -tf.reduce_sum(actions * asTensor(actionGradients), axis=1)

        Update(costsOf, self.learningRate).step(actorModel.network, costsOf)
        return actorModel


@dataclass(frozen=True)
class TrainActorOneStep:
    """Move the actor along the critic's gradient at the actor's own actions."""

    actByPolicyTrain: Callable[[Actor, Any], Any]
    trainActorFromGradients: Callable[[Actor, Any, Tensor], Actor]
    getActionGradients: Callable[[Critic, Any, Any], Tensor]

    def __call__(self, actorModel: Actor, criticModel: Critic, states: Any) -> Actor:
        gradients = self.getActionGradients(criticModel, states, self.actByPolicyTrain(actorModel, states))
        return self.trainActorFromGradients(actorModel, states, gradients)


@dataclass(frozen=True)
class TrainActor:
    """Train the actor on a minibatch."""

    trainActorOneStep: Callable[[Actor, Critic, Any], Actor]

    def __call__(self, actorModel: Actor, criticModel: Critic, miniBatch: Any) -> Actor:
        return self.trainActorOneStep(actorModel, criticModel, asMiniBatch(miniBatch).observations[0])


class TrainDDPGModels(TrainOnMiniBatches):
    """Update the critic, then the actor on the same minibatch, then both targets."""

    def __init__(
        self,
        updateParameters: Callable[[Any], Any],
        trainActor: Callable[..., Any],
        trainCritic: Callable[..., Any],
        actorModel: Actor,
        criticModel: Critic,
        *,
        compile: bool = True,
    ) -> None:
        super().__init__(updateParameters, trainActor, trainCritic, [actorModel, criticModel], compile)
        self.actorModel, self.criticModel = actorModel, criticModel
