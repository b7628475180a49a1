"""Maps: which cells border which."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlcompose.contracts import Array
from rlcompose.errors import BadInput


@dataclass(frozen=True, eq=False)
class CityMap:
    """An adjacency list: `neighbours[cell]` has the cells one hop from it. A street may be one-way."""

    neighbours: Sequence[Sequence[int]]
    centres: Sequence[Sequence[float]] | None = None
    """Of hexagons one unit across, where the map is a grid. Pictures lay any other map out themselves."""
    names: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if not len(self.neighbours):
            raise BadInput("a map needs at least one cell")
        for cell, others in enumerate(self.neighbours):
            if strays := [other for other in others if not 0 <= other < self.numCells]:
                raise BadInput(f"cell {cell} borders cell {strays[0]}, and the cells are 0 to {self.numCells - 1}")
            if cell in others or len(set(others)) < len(others):
                raise BadInput(f"cell {cell} lists itself, or a cell twice, among its neighbours {list(others)}")

    @property
    def numCells(self) -> int:
        return len(self.neighbours)

    @cached_property
    def streets(self) -> Array:
        """(streets, 2): each cell with each of its neighbours."""
        pairs = [(cell, other) for cell, others in enumerate(self.neighbours) for other in others]
        return np.array(pairs, int).reshape(-1, 2)

    @cached_property
    def hops(self) -> Array:
        """(cells, cells): the ring of the first cell in which the second lies; infinite where no street leads."""
        from scipy.sparse.csgraph import shortest_path  # late, to keep start-up short

        borders = np.zeros((self.numCells, self.numCells))
        borders[tuple(self.streets.T)] = 1
        return shortest_path(borders, unweighted=True)

    def meanOverRings(self, first: int, last: int) -> Array:
        """Give weights, (cells, cells), whose rows average all cells of rings `first` to `last`; zeros if none."""
        within = (first <= self.hops) & (self.hops <= last)
        return within / np.maximum(within.sum(axis=1, keepdims=True), 1)


def hexagonalMap(side: int) -> CityMap:
    """Build a grid of side × side hexagons without wrap-around, numbered row by row from the top left."""
    rows, columns = np.divmod(np.arange(side * side), side)
    centres = np.stack([columns + rows % 2 / 2, -rows * 3**0.5 / 2], axis=1)
    borders = np.isclose(np.linalg.norm(centres[:, None] - centres, axis=-1), 1)
    return CityMap([np.flatnonzero(row).tolist() for row in borders], centres.round(4).tolist())
