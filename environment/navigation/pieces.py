"""Agents steer to targets that move on when reached. The state's rows are agents, then obstacles, then targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from rlcompose.contracts import Array, PerAgent, Rng, State, Transit
from rlcompose.environment.particle import PunishForOutOfBound, getPosFromAgentState
from rlcompose.environment.particle.cast import RADII
from rlcompose.environment.particle.neighbours import distancesAmong
from rlcompose.environment.particle.physics import lengthOf, scatterAtRest

START_REACH, TARGET_REACH = 0.9, 0.8


@dataclass(frozen=True)
class Course:
    """Who and what is in the environment. Agent i wants target i mod `numTargets`."""

    numAgents: int
    numObstacles: int = 2
    numTargets: int = 2
    arrivalDistance: float = 0.13

    @property
    def agentsID(self) -> range:
        return range(self.numAgents)

    @property
    def obstaclesID(self) -> range:
        return range(self.numAgents, self.numAgents + self.numObstacles)

    @property
    def targetsID(self) -> range:
        return range(self.obstaclesID.stop, self.obstaclesID.stop + self.numTargets)

    @property
    def goalsID(self) -> list[int]:
        """The row of each agent's target."""
        return [self.targetsID[agent % self.numTargets] for agent in self.agentsID]

    def distancesLeft(self, state: State, nextState: State) -> Array:
        """Give each agent's distance, after a step, to where its target stood during it: (..., agents)."""
        goals = getPosFromAgentState(state)[..., self.goalsID, :]
        return lengthOf(getPosFromAgentState(nextState)[..., : self.numAgents, :] - goals)

    def arrivals(self, state: State, nextState: State) -> Array:
        """Tell which agents reached their target in a step: (..., agents)."""
        return self.distancesLeft(state, nextState) < self.arrivalDistance

    def touches(self, state: State) -> Array:
        """Count the other agents that each one touches: (..., agents)."""
        return np.count_nonzero(distancesAmong(state, self.agentsID) < 2 * RADII["agent"], axis=-1)


@dataclass(frozen=True)
class ResetNavigation:
    """Scatter agents and obstacles over ±0.9 and targets over ±0.8, all at rest."""

    course: Course
    rng: Rng = field(default_factory=np.random.default_rng, kw_only=True)

    def __call__(self, numWorlds: int | None = None) -> State:
        reaches = [START_REACH] * self.course.targetsID.start + [TARGET_REACH] * self.course.numTargets
        return scatterAtRest(reaches, numWorlds, self.rng)


@dataclass(frozen=True)
class MoveTargets:
    """Move agents among obstacles by `transit`; then draw a new place for each target that was reached."""

    transit: Transit
    course: Course
    rng: Rng = field(default_factory=np.random.default_rng, kw_only=True)

    def __call__(self, state: State, actions: PerAgent) -> State:
        state, first = np.asarray(state), self.course.targetsID.start
        bodies, targets = self.transit(state[..., :first, :], actions), state[..., first:, :].copy()
        isReached = self.course.arrivals(state, bodies) @ np.equal.outer(self.course.goalsID, self.course.targetsID)
        elsewhere = self.rng.uniform(-TARGET_REACH, TARGET_REACH, targets[..., :2].shape)
        targets[..., :2] = np.where(isReached[..., None], elsewhere, targets[..., :2])
        return np.concatenate([bodies, targets], axis=-2)


@dataclass(frozen=True)
class RewardNavigation:
    """Pay each agent for arriving, and charge it for its distance left, for agents that it touches and for straying."""

    course: Course
    punishForOutOfBound: Callable[[Array], Array] = field(default_factory=PunishForOutOfBound)
    distanceCost: float = 0.2
    arrivalReward: float = 2
    touchCost: float = 1

    def __call__(self, state: State, actions: PerAgent, nextState: State) -> Sequence[Array]:
        course, distances = self.course, self.course.distancesLeft(state, nextState)
        rewards = self.arrivalReward * (distances < course.arrivalDistance) - self.distanceCost * distances
        rewards -= self.touchCost * course.touches(nextState)
        rewards -= self.punishForOutOfBound(getPosFromAgentState(nextState)[..., : course.numAgents, :])
        return list(np.moveaxis(rewards, -1, 0))
