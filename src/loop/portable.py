"""A stored policy as one ONNX model, which any runtime plays without rlcompose."""

import json
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from rlcompose.contracts import ActionSpace, Bounded, Choices
from rlcompose.errors import BadInput
from rlcompose.loop.ensembles import EnsemblePolicy
from rlcompose.loop.exported import ExportedPolicy
from rlcompose.loop.masks import ILLEGAL
from rlcompose.loop.memory import FORGET_BIAS, MemoryPolicy
from rlcompose.loop.policy import ActorPolicy, centreAndHalfRange
from rlcompose.loop.scaled import LINEAR_RANGE, ScaledPolicy

OPSET, IR_VERSION = 18, 8
FLOAT, DOUBLE = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE
FARTHEST_MEAN, FARTHEST_BOUND = 100, 10
"""Single precision serves while observations lie within so many deviations of 0, and actions so many ranges."""
MEANINGS = {
    "observation": "What the agent observes, in the environment's own units.",
    "gumbel": "Standard Gumbel noise, drawn anew for each step. Only sampledAction depends on it.",
    "normal": "Standard normal noise, drawn anew for each step. Only sampledAction depends on it.",
    "memory": "Zeros at an episode's start, and after that the last step's nextMemory.",
    "member": "The sub-policy that plays, counted from 0, and the same for a whole episode.",
    "action": "The action without randomness.",
    "sampledAction": "The action under the noise, as in training and evaluation.",
    "nextMemory": "The next step's memory.",
}


class Play(NamedTuple):
    """The names of what a policy gives. It may lack the last two."""

    action: str
    sampledAction: str | None = None
    nextMemory: str | None = None


class _Graph:
    def __init__(self) -> None:
        self.nodes, self.constants, self.opsets = list[Any](), list[Any](), {"": OPSET}
        self.inputs: dict[str, tuple[int, str]] = {}
        self.doubles: set[str] = set()
        """The inputs and outputs that single precision would not hold."""

    def __call__(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operation on names and arrays, and give its result's name."""
        names = [own if isinstance(own, str) else self.constant(own) for own in inputs]
        self.nodes.append(helper.make_node(kind, names, [name := f"n{len(self.nodes)}"], **attributes))
        return name

    def constant(self, values: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values), name := f"c{len(self.constants)}"))
        return name

    def input(self, name: str, size: int, meaning: str | None = None) -> str:
        self.inputs[name] = size, MEANINGS[meaning or name]
        return name

    def cut(self, values: str, start: int, stop: int) -> str:
        return self("Slice", values, *np.array([[start], [stop], [1]], np.int64))

    def squash(self, space: ActionSpace, outputs: str, seen: str, isOneHot: bool) -> str:
        if not isinstance(space, Choices):
            centre, halfRange = centreAndHalfRange(space)
            return self("Add", self("Mul", self("Tanh", outputs), halfRange), centre)
        if space.masked:
            isLegal = self("Greater", self.cut(seen, -len(space.low), 2**31), np.float32(0))
            outputs = self("Where", isLegal, outputs, np.float32(ILLEGAL))
        kind, edges = "Hardmax" if space.hard or isOneHot else "Softmax", np.cumsum((0, *space.sizes))
        return self("Concat", *(self(kind, self.cut(outputs, *edge)) for edge in pairwise(edges)), axis=1)

    def actor(self, policy: ActorPolicy, seen: str) -> Play:
        outputs, space = seen, policy.space
        for layer in range(0, len(policy.parameters), 2):
            outputs = self(
                "Gemm", self("Relu", outputs) if layer else seen, *map(np.float32, policy.parameters[layer : layer + 2])
            )
        samples = isinstance(space, Choices) and not policy.isDeterministic
        noisy = samples and self("Add", outputs, self.input("noise", len(space.low), "gumbel"))
        return Play(*(self.squash(space, own, seen, policy.isOneHot) for own in (outputs, noisy) if own))

    def exported(self, policy: ExportedPolicy, seen: str) -> Play:
        model = onnx.compose.add_prefix(onnx.load_from_string(policy.graph), f"own{len(self.nodes)}/")
        noise = (
            self.input("noise", policy.noiseSize, policy.noise)
            if policy.noise
            else np.zeros((1, policy.noiseSize), np.float32)
        )
        for own, given in zip(model.graph.input, [seen, noise, *policy.parameters], strict=True):
            self.nodes.append(helper.make_node("Identity", [self("Identity", given)], [own.name]))
        self.nodes += model.graph.node
        self.constants += model.graph.initializer
        self.opsets |= {own.domain: own.version for own in model.opset_import}
        return Play(*(own.name for own in model.graph.output[: 1 + bool(policy.noise)]))

    def scaled(self, policy: ScaledPolicy, seen: str) -> Play:
        units, space = policy.units, policy.space
        if (np.abs(units.mean) * units.factor > FARTHEST_MEAN).any():
            self.doubles.add(seen)
        seen = self("Mul", self("Sub", self("Cast", seen, to=DOUBLE), np.float64(units.mean)), np.float64(units.factor))
        near = self("Clip", seen, -(edge := np.float64(LINEAR_RANGE)), edge)
        if not units.clips:
            beyond = self("Log", self("Max", self("Div", self("Abs", seen), edge), np.float64(1)))
            near = self("Add", near, self("Mul", near, beyond))
        play = self.play(policy.inner, self("Cast", near, to=FLOAT))
        if not isinstance(space, Bounded):
            return play
        low, high = np.array([space.low, space.high])
        action, sampled = (
            own and self("Add", self("Mul", self("Cast", own, to=DOUBLE), (high - low) / 2), (high + low) / 2)
            for own in play[:2]
        )
        return play._replace(action=str(action), sampledAction=sampled)

    def within(self, space: Bounded, actions: str, name: str) -> str:
        """Keep an output within the bounds, also once it is rounded to its type."""
        low, high = np.array([space.low, space.high])
        inner = low.astype(np.float32), high.astype(np.float32)
        inner = (
            np.where(inner[0] < low, np.nextafter(inner[0], np.float32(np.inf)), inner[0]),
            np.where(inner[1] > high, np.nextafter(inner[1], np.float32(-np.inf)), inner[1]),
        )
        isFar = np.maximum(np.abs(low), np.abs(high)) > FARTHEST_BOUND * (high - low)
        if np.where(low < high, isFar, inner[0] > inner[1]).any():
            self.doubles.add(name)
        else:
            low, high = inner
        return self("Min", self("Max", self("Cast", actions, to=self.typeOf(name)), low), high)

    def typeOf(self, name: str) -> int:
        return DOUBLE if name in self.doubles else FLOAT

    def remembering(self, policy: MemoryPolicy, seen: str) -> Play:
        """The memory is the LSTM's cell and then its output."""
        width = len(policy.bias) // 4
        cell, output = (self.cut(self.input("memory", 2 * width), start, start + width) for start in (0, width))
        gates = self("Gemm", self("Concat", seen, output, axis=1), policy.kernel, policy.bias)
        entry, candidate, forget, leaving = (self.cut(gates, gate * width, (gate + 1) * width) for gate in range(4))
        kept = self("Mul", self("Sigmoid", self("Add", forget, np.float32(FORGET_BIAS))), cell)
        cell = self("Add", kept, self("Mul", self("Sigmoid", entry), self("Tanh", candidate)))
        later = self("Concat", cell, self("Mul", self("Sigmoid", leaving), self("Tanh", cell)), axis=1)
        return self.play(policy.inner, self("Concat", output, seen, axis=1))._replace(nextMemory=later)

    def ensemble(self, policy: EnsemblePolicy, seen: str) -> Play:
        chosen, *others = (self.play(member, seen) for member in policy.members)
        for number, other in enumerate(others, 1):
            isOwn = self("Equal", self.input("member", 1), np.float32(number))
            chosen = Play(*(own and self("Where", isOwn, own, rest) for own, rest in zip(other, chosen, strict=True)))  # type: ignore[arg-type]
        return chosen

    def play(self, policy: Any, seen: str) -> Play:
        kinds: dict[type, Any] = {ActorPolicy: self.actor, ExportedPolicy: self.exported, ScaledPolicy: self.scaled}
        kinds |= {MemoryPolicy: self.remembering, EnsemblePolicy: self.ensemble}
        if type(policy) not in kinds:
            raise BadInput(
                f"a policy of the kind {policy.asTree()['kind']!r} cannot be exported; those of actor-critics can"
            )
        return kinds[type(policy)](policy, seen)


def asOnnx(policy: Any, about: Mapping[str, Any] | None = None) -> tuple[bytes, dict[str, Any]]:
    """Give the model, and `about` with a description of its `inputs` and `outputs`, which have a row for each
    environment.

    The model holds that description too, as JSON in its `doc_string`.
    """
    graph = _Graph()
    play = graph.play(policy, graph.input("observation", getattr(policy, "observationSize", 0)))
    sizes = [len(policy.space.low)] * 2 + [graph.inputs.get("memory", [0])[0]]
    outputs = {name: (size, MEANINGS[name]) for name, own, size in zip(Play._fields, play, sizes, strict=True) if own}
    for name in outputs:
        isBounded = isinstance(policy.space, Bounded) and name != "nextMemory"
        result = graph.within(policy.space, getattr(play, name), name) if isBounded else getattr(play, name)
        graph.nodes.append(helper.make_node("Cast", [result], [name], to=graph.typeOf(name)))
    ends = [
        [helper.make_tensor_value_info(name, graph.typeOf(name), ["rows", size]) for name, (size, _) in own.items()]
        for own in (graph.inputs, outputs)
    ]
    opsets = [helper.make_opsetid(*own) for own in graph.opsets.items()]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "policy", *ends, graph.constants), opset_imports=opsets, ir_version=IR_VERSION
    )
    onnx.checker.check_model(model)
    takes, gives = (
        [
            {
                "name": name,
                "type": "float64" if name in graph.doubles else "float32",
                "shape": ["rows", size],
                "meaning": meaning,
            }
            for name, (size, meaning) in own.items()
        ]
        for own in (graph.inputs, outputs)
    )
    description = {"inputs": takes, "outputs": gives, **(about or {})}
    model.doc_string = json.dumps(description)
    return model.SerializeToString(), description
