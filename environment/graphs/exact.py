"""Exact solvers: SciPy's `milp`, and enumeration for the small graphs on which that is far quicker."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, NamedTuple

import numpy as np

from rlcompose.contracts import Array
from rlcompose.environment.graphs.graph import Graph

ENUMERATED_NODES = 22
LARGEST_COST, FINEST_COST = 2**20, 1e-4
"""HiGHS's tolerances are absolute, about 1e-6. Weights are scaled to the first, and told apart down to the second."""


class Found(NamedTuple):
    """A solver's nodes, None if time ran out before it had any, and whether they are proven optimal."""

    nodes: Array | None
    isProven: bool


def _members(bits: int, numNodes: int) -> Array:
    return np.flatnonzero(bits >> np.arange(numNodes) & 1)


def coverByEnumeration(graph: Graph) -> Found:
    """List the independent sets as bit masks; what the largest leaves out is a minimum cover."""
    clashes = np.zeros(graph.numNodes, int)
    np.bitwise_or.at(clashes, graph.edges, 1 << graph.edges[:, ::-1])
    sets = np.zeros(1, int)
    for node in np.setdiff1d(range(graph.numNodes), graph.loops):
        sets = np.concatenate([sets, sets[sets & clashes[node] == 0] | 1 << node])
    return Found(_members(~sets[np.bitwise_count(sets).argmax()], graph.numNodes), True)


def cutByEnumeration(graph: Graph) -> Found:
    """Weigh every cut, doubling the list with each node. The last node stays where it is."""
    weights, size = graph.adjacency.toarray(), 2 ** (graph.numNodes - 1)
    values, gains = np.zeros(size), np.zeros(size)
    for node in range(graph.numNodes - 1):
        gains[0] = weights[node].sum()
        for other in range(node):
            np.subtract(gains[: 2**other], 2 * weights[node, other], out=gains[2**other : 2 ** (other + 1)])
        np.add(values[: 2**node], gains[: 2**node], out=values[2**node : 2 ** (node + 1)])
    return Found(_members(int(values.argmax()), graph.numNodes), True)


def _rows(columns: Array, coefficients: list[int], low: float, high: float, width: int) -> Any:
    """Give a constraint low ≤ coefficients · x[columns] ≤ high for each row of `columns`."""
    from scipy.optimize import LinearConstraint  # late, to keep start-up short
    from scipy.sparse import csr_array

    rows = np.arange(len(columns)).repeat(len(coefficients))
    matrix = csr_array((np.tile(coefficients, len(columns)), (rows, columns.ravel())), shape=(len(columns), width))
    return LinearConstraint(matrix, low, high)


def _interruptibly(work: Callable[[], Any]) -> Any:
    """Do native work on a thread that dies with the process, since Python hears no signal until such work returns."""
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([outcome], timeout=0.1).done:  # a wait without end is deaf on Windows
        pass
    return outcome.result()


def _minimise(costs: Array, constraints: list[Any], ones: Any, numNodes: int, seconds: float) -> tuple[Any, float]:
    """Solve with variables from 0 to 1, of which the first `numNodes` are whole and those at `ones` are 1.

    Give the nodes, if any were found, and the cost that nothing can undercut, if the search came to its end.
    """
    from scipy.optimize import Bounds, milp

    low = np.zeros(len(costs))
    low[ones] = 1
    isWhole, options = np.arange(len(costs)) < numNodes, {"time_limit": seconds, "mip_rel_gap": 0}
    result = _interruptibly(
        lambda: milp(costs, constraints=constraints, integrality=isWhole, bounds=Bounds(low, 1), options=options)
    )
    nodes = None if result.x is None else np.flatnonzero(result.x[:numNodes] > 0.5)
    return nodes, result.mip_dual_bound if result.status == 0 else -np.inf


def coverByMilp(graph: Graph, seconds: float) -> Found:
    """Minimise Σx with x_u + x_v ≥ 1 for each edge."""
    covering = _rows(graph.edges, [1, 1], 1, np.inf, graph.numNodes)
    nodes, bound = _minimise(np.ones(graph.numNodes), [covering], graph.loops, graph.numNodes, seconds)
    return Found(nodes, nodes is not None and bool(len(nodes) < bound + 0.5))


def _finestStep(weights: Array) -> float:
    """Give the common divisor of whole weights, or else the least difference among the weights' sizes and 0."""
    sizes = np.unique(np.abs(np.append(weights, 0)))
    if not (sizes % 1).any():
        return math.gcd(*map(int, sizes)) or 1
    steps = np.diff(sizes)
    return steps[steps > 1e-15 * sizes[1:]].min()  # less than that is rounding


def cutByMilp(graph: Graph, seconds: float) -> Found:
    """Maximise Σw·y with y ≤ x_u + x_v and y ≤ 2 − x_u − x_v, or for a negative weight y ≥ ±(x_u − x_v)."""
    width = graph.numNodes + len(graph.edges)
    columns = np.column_stack([np.arange(graph.numNodes, width), graph.edges])
    gaining, losing = columns[graph.weights > 0], columns[graph.weights < 0]
    constraints = [
        _rows(gaining, [1, -1, -1], -np.inf, 0, width),
        _rows(gaining, [1, 1, 1], -np.inf, 2, width),
        _rows(losing, [1, -1, 1], 0, np.inf, width),
        _rows(losing, [1, 1, -1], 0, np.inf, width),
    ]
    scale = LARGEST_COST / (np.abs(graph.weights).max(initial=0) or 1)
    costs = np.concatenate([np.zeros(graph.numNodes), -scale * graph.weights])
    nodes, bound = _minimise(costs, constraints, [0], graph.numNodes, seconds)  # fixing one node halves the search
    if nodes is None or (step := scale * _finestStep(graph.weights)) < FINEST_COST:
        return Found(nodes, False)
    isCut = np.not_equal(*np.isin(graph.edges, nodes).T)  # the solver's own sum leans on its tolerances
    return Found(nodes, bool(math.fsum(costs[graph.numNodes :][isCut]) < bound + step / 2))
