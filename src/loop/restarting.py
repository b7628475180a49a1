"""Starting an environment again as soon as it ends. A batch is then the next episodes to end."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from rlcompose.buffers.before import BeforeBuffer
from rlcompose.buffers.miniBatch import perAgent
from rlcompose.buffers.runs import ReplayOfRuns
from rlcompose.contracts import Array, Recording, World
from rlcompose.loop.episodes import Episodes, RunEpisode
from rlcompose.loop.steps import readOnly


@dataclass
class _Episode:
    states: list[Array]
    actions: list[Array] = field(default_factory=list)
    """All agents' joined, for each step."""
    rewards: list[Array] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class _Ended(Episodes):
    played: Recording
    numPlayed: int

    @property
    def numSteps(self) -> int:
        return self.numPlayed

    def recording(self) -> Recording:
        return self.played


@runtime_checkable
class Restartable(Protocol):
    """A buffer that can hear of some environments that begin new episodes while the others go on."""

    def restart(self, worlds: Array, /) -> None: ...


def canRestart(buffer: object) -> bool:
    """Tell whether a buffer is `Restartable`, and so is any that it stands before."""
    if isinstance(buffer, ReplayOfRuns):
        return False
    return canRestart(buffer.buffer) if isinstance(buffer, BeforeBuffer) else isinstance(buffer, Restartable)


class RestartAtOnce:
    """A loop's `runEpisode` for an environment that has `restarts`, and a buffer with `restart(worlds)`.

    Its state holds the episodes under way, which a resume plays again up to where they were. With `pauseEvery`, a
    batch ends whenever the clock passes a multiple of that, and holds whichever episodes have ended, perhaps none.
    """

    def __init__(self, runEpisode: RunEpisode, world: World, numWorlds: int, pauseEvery: int | None = None) -> None:
        self._pauseEvery = pauseEvery
        self._runEpisode, self._world, self._all = runEpisode, world, np.ones(numWorlds, bool)
        self._restarts: Any = world.restarts
        self._underWay, self._ended = list[_Episode](), list[_Episode]()
        self._state: Any = None
        self._seen: Any = None

    def _recordingOf(self, episodes: Sequence[_Episode]) -> Recording:
        lengths, spaces = np.array([len(own.actions) for own in episodes], int), self._world.actionSpaces
        edges, longest = np.cumsum([len(space.low) for space in spaces]), lengths.max(initial=0)
        actions, rewards = (np.zeros((len(episodes), longest, size)) for size in (edges[-1], len(spaces)))
        for index, (own, length) in enumerate(zip(episodes, lengths, strict=True)):
            if length:
                actions[index, :length], rewards[index, :length] = own.actions, own.rewards
        states = np.array([own.states + own.states[-1:] * (longest + 1 - len(own.states)) for own in episodes])
        return Recording(states, np.split(actions, edges[:-1], axis=2), rewards, lengths)

    def _step(self, buffer: Any, runTime: int) -> None:
        world = self._world
        outcome = self._runEpisode.step(self._state, buffer, runTime, self._all, self._seen)
        self._state, self._seen = outcome.step.nextState, outcome.nextObservation
        actions = np.concatenate(perAgent(outcome.step.action, True), axis=1)
        for own, state, action, rewards in zip(self._underWay, self._state, actions, outcome.rewards.T, strict=True):
            own.states.append(state)
            own.actions.append(action)
            own.rewards.append(rewards)
        hasEnded = ~outcome.goesOn | [len(own.actions) == world.maxTimeStep for own in self._underWay]
        if hasEnded.any():
            buffer.finishEpisodes() if hasEnded.all() else buffer.restart(hasEnded)
            self._state, self._seen = readOnly(self._restarts.begin(self._state, hasEnded)), None
            for place in np.flatnonzero(hasEnded):
                self._ended.append(self._underWay[place])
                self._underWay[place] = _Episode([self._state[place]])

    def __call__(self, replayBuffer: Any, runTime: int, numWorlds: int | None) -> Episodes:
        if self._state is None:
            revived = self._underWay and self._restarts.revive(self._recordingOf(self._underWay))
            self._state = readOnly(revived if self._underWay else self._world.reset(len(self._all)))
            self._underWay = self._underWay or [_Episode([state]) for state in self._state]
        numPlayed, count = 0, numWorlds or 1
        due = self._pauseEvery and self._pauseEvery - runTime % self._pauseEvery
        while numPlayed < due if due else len(self._ended) < count:
            self._step(replayBuffer, runTime + numPlayed)
            numPlayed += len(self._all)
        count = len(self._ended) if due else count
        played, self._ended = self._recordingOf(self._ended[:count]), self._ended[count:]
        return _Ended((), played.rewards, played.lengths, True, played=played, numPlayed=numPlayed)

    def getState(self) -> dict[str, Any]:
        episodes = {"underWay": self._underWay, "ended": self._ended}
        return {name: [list(map(np.array, vars(own).values())) for own in each] for name, each in episodes.items()}

    def setState(self, state: dict[str, Any]) -> None:
        self._underWay, self._ended = (
            [_Episode(*map(list, own)) for own in state[name]] for name in ("underWay", "ended")
        )
        self._state = self._seen = None
