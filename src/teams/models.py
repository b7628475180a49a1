"""Building all agents' models as a condition asks: each team's design, local critics, shared weights, frozen teams."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rlcompose.conditions.learners import LearnerCondition
from rlcompose.conditions.teams import MADDPGCondition
from rlcompose.contracts import ActionSpace, Head, Rng, Tensor, World
from rlcompose.errors import BadInput
from rlcompose.keys.learners import TeamReplaySettings
from rlcompose.learning.architectures import MakeNetwork
from rlcompose.learning.building import DrawModel
from rlcompose.learning.dense import asTensor
from rlcompose.learning.ensembles import Lot
from rlcompose.learning.loading import tf
from rlcompose.learning.models import Actor, ActorCritic, ValueHead
from rlcompose.learning.network import Network
from rlcompose.learning.playing import headOfPolicy
from rlcompose.learning.pooling import PooledCritic, drawPooled
from rlcompose.learning.views import HideActions, SeeAgents, SeeState, View
from rlcompose.loop.casting import teamsOfAgents
from rlcompose.loop.policy import ActorPolicy
from rlcompose.loop.scaled import remembers


class StoredActor(Actor):
    """A stored policy of any kind. It never learns, so a graph can ask it for actions without differentiating it."""

    def __init__(self, policy: Any, rng: Rng) -> None:
        super().__init__(Network([np.zeros(1)]), policy.space, rng)
        self.observationSize, self.isForeseeable = policy.observationSize, not remembers(policy)
        self.policyWith = lambda parameters, explores: policy

    def currentAction(self, observations: Tensor) -> Tensor:
        seen = asTensor(observations)
        actions = tf.numpy_function(lambda rows: np.float32(self.policy(rows, self.rng)), [seen], tf.float32)
        return tf.ensure_shape(actions, [seen.shape[0], len(self.space.low)])

    targetAction = currentAction


def _frozenActor(policy: Any, rng: Rng) -> Actor:
    if type(policy) is not ActorPolicy:
        return StoredActor(policy, rng)
    return Actor(Network(policy.parameters), policy.space, rng, headOfPolicy(policy))


def _unforeseenBy(team: str, condition: LearnerCondition, world: World, frozen: Mapping[int, Any]) -> set[int]:
    """Give the agents whose next action no row can tell a team's critics, so that their actions are hidden from them.

    Those are a pool's members, and the recurrent policies and ensembles that the team's own learner does not train.
    """
    hidden = {agent for agent, policy in frozen.items() if remembers(policy)}
    ofTeams = condition if isinstance(condition, MADDPGCondition) else MADDPGCondition()
    for settings, teams in condition.groups(world):
        others = [other for other in teams if team not in teams and (settings.memory or other in ofTeams.ensemble)]
        hidden.update(*(world.teams[other] for other in others))
    return hidden | set(world.teams.get(str(ofTeams.poolTeam), ()) if team != ofTeams.poolTeam else ())


def buildModels(
    condition: LearnerCondition,
    world: World,
    rng: Rng,
    *,
    actorNetwork: MakeNetwork | None = None,
    criticNetwork: MakeNetwork | None = None,
    head: Callable[[ActionSpace], Head] | None = None,
    valueHead: ValueHead | None = None,
    viewOf: Callable[[int], View] | None = None,
    frozen: Mapping[int, Any] | None = None,
) -> list[ActorCritic]:
    """Build a model for each agent, as its team's algorithm and settings ask, but for the pieces that are given.

    `viewOf(agentID)` picks what a critic sees. `frozen` stands for the condition's stored policies. A shared critic
    sees the agent that it judges in its team's first place, so that one network can judge them all. A central critic
    sees any global state too.
    """

    def drawFor(team: str) -> DrawModel:
        settings = condition.ofTeam(team)
        design = settings.algorithm.design(settings)
        return DrawModel(
            observationSizes=world.observationSizes if viewOf else world.seenSizes,
            actionSpaces=world.actionSpaces,
            rng=rng,
            layerWidth=() if actorNetwork and criticNetwork else settings.layerWidth,  # unread, it is refused if set
            actorNetwork=actorNetwork,
            criticNetwork=criticNetwork,
            images=world.images,
            design=design._replace(head=head or design.head, valueHead=valueHead or design.valueHead),
            memoryWidth=settings.memoryWidth if settings.memory else 0,
        )

    ofTeams = condition if isinstance(condition, MADDPGCondition) else MADDPGCondition()
    frozen, teams = ofTeams.loadFrozen(world) if frozen is None else frozen, teamsOfAgents(world)
    hidden = {team: _unforeseenBy(team, condition, world, frozen) for team in dict.fromkeys(teams)}
    draws = {team: drawFor(team) for team in hidden}
    if isinstance(condition, TeamReplaySettings) and condition.pooledCritic:
        if criticNetwork or valueHead or viewOf:
            raise BadInput("pooledCritic has a network and a view of its own, so it cannot work with this script's")
        return _buildPooled(condition, world, draws, frozen, hidden)
    lots = {team: Lot(ofTeams.ensembleSize, ofTeams.ensembleSize**rank) for rank, team in enumerate(ofTeams.ensemble)}
    models: dict[int, ActorCritic] = {}
    for agent, team in enumerate(teams):
        first = next((min(world.teams[own]) for own in ofTeams.shareWeights if agent in world.teams[own]), agent)
        view: View = SeeAgents([{first: agent, agent: first}.get(other, other) for other in range(len(teams))])
        view = SeeState(view) if world.globalState else view
        if any(agent in world.teams[own] for own in ofTeams.localCritic):
            view = SeeAgents([agent])
        view = viewOf(agent) if viewOf else view
        lot = next((lots[own] for own in lots if agent in world.teams[own]), None)
        model = draws[team](agent, HideActions(view, hidden[team]) if hidden[team] else view, models.get(first), lot)
        models[agent] = replace(model, frozen=not condition.learns(team), seesState=isinstance(view, SeeState))
    for team, draw in draws.items():
        members = [model for model in models.values() if teams[model.agentID] == team]
        models |= {model.agentID: model for model in draw.design.join(draw, members)}
    for agent, policy in frozen.items():
        models[agent] = replace(models[agent], actor=_frozenActor(policy, rng), frozen=True)
    return list(models.values())


def _buildPooled(
    condition: LearnerCondition,
    world: World,
    draws: Mapping[str, DrawModel],
    frozen: Mapping[int, Any],
    hidden: Mapping[str, set[int]],
) -> list[ActorCritic]:
    """Give each agent its team's model, whose `agentID` is the team's rank and whose view is of teams."""
    teams = dict(sorted(world.teams.items(), key=lambda pair: min(pair[1])))
    firsts: Sequence[int] = [members[0] for members in teams.values()]
    inputSizes = [world.observationSizes[first] + len(world.actionSpaces[first].low) for first in firsts]
    rng, models = next(iter(draws.values())).rng, []
    stored = {first: _frozenActor(frozen[first], rng) for first in firsts if first in frozen}
    for rank, (team, members) in enumerate(teams.items()):
        draw, widths = draws[team], condition.ofTeam(team).layerWidth
        networks = [Network(drawPooled(inputSizes, widths, rng)) for _ in range(draw.design.numCritics)]
        critic = PooledCritic(networks, list(map(len, teams.values())), rank)
        actor = stored.get(members[0]) or draw.actorOf(members[0])
        view: View = SeeAgents(range(len(teams)))
        if unseen := {other for other, first in enumerate(firsts) if first in hidden[team] and other != rank}:
            view = HideActions(view, unseen)
        isFrozen = members[0] in frozen or not condition.learns(team)
        models += [ActorCritic(rank, actor, critic, view, frozen=isFrozen, kept=draw.design.keep())] * len(members)
    return models
