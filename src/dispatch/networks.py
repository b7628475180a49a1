"""The actor and the critic of one group of cells, as functions of their parameters."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rlcompose.contracts import Array, Rng, Tensor
from rlcompose.dispatch.offers import Cells, Options, sizesOf
from rlcompose.dispatch.picks import Turns, judgeTurns
from rlcompose.learning.loading import tf

EMBEDDING_SCALE = 0.1


class Picked(NamedTuple):
    """An actor's inputs: cells, their candidates and what they picked."""

    cells: Cells
    options: Options
    turns: Turns


def orthogonal(numInputs: int, numOutputs: int, rng: Rng, gain: float = 1.0) -> Array:
    """Draw a kernel whose rows or columns, whichever are fewer, are orthogonal and of length `gain`."""
    basis, triangle = np.linalg.qr(rng.normal(size=(max(numInputs, numOutputs), min(numInputs, numOutputs))))
    basis *= gain * np.sign(np.diag(triangle))
    return basis if numInputs >= numOutputs else basis.T


def _dense(inputs: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    return tf.nn.bias_add(tf.matmul(inputs, kernel), bias)


def _encode(parameters: Sequence[Tensor], first: Tensor, second: Tensor, features: Tensor) -> Tensor:
    """Run tanh layers, the first of which also takes two embeddings."""
    firsts, seconds, kernel, *rest = parameters
    hidden = tf.tanh(tf.gather(firsts, first) + tf.gather(seconds, second) + tf.matmul(features, kernel))
    for kernel, bias in zip(rest[::2], rest[1::2], strict=True):
        hidden = tf.tanh(_dense(hidden, kernel, bias))
    return hidden


@dataclass(frozen=True)
class Architecture:
    """The sizes of the networks. An actor scores a candidate by the scaled dot product of two codes."""

    numSteps: int
    numCells: int
    cellFeatures: int
    candidateFeatures: int
    layerWidth: tuple[int, ...]

    @classmethod
    def toFit(cls, observations: Array, numSteps: int, layerWidth: Sequence[int]) -> Self:
        """Take the other sizes from a batch of observations."""
        _, numCells, cellFeatures, candidateFeatures = sizesOf(observations)
        return cls(numSteps, numCells, cellFeatures, candidateFeatures, tuple(layerWidth))

    def _encoderShapes(self, numFirsts: int, numFeatures: int) -> list[tuple[int, ...]]:
        inputs = [(count, self.layerWidth[0]) for count in (numFirsts, self.numCells, numFeatures)]
        return [*inputs, *(shape for pair in itertools.pairwise(self.layerWidth) for shape in (pair, pair[1:]))]

    @property
    def actorShapes(self) -> list[tuple[int, ...]]:
        """Of the parameters that `drawActor` gives."""
        width, ofState = self.layerWidth[-1], self._encoderShapes(self.numSteps, self.cellFeatures)
        return [*ofState, (width, width), (width,), *self._encoderShapes(self.numCells, self.candidateFeatures)]

    def _encoder(self, numFirsts: int, numFeatures: int, rng: Rng) -> list[Array]:
        def draw(place: int, shape: tuple[int, ...]) -> Array:
            gain = EMBEDDING_SCALE if place < 2 else 1
            return orthogonal(shape[0], shape[1], rng, gain) if len(shape) == 2 else np.zeros(shape)

        return list(itertools.starmap(draw, enumerate(self._encoderShapes(numFirsts, numFeatures))))

    def drawActor(self, rng: Rng) -> list[Array]:
        """Draw the state's encoder, its head and the candidates' encoder. At first all scores are nearly equal."""
        width = self.layerWidth[-1]
        ofState = [*self._encoder(self.numSteps, self.cellFeatures, rng), orthogonal(width, width, rng, 0.1)]
        return [*ofState, np.zeros(width), *self._encoder(self.numCells, self.candidateFeatures, rng)]

    def drawCritic(self, rng: Rng) -> list[Array]:
        """Draw an encoder of the state and its head."""
        head = [orthogonal(self.layerWidth[-1], 1, rng, 0.1), np.zeros(1)]
        return [*self._encoder(self.numSteps, self.cellFeatures, rng), *head]

    def score(self, parameters: Sequence[Tensor], cells: Cells, options: Options) -> Tensor:
        """Give each candidate's logit."""
        head = 1 + 2 * len(self.layerWidth)
        stateCodes = _dense(_encode(parameters[:head], *cells), *parameters[head : head + 2])
        origins = tf.gather(cells.cell, options.row)
        candidateCodes = _encode(parameters[head + 2 :], origins, options.destination, options.features)
        return tf.reduce_sum(tf.gather(stateCodes, options.row) * candidateCodes, 1) / self.layerWidth[-1] ** 0.5

    def judge(self, parameters: Sequence[Tensor], picked: Picked) -> tuple[Tensor, Tensor]:
        """Give each pick's log-probability and entropy."""
        cells, options, turns = picked
        return judgeTurns(self.score(parameters, cells, options), options.row, turns, tf.size(cells.cell))

    def evaluate(self, parameters: Sequence[Tensor], cells: Cells) -> Tensor:
        """Give each cell's value."""
        return _dense(_encode(parameters[:-2], *cells), *parameters[-2:])[:, 0]
