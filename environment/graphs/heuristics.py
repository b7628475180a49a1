"""The classical heuristics. Each takes a graph and gives the nodes of a cover, or of one side of a cut."""

from collections.abc import Sequence

import numpy as np

from rlcompose.contracts import Array
from rlcompose.environment.graphs.graph import Graph


def _forced(graph: Graph) -> Array:
    isChosen = np.zeros(graph.numNodes, bool)
    isChosen[graph.loops] = True
    return isChosen


def _openEdges(graph: Graph, isChosen: Array) -> tuple[Array, Array]:
    """Give the uncovered edges, and how many each node has."""
    edges = graph.edges[~isChosen[graph.edges].any(axis=1)]
    return edges, np.bincount(edges.ravel(), minlength=graph.numNodes)


def coverAnyEdge(graph: Graph) -> Array:
    """Take both ends of each edge that is still uncovered: at most twice the optimum."""
    isChosen = _forced(graph)
    for source, target in graph.edges.tolist():
        if not (isChosen[source] or isChosen[target]):
            isChosen[source] = isChosen[target] = True
    return np.flatnonzero(isChosen)


def coverBusiestEdge(graph: Graph) -> Array:
    """Take both ends of the uncovered edge with the largest sum of remaining degrees, until none is left."""
    isChosen = _forced(graph)
    while True:
        edges, degrees = _openEdges(graph, isChosen)
        if not len(edges):
            return np.flatnonzero(isChosen)
        isChosen[edges[degrees[edges].sum(axis=1).argmax()]] = True


def coverLargestDegree(graph: Graph) -> Array:
    """Take the node of the largest remaining degree until all is covered, then drop redundant nodes, latest first."""
    isChosen, order = _forced(graph), []
    degrees = _openEdges(graph, isChosen)[1]
    while degrees[node := int(degrees.argmax())] > 0:
        isChosen[node], degrees[node] = True, 0
        degrees[graph.neighbours(node)[0]] -= 1
        order.append(node)
    return withoutNeedless(graph, order[::-1])


def withoutNeedless(graph: Graph, cover: Sequence[int] | Array) -> Array:
    """Drop a cover's nodes in turn, each if all its neighbours are still in it."""
    isForced = _forced(graph)
    isChosen = isForced.copy()
    isChosen[cover] = True
    for node in cover:
        isChosen[node] = isForced[node] or not isChosen[graph.neighbours(node)[0]].all()
    return np.flatnonzero(isChosen)


def cutByLocalSearch(graph: Graph, start: Sequence[int] | Array = ()) -> Array:
    """Begin with the nodes of `start` on one side, and move the node that gains most until none gains."""
    sides = np.where(np.isin(np.arange(graph.numNodes), start), -1.0, 1.0)
    gains = sides * (graph.adjacency @ sides)
    rounding = 1e-12 * np.abs(graph.weights).max(initial=0)
    while gains[node := int(gains.argmax())] > rounding:
        others, weights = graph.neighbours(node)
        gains[others] -= 2 * weights * sides[others] * sides[node]
        sides[node], gains[node] = -sides[node], -gains[node]
    return np.flatnonzero(sides < 0)
