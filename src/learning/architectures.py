"""Drawing a network of the user's own, a Keras model or an `Architecture`, or refusing one that would go wrong."""

import copy
import random
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from rlcompose.contracts import Architecture, Array, Rng, Tensor, Tensors
from rlcompose.errors import BadInput
from rlcompose.learning.dense import Dense, asTensor
from rlcompose.learning.network import Network

MakeNetwork: TypeAlias = Callable[[int, int], Any]
"""From (inputSize, outputSize) to a Keras model or an `Architecture`."""

_TWO_FACES = "which would make the network that is trained another than the one that plays"


class KerasArchitecture:
    """A Keras model as a function of its trainable weights. The model itself never changes."""

    def __init__(self, model: Any, inputSize: int) -> None:
        inputs = asTensor(np.random.default_rng(0).normal(size=(4, inputSize)))
        model(inputs)
        self._model, self._fixed = model, [variable.numpy() for variable in model.non_trainable_variables]
        if model.losses or any(variable.constraint for variable in model.trainable_variables):
            raise BadInput("a Keras model's regularisers and constraints would be ignored; put them in a trainer")
        trained, later = model.stateless_call(self.draw(), self._fixed, inputs, training=True)
        moved = zip(model.non_trainable_variables, self._fixed, later, strict=True)
        if any(not np.array_equal(*pair) for _, *pair in moved) or not np.allclose(trained, self(self.draw(), inputs)):
            raise BadInput(
                f"a Keras model has dropout, noise or batch normalisation, {_TWO_FACES}; use LayerNormalization"
            )

    def draw(self, rng: Rng | None = None) -> list[Array]:
        """Give the weights that the model was built with."""
        return [variable.numpy() for variable in self._model.trainable_variables]

    def __call__(self, parameters: Tensors, inputs: Tensor) -> Tensor:
        return self._model.stateless_call(parameters, self._fixed, inputs, training=False)[0]


def _build(make: MakeNetwork, inputSize: int, outputSize: int, rng: Rng) -> Architecture:
    """Keras seeds its initialisers from the global generators, so those follow `rng` for a while."""
    before, seed = (random.getstate(), np.random.get_state()), int(copy.deepcopy(rng).integers(2**31))
    random.seed(seed)
    np.random.seed(seed)
    try:
        made = make(inputSize, outputSize)
        if hasattr(made, "stateless_call"):
            rng.random()  # the next model gets another seed
            return KerasArchitecture(made, inputSize)
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])
    if not (callable(made) and hasattr(made, "draw")):
        raise BadInput(f"a network's function must give a Keras model or an Architecture, not a {type(made).__name__}")
    return made


def _check(network: Network, inputSize: int, outputSize: int) -> None:
    inputs, name = asTensor(np.random.default_rng(0).normal(size=(5, inputSize))), type(network.architecture).__name__
    parameters = network.parameters()
    with tf.GradientTape() as tape:
        outputs = network.apply(parameters, inputs)
    if getattr(outputs, "shape", None) != (5, outputSize):
        given = getattr(outputs, "shape", type(outputs).__name__)
        raise BadInput(f"{name} must map (rows, {inputSize}) to (rows, {outputSize}), and for 5 rows it gives {given}")
    if tape.watched_variables():
        raise BadInput(f"{name} holds variables, which would neither learn nor be stored; give them in `draw`")
    if not np.allclose(network.apply(parameters, inputs[:2]), outputs[:2], 1e-3, 1e-5, equal_nan=True):
        raise BadInput(f"{name} draws chance or mixes rows, as dropout and batch normalisation do, {_TWO_FACES}")


def drawNetwork(make: MakeNetwork, inputSize: int, outputSize: int, rng: Rng) -> Network:
    """Draw a network of these sizes."""
    architecture = _build(make, inputSize, outputSize, rng)
    if not (parameters := architecture.draw(rng)):
        raise BadInput("a network has no parameters to learn")
    network = Network(parameters, architecture=architecture)
    if type(architecture) is not Dense:
        _check(network, inputSize, outputSize)
    return network


def denseLayers(widths: Any) -> MakeNetwork:
    """Give the function that makes the shipped architecture with these hidden layers."""
    return lambda inputSize, outputSize: Dense((inputSize, *widths, outputSize))
