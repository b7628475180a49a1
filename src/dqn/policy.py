"""A graph network's design, and the policy that a run stores. TensorFlow loads only when a policy first acts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from rlcompose.contracts import Array, Rng
from rlcompose.dqn.acting import pickBest
from rlcompose.errors import BadInput, DamagedFile

ModelName: TypeAlias = Literal["S2V_QN_1", "S2V_QN_2", "GCN_QN_1", "W2V_QN", "LINE_QN"]
NUM_SHARES = 2
MAX_ROUNDS = 32


@dataclass(frozen=True)
class GraphDesign:
    """Which network it is, and its sizes. `numInputs` counts a node's numbers, with its embedding."""

    model: ModelName
    numInputs: int
    width: int = 64
    numRounds: int = 5

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Of W1, W2, the head's kernel and bias for a node and for its context, and the output's two kernels."""
        width, numInputs = self.width, self.numInputs + (self.model == "GCN_QN_1")
        head = [(width, width), (width,), (width + NUM_SHARES, width), (width,), (width, 1), (width, 1)]
        return [(numInputs, width), (width, width), *head]

    def drawParameters(self, rng: Rng) -> list[Array]:
        """Draw Glorot-uniform kernels, small where they are applied again and again or give Q, and zero biases."""
        scales = (1, 0.5, 1, 0, 1, 0, 0.1, 0.1)
        return [
            (scale * (6 / sum(shape)) ** 0.5 * rng.uniform(-1, 1, shape)).astype(np.float32)
            for shape, scale in zip(self.shapes, scales, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class GraphPolicy:
    """Flag the legal node of the largest Q, on graphs of any size. It never samples."""

    design: GraphDesign
    parameters: Sequence[Array]

    def score(self, observations: Array) -> tuple[Array, Array]:
        """Give each node's Q and whether it is legal."""
        if (given := np.ravel(observations)[1]) != self.design.numInputs:
            raise BadInput(
                f"the policy reads {self.design.numInputs} numbers for each node and is given {given:g}: "
                "it was trained with another problem or model"
            )
        from rlcompose.dqn.graphNetworks import GraphQ
        from rlcompose.dqn.learner import scoreWith

        return scoreWith(GraphQ(self.design), self.parameters, observations)

    def __call__(self, observations: Array, rng: Rng | None = None) -> Array:
        return pickBest(*self.score(observations))

    def asTree(self) -> dict[str, Any]:
        return {"kind": "graphQ", "design": asdict(self.design), "parameters": list(self.parameters)}


def readPolicy(tree: Mapping[str, Any]) -> GraphPolicy:
    """Undo `asTree`."""
    try:
        design, parameters = GraphDesign(**tree["design"]), tree["parameters"]
        isSound = design.model in get_args(ModelName) and design.numRounds in range(1, MAX_ROUNDS + 1)
        isSound = isSound and [parameter.shape for parameter in parameters] == design.shapes
    except (TypeError, AttributeError):
        isSound = False
    if not isSound:
        raise DamagedFile("a stored graph policy is damaged: its parameters do not fit its design")
    return GraphPolicy(design, parameters)
