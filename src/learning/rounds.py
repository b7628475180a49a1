"""Running a learner's pieces as one graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from rlcompose.buffers.replay import Experience, Layout, MiniBatch
from rlcompose.contracts import Array
from rlcompose.errors import BadInput
from rlcompose.learning.network import Network, Tensor
from rlcompose.learning.tracing import traceForQuickCalls
from rlcompose.storage.logs import LossLog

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
    """Trace `learn(miniBatches)` once and run it for each round; then log the losses and refresh the NumPy actors.

    `networks` names every network that learns, by (agent, kind). With `compile=False` all stays eager. A learner whose
    shapes depend on its data, which XLA cannot compile, sets `allowXla=False`.
    """

    def __init__(
        self,
        learn: Callable[[list[MiniBatch]], Any],
        networks: Mapping[tuple[int, str], Network],
        compile: bool = True,
        allowXla: bool = True,
    ) -> None:
        self._allowXla = compile and allowXla
        self._learn, self._networks, self._compile = learn, list(networks.values()), compile
        self._actors = list(dict.fromkeys(network for (_, kind), network in networks.items() if kind == "actor"))
        self._numParameters = sum(network.size for network in self._networks)
        self._graphs: dict[tuple[int, ...], Callable[..., Sequence[Tensor]]] = {}
        self.log = LossLog(list(networks))

    @property
    def numTraces(self) -> int:
        return len(self._graphs)

    def __call__(self, rounds: Sequence[Sequence[MiniBatch]]) -> None:
        tables = np.array([[batch.table for batch in batches] for batches in rounds])
        useXla = self._allowXla and tables.shape[2] * self._numParameters < XLA_BELOW
        while len(tables):
            count = next(count for count in ROUNDS_IN_A_CALL if count <= len(tables)) if useXla else 1
            self._takeIn(self._run(tables[:count], rounds[0][0].layout, useXla), count)
            tables = tables[count:]

    def _run(self, tables: Array, layout: Layout, useXla: bool) -> Array:
        if not self._compile:
            return self._rounds(tf.constant(tables), layout).numpy()
        if tables.shape not in self._graphs:
            try:
                self._graphs[tables.shape] = traceForQuickCalls(
                    lambda tables: [self._rounds(tables, layout)], [tf.TensorSpec(tables.shape)], useXla=useXla
                )
            except (NotImplementedError, tf.errors.OperatorNotAllowedInGraphError) as error:
                raise BadInput(
                    "a piece of the learner reads tensors in plain Python or NumPy, so the round cannot be traced. "
                    f"Use TensorFlow's operations, or compile=False. {str(error).splitlines()[0]}"
                ) from error
        return self._graphs[tables.shape](tf.constant(tables))[0].numpy()

    def _rounds(self, tables: Tensor, layout: Layout) -> Tensor:
        """Take (rounds, minibatches, rows, width); give each round's losses, then the actors' weights, all flat."""

        def oneRound(tables: Tensor) -> Tensor:
            self._learn([_unpacked(table, layout) for table in tf.unstack(tables)])
            return tf.stack([network.loss for network in self._networks])

        losses = oneRound(tables[0]) if tables.shape[0] == 1 else tf.map_fn(oneRound, tables, parallel_iterations=1)
        return tf.concat([tf.reshape(losses, [-1]), *(actor.weights for actor in self._actors)], 0)

    def _takeIn(self, results: Array, numRounds: int) -> None:
        start = numRounds * len(self._networks)
        losses = results[:start].reshape(numRounds, -1)
        if self._compile:  # an eager step has told its network itself
            for index, network in enumerate(self._networks):
                network.changed(losses[:, index])
        self.log.add(losses)
        for actor in self._actors:
            actor.keepCopy(results[start : start + actor.size])
            start += actor.size
