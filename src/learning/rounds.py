"""Running a learner's pieces as one graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from rlcompose.contracts import Array
from rlcompose.learning.network import Network, Tensor
from rlcompose.logs import LossLog
from rlcompose.replay import Experience, Layout, MiniBatch

XLA_BELOW = 4_000_000
"""Rows × parameters under which the cost of a call outweighs the arithmetic, so that XLA is the faster."""
ROUNDS_IN_A_CALL = (16, 4, 1)
"""Under XLA. Each number is compiled once."""


def _unpacked(table: Tensor, layout: Layout) -> MiniBatch:
    """Cut all fields in one operation, outside any `tf.cond` that a piece may open."""
    batch = MiniBatch(table, layout)
    widths = [columns.stop - columns.start for where in layout.columns.values() for columns in where]
    parts = iter(tf.split(table, widths, axis=1))
    for name in Experience._fields:
        setattr(batch, name, [next(parts) for _ in layout.columns[name]])
    return batch


class RunRounds:
    """Trace `learn(miniBatches)` once and run it for each round; then log the losses and mark the networks changed.

    `networks` names every network that learns, by (agent, kind). With `compile=False` all stays eager.
    """

    def __init__(
        self,
        learn: Callable[[list[MiniBatch]], Any],
        networks: Mapping[tuple[int, str], Network],
        compile: bool = True,
    ) -> None:
        self._learn, self._networks, self._compile = learn, list(networks.values()), compile
        self._numParameters = sum(network.weights.shape[0] for network in set(self._networks))
        self._graphs: dict[tuple[int, ...], Callable[[Tensor], Tensor]] = {}
        self.log = LossLog(list(networks))

    @property
    def numTraces(self) -> int:
        return len(self._graphs)

    def __call__(self, rounds: Sequence[Sequence[MiniBatch]]) -> None:
        tables = np.array([[batch.table for batch in batches] for batches in rounds])
        useXla = self._compile and tables.shape[2] * self._numParameters < XLA_BELOW
        while len(tables):
            count = next(count for count in ROUNDS_IN_A_CALL if count <= len(tables)) if useXla else 1
            losses = self._run(tables[:count], rounds[0][0].layout, useXla)
            if self._compile:
                for index, network in enumerate(self._networks):
                    network.changed(losses[:, index])
            self.log.add(losses)
            tables = tables[count:]

    def _run(self, tables: Array, layout: Layout, useXla: bool) -> Array:
        if not self._compile:
            return self._rounds(tf.constant(tables), layout).numpy()
        if tables.shape not in self._graphs:
            function = tf.function(lambda tables: self._rounds(tables, layout), jit_compile=useXla, autograph=False)
            self._graphs[tables.shape] = function.get_concrete_function(tf.TensorSpec(tables.shape))
        return self._graphs[tables.shape](tf.constant(tables)).numpy()

    def _rounds(self, tables: Tensor, layout: Layout) -> Tensor:
        """Take (rounds, minibatches, rows, width) and give the losses, (rounds, networks)."""

        def oneRound(tables: Tensor) -> Tensor:
            self._learn([_unpacked(table, layout) for table in tf.unstack(tables)])
            return tf.stack([network.loss for network in self._networks])

        if tables.shape[0] == 1:
            return oneRound(tables[0])[None]
        return tf.map_fn(oneRound, tables, parallel_iterations=1)
