"""DDPG (Lillicrap et al., 2016), its form for many agents, MADDPG (Lowe et al., 2017), and TD3 (Fujimoto et al., 2018).

critic: minimise (r + gamma·d·Q′(o′, a′) − Q(o, a))², with a′ from every agent's target actor
actor:  minimise −Q(o, a) + outputPenalty·mean z², with its own action drawn afresh from its outputs z
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.contracts import ActionSpace, Bounded, Loss, Tensor, Tensors, World
from rlcompose.errors import BadInput
from rlcompose.keys.base import NonNegative, OnlyWith, Positive
from rlcompose.keys.learners import DelaySettings, TeamReplaySettings
from rlcompose.keys.training import NoiseCondition
from rlcompose.learning.algorithm import Algorithm, Losses
from rlcompose.learning.architectures import MakeNetwork, denseLayers, joiningLate
from rlcompose.learning.building import Design
from rlcompose.learning.costs import Costs, bellmanTarget, checkGamma, squaredError
from rlcompose.learning.dense import asTensor
from rlcompose.learning.loading import tf
from rlcompose.learning.models import ActorCritic, actorOf
from rlcompose.learning.offPolicy import actionOfOutsider, learnOffPolicy
from rlcompose.learning.updates import DelayActor, TrainActor, TrainCritic, Trainers, UpdateParameters
from rlcompose.learning.wiring import HasGenerators
from rlcompose.loop.learner import LearnerOf
from rlcompose.loop.masks import ILLEGAL, isMasked, legalIn
from rlcompose.loop.policy import centreAndHalfRange


class Settings(DelaySettings):
    helpHeading = "DDPG and TD3"

    targetNoise: NonNegative = 0
    """TD3: the standard deviation of noise on target actions, as a share of half the action range."""
    targetNoiseClip: Annotated[Positive, OnlyWith("targetNoise")] = 0.5
    """TD3: the bound on that noise, in the same unit."""
    outputPenalty: NonNegative = 0.001
    """MADDPG: the weight of the actors' mean squared outputs, which keeps them from settling too soon."""


class AloneSettings(Settings):
    helpHeading = "DDPG and TD3"

    wiring: Literal["separate", "joint"] = "joint"
    """DDPG: the action joins the critic at its last hidden layer (separate), or at its first (joint). With one hidden
    layer, these are the same network."""


class TeamSettings(TeamReplaySettings, Settings):
    """The keys of MADDPG."""


@dataclass(frozen=True)
class CriticCosts:
    """loss(Q(o, a), r + gamma·d·Q′(o′, a′)) for each row. Of twin targets the lower counts."""

    gamma: float
    loss: Loss = squaredError
    keys: ClassVar = {"gamma": "gamma"}

    def __call__(self, model: ActorCritic, parameters: Tensors, batch: MiniBatch) -> Costs:
        checkGamma(batch, self.gamma)
        nextValues = model.critic.targetValue(*model.view(batch.nextObservations, batch.nextActions))
        targets = bellmanTarget(batch.rewards[model.agentID], self.gamma, nextValues, batch.discounts[model.agentID])
        values = model.critic.evaluate(parameters, *model.view(batch.observations, batch.actions))
        return Costs(self.loss(values, targets), errors=values - targets)


@dataclass(frozen=True)
class ActorCosts:
    """−Q + outputPenalty·mean z² for each row, with the agent's action drawn afresh and the others' as they were."""

    outputPenalty: float = 0
    keys: ClassVar = {"outputPenalty": "outputPenalty"}

    def __call__(self, model: ActorCritic, parameters: Tensors, batch: MiniBatch, noise: Tensor) -> Costs:
        outputs = model.actor.outputs(parameters, batch.observations[model.agentID])
        costs = -model.valueOfAction(batch, model.actor.actionOf(outputs, noise))
        if self.outputPenalty:
            outputs = tf.where(outputs > ILLEGAL / 2, outputs, 0) if isMasked(model.actor.space) else outputs
            costs += self.outputPenalty * tf.reduce_mean(tf.square(outputs), axis=1, keepdims=True)
        return Costs(costs)


def actByTarget(model: ActorCritic, nextObservations: Tensors) -> Tensor:
    """Sample a′ from an agent's target actor."""
    if model.frozen:
        return actionOfOutsider(model, nextObservations)
    return model.actor.targetAction(nextObservations[model.agentID])


@dataclass(frozen=True)
class SmoothTargetAction:
    """Add clipped normal noise, in units of half the action range, to a target action, and keep it in bounds (TD3)."""

    actByPolicyTarget: Callable[[Any, Any], Tensor]
    deviation: float
    clip: float = 0.5

    def __call__(self, model: Any, observations: Any) -> Tensor:
        actor, action = actorOf(model), self.actByPolicyTarget(model, observations)
        if not self.deviation:
            return action
        noise = tf.clip_by_value(self.deviation * actor.graphRng.normal(action.shape), -self.clip, self.clip)
        noise *= centreAndHalfRange(actor.space)[1]
        if isMasked(actor.space):
            seen = observations[model.agentID] if isinstance(observations, list) else observations
            noise = tf.where(legalIn(actor.space, asTensor(seen)), noise, 0)
        return tf.clip_by_value(action + noise, actor.space.low, actor.space.high)


def withNextActions(
    act: Callable[[ActorCritic, Tensors], Tensor], allModels: Sequence[ActorCritic], batch: MiniBatch
) -> MiniBatch:
    """Add `nextActions`: one draw of a′, which all critics share."""
    return batch.replace(nextActions=[act(model, batch.nextObservations) for model in allModels])


def buildLosses(settings: Settings) -> Losses:
    """Give MADDPG's two losses."""
    return Losses(ActorCosts(settings.outputPenalty), CriticCosts(settings.gamma))


def buildTrainers(settings: Settings, losses: Losses, clipNorm: float | None = 0.5) -> Trainers:
    """Give the updates, with TD3's delay of the actor and the targets."""
    trainActor = TrainActor(losses.actor, settings.learningRateActor, clipNorm=clipNorm)
    trainCritic = TrainCritic(losses.critic, settings.learningRateCritic, clipNorm=clipNorm)
    updateTargets = UpdateParameters(settings.actorDelay, settings.tau)
    return Trainers(updateTargets, DelayActor(trainActor, settings.actorDelay), trainCritic)


def build(
    settings: Settings,
    world: World,
    run: HasGenerators,
    models: Sequence[ActorCritic],
    trainers: Trainers,
    startLearn: Callable[[int], bool] | None = None,
) -> LearnerOf:
    act = SmoothTargetAction(actByTarget, settings.targetNoise, settings.targetNoiseClip)
    return learnOffPolicy(settings, world, run, models, trainers, partial(withNextActions, act), startLearn)


def _checkNoise(settings: Settings, spaces: Sequence[ActionSpace]) -> None:
    if isinstance(settings, NoiseCondition) and not any(isinstance(space, Bounded) for space in spaces):
        settings.refuseUnused(list(NoiseCondition.model_fields), "here, where all actions are discrete")


def _checkAlone(settings: Settings, spaces: Sequence[ActionSpace]) -> None:
    if not isinstance(spaces[0], Bounded):
        raise BadInput(
            "this environment has discrete actions, and DDPG needs a continuous Box; add learner=ppo, sac or dqn"
        )
    settings.refuseUnused(["wiring" if settings.memory else "outputPenalty"], f"in DDPG with memory={settings.memory}")


def _designAlone(settings: AloneSettings) -> Design:
    def layers(widths: Sequence[int], actionSize: int) -> MakeNetwork:
        return joiningLate(widths, actionSize) if settings.wiring == "separate" else denseLayers(widths)

    return Design(numCritics=1 + settings.twinCritics, criticLayers=layers)


MADDPG = Algorithm(
    "maddpg",
    TeamSettings,
    buildLosses,
    build,
    trainers=buildTrainers,
    design=lambda settings: Design(numCritics=1 + settings.twinCritics),
    check=_checkNoise,
    family="ddpg",
    optionalKeys=list(NoiseCondition.model_fields),
)

# One agent has neither the penalty nor the clipping, unless it is recurrent.
DDPG = replace(
    MADDPG,
    name="ddpg",
    Settings=AloneSettings,
    losses=lambda settings: Losses(ActorCosts(settings.outputPenalty * settings.memory), CriticCosts(settings.gamma)),
    trainers=lambda settings, losses: buildTrainers(settings, losses, 0.5 if settings.memory else None),
    check=_checkAlone,
    design=_designAlone,
)
