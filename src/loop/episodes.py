"""Episodes, and a run of them. `RunAlgorithm` owns the clock, and hands it down."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from threadpoolctl import threadpool_limits

from rlcompose.buffers.miniBatch import perAgent
from rlcompose.buffers.replay import asBuffer
from rlcompose.contracts import (
    Array,
    IsTerminal,
    PerAgent,
    Recording,
    State,
    Stateful,
    World,
)
from rlcompose.errors import NonFinite
from rlcompose.loop.masks import moveCheck
from rlcompose.loop.steps import FillOnly, Outcome, RunTimeStep, SampleOneStep, Step, explainWriting, ofWorld, readOnly
from rlcompose.process.console import say

Savers: TypeAlias = Sequence[Callable[[], Any]] | Callable[[], Any]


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

    @property
    def numSteps(self) -> int:
        """The steps that were played for this batch."""
        return int(self.lengths.sum())

    def recording(self) -> Recording:
        """Stack the steps into arrays."""
        return self._recording

    @cached_property
    def _recording(self) -> Recording:
        states = np.array([self.steps[0].state, *(step.nextState for step in self.steps)])
        actions = zip(*(perAgent(step.action, self.isBatch) for step in self.steps), strict=True)
        states = states.swapaxes(0, 1) if self.isBatch else states[None]
        noted = zip(*(getattr(step.action, "notes", ()) for step in self.steps), strict=True)
        notes = [{name: np.stack([step[name] for step in agent], axis=1) for name in agent[0]} for agent in noted]
        return Recording(states, [np.stack(agent, axis=1) for agent in actions], self.rewards, self.lengths, notes)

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
    """Play one episode, or `numWorlds` side by side. An environment that ends early waits, masked, for the others.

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

    def step(self, state: State, replayBuffer: Any, runTime: int, playing: Array | None, seen: Any) -> Outcome:
        """Play one step. An error says at which step something was not finite, or which piece wrote to its input."""
        try:
            return self.runTimeStep(state, replayBuffer, runTime, self.isTerminal, self.agentStatus, playing, seen)
        except NonFinite as error:
            raise NonFinite(f"{error} at step {runTime:,}") from None
        except ValueError as error:
            if (explained := explainWriting(error)) is error:
                raise
            raise explained from error.__cause__

    def __call__(self, replayBuffer: Any = None, runTime: int = 0, numWorlds: int | None = None) -> Episodes:
        state = readOnly(self.reset() if numWorlds is None else self.reset(numWorlds))
        playing, lengths = np.ones(numWorlds or 1, bool), np.zeros(numWorlds or 1, int)
        outcomes, seen = list[Outcome](), None
        if self.beforeEpisode:
            self.beforeEpisode(len(playing))
        while len(outcomes) < self.maxTimeStep and (numPlaying := int(np.count_nonzero(playing))):
            outcome = self.step(state, replayBuffer, runTime, None if numWorlds is None else playing, seen)
            outcomes.append(outcome)
            lengths, seen = lengths + playing, outcome.nextObservation
            state, playing, runTime = outcome.step.nextState, outcome.goesOn, runTime + numPlaying
        if replayBuffer is not None:
            asBuffer(replayBuffer).finishEpisodes()
            if self.afterEpisode and type(replayBuffer) is not FillOnly:
                self.afterEpisode(replayBuffer, runTime)
        rewards = np.array([outcome.rewards for outcome in outcomes]).transpose(2, 0, 1)
        return Episodes([outcome.step for outcome in outcomes], rewards, lengths, numWorlds is not None)


@runtime_checkable
class Finishes(Protocol):
    """A saver that wants to hear of a run's end."""

    def finish(self) -> None: ...


def listSavers(savers: Savers) -> Sequence[Callable[[], Any]]:
    """Accept one saver in place of a list."""
    return [savers] if callable(savers) else savers


class RunAlgorithm:
    """Play `maxEpisode` episodes, `numWorlds` at a time if given, and call each saver after each episode.

    The trajectory holds the latest `keepEpisodes` episodes; None keeps all. `numAgents` is how many agents' returns
    are printed every `printEpsFrequency` episodes. This is the one loop: other ways to collect episodes, such as
    `TakeTurns` and `RestartAtOnce`, stand in the place of `runEpisode`.

    Where `maxSteps` is set, as a run does from its condition, whole batches are played until they reach that.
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
        self.maxSteps: int | None = None

    @property
    def episodesLeft(self) -> float:
        """How many more it may play. Under `maxSteps` that is any number, until it is none."""
        if self.maxSteps:
            return math.inf if self.runTime < self.maxSteps else 0
        return max(self.maxEpisode - self.episode, 0)

    def batches(self, replayBuffer: Any, isEnough: Callable[[], bool] = lambda: False) -> Iterator[Episodes]:
        """Play on from where the counters stand, and pause after each batch: the moment for a checkpoint."""
        while self.episodesLeft and not isEnough():
            numWorlds = self.numWorlds and int(min(self.numWorlds, self.episodesLeft))
            episodes = self.runEpisode(replayBuffer, self.runTime, numWorlds)
            self.runTime += episodes.numSteps
            for _ in episodes.lengths:
                self.episode += 1
                for save in self.saversOf(episodes):
                    save()
            yield episodes
        for save in self.saveModels:
            if isinstance(save, Finishes):
                save.finish()

    def refill(self, replayBuffer: Any) -> int:
        """Play as many steps as the clock shows, or until each buffer is full, and give their number.

        Nothing is learned from them meanwhile, and the counters stay as they are.
        """
        buffers = replayBuffer if isinstance(replayBuffer, list) else [replayBuffer]
        filled, numSteps, full = [FillOnly(buffer) for buffer in buffers], 0, set[str]()
        while numSteps < self.runTime and len(full) < len(buffers):
            numHeld = sum(map(len, buffers))
            played = self.runEpisode(filled if buffers is replayBuffer else filled[0], self.runTime, self.numWorlds)
            if 0 < numHeld == sum(map(len, buffers)):
                full.add(played.label)
            numSteps += played.numSteps
        return numSteps

    def saversOf(self, episodes: Episodes) -> Sequence[Callable[[], Any]]:
        """Name the savers that tick for a batch."""
        return self.saveModels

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
        own: dict[str, Any] = self.runEpisode.getState() if isinstance(self.runEpisode, Stateful) else {}
        return {"episode": self.episode, "runTime": self.runTime, **own}

    def setState(self, state: dict[str, Any]) -> None:
        self.episode, self.runTime = state["episode"], state["runTime"]
        if isinstance(self.runEpisode, Stateful):
            self.runEpisode.setState(state)


def buildEpisode(
    world: World,
    actOneStep: Callable[[Any, int], Any],
    learnFromBuffer: Callable[[Any, int], Any] | None,
    *,
    seesState: bool = False,
    **hooks: Any,
) -> RunEpisode:
    """Wire the usual step and episode around an environment. The `hooks` are `beforeEpisode` and `afterEpisode`.

    With `seesState`, the environment's global state is stored with each step.
    """
    sample, globalState = SampleOneStep(world.transit, world.reward), world.globalState if seesState else None
    step = RunTimeStep(
        actOneStep, sample, learnFromBuffer, world.observe, checkMoves=moveCheck(world), globalState=globalState
    )
    return RunEpisode(world.reset, step, world.maxTimeStep, world.isTerminal, agentStatus=world.agentStatus, **hooks)


def buildLoop(
    world: World,
    actOneStep: Callable[[Any, int], Any],
    learnFromBuffer: Callable[[Any, int], Any] | None,
    maxEpisode: int,
    numWorlds: int = 1,
    **options: Any,
) -> RunAlgorithm:
    """Wire the usual loop around an environment, with `buildEpisode`'s options. One environment goes unbatched, which
    is quicker."""
    runEpisode = buildEpisode(world, actOneStep, learnFromBuffer, **options)
    return RunAlgorithm(runEpisode, maxEpisode, numWorlds=numWorlds if numWorlds > 1 else None)


def joinRecordings(batches: Sequence[Recording]) -> Recording:
    """Put batches together, each padded to the steps of the longest."""
    numSteps = max(batch.rewards.shape[1] for batch in batches)

    def join(part: Callable[[Recording], Array], mode: Any = "constant") -> Array:
        padded = []
        for batch in batches:
            widths = [(0, (numSteps - batch.rewards.shape[1]) * (axis == 1)) for axis in range(part(batch).ndim)]
            padded.append(np.pad(part(batch), widths, mode))
        return np.concatenate(padded)

    actions = [join(lambda batch: batch.actions[agent]) for agent in range(len(batches[0].actions))]  # noqa: B023
    lengths = np.concatenate([batch.lengths for batch in batches])
    notes = [
        {name: join(lambda batch: batch.notes[agent][name]) for name in own}  # noqa: B023
        for agent, own in enumerate(batches[0].notes)
    ]
    states, rewards = join(lambda batch: batch.states, "edge"), join(lambda batch: batch.rewards)
    return Recording(states, actions, rewards, lengths, notes)
