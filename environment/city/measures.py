"""What is measured of each day."""

import numpy as np

from rlcompose.contracts import Array, Described, Measure, Recording
from rlcompose.environment.city.state import DURATION, City, Parts

EVEN_PART = 0.01
"""The part of each distribution that is spread evenly, so that a cell without drivers leaves the divergence finite."""


def divergence(orders: Array, drivers: Array) -> Array:
    """Give KL(shares of orders ‖ shares of drivers) in nats, from counts whose last axis is the cells."""

    def shares(counts: Array) -> Array:
        counts = np.where(counts.any(axis=-1, keepdims=True), counts, 1).astype(float)
        return (1 - EVEN_PART) * counts / counts.sum(axis=-1, keepdims=True) + EVEN_PART / counts.shape[-1]

    ofOrders = shares(orders)
    return (ofOrders * np.log(ofOrders / shares(drivers))).sum(axis=-1)


def cityMeasures(city: City) -> dict[str, Measure]:
    """Give `gmv`, `orr`, `kl` and `overflow`.

    `kl` is the mean over steps of KL(shares of waiting orders ‖ shares of idle drivers), with 1% of each spread evenly.
    `overflow` counts orders for which the state had no row, as unserved. Rows are sized to run out less than once in
    10⁹ steps.
    """

    def before(recording: Recording) -> Parts:
        return city.split(recording.states[:, :-1])

    def gmv(recording: Recording) -> Array:
        return city.split(recording.states).income.sum(axis=(1, 2), dtype=float)

    def overflow(recording: Recording) -> Array:
        return before(recording).overflow.sum(axis=1, dtype=float)

    def orr(recording: Recording) -> Array:
        placed = np.count_nonzero(before(recording).orders[:, :, 0, :, DURATION], axis=(1, 2)) + overflow(recording)
        return city.split(recording.states).served.sum(axis=1, dtype=float) / np.where(placed, placed, np.nan)

    def kl(recording: Recording) -> Array:
        return divergence(before(recording).waiting, before(recording).idle).mean(axis=1)

    return {
        "gmv": Described(gmv, "fares of a day (GMV)", "higher", least=0),
        "orr": Described(orr, "share of orders served (ORR)", "higher", least=0),
        "kl": Described(kl, "KL divergence between orders and idle drivers", "lower", least=0),
        "overflow": Described(overflow, "orders that the simulator had no room for", least=0),
    }
