"""Fixed opponents. Skill is measured against these, since self-play rises and falls as both sides adapt."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlcompose.contracts import Array, Rng, ScriptedPolicy, State
from rlcompose.environment.particle.physics import getPosFromAgentState, lengthOf


def pushToward(direction: Array) -> Array:
    """Give the action that pushes along a direction with all its weight, so that |x| + |y| is the full force."""
    x, y = direction[..., 0], direction[..., 1]
    weights = np.maximum(np.stack([np.full_like(x, 1e-12), x, -x, y, -y], axis=-1), 0)
    return weights / weights.sum(axis=-1, keepdims=True)


def offsetOfNearest(state: State, agentID: int, othersID: Sequence[int]) -> Array:
    """Give the vector from an agent to the nearest of some others."""
    positions = getPosFromAgentState(state)
    offsets = positions[..., list(othersID), :] - positions[..., [agentID], :]
    return np.take_along_axis(offsets, lengthOf(offsets).argmin(axis=-1)[..., None, None], axis=-2)[..., 0, :]


def actRandomly(state: State, rng: Rng) -> Array:
    """Sample as an actor does whose logits are all zero."""
    weights = np.exp(rng.gumbel(size=(*np.shape(state)[:-2], 5)))
    return weights / weights.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Pursue:
    """Push straight at the nearest sheep."""

    agentID: int
    sheepsID: Sequence[int]

    def __call__(self, state: State, rng: Rng) -> Array:
        return pushToward(offsetOfNearest(state, self.agentID, self.sheepsID))


@dataclass(frozen=True)
class Flee:
    """Push away from the nearest wolf, and turn inward over the last fifth of the way to the arena's edge."""

    agentID: int
    wolvesID: Sequence[int]
    halfWidth: float = 1.0

    def __call__(self, state: State, rng: Rng) -> Array:
        threat = offsetOfNearest(state, self.agentID, self.wolvesID)
        position = getPosFromAgentState(state)[..., self.agentID, :] / self.halfWidth
        inward = -np.sign(position) * np.maximum(np.abs(position) - 0.8, 0) * 10
        return pushToward(inward - threat / np.maximum(lengthOf(threat), 1e-12)[..., None])


def chaseMatchups(
    wolvesID: Sequence[int], sheepsID: Sequence[int], halfWidth: float = 1.0
) -> dict[str, dict[int, ScriptedPolicy]]:
    """Name the baselines of a chase after the agents that are scripted in them."""
    randomWolves: dict[int, ScriptedPolicy] = dict.fromkeys(wolvesID, actRandomly)
    randomSheep: dict[int, ScriptedPolicy] = dict.fromkeys(sheepsID, actRandomly)
    pursuers: dict[int, ScriptedPolicy] = {wolf: Pursue(wolf, sheepsID) for wolf in wolvesID}
    return {
        "randomSheep": randomSheep,
        "pursuingWolves": pursuers,
        "fleeingSheep": {sheep: Flee(sheep, wolvesID, halfWidth) for sheep in sheepsID},
        "randomWolves": randomWolves,
        "randomOnRandom": randomWolves | randomSheep,
        "pursuersOnRandom": pursuers | randomSheep,
    }
