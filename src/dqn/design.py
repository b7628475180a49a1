"""Which graph network it is, its sizes and its first parameters."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from rlcompose.contracts import Array, Rng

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
