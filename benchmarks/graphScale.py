"""Time solveGraph, from start to exit, on a Barabási–Albert graph of 10,000 nodes with each of some runs."""

import argparse
import tempfile
import time
from pathlib import Path

import networkx as nx
from measuring import ROOT, command, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, default=[ROOT / "trainedModels" / "pretrained" / "cover"])
    parser.add_argument("--nodes", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        nx.write_edgelist(nx.barabasi_albert_graph(arguments.nodes, 4, seed=0), file := Path(folder, "graph.txt"))
        for run in arguments.runs:
            began = time.perf_counter()
            answer = measure(command("exec/solveGraph.py", run, file, "--json"))
            seconds, rival = time.perf_counter() - began, answer["heuristic"]
            values = ", ".join(f"{name} {answer[name]['value']:,}" for name in ("learned", "polished"))
            values += f", {rival['name']} {rival['value']:,}"
            print(f"{run}: {values} in {seconds:.1f} s and {answer['peakGB']:.2f} GB")


if __name__ == "__main__":
    main()
