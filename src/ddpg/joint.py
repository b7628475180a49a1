"""DDPG (Lillicrap et al., 2016) with one model that holds actor and critic. Loads TensorFlow."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from rlcompose.buffers.replay import MiniBatch, asMiniBatch
from rlcompose.contracts import Array, Rng
from rlcompose.ddpg.common import TrainOnMiniBatches, actByPolicyTarget, actByPolicyTrain, boundsOf, reportTo
from rlcompose.learning import UpdateParameters, resetTargetParamToTrainParam
from rlcompose.learning.models import Actor, ActorCritic, Critic, bellmanTarget, layerShapes
from rlcompose.learning.network import Network, Tensor, glorotParameters
from rlcompose.learning.views import SeeAgents
from rlcompose.loop.keywords import offeringKeywords
from rlcompose.storage.logs import Writer

__all__ = [
    "BuildDDPGModels",
    "TrainActor",
    "TrainActorFromState",
    "TrainCritic",
    "TrainCriticBySASR",
    "TrainDDPGModels",
    "UpdateParameters",
    "actByPolicyTarget",
    "actByPolicyTrain",
    "resetTargetParamToTrainParam",
    "reshapeBatchToGetSASR",
]


def _draw(initializer: Any, shape: tuple[int, ...], place: tuple[int, int], rng: Rng) -> Array:
    """Reseed an initialiser for each tensor: a seeded one would repeat itself, an unseeded one would ignore `rng`."""
    config = initializer.get_config() if hasattr(initializer, "get_config") else {}
    if "seed" in config:
        source = np.random.default_rng([config["seed"], *place]) if isinstance(config["seed"], int) else rng
        initializer = initializer.from_config({**config, "seed": int(source.integers(1, 2**31))})
    return np.asarray(initializer(shape))


@dataclass(frozen=True)
class BuildDDPGModels:
    """Build (writer, model). State and action join at the critic's input; actions are centre + actionRange·tanh.

    `weightInitializerList` holds initialisers for actor weights, actor biases, critic weights and critic biases.
    """

    numStateSpace: int
    actionDim: int
    weightInitializerList: Sequence[Any] | None = None
    actionRange: Any = 1
    _: KW_ONLY
    centre: Any = 0
    numCritics: int = 1
    rng: Rng = field(default_factory=np.random.default_rng)

    def __call__(self, layersWidths: Sequence[int]) -> tuple[Writer, ActorCritic]:
        actorNetwork = self._network(layerShapes(self.numStateSpace, layersWidths, self.actionDim), 0)
        actor = Actor(actorNetwork, boundsOf(self.actionDim, self.actionRange, self.centre), self.rng)
        shapes = layerShapes(self.numStateSpace + self.actionDim, layersWidths, 1)
        critic = Critic([self._network(shapes, 1 + twin) for twin in range(self.numCritics)])
        return Writer(), ActorCritic(0, actor, critic, SeeAgents([0]))

    def _network(self, shapes: Sequence[tuple[int, int]], index: int) -> Network:
        if self.weightInitializerList is None:
            return Network(glorotParameters(shapes, self.rng))
        kernels, biases = self.weightInitializerList[2:] if index else self.weightInitializerList[:2]
        tensors = [tensor for shape in shapes for tensor in ((kernels, shape), (biases, shape[1:]))]
        return Network([_draw(draw, shape, (index, place), self.rng) for place, (draw, shape) in enumerate(tensors)])


def reshapeBatchToGetSASR(miniBatch: Any) -> tuple[Any, Any, Any, Any]:
    """Give (states, actions, nextStates, rewards), each with a row for each step."""
    batch = asMiniBatch(miniBatch)
    return batch.observations[0], batch.actions[0], batch.nextObservations[0], batch.rewards[0]


@dataclass(frozen=True)
class TrainCriticBySASR:
    """Take one Adam step on the squared error to r + gamma·Q_target(s′, a′), and give (loss, model)."""

    learningRate: float
    gamma: float
    writer: Writer | None
    actByPolicyTarget: Callable[[ActorCritic, Any], Tensor] = field(default=actByPolicyTarget, kw_only=True)

    def __call__(
        self, model: ActorCritic, states: Any, actions: Any, nextStates: Any, rewards: Any, *, discounts: Any = None
    ) -> tuple[Tensor, ActorCritic]:
        nextValues = model.critic.targetValue([nextStates], [self.actByPolicyTarget(model, nextStates)])
        targets, report = bellmanTarget(rewards, self.gamma, nextValues, discounts), reportTo(self.writer, "criticLoss")
        return model.critic.fit([states], [actions], targets, learningRate=self.learningRate, report=report), model


@dataclass(frozen=True)
class TrainCritic:
    """Train the critic on a minibatch."""

    reshapeBatchToGetSASR: Callable[[Any], tuple[Any, Any, Any, Any]]
    trainCriticBySASR: Callable[..., tuple[Tensor, ActorCritic]]

    def __call__(self, model: ActorCritic, miniBatch: Any) -> tuple[Tensor, ActorCritic]:
        batch, train = asMiniBatch(miniBatch), offeringKeywords(self.trainCriticBySASR)
        return train(model, *self.reshapeBatchToGetSASR(batch), discounts=batch.discounts[0])


@dataclass(frozen=True)
class TrainActorFromState:
    """Take one Adam step on −mean Q(s, actor(s)), and give (loss, model)."""

    learningRate: float
    writer: Writer | None

    def __call__(self, model: ActorCritic, states: Any) -> tuple[Tensor, ActorCritic]:
        report = reportTo(self.writer, "actorLoss")
        return model.improveActor([states], [None], learningRate=self.learningRate, report=report), model


@dataclass(frozen=True)
class TrainActor:
    """Train the actor on a minibatch."""

    reshapeBatchToGetSASR: Callable[[Any], tuple[Any, Any, Any, Any]]
    trainActorFromState: Callable[[ActorCritic, Any], tuple[Tensor, ActorCritic]]

    def __call__(self, model: ActorCritic, miniBatch: Any) -> tuple[Tensor, ActorCritic]:
        return self.trainActorFromState(model, self.reshapeBatchToGetSASR(miniBatch)[0])


class TrainDDPGModels(TrainOnMiniBatches):
    """Update the critic, then the actor on the same minibatch, then both targets."""

    def __init__(
        self,
        updateParameters: Callable[[Any], Any],
        trainActor: Callable[..., Any],
        trainCritic: Callable[..., Any],
        model: ActorCritic,
        *,
        compile: bool = True,
    ) -> None:
        def learn(miniBatch: MiniBatch) -> None:
            trainCritic(model, miniBatch)
            trainActor(model, miniBatch)
            updateParameters(model)

        super().__init__(learn, model.actor, model.critic, compile)
        self.model = model

    def getTrainedModels(self) -> ActorCritic:
        return self.model
