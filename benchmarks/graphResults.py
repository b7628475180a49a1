"""Train the runs behind the tables of docs/results.md, and print those tables. Finished runs are used again."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, get_args

import networkx as nx

import rlcompose as rl
from rlcompose.conditions import parseCondition
from rlcompose.dqn.design import ModelName
from rlcompose.environment.graphs import Graph, readGraph, solveWith
from rlcompose.environment.graphs.judging import BOUND
from rlcompose.environment.graphs.problems import PROBLEMS
from rlcompose.exec.experiment import SCRIPTS
from rlcompose.exec.trainGraphDQN import buildWorld, experiment
from rlcompose.loop.evaluation import Evaluate
from rlcompose.run import prepareProcess
from rlcompose.storage.names import nameAfter

SEEDS, NUM_GRAPHS = (0, 1, 2), 100
SIZES = {"cover": ((15, 20), (50, 100)), "cut": ((15, 20),)}
BEST_COVERS = {"myciel3": 6, "myciel4": 12, "queen5_5": 20, "C125.9": 91}
BEST_CUTS = (110, 112, 106, 114, 112, 110, 112, 108, 110, 112)


def trained(out: Path, **settings: Any) -> list[Any]:
    """Give a policy for each seed."""
    runs = [settings | {"seed": seed} for seed in SEEDS]
    folders = [experiment.run(run | {"pictures": False}, out / nameAfter(dict(sorted(run.items())))) for run in runs]
    return [rl.loadPolicies(summary["folder"])[0] for summary in folders]


def ratio(policy: Any, matchup: str = "learned", **settings: Any) -> str:
    """Give the mean ratio on test graphs, as `evaluate RUN key=value --episodes 100` does."""
    condition = experiment.Condition.fromSettings(settings | {"exactSeconds": 600})
    scores = Evaluate(partial(buildWorld, condition), NUM_GRAPHS).scores([policy], matchup)
    return f"{scores['ratio'].mean():.4f}" if scores["proven"].all() else f"at least {scores[BOUND].mean():.4f}"


def _bySeed(policies: list[Any], problem: str, **settings: Any) -> list[str]:
    measure = partial(ratio, problem=problem, **settings)
    return [", ".join(measure(policy, numNodes=size) for policy in policies) for size in SIZES[problem]]


def defaults(problem: str, out: Path) -> Iterator[list[str]]:
    """The default runs, and then the yardsticks."""
    yield [problem, *(f"{low} to {high} nodes" for low, high in SIZES[problem])]
    yield ["learned", *_bySeed(policies := trained(out, problem=problem), problem)]
    for name in [*reversed(list(PROBLEMS[problem].heuristics)), "random"]:
        yield [name, *(ratio(policies[0], name, problem=problem, numNodes=size) for size in SIZES[problem])]


def networks(problem: str, out: Path) -> Iterator[list[str]]:
    """Each network, in runs of half the default length."""
    yield [problem, *(f"{low} to {high} nodes" for low, high in SIZES[problem])]
    for model in get_args(ModelName):
        yield [model, *_bySeed(trained(out, problem=problem, model=model, maxEpisode=320), problem, model=model)]


def public(out: Path, data: Path) -> Iterator[list[str]]:
    """The DIMACS and Ising graphs, solved by the networks alone."""

    def row(name: str, graph: Graph, best: int, problemName: str, *groups: list[Any]) -> list[str]:
        problem = PROBLEMS[problemName]

        def spell(nodes: Any) -> str:
            return f"{problem.check(graph, nodes):g}"

        learned = [", ".join(spell(solveWith(policy.score, problem, graph)) for policy in group) for group in groups]
        return [name, str(best), spell(problem.heuristics[problem.strongest](graph)), *learned]

    yield ["graph", "best known", "heuristic", "defaults", "graphIsing"]
    covers, cuts = trained(out, problem="cover"), trained(out, problem="cut")
    for name, best in BEST_COVERS.items():
        graph = readGraph(data / f"{name}.clq").graph
        if name == "C125.9":
            name, graph = f"{name}, complement", Graph.of(125, nx.complement(nx.Graph(graph.edges.tolist())).edges)
        yield row(name, graph, best, "cover", covers)
    signed = trained(out, **parseCondition(["graphIsing"], SCRIPTS / "conditions"))
    for number, best in enumerate(BEST_CUTS):
        yield row(f"ising{number}", readGraph(data / f"ising{number}.txt").graph, best, "cut", cuts, signed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=["cover", "cut", "coverNetworks", "cutNetworks", "public"])
    parser.add_argument("--data", type=Path, help="for public: the folder of NAME.clq and isingN.txt")
    parser.add_argument("--out", type=Path, default=Path("trainedModels/graphResults"))
    arguments = parser.parse_args()
    if "public" in arguments.tables and not arguments.data:
        parser.error("the table public needs --data")
    prepareProcess(threads=1)
    tables: dict[str, Callable[[Path], Iterator[list[str]]]] = {"public": partial(public, data=arguments.data)}
    for problem in SIZES:
        tables |= {problem: partial(defaults, problem), f"{problem}Networks": partial(networks, problem)}
    for name in arguments.tables:
        for cells in tables[name](arguments.out):
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
