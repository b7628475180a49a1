"""Reward schemes that pay the pack a fixed total however it is shared (Zhao et al., 2022), and a cost of effort.

Kills are random, so they are drawn into the state: one last row, [killer, 0, 0, 0], with the killer counted from 1
among the wolves and 0 for no kill. Rewards and the terminal read that row, and so agree.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rlcompose.contracts import Array, Described, PerAgent, Recording, Reset, Reward, Rng, State, Transit, World
from rlcompose.environment.particle.physics import ReshapeAction, getPosFromAgentState, lengthOf
from rlcompose.environment.particle.rewards import FindTouches

ALL_TO_THE_KILLER_ABOVE = 100


@dataclass(frozen=True)
class ShareLinearly:
    """Let each wolf keep `weight` of what it earned, and split the rest equally among the pack."""

    rewardWolf: Reward
    weight: float

    def __call__(self, state: State, actions: PerAgent, nextState: State) -> list[Array]:
        earned = np.array(self.rewardWolf(state, actions, nextState))
        return list(self.weight * earned + (1 - self.weight) * earned.mean(axis=0))


@dataclass(frozen=True)
class PayForEffort:
    """Take from each wolf's reward `costActionRatio` times the length of the force that it uses."""

    rewardWolf: Reward
    wolvesID: Sequence[int]
    costActionRatio: float
    reshapeAction: Callable[[Array], Array] = field(default_factory=ReshapeAction)

    def __call__(self, state: State, actions: PerAgent, nextState: State) -> list[Array]:
        return [
            earned - self.costActionRatio * lengthOf(self.reshapeAction(actions[wolf]))
            for wolf, earned in zip(self.wolvesID, self.rewardWolf(state, actions, nextState), strict=True)
        ]


def _withKiller(bodies: State, killer: Array | int) -> State:
    row = np.zeros((*bodies.shape[:-2], 1, 4))
    row[..., 0, 0] = killer
    return np.concatenate([bodies, row], axis=-2)


@dataclass(frozen=True)
class ResetWithoutKill:
    """Add the row for kills to another reset's state."""

    reset: Reset

    def __call__(self, numWorlds: int | None = None) -> State:
        return _withKiller(self.reset(numWorlds), 0)


@dataclass(frozen=True)
class DrawKill:
    """Move the bodies; then the touching wolves try, in random order, until one kills."""

    transit: Transit
    findTouches: FindTouches
    killProbability: float = 0.2
    rng: Rng = field(default_factory=np.random.default_rng, kw_only=True)

    def __call__(self, state: State, actions: PerAgent) -> State:
        bodies = self.transit(state[..., :-1, :], actions)
        touches = self.findTouches(bodies)
        luck = np.where(touches, self.rng.random(touches.shape), np.inf).min(axis=1)  # the luckiest is a fair pick
        return _withKiller(bodies, (luck.min(axis=0) < self.killProbability) * (luck.argmin(axis=0) + 1))


def isKilled(state: State) -> Array:
    """Tell whether the step that led to this state was a kill."""
    return state[..., -1, 0] > 0


@dataclass(frozen=True)
class FindKills:
    """Give 1 for the wolf that killed in a step, and 0 for every other agent."""

    findTouches: FindTouches
    numAgents: int

    def __call__(self, state: State, actions: PerAgent, nextState: State) -> list[Array]:
        ranks = {wolf: rank for rank, wolf in enumerate(self.findTouches.wolvesID, 1)}
        return [1 * (nextState[..., -1, 0] == ranks.get(agent, -1)) for agent in range(self.numAgents)]


def countKills(recording: Recording) -> Array:
    """Measure whether each episode ended in a kill."""
    return isKilled(recording.states[:, -1]).astype(float)


@dataclass(frozen=True)
class RewardKill:
    """Split a kill among the wolves in proportion to (distance to the sheep + 1 − touching distance)^−selfishIndex."""

    wolvesID: Sequence[int]
    sheepID: int
    selfishIndex: float
    killReward: float = 10
    touchingDistance: float = 0.125

    def __call__(self, state: State, actions: PerAgent, nextState: State) -> list[Array]:
        if self.selfishIndex > ALL_TO_THE_KILLER_ABOVE:
            return [self.killReward * (nextState[..., -1, 0] == wolf + 1) for wolf in range(len(self.wolvesID))]
        positions = getPosFromAgentState(nextState)
        reach = np.array(
            [lengthOf(positions[..., wolf, :] - positions[..., self.sheepID, :]) for wolf in self.wolvesID]
        )
        reach += 1 - self.touchingDistance
        claims = (reach / reach.min(axis=0)) ** -self.selfishIndex
        return list(self.killReward * isKilled(nextState) * claims / claims.sum(axis=0))


def withKills(world: World, findTouches: FindTouches, killProbability: float, rng: Rng) -> World:
    """Let touches kill, and a kill end the episode."""
    frames = world.physicsFrames
    hunters = next((team for team, members in world.teams.items() if findTouches.wolvesID[0] in members), None)
    return replace(
        world,
        reset=ResetWithoutKill(world.reset),
        transit=DrawKill(world.transit, findTouches, killProbability, rng=rng),
        isTerminal=isKilled,
        events={**world.events, "kills": FindKills(findTouches, len(world.actionSpaces))},
        measures={
            "kills": Described(countKills, "share of episodes that end in a kill", "higher", hunters, least=0),
            "length": Described(lambda recording: recording.lengths, "steps in an episode", "lower", hunters, least=0),
            **world.measures,
        },
        heldOut={split: ResetWithoutKill(reset) for split, reset in world.heldOut.items()},
        physicsFrames=None if frames is None else lambda state, actions: frames(state[..., :-1, :], actions),
    )
