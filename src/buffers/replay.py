"""The replay: a ring of float32 rows, each holding one step of every agent."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from rlcompose.buffers.miniBatch import Layout, MiniBatch, Row, asMiniBatch
from rlcompose.buffers.packing import Packing
from rlcompose.contracts import Array, Experience, Rng
from rlcompose.errors import BadInput
from rlcompose.process.memory import checkFitsInMemory
from rlcompose.state import GrowingRows

_BLOCK_BYTES = 32_000_000
FindBytes: TypeAlias = Callable[[Layout], Sequence[slice]]
"""Gives the columns of a row that hold whole numbers from 0 to 255."""


class ReplayBuffer(Sequence[Row]):
    """The latest `bufferSize` steps. It learns its layout from the first that it is given."""

    def __init__(self, bufferSize: float, findBytes: FindBytes | None = None) -> None:
        if bufferSize < 1 or bufferSize != int(bufferSize):
            raise BadInput(f"bufferSize must be a whole number of at least 1, not {bufferSize}")
        self.maxlen = int(bufferSize)
        self.numWritten = 0
        self._layout, self._findBytes, self._packing = Layout((), ()), findBytes, Packing(0)
        self._table = np.empty((0, 0), np.float32)

    def __len__(self) -> int:
        return min(self.numWritten, self.maxlen)

    def __getitem__(self, index: Any) -> Any:
        """Give a row, or for a slice a list of them; row 0 is the oldest."""
        chosen = range(self.numWritten - len(self), self.numWritten)[index]
        rows = list(self.take(np.atleast_1d(np.array(chosen, int)) % self.maxlen))
        return rows if isinstance(index, slice) else rows[0]

    def add(self, experience: Experience) -> None:
        """Store one step of each environment that was still playing."""
        self._write(MiniBatch.ofExperience(experience))

    def finishEpisodes(self) -> None:
        """Take no notice: each row stands alone."""

    def restart(self, worlds: Array) -> None:
        """Nor of some environments that begin new episodes while the others go on."""

    def append(self, row: Sequence[Any]) -> None:
        """Store one (observation, action, reward, nextObservation), as a deque would."""
        self._write(asMiniBatch([row]))

    def take(self, places: Array) -> MiniBatch:
        """Gather the rows at some places in the ring; or, if all are negative, those that were written so many ago."""
        if len(places) and places[0] < 0:
            places = (self.numWritten + places) % self.maxlen
        return MiniBatch(self._packing.unpack(self._table.take(places, axis=0)), self._layout, places)

    def _begin(self, layout: Layout) -> None:
        self._layout, self._packing = layout, Packing(layout.width, self._findBytes(layout) if self._findBytes else ())
        what = f"a replay of {self.maxlen:,} steps"
        checkFitsInMemory(self.maxlen * self._packing.bytesInRow, what, "lower bufferSize")
        row = self._packing.pack(np.zeros((1, layout.width), np.float32))
        self._table = np.empty((self.maxlen, row.size), row.dtype)

    def _write(self, rows: MiniBatch) -> None:
        if not self._table.size:
            self._begin(rows.layout)
        if rows.layout is not self._layout and rows.layout != self._layout:
            raise BadInput(f"the replay holds steps of {self._layout}, and was given one of {rows.layout}")
        self._append(self._packing.pack(rows.table))

    def _append(self, table: Array) -> None:
        while len(table):
            place = self.numWritten % self.maxlen
            fitting, table = table[: self.maxlen - place], table[self.maxlen - place :]
            self._table[place : place + len(fitting)] = fitting
            self.numWritten += len(fitting)

    def _read(self, start: int) -> Iterator[Array]:
        while start < self.numWritten:
            place = start % self.maxlen
            block = self._table[place : place + min(self.numWritten - start, _BLOCK_BYTES // self._table[0].nbytes + 1)]
            yield block
            start += len(block)

    def getState(self) -> dict[str, Any]:
        return {
            "observationSizes": list(self._layout.observationSizes),
            "actionSizes": list(self._layout.actionSizes),
            "rows": GrowingRows(self.numWritten - len(self), self.numWritten, self._read),
        }

    def setState(self, state: dict[str, Any]) -> None:
        layout, rows = Layout(tuple(state["observationSizes"]), tuple(state["actionSizes"])), state["rows"]
        self.numWritten = rows.first
        for block in rows.read(rows.first):
            if not self._table.size:
                self._begin(layout)
            self._append(block)


def getBuffer(bufferSize: float, findBytes: FindBytes | None = None) -> ReplayBuffer:
    """Make an empty replay."""
    return ReplayBuffer(bufferSize, findBytes)


@dataclass(frozen=True)
class _PlainRows:
    rows: Any

    def add(self, experience: Experience) -> None:
        self.rows.extend(MiniBatch.ofExperience(experience))

    def finishEpisodes(self) -> None:
        """Take no notice: each row stands alone."""

    def take(self, places: Array) -> MiniBatch:
        return asMiniBatch(self.rows[place] for place in places)


def asBuffer(buffer: Any) -> Any:
    """Let a plain deque or list stand for a replay."""
    return buffer if hasattr(buffer, "add") else _PlainRows(buffer)


@dataclass(frozen=True)
class SampleFromMemory:
    """Draw a minibatch uniformly, with replacement. An empty replay gives an empty one."""

    minibatchSize: int
    rng: Rng = field(default_factory=np.random.default_rng, kw_only=True)

    def __call__(self, buffer: Any) -> MiniBatch:
        numHeld = len(buffer)
        places = (self.rng.random(numHeld and self.minibatchSize) * numHeld).astype(np.intp)  # quicker than integers()
        return asBuffer(buffer).take(places)
