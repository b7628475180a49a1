"""PPO's update: several passes down a loss over the same minibatches, for any world and any network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from rlcompose.learning.network import Network, Tensor, clipAllByNorm


def _asTensor(array: Any) -> Tensor:
    if isinstance(array, tf.Tensor):
        return array
    return tf.constant(np.asarray(array, np.int32 if np.asarray(array).dtype.kind in "iub" else np.float32))


def asTensors(arrays: Any) -> Any:
    """Make a nest of arrays into tensors: int32 for whole numbers, float32 for the rest."""
    return tf.nest.map_structure(_asTensor, arrays)


class Traced:
    """A function of nests of arrays, traced once however long their first axes are. `compile=False` keeps it eager."""

    def __init__(self, function: Callable[..., Any], compile: bool = True) -> None:
        self._function, self._compile = function, compile
        self._graphs: dict[Any, Any] = {}

    @property
    def numTraces(self) -> int:
        return len(self._graphs)

    def __call__(self, *arguments: Any) -> Any:
        flat = list(map(_asTensor, tf.nest.flatten(arguments)))

        def call(*flat: Tensor) -> Any:
            return self._function(*tf.nest.pack_sequence_as(arguments, flat))

        if not self._compile:
            return call(*flat)
        shapes = tuple((None, *shape[1:]) if shape else () for shape in (tensor.shape.as_list() for tensor in flat))
        if shapes not in self._graphs:
            specs = [tf.TensorSpec(shape, tensor.dtype) for shape, tensor in zip(shapes, flat, strict=True)]
            self._graphs[shapes] = tf.function(call, autograph=False).get_concrete_function(*specs)
        return self._graphs[shapes](*flat)


@dataclass(frozen=True)
class AnnealRate:
    """Give the factor on a learning rate after some episodes: from 1 in a line down to `least` at `numEpisodes`."""

    numEpisodes: int
    least: float = 0.05

    def __call__(self, episode: int) -> float:
        return 1 - (1 - self.least) * min(episode / self.numEpisodes, 1)


class TrainInPasses:
    """Step one network down `loss(parameters, minibatch)` for each minibatch, `numPasses` times over."""

    def __init__(
        self,
        network: Network,
        loss: Callable[[Sequence[Tensor], Any], Tensor],
        learningRate: float = 1e-3,
        numPasses: int = 4,
        clipNorm: float | None = 0.5,
        compile: bool = True,
    ) -> None:
        def step(batch: Any, rate: Tensor) -> Tensor:
            return network.descend(lambda parameters: loss(parameters, batch), rate, clipNorm, clip=clipAllByNorm)

        self.network, self.learningRate, self.numPasses = network, learningRate, numPasses
        self.step = Traced(step, compile)

    def __call__(self, minibatches: Sequence[Any], rateFactor: float = 1.0) -> list[float]:
        """Give the loss before each step."""
        batches, rate = asTensors((list(minibatches), float(self.learningRate * rateFactor)))
        losses = [float(self.step(batch, rate)) for _ in range(self.numPasses) for batch in batches]
        self.network.changed()
        return losses
