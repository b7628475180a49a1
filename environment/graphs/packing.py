"""The arrays that hold graphs as states."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlcompose.contracts import Array, State
from rlcompose.environment.graphs.graph import Graph

TRAINING, HELD_OUT, REPEATED = range(3)
"""What a state's graph is for. A small stock of held-out graphs repeats, and each counts only once."""


class Boards(NamedTuple):
    """Unpacked states. Every part has a leading axis of environments, and a padding edge joins node 0 to itself."""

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
        """Give a copy in which some nodes of some environments are flagged."""
        flagged = states.reshape(-1, self.width).copy()
        flagged[worlds, 1 + nodes] = 1
        return flagged.reshape(states.shape)
