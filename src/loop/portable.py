"""A stored policy as one ONNX model, which any runtime plays without rlcompose."""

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
MEANINGS = {
    "observation": "What the agent observes, in the world's own units.",
    "gumbel": "Standard Gumbel noise, drawn anew for each step. Only sampledAction depends on it.",
    "normal": "Standard normal noise, drawn anew for each step. Only sampledAction depends on it.",
    "memory": "Zeros at an episode's start, and after that the last step's nextMemory.",
    "member": "The sub-policy that plays, counted from 0, and the same for a whole episode.",
    "action": "The action without chance.",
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
        noisy = isinstance(space, Choices) and self("Add", outputs, self.input("noise", len(space.low), "gumbel"))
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
        seen = self("Mul", self("Sub", self("Cast", seen, to=DOUBLE), np.float64(units.mean)), np.float64(units.factor))
        seen, edge = self("Cast", seen, to=FLOAT), np.float32(LINEAR_RANGE)
        near = self("Clip", seen, -edge, edge)
        if not units.clips:
            beyond = self("Log", self("Max", self("Div", self("Abs", seen), edge), np.float32(1)))
            near = self("Add", near, self("Mul", near, beyond))
        play = self.play(policy.inner, near)
        if not isinstance(space, Bounded):
            return play
        centre, halfRange = centreAndHalfRange(space)
        action, sampled = (own and self("Add", self("Mul", own, halfRange), centre) for own in play[:2])
        return play._replace(action=str(action), sampledAction=sampled)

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


def asOnnx(policy: Any) -> tuple[bytes, dict[str, Any]]:
    """Give the model, and a description of its `inputs` and `outputs`. All are float32, with a row for each world."""
    graph = _Graph()
    play = graph.play(policy, graph.input("observation", getattr(policy, "observationSize", 0)))
    sizes = [len(policy.space.low)] * 2 + [graph.inputs.get("memory", [0])[0]]
    outputs = {name: (size, MEANINGS[name]) for name, own, size in zip(Play._fields, play, sizes, strict=True) if own}
    graph.nodes += [helper.make_node("Cast", [getattr(play, name)], [name], to=FLOAT) for name in outputs]
    ends = [
        [helper.make_tensor_value_info(name, FLOAT, ["rows", size]) for name, (size, _) in own.items()]
        for own in (graph.inputs, outputs)
    ]
    opsets = [helper.make_opsetid(*own) for own in graph.opsets.items()]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "policy", *ends, graph.constants), opset_imports=opsets, ir_version=IR_VERSION
    )
    onnx.checker.check_model(model)
    takes, gives = (
        [
            {"name": name, "type": "float32", "shape": ["rows", size], "meaning": meaning}
            for name, (size, meaning) in own.items()
        ]
        for own in (graph.inputs, outputs)
    )
    return model.SerializeToString(), {"inputs": takes, "outputs": gives}
