"""The shipped architecture, ReLU layers, with the fast paths that only it has."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcompose.contracts import Array, Rng, Tensor, Tensors
from rlcompose.learning.batches import Observed
from rlcompose.learning.loading import tf
from rlcompose.loop.policy import Operations, forward, withLayerNorm

THIN_INPUTS = 4
BLOCK_ROWS = 3072
"""More rows than this go through a network in blocks, which stay in the cache and run side by side."""


def _harden(logits: Tensor) -> Tensor:
    """Give the one-hot of the largest logit, with the softmax's gradient (straight through)."""
    weights = tf.nn.softmax(logits)
    return tf.one_hot(tf.argmax(weights, -1), weights.shape[-1]) + (weights - tf.stop_gradient(weights))


def _thinDense(inputs: Tensor, kernel: Tensor, bias: Tensor) -> tuple[Tensor, Callable[[Tensor], Any]]:
    """Write the product out term by term. XLA fuses that into one loop, and spares a library call that costs more."""

    def gradients(upstream: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        toInputs, toKernel = (
            tf.matmul(upstream, kernel, transpose_b=True),
            tf.matmul(inputs, upstream, transpose_a=True),
        )
        return toInputs, toKernel, tf.reduce_sum(upstream, 0)

    return sum((inputs[:, index, None] * kernel[None, index] for index in range(kernel.shape[0])), bias), gradients


def _dense(inputs: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    if inputs.shape[1] == kernel.shape[0] <= THIN_INPUTS:
        return tf.custom_gradient(_thinDense)(inputs, kernel, bias)
    return tf.nn.bias_add(tf.matmul(inputs, kernel), bias)


TENSORFLOW = Operations(
    dense=_dense,
    relu=lambda values: tf.nn.relu(values),
    tanh=lambda values: tf.tanh(values),
    softmax=lambda values: tf.nn.softmax(values),
    harden=_harden,
    join=lambda parts: parts[0] if len(parts) == 1 else tf.concat(parts, axis=-1),
    rowMeans=lambda values: tf.reduce_mean(values, -1, keepdims=True),
)


def asTensor(values: Any) -> Tensor:
    """Make a float32 tensor of an array, a list, a tensor or what an agent has `Observed`."""
    if isinstance(values, Observed):
        return values.now
    return tf.cast(values, tf.float32) if tf.is_tensor(values) else tf.constant(np.asarray(values, np.float32))


def inBlocks(function: Callable[..., Tensor], parts: Tensors, numSteps: int | None) -> Tensor:
    """Give `function(*parts)`, block by block. Each part has one row or several for each step, and steps do not mix."""
    if not numSteps or (count := min(numSteps, math.ceil(max(part.shape[0] for part in parts) / BLOCK_ROWS))) == 1:
        return function(*parts)
    lengths = np.diff(np.arange(count + 1) * numSteps // count)
    blocks = [tf.split(part, (lengths * (part.shape[0] // numSteps)).tolist()) for part in parts]
    return tf.concat(list(map(function, *blocks)), 0)


def glorotParameters(shapes: Sequence[tuple[int, ...]], rng: Rng) -> list[Array]:
    """Draw Glorot-uniform kernels, each followed by a zero bias."""
    return [
        part for shape in shapes for part in (rng.uniform(-1, 1, shape) * (6 / sum(shape)) ** 0.5, np.zeros(shape[1]))
    ]


@dataclass(frozen=True)
class Dense:
    """ReLU layers and a linear last one. `sizes` are the inputs', the hidden layers' and the outputs'."""

    sizes: tuple[int, ...] = ()

    def draw(self, rng: Rng) -> list[Array]:
        return glorotParameters(list(itertools.pairwise(self.sizes)), rng)

    def __call__(self, parameters: Tensors, inputs: Tensor) -> Tensor:
        return inBlocks(lambda rows: forward(parameters, rows, TENSORFLOW), [inputs], inputs.shape[0])


class LayerNormed(Dense):
    """`Dense` with layer normalisation in each hidden layer."""

    def __call__(self, parameters: Tensors, inputs: Tensor) -> Tensor:
        return inBlocks(lambda rows: forward(parameters, rows, withLayerNorm(TENSORFLOW)), [inputs], inputs.shape[0])


@dataclass(frozen=True)
class JoinLate:
    """`Dense` layers whose last hidden one takes the last `numLate` inputs, a critic's action, directly."""

    widths: Sequence[int]
    numLate: int
    inputSize: int
    outputSize: int

    def draw(self, rng: Rng) -> list[Array]:
        shapes = list(itertools.pairwise([self.inputSize - self.numLate, *self.widths, self.outputSize]))
        shapes[-2] = (shapes[-2][0] + self.numLate, shapes[-2][1])
        return glorotParameters(shapes, rng)

    def __call__(self, parameters: Tensors, inputs: Tensor) -> Tensor:
        early, late = tf.split(inputs, [self.inputSize - self.numLate, self.numLate], axis=1)
        return Dense()(parameters[-4:], tf.concat([tf.nn.relu(Dense()(parameters[:-4], early)), late], 1))


def denseAlong(parameters: Tensors, parts: Tensors, place: int) -> Tensor:
    """Apply `Dense` to joined parts, working out the gradient for one of them only, not for the whole input."""
    kernel, bias, *later = parameters
    start = sum(part.shape[1] for part in parts[:place])

    @tf.custom_gradient
    def firstLayer(own: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        hidden = tf.nn.relu(_dense(TENSORFLOW.join([asTensor(part) for part in parts]), kernel, bias))

        def gradient(upstream: Tensor) -> Tensor:
            rows = kernel[start : start + own.shape[1]]
            return tf.matmul(tf.raw_ops.ReluGrad(gradients=upstream, features=hidden), rows, transpose_b=True)

        return hidden, gradient

    return forward(later, firstLayer(parts[place]), TENSORFLOW)
