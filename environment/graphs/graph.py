"""An undirected graph as a list of edges, and the arrays that hold graphs as states."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from rlcompose.contracts import Array, State
from rlcompose.errors import BadInput

MAX_NODES = 200_000
TRAINING, HELD_OUT, REPEATED = range(3)
"""What a state's graph is for. A small stock of held-out graphs repeats, and each counts only once."""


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

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)


class Boards(NamedTuple):
    """Unpacked states. Every part has a leading axis of worlds, and a padding edge joins node 0 to itself."""

    isNode: Array
    flags: Array
    sources: Array
    targets: Array
    weights: Array
    embeddings: Array

    @property
    def isEdge(self) -> Array:
        return self.sources != self.targets

    def endFlags(self) -> tuple[Array, Array]:
        """Give the flags of each edge's source and target."""
        worlds = np.arange(len(self.flags))[:, None]
        return self.flags[worlds, self.sources], self.flags[worlds, self.targets]

    def sumIntoNodes(self, forSources: Array, forTargets: Array | None = None) -> Array:
        """Add a number for each edge to both of its ends, or another number to its target."""
        offsets = np.arange(0, self.flags.size, self.flags.shape[1])[:, None]
        ends = ((self.sources, forSources), (self.targets, forSources if forTargets is None else forTargets))
        sums = [np.bincount((nodes + offsets).ravel(), values.ravel(), self.flags.size) for nodes, values in ends]
        return (sums[0] + sums[1]).reshape(self.flags.shape)


@dataclass(frozen=True)
class Packing:
    """A state is [purpose, flags, sources, targets, weights, embeddings], padded. A padding node's flag is −1."""

    maxNodes: int
    maxEdges: int
    embeddingSize: int = 0

    @property
    def width(self) -> int:
        return 1 + self.maxNodes * (1 + self.embeddingSize) + 3 * self.maxEdges

    def _parts(self, states: Array) -> list[Array]:
        edges = 1 + self.maxNodes + self.maxEdges * np.arange(4)
        return np.split(states, [1, *edges], axis=-1)

    def pack(self, graph: Graph, embedding: Array | None = None, purpose: int = TRAINING) -> State:
        """Give the state in which only the nodes with self-loops are flagged."""
        state, numEdges = np.zeros(self.width, np.float32), len(graph.edges)
        head, flags, sources, targets, weights, embeddings = self._parts(state)
        head[0], flags[graph.numNodes :], flags[graph.loops] = purpose, -1, 1
        (sources[:numEdges], targets[:numEdges]), weights[:numEdges] = graph.edges.T, graph.weights
        if embedding is not None:
            embeddings[: embedding.size] = embedding.ravel()
        return state

    def unpack(self, states: State) -> Boards:
        """Take one state, or a batch, apart."""
        _, flags, sources, targets, weights, embeddings = self._parts(states.reshape(-1, self.width))
        embeddings = embeddings.reshape(*flags.shape, self.embeddingSize)
        return Boards(flags >= 0, flags > 0, sources.astype(np.intp), targets.astype(np.intp), weights, embeddings)

    def graphOf(self, start: State) -> Graph:
        """Give back the graph of an episode's first state."""
        boards = self.unpack(start)
        edges = np.stack([boards.sources[boards.isEdge], boards.targets[boards.isEdge]], axis=1)
        weights = boards.weights[boards.isEdge].astype(float)
        return Graph(int(boards.isNode.sum()), edges, weights, np.flatnonzero(boards.flags))

    def withFlags(self, states: State, worlds: Array | int, nodes: Array) -> State:
        """Give a copy in which some nodes of some worlds are flagged."""
        flagged = states.reshape(-1, self.width).copy()
        flagged[worlds, 1 + nodes] = 1
        return flagged.reshape(states.shape)
