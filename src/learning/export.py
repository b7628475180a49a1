"""Turning what an actor computes into an ONNX graph, so that it plays and is stored without the user's code."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rlcompose.contracts import ActionSpace, Array, Head, Tensor, Tensors
from rlcompose.errors import BadInput, oneLine
from rlcompose.learning.heads import Gaussian
from rlcompose.learning.loading import tf
from rlcompose.loop.exported import ExportedPolicy


def _erfc(graph: Any, node: Any, *others: Any) -> None:
    """Write erfc, which GELU uses and ONNX lacks, as 1 − erf."""
    one, erf = graph.make_const(f"{node.name}/one", np.ones((), np.float32)), graph.make_node("Erf", [node.input[0]])
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])


def _convert(traced: Any) -> Any:
    """Convert as `tf2onnx.convert.from_function` does, but without its optimisers, whose result varies between calls.

    The runtime optimises by itself. Only identities are removed, since the converter writes invalid ones for loops.
    """
    from tf2onnx import optimizer, tf_loader, tfonnx  # late, since the shipped networks never need it

    inputs = [own.name for own in traced.inputs if own.dtype != tf.resource]
    outputs = [own.name for own in traced.outputs]
    with tf.device("/cpu:0"):
        definition = tf_loader.from_function(traced, inputs, outputs)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(definition, name="")
        converted = tfonnx.process_tf_graph(
            graph,
            opset=18,
            custom_op_handlers={"Erfc": (_erfc, [])},
            input_names=inputs,
            output_names=outputs,
            continue_on_error=True,
        )
        converted = optimizer.optimize_graph(converted, optimizers={"identities": optimizer.IdentityOptimizer})
        return converted.make_model("")


def _freeze(graph: Any, captured: dict[str, Tensor]) -> None:
    """Make constants of the tensors that a network holds, which the converter takes for further inputs."""
    from onnx.numpy_helper import from_array

    for value in [value for value in graph.input if value.name in captured]:
        graph.initializer.append(from_array(captured[value.name].numpy(), value.name))
        graph.input.remove(value)


def _canonical(graph: Any, names: dict[str, str]) -> None:
    """Order and name the nodes by a walk from the outputs: the converter's own differ from run to run."""
    makers, constants = {name: node for node in graph.node for name in node.output}, [*graph.initializer]
    ordered: list[Any] = []

    def rename(name: str) -> str:
        return name and names.setdefault(name, f"v{len(names)}")

    def usedBy(node: Any) -> list[str]:
        inner = [own.g for own in node.attribute if own.HasField("g")]
        return [*node.input, *(name for body in inner for each in body.node for name in sorted(usedBy(each)))]

    def visit(name: str) -> None:
        if (node := makers.get(name)) is not None:
            for made in node.output:
                del makers[made]
            for used in usedBy(node):
                visit(used)
            ordered.append(node)

    for value in graph.input:
        value.name = rename(value.name)
    for value in graph.output:
        visit(value.name)
    for node in ordered:
        node.name, node.input[:], node.output[:] = "", map(rename, node.input), map(rename, node.output)
        for body in (own.g for own in node.attribute if own.HasField("g")):
            _canonical(body, names)
    for value in (*graph.output, *constants):
        value.name = rename(value.name)
    for size in (size for value in (*graph.input, *graph.output) for size in value.type.tensor_type.shape.dim):
        size.ClearField("dim_param")
    graph.name, graph.doc_string = "policy", ""
    for field, entries in (("node", ordered), ("initializer", sorted(constants, key=lambda own: own.name))):
        copies = [type(entry).FromString(entry.SerializeToString()) for entry in entries]
        graph.ClearField(field)
        getattr(graph, field).extend(copies)
    graph.ClearField("value_info")


def exportPolicy(
    outputsOf: Callable[[Tensors, Tensor], Any],
    head: Head,
    parameters: Sequence[Array],
    observationSize: int,
    space: ActionSpace,
) -> ExportedPolicy:
    """Convert a network and its head into a policy that was seen to agree, and that takes any parameters."""

    @tf.function(autograph=False)
    def play(observations: Tensor, noise: Tensor, *parameters: Tensor) -> list[Tensor]:
        outputs = outputsOf(list(parameters), observations)
        explore = head.draw if isinstance(head, Gaussian) else head.sample
        return [head.mode(outputs), explore(outputs, noise)] if head.noise else [head.mode(outputs)]

    shapes = [(None, observationSize), (None, head.size), *map(np.shape, parameters)]
    signature = [tf.TensorSpec(shape, name=f"input{index}") for index, shape in enumerate(shapes)]
    rng, logger = np.random.default_rng(0), logging.getLogger("tf2onnx")
    trial = [rng.normal(size=(7, size)).astype(np.float32) for size in (observationSize, head.size)]
    trial += [part + np.float32(0.05) * rng.standard_normal(part.shape, np.float32) for part in parameters]
    logger.setLevel(logging.CRITICAL)
    try:
        expected = (traced := play.get_concrete_function(*signature))(*trial)
        model = _convert(traced)
        _freeze(model.graph, {inner.name: outer for outer, inner in traced.graph.captures})
        _canonical(model.graph, {})
        policy = ExportedPolicy(model.SerializeToString(), trial[2:], space, observationSize, head.size, head.noise)
        played = policy.play(*trial[:2])
    except BadInput:
        raise
    except Exception as error:  # the converter and the runtime have kinds of their own, with no common base
        cause = oneLine(error)[:300]
        raise BadInput(
            f"this actor cannot be stored as an ONNX graph; write it in other operations. {cause}"
        ) from error
    if not all(np.allclose(*pair, 1e-3, 1e-4, equal_nan=True) for pair in zip(played, expected, strict=True)):
        raise BadInput(
            "this actor would play otherwise than it is trained: it draws random numbers, or ONNX computes it amiss"
        )
    return policy
