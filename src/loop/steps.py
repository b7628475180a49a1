"""One step, of one environment or a batch of them. One clock, `runTime`, counts the steps of all environments from
0."""

import itertools
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rlcompose.buffers.before import BeforeBuffer
from rlcompose.buffers.miniBatch import perAgent
from rlcompose.buffers.replay import asBuffer
from rlcompose.contracts import Array, Experience, IsTerminal, PerAgent, Prioritised, State, Status, neverTerminal
from rlcompose.errors import BadInput, requireFinite
from rlcompose.loop.adapters import inTurn, withState

_ONE_WORLD = np.ones(1, bool)
MOST_DRAWN = 16
"""The most rounds whose minibatches are drawn before any of them has run."""


class Step(NamedTuple):
    """A step as the pieces gave it."""

    state: State
    action: Any
    reward: Any
    nextState: State


class NotedActions(list[Array]):
    """Each agent's action, with the `notes` that each one's script has made of it."""

    def __init__(self, actions: PerAgent, notes: Sequence[Mapping[str, Array]]) -> None:
        super().__init__(actions)
        self.notes = notes


class Outcome(NamedTuple):
    """A step, what it earned (agents, environments), which environments go on after it, and what the agents see
    next."""

    step: Step
    rewards: Array
    goesOn: Array
    nextObservation: Any


@dataclass(frozen=True)
class SampleOneStep:
    """Move the environment and give (reward, nextState)."""

    transit: Callable[[State, Any], State]
    getReward: Callable[[State, Any, State], Any]

    def __call__(self, state: State, action: Any) -> tuple[Any, State]:
        nextState = readOnly(self.transit(state, action))
        return self.getReward(state, action, nextState), nextState


@dataclass(frozen=True)
class StartLearn:
    """Tell whether a learning round is due at a step."""

    learningStartBufferSize: int
    learnInterval: int

    def __call__(self, runTime: int) -> bool:
        return runTime >= self.learningStartBufferSize and runTime % self.learnInterval == 0


@dataclass
class LearnInRounds:
    """A learner's `learn`: whenever `startLearn(runTime)` says so, draw `numBatches` minibatches for a round.

    `train` is given the minibatches of several rounds. Any errors that it returns go to a prioritised buffer.
    """

    train: Callable[[Sequence[Sequence[Any]]], Sequence[object]]
    sample: Callable[[Any], Any]
    startLearn: Callable[[int], bool]
    numBatches: int = 1

    def __call__(self, replayBuffer: Any, runTime: int) -> None:
        self.inTurn(replayBuffer, [runTime])

    def inTurn(self, replayBuffer: Any, runTimes: Iterable[int]) -> None:
        """Run the rounds that some steps owe."""
        due = sum(map(self.startLearn, runTimes))
        for done in range(0, due, MOST_DRAWN):
            count = min(due - done, MOST_DRAWN)
            rounds = [[self.sample(replayBuffer) for _ in range(self.numBatches)] for _ in range(count)]
            for batch, errors in zip(itertools.chain(*rounds), self.train(rounds), strict=False):
                if (
                    isinstance(errors, np.ndarray)
                    and batch.places is not None
                    and isinstance(replayBuffer, Prioritised)
                ):
                    replayBuffer.hear(batch.places, errors)


class LearnFromBuffer(LearnInRounds):
    """Hand one minibatch to `trainModels` at every `learnInterval`-th step, from the given step on."""

    def __init__(
        self,
        learningStartBufferSize: int,
        sampleFromMemory: Callable[[Any], Any],
        trainModels: Callable[[Any], Any],
        learnInterval: int = 1,
    ) -> None:
        train, startLearn = inTurn(trainModels), StartLearn(learningStartBufferSize, learnInterval)
        super().__init__(lambda rounds: train([batch for (batch,) in rounds]), sampleFromMemory, startLearn)


@dataclass(eq=False)
class FillOnly(BeforeBuffer):
    """Stands for a buffer while steps are stored in it and nothing is learned."""

    buffer: Any


def readOnly(value: Any) -> Any:
    """Give a view of an array, or of each in a list, that cannot be written to."""
    if isinstance(value, np.ndarray):
        (value := value.view()).setflags(write=False)
    elif type(value) is list:
        return [readOnly(entry) for entry in value]
    return value


def explainWriting(error: ValueError) -> ValueError:
    """Turn NumPy's complaint of a read-only array into a refusal that names the piece; leave any other as it is."""
    if isinstance(error, BadInput) or "read-only" not in str(error):
        return error
    frames = traceback.extract_tb(error.__traceback__)
    place = next(frame for frame in reversed(frames) if "numpy" not in Path(frame.filename).parts)
    where = f"{place.name} ({Path(place.filename).name}, line {place.lineno})"
    return BadInput(f"{where} changes the state or another array that it is given; make it work on a copy")


def ofWorld(batch: Any, world: int | slice) -> Any:
    """Pick one environment, or a slice of them, from a batch's array or from each agent's entry."""
    if isinstance(batch, NotedActions):
        notes = [{name: values[world] for name, values in own.items()} for own in batch.notes]
        return NotedActions([entry[world] for entry in batch], notes)
    return batch[world] if isinstance(batch, np.ndarray) else [entry[world] for entry in batch]


def byAgentAndWorld(values: Any, numWorlds: int) -> Array:
    """Spread rewards, terminals or statuses to (agents, environments), whether they come bare, listed or as
    constants."""
    if not isinstance(values, list | tuple):
        if np.ndim(values):
            return np.asarray(values, float).reshape(-1, numWorlds)
        values = [values]
    table = np.empty((len(values), numWorlds))
    for agent, value in enumerate(values):
        table[agent] = value
    return table


def _endsOf(isTerminal: IsTerminal, states: State) -> Any:
    """Ask about a batch. A piece that gives one answer for all environments is asked about each."""
    ends = isTerminal(states)
    if isTerminal is neverTerminal or any(map(np.ndim, ends if isinstance(ends, list | tuple) else [ends])):
        return ends
    return np.array([isTerminal(state) for state in states]).T


@dataclass(frozen=True)
class RunTimeStep:
    """Observe, act, move the environment, store the step and let the learner hear of it.

    An `actOneStep` with the keyword `worldState` is given the state too. What `globalState` gives is stored after the
    agents' observations.
    """

    actOneStep: Callable[..., Any]
    sampleOneStep: Callable[[State, Any], tuple[Any, State]]
    learnFromBuffer: Callable[[Any, int], Any] | None
    observe: Callable[[State], Any] | None = None
    checkMoves: Callable[[State, Any, Array], None] | None = field(default=None, kw_only=True)
    globalState: Callable[[State], Array] | None = field(default=None, kw_only=True)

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
        """`playing` marks a batch's unfinished environments and is None for one environment. Without a buffer nothing
        is learned.

        `observation` is the last step's `nextObservation`, which saves observing each state twice.
        """
        isBatch = playing is not None
        playing = _ONE_WORLD if playing is None else playing
        numWorlds, numPlaying = len(playing), int(np.count_nonzero(playing))

        observation = self._observe(state) if observation is None else observation
        action = readOnly(self._act(observation, runTime, worldState=state))
        if self.checkMoves:
            self.checkMoves(state, action, playing)
        reward, nextState = self.sampleOneStep(state, action)
        rewards = byAgentAndWorld(reward, numWorlds)
        if numPlaying < numWorlds:
            nextState = readOnly(np.where(playing.reshape(-1, *[1] * (np.ndim(state) - 1)), nextState, state))
            rewards = np.where(playing, rewards, 0)
        requireFinite(nextState, "the state is")
        requireFinite(rewards, "the reward is")

        terminal = _endsOf(isTerminal, nextState) if numWorlds > 1 else isTerminal(nextState)
        goesOn = playing if terminal is False else playing & ~byAgentAndWorld(terminal, numWorlds).any(axis=0)
        discounts, present = goesOn[None].repeat(len(rewards), axis=0), playing[None].repeat(len(rewards), axis=0)
        if agentStatus:
            before, after = (byAgentAndWorld(agentStatus(moment), numWorlds) for moment in (state, nextState))
            present &= before == Status.PLAYING
            discounts &= after != Status.TERMINATED
            goesOn = goesOn & (after == Status.PLAYING).any(axis=0)

        nextObservation = self._observe(nextState)
        if replayBuffer is not None:
            seen, seenNext = perAgent(observation, isBatch), perAgent(nextObservation, isBatch)
            if self.globalState:
                seen += [self.globalState(state).reshape(numWorlds, -1)]
                seenNext += [self.globalState(nextState).reshape(numWorlds, -1)]
            experience = Experience(seen, perAgent(action, isBatch), rewards, seenNext, discounts, present)
            asBuffer(replayBuffer).add(experience)
            if self.learnFromBuffer and type(replayBuffer) is not FillOnly:
                self._learn(replayBuffer, range(runTime, runTime + numPlaying))
        return Outcome(Step(state, action, reward, nextState), rewards, goesOn, nextObservation)

    def _observe(self, state: State) -> Any:
        return readOnly(self.observe(state)) if self.observe else state

    @cached_property
    def _act(self) -> Callable[..., Any]:
        return withState(self.actOneStep)

    @cached_property
    def _learn(self) -> Callable[..., None]:
        assert self.learnFromBuffer
        return inTurn(self.learnFromBuffer)
