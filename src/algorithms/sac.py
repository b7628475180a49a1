"""SAC (Haarnoja et al., 2018) and its form for many agents, MASAC. Choices are summed over (Christodoulou, 2019).

critic:      DDPG's, with a′ from the current actors and the reward r + gamma·d·α·H(π(o′))
actor:       minimise −Q(o, a) − α·H(π(o)), where Q is the lower of the twins
temperature: move ln α so that H stays at the target entropy
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from rlcompose.algorithms.ddpg import CriticCosts
from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.contracts import ActionSpace, Choices, Tensor, Tensors, World
from rlcompose.errors import BadInput
from rlcompose.keys.base import Positive
from rlcompose.keys.learners import DelaySettings, TeamReplaySettings
from rlcompose.learning.algorithm import Algorithm, Losses, plainTrainers
from rlcompose.learning.architectures import MakeNetwork, denseLayers
from rlcompose.learning.building import Design
from rlcompose.learning.costs import Costs, squaredError
from rlcompose.learning.dense import TENSORFLOW, asTensor
from rlcompose.learning.heads import distributionOf
from rlcompose.learning.loading import tf
from rlcompose.learning.models import ActorCritic, Stretch, ValueHead
from rlcompose.learning.network import Network
from rlcompose.learning.offPolicy import actionOfOutsider, learnOffPolicy
from rlcompose.learning.updates import DelayActor, Figures, TrainActor, Trainers, Update
from rlcompose.learning.wiring import HasGenerators
from rlcompose.loop.learner import LearnerOf
from rlcompose.loop.masks import isMasked, legalIn

ENTROPY_SHARE = 0.3
"""The default target, as a share of the entropy of uniform choices. Near 1, as published, a policy stays random."""
MOST_OF_ONE_NUMBER = 0.68
"""The highest entropy that the tanh of a normal number can have, rounded down."""
MAX_SUMMED_CHOICES = 256


class Settings(DelaySettings):
    helpHeading = "SAC"

    targetEntropy: float | None = None
    """SAC: the entropy that its temperature keeps, in nats; null for −1 for each bounded number, or 0.3 of the most
    that the legal choices allow."""
    firstTemperature: Positive = 0.2
    """SAC: the weight of the entropy at the start, in the critic's units of reward. It then follows targetEntropy."""
    layerNorm: bool = False
    """SAC: normalise each hidden layer of the critics, which keeps their values in bounds at a high learning rate."""
    valueUnit: Positive | None = None
    """SAC: let the critics learn asinh(Q / valueUnit), so that small differences of value are not lost beside rare
    large rewards; null to learn Q itself. It is in the critic's units of reward."""


class TeamSettings(TeamReplaySettings, Settings):
    """The keys of MASAC."""


def temperatureOf(model: ActorCritic) -> Tensor:
    """Give α."""
    return tf.exp(model.kept["temperature"].weights[0])


def withSoftTargets(gamma: float, allModels: Sequence[ActorCritic], batch: MiniBatch) -> MiniBatch:
    """Add `nextActions`, and pay the entropy of the next step with the reward, so that any critic's loss is soft."""
    nextActions, rewards = [], list(batch.rewards)
    for agent, model in enumerate(allModels):
        if model.frozen:
            nextActions.append(actionOfOutsider(model, batch.nextObservations))
            continue
        actor = model.actor
        outputs = actor.outputs(actor.network.parameters(), batch.nextObservations[agent])
        noise = actor.drawNoise(outputs.shape[0])
        nextActions.append(actor.head.sample(outputs, noise))
        rewards[agent] += (
            gamma * batch.discounts[agent] * temperatureOf(model) * actor.head.surprise(outputs, noise)[:, None]
        )
    return batch.replace(nextActions=nextActions, rewards=rewards)


def actorCosts(
    model: ActorCritic, parameters: Tensors, batch: MiniBatch, noise: Tensor, valueUnit: float | None = None
) -> Costs:
    """Give −Q − α·H for each row, at an action drawn afresh or summed over the choices.

    With a `valueUnit` u, Q counts as u·asinh(Q / u).
    """

    def lowerValue(own: Tensor) -> Tensor:
        twins = range(len(model.critic.networks))
        value = tf.reduce_min([model.valueOfAction(batch, own, twin) for twin in twins], axis=0)
        return valueUnit * tf.asinh(value / valueUnit) if valueUnit else value

    actor = model.actor
    outputs = actor.outputs(parameters, batch.observations[model.agentID])
    own, entropy = actor.head.sample(outputs, noise), actor.head.surprise(outputs, noise)[:, None]
    value = (
        _expected(lowerValue, outputs, own, actor.space.sizes) if isinstance(actor.space, Choices) else lowerValue(own)
    )
    return Costs(-value - temperatureOf(model) * entropy, entropy=entropy)


def _expected(valueOf: Callable[[Tensor], Tensor], logits: Tensor, drawn: Tensor, sizes: tuple[int, ...]) -> Tensor:
    """Give Σ π(a)·Q(a). Of several parts each is summed over in turn, with the others as they were drawn."""
    parts, sums = tf.split(tf.stop_gradient(drawn), sizes, axis=1), []
    for index, own in enumerate(tf.split(logits, sizes, axis=1)):
        choices = [0 * parts[index] + choice for choice in np.eye(sizes[index], dtype=np.float32)]
        values = [valueOf(TENSORFLOW.join([*parts[:index], choice, *parts[index + 1 :]])) for choice in choices]
        sums.append(tf.reduce_sum(tf.nn.softmax(own) * tf.stop_gradient(tf.concat(values, 1)), axis=1, keepdims=True))
    return sums[0] + sum(other - tf.stop_gradient(other) for other in sums[1:])


@dataclass(frozen=True)
class TrainSoftActor(TrainActor):
    """Step the actor, and then ln α by how far the loss's figure `entropy` lies above the target."""

    _: KW_ONLY
    targetEntropy: float | None = None
    keys: ClassVar = TrainActor.keys | {"targetEntropy": "targetEntropy"}

    def __call__(self, agentID: int, model: ActorCritic, batch: MiniBatch) -> Figures:
        figures = super().__call__(agentID, model, batch)
        if "entropy" not in figures:
            raise BadInput(
                "SAC's temperature follows the entropy, so the actor's loss must give Costs(..., entropy=...)"
            )
        excess = figures["entropy"] - self._target(model.actor.space, asTensor(batch.observations[agentID]))
        cooling = Update(lambda parameters: parameters[0][0] * excess, self.learningRate)
        cooling.step(model.kept["temperature"], cooling.loss, batch.present[agentID])
        return figures | {"temperature": temperatureOf(model)}

    def _target(self, space: ActionSpace, observations: Tensor) -> Tensor:
        ones = tf.ones([observations.shape[0], len(space.low)])
        if not isinstance(space, Choices):
            return ones[:, :1] * (-len(space.low) if self.targetEntropy is None else self.targetEntropy)
        legal = tf.split(tf.cast(legalIn(space, observations), tf.float32) if isMasked(space) else ones, space.sizes, 1)
        most = sum(tf.math.log(tf.maximum(tf.reduce_sum(part, axis=1, keepdims=True), 1)) for part in legal)
        return ENTROPY_SHARE * most if self.targetEntropy is None else tf.minimum(self.targetEntropy, 0.98 * most)


def buildLosses(settings: Settings) -> Losses:
    """Give SAC's two losses."""
    if not (unit := settings.valueUnit):
        return Losses(actorCosts, CriticCosts(settings.gamma))

    def loss(values: Tensor, targets: Tensor) -> Tensor:
        return squaredError(tf.asinh(values / unit), tf.asinh(targets / unit))

    return Losses(partial(actorCosts, valueUnit=unit), CriticCosts(settings.gamma, loss))


def buildTrainers(settings: Settings, losses: Losses) -> Trainers:
    """Give the updates. The actor's also moves the temperature."""
    trainActor = TrainSoftActor(losses.actor, settings.learningRateActor, targetEntropy=settings.targetEntropy)
    return plainTrainers(settings, losses)._replace(trainActor=DelayActor(trainActor, settings.actorDelay))


def build(
    settings: Settings,
    world: World,
    run: HasGenerators,
    models: Sequence[ActorCritic],
    trainers: Trainers,
    startLearn: Callable[[int], bool] | None = None,
) -> LearnerOf:
    return learnOffPolicy(settings, world, run, models, trainers, partial(withSoftTargets, settings.gamma), startLearn)


def _design(settings: Settings) -> Design:
    def keep() -> dict[str, Network]:
        return {"temperature": Network([np.array([math.log(settings.firstTemperature)])])}

    def layers(widths: Sequence[int], actionSize: int) -> MakeNetwork:
        return denseLayers(widths, settings.layerNorm)

    design = Design(
        distributionOf, needsDistribution=True, numCritics=1 + settings.twinCritics, criticLayers=layers, keep=keep
    )
    return design._replace(valueHead=ValueHead(1, Stretch(settings.valueUnit))) if settings.valueUnit else design


def _check(settings: Settings, spaces: Sequence[ActionSpace]) -> None:
    for space in spaces:
        least, most = -math.inf, MOST_OF_ONE_NUMBER * len(space.low)
        if isinstance(space, Choices):
            least, most = 0, float(np.log(space.sizes).sum())
            if len(space.low) > MAX_SUMMED_CHOICES:
                raise BadInput(
                    f"SAC sums over an agent's choices, at most {MAX_SUMMED_CHOICES}, and one has {len(space.low):,}"
                )
        if settings.targetEntropy is not None and not least <= settings.targetEntropy <= most:
            raise BadInput(
                f"targetEntropy={settings.targetEntropy:g} cannot be reached, so the temperature would never settle; "
                f"the entropy of these actions lies between {least:g} and {most:.3g}"
            )


SAC = Algorithm(
    "sac",
    Settings,
    buildLosses,
    build,
    trainers=buildTrainers,
    design=_design,
    defaults={"twinCritics": True},
    check=_check,
    family="sac",
)

MASAC = replace(
    SAC,
    name="masac",
    Settings=TeamSettings,
    defaults={
        "layerWidth": (64, 64),
        "gamma": 0.9,
        "learningRateActor": 0.002,
        "learningRateCritic": 0.003,
        "tau": 0.05,
        "twinCritics": True,
        "minibatchSize": 256,
        "learnInterval": 50,
        "learningStart": 2500,
        "maxEpisode": 20_000,
    },
)
