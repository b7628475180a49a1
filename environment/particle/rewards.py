"""The chase's rewards. Each reads the next state and gives an entry for each member of its team."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from rlcompose.contracts import Array, PerAgent, Recording, Reward, State
from rlcompose.environment.particle.physics import PickFromRow, lengthOf

Collides: TypeAlias = Callable[[Array, Array, float, float], Array]


@dataclass(frozen=True)
class IsCollision:
    """Tell whether two discs overlap."""

    getPosFromState: PickFromRow

    def __call__(self, row1: Array, row2: Array, size1: float, size2: float) -> Array:
        return lengthOf(self.getPosFromState(row1) - self.getPosFromState(row2)) < size1 + size2


@dataclass(frozen=True)
class FindTouches:
    """Tell which wolf touches which sheep: (wolves, sheep, ...)."""

    wolvesID: Sequence[int]
    sheepsID: Sequence[int]
    entitiesSizeList: Sequence[float]
    isCollision: Collides

    def __call__(self, state: State) -> Array:
        state, sizes = np.asarray(state), self.entitiesSizeList

        def touches(wolf: int, sheep: int) -> Array:
            return self.isCollision(state[..., wolf, :], state[..., sheep, :], sizes[wolf], sizes[sheep])

        return np.array([[touches(wolf, sheep) for sheep in self.sheepsID] for wolf in self.wolvesID], float)


@dataclass(frozen=True)
class CountTouches:
    """Measure the touching wolf–sheep pairs after each step, summed over the episode."""

    findTouches: FindTouches

    def __call__(self, recording: Recording) -> Array:
        return (self.findTouches(recording.states[:, 1:]).sum(axis=(0, 1)) * recording.played).sum(axis=-1)


@dataclass(frozen=True)
class RewardWolfIndividual:
    """Pay each wolf for every sheep that it touches itself."""

    wolvesID: Sequence[int]
    sheepsID: Sequence[int]
    entitiesSizeList: Sequence[float]
    isCollision: Collides
    collisionReward: float = 10

    def __call__(self, state: State, action: PerAgent, nextState: State) -> list[Array]:
        touches = FindTouches(self.wolvesID, self.sheepsID, self.entitiesSizeList, self.isCollision)(nextState)
        return list(self.collisionReward * touches.sum(axis=1))


class RewardWolf(RewardWolfIndividual):
    """Pay every wolf for every touching wolf–sheep pair."""

    def __call__(self, state: State, action: PerAgent, nextState: State) -> list[Array]:
        earned = super().__call__(state, action, nextState)
        total = sum(earned[1:], earned[0])
        return [total.copy() for _ in earned]


@dataclass(frozen=True)
class PunishForOutOfBound:
    """Give the penalty for straying: on each axis 0 within 0.9, rising to 1 at the edge and to at most 10 beyond."""

    def __call__(self, position: Array) -> Array:
        x = np.abs(position)
        if x.max() <= 0.9:  # as it mostly is for one world
            return np.zeros(x.shape[:-1])
        beyond = np.minimum(np.exp(2 * np.minimum(x, 3) - 2), 10)  # the inner cap keeps exp from overflowing
        return np.where(x < 1, 10 * np.maximum(x - 0.9, 0), beyond).sum(axis=-1)


@dataclass(frozen=True)
class RewardSheep:
    """Charge each sheep for every wolf that touches it, and for straying."""

    wolvesID: Sequence[int]
    sheepsID: Sequence[int]
    entitiesSizeList: Sequence[float]
    getPosFromState: PickFromRow
    isCollision: Collides
    punishForOutOfBound: Callable[[Array], Array | float]
    collisionPunishment: float = 10

    def __call__(self, state: State, action: PerAgent, nextState: State) -> list[Array]:
        touches = FindTouches(self.wolvesID, self.sheepsID, self.entitiesSizeList, self.isCollision)(nextState)
        positions = [self.getPosFromState(np.asarray(nextState)[..., sheep, :]) for sheep in self.sheepsID]
        return [
            -self.collisionPunishment * numTouching - self.punishForOutOfBound(position)
            for numTouching, position in zip(touches.sum(axis=0), positions, strict=True)
        ]


@dataclass(frozen=True)
class JoinRewards:
    """List the teams' rewards one after the other, which must be the order of the agents."""

    rewards: Sequence[Reward]

    def __call__(self, state: State, action: PerAgent, nextState: State) -> list[Array]:
        return [earned for reward in self.rewards for earned in reward(state, action, nextState)]
