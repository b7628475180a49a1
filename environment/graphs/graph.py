"""An undirected graph as a list of edges."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from rlcompose.contracts import Array
from rlcompose.errors import BadInput

MAX_NODES = 200_000


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes numbered from 0, and each edge once."""

    numNodes: int
    edges: Array
    """(edges, 2), without self-loops."""
    weights: Array
    loops: Array = field(default_factory=lambda: np.zeros(0, int))
    """The nodes that have a self-loop."""

    @classmethod
    def of(cls, numNodes: int, pairs: Iterable[Any], weights: Any = None) -> Self:
        """Make a graph of pairs of nodes in either order. A pair that is listed again keeps its first weight."""
        ends = np.array(pairs if isinstance(pairs, np.ndarray) else list(pairs), int)
        if ends.size and ends.shape[1:] != (2,):
            raise BadInput("each edge must be a pair of nodes; give the weights apart")
        ends = np.sort(ends.reshape(-1, 2), axis=1)
        if len(strays := ends[(ends < 0) | (ends >= numNodes)]):
            raise BadInput(f"an edge ends at node {strays[0]}, and the nodes are 0 to {numNodes - 1}")
        weights = np.ones(len(ends)) if weights is None else np.asarray(weights, float)
        if weights.shape != (len(ends),) or not np.isfinite(weights).all():
            raise BadInput(f"{len(ends)} edges need {len(ends)} finite weights")
        first = np.unique(ends[:, 0] * numNodes + ends[:, 1], return_index=True)[1]
        isLoop = ends[first, 0] == ends[first, 1]
        return cls(numNodes, ends[first[~isLoop]], weights[first[~isLoop]], ends[first[isLoop], 0])

    @cached_property
    def adjacency(self) -> Any:
        """The symmetric matrix of weights, as a SciPy CSR array."""
        from scipy.sparse import csr_array  # late, to keep start-up short

        both = np.concatenate([self.edges, self.edges[:, ::-1]])
        return csr_array((np.tile(self.weights, 2), tuple(both.T)), shape=(self.numNodes,) * 2)

    def neighbours(self, node: int) -> tuple[Array, Array]:
        """Give a node's neighbours, and the weights of its edges to them."""
        row = slice(*self.adjacency.indptr[node : node + 2])
        return self.adjacency.indices[row], self.adjacency.data[row]

    @cached_property
    def _content(self) -> tuple[Any, ...]:
        return self.numNodes, self.edges.tobytes(), self.weights.tobytes(), self.loops.tobytes()

    @cached_property
    def lot(self) -> float:
        """A number from 0 to 1 that is as good as random, and is the same for this graph anywhere."""
        numbers = np.concatenate([[self.numNodes, len(self.edges)], self.edges.ravel(), self.weights, self.loops])
        return int(hashlib.sha256((numbers + 0.0).astype("<f8").tobytes()).hexdigest()[:12], 16) / 16**12

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)
