"""Steps in the order of their episodes, and runs of them for networks that remember."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlcompose.buffers.before import BeforeBuffer
from rlcompose.buffers.miniBatch import Layout, MiniBatch
from rlcompose.buffers.rollouts import Rollout
from rlcompose.contracts import Array, Experience


class LastEpisodes:
    """A buffer that holds the last batch of episodes, each one's rows in order, with their `lengths`."""

    def __init__(self) -> None:
        self._rollout, self._rows = Rollout(), MiniBatch(np.empty((0, 0)), Layout((), ()))
        self.lengths = np.zeros(0, int)

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, experience: Experience) -> None:
        self._rollout.add(experience)

    def finishEpisodes(self) -> None:
        steps = self._rollout.take()
        seen, done, seenNext = (
            [own.swapaxes(0, 1).reshape(-1, own.shape[2]) for own in field]
            for field in (steps.observations, steps.actions, steps.nextObservations)
        )
        rewards, discounts, present = (
            np.ma.filled(field, 0).transpose(1, 2, 0).reshape(len(done), -1)
            for field in (steps.rewards, steps.discounts, steps.present)
        )
        self._rows = MiniBatch.ofExperience(Experience(seen, done, rewards, seenNext, discounts, present))
        self.lengths = steps.present.any(axis=1).sum(axis=0)

    def take(self, places: Array) -> MiniBatch:
        return MiniBatch(self._rows.table.take(places, axis=0), self._rows.layout)

    def getState(self) -> list[Any]:
        """Give nothing: the episodes are used as soon as they end."""
        return []

    def setState(self, state: list[Any]) -> None:
        """Take nothing."""


@dataclass(frozen=True)
class CutIntoRuns:
    """Cut episodes into runs of equal length, in which each step counts just once.

    An episode of up to twice `numSteps` is one run. In a longer one, `numSteps` count in each run, after as many
    in which the memory warms up. Rows that do not count have nobody present. Rows may span `nStep` steps.
    """

    numSteps: int
    maxTimeStep: int
    nStep: int = 1

    @property
    def numCounted(self) -> int:
        return self.maxTimeStep if self.maxTimeStep <= 2 * self.numSteps else self.numSteps

    @property
    def length(self) -> int:
        return min(self.maxTimeStep, 2 * self.numSteps + self.nStep - 1)

    def fittedTo(self, longest: int) -> "CutIntoRuns":
        """Give the cut for episodes that turned out no longer than this. Its runs are these, less their padding."""
        rounded = longest if longest <= 8 else 1 << (longest - 1).bit_length()  # each length is traced anew
        return replace(self, maxTimeStep=rounded) if 0 < rounded < self.numCounted else self

    def trim(self, runs: MiniBatch) -> MiniBatch:
        """Shorten runs that have more padding than this cut gives them."""
        table = runs.table.reshape(-1, runs.layout.runLength, runs.layout.width)[:, : self.length]
        return MiniBatch(table.reshape(-1, table.shape[2]), replace(runs.layout, runLength=self.length), runs.places)

    def places(self, lengths: Array) -> tuple[Array, Array]:
        """Give, as (runs, length), each row's place among the episodes' rows, and whether it counts."""
        episodes, numbers = np.nonzero(np.arange(0, self.maxTimeStep, self.numCounted) < lengths[:, None])
        first, length = numbers[:, None] * self.numCounted, lengths[episodes, None]
        times = np.maximum(first - self.numSteps, 0) + np.arange(self.length)
        counts = (times >= first) & (times < np.minimum(first + self.numCounted, length))
        return (np.cumsum(lengths) - lengths)[episodes, None] + np.minimum(times, length - 1), counts

    def __call__(self, rows: MiniBatch, lengths: Array) -> MiniBatch:
        """Give the runs one after the other. Their field `spans` tells how many steps on a next observation lies."""
        places, counts = self.places(lengths)
        present, spans = np.hstack(rows.present), np.ones(len(rows))
        goesOn = np.append((present[1:] == present[:-1]).all(axis=1), False)
        goesOn[np.cumsum(lengths) - 1] = False
        for _ in range(self.nStep - 1):
            spans = 1 + goesOn * np.roll(spans, -1)
        runs = MiniBatch(rows.table.take(places.ravel(), axis=0), replace(rows.layout, runLength=self.length))
        counted = counts.reshape(-1, 1)
        spans = np.where(counts, spans[places], 1).ravel()
        return runs.replace(present=[own * counted for own in runs.present], spans=[spans] * len(runs.present))


class ReplayOfRuns(BeforeBuffer):
    """Stands before a replay, and stores each run as one of its rows, which is drawn and given priority whole."""

    def __init__(self, buffer: Any, cut: CutIntoRuns) -> None:
        self.buffer, self.cut, self._episodes = buffer, cut, LastEpisodes()
        self._layout, self._longest = Layout((), ()), 0

    @property
    def fitted(self) -> CutIntoRuns:
        """The cut of the runs that are taken, which suits the longest episode so far."""
        return self.cut.fittedTo(self._longest)

    def columnsInRun(self, find: Callable[[Layout], Sequence[slice]]) -> list[slice]:
        """Give the columns of a stored run that hold what `find` picks in each of its steps."""
        starts = range(0, self.cut.length * self._layout.width, self._layout.width)
        return [slice(start + own.start, start + own.stop) for start in starts for own in find(self._layout)]

    def add(self, experience: Experience) -> None:
        self._episodes.add(experience)

    def finishEpisodes(self) -> None:
        self._episodes.finishEpisodes()
        runs = self.cut(self._episodes.take(np.arange(len(self._episodes))), self._episodes.lengths)
        self._layout, flat = runs.layout, runs.table.reshape(-1, self.cut.length * runs.layout.width)
        ones, self._longest = np.ones((1, len(flat))), max(self._longest, int(self._episodes.lengths.max()))
        self.buffer.add(Experience([flat[:, :0]], [flat], ones, [flat[:, :0]], ones, ones))  # the run is its action
        self.buffer.finishEpisodes()

    def take(self, places: Array) -> MiniBatch:
        if not len(taken := self.buffer.take(places)):
            return taken
        return self.fitted.trim(MiniBatch(taken.actions[0].reshape(-1, self._layout.width), self._layout, places))

    def getState(self) -> dict[str, Any]:
        sizes = [list(self._layout.observationSizes), list(self._layout.actionSizes)]
        return {"buffer": self.buffer.getState(), "sizes": sizes, "longest": self._longest}

    def setState(self, state: dict[str, Any]) -> None:
        (seen, done), self._longest = map(tuple, state["sizes"]), state.get("longest", self.cut.maxTimeStep)
        self._layout = Layout(seen, done, (("spans", (1,) * len(done)),), runLength=self.cut.length)
        self.buffer.setState(state["buffer"])


@dataclass(frozen=True)
class FillWithRuns:
    """Draw again where the runs have turned out short, so that a minibatch counts as many steps as it was meant to."""

    sample: Callable[[Any], MiniBatch]
    replay: ReplayOfRuns

    def __call__(self, buffer: Any) -> MiniBatch:
        drawn = [self.sample(buffer) for _ in range(self.replay.cut.numCounted // self.replay.fitted.numCounted)]
        if len(drawn) == 1 or not len(drawn[0]):
            return drawn[0]
        places = np.concatenate([np.asarray(batch.places) for batch in drawn])
        return MiniBatch(np.concatenate([batch.table for batch in drawn]), drawn[0].layout, places)
