"""Drawing a network of the user's own, a Keras model or an `Architecture`, or refusing one that would go wrong."""

import copy
import random
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from rlcompose.contracts import Architecture, Array, Rng, Tensor, Tensors
from rlcompose.errors import BadInput, oneLine
from rlcompose.learning.dense import Dense, JoinLate, LayerNormed, asTensor
from rlcompose.learning.loading import tf
from rlcompose.learning.network import Network
from rlcompose.process.console import say

MakeNetwork: TypeAlias = Callable[[int, int], Any]
"""From (inputSize, outputSize) to a Keras model or an `Architecture`."""

_TWO_FACES = "which would make the network that is trained another than the one that plays"
_sayOnce = cache(say)


class KerasArchitecture:
    """A Keras model as a function of its trainable weights. The model itself never changes."""

    def __init__(self, model: Any, inputSize: int) -> None:
        inputs = asTensor(np.random.default_rng(0).normal(size=(4, inputSize)))
        try:
            model(inputs)
        except (ValueError, TypeError) as error:
            cause = oneLine(re.sub(r"\x1b\[\d+m", "", str(error)))[:300]
            raise BadInput(f"a Keras model must take one input of the shape (rows, {inputSize}). {cause}") from error
        self._model, self._fixed = model, [variable.numpy() for variable in model.non_trainable_variables]
        if model.losses or any(variable.constraint for variable in model.trainable_variables):
            raise BadInput(
                "a Keras model's regularisers and constraints would be ignored; add them to the loss as a term"
            )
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

    def getState(self) -> list[Array]:
        """Give the frozen weights, which are no parameters, and so must be built alike for each start of a run."""
        return [variable.numpy() for variable in self._model.non_trainable_weights]

    def setState(self, state: list[Array]) -> None:
        if not all(np.allclose(*pair, atol=1e-6) for pair in zip(self.getState(), state, strict=True)):
            raise BadInput("a Keras model's frozen weights have changed; build them in its function, or load them")

    def checkBeside(self, other: "KerasArchitecture") -> None:
        """Judge the function that made this model by what it gave for another seed."""
        if {*map(id, self._model.trainable_variables)} & {*map(id, other._model.trainable_variables)}:
            raise BadInput("a network's function gives layers that were built before; let each call build new ones")
        if all(map(np.array_equal, self.draw(), other.draw())):
            _sayOnce("warning: a Keras model has its own seed or weights, so it starts alike for all agents and seeds")


def _build(make: MakeNetwork, inputSize: int, outputSize: int, rng: Rng) -> Any:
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
    if not isinstance(made, Architecture):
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
        raise BadInput(
            f"{name} is random or uses batch statistics, as dropout and batch normalisation do, {_TWO_FACES}"
        )


def drawNetwork(make: MakeNetwork, inputSize: int, outputSize: int, rng: Rng) -> Network:
    """Draw a network of these sizes."""
    architecture = _build(make, inputSize, outputSize, rng)
    if isinstance(architecture, KerasArchitecture):
        architecture.checkBeside(_build(make, inputSize, outputSize, copy.deepcopy(rng)))
    if not (parameters := architecture.draw(rng)):
        raise BadInput("a network has no parameters to learn")
    network = Network(parameters, architecture=architecture)
    if type(architecture) not in (Dense, LayerNormed):
        _check(network, inputSize, outputSize)
    return network


def drawCritics(make: MakeNetwork, inputSize: int, count: int, rng: Rng, outputSize: int = 1) -> list[Network]:
    """Draw a critic's network, or its twins."""
    networks = [drawNetwork(make, inputSize, outputSize, rng) for _ in range(count)]
    if any(np.array_equal(networks[0].weights, twin.weights) for twin in networks[1:]):
        raise BadInput("twin critics that start alike stay alike; take the fixed seed out of the critic's function")
    return networks


def denseLayers(widths: Sequence[int], layerNorm: bool = False) -> MakeNetwork:
    """Give the function that makes the shipped architecture with these hidden layers."""
    return lambda inputSize, outputSize: (LayerNormed if layerNorm else Dense)((inputSize, *widths, outputSize))


def joiningLate(widths: Sequence[int], actionSize: int) -> MakeNetwork:
    """Give the function that makes the critic of Lillicrap et al. (2016), whose last hidden layer takes the action."""
    return partial(JoinLate, widths, actionSize) if len(widths) > 1 else denseLayers(widths)
