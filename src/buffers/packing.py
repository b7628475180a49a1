"""Keeping the pixels of a replay's rows as bytes."""

from collections.abc import Mapping, Sequence

import numpy as np

from rlcompose.buffers.miniBatch import Layout
from rlcompose.contracts import Array, Image, asBytes


def byteColumns(images: Mapping[int, Sequence[Image]], layout: Layout) -> list[slice]:
    """Give the columns of a row, in order, that hold the images which are declared as bytes."""
    starts = (
        (own.start, images.get(agent, ()))
        for name in ("observations", "nextObservations")
        for agent, own in enumerate(layout.columns[name])
    )
    return [slice(at + own.start, at + own.columns.stop) for at, each in starts for own in each if own.isBytes]


class Packing:
    """Turns rows of float32 into rows of bytes and back, where some columns take one byte each and not four.

    Without such columns, rows stay as they are.
    """

    def __init__(self, width: int, small: Sequence[slice] = ()) -> None:
        self._width, self._small, isFloat = width, small, np.ones(width, bool)
        for columns in small:
            isFloat[columns] = False
        self._floats = np.flatnonzero(isFloat)
        self.bytesInRow = width + 3 * len(self._floats)

    def pack(self, rows: Array) -> Array:
        if not self._small:
            return rows
        floats = rows.take(self._floats, axis=1).astype("<f4").view(np.uint8)
        return np.hstack([floats, *(asBytes(rows[:, columns]) for columns in self._small)])

    def unpack(self, packed: Array) -> Array:
        if not self._small:
            return packed
        rows, at = np.empty((len(packed), self._width), np.float32), 4 * len(self._floats)
        rows[:, self._floats] = np.ascontiguousarray(packed[:, :at]).view("<f4")
        for columns in self._small:
            rows[:, columns] = packed[:, at : (at := at + columns.stop - columns.start)]
        return rows
