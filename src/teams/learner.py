"""A learner for each team, joined into one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

from rlcompose.conditions.learners import LearnerCondition
from rlcompose.conditions.teams import MADDPGCondition
from rlcompose.contracts import Reusable, World
from rlcompose.errors import BadInput
from rlcompose.keys.reading import makePieces
from rlcompose.learning.algorithm import Losses
from rlcompose.learning.costs import ActorLoss, CriticLoss, Sum
from rlcompose.learning.models import ActorCritic
from rlcompose.learning.reusable import ReusableActor, ReusableCritic
from rlcompose.learning.updates import Trainers, forEachAgent
from rlcompose.learning.wiring import HasGenerators
from rlcompose.loop.learner import LearnerOf
from rlcompose.loop.pools import OpponentPool
from rlcompose.loop.teams import joinLearners
from rlcompose.storage.policies import PolicyKinds
from rlcompose.teams.models import buildModels, teamsOfAgents

Gate = Callable[[int], bool]


def _algorithmsOwn(condition: LearnerCondition) -> LearnerCondition:
    if len(condition.variants()) > 1:
        raise BadInput("the teams learn differently here, so ask for one team's pieces, with condition.ofTeam(name)")
    return condition


def buildLosses(condition: LearnerCondition) -> Losses:
    """Give the losses of the condition's algorithm."""
    return makePieces(condition.algorithm.losses, _algorithmsOwn(condition))


def buildTrainers(condition: LearnerCondition, losses: Losses | None = None) -> Trainers:
    """Give the pieces by which the condition's algorithm updates targets, an actor and a critic."""
    losses = losses or buildLosses(condition)
    return makePieces(lambda own: own.algorithm.trainers(own, losses), _algorithmsOwn(condition))


def buildLearner(
    condition: LearnerCondition,
    world: World,
    run: HasGenerators,
    models: Sequence[ActorCritic] | None = None,
    trainers: Sequence[Any] | Callable[[Any], Sequence[Any]] | None = None,
    startLearn: Gate | Mapping[str, Gate] | None = None,
    *,
    actorLoss: ActorLoss | None = None,
    criticLoss: CriticLoss | None = None,
    actorTerms: Sequence[ActorLoss] = (),
    criticTerms: Sequence[CriticLoss] = (),
) -> LearnerOf:
    """Wire each team's algorithm, with any pieces of your own, and join them into one learner.

    A loss replaces the algorithm's, and terms are added to it. `trainers` are (updateTargets, trainActor,
    trainCritic), or a function that gives them for a team's settings. `startLearn` may have a gate for each team.
    """
    if trainers and (actorLoss or criticLoss or actorTerms or criticTerms):
        raise BadInput("trainers have their own losses, so give buildLearner either trainers or losses and terms")

    def trainersOf(settings: LearnerCondition) -> Trainers:
        if trainers:
            return Trainers(*(trainers(settings) if callable(trainers) else trainers))
        usual = buildLosses(settings)
        actor, critic = Sum(actorLoss or usual.actor, *actorTerms), Sum(criticLoss or usual.critic, *criticTerms)
        return buildTrainers(settings, Losses(actor, critic))

    models, teams = models or buildModels(condition, world, run.generators("models")), teamsOfAgents(world)
    groups, learners = condition.groups(world), []
    whose = [next((index for index, (_, own) in enumerate(groups) if team in own), 0) for team in teams]
    for index, (settings, own) in enumerate(groups):
        # A learner meets the other teams as models that it neither trains nor plays.
        outsiders = {id(model): replace(model, frozen=True, playsElsewhere=True) for model in models}
        met = [model if whose[agent] == index else outsiders[id(model)] for agent, model in enumerate(models)]
        ofTeams = {team: trainersOf(condition.ofTeam(team)) for team in own}
        ofAgents = [ofTeams.get(team, ofTeams[own[0]]) for team in teams]
        trainActors = [forEachAgent(each.trainActor, models)[agent] for agent, each in enumerate(ofAgents)]
        trainCritics = [forEachAgent(each.trainCritic, models)[agent] for agent, each in enumerate(ofAgents)]
        gate = startLearn.get(own[0]) if isinstance(startLearn, Mapping) else startLearn
        if gate and "learningStart" not in settings.algorithm.keys:
            raise BadInput(f"startLearn would do nothing with learner={settings.learner}, which has no replay")
        pieces = Trainers(ofTeams[own[0]].updateTargets, trainActors, trainCritics), *([gate] if gate else [])
        learners.append(settings.algorithm.build(settings, world, run, met, *pieces))

    sizes, reusable = (world.observationSizes, [len(space.low) for space in world.actionSpaces]), []
    for model, team in zip(models, teams, strict=True):
        critic = ReusableCritic(model, condition.ofTeam(team).family, sizes)
        parts: dict[str, Reusable] = {"actor": ReusableActor(model.actor), "critic": critic}
        reusable.append({} if model.frozen else parts)
    gammas = [vars(condition.ofTeam(team))["gamma"] for team in teams]
    return replace(joinLearners(learners, whose), reusable=reusable, gammas=gammas)


class _OpensPolicies(HasGenerators, Protocol):
    policyKinds: PolicyKinds | None


def withPool(condition: MADDPGCondition, world: World, run: _OpensPolicies, learner: LearnerOf) -> LearnerOf:
    """Let any pool take its team's places. It plays in the world's own units, so this comes after `Normalise`."""
    if not condition.poolTeam:
        return learner
    team, members = world.teams[condition.poolTeam], condition.loadPool(world)
    return OpponentPool(team, members, condition.snapshotEvery, run.generators("pool"), run.policyKinds)(learner)
