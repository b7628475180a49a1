"""Moving target networks toward the trained ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from rlcompose.errors import BadInput


@dataclass(frozen=True)
class UpdateParameters:
    """On every interval-th call for a model: target ← (1 − tau)·target + tau·trained. No tau means a hard copy."""

    paramUpdateInterval: int
    tau: float | None = None

    def __post_init__(self) -> None:
        if self.paramUpdateInterval < 1 or self.paramUpdateInterval % 1:
            raise BadInput(f"paramUpdateInterval must be a whole number of at least 1, not {self.paramUpdateInterval}")
        if self.tau is not None and not 0 <= self.tau <= 1:
            raise BadInput(f"tau must be from 0 to 1, not {self.tau}")

    def __call__(self, model: Any) -> Any:
        for network in model.networks:
            rate = 1.0 if self.tau is None else self.tau
            if self.paramUpdateInterval > 1:
                rate *= tf.cast(network.numTargetCalls.assign_add(1) % self.paramUpdateInterval == 0, tf.float32)
            network.target.assign((1 - rate) * network.target + rate * network.weights)
        return model


def resetTargetParamToTrainParam(modelList: Sequence[Any]) -> Sequence[Any]:
    """Make each target equal to its trained network."""
    for model in modelList:
        UpdateParameters(1)(model)
    return modelList
