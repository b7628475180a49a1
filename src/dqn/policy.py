"""The policy that a run of a graph network stores."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, get_args

import numpy as np

from rlcompose.contracts import Array, Rng
from rlcompose.dqn.acting import pickBest
from rlcompose.dqn.design import MAX_ROUNDS, GraphDesign, ModelName
from rlcompose.dqn.graphNetworks import GraphQ
from rlcompose.dqn.qFunctions import scoreWith
from rlcompose.errors import BadInput, DamagedFile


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
