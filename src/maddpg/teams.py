"""Wiring all agents as a condition asks: local critics, shared weights, a frozen team, noise."""

from collections.abc import Sequence
from dataclasses import replace

from rlcompose.conditions import MADDPGCondition, NoiseCondition
from rlcompose.contracts import Array, Bounded, Rng, Stateful, World
from rlcompose.learning import Actor, ActorCritic, Network
from rlcompose.loop.exploration import ActDDPGOneStep, ActEach, buildNoise, statefulOf
from rlcompose.maddpg.models import BuildMADDPGModels
from rlcompose.storage.policies import loadPolicies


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
            actor = Actor(Network(saved[agent].parameters), saved[agent].space, rng)
            models[agent] = replace(models[agent], actor=actor, frozen=True)
    return list(models.values())


def _sample(model: ActorCritic, observation: Array) -> Array:
    return model.policy(observation, model.actor.rng)


def buildExploration(
    condition: NoiseCondition, models: Sequence[ActorCritic], rng: Rng
) -> tuple[ActEach, list[Stateful]]:
    """Give the loop's `actOneStep`, which samples choices and adds noise to bounded actions, and the noises' state."""
    spaces = [model.actor.space for model in models]
    noises = [buildNoise(condition, space, rng) if isinstance(space, Bounded) else None for space in spaces]
    parts = zip(spaces, models, noises, strict=True)
    actors = [ActDDPGOneStep(space.low, space.high, _sample, model, noise) for space, model, noise in parts]
    return ActEach(actors), statefulOf(noises)
