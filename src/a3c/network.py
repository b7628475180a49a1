"""The recurrent actor–critic: dense ReLU, LSTM, then a logit for each action and a value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlcompose.contracts import Array, Tensor
from rlcompose.learning.heads import Softmax
from rlcompose.learning.loading import tf
from rlcompose.learning.memory import runLstm
from rlcompose.learning.network import unflatten
from rlcompose.learning.tracing import Traced, anyLengths


@dataclass(frozen=True)
class RecurrentActorCritic:
    """The sizes of a network. It holds no weights.

    An observation starts with a number for each action, which is negative where that action cannot be taken. The
    network reads its first `len(centre)` numbers, less `centre` and over `spread`.
    """

    numActions: int
    centre: tuple[float, ...]
    spread: tuple[float, ...]
    denseWidth: int = 32
    lstmWidth: int = 32

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Each layer's kernel, then its bias."""
        dense, lstm = self.denseWidth, self.lstmWidth
        kernels = [(len(self.centre), dense), (dense + lstm, 4 * lstm), (lstm, self.numActions), (lstm, 1)]
        return [shape for kernel in kernels for shape in (kernel, kernel[1:])]

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes))

    def emptyMemory(self, numUsers: int) -> Tensor:
        """Give the LSTM's cell and output before an episode, (2, users, lstmWidth)."""
        return tf.zeros((2, numUsers, self.lstmWidth))

    def __call__(self, parameters: Sequence[Tensor], observations: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        """Read observations of (steps, users, size); give each step's logits and value, and the memory after each."""
        inputs = (observations[..., : len(self.centre)] - self.centre) / self.spread
        cells, outputs = runLstm(parameters[2:4], tf.nn.relu(tf.matmul(inputs, parameters[0]) + parameters[1]), memory)
        logits = tf.matmul(outputs, parameters[4]) + parameters[5]
        values = (tf.matmul(outputs, parameters[6]) + parameters[7])[..., 0]
        logits = tf.ensure_shape(Softmax.mask(logits, observations[..., : self.numActions] >= 0), logits.shape)
        return logits, values, tf.stack([cells, outputs], axis=1)


def _forward(model: RecurrentActorCritic, weights: Tensor, observations: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
    logits, values, memories = model(unflatten(weights, model.shapes), observations, memory)
    return logits, values, memories[-1]


forward = Traced(_forward, shapeOf=anyLengths, inline=True)
"""From a model, flat weights, observations and a memory, give the logits, the values and the last memory."""


def scalingOf(observations: Array, numActions: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Give a centre and a spread: one pair shared by the actions' numbers, and none for the flags after them."""
    numbers = observations[..., :numActions]
    numbers, numFlags = numbers[numbers >= 0], observations.shape[-1] - numActions
    centre, spread = float(numbers.mean()), float(np.std(numbers)) or 1.0
    return (centre,) * numActions + (0.0,) * numFlags, (spread,) * numActions + (1.0,) * numFlags
