"""MADDPG's builders, actors and trainers, as the TensorFlow 1 scripts call them."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from rlcompose.algorithms.ddpg import ActorCosts, CriticCosts, actByTarget, withNextActions
from rlcompose.buffers.miniBatch import Layout, MiniBatch
from rlcompose.contracts import ActionSpace, Array, Choices, Head, Loss, PerAgent, Rng, Tensor, Tensors
from rlcompose.errors import BadInput
from rlcompose.keys.training import NoiseCondition
from rlcompose.learning import updates
from rlcompose.learning.acting import buildNoise
from rlcompose.learning.architectures import MakeNetwork, denseLayers
from rlcompose.learning.batches import asTensors
from rlcompose.learning.building import Design, DrawModel
from rlcompose.learning.costs import checkGamma, squaredError
from rlcompose.learning.dense import asTensor
from rlcompose.learning.heads import headOf
from rlcompose.learning.loading import tf
from rlcompose.learning.models import ActorCritic
from rlcompose.learning.offPolicy import buildRound
from rlcompose.learning.rounds import Refusal, RunRounds
from rlcompose.learning.updates import Figures, Trainer, Trainers, UpdateParameters, asFigures
from rlcompose.learning.views import SeeAgents, View
from rlcompose.loop.adapters import keywordsTaken
from rlcompose.loop.episodes import Episodes, RunAlgorithm, Savers, listSavers
from rlcompose.loop.steps import LearnInRounds
from rlcompose.loop.turns import TakeTurns


@dataclass(frozen=True)
class BuildMADDPGModels:
    """Build one agent's actor and critic, with their targets and Adam states.

    `actionDim` is the size of every agent's softmax action, or a list of each agent's action space. A softmax has no
    range to set, so `actionRange` must be 1.
    """

    actionDim: int | Sequence[ActionSpace]
    numAgents: int
    obsShapeList: Sequence[int]
    actionRange: float = 1
    _: KW_ONLY
    numCritics: int = 1
    rng: Rng = field(default_factory=np.random.default_rng)
    actorNetwork: MakeNetwork | None = None
    criticNetwork: MakeNetwork | None = None
    head: Callable[[ActionSpace], Head] = headOf

    def __post_init__(self) -> None:
        if self.actionRange != 1:
            raise BadInput("a softmax action has no range; for bounded actions give a list of Bounded as actionDim")
        if len(self.obsShapeList) != self.numAgents:
            raise BadInput(f"obsShapeList has {len(self.obsShapeList)} entries for {self.numAgents} agents")

    def __call__(
        self,
        layersWidths: Sequence[int],
        agentID: int,
        *,
        sees: Sequence[int] | View | None = None,
        shareWith: ActorCritic | None = None,
    ) -> ActorCritic:
        """The critic `sees` all agents in order, unless given others or a view. `shareWith` lends its networks."""
        spaces = self.actionDim
        spaces = spaces if isinstance(spaces, Sequence) else [Choices((int(spaces),))] * self.numAgents
        view = sees if callable(sees) else SeeAgents(range(self.numAgents) if sees is None else sees)
        dense = denseLayers(layersWidths)
        draw = DrawModel(
            observationSizes=self.obsShapeList,
            actionSpaces=spaces,
            actorNetwork=self.actorNetwork or dense,
            criticNetwork=self.criticNetwork or dense,
            rng=self.rng,
            design=Design(self.head, numCritics=self.numCritics),
        )
        return draw(agentID, view, shareWith)


def actByPolicyTrainNoisy(model: ActorCritic, allObservations: PerAgent) -> Array:
    """Sample the agent's action from its trained actor. One whose head is deterministic gets the default noise."""
    actor = model.actor
    action = actor.policy(allObservations[model.agentID], actor.rng)
    if actor.head.noise:
        return action
    noise = buildNoise(NoiseCondition(), actor.space, actor.rng)(0, action.shape)
    return np.clip(action + noise, actor.space.low, actor.space.high)


def actByPolicyTargetNoisyForNextState(model: ActorCritic, allObservations: Tensors) -> Tensor:
    """Sample the agent's actions from its target actor, as a tensor."""
    return actByTarget(model, allObservations)


@dataclass(frozen=True)
class ActOneStep:
    """Give one agent's action, for one environment or a batch."""

    actByPolicyTrainNoisy: Callable[[ActorCritic, PerAgent], Array]

    def __call__(self, model: ActorCritic, allObservations: PerAgent) -> Array:
        return np.asarray(self.actByPolicyTrainNoisy(model, allObservations))


@dataclass(frozen=True)
class ActAll:
    """List every agent's action: the loop's `actOneStep`."""

    actOneStep: Callable[[ActorCritic, PerAgent], Array]
    allModels: Sequence[ActorCritic]

    def __call__(self, allObservations: PerAgent, runTime: int) -> list[Array]:
        return [self.actOneStep(model, allObservations) for model in self.allModels]


def resetTargetParamToTrainParam(modelList: Sequence[Any]) -> Sequence[Any]:
    """Make each target equal to its trained network."""
    for model in modelList:
        UpdateParameters(1)(model)
    return modelList


def batchOf(numAgents: int, **fields: Tensors | None) -> MiniBatch:
    """Gather the arguments of a TensorFlow 1 trainer. A field that is not given has None for each agent."""
    entries = {name: [None] * numAgents if field is None else field for name, field in fields.items()}
    return MiniBatch(None, Layout((), ()), None, **entries)


def offer(piece: Callable[..., Any], batch: MiniBatch, names: Sequence[str]) -> dict[str, Any]:
    """Give those of some fields, and of any that a sampler added, that a piece takes as keywords."""
    return {name: getattr(batch, name) for name in keywordsTaken(piece, [*names, *dict(batch.layout.extras)])}


def refuseIgnored(batch: MiniBatch, agentID: int, taken: dict[str, Any]) -> Figures:
    """Give the figures that stop a run if a critic's trainer lacks a keyword that matters."""
    reasons = {"discounts": "a step is terminal or a row spans several", "weights": "the sampler weights its rows"}
    return {
        Refusal(f"{reason}, so the critic's trainer must take `{name}` as a keyword"): tf.reduce_max(
            tf.abs(getattr(batch, name)[agentID] - 1)
        )
        for name, reason in reasons.items()
        if name not in taken and getattr(batch, name)
    }


@dataclass(frozen=True)
class TrainCriticBySASR:
    """Take one step on the mean of loss(Q(o, a), r + gamma·discount·Q_target(o′, a′)), with a′ by the first piece."""

    actByPolicyTargetNoisyForNextState: Callable[[ActorCritic, Tensors], Tensor]
    learningRate: float
    gamma: float
    _: KW_ONLY
    clipNorm: float | None = 0.5
    loss: Loss = squaredError

    def __call__(
        self,
        agentID: int,
        allModels: Sequence[ActorCritic],
        observations: Tensors,
        actions: Tensors,
        nextObservations: Tensors,
        rewards: Tensors,
        *,
        discounts: Tensors | None = None,
        present: Tensors | None = None,
        weights: Tensors | None = None,
        **unused: Tensors,
    ) -> Figures:
        step = {"observations": observations, "actions": actions, "nextObservations": nextObservations}
        batch = batchOf(len(allModels), **step, rewards=rewards, discounts=discounts, present=present, weights=weights)
        train = updates.TrainCritic(CriticCosts(self.gamma, self.loss), self.learningRate, clipNorm=self.clipNorm)
        return train(agentID, allModels, withNextActions(self.actByPolicyTargetNoisyForNextState, allModels, batch))


@dataclass(frozen=True)
class TrainActorFromSA:
    """Take one step on −mean Q + outputPenalty·mean z², z being the actor's outputs."""

    learningRate: float
    _: KW_ONLY
    clipNorm: float | None = 0.5
    outputPenalty: float = 0.001

    def __call__(
        self,
        agentID: int,
        model: ActorCritic,
        observations: Tensors,
        actions: Tensors,
        *,
        present: Tensors | None = None,
        **unused: Tensors,
    ) -> Figures:
        seen = [asTensor(own) if isinstance(own, list | np.ndarray) else own for own in observations]
        batch = batchOf(len(seen), observations=seen, actions=actions, present=present)
        train = updates.TrainActor(ActorCosts(self.outputPenalty), self.learningRate, clipNorm=self.clipNorm)
        return train(agentID, model, batch)


@dataclass(frozen=True)
class TrainCritic:
    """Train one agent's critic on a minibatch, whose further fields go to the keywords that its piece takes."""

    trainCriticBySASR: Callable[..., object]

    def __call__(self, agentID: int, allModels: Sequence[ActorCritic], miniBatch: Any) -> Figures:
        batch, train = asTensors(miniBatch), self.trainCriticBySASR
        if isinstance(train, TrainCriticBySASR):
            checkGamma(batch, train.gamma)
        steps = (batch.observations, batch.actions, batch.nextObservations, batch.rewards)
        taken = offer(train, batch, ["discounts", "present", "nextActions"])
        return asFigures(train(agentID, allModels, *steps, **taken)) | refuseIgnored(batch, agentID, taken)


@dataclass(frozen=True)
class TrainActor:
    """Train one agent's actor on a minibatch."""

    trainActorFromSA: Callable[..., object]

    def __call__(self, agentID: int, model: ActorCritic, miniBatch: Any) -> object:
        batch, train = asTensors(miniBatch), self.trainActorFromSA
        return train(agentID, model, batch.observations, batch.actions, **offer(train, batch, ["present"]))


class TrainMADDPGModelsWithBuffer(LearnInRounds):
    """Run a round whenever `startLearn(runTime)` says so. A trainer serves all agents, or a list has one for each.

    With `sharedMinibatch`, all agents learn from one minibatch, whose `nextActions` are drawn by `actByTarget`.
    """

    def __init__(
        self,
        updateParameters: Callable[[Any], object],
        trainActor: Trainer | Sequence[Trainer],
        trainCritic: Trainer | Sequence[Trainer],
        sampleFromBuffer: Callable[[Any], Any],
        startLearn: Callable[[int], bool],
        allModels: Sequence[ActorCritic],
        *,
        sharedMinibatch: bool = False,
        compile: bool = True,
        actByTarget: Callable[[ActorCritic, Tensors], Tensor] = actByPolicyTargetNoisyForNextState,
    ) -> None:
        trainers, prepare = Trainers(updateParameters, trainActor, trainCritic), partial(withNextActions, actByTarget)
        runRounds = RunRounds(buildRound(allModels, trainers, prepare, sharedMinibatch), allModels, compile)
        super().__init__(runRounds, sampleFromBuffer, startLearn, runRounds.numBatches)
        self.allModels, self.runRounds, self.log = allModels, runRounds, runRounds.log

    def getTrainedModels(self) -> Sequence[ActorCritic]:
        return self.allModels


TrainMADDPGModelsWithIterSheep = TrainMADDPGModelsWithBuffer
"""One pack's learner, which is given a trainer for each agent so that the sheep can have its own rate."""


class RunAlgorithmWithIterSheep(RunAlgorithm):
    """Alternate the packs: in blocks of `sampleMethod` episodes, shared first, or by a coin for each if 'random'."""

    def __init__(
        self,
        runEpisodeIndivid: Callable[[Any, int, int | None], Episodes],
        runEpisodeShared: Callable[[Any, int, int | None], Episodes],
        maxEpisode: int,
        saveModelsIndivid: Savers,
        saveModelsShared: Savers,
        sampleMethod: str | int,
        numAgents: int = 1,
        printEpsFrequency: int = 1000,
        *,
        rng: Rng | None = None,
        **options: Any,
    ) -> None:
        self._savers = {"shared": listSavers(saveModelsShared), "individual": listSavers(saveModelsIndivid)}
        turns = TakeTurns({"shared": runEpisodeShared, "individual": runEpisodeIndivid}, sampleMethod, rng)
        savers = [*self._savers["shared"], *self._savers["individual"]]
        super().__init__(turns, maxEpisode, savers, numAgents, printEpsFrequency, **options)

    def __call__(self, replayBufferShared: Any, replayBufferIndivid: Any) -> Any:  # type: ignore[override]
        return super().__call__((replayBufferShared, replayBufferIndivid))

    def saversOf(self, episodes: Episodes) -> Sequence[Callable[[], Any]]:
        return self._savers[episodes.label]
