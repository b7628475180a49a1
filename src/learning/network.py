"""A trained network with its target and its Adam state, each in one flat variable so that a step is few operations."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from rlcompose.contracts import Array, Rng
from rlcompose.errors import BadInput, requireFinite
from rlcompose.policy import Operations

Tensor: TypeAlias = Any

THIN_INPUTS = 4


def _harden(weights: Tensor) -> Tensor:
    """Give the one-hot of the largest weight, with the weights' own gradient (straight through)."""
    return tf.one_hot(tf.argmax(weights, -1), weights.shape[-1]) + (weights - tf.stop_gradient(weights))


@tf.custom_gradient
def _thinDense(inputs: Tensor, kernel: Tensor, bias: Tensor) -> tuple[Tensor, Callable[[Tensor], Any]]:
    """Write the product out term by term. XLA fuses that into one loop, and spares a library call that costs more."""

    def gradients(upstream: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        toInputs, toKernel = (
            tf.matmul(upstream, kernel, transpose_b=True),
            tf.matmul(inputs, upstream, transpose_a=True),
        )
        return toInputs, toKernel, tf.reduce_sum(upstream, 0)

    return sum((inputs[:, index, None] * kernel[index] for index in range(kernel.shape[0])), bias), gradients


def _dense(inputs: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    if inputs.shape[1] == kernel.shape[0] <= THIN_INPUTS:
        return _thinDense(inputs, kernel, bias)
    return tf.nn.bias_add(tf.matmul(inputs, kernel), bias)


TENSORFLOW = Operations(
    dense=_dense,
    relu=tf.nn.relu,
    tanh=tf.tanh,
    softmax=tf.nn.softmax,
    harden=_harden,
    join=lambda parts: parts[0] if len(parts) == 1 else tf.concat(parts, axis=-1),
)


def asTensor(values: Any) -> Tensor:
    """Make a float32 tensor of an array, a list or a tensor."""
    return tf.cast(values, tf.float32) if tf.is_tensor(values) else tf.constant(np.asarray(values, np.float32))


def glorotParameters(shapes: Sequence[tuple[int, int]], rng: Rng) -> list[Array]:
    """Draw Glorot-uniform kernels, each followed by a zero bias."""
    return [
        part for shape in shapes for part in (rng.uniform(-1, 1, shape) * (6 / sum(shape)) ** 0.5, np.zeros(shape[1]))
    ]


def clipEachByNorm(gradients: Sequence[Tensor], clipNorm: float) -> list[Tensor]:
    """Scale each tensor down to `clipNorm` if it is longer, in fewer operations than `tf.clip_by_norm` takes."""
    norms = tf.sqrt(2 * tf.stack([tf.nn.l2_loss(gradient) for gradient in gradients]))
    scales = tf.unstack(clipNorm / tf.maximum(norms, clipNorm))
    return [gradient * scale for gradient, scale in zip(gradients, scales, strict=True)]


class Network:
    """Parameters that learn. `parameters()` and `targetParameters()` give them as kernels and biases in turn."""

    _VARIABLES = ("weights", "target", "firstMoment", "secondMoment", "numSteps", "numTargetCalls", "loss")

    def __init__(self, parameters: Sequence[Array]) -> None:
        self.shapes = [np.shape(parameter) for parameter in parameters]
        self._sizes = [math.prod(shape) for shape in self.shapes]
        edges = itertools.pairwise(itertools.accumulate(self._sizes, initial=0))
        self.size, self._places = sum(self._sizes), list(zip(self.shapes, edges, strict=True))
        flat = np.concatenate([np.ravel(parameter) for parameter in parameters], dtype=np.float32)
        self.weights, self.target = tf.Variable(flat), tf.Variable(flat)
        self.firstMoment, self.secondMoment = tf.Variable(0 * flat), tf.Variable(0 * flat)
        self.numSteps, self.numTargetCalls = tf.Variable(0, dtype=tf.int64), tf.Variable(0, dtype=tf.int64)
        self.loss = tf.Variable(0.0)
        self._arrays: list[Array] | None = None
        self._report: Callable[[float], None] | None = None

    def _unflatten(self, flat: Tensor) -> list[Tensor]:
        return [tf.reshape(part, shape) for part, shape in zip(tf.split(flat, self._sizes), self.shapes, strict=True)]

    def parameters(self) -> list[Tensor]:
        return self._unflatten(self.weights)

    def targetParameters(self) -> list[Tensor]:
        return self._unflatten(self.target)

    def arrays(self) -> list[Array]:
        """Give a NumPy copy of the trained parameters, kept until they next change."""
        return self._arrays or self.keepCopy(self.weights.numpy())

    def keepCopy(self, weights: Array) -> list[Array]:
        """Take the present weights as the NumPy copy. A graph that returns them spares a slow read of the variable."""
        requireFinite(weights, "an actor's weights are")
        self._arrays = [weights[start:stop].reshape(shape) for shape, (start, stop) in self._places]
        return self._arrays

    def descend(
        self,
        lossOf: Callable[[list[Tensor]], Tensor],
        learningRate: float,
        clipNorm: float | None = None,
        report: Callable[[float], None] | None = None,
    ) -> Tensor:
        """Take one Adam step down `lossOf(parameters)`, and give the loss before it. No other network moves."""
        parameters = self.parameters()
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(parameters)
            loss = lossOf(parameters)
        gradients = tape.gradient(loss, parameters, unconnected_gradients="zero")
        gradients = clipEachByNorm(gradients, clipNorm) if clipNorm else gradients
        step = tf.cast(self.numSteps.assign_add(1), tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=self.weights.handle,
            m=self.firstMoment.handle,
            v=self.secondMoment.handle,
            beta1_power=0.9**step,
            beta2_power=0.999**step,
            lr=learningRate,
            beta1=0.9,
            beta2=0.999,
            epsilon=1e-8,
            grad=tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], 0),
        )
        self.loss.assign(loss)
        self._report = report
        if tf.executing_eagerly():
            self.changed([loss])
        return loss

    def changed(self, losses: Any = ()) -> None:
        """Note, outside any graph, that the weights have moved: drop the NumPy copy and report the losses."""
        self._arrays = None
        if self._report:
            for loss in losses:
                self._report(float(loss))

    def getState(self) -> dict[str, Any]:
        values = {name: np.asarray(getattr(self, name).numpy()) for name in self._VARIABLES}
        for variable in values.values():
            requireFinite(variable, "a network's weights are")
        return {"shapes": self.shapes, **values}

    def setState(self, state: dict[str, Any]) -> None:
        if (shapes := [tuple(shape) for shape in state["shapes"]]) != self.shapes:
            raise BadInput(f"the saved network has layers {shapes[::2]}, and this one has {self.shapes[::2]}")
        for name in self._VARIABLES:
            getattr(self, name).assign(state[name])
        self.changed()
