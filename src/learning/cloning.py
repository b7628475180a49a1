"""Behaviour cloning: fitting an actor to demonstrations by their likelihood."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlcompose.buffers.miniBatch import Layout, MiniBatch
from rlcompose.buffers.runs import CutIntoRuns
from rlcompose.contracts import ActionSpace, Array, Choices, Experience, Head, Rng, Tensor, Tensors
from rlcompose.learning.batches import asTensors
from rlcompose.learning.heads import Mixture, distributionOf
from rlcompose.learning.loading import tf
from rlcompose.learning.models import Actor
from rlcompose.learning.network import clipAllByNorm
from rlcompose.learning.tracing import Traced, anyRows
from rlcompose.learning.updates import Figures, Update
from rlcompose.loop.demonstrations import Demonstration
from rlcompose.loop.masks import isMasked, legalIn
from rlcompose.loop.policy import centreAndHalfRange

WITHIN_BOUNDS = 0.999
"""An action at a bound counts as this far out, since the tanh of a normal number never reaches the bound."""
JUDGED_AT_ONCE = 4096


def headFor(space: ActionSpace, demonstrations: Sequence[Demonstration]) -> Head:
    """Give a head that draws its actions, or one that mixes choices if that is what most of the recorded actions do."""
    actions = np.concatenate([own.actions for own in demonstrations])
    mixes = isinstance(space, Choices) and 2 * (actions != actions.round()).any(axis=1).sum() > len(actions)
    return Mixture(space) if mixes else distributionOf(space)  # type: ignore[arg-type]


def asRows(actor: Actor, demonstrations: Sequence[Demonstration], memorySteps: int | None = None) -> MiniBatch:
    """Give the steps as a minibatch of one agent, which for a recurrent actor is cut into runs."""
    seen, done = (np.concatenate([own[field] for own in demonstrations]) for field in (1, 2))
    if not isinstance(actor.space, Choices):
        centre, halfRange = centreAndHalfRange(actor.space)
        done = np.clip(done, centre - WITHIN_BOUNDS * halfRange, centre + WITHIN_BOUNDS * halfRange)
    ones, lengths = np.ones((1, len(seen))), np.array([len(own.actions) for own in demonstrations])
    rows = MiniBatch.ofExperience(Experience([seen], [done], ones, [seen], ones, ones))
    return CutIntoRuns(memorySteps, int(lengths.max()))(rows, lengths) if memorySteps else rows


def logLikelihoodByChance(actor: Actor, rows: MiniBatch) -> float:
    """Give the mean log-likelihood of a step under actions that are uniform among the legal ones."""
    if not isinstance(space := actor.space, Choices):
        return -len(space.low) * math.log(2)
    seen = rows.observations[0][rows.present[0][:, 0] > 0]
    legal = legalIn(space, seen) if isMasked(space) else np.ones((1, len(space.low)))
    counts = np.add.reduceat(legal.astype(int), np.cumsum((0, *space.sizes[:-1])), axis=1)
    return -float(np.log(counts).sum(axis=1).mean())


@dataclass(eq=False)
class Clone:
    """Fit an actor whose head is a distribution, and keep the weights under which the watched steps were likeliest.

    Whenever those have not gained in `patience` checks the rate is quartered, and after three such times it stops.
    Weights among choices count as the shares in which each was taken.
    """

    actor: Actor
    rng: Rng
    learningRate: float = 0.003
    minibatchSize: int = 256
    checkEvery: int = 100
    patience: int = 4
    mostChecks: int = 200

    def __post_init__(self) -> None:
        self._step, self._judge = Traced(self._stepOn), Traced(self._sumOver, shapeOf=anyRows)

    def _costs(self, batch: MiniBatch, parameters: Tensors) -> Tensor:
        outputs = self.actor.outputs(parameters, batch.observations[0])
        return -self.actor.head.logProbability(outputs, batch.actions[0])[:, None]

    def _stepOn(self, layout: Layout, table: Tensor, rate: Tensor) -> Figures:
        batch, update = asTensors(MiniBatch(table, layout)), Update(self._costs, rate, clipNorm=1, clip=clipAllByNorm)
        return update.step(self.actor.network, lambda own: self._costs(batch, own), batch.present[0])

    def _sumOver(self, layout: Layout, table: Tensor) -> Tensor:
        batch = asTensors(MiniBatch(table, layout))
        return -tf.reduce_sum(self._costs(batch, self.actor.network.parameters()) * batch.present[0])

    def logLikelihood(self, rows: MiniBatch) -> float:
        """Give the mean over the steps, in nats."""
        size = max(JUDGED_AT_ONCE // (length := rows.layout.runLength or 1), 1) * length
        total = sum(float(self._judge(rows.layout, rows.table[at : at + size])) for at in range(0, len(rows), size))
        return total / float(rows.present[0].sum())

    def __call__(self, fitted: MiniBatch, watched: MiniBatch) -> int:
        """Give the number of updates that were made."""
        network, length = self.actor.network, fitted.layout.runLength or 1
        runs, numDrawn = fitted.table.reshape(-1, length, fitted.layout.width), max(self.minibatchSize // length, 4)
        best: tuple[float, Sequence[Array]] = (self.logLikelihood(watched), network.arrays())
        numChecks = numStale = numCuts = 0
        while numCuts < 3 and numChecks < self.mostChecks:
            for drawn in self.rng.integers(len(runs), size=(self.checkEvery, numDrawn)):
                self._step(fitted.layout, runs[drawn].reshape(-1, runs.shape[2]), self.learningRate / 4**numCuts)
            network.changed()
            numChecks, numStale = numChecks + 1, numStale + 1
            if (now := self.logLikelihood(watched)) > best[0]:
                best, numStale = (now, network.arrays()), 0
            if numStale == self.patience:
                numCuts, numStale = numCuts + 1, 0
                network.startFrom(best[1])
        network.startFrom(best[1])
        return numChecks * self.checkEvery
