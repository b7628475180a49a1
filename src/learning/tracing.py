"""The one cache of traces: a function becomes a graph once for each kind of arguments, and is then called cheaply."""

import inspect
import threading
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from rlcompose.contracts import Tensor
from rlcompose.errors import BadInput
from rlcompose.learning.loading import tf

Shape: TypeAlias = tuple[int | None, ...]
_NESTS, _NUMBERS = (tuple, list, dict), (np.ndarray, np.generic, float)


def anyRows(shape: Shape) -> Shape:
    """Let one trace serve any length of the first axis."""
    return (None, *shape[1:]) if shape else ()


def anyLengths(shape: Shape) -> Shape:
    """Let one trace serve any length of every axis."""
    return (None,) * len(shape)


def _asInput(leaf: Any) -> Any:
    """Give int32 for whole numbers and float32 for the rest, and leave all that is no array or float as it is."""
    if isinstance(leaf, _NUMBERS):
        return np.asarray(leaf, np.int32 if np.asarray(leaf).dtype.kind in "iub" else np.float32)
    return leaf


def _varies(leaf: object) -> bool:
    return type(leaf) is np.ndarray or isinstance(leaf, tf.Tensor)


def _quickCall(graph: Any) -> Callable[[list[Any]], Sequence[Tensor]]:
    """Call a graph without matching its signature, which halves a tiny network's step.

    That leans on TensorFlow's internals, so where they differ this gives the plain call.
    """
    try:
        from tensorflow.python.eager.context import context
        from tensorflow.python.framework.ops import EagerTensor

        call, captured, numOutputs = context().call_function, graph.captured_inputs, len(graph.outputs)
        EagerTensor(np.zeros(1, np.float32), device := context().device_name)
        inspect.signature(call).bind(name=graph.name, tensor_inputs=captured, num_outputs=numOutputs)
    except (ImportError, AttributeError, TypeError):
        return lambda inputs: graph(*map(tf.convert_to_tensor, inputs))

    def run(inputs: list[Any]) -> Sequence[Tensor]:
        tensors = [EagerTensor(own, device) if type(own) is np.ndarray else own for own in inputs]
        return call(graph.name, tensors + captured, numOutputs) or []

    return run


class Traced:
    """A function of nests of arrays, tensors and constants, which gives a nest of tensors.

    `shapeOf` says which lengths of an argument may vary without a new trace; by default none may. With `inline` the
    graph runs in the calling thread. `compile=False` keeps the function eager. Several threads may call it at once.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        compile: bool = True,
        *,
        shapeOf: Callable[[Shape], Shape] = tuple,
        useXla: bool = False,
        inline: bool = False,
    ) -> None:
        self._function, self._compile, self._shapeOf = function, compile, shapeOf
        self._useXla, self._inline, self._tracing = useXla, inline, threading.RLock()
        self._graphs: dict[Hashable, tuple[Callable[[list[Any]], Sequence[Tensor]], Any]] = {}

    @property
    def numTraces(self) -> int:
        return len(self._graphs)

    def __call__(self, *arguments: Any) -> Any:
        isFlat = not any(isinstance(argument, _NESTS) for argument in arguments)  # then no slow flattening is needed
        leaves = [_asInput(leaf) for leaf in (arguments if isFlat else tf.nest.flatten(arguments))]
        inputs = [leaf for leaf in leaves if _varies(leaf)]
        if not self._compile:
            return self._callWith(arguments, leaves, *map(tf.convert_to_tensor, inputs))
        key = tuple([self._shapeOf(tuple(leaf.shape)) if _varies(leaf) else leaf for leaf in leaves])
        if not (traced := self._graphs.get(key)):
            with self._tracing:
                traced = self._graphs.get(key) or self._trace(partial(self._callWith, arguments, leaves), inputs)
                self._graphs[key] = traced
        run, structure = traced
        if self._inline:
            with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
                outputs = run(inputs)
        else:
            outputs = run(inputs)
        if type(structure) is tuple and structure == (0,) * len(outputs):  # a plain tuple needs no slow packing
            return tuple(outputs)
        return outputs[0] if isinstance(structure, int) else tf.nest.pack_sequence_as(structure, list(outputs))

    def _callWith(self, arguments: Any, leaves: list[Any], *tensors: Tensor) -> Any:
        given = iter(tensors)
        filled = [next(given) if _varies(leaf) else leaf for leaf in leaves]
        return self._function(*tf.nest.pack_sequence_as(arguments, filled))

    def _trace(self, call: Callable[..., Any], inputs: list[Any]) -> tuple[Callable[..., Sequence[Tensor]], Any]:
        structures = []

        def flatCall(*tensors: Tensor) -> list[Tensor]:
            structures.append(tf.nest.map_structure(lambda leaf: 0, results := call(*tensors)))
            return tf.nest.flatten(results)

        specs = [tf.TensorSpec(self._shapeOf(tuple(own.shape)), own.dtype) for own in inputs]
        try:
            graph = tf.function(flatCall, jit_compile=self._useXla, autograph=False).get_concrete_function(*specs)
        except (NotImplementedError, tf.errors.OperatorNotAllowedInGraphError) as error:
            raise BadInput(
                "a piece of the learner reads tensors in plain Python or NumPy, so it cannot be traced. "
                f"Use TensorFlow's operations, or compile=False. {str(error).splitlines()[0]}"
            ) from error
        return _quickCall(graph), structures[0]
