"""Building all agents' models as a condition asks: local critics, shared weights, a frozen team."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from rlcompose.contracts import ActionSpace, Head, Rng, Tensor, World
from rlcompose.learning import Actor, ActorCritic, Network
from rlcompose.learning.architectures import MakeNetwork
from rlcompose.learning.heads import headOf
from rlcompose.loop.policy import ActorPolicy
from rlcompose.maddpg.models import BuildMADDPGModels


class StoredActor(Actor):
    """A stored policy of any kind. It never learns, so a graph can ask it for actions without differentiating it."""

    def __init__(self, policy: Any, rng: Rng) -> None:
        super().__init__(Network([np.zeros(1)]), policy.space, rng)
        self._policyWith = lambda parameters: policy

    def _drawTarget(self, observations: Tensor) -> Tensor:
        actions = tf.numpy_function(lambda seen: np.float32(self.policy(seen, self.rng)), [observations], tf.float32)
        return tf.ensure_shape(actions, [observations.shape[0], len(self.space.low)])


def buildModels(
    condition: Any,
    world: World,
    rng: Rng,
    *,
    actorNetwork: MakeNetwork | None = None,
    criticNetwork: MakeNetwork | None = None,
    head: Callable[[ActionSpace], Head] = headOf,
    frozen: Mapping[int, Any] | None = None,
) -> list[ActorCritic]:
    """Build a model for each agent, by the keys of `MADDPGCondition`. `frozen` stands for its stored policies.

    A shared critic sees the agent that it judges in its team's first place, so that one network can judge them all.
    """
    agents, widths = range(len(world.actionSpaces)), () if actorNetwork and criticNetwork else condition.layerWidth
    own: dict[str, Any] = {"actorNetwork": actorNetwork, "criticNetwork": criticNetwork, "head": head, "rng": rng}
    sizes = len(agents), world.observationSizes
    build = BuildMADDPGModels(world.actionSpaces, *sizes, numCritics=1 + condition.twinCritics, **own)
    models: dict[int, ActorCritic] = {}
    for agent in agents:
        first = next((min(world.teams[team]) for team in condition.shareWeights if agent in world.teams[team]), agent)
        sees = [{first: agent, agent: first}.get(other, other) for other in agents]
        if any(agent in world.teams[team] for team in condition.localCritic):
            sees = [agent]
        models[agent] = build(widths, agent, sees=sees, shareWith=models.get(first))
    for agent, policy in (condition.loadFrozen(world) if frozen is None else frozen).items():
        isDense = type(policy) is ActorPolicy
        actor = Actor(Network(policy.parameters), policy.space, rng) if isDense else StoredActor(policy, rng)
        models[agent] = replace(models[agent], actor=actor, frozen=True)
    return list(models.values())
