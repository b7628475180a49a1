"""The recurrent actor–critic: dense ReLU, LSTM, then a logit for each action and a value."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import tensorflow as tf

from rlcompose.contracts import Array, Tensor
from rlcompose.learning.heads import Softmax
from rlcompose.learning.network import unflatten
from rlcompose.learning.tracing import traceForQuickCalls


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
        noPeephole = tf.zeros(self.lstmWidth)
        # One fused operation runs all steps. Its gates are in the order input, candidate, forget, output.
        lstm = tf.raw_ops.BlockLSTM(
            seq_len_max=tf.shape(observations, tf.int64)[0],
            x=tf.nn.relu(tf.matmul(inputs, parameters[0]) + parameters[1]),
            cs_prev=memory[0],
            h_prev=memory[1],
            w=parameters[2],
            b=parameters[3],
            wci=noPeephole,
            wcf=noPeephole,
            wco=noPeephole,
            forget_bias=1.0,
            cell_clip=-1.0,
        )
        logits = tf.matmul(lstm.h, parameters[4]) + parameters[5]
        values = (tf.matmul(lstm.h, parameters[6]) + parameters[7])[..., 0]
        logits = tf.ensure_shape(Softmax.mask(logits, observations[..., : self.numActions] >= 0), logits.shape)
        return logits, values, tf.stack([lstm.cs, lstm.h], axis=1)


def signatureOf(model: RecurrentActorCritic) -> list[tf.TensorSpec]:
    """Describe flat weights, observations and a memory, for any number of steps and users, so that one trace serves."""
    return [tf.TensorSpec(shape) for shape in ([model.size], [None] * 3, [2, None, model.lstmWidth])]


@cache
def traceForward(model: RecurrentActorCritic) -> Callable[..., Sequence[Tensor]]:
    """Give the graph from (flat weights, observations, memory) to the logits, the values and the last memory."""

    def forward(weights: Tensor, observations: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, values, memories = model(unflatten(weights, model.shapes), observations, memory)
        return logits, values, memories[-1]

    return traceForQuickCalls(forward, signatureOf(model), inline=True)


def scalingOf(observations: Array, numActions: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Give a centre and a spread: one pair shared by the actions' numbers, and none for the flags after them."""
    numbers = observations[..., :numActions]
    numbers, numFlags = numbers[numbers >= 0], observations.shape[-1] - numActions
    centre, spread = float(numbers.mean()), float(np.std(numbers)) or 1.0
    return (centre,) * numActions + (0.0,) * numFlags, (spread,) * numActions + (1.0,) * numFlags
