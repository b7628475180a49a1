"""The linear program of the hindsight bound, by Mehrotra's interior-point method.

Arcs lead only a few steps ahead, so the normal equations are banded. SciPy's solvers cannot use that, and take at least
four times as long.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy import linalg, sparse

from rlcompose.contracts import Array

TOLERANCE = 1e-7
MAX_ITERATIONS = 100


def _factorise(flows: sparse.csr_array, once: sparse.csr_array, scales: Array) -> Callable[[Array], Array]:
    """Give a solver of A·diag(scales)·Aᵀ·y = r, where A is `flows` above `once`. The rows of `once` share no column."""
    scaled, numNodes = flows @ sparse.diags_array(scales), flows.shape[0]
    coupling, totals = scaled @ once.T, once @ scales
    lower = sparse.tril(scaled @ flows.T - coupling @ sparse.diags_array(1 / totals) @ coupling.T)
    band = np.zeros(((lower.row - lower.col).max() + 1, numNodes), order="F")
    band[lower.row - lower.col, lower.col] = lower.data
    band[0] *= 1 + 1e-12
    factor = linalg.cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False), True

    def solve(right: Array) -> Array:
        ofNodes = linalg.cho_solve_banded(
            factor, right[:numNodes] - coupling @ (right[numNodes:] / totals), False, False
        )
        return np.concatenate([ofNodes, (right[numNodes:] - coupling.T @ ofNodes) / totals])

    return solve


def _reach(values: Array, changes: Array) -> float:
    """Give the longest step, up to 1, that keeps values positive."""
    return 0.995 / max(-(changes / values).min(), 0.995)


def priceNodes(trips: Array, fares: Array, free: Array, supply: Array) -> Array:
    """Give what one more driver at each node would add to the most that can be earned.

    `trips`, (2, 2, orders), has the tails and then the heads of each order's two arcs, which pay `fares` and together
    carry at most 1. `free`, (2, arcs), has those of unlimited arcs. Node `len(supply)` is the day's end.
    """
    numNodes, numOrders, unit = len(supply), fares.shape[1], fares.mean() or 1.0
    unserved = np.full((2, numOrders), numNodes)
    tails, heads = np.concatenate([trips.reshape(2, -1), unserved, free], axis=1)
    nodes = sparse.eye_array(numNodes + 1, numNodes, format="csr")
    flows = (nodes[tails] - nodes[heads]).T.tocsr()
    once = sparse.hstack([*[sparse.eye_array(numOrders)] * 3, sparse.csr_array((numOrders, free.shape[1]))], "csr")
    matrix, limits = sparse.vstack([flows, once], "csr"), np.concatenate([supply, np.ones(numOrders)])
    gains = np.pad(fares.ravel() / unit, (0, len(tails) - fares.size))

    flow, slack, prices = np.ones(len(tails)), np.ones(len(tails)), np.zeros(len(limits))
    with suppress(linalg.LinAlgError):  # rounding can spoil the matrix at the very end
        for _ in range(MAX_ITERATIONS):
            unmet, unpaid, gap = limits - matrix @ flow, gains + slack - matrix.T @ prices, flow @ slack
            if gap + np.abs(unpaid) @ flow + abs(unmet @ prices) < TOLERANCE * (1 + abs(gains @ flow)):
                break
            solve, aim = _factorise(flows, once, flow / slack), -flow * slack
            for isPredictor in (True, False):
                toPrices = solve(matrix @ ((aim + flow * unpaid) / slack) - unmet)
                toSlack = matrix.T @ toPrices - unpaid
                toFlow = (aim - flow * toSlack) / slack
                primal, dual = _reach(flow, toFlow), _reach(slack, toSlack)
                if isPredictor:
                    centring = ((flow + primal * toFlow) @ (slack + dual * toSlack) / gap) ** 3
                    aim = aim + centring * gap / len(flow) - toFlow * toSlack
            flow, slack, prices = flow + primal * toFlow, slack + dual * toSlack, prices + dual * toPrices
    return unit * prices[:numNodes]
