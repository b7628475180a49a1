"""Building all agents' models as a condition asks: local critics, shared weights, a frozen team."""

from dataclasses import replace

from rlcompose.conditions import MADDPGCondition
from rlcompose.contracts import Rng, World
from rlcompose.learning import Actor, ActorCritic, Network
from rlcompose.maddpg.models import BuildMADDPGModels
from rlcompose.policyFiles import loadPolicies


def buildModels(condition: MADDPGCondition, world: World, rng: Rng) -> list[ActorCritic]:
    """Build a model for each agent.

    A shared critic sees the agent that it judges in its team's first place, so that one network can judge them all.
    """
    agents, numCritics = range(len(world.actionSpaces)), 2 if condition.twinCritics else 1
    build = BuildMADDPGModels(world.actionSpaces, len(agents), world.observationSizes, numCritics=numCritics, rng=rng)
    models: dict[int, ActorCritic] = {}
    for agent in agents:
        first = next((min(world.teams[team]) for team in condition.shareWeights if agent in world.teams[team]), agent)
        sees = [{first: agent, agent: first}.get(other, other) for other in agents]
        if any(agent in world.teams[team] for team in condition.localCritic):
            sees = [agent]
        models[agent] = build(condition.layerWidth, agent, sees=sees, shareWith=models.get(first))
    if condition.frozenPolicies:
        saved = loadPolicies(condition.frozenPolicies)
        for agent in condition.frozenAgents(world):
            models[agent] = replace(
                models[agent], actor=Actor(Network(saved[agent].parameters), saved[agent].space, rng)
            )
    return list(models.values())
