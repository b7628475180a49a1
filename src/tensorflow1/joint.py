"""DDPG (Lillicrap et al., 2016) with one model that holds actor and critic."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from rlcompose.buffers.miniBatch import asMiniBatch
from rlcompose.contracts import Array, Loss, Rng, Tensor
from rlcompose.learning import Dense, UpdateParameters, squaredError
from rlcompose.learning.batches import asTensors
from rlcompose.learning.costs import checkGamma
from rlcompose.learning.models import Actor, ActorCritic, Critic
from rlcompose.learning.network import Network
from rlcompose.learning.views import SeeAgents
from rlcompose.storage.logs import Writer
from rlcompose.tensorflow1 import maddpg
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
        actorNetwork = self._network((self.numStateSpace, *layersWidths, self.actionDim), 0)
        actor = Actor(actorNetwork, boundsOf(self.actionDim, self.actionRange, self.centre), self.rng)
        sizes = (self.numStateSpace + self.actionDim, *layersWidths, 1)
        critic = Critic([self._network(sizes, 1 + twin) for twin in range(self.numCritics)])
        return Writer(), ActorCritic(0, actor, critic, SeeAgents([0]))

    def _network(self, sizes: tuple[int, ...], index: int) -> Network:
        if self.weightInitializerList is None:
            return Network(Dense(sizes).draw(self.rng))
        kernels, biases = self.weightInitializerList[2:] if index else self.weightInitializerList[:2]
        tensors = [tensor for shape in itertools.pairwise(sizes) for tensor in ((kernels, shape), (biases, shape[1:]))]
        return Network([_draw(draw, shape, (index, place), self.rng) for place, (draw, shape) in enumerate(tensors)])


def reshapeBatchToGetSASR(miniBatch: Any) -> tuple[Any, Any, Any, Any]:
    """Give (states, actions, nextStates, rewards), each with a row for each step."""
    batch = asMiniBatch(miniBatch)
    return batch.observations[0], batch.actions[0], batch.nextObservations[0], batch.rewards[0]


@dataclass(frozen=True)
class TrainCriticBySASR(Reports):
    """Take one Adam step on the squared error to r + gamma·Q_target(s′, a′), and give (loss, model)."""

    learningRate: float
    gamma: float
    writer: Writer | None
    actByPolicyTarget: Callable[[ActorCritic, Any], Tensor] = field(default=actByPolicyTarget, kw_only=True)
    loss: Loss = field(default=squaredError, kw_only=True)
    lossName = "criticLoss"

    def __call__(
        self,
        model: ActorCritic,
        states: Any,
        actions: Any,
        nextStates: Any,
        rewards: Any,
        *,
        discounts: Any = None,
        weights: Any = None,
    ) -> Trained:
        def act(model: ActorCritic, observations: Any) -> Tensor:
            return self.actByPolicyTarget(model, observations[0])

        train = maddpg.TrainCriticBySASR(act, self.learningRate, self.gamma, clipNorm=None, loss=self.loss)
        figures = train(
            0, [model], [states], [actions], [nextStates], [rewards], discounts=[discounts], weights=[weights]
        )
        return Trained.of(model.critic.networks[0], model, figures)


@dataclass(frozen=True)
class TrainCritic:
    """Train the critic on a minibatch."""

    reshapeBatchToGetSASR: Callable[[Any], tuple[Any, Any, Any, Any]]
    trainCriticBySASR: Callable[..., tuple[Tensor, ActorCritic]]

    def __call__(self, model: ActorCritic, miniBatch: Any) -> tuple[Tensor, ActorCritic]:
        batch, train = asTensors(miniBatch), self.trainCriticBySASR
        if isinstance(train, TrainCriticBySASR):
            checkGamma(batch, train.gamma)
        keywords = {name: entries[0] for name, entries in offer(train, batch, ["discounts"]).items()}
        return withRefusals(train(model, *self.reshapeBatchToGetSASR(batch), **keywords), batch, keywords)


@dataclass(frozen=True)
class TrainActorFromState(Reports):
    """Take one Adam step on −mean Q(s, actor(s)), and give (loss, model)."""

    learningRate: float
    writer: Writer | None
    lossName = "actorLoss"

    def __call__(self, model: ActorCritic, states: Any) -> Trained:
        train = maddpg.TrainActorFromSA(self.learningRate, clipNorm=None, outputPenalty=0)
        figures = train(0, model, [states], [None])
        return Trained.of(model.actor.network, model, figures)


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
        super().__init__(updateParameters, trainActor, trainCritic, [model], compile)
        self.model = model

    def getTrainedModels(self) -> ActorCritic:
        return self.model
