"""A trained network with its target and its optimiser's state, each in one flat variable to keep a step short."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Protocol

import numpy as np

from rlcompose.contracts import Array, Stateful, Tensor, Tensors
from rlcompose.errors import BadInput, requireFinite
from rlcompose.learning.dense import Dense, asTensor
from rlcompose.learning.loading import tf


def flatten(parts: Sequence[Tensor]) -> Tensor:
    """Join tensors of any shapes into one vector."""
    return tf.concat([tf.reshape(part, [-1]) for part in parts], 0)


@cache
def _cuts(*shapes: tuple[int, ...]) -> list[tuple[slice, tuple[int, ...]]]:
    edges = itertools.pairwise(itertools.accumulate(map(math.prod, shapes), initial=0))
    return [(slice(*edge), shape) for edge, shape in zip(edges, shapes, strict=True)]


def unflatten(flat: Tensor, shapes: Sequence[tuple[int, ...]]) -> list[Tensor]:
    """Cut a vector into parts of these shapes: views of an array, or tensors of a tensor."""
    if isinstance(flat, np.ndarray):
        return [flat[cut].reshape(shape) for cut, shape in _cuts(*shapes)]
    return list(map(tf.reshape, tf.split(flat, list(map(math.prod, shapes))), shapes))


def clipEachByNorm(gradients: Sequence[Tensor], clipNorm: float) -> list[Tensor]:
    """Scale each tensor down to `clipNorm` if it is longer, in fewer operations than `tf.clip_by_norm` takes."""
    norms = tf.sqrt(2 * tf.stack([tf.nn.l2_loss(gradient) for gradient in gradients]))
    scales = tf.unstack(clipNorm / tf.maximum(norms, clipNorm))
    return [gradient * scale for gradient, scale in zip(gradients, scales, strict=True)]


def clipAllByNorm(gradients: Sequence[Tensor], clipNorm: float) -> list[Tensor]:
    """Scale all tensors by one factor, so that together they are no longer than `clipNorm`."""
    return tf.clip_by_global_norm(gradients, clipNorm)[0]


def _lossAndGradients(lossOf: Callable[[Any], Tensor], parameters: Any) -> tuple[Tensor, list[Tensor]]:
    """Give the gradients of any nest of parameters as one list."""
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(parts := tf.nest.flatten(parameters))
        loss = lossOf(parameters)
    if loss.shape.rank:
        raise BadInput(f"a loss must be one number, and this has the shape {loss.shape}; take its mean")
    found = tape.gradient(loss, parts)
    if all(gradient is None for gradient in found):
        raise BadInput("a loss does not depend on the parameters that it is given, so nothing would be learned")
    return loss, [tf.zeros_like(part) if own is None else own for own, part in zip(found, parts, strict=True)]


class Optimizer(Protocol):
    """Move a network's flat weights along a flat gradient. All that changes is kept in the network."""

    @property
    def initialSecondMoment(self) -> float: ...

    def __call__(self, network: "Network", gradient: Tensor, learningRate: float | Tensor, /) -> None: ...


@dataclass(frozen=True)
class Adam:
    """Adam (Kingma and Ba, 2015), as one operation."""

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    initialSecondMoment: float = field(default=0, init=False)

    def __call__(self, network: "Network", gradient: Tensor, learningRate: float | Tensor) -> None:
        step = tf.cast(network.numSteps, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=network.weights.handle,
            m=network.firstMoment.handle,
            v=network.secondMoment.handle,
            beta1_power=self.beta1**step,
            beta2_power=self.beta2**step,
            lr=learningRate,
            beta1=self.beta1,
            beta2=self.beta2,
            epsilon=self.epsilon,
            grad=gradient,
        )


class Network:
    """Parameters that learn, of any shapes, and the architecture that applies them: `Dense`, unless one is given."""

    _VARIABLES = ("weights", "target", "firstMoment", "secondMoment", "numSteps", "numTargetCalls", "loss")

    def __init__(
        self,
        parameters: Sequence[Array],
        optimizer: Optimizer | None = None,
        architecture: Callable[..., Any] | None = None,
    ) -> None:
        self.optimizer = optimizer or Adam()
        self.architecture: Callable[..., Any] = architecture or Dense()
        self.shapes = [np.shape(parameter) for parameter in parameters]
        flat = np.concatenate([np.ravel(parameter) for parameter in parameters], dtype=np.float32)
        self.size = len(flat)
        self.weights, self.target = tf.Variable(flat), tf.Variable(flat)
        self.firstMoment = tf.Variable(0 * flat)
        self.secondMoment = tf.Variable(np.full_like(flat, self.optimizer.initialSecondMoment))
        self.numSteps, self.numTargetCalls = tf.Variable(0, dtype=tf.int64), tf.Variable(0, dtype=tf.int64)
        self.loss = tf.Variable(0.0)
        self.rateFactor: Tensor | None = None
        self._arrays: list[Array] | None = None

    def apply(self, parameters: Tensors, *inputs: Any) -> Any:
        """Run the architecture under some parameters, such as `parameters()` or `targetParameters()`."""
        return self.architecture(parameters, *map(asTensor, inputs))

    def parameters(self) -> list[Tensor]:
        return unflatten(self.weights, self.shapes)

    def targetParameters(self) -> list[Tensor]:
        return unflatten(self.target, self.shapes)

    def arrays(self) -> list[Array]:
        """Give a NumPy copy of the trained parameters, kept until they next change."""
        return self._arrays or self.keepCopy(self.weights.numpy())

    def keepCopy(self, weights: Array) -> list[Array]:
        """Take the present weights as the NumPy copy. A graph that returns them spares a slow read of the variable."""
        requireFinite(weights, "an actor's weights are")
        self._arrays = unflatten(weights, self.shapes)
        return self._arrays

    def descend(
        self,
        lossOf: Callable[[list[Tensor]], Tensor],
        learningRate: float | Tensor,
        clipNorm: float | None = None,
        *,
        clip: Callable[[Sequence[Tensor], float], list[Tensor]] = clipEachByNorm,
        at: Tensor | None = None,
    ) -> Tensor:
        """Take one step down `lossOf(parameters)`, and give the loss before it. No other network moves.

        The gradient is taken `at` a worker's copy of the flat weights, if there is one.
        """
        parameters = self.parameters() if at is None else unflatten(asTensor(at), self.shapes)
        loss, gradients = _lossAndGradients(lossOf, parameters)
        self.move(clip(gradients, clipNorm) if clipNorm else gradients, learningRate, loss)
        return loss

    def move(self, gradients: Tensors, learningRate: float | Tensor, loss: Tensor) -> None:
        """Let the optimiser take a step, and note the loss that it was taken at."""
        self.numSteps.assign_add(1)
        rate = learningRate if self.rateFactor is None else learningRate * self.rateFactor
        self.optimizer(self, flatten(gradients), rate)
        self.loss.assign(loss)
        self.changed()

    def changed(self) -> None:
        """Note that the weights have moved, so that the NumPy copy is out of date."""
        self._arrays = None

    def getLearned(self) -> list[Array]:
        return self.arrays()

    def startFrom(self, parameters: Sequence[Array]) -> None:
        """Take other parameters for the network and its target. The optimiser's state stays as it is."""
        if (shapes := [np.shape(part) for part in parameters]) != self.shapes:
            raise BadInput(f"its parameters have the shapes {shapes} there, and {self.shapes} here")
        flat = np.concatenate([np.ravel(part) for part in parameters], dtype=np.float32)
        self.weights.assign(flat)
        self.target.assign(flat)
        self.changed()

    def getState(self) -> dict[str, Any]:
        values = {name: np.asarray(getattr(self, name).numpy()) for name in self._VARIABLES}
        for variable in values.values():
            requireFinite(variable, "a network's weights are")
        own: dict[str, Any] = (
            {"architecture": self.architecture.getState()} if isinstance(self.architecture, Stateful) else {}
        )
        return {"shapes": list(map(list, self.shapes)), **values, **own}

    def setState(self, state: dict[str, Any]) -> None:
        if (shapes := [tuple(shape) for shape in state["shapes"]]) != self.shapes:
            raise BadInput(f"the saved network has parameters of shapes {shapes}, and this one of {self.shapes}")
        if isinstance(self.architecture, Stateful):
            self.architecture.setState(state["architecture"])
        for name in self._VARIABLES:
            getattr(self, name).assign(state[name])
        self.changed()


class Together:
    """Several networks that descend one loss in one step. The loss is given each one's parameters, by network."""

    def __init__(self, networks: Iterable[Network]) -> None:
        self.networks = list(dict.fromkeys(networks))

    def descend(
        self,
        lossOf: Callable[[dict[Network, Tensors]], Tensor],
        learningRate: float | Tensor,
        clipNorm: float | None = None,
        *,
        clip: Callable[[Sequence[Tensor], float], list[Tensor]] = clipEachByNorm,
    ) -> Tensor:
        parameters = [network.parameters() for network in self.networks]
        loss, found = _lossAndGradients(lambda own: lossOf(dict(zip(self.networks, own, strict=True))), parameters)
        gradients = tf.nest.pack_sequence_as(parameters, clip(found, clipNorm) if clipNorm else found)
        for network, own in zip(self.networks, gradients, strict=True):
            network.move(own, learningRate, loss)
        return loss
