"""Learning in unit range, whatever units an environment has. Rows are scaled as they are drawn; policies take raw
units."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from rlcompose.buffers.before import BeforeBuffer
from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.contracts import ActionSpace, Array, Bounded, Experience, Image, Learner, PerAgent, State, World
from rlcompose.loop.adapters import withState
from rlcompose.loop.learner import LearnerOf
from rlcompose.loop.masks import isMasked
from rlcompose.loop.moments import Moments
from rlcompose.loop.resting import Resting
from rlcompose.loop.scaled import ScaledPolicy, Units
from rlcompose.state import getState, setState


def _inverse(values: Array) -> Array:
    return 1 / np.where(values, values, np.inf)


def _unitsOf(seen: Moments, resting: Resting, space: ActionSpace, images: Sequence[Image], clips: bool) -> Units:
    """A mask's flags stay as they are. All pixels of an image are scaled alike, as a convolution needs them."""
    mean, scale = seen.mean.copy(), _inverse(seen.deviation) * resting.factor
    for own in (image.columns for image in images):
        mean[own], scale[own] = mean[own].mean(), _inverse(np.sqrt(mean[own].var() + (seen.deviation[own] ** 2).mean()))
    if isMasked(space):
        mean[-len(space.low) :], scale[-len(space.low) :] = 0, 1
    return Units(mean, scale, space, clips)


class Normalise:
    """Build a learner on `world`, whose bounded actions run from −1 to 1, and call this to put it in the real one.

    Observations lose their running mean and deviation. Rewards are divided by the running deviation of the discounted
    return. Agents that are `sharing` a network share those figures. Stored policies that are `frozen` keep their own
    units, and are then given to the learner as `frozen` here has them. A global state is scaled as an observation is.
    """

    def __init__(
        self, world: World, gamma: float, sharing: Iterable[Sequence[int]] = (), frozen: Mapping[int, Any] | None = None
    ) -> None:
        self._spaces, self._gamma, stored = list(world.actionSpaces), gamma, frozen or {}
        self._numAgents, self._images, self._sizes = len(self._spaces), world.images, world.seenSizes
        self._fixed = {
            agent: policy.units if isinstance(policy, ScaledPolicy) else None for agent, policy in stored.items()
        }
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
        self._clips = False
        """True in a run that began when far observations were clipped."""
        self._update()

    def _update(self) -> None:
        self._units = [
            self._fixed[agent]
            if agent in self._fixed
            else _unitsOf(seen, self._resting[agent], space, self._images.get(agent, ()), self._clips)
            for agent, ((seen, _), space) in enumerate(zip(self._moments, self._spaces, strict=True))
        ]

    def _fitTo(self, learner: LearnerOf) -> None:
        """Count the global state if a learner sees it, and give one unit to the rewards that it adds up."""
        if learner.seesState and len(self._moments) == self._numAgents:
            self._moments.append([Moments(self._sizes[-1]), Moments(1)])
            self._resting.append(Resting(self._sizes[-1]))
            self._spaces.append(Bounded((), ()))
        for agents in learner.paidTogether:
            for agent in agents:
                self._moments[agent][1] = self._moments[min(agents)][1]
        self._update()

    def _originOf(self, entry: int, first: Array) -> Array:
        origin = np.asarray(first, float) * bool(self._units[entry])
        for image in self._images.get(entry, ()):
            origin[image.columns] = 0  # so that bytes stay bytes
        return origin

    def hear(self, experience: Experience) -> Experience:
        """Count a step, and the discounted returns up to it.

        Give it with observations less the run's first, so that float32 holds a small change of a large number.
        """
        for agent, (seen, earned) in enumerate(self._moments):
            isAgent = agent < self._numAgents
            isPresent = experience.present[agent] > 0 if isAgent else experience.present.any(axis=0)
            own = experience.observations[agent]
            isStirring = isPresent.all() or (own != experience.nextObservations[agent]).any(axis=1)  # as a stand-in is
            seen.add(own[isPresent | isStirring])
            if not self._clips:
                self._resting[agent].add(own[isPresent | isStirring])
            if isAgent:
                earned.add(self.returns[agent, isPresent, None])
        self._update()
        self._origins = self._origins or [self._originOf(at, own[0]) for at, own in enumerate(experience.observations)]
        return experience._replace(
            observations=list(map(np.subtract, experience.observations, self._origins)),
            nextObservations=list(map(np.subtract, experience.nextObservations, self._origins)),
        )

    def scaled(self, batch: MiniBatch) -> MiniBatch:
        """Put rows that `hear` gave into unit range."""
        table, columns = np.array(batch.table), batch.layout.columns
        for agent, units in enumerate(self._units[: self._numAgents]):
            table[:, columns["rewards"][agent]] /= self.rewardUnit(agent)
            if units is None:
                continue
            for name, isThere in (("observations", batch.present), ("nextObservations", batch.discounts)):
                stored = batch.table[:, (own := columns[name][agent])]
                table[:, own] = units.seen(stored + self._origins[agent])
                if self._numAgents > 1 and not self._clips and not isThere[agent].all():
                    # The zeros that stand for an agent that is gone stay zeros.
                    isBlank = (stored == np.float32(-self._origins[agent])).all(axis=1)
                    table[isBlank & (isThere[agent][:, 0] == 0), own] = 0
            table[:, columns["actions"][agent]] = units.inUnitRange(table[:, columns["actions"][agent]])
        if stateUnits := self.stateUnits:
            for own in (columns["observations"][-1], columns["nextObservations"][-1]):
                table[:, own] = stateUnits.seen(batch.table[:, own] + self._origins[-1])
        return MiniBatch(table, batch.layout, batch.places)

    @property
    def stateUnits(self) -> Units | None:
        """The normalisation of the global state, where the learner sees one."""
        return self._units[-1] if len(self._units) > self._numAgents else None

    def __call__(self, learner: Learner) -> LearnerOf:
        self._fitTo(LearnerOf.around(learner))
        ownAct, agents = withState(learner.act), slice(self._numAgents)

        def act(observations: PerAgent, runTime: int, *, worldState: State | None = None) -> list[Array]:
            ofAgents = self._units[agents]
            seen = [units.seen(own) if units else own for units, own in zip(ofAgents, observations, strict=True)]
            actions = zip(ofAgents, ownAct(seen, runTime, worldState=worldState), strict=True)
            return [units.done(own) if units else own for units, own in actions]

        def getPolicies() -> list[Any]:
            policies = zip(learner.getPolicies(), self._units[agents], strict=True)
            return [ScaledPolicy(policy, units) if units else policy for policy, units in policies]

        buffer, state = _ScaledBuffer(learner.buffer, self, self._gamma), {"learner": learner, "units": self}
        wrapped = LearnerOf.around(learner, act=act, buffer=buffer, getPolicies=getPolicies, state=state)
        reusable = [
            {**parts, "normalisation": _Statistics(self, agent)} if parts else parts
            for agent, parts in enumerate(wrapped.reusable)
        ]
        return replace(wrapped, reusable=reusable)

    def rewardUnit(self, agent: int) -> float:
        """Give what an agent's rewards are divided by."""
        earned = self._moments[agent][1]
        return float(earned.deviation[0] or abs(earned.mean[0]) or 1)

    def getState(self) -> dict[str, Any]:
        return {
            "moments": getState(self._moments),
            "resting": getState(self._resting),
            "origins": self._origins,
            "returns": self.returns,
            "clips": self._clips,
        }

    def setState(self, state: dict[str, Any]) -> None:
        setState(self._moments, state["moments"])
        if "resting" in state:
            setState(self._resting, state["resting"])
        self._origins, self.returns = state["origins"], state.get("returns", 0)
        self._clips = state.get("clips", True)
        self._update()


@dataclass(frozen=True)
class _Statistics:
    """One agent's share of a `Normalise`, as it is stored with the networks."""

    normalise: Normalise
    agent: int

    @property
    def _counters(self) -> dict[str, Any]:
        moments, resting = self.normalise._moments, self.normalise._resting
        own = {"observations": moments[self.agent][0], "returns": moments[self.agent][1]}
        ofState = {"state": moments[-1][0], "restingState": resting[-1]} if self.normalise.stateUnits else {}
        return {**own, "resting": resting[self.agent], **ofState}

    def getLearned(self) -> dict[str, Any]:
        units, rewardUnit = self.normalise._units[self.agent], self.normalise.rewardUnit(self.agent)
        ofState = {"stateUnits": asdict(self.normalise.stateUnits)} if self.normalise.stateUnits else {}
        return getState(self._counters) | {"units": units and asdict(units), "rewardUnit": rewardUnit} | ofState

    def startFrom(self, learned: dict[str, Any]) -> None:
        setState({name: counter for name, counter in self._counters.items() if name in learned}, learned)
        self.normalise._update()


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

    def restart(self, worlds: Array) -> None:
        self.normalise.returns = np.where(worlds, 0, self.normalise.returns)
        self.buffer.restart(worlds)

    def take(self, places: Array) -> MiniBatch:
        batch = self.buffer.take(places)
        return self.normalise.scaled(batch) if len(batch) else batch
