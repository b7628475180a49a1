"""The loop that every algorithm runs on: a step, an episode, a run. It serves one world or a batch of them.

One clock, `runTime`, counts the steps of all worlds from 0. `RunAlgorithm` owns it and hands it down.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

from rlcompose.console import say
from rlcompose.contracts import Array, IsTerminal, PerAgent, Recording, State, Status, World, neverTerminal
from rlcompose.errors import NonFinite, requireFinite
from rlcompose.replay import Experience, perAgent, store

Savers: TypeAlias = Sequence[Callable[[], Any]] | Callable[[], Any]

_ONE_WORLD = np.ones(1, bool)


class Step(NamedTuple):
    """A step as the pieces gave it."""

    state: State
    action: Any
    reward: Any
    nextState: State


class Outcome(NamedTuple):
    """A step, what it earned (agents, worlds), which worlds go on after it, and what the agents see next."""

    step: Step
    rewards: Array
    goesOn: Array
    nextObservation: Any


@dataclass(frozen=True)
class SampleOneStep:
    """Move the world and give (reward, nextState)."""

    transit: Callable[[State, Any], State]
    getReward: Callable[[State, Any, State], Any]

    def __call__(self, state: State, action: Any) -> tuple[Any, State]:
        nextState = self.transit(state, action)
        return self.getReward(state, action, nextState), nextState


@dataclass(frozen=True)
class StartLearn:
    """Tell whether a learning round is due at a step."""

    learningStartBufferSize: int
    learnInterval: int

    def __call__(self, runTime: int) -> bool:
        return runTime >= self.learningStartBufferSize and runTime % self.learnInterval == 0


@dataclass(frozen=True)
class LearnFromBuffer:
    """Hand a minibatch to `trainModels` whenever a round is due."""

    learningStartBufferSize: int
    sampleFromMemory: Callable[[Any], Any]
    trainModels: Callable[[Any], Any]
    learnInterval: int = 1

    def __call__(self, replayBuffer: Any, runTime: int) -> None:
        self.catchUp(replayBuffer, range(runTime, runTime + 1))

    @cached_property
    def _isDue(self) -> StartLearn:
        return StartLearn(self.learningStartBufferSize, self.learnInterval)

    def catchUp(self, replayBuffer: Any, runTimes: range) -> None:
        """Run the rounds that some steps owe; in one call, if `trainModels` has `inTurn`."""
        miniBatches = [self.sampleFromMemory(replayBuffer) for runTime in runTimes if self._isDue(runTime)]
        if miniBatches and hasattr(self.trainModels, "inTurn"):
            self.trainModels.inTurn(miniBatches)
        else:
            for miniBatch in miniBatches:
                self.trainModels(miniBatch)


def ofWorld(batch: Any, world: int | slice) -> Any:
    """Pick one world, or a slice of them, from a batch's array or from each agent's entry."""
    return batch[world] if isinstance(batch, np.ndarray) else [entry[world] for entry in batch]


def byAgentAndWorld(values: Any, numWorlds: int) -> Array:
    """Spread rewards, terminals or statuses to (agents, worlds), whether they come bare, listed or as constants."""
    if not isinstance(values, list | tuple):
        if np.ndim(values):
            return np.asarray(values, float).reshape(-1, numWorlds)
        values = [values]
    table = np.empty((len(values), numWorlds))
    for agent, value in enumerate(values):
        table[agent] = value
    return table


@dataclass(frozen=True)
class RunTimeStep:
    """Observe, act, move the world, store the step and let the learner hear of it."""

    actOneStep: Callable[[Any, int], Any]
    sampleOneStep: Callable[[State, Any], tuple[Any, State]]
    learnFromBuffer: Callable[[Any, int], Any] | None
    observe: Callable[[State], Any] | None = None

    def __call__(
        self,
        state: State,
        replayBuffer: Any,
        runTime: int,
        isTerminal: IsTerminal = neverTerminal,
        agentStatus: Callable[[State], PerAgent] | None = None,
        playing: Array | None = None,
        observation: Any = None,
    ) -> Outcome:
        """`playing` marks a batch's unfinished worlds and is None for one world. Without a buffer nothing is learned.

        `observation` is the last step's `nextObservation`, which saves observing each state twice.
        """
        isBatch = playing is not None
        playing = _ONE_WORLD if playing is None else playing
        numWorlds, numPlaying = len(playing), int(np.count_nonzero(playing))

        observation = self._observe(state) if observation is None else observation
        action = self.actOneStep(observation, runTime)
        reward, nextState = self.sampleOneStep(state, action)
        rewards = byAgentAndWorld(reward, numWorlds)
        if numPlaying < numWorlds:
            nextState = np.where(playing.reshape(-1, *[1] * (np.ndim(state) - 1)), nextState, state)
            rewards = np.where(playing, rewards, 0)
        requireFinite(nextState, "the state is")
        requireFinite(rewards, "the reward is")

        terminal = isTerminal(nextState)
        goesOn = playing if terminal is False else playing & ~byAgentAndWorld(terminal, numWorlds).any(axis=0)
        discounts, present = goesOn[None].repeat(len(rewards), axis=0), playing[None].repeat(len(rewards), axis=0)
        if agentStatus:
            before, after = (byAgentAndWorld(agentStatus(moment), numWorlds) for moment in (state, nextState))
            present &= before == Status.PLAYING
            discounts &= after != Status.TERMINATED
            goesOn, rewards = goesOn & (after == Status.PLAYING).any(axis=0), rewards * present

        nextObservation = self._observe(nextState)
        if replayBuffer is not None:
            seen, seenNext = perAgent(observation, isBatch), perAgent(nextObservation, isBatch)
            store(replayBuffer, Experience(seen, perAgent(action, isBatch), rewards, seenNext, discounts, present))
            self._learn(replayBuffer, range(runTime, runTime + numPlaying))
        return Outcome(Step(state, action, reward, nextState), rewards, goesOn, nextObservation)

    def _observe(self, state: State) -> Any:
        return self.observe(state) if self.observe else state

    def _learn(self, replayBuffer: Any, runTimes: range) -> None:
        if catchUp := getattr(self.learnFromBuffer, "catchUp", None):
            catchUp(replayBuffer, runTimes)
        elif self.learnFromBuffer:
            for runTime in runTimes:
                self.learnFromBuffer(replayBuffer, runTime)


@dataclass(frozen=True)
class Episodes:
    """The episodes that one call of `RunEpisode` played: one, or a batch."""

    steps: Sequence[Step]
    rewards: Array
    """(episodes, steps, agents)"""
    lengths: Array
    isBatch: bool
    label: str = ""
    """Whose turn it was, where learners take turns."""

    def recording(self) -> Recording:
        """Stack the steps into arrays."""
        states = np.array([self.steps[0].state, *(step.nextState for step in self.steps)])
        actions = zip(*(perAgent(step.action, self.isBatch) for step in self.steps), strict=True)
        states = states.swapaxes(0, 1) if self.isBatch else states[None]
        return Recording(states, [np.stack(agent, axis=1) for agent in actions], self.rewards, self.lengths)

    def trajectory(self, episode: int) -> list[Step]:
        """List one episode's (state, action, reward, nextState)."""
        if not self.isBatch:
            return list(self.steps)

        return [
            Step(
                step.state[episode], ofWorld(step.action, episode), self.rewards[episode, time], step.nextState[episode]
            )
            for time, step in enumerate(self.steps[: self.lengths[episode]])
        ]


@dataclass(frozen=True)
class RunEpisode:
    """Play one episode, or `numWorlds` side by side. A world that ends early waits, masked, for the others.

    `beforeEpisode(numWorlds)` lets an actor clear its memory. `afterEpisode(replayBuffer, runTime)` lets a learner use
    the steps that it still holds; like all learning, it is left out when there is no buffer.
    """

    reset: Callable[..., State]
    runTimeStep: Callable[..., Outcome]
    maxTimeStep: int
    isTerminal: IsTerminal
    agentStatus: Callable[[State], PerAgent] | None = field(default=None, kw_only=True)
    beforeEpisode: Callable[[int], Any] | None = field(default=None, kw_only=True)
    afterEpisode: Callable[[Any, int], Any] | None = field(default=None, kw_only=True)

    def __call__(self, replayBuffer: Any = None, runTime: int = 0, numWorlds: int | None = None) -> Episodes:
        state = self.reset() if numWorlds is None else self.reset(numWorlds)
        playing, lengths = np.ones(numWorlds or 1, bool), np.zeros(numWorlds or 1, int)
        outcomes, seen = list[Outcome](), None
        if self.beforeEpisode:
            self.beforeEpisode(len(playing))
        while len(outcomes) < self.maxTimeStep and (numPlaying := int(np.count_nonzero(playing))):
            mask = None if numWorlds is None else playing
            try:
                outcome = self.runTimeStep(state, replayBuffer, runTime, self.isTerminal, self.agentStatus, mask, seen)
            except NonFinite as error:
                raise NonFinite(f"{error} at step {runTime:,}") from None
            outcomes.append(outcome)
            lengths, seen = lengths + playing, outcome.nextObservation
            state, playing, runTime = outcome.step.nextState, outcome.goesOn, runTime + numPlaying
        if self.afterEpisode and replayBuffer is not None:
            self.afterEpisode(replayBuffer, runTime)
        rewards = np.array([outcome.rewards for outcome in outcomes]).transpose(2, 0, 1)
        return Episodes([outcome.step for outcome in outcomes], rewards, lengths, numWorlds is not None)


def listSavers(savers: Savers) -> Sequence[Callable[[], Any]]:
    """Accept one saver in place of a list."""
    return [savers] if callable(savers) else savers


class RunAlgorithm:
    """Play `maxEpisode` episodes, `numWorlds` at a time if given, and call each saver after each episode.

    The trajectory holds the latest `keepEpisodes` episodes; None keeps all. `numAgents` is how many agents' returns
    are printed every `printEpsFrequency` episodes.
    """

    def __init__(
        self,
        runEpisode: Callable[[Any, int, int | None], Episodes],
        maxEpisode: int,
        saveModels: Savers = (),
        numAgents: int = 1,
        printEpsFrequency: int = 1000,
        *,
        numWorlds: int | None = None,
        keepEpisodes: int | None = 10,
    ) -> None:
        self.runEpisode, self.maxEpisode, self.numWorlds = runEpisode, int(maxEpisode), numWorlds
        self.saveModels = listSavers(saveModels)
        self.numAgents, self.printEpsFrequency, self.keepEpisodes = numAgents, printEpsFrequency, keepEpisodes
        self.episode = self.runTime = 0

    def batches(self, replayBuffer: Any) -> Iterator[Episodes]:
        """Play on from where the counters stand, and pause after each batch: the moment for a checkpoint."""
        while self.episode < self.maxEpisode:
            numWorlds = self.numWorlds and min(self.numWorlds, self.maxEpisode - self.episode)
            episodes, savers = self._play(replayBuffer, numWorlds)
            self.runTime += int(episodes.lengths.sum())
            for _ in episodes.lengths:
                self.episode += 1
                for save in savers:
                    save()
            yield episodes
        for save in self.saveModels:
            if hasattr(save, "finish"):
                save.finish()

    def _play(self, replayBuffer: Any, numWorlds: int | None) -> tuple[Episodes, Sequence[Callable[[], Any]]]:
        """Play a batch of at most `numWorlds`, and name the savers that tick for it."""
        return self.runEpisode(replayBuffer, self.runTime, numWorlds), self.saveModels

    def __call__(self, replayBuffer: Any) -> tuple[list[float], list[tuple[Any, ...]]]:
        """Give the running mean of the reward summed over all agents, and the trajectory."""
        returns: list[Array] = []
        latest: deque[tuple[Episodes, int]] = deque(maxlen=self.keepEpisodes)
        if self.episode == self.maxEpisode:
            self.episode = 0  # called again, it plays as many episodes more, on the same clock
        with threadpool_limits(1):  # or NumPy's idle threads spin on the cores that TensorFlow needs
            for episodes in self.batches(replayBuffer):
                for index, episodeReturns in enumerate(episodes.rewards.sum(axis=1)):
                    returns.append(episodeReturns)
                    latest.append((episodes, index))
                    if self.printEpsFrequency and len(returns) % self.printEpsFrequency == 0:
                        means = np.mean(returns[-self.printEpsFrequency :], axis=0)[: self.numAgents]
                        say(f"episode {len(returns):,}: mean returns {np.round(means, 2).tolist()}")
        meanRewards = np.cumsum([agents.sum() for agents in returns]) / np.arange(1, len(returns) + 1)
        return meanRewards.tolist(), [tuple(step) for episodes, index in latest for step in episodes.trajectory(index)]

    def getState(self) -> dict[str, Any]:
        return {"episode": self.episode, "runTime": self.runTime}

    def setState(self, state: dict[str, Any]) -> None:
        self.episode, self.runTime = state["episode"], state["runTime"]


def buildEpisode(
    world: World,
    actOneStep: Callable[[Any, int], Any],
    learnFromBuffer: Callable[[Any, int], Any] | None,
    *,
    beforeEpisode: Callable[[int], Any] | None = None,
    afterEpisode: Callable[[Any, int], Any] | None = None,
) -> RunEpisode:
    """Wire the usual step and episode around a world."""
    step = RunTimeStep(actOneStep, SampleOneStep(world.transit, world.reward), learnFromBuffer, world.observe)
    hooks: dict[str, Any] = {"beforeEpisode": beforeEpisode, "afterEpisode": afterEpisode}
    return RunEpisode(world.reset, step, world.maxTimeStep, world.isTerminal, agentStatus=world.agentStatus, **hooks)


def buildLoop(
    world: World,
    actOneStep: Callable[[Any, int], Any],
    learnFromBuffer: Callable[[Any, int], Any] | None,
    maxEpisode: int,
    numWorlds: int = 1,
    *,
    beforeEpisode: Callable[[int], Any] | None = None,
    afterEpisode: Callable[[Any, int], Any] | None = None,
) -> RunAlgorithm:
    """Wire the usual loop around a world. A single world goes unbatched, which is quicker."""
    runEpisode = buildEpisode(
        world, actOneStep, learnFromBuffer, beforeEpisode=beforeEpisode, afterEpisode=afterEpisode
    )
    return RunAlgorithm(runEpisode, maxEpisode, numWorlds=numWorlds if numWorlds > 1 else None)
