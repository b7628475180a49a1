"""The replay: a ring of float32 rows, each holding one step of every agent."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from rlcompose.contracts import Array, Rng
from rlcompose.errors import BadInput, NonFinite
from rlcompose.process.memory import checkFitsInMemory
from rlcompose.state import GrowingRows

_BLOCK_BYTES = 32_000_000


class Experience(NamedTuple):
    """What one step of a batch of worlds leaves to learn from. One world is a batch of one here."""

    observations: Sequence[Array]
    """For each agent, (worlds, size); so are `actions` and `nextObservations`."""
    actions: Sequence[Array]
    rewards: Array
    """(agents, worlds); so are `discounts` and `present`."""
    nextObservations: Sequence[Array]
    discounts: Array
    """0 where the step is the agent's last and nothing follows it, else 1. A time limit keeps 1."""
    present: Array
    """False for an agent that had left before the step, and for all agents of a world that had ended."""


def perAgent(value: Any, isBatch: bool = False) -> list[Array]:
    """List observations or actions as a (worlds, size) array for each agent; a lone agent's may come bare."""
    if not isinstance(value, list | tuple):
        value = np.asarray(value)
    isListed = getattr(value, "ndim", 1) and np.asarray(value[0]).ndim > isBatch
    return [np.asarray(entry).reshape(len(entry) if isBatch else 1, -1) for entry in (value if isListed else [value])]


@dataclass(frozen=True)
class Layout:
    """How many numbers each agent has in each field of a row."""

    observationSizes: tuple[int, ...]
    actionSizes: tuple[int, ...]

    @cached_property
    def columns(self) -> dict[str, list[slice]]:
        """Each agent's columns in each field of `Experience`."""
        single = (1,) * len(self.actionSizes)
        fields = (self.observationSizes, self.actionSizes, single, self.observationSizes, single, single)
        edges = itertools.pairwise(itertools.accumulate(itertools.chain(*fields), initial=0))
        return {
            name: [slice(*next(edges)) for _ in sizes] for name, sizes in zip(Experience._fields, fields, strict=True)
        }

    @property
    def width(self) -> int:
        return self.columns["present"][-1].stop


_layoutOf = cache(Layout)


class Row(tuple[Any, ...]):
    """One stored step. It unpacks as (observation, action, reward, nextObservation); a lone agent's come bare."""

    values: Array
    layout: Layout

    @classmethod
    def of(cls, values: Array, layout: Layout) -> Self:
        fields: list[Any] = [[values[columns] for columns in layout.columns[name]] for name in Experience._fields[:4]]
        fields[2] = np.concatenate(fields[2])
        row = cls(fields if len(layout.actionSizes) > 1 else [entries[0] for entries in fields])
        row.values, row.layout = values, layout
        return row

    @property
    def discounts(self) -> Array:
        """For each agent, 0 if nothing follows this step, else 1."""
        return np.concatenate([self.values[columns] for columns in self.layout.columns["discounts"]])


class MiniBatch:
    """Rows of the replay as one table, an array or a tensor. Each field is a list with (rows, size) for each agent."""

    def __init__(self, table: Any, layout: Layout) -> None:
        self.table, self.layout = table, layout

    def _field(self, name: str) -> list[Any]:
        return [self.table[:, columns] for columns in self.layout.columns[name]]

    observations = cached_property(lambda self: self._field("observations"))
    actions = cached_property(lambda self: self._field("actions"))
    rewards = cached_property(lambda self: self._field("rewards"))
    nextObservations = cached_property(lambda self: self._field("nextObservations"))
    discounts = cached_property(lambda self: self._field("discounts"))
    present = cached_property(lambda self: self._field("present"))

    def __len__(self) -> int:
        return self.table.shape[0]

    def __getitem__(self, index: int) -> Row:
        return Row.of(np.asarray(self.table[index]), self.layout)

    def __iter__(self) -> Iterator[Row]:
        return (Row.of(values, self.layout) for values in np.asarray(self.table))

    @classmethod
    def ofExperience(cls, experience: Experience) -> Self:
        """Pack the worlds that were still playing."""
        observations, actions, rewards, nextObservations, discounts, present = experience
        layout = _layoutOf(tuple([seen.shape[1] for seen in observations]), tuple([done.shape[1] for done in actions]))
        if len(rewards) != len(actions):
            raise BadInput(f"the reward has {len(rewards)} entries, but {len(actions)} agents act")
        parts = [*observations, *actions, rewards.T, *nextObservations, discounts.T, present.T]
        table = np.concatenate(parts, axis=1, dtype=np.float32)
        if np.count_nonzero(np.isfinite(table)) < table.size:
            names = [
                name for name, where in layout.columns.items() if not np.isfinite(table[:, : where[-1].stop]).all()
            ]
            raise NonFinite(f"the {names[0]} are not finite")
        return cls(table if np.count_nonzero(present) == present.size else table[present.any(axis=0)], layout)


def _asRow(row: Sequence[Any]) -> Row:
    if isinstance(row, Row):
        return row
    observation, action, reward, nextObservation = row
    rewards = np.reshape(reward, (-1, 1))
    ones = np.ones(rewards.shape)
    experience = Experience(perAgent(observation), perAgent(action), rewards, perAgent(nextObservation), ones, ones)
    return next(iter(MiniBatch.ofExperience(experience)))


def asMiniBatch(rows: MiniBatch | Iterable[Sequence[Any]]) -> MiniBatch:
    """Pack rows, such as a plain deque holds. A plain tuple of four counts as a step that is not terminal."""
    if isinstance(rows, MiniBatch):
        return rows
    packed = [_asRow(row) for row in rows]
    return MiniBatch(np.array([row.values for row in packed]), packed[0].layout)


class ReplayBuffer(Sequence[Row]):
    """The latest `bufferSize` steps. It learns its layout from the first that it is given."""

    def __init__(self, bufferSize: float) -> None:
        if bufferSize < 1 or bufferSize != int(bufferSize):
            raise BadInput(f"bufferSize must be a whole number of at least 1, not {bufferSize}")
        self.maxlen = int(bufferSize)
        self._count = 0
        self._layout = Layout((), ())
        self._table = np.empty((0, 0), np.float32)

    def __len__(self) -> int:
        return min(self._count, self.maxlen)

    def __getitem__(self, index: Any) -> Any:
        """Give a row, or for a slice a list of them; row 0 is the oldest."""
        chosen = range(self._count - len(self), self._count)[index]
        rows = list(self.take(np.atleast_1d(np.array(chosen, int)) % self.maxlen))
        return rows if isinstance(index, slice) else rows[0]

    def add(self, experience: Experience) -> None:
        """Store one step of each world that was still playing."""
        self._write(MiniBatch.ofExperience(experience))

    def append(self, row: Sequence[Any]) -> None:
        """Store one (observation, action, reward, nextObservation), as a deque would."""
        self._write(asMiniBatch([row]))

    def take(self, places: Array) -> MiniBatch:
        """Gather the rows at some places in the ring."""
        return MiniBatch(self._table.take(places, axis=0), self._layout)

    def _write(self, rows: MiniBatch) -> None:
        if not self._table.size:
            what = f"a replay of {self.maxlen:,} steps"
            checkFitsInMemory(4 * self.maxlen * rows.layout.width, what, "lower bufferSize")
            self._layout, self._table = rows.layout, np.empty((self.maxlen, rows.layout.width), np.float32)
        if rows.layout is not self._layout and rows.layout != self._layout:
            raise BadInput(f"the replay holds steps of {self._layout}, and was given one of {rows.layout}")
        table = rows.table
        while len(table):
            place = self._count % self.maxlen
            fitting, table = table[: self.maxlen - place], table[self.maxlen - place :]
            self._table[place : place + len(fitting)] = fitting
            self._count += len(fitting)

    def _read(self, start: int) -> Iterator[Array]:
        while start < self._count:
            place = start % self.maxlen
            block = self._table[place : place + min(self._count - start, _BLOCK_BYTES // self._table[0].nbytes + 1)]
            yield block
            start += len(block)

    def getState(self) -> dict[str, Any]:
        return {
            "observationSizes": self._layout.observationSizes,
            "actionSizes": self._layout.actionSizes,
            "rows": GrowingRows(self._count - len(self), self._count, self._read),
        }

    def setState(self, state: dict[str, Any]) -> None:
        layout, rows = Layout(tuple(state["observationSizes"]), tuple(state["actionSizes"])), state["rows"]
        self._count = rows.first
        for block in rows.read(rows.first):
            self._write(MiniBatch(block, layout))


def getBuffer(bufferSize: float) -> ReplayBuffer:
    """Make an empty replay."""
    return ReplayBuffer(bufferSize)


def store(buffer: Any, experience: Experience) -> None:
    """Hand a step to a buffer that has `add`, or append its rows to a plain deque."""
    if hasattr(buffer, "add"):
        buffer.add(experience)
    else:
        buffer.extend(MiniBatch.ofExperience(experience))


@dataclass(frozen=True)
class SampleFromMemory:
    """Draw a minibatch uniformly, with replacement. An empty replay gives an empty one."""

    minibatchSize: int
    rng: Rng = field(default_factory=np.random.default_rng, kw_only=True)

    def __call__(self, buffer: Sequence[Any]) -> MiniBatch:
        numHeld = len(buffer)
        places = (self.rng.random(numHeld and self.minibatchSize) * numHeld).astype(np.intp)  # quicker than integers()
        return buffer.take(places) if isinstance(buffer, ReplayBuffer) else asMiniBatch(buffer[i] for i in places)
