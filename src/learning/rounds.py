"""A round: a list of updates that runs as one graph."""

import itertools
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rlcompose.buffers.miniBatch import Layout, MiniBatch, asMiniBatch
from rlcompose.contracts import Array, Stateful, Tensor
from rlcompose.errors import BadInput
from rlcompose.learning.batches import asTensors
from rlcompose.learning.loading import tf
from rlcompose.learning.network import Network, flatten
from rlcompose.learning.tracing import Shape, Traced, anyRows
from rlcompose.learning.updates import ERRORS, asFigures
from rlcompose.loop.learner import LossLog

XLA_BELOW = 4_000_000
"""Rows × parameters under which the cost of a call outweighs the arithmetic, so that XLA is the faster."""
ONE_CHAIN_FACTOR = 25
"""XLA takes steps one after another. Where they must wait for each other anyway, it gains up to this much larger."""
ROUNDS_IN_A_CALL = 16
"""The most under XLA. One compiled loop serves any number from two up."""
_LOGGING = threading.Lock()
"""Workers on several threads may share a log."""

AgentFigures: TypeAlias = dict[tuple[int, str], Tensor]


class Step(NamedTuple):
    """`take(batch)` trains a network, whose loss is logged under an agent and a kind, such as (0, "critic")."""

    name: tuple[int, str]
    network: Network
    take: Callable[[Any], object]
    batch: int = 0
    """Which of the round's minibatches it learns from."""
    terms: tuple[str, ...] = ()
    """Figures that are logged as losses in place of the whole, as where one network is both actor and critic."""
    actors: Sequence[Network] = ()
    """The networks of any actors that it trains besides."""


class Refusal(str):
    """The name of a figure that must be 0. Where it is not, the run stops with the name as its message."""


@dataclass(frozen=True)
class Round:
    """Prepare each minibatch, take the steps in order, and then `finish`, as by moving the targets."""

    steps: Sequence[Step]
    prepare: Callable[[MiniBatch], MiniBatch] = lambda batch: batch
    finish: Callable[[], object] = lambda: None
    isOneChain: bool = False
    """Whether each step needs the one before, so that none could run side by side."""

    def __call__(self, batches: Sequence[MiniBatch]) -> tuple[Tensor, AgentFigures, Tensor]:
        """Give each step's loss and whether it was taken, (2, steps); the agents' figures; and each row's error.

        The errors are (batches, rows), or −1 where no step gave any. Minibatches without weights need none.
        """
        batches = [self.prepare(asTensors(batch)) for batch in batches]
        losses, figures, errors = self.takeSteps(batches)
        weighted = [own for own, batch in zip(errors, batches, strict=True) if batch.weights]
        means = [tf.reduce_mean(own, axis=0) if own else -tf.ones(len(batches[0])) for own in weighted]
        return losses, figures, tf.stack(means)

    def takeSteps(self, batches: Sequence[object]) -> tuple[Tensor, AgentFigures, list[list[Tensor]]]:
        """Take the steps on minibatches of any kind, as they are, and finish. Each one's errors come as a list."""
        losses, figures, errors = [], AgentFigures(), [list[Tensor]() for _ in batches]
        for (agent, _), network, take, index, terms, _ in self.steps:
            numSteps = network.numSteps.read_value()
            found = dict(asFigures(take(batches[index])))
            for loss in [found.pop(term) for term in terms] or [network.loss]:
                losses.append(tf.where(network.numSteps > numSteps, tf.stack([loss, 1.0]), 0.0))
            errors[index] += [tf.abs(tf.reshape(found.pop(ERRORS), [-1]))] if ERRORS in found else []
            figures |= {(agent, name): figure for name, figure in found.items()}
        self.finish()
        return tf.stack(losses, axis=1), figures, errors


def _padded(tables: Array) -> tuple[Array, ...]:
    """Give one round's (1, batches, rows, width) as it is, and fill several up to one shape and add their number."""
    if len(tables) == 1:
        return (tables,)
    unused = np.zeros((ROUNDS_IN_A_CALL - len(tables), *tables.shape[1:]), tables.dtype)
    return np.concatenate([tables, unused]) if len(unused) else tables, np.array(len(tables))


class RunRounds:
    """Runs a `Round` on minibatches, several rounds in a call where that pays, and logs what it finds.

    `models` are those that a checkpoint must hold. A learner whose shapes depend on its data, which XLA cannot
    compile, sets `allowXla=False`. Rounds with the same losses may share a `log`. `shapeOf` and `inline` are those of
    the `Traced` that runs `ragged` rounds.
    """

    def __init__(
        self,
        round: Round,
        models: Sequence[Stateful],
        compile: bool = True,
        allowXla: bool = True,
        *,
        log: LossLog | None = None,
        shapeOf: Callable[[Shape], Shape] = anyRows,
        inline: bool = False,
    ) -> None:
        self._round, self._allowXla = round, compile and allowXla
        trained = [network for step in round.steps for network in (step.network, *step.actors)]
        actors = (step.actors or [step.network] * (step.name[1] == "actor") for step in round.steps)
        self._networks, self._actors = list(dict.fromkeys(trained)), list(dict.fromkeys(itertools.chain(*actors)))
        limit = XLA_BELOW * (ONE_CHAIN_FACTOR if round.isOneChain else 1)
        self._mostRowsForXla = limit / max(sum(network.size for network in trained), 1)
        self._graphs = {useXla: Traced(self._rounds, compile, useXla=useXla) for useXla in (False, True)}
        self._ragged = Traced(self._raggedRound, compile, shapeOf=shapeOf, inline=inline)
        self._figureNames: list[tuple[int, str]] = []
        self._hasRun, self.numBatches = False, 1 + max((step.batch for step in round.steps), default=0)
        names = [(step.name[0], kind) for step in round.steps for kind in step.terms or step.name[1:]]
        self.log = log or LossLog(names, models)

    @property
    def numTraces(self) -> int:
        return sum(graph.numTraces for graph in (*self._graphs.values(), self._ragged))

    def __call__(self, rounds: Sequence[Sequence[Any]]) -> list[Array | None]:
        """Learn from each round's minibatches, and give each one's errors, if it has weights and a step found any.

        An empty minibatch, as an n-step replay gives at first, teaches nothing.
        """
        rounds = [[asMiniBatch(batch) for batch in batches] for batches in rounds if len(batches[0])]
        tables, errors = np.array([[batch.table for batch in batches] for batches in rounds]), list[Array | None]()
        while len(tables):
            layout, isSmall = rounds[0][0].layout, tables.shape[2] < self._mostRowsForXla
            useXla = self._allowXla and isSmall and not layout.runLength  # XLA lacks the fused LSTM
            count = min(len(tables), ROUNDS_IN_A_CALL) if useXla else 1
            try:
                results = self._graphs[useXla](layout, *_padded(tables[:count])).numpy()
            except tf.errors.InvalidArgumentError:
                if not useXla or self._hasRun:
                    raise
                self._allowXla = False  # a piece has an operation that XLA lacks; nothing has run
                continue
            errors += self._takeIn(results, count, tables.shape[1], ROUNDS_IN_A_CALL if count > 1 else 1)
            tables, self._hasRun = tables[count:], True
        return errors

    def ragged(self, *batches: object) -> None:
        """Run one round on minibatches that are no tables, but any nests of arrays. Their lengths may vary."""
        results = self._ragged(*batches).numpy()
        with _LOGGING:
            self._takeIn(results, 1, len(batches))

    def _raggedRound(self, *batches: object) -> Tensor:
        losses, figures, _ = self._round.takeSteps(batches)
        return self._withActors(self._asVector(losses, figures, []))

    def _rounds(self, layout: Layout, tables: Tensor, count: Tensor = 1) -> Tensor:
        """Learn from the first `count` tables. Give all that was found and then the actors' weights, as a vector."""

        def oneRound(tables: Tensor) -> Tensor:
            return self._asVector(*self._round([MiniBatch(table, layout) for table in tf.unstack(tables)]))

        if tables.shape[0] == 1:
            return self._withActors(oneRound(tables[0]))
        _, found = tf.while_loop(
            lambda done, found: done < count,
            lambda done, found: (done + 1, found.write(done, oneRound(tables[done]))),
            (0, tf.TensorArray(tf.float32, tables.shape[0])),
            parallel_iterations=1,
        )
        return self._withActors(found.stack())

    def _asVector(self, losses: Tensor, figures: AgentFigures, errors: Tensor) -> Tensor:
        self._figureNames = list(figures)
        return flatten([losses, *figures.values(), errors])

    def _withActors(self, found: Tensor) -> Tensor:
        return tf.concat([tf.reshape(found, [-1]), *(actor.weights for actor in self._actors)], 0)

    def _takeIn(self, results: Array, numRounds: int, numBatches: int, numPlaces: int = 1) -> list[Array | None]:
        start, names = len(results) - sum(actor.size for actor in self._actors), self._figureNames
        found, numLosses = results[:start].reshape(numPlaces, -1)[:numRounds], 2 * len(self.log.names)
        self.log.addSums(np.add.reduce(found[:, :numLosses], dtype=float).reshape(2, -1), numRounds)
        for (agent, name), values in zip(names, found[:, numLosses:].T, strict=False):
            if not isinstance(name, Refusal):
                self.log.addFigure(agent, name, values)
            elif (values > 0).any():
                raise BadInput(name)
        for network in self._networks:
            network.changed()
        for actor in self._actors:
            actor.keepCopy(results[start : start + actor.size])
            start += actor.size
        if not (errors := found[:, numLosses + len(names) :]).size:
            return [None] * (numRounds * numBatches)
        return [None if own[0] < 0 else own for own in errors.reshape(numRounds * numBatches, -1)]
