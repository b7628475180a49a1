"""Where an episode's graph comes from: a random family, or a stock of the user's own."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias, get_args

import numpy as np

from rlcompose.contracts import Rng
from rlcompose.environment.graphs.graph import Graph
from rlcompose.errors import BadInput

FamilyName: TypeAlias = Literal["barabasiAlbert", "erdosRenyi", "powerlawCluster"]
WeightsName: TypeAlias = Literal["uniform", "signs", "ones"]
PARTS = ("test", "validation", "training")


class GraphSource(Protocol):
    """Graphs for training, and others that training never sees."""

    @property
    def maxNodes(self) -> int: ...

    @property
    def maxEdges(self) -> int: ...

    def draw(self, rng: Rng) -> Graph:
        """Give a training graph."""

    def heldOut(self, split: str, rng: Rng) -> Iterator[Graph]:
        """Give the graphs for "validation" or "test", each once."""


@dataclass(frozen=True)
class Family:
    """networkx's random graphs, of a size drawn evenly from a range, with their nodes shuffled."""

    name: FamilyName = "barabasiAlbert"
    minNodes: int = 15
    maxNodes: int = 20
    weights: WeightsName = "ones"
    edgesPerNode: int = 4
    edgeProbability: float = 0.15
    triangleProbability: float = 0.05

    def __post_init__(self) -> None:
        for name, known in [(self.name, get_args(FamilyName)), (self.weights, get_args(WeightsName))]:
            if name not in known:
                raise BadInput(f"{name!r} is none of {', '.join(known)}")
        if not 1 <= self.minNodes <= self.maxNodes:
            raise BadInput(f"graphs cannot have {self.minNodes} to {self.maxNodes} nodes")
        if self.name != "erdosRenyi" and not 1 <= self.edgesPerNode < self.minNodes:
            raise BadInput(f"edgesPerNode={self.edgesPerNode} must be 1 or more, and below minNodes={self.minNodes}")

    @property
    def maxEdges(self) -> int:
        """The room that a state has. An Erdős–Rényi graph beyond it, over 7 deviations out, is drawn again."""
        if self.name != "erdosRenyi":
            return self.edgesPerNode * (self.maxNodes - self.edgesPerNode)
        mean = self.edgeProbability * (numPairs := math.comb(self.maxNodes, 2))
        return min(math.ceil(mean + 7 * mean**0.5) + 5, numPairs)

    def draw(self, rng: Rng) -> Graph:
        import networkx as nx  # late, to keep --help quick

        size, seed = int(rng.integers(self.minNodes, self.maxNodes + 1)), int(rng.integers(2**63))
        if self.name == "erdosRenyi":
            drawn = nx.fast_gnp_random_graph(size, self.edgeProbability, seed)
        elif self.name == "barabasiAlbert":
            drawn = nx.barabasi_albert_graph(size, self.edgesPerNode, seed)
        else:
            drawn = nx.powerlaw_cluster_graph(size, self.edgesPerNode, self.triangleProbability, seed)
        pairs = rng.permutation(size)[np.array(list(drawn.edges), int)]
        chances = rng.random(len(pairs))
        weights = {"uniform": chances, "signs": np.where(chances < 0.5, -1, 1), "ones": None}[self.weights]
        return Graph.of(size, pairs, weights) if len(pairs) <= self.maxEdges else self.draw(rng)

    def heldOut(self, split: str, rng: Rng) -> Iterator[Graph]:
        return (self.draw(rng) for _ in itertools.count())


def partsByContent(graphs: Sequence[Graph], known: Mapping[Graph, str] | None = None) -> dict[Graph, str]:
    """Give each graph its part by its own lot: a fifth's chance of the test, and as much of validation.

    Graphs keep a part that is `known`. A part that a few graphs leave empty takes one from the largest.
    """
    parts = {graph: PARTS[(graph.lot >= 0.2) + (graph.lot >= 0.4)] for graph in sorted(graphs, key=lambda g: g.lot)}
    free = [graph for graph in parts if graph not in (known or {})]
    parts |= {graph: part for graph, part in (known or {}).items() if graph in parts}
    for part in PARTS:
        sizes = Counter(parts.values())
        if not sizes[part] and (spare := [graph for graph in free if sizes[parts[graph]] > 1]):
            parts[max(spare, key=lambda graph: sizes[parts[graph]])] = part
    return parts


def partsByPlace(graphs: Sequence[Graph]) -> dict[Graph, str]:
    """Give exact fifths by a shuffle of the graphs' places, in which one more graph moves the others."""
    distinct = list(dict.fromkeys(graphs))
    order, fifth = np.random.default_rng(0).permutation(len(distinct)), max(len(distinct) // 5, 1)
    return {distinct[index]: PARTS[min(place // fifth, 2)] for place, index in enumerate(order)}


class Stock:
    """Given graphs, of which some are held out for validation and for the test, alike in every run."""

    def __init__(
        self, graphs: Sequence[Graph], partsOf: Callable[[Sequence[Graph]], Mapping[Graph, str]] = partsByContent
    ) -> None:
        if len(distinct := set(graphs)) < 3:
            raise BadInput(f"training, validation and the test need 3 different graphs or more, not {len(distinct)}")
        parts = partsOf(graphs)
        self.splits = {split: [graph for graph in parts if parts[graph] == split] for split in PARTS}
        if not self.splits["test"]:
            raise BadInput("the run has learned from these graphs, so none is left to test it on; add others")
        self.maxNodes = max(graph.numNodes for graph in distinct)
        self.maxEdges = max(len(graph.edges) for graph in distinct)

    def draw(self, rng: Rng) -> Graph:
        graphs = self.splits["training"] or self.splits["test"]  # an evaluation may have none, and asks only for sizes
        return graphs[rng.integers(len(graphs))]

    def heldOut(self, split: str, rng: Rng) -> Iterator[Graph]:
        return iter(self.splits[split])
