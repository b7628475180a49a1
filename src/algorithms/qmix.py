"""Q-learning for one agent and for teams: DQN (Mnih et al., 2015), IQL (Tan, 1993), VDN (Sunehag et al., 2018) and
QMIX (Rashid et al., 2018).

Each agent's actor gives a value q for each of its choices. Its critic is a mixer, which makes one value of the values
that were chosen: in IQL the agent's own, in VDN the sum of its team's, and in QMIX a network's that rises with each.

all of them at once: minimise (r + gamma·d·mix′(q′(o′, a′)) − mix(q(o, a)))², where a′ is the trained network's best
legal choice (double Q-learning), and r is the mean reward of the agents that are mixed
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from rlcompose.algorithms.ddpg import CriticCosts
from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.contracts import ActionSpace, Array, Choices, Rng, Tensor, Tensors, World
from rlcompose.errors import BadInput
from rlcompose.keys.base import Count, Share
from rlcompose.keys.learners import ReplaySettings
from rlcompose.learning.algorithm import Algorithm, Losses
from rlcompose.learning.architectures import MakeNetwork
from rlcompose.learning.building import Design, DrawModel
from rlcompose.learning.costs import ActorLoss, Costs, CriticLoss
from rlcompose.learning.dense import Dense
from rlcompose.learning.heads import Greedy
from rlcompose.learning.loading import tf
from rlcompose.learning.models import Actor, ActorCritic
from rlcompose.learning.network import Network, Together, clipAllByNorm
from rlcompose.learning.offPolicy import buildReplay, learnInRounds, moveTargets
from rlcompose.learning.rounds import Round, Step
from rlcompose.learning.updates import Figures, Trainers, Update, UpdateParameters, forEachAgent
from rlcompose.learning.views import View
from rlcompose.learning.wiring import HasGenerators
from rlcompose.loop.exploration import EpsilonGreedy
from rlcompose.loop.learner import LearnerOf, doNothing
from rlcompose.loop.masks import ILLEGAL
from rlcompose.loop.schedules import LinearSchedule


class Settings(ReplaySettings):
    helpHeading = "Q-learning"

    epsilonStart: Share = 1
    """Q-learning: each agent's probability of a random legal choice at the first step."""
    epsilonEnd: Share = 0.05
    """Q-learning: that probability from epsilonSteps on."""
    epsilonSteps: Count = 50_000
    """Q-learning: the steps over which it falls linearly."""

    @model_validator(mode="after")
    def _checkEpsilon(self) -> Self:
        if self.epsilonStart == self.epsilonEnd:
            self.refuseUnused(["epsilonSteps"], "where epsilonStart equals epsilonEnd")
        return self


class MixerSettings(Settings):
    helpHeading = "Q-learning"

    mixerWidth: Annotated[int, Field(ge=1, le=1024)] = 32
    """QMIX: the units of the mixer's hidden layer."""


class Add:
    """VDN's mixer, which has nothing to learn."""

    def draw(self, rng: Rng) -> list[Array]:
        return [np.zeros(0)]

    def __call__(self, parameters: Tensors, values: Tensor) -> Tensor:
        return tf.reduce_sum(values, axis=1, keepdims=True)


def mix(values: Tensor, kernel: Tensor, bias: Tensor, lastKernel: Tensor, lastBias: Tensor) -> Tensor:
    """Give |w₂|·elu(q·|W₁| + b₁) + b₂. Each row has weights of its own, so W₁ is (rows, members, width)."""
    hidden = tf.nn.elu(tf.reduce_sum(values[:, :, None] * tf.abs(kernel), axis=1) + bias)
    return tf.reduce_sum(hidden * tf.abs(lastKernel), axis=1, keepdims=True) + lastBias


@dataclass(frozen=True)
class Monotonic:
    """QMIX's mixer. Its last inputs are the members' values, and a network makes `mix`'s weights from the others."""

    width: int
    numMembers: int
    inputSize: int
    outputSize: int = 1

    @property
    def _sizes(self) -> list[int]:
        return [self.numMembers * self.width, self.width, self.width, 1]

    def draw(self, rng: Rng) -> list[Array]:
        return Dense((self.inputSize - self.numMembers, 2 * self.width, sum(self._sizes))).draw(rng)

    def __call__(self, parameters: Tensors, inputs: Tensor) -> Tensor:
        state, values = tf.split(inputs, [self.inputSize - self.numMembers, self.numMembers], axis=1)
        kernel, *others = tf.split(Dense()(parameters, state), self._sizes, axis=1)
        return mix(values, tf.reshape(kernel, [-1, self.numMembers, self.width]), *others)


@dataclass(frozen=True)
class SeeValues:
    """Show a mixer one number for each of some agents in place of its action, after the observations of any view."""

    agentsID: Sequence[int]
    view: View | None = None

    def __call__(self, observations: Tensors, values: Tensors) -> tuple[Tensors, Tensors]:
        seen = self.view(observations, values)[0] if self.view else []
        return seen, [values[agent][:, :1] for agent in self.agentsID]


def withMixer(draw: DrawModel, team: list[ActorCritic], seesState: bool = False) -> list[ActorCritic]:
    """Give some agents one mixer. One that `seesState` sees what the first agent's critic would."""
    view = SeeValues([model.agentID for model in team], team[0].view if seesState else None)
    mixer = replace(draw, design=draw.design._replace(numCritics=1), memoryWidth=0).criticFor(view)
    return [replace(model, critic=mixer, view=view, seesState=seesState and model.seesState) for model in team]


def _designOf(mixer: Callable[[int], MakeNetwork], join: Callable[..., list[ActorCritic]]) -> Design:
    return Design(Greedy, numCritics=0, criticLayers=lambda widths, numMembers: mixer(numMembers), join=join)  # type: ignore[arg-type]


def valueOf(actor: Actor, parameters: Tensors, observations: Any, actions: Tensor) -> Tensor:
    """Give q(o, a) as a column. Where an action has several parts, their values add up."""
    values = actor.outputs(parameters, observations)
    return tf.reduce_sum(tf.where(values > ILLEGAL / 2, values, 0) * actions, axis=1, keepdims=True)


def withTeamTargets(models: Sequence[ActorCritic], batch: MiniBatch) -> MiniBatch:
    """Add each agent's q′(o′, a′) as `nextActions`, and give it the reward and the discount of all that are mixed."""
    nextValues, rewards, discounts = [0 * own for own in batch.rewards], list(batch.rewards), list(batch.discounts)
    for model in models:
        actor, agent, mixed = model.actor, model.agentID, sorted(model.critic.agentsID)
        seen, goesOn = batch.nextObservations[agent], batch.present[agent] * tf.sign(batch.discounts[agent])
        best = actor.currentAction(seen)
        nextValues[agent] = goesOn * valueOf(actor, actor.network.targetParameters(), seen, best)
        rewards[agent] = tf.add_n([batch.present[own] * batch.rewards[own] for own in mixed]) / len(mixed)
        discounts[agent] = tf.reduce_max([batch.present[own] * batch.discounts[own] for own in mixed], axis=0)
    return batch.replace(nextActions=nextValues, rewards=rewards, discounts=discounts)


def linkedTo(model: ActorCritic, allModels: Sequence[ActorCritic]) -> list[ActorCritic]:
    """Give the agents that share a network or a mixer with one, and so take their step with it."""
    return [own for own in allModels if own.actor is model.actor or own.critic is model.critic]


@dataclass(frozen=True)
class TrainTeam(Update):
    """Step the Q-networks and mixers of linked agents at once.

    `loss` is a critic's, and finds the values that were chosen in place of the minibatch's actions. An agent that has
    left adds 0. `terms` is an actor's loss, which is added for each member.
    """

    loss: CriticLoss
    _: KW_ONLY
    terms: ActorLoss
    keys: ClassVar = {"learningRateCritic": "learningRate"}

    def __call__(self, agentID: int, allModels: Sequence[ActorCritic], batch: MiniBatch) -> Figures:
        team = linkedTo(allModels[agentID], allModels)
        networks = Together(network for model in team for network in model.networks)
        present, weights = _anyOf(batch, team), batch.weights and batch.weights[agentID]
        return self.step(networks, partial(self._costs, team, batch), present, weights)

    def _costs(self, team: Sequence[ActorCritic], batch: MiniBatch, parameters: Mapping[Network, Tensors]) -> Costs:
        values, terms = [0 * own for own in batch.rewards], []
        for model in team:
            agent, own = model.agentID, parameters[model.actor.network]
            values[agent] = valueOf(model.actor, own, batch.observations[agent], batch.actions[agent])
            values[agent] *= batch.present[agent]
            terms.append((Costs.of(self.terms(model, own, batch, None)), batch.present[agent]))
        chosen, errors = batch.replace(actions=values), []
        for model in (model for model in team if model.agentID == min(model.critic.agentsID)):
            mixed = [own for own in team if own.critic is model.critic]
            errors.append(
                (Costs.of(self.loss(model, parameters[model.critic.networks[0]], chosen)), _anyOf(batch, mixed))
            )
        return _meanOf(errors) + _meanOf(terms)


def _anyOf(batch: MiniBatch, team: Sequence[ActorCritic]) -> Tensor:
    return tf.reduce_max([batch.present[model.agentID] for model in team], axis=0)


def _meanOf(parts: Sequence[tuple[Costs, Tensor]]) -> Costs:
    """Average some costs, each in the rows where its agents played, and the sizes of any errors."""

    def mean(read: Callable[[Costs], Tensor]) -> Tensor:
        return tf.add_n([read(costs) * present for costs, present in parts]) / len(parts)

    def figure(name: str) -> Tensor:
        return mean(lambda costs: tf.abs(costs.figures[name]) if name == "errors" else costs.figures[name])

    return Costs(mean(lambda costs: costs.rows), **{name: figure(name) for name in parts[0][0].figures})


def buildLosses(settings: Settings) -> Losses:
    """The critic's loss trains all networks, so the actor's is 0, and is there for terms to be added to."""
    return Losses(lambda model, parameters, batch, noise: 0 * batch.rewards[0], CriticCosts(settings.gamma))


def buildTrainers(settings: Settings, losses: Losses) -> Trainers:
    """Give the one update, which clips the whole gradient to norm 10."""
    train = TrainTeam(losses.critic, settings.learningRateCritic, terms=losses.actor, clipNorm=10, clip=clipAllByNorm)
    return Trainers(UpdateParameters(1, settings.tau), doNothing, train)


def build(
    settings: Settings,
    world: World,
    run: HasGenerators,
    models: Sequence[ActorCritic],
    trainers: Trainers,
    startLearn: Callable[[int], bool] | None = None,
) -> LearnerOf:
    if any(own is not doNothing for own in forEachAgent(trainers.trainActor, models)):
        raise BadInput("in Q-learning the critic's trainer steps all networks, so a trainActor would never run")
    learners, trainCritics, steps = [own for own in models if not own.frozen], forEachAgent(trainers[2], models), []
    for model in learners:
        if model is (team := linkedTo(model, learners))[0]:
            take, actors = partial(trainCritics[model.agentID], model.agentID, models), [own.actor for own in team]
            networks = [actor.network for actor in dict.fromkeys(actors)]
            steps.append(Step((model.agentID, "critic"), model.critic.networks[0], take, actors=networks))
    finish = partial(moveTargets, trainers.updateTargets, learners)
    round = Round(steps, partial(withTeamTargets, learners), finish, isOneChain=len(steps) == 1)
    learner = learnInRounds(settings, world, run, models, round, buildReplay(settings, world, run), startLearn)
    spaces: dict[int, Any] = {model.agentID: model.actor.space for model in learners}
    epsilon = LinearSchedule(settings.epsilonStart, settings.epsilonEnd, settings.epsilonSteps)
    act = EpsilonGreedy(learner.act, spaces, epsilon, run.generators("epsilon"))
    return replace(learner, act=act, paidTogether=[model.critic.agentsID for model in learners])


def _check(settings: Settings, spaces: Sequence[ActionSpace]) -> None:
    if not all(isinstance(space, Choices) for space in spaces):
        name = getattr(settings, "learner", "Q-learning")
        raise BadInput(f"learner={name} needs discrete actions, and here some are continuous; choose SAC or PPO")


def _adding(numMembers: int) -> MakeNetwork:
    return lambda inputSize, outputSize: Add()


VDN = Algorithm(
    "vdn",
    Settings,
    buildLosses,
    build,
    trainers=buildTrainers,
    design=lambda settings: _designOf(_adding, withMixer),
    defaults={
        "layerWidth": (64, 64),
        "gamma": 0.9,
        "learningRateCritic": 0.001,
        "tau": 0.02,
        "nStep": 3,
        "minibatchSize": 256,
        "learnInterval": 25,
        "learningStart": 2500,
        "maxEpisode": 20_000,
    },
    check=_check,
    lacks=("learningRateActor", "twinCritics", "localCritic", "ensemble"),
)

IQL = replace(
    VDN,
    name="iql",
    design=lambda settings: _designOf(_adding, lambda draw, team: [withMixer(draw, [own])[0] for own in team]),
)

QMIX = replace(
    VDN,
    name="qmix",
    Settings=MixerSettings,
    design=lambda settings: _designOf(
        lambda numMembers: partial(Monotonic, settings.mixerWidth, numMembers), partial(withMixer, seesState=True)
    ),
)

DQN = replace(
    IQL,
    name="dqn",
    defaults={
        "gamma": 0.99,
        "nStep": 3,
        "learnInterval": 4,
        "learningStart": 1000,
        "epsilonSteps": 10_000,
        "maxEpisode": 400,
        "evaluateEvery": 50,
        "logEvery": 25,
        "saveEvery": 50,
    },
)
