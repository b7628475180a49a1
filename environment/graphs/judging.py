"""Measuring answers against the optimum. Only held-out graphs are solved exactly, and each only once in a process."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from rlcompose.contracts import Array, Recording
from rlcompose.environment.graphs.graph import Graph
from rlcompose.environment.graphs.packing import HELD_OUT, REPEATED, Packing
from rlcompose.environment.graphs.problems import Problem

MEASURES = ("ratio", "gapPercent", "value", "proven")
BOUND = "ratioLowerBound"
"""The ratio to the best answer that is known. The ratio to the optimum is at least as high."""
MEANINGS: dict[str, dict[str, Any]] = {
    BOUND: {"words": "ratio to the best known answer", "better": "lower"},
    "ratio": {"words": "approximation ratio, 1 at the optimum", "better": "lower", "least": 1},
    "gapPercent": {"words": "gap to the optimum in percent", "better": "lower", "least": 0},
    "value": {"words": "size of the cover or weight of the cut"},
    "proven": {"words": "share of graphs with a proven optimum"},
}
PROGRESS_SECONDS = 5


class Optimum(NamedTuple):
    """The best answer that is known, and whether none can be better."""

    nodes: Array
    value: float
    isProven: bool


@lru_cache(maxsize=20_000)
def findOptimum(problem: Problem, graph: Graph, seconds: float, warn: Callable[[str], None] | None = None) -> Optimum:
    """Solve exactly. Without a proof, give the better of the solver's answer, polished, and the strong heuristic's."""
    nodes, isProven = problem.solve(graph, seconds)
    if not isProven:
        spare = problem.heuristics[problem.strongest](graph)
        found = [spare] if nodes is None else [problem.polish(graph, nodes), spare]
        nodes = max(found, key=lambda own: problem.sign * problem.check(graph, own))
        if warn:
            warn(
                f"warning: no optimum is proven for {graph.numNodes} nodes, so this graph has no ratio, only a {BOUND}"
            )
    assert nodes is not None
    return Optimum(nodes, problem.check(graph, nodes), isProven)


@dataclass(frozen=True)
class Judge:
    """Give the `MEASURES` and the `BOUND` of episodes: of what was played, or of a solver on the same graphs."""

    problem: Problem
    packing: Packing
    exactSeconds: float
    warn: Callable[[str], None] | None = None

    def optimum(self, graph: Graph) -> Optimum:
        """Give a graph's optimum."""
        return findOptimum(self.problem, graph, self.exactSeconds, self.warn)

    def _solveAll(self, graphs: Sequence[Graph]) -> None:
        """Find the optima, and tell how far that has come whenever it has taken a while."""
        began = told = time.monotonic()
        for done, graph in enumerate(graphs, 1):
            self.optimum(graph)
            if self.warn and (now := time.monotonic()) - told >= PROGRESS_SECONDS:
                left, told = (now - began) * (len(graphs) / done - 1), now
                self.warn(f"exact solver: {done} of {len(graphs)} graphs, about {left:,.0f} s left for these")

    def __call__(self, recording: Recording, solve: Callable[[Graph], Array] | None = None) -> dict[str, Array]:
        bounds, values, proven = np.full((3, len(recording.lengths)), np.nan)
        starts = recording.states[:, 0]
        self._solveAll([self.packing.graphOf(start) for start in starts[starts[:, 0] == HELD_OUT]])
        for episode in np.flatnonzero(recording.states[:, 0, 0] != REPEATED):
            graph, purpose = self.packing.graphOf(recording.states[episode, 0]), recording.states[episode, 0, 0]
            order = recording.actions[0][episode, : recording.lengths[episode], 0].astype(int)
            nodes = solve(graph) if solve else self.problem.answer(graph, order[order >= 0])
            values[episode] = self.problem.check(graph, nodes)
            if purpose == HELD_OUT:
                optimum = self.optimum(graph)
                bounds[episode], proven[episode] = self.problem.ratio(values[episode], optimum.value), optimum.isProven
        ratios = np.where(proven == 1, bounds, np.nan)
        return dict(zip((BOUND, *MEASURES), (bounds, ratios, 100 * (ratios - 1), values, proven), strict=True))


class SharedMeasures:
    """The measures one by one, as an environment lists them, from a single judgement of the latest recording."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._latest: tuple[Recording, dict[str, Array]] | None = None

    def __call__(self, name: str, recording: Recording) -> Array:
        if not self._latest or self._latest[0] is not recording:
            self._latest = recording, self._judge(recording)
        return self._latest[1][name]
