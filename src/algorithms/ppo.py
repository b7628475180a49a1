"""PPO (Schulman et al., 2017) and its form for many agents, MAPPO (Yu et al., 2022).

actor:  minimise −min(ρ·A, clip(ρ, 1 ± clipRatio)·A) − entropyWeight·H, where ρ is the ratio of the new probability
        of an action to the one that it was drawn with, and A is its generalised advantage
critic: minimise Huber's loss between V(o) and V_old(o) + A
"""

from dataclasses import dataclass, replace
from typing import ClassVar

from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.contracts import Tensor, Tensors
from rlcompose.keys.base import NonNegative, Positive
from rlcompose.keys.learners import OnPolicySettings
from rlcompose.learning.algorithm import Algorithm, Losses
from rlcompose.learning.building import Design
from rlcompose.learning.costs import Costs, huberCosts
from rlcompose.learning.heads import distributionOf
from rlcompose.learning.loading import tf
from rlcompose.learning.models import ActorCritic
from rlcompose.learning.network import clipAllByNorm
from rlcompose.learning.onPolicy import learnOnPolicy
from rlcompose.learning.updates import TrainActor, TrainCritic, Trainers
from rlcompose.loop.moments import Moments


class Settings(OnPolicySettings):
    helpHeading = "PPO"

    clipRatio: Positive = 0.2
    """PPO: the clipping range of the probability ratio."""
    entropyWeight: NonNegative = 0.01
    """PPO: the weight of the bonus for entropy."""


def clippedCosts(
    logRatios: Tensor, advantages: Tensor, entropy: Tensor, clipRatio: float, entropyWeight: float
) -> Costs:
    """Give the clipped surrogate, less the bonus for entropy, for each decision."""
    ratios = tf.exp(tf.minimum(logRatios, 20))
    surrogate = tf.minimum(ratios * advantages, tf.clip_by_value(ratios, 1 - clipRatio, 1 + clipRatio) * advantages)
    return Costs(-surrogate - entropyWeight * entropy, entropy=entropy)


@dataclass(frozen=True)
class ActorCosts:
    """`clippedCosts` of the actions that an agent drew."""

    clipRatio: float = 0.2
    entropyWeight: float = 0.01
    keys: ClassVar = {"clipRatio": "clipRatio", "entropyWeight": "entropyWeight"}

    def __call__(self, model: ActorCritic, parameters: Tensors, batch: MiniBatch, noise: Tensor) -> Costs:
        actor, agent = model.actor, model.agentID
        outputs = actor.outputs(parameters, batch.observations[agent])
        logRatios = actor.logProbability(outputs, batch.draws[agent]) - batch.logProbabilities[agent]
        entropy = actor.head.entropy(outputs)[:, None]
        return clippedCosts(logRatios, batch.advantages[agent], entropy, self.clipRatio, self.entropyWeight)


def criticCosts(model: ActorCritic, parameters: Tensors, batch: MiniBatch) -> Tensor:
    """Give Huber's loss of the value, in the units of the model's `valueScale`."""
    values = model.critic.evaluate(parameters, *model.view(batch.observations, batch.actions))
    return huberCosts(values - batch.targets[model.agentID])


def buildTrainers(settings: OnPolicySettings, losses: Losses) -> Trainers:
    """Give the updates, which clip the whole gradient to norm 0.5."""
    trainActor = TrainActor(losses.actor, settings.learningRateActor, clipNorm=0.5, clip=clipAllByNorm)
    trainCritic = TrainCritic(losses.critic, settings.learningRateCritic, clipNorm=0.5, clip=clipAllByNorm)
    return Trainers(None, trainActor, trainCritic)


DESIGN = Design(distributionOf, needsDistribution=True, seesActions=False, keep=lambda: {"valueScale": Moments(1)})
STEPS = {"learningRateActor": 0.001, "learningRateCritic": 0.002, "minibatchSize": 500, "learnInterval": 2500}
"""The sizes of MAPPO's steps, which most scripts take."""

MAPPO = Algorithm(
    "mappo",
    Settings,
    lambda settings: Losses(ActorCosts(settings.clipRatio, settings.entropyWeight), criticCosts),
    learnOnPolicy,
    trainers=buildTrainers,
    design=lambda settings: DESIGN,
    defaults={"layerWidth": (64, 64), "gamma": 0.9, **STEPS, "maxEpisode": 40_000},
    family="ppo",
)

PPO = replace(
    MAPPO,
    name="ppo",
    defaults={
        "maxEpisode": 500,
        "numWorlds": 5,
        "learnInterval": 1000,
        "minibatchSize": 125,
        "numPasses": 10,
        "gamma": 0.9,
        "learningRateCritic": 0.003,
        "evaluateEvery": 100,
        "logEvery": 25,
        "saveEvery": 100,
    },
)
