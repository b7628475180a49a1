"""Measures of how a chase looks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlcompose.contracts import Array, Described, Recording
from rlcompose.environment.particle.physics import getPosFromAgentState, lengthOf
from rlcompose.environment.particle.scripted import offsetOfNearest


@dataclass(frozen=True)
class ChasingSubtlety:
    """Measure the mean angle, in degrees, between a wolf's step and its line to the nearest sheep before that step.

    Steps in which the wolf stands still, or stands on the sheep, have no angle; an episode of only those gives NaN.
    """

    wolvesID: Sequence[int]
    sheepsID: Sequence[int]

    def __call__(self, recording: Recording) -> Array:
        positions = getPosFromAgentState(recording.states)
        moves = np.diff(positions[:, :, list(self.wolvesID)], axis=1)
        lines = np.stack([offsetOfNearest(positions[:, :-1], wolf, self.sheepsID) for wolf in self.wolvesID], axis=2)
        cross = moves[..., 0] * lines[..., 1] - moves[..., 1] * lines[..., 0]
        angles = np.degrees(np.arctan2(np.abs(cross), (moves * lines).sum(axis=-1)))
        counted = recording.played[..., None] & (lengthOf(moves) > 1e-9) & (lengthOf(lines) > 1e-9)
        with np.errstate(invalid="ignore"):
            return (angles * counted).sum(axis=(1, 2)) / counted.sum(axis=(1, 2))


def measureSubtlety(wolvesID: Sequence[int], sheepsID: Sequence[int]) -> Described:
    """Give `ChasingSubtlety` with its meaning."""
    return Described(ChasingSubtlety(wolvesID, sheepsID), "degrees by which a wolf heads off the sheep", least=0)
