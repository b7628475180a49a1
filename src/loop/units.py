"""Learning in unit range, whatever units a world has. Rows are scaled as they are drawn; policies take raw units."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlcompose.buffers.before import BeforeBuffer
from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.contracts import ActionSpace, Array, Bounded, Experience, Learner, PerAgent, World
from rlcompose.loop.learner import LearnerOf
from rlcompose.loop.masks import isMasked
from rlcompose.loop.resting import Resting
from rlcompose.loop.scaled import ScaledPolicy, Units
from rlcompose.state import getState, setState


class Moments:
    """The running mean and variance of each of some numbers."""

    def __init__(self, size: int) -> None:
        self.count, self.mean, self._squares = 0, np.zeros(size), np.zeros(size)

    def add(self, rows: Array) -> None:
        if len(rows):
            before, self.count = rows - self.mean, self.count + len(rows)
            self.mean = self.mean + np.add.reduce(before) / self.count
            self._squares = self._squares + np.add.reduce(before * (rows - self.mean))

    @property
    def deviation(self) -> Array:
        """0 for a number that has varied by no more than rounding."""
        deviation = np.sqrt(np.abs(self._squares) / max(self.count, 1))
        return deviation * (deviation > 1e-13 * np.abs(self.mean))

    def getState(self) -> list[Any]:
        return [self.count, self.mean, self._squares]

    def setState(self, state: list[Any]) -> None:
        self.count, self.mean, self._squares = state


def _inverse(values: Array) -> Array:
    return 1 / np.where(values, values, np.inf)


def _unitsOf(seen: Moments, resting: Resting, space: ActionSpace) -> Units:
    """A mask's flags stay as they are."""
    scale = _inverse(seen.deviation) * resting.factor
    if not isMasked(space):
        return Units(seen.mean, scale, space)
    isFlag = np.arange(len(seen.mean)) >= len(seen.mean) - len(space.low)
    return Units(seen.mean * ~isFlag, np.where(isFlag, 1, scale), space)


class Normalise:
    """Build a learner on `world`, whose bounded actions run from −1 to 1, and call this to put it in the real one.

    Observations lose their running mean and deviation. Rewards are divided by the running deviation of the discounted
    return. Agents that are `sharing` a network share those figures. Stored policies that are `frozen` keep their own
    units, and are then given to the learner as `frozen` here has them.
    """

    def __init__(
        self, world: World, gamma: float, sharing: Iterable[Sequence[int]] = (), frozen: Mapping[int, Any] | None = None
    ) -> None:
        self._spaces, self._gamma, stored = world.actionSpaces, gamma, frozen or {}
        self._fixed = {agent: getattr(policy, "units", None) for agent, policy in stored.items()}
        self.frozen = {agent: policy.inner if self._fixed[agent] else policy for agent, policy in stored.items()}
        spaces = [
            Bounded((-1,) * len(space.low), (1,) * len(space.low))
            if isinstance(space, Bounded) and self._fixed.get(agent, True)
            else space
            for agent, space in enumerate(world.actionSpaces)
        ]
        self.world = replace(world, actionSpaces=spaces)
        self._moments = [[Moments(size), Moments(1)] for size in world.observationSizes]
        self._resting = list(map(Resting, world.observationSizes))
        for first, *others in sharing:
            for agent in others:
                self._moments[agent], self._resting[agent] = self._moments[first], self._resting[first]
        self._origins: list[Array] = []
        self.returns: Any = 0
        self._update()

    def _update(self) -> None:
        self._units = [
            self._fixed[agent] if agent in self._fixed else _unitsOf(seen, self._resting[agent], space)
            for agent, ((seen, _), space) in enumerate(zip(self._moments, self._spaces, strict=True))
        ]

    def hear(self, experience: Experience) -> Experience:
        """Count a step, and the discounted returns up to it.

        Give it with observations less the run's first, so that float32 holds a small change of a large number.
        """
        for agent, (seen, earned) in enumerate(self._moments):
            isPresent = experience.present[agent] > 0
            own = experience.observations[agent]
            isStirring = isPresent.all() or (own != experience.nextObservations[agent]).any(axis=1)  # as a stand-in is
            seen.add(own[isPresent | isStirring])
            self._resting[agent].add(own[isPresent | isStirring])
            earned.add(self.returns[agent, isPresent, None])
        self._update()
        firsts = zip(experience.observations, self._units, strict=True)
        self._origins = self._origins or [np.asarray(own[0], float) * bool(units) for own, units in firsts]
        return experience._replace(
            observations=list(map(np.subtract, experience.observations, self._origins)),
            nextObservations=list(map(np.subtract, experience.nextObservations, self._origins)),
        )

    def scaled(self, batch: MiniBatch) -> MiniBatch:
        """Put rows that `hear` gave into unit range."""
        table, columns = np.array(batch.table), batch.layout.columns
        for agent, (units, (_, earned)) in enumerate(zip(self._units, self._moments, strict=True)):
            table[:, columns["rewards"][agent]] /= earned.deviation[0] or abs(earned.mean[0]) or 1
            if units is None:
                continue
            for own in columns["observations"][agent], columns["nextObservations"][agent]:
                table[:, own] = units.seen(table[:, own] + self._origins[agent])
            if isinstance(units.space, Bounded):
                (low, high), own = np.array([units.space.low, units.space.high]), columns["actions"][agent]
                table[:, own] = (table[:, own] - (low + high) / 2) * _inverse((high - low) / 2)
        return MiniBatch(table, batch.layout, batch.places)

    def __call__(self, learner: Learner) -> LearnerOf:
        def act(observations: PerAgent, runTime: int) -> list[Array]:
            seen = [units.seen(own) if units else own for units, own in zip(self._units, observations, strict=True)]
            actions = zip(self._units, learner.act(seen, runTime), strict=True)
            return [units.done(own) if units else own for units, own in actions]

        def getPolicies() -> list[Any]:
            policies = zip(learner.getPolicies(), self._units, strict=True)
            return [ScaledPolicy(policy, units) if units else policy for policy, units in policies]

        return LearnerOf(
            act=act,
            learn=learner.learn,
            buffer=_ScaledBuffer(learner.buffer, self, self._gamma),
            log=learner.log,
            getPolicies=getPolicies,
            state={"learner": learner, "units": self},
            beforeEpisode=learner.beforeEpisode,
            afterEpisode=learner.afterEpisode,
        )

    def getState(self) -> dict[str, Any]:
        return {
            "moments": getState(self._moments),
            "resting": getState(self._resting),
            "origins": self._origins,
            "returns": self.returns,
        }

    def setState(self, state: dict[str, Any]) -> None:
        setState(self._moments, state["moments"])
        if "resting" in state:
            setState(self._resting, state["resting"])
        self._origins, self.returns = state["origins"], state.get("returns", 0)
        self._update()


@dataclass
class _ScaledBuffer(BeforeBuffer):
    buffer: Any
    normalise: Normalise
    gamma: float

    def add(self, experience: Experience) -> None:
        self.normalise.returns = self.gamma * self.normalise.returns + experience.rewards
        self.buffer.add(self.normalise.hear(experience))

    def finishEpisodes(self) -> None:
        self.normalise.returns = 0
        self.buffer.finishEpisodes()

    @property
    def restart(self) -> Callable[[Array], None]:
        tell = self.buffer.restart

        def restart(worlds: Array) -> None:
            self.normalise.returns = np.where(worlds, 0, self.normalise.returns)
            tell(worlds)

        return restart

    def take(self, places: Array) -> MiniBatch:
        batch = self.buffer.take(places)
        return self.normalise.scaled(batch) if len(batch) else batch
