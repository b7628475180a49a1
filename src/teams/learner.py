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
from rlcompose.loop.casting import teamsOfAgents
from rlcompose.loop.learner import LearnerOf
from rlcompose.loop.pools import OpponentPool
from rlcompose.loop.teams import joinLearners
from rlcompose.storage.policies import PolicyKinds
from rlcompose.teams.models import buildModels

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
    trainCritic), or a function that gives them for a team's settings. `startLearn` may have a gate for each learner,
    under the name of its first team.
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
    groups = condition.groups(world)
    learnerOfAgent = [next((index for index, (_, own) in enumerate(groups) if team in own), 0) for team in teams]
    gates, learners = _gatesOf(startLearn, groups), []
    for index, (settings, ownTeams) in enumerate(groups):
        asMet = _asMetBy(index, models, learnerOfAgent)
        ownTrainers = _byAgent({team: trainersOf(condition.ofTeam(team)) for team in ownTeams}, teams, models)
        learners.append(settings.algorithm.build(settings, world, run, asMet, ownTrainers, *gates[index]))
    gammas = [vars(condition.ofTeam(team))["gamma"] for team in teams]  # a loss reads it, if anything does
    return replace(
        joinLearners(learners, learnerOfAgent),
        reusable=_reusable(condition, world, models),
        gammas=gammas,
        seesState=any(model.seesState and not model.frozen for model in models),
    )


def _asMetBy(learner: int, models: Sequence[ActorCritic], learnerOfAgent: Sequence[int]) -> list[ActorCritic]:
    """A learner meets the other learners' agents as models that it neither trains nor plays."""
    outsiders = {id(model): replace(model, frozen=True, playsElsewhere=True) for model in models}
    return [
        model if own == learner else outsiders[id(model)] for model, own in zip(models, learnerOfAgent, strict=True)
    ]


def _byAgent(ofTeams: Mapping[str, Trainers], teams: Sequence[str], models: Sequence[ActorCritic]) -> Trainers:
    """List each agent's team's trainers. Agents of other teams get the first team's, which never train them."""
    first = next(iter(ofTeams.values()))
    ofAgents = list(enumerate(ofTeams.get(team, first) for team in teams))
    trainActors = [forEachAgent(own.trainActor, models)[agent] for agent, own in ofAgents]
    trainCritics = [forEachAgent(own.trainCritic, models)[agent] for agent, own in ofAgents]
    return Trainers(first.updateTargets, trainActors, trainCritics)


def _gatesOf(
    startLearn: Gate | Mapping[str, Gate] | None, groups: Sequence[tuple[LearnerCondition, Sequence[str]]]
) -> list[list[Gate]]:
    """Give each learner's gate in a list, which is empty where it has none."""
    firsts = {teams[0]: settings for settings, teams in groups}
    gates = startLearn if isinstance(startLearn, Mapping) else dict.fromkeys(firsts, startLearn) if startLearn else {}
    for team in gates:
        if team not in firsts or not firsts[team].algorithm.hasReplay:
            raise BadInput(f"startLearn would do nothing for {team}, who are not the first team of a replay's learner")
    return [[gates[team]] if team in gates else [] for team in firsts]


def _reusable(condition: LearnerCondition, world: World, models: Sequence[ActorCritic]) -> list[dict[str, Reusable]]:
    def partsOf(model: ActorCritic, team: str) -> dict[str, Reusable]:
        seen = world.seenSizes if model.seesState else world.observationSizes
        critic = ReusableCritic(model, condition.ofTeam(team).family, (seen, [len(own.low) for own in spaces]))
        return {"actor": ReusableActor(model.actor), "critic": critic}

    spaces, teams = world.actionSpaces, teamsOfAgents(world)
    return [{} if model.frozen else partsOf(model, team) for model, team in zip(models, teams, strict=True)]


class _OpensPolicies(HasGenerators, Protocol):
    policyKinds: PolicyKinds | None


def withPool(condition: MADDPGCondition, world: World, run: _OpensPolicies, learner: LearnerOf) -> LearnerOf:
    """Let any pool take its team's places. It plays in the environment's own units, so this comes after `Normalise`."""
    if not condition.poolTeam:
        return learner
    team, members = world.teams[condition.poolTeam], condition.loadPool(world)
    return OpponentPool(team, members, condition.snapshotEvery, run.generators("pool"), run.policyKinds)(learner)
