"""A graph problem as an environment."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import numpy as np

from rlcompose.contracts import Array, Described, NamedGenerators, Picks, Recording, World
from rlcompose.environment.graphs import pieces
from rlcompose.environment.graphs.embeddings import EmbedNodes
from rlcompose.environment.graphs.exact import ENUMERATED_NODES
from rlcompose.environment.graphs.judging import BOUND, MEANINGS, MEASURES, Judge, SharedMeasures
from rlcompose.environment.graphs.packing import Packing
from rlcompose.environment.graphs.problems import Problem
from rlcompose.environment.graphs.sources import GraphSource, Stock


def _lotsOf(packing: Packing, recording: Recording) -> Array:
    return np.array([packing.graphOf(start).lot for start in recording.states[:, 0]])


def buildGraphWorld(
    problem: Problem,
    source: GraphSource,
    generators: NamedGenerators,
    embed: EmbedNodes | None = None,
    exactSeconds: float = 10,
    warn: Callable[[str], None] | None = None,
) -> World:
    """Wire a problem on a source's graphs. `warn` hears of the exact solver's progress and failures."""
    packing = Packing(source.maxNodes, source.maxEdges, embed.size if embed else 0)
    judge, resetTo = Judge(problem, packing, exactSeconds, warn), partial(pieces.ResetGraph, problem, packing)
    measure = SharedMeasures(judge)
    names = MEASURES if source.maxNodes <= ENUMERATED_NODES else (BOUND, *MEASURES)  # enumeration always proves
    solvers = {**problem.heuristics, "exact": lambda graph: judge.optimum(graph).nodes}
    return World(
        reset=resetTo(pieces.forTraining(source.draw, generators("reset")), embed),
        transit=pieces.FlagNode(problem, packing),
        reward=pieces.RewardProgress(problem, packing),
        observe=pieces.ObserveGraph(problem, packing),
        isTerminal=pieces.IsSolved(problem, packing),
        maxTimeStep=source.maxNodes,
        actionSpaces=[Picks()],
        teams={"solver": [0]},
        measures={name: Described(partial(measure, name), **MEANINGS[name]) for name in names},
        matchups={"random": {0: pieces.FlagAtRandom(problem, packing)}},
        hindsight={name: partial(judge, solve=solve) for name, solve in solvers.items()},
        heldOut={
            split: resetTo(pieces.forJudging(source.heldOut(split, generators(split))), embed)
            for split in ("validation", "test")
        },
        stretchOf=partial(_lotsOf, packing) if isinstance(source, Stock) else None,
        samplesPolicies=False,
        scene={"kind": "graph", "stepSeconds": 0.5, "problem": problem.name, **asdict(packing)},
    )
