"""Minimum vertex cover and maximum cut as environments, with their heuristics, exact solvers and file readers."""

from rlcompose.environment.graphs.embeddings import EMBEDDINGS, EmbedNodes
from rlcompose.environment.graphs.graph import Graph
from rlcompose.environment.graphs.judging import findOptimum
from rlcompose.environment.graphs.problems import PROBLEMS, MaxCut, VertexCover
from rlcompose.environment.graphs.reading import readGraph
from rlcompose.environment.graphs.solving import solveWith
from rlcompose.environment.graphs.sources import Family, Stock
from rlcompose.environment.graphs.world import buildGraphWorld

__all__ = [
    "EMBEDDINGS",
    "PROBLEMS",
    "EmbedNodes",
    "Family",
    "Graph",
    "MaxCut",
    "Stock",
    "VertexCover",
    "buildGraphWorld",
    "findOptimum",
    "readGraph",
    "solveWith",
]
