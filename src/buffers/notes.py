"""Keeping, beside each step, what an actor knew when it acted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcompose.buffers.before import BeforeBuffer
from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.contracts import Array, Experience


@dataclass(eq=False)
class Noting(BeforeBuffer):
    """Gives minibatches one more field. `note()` gives its numbers for the step just played, for each agent.

    They are stored behind the agent's action, so that any buffer can hold them.
    """

    buffer: Any
    name: str
    note: Callable[[], Sequence[Array | None]]
    sizes: Sequence[int]
    """How many numbers each agent has; a note of None stands for zeros."""

    def add(self, experience: Experience) -> None:
        actions = []
        for own, note, size in zip(experience.actions, self.note(), self.sizes, strict=True):
            shape = len(own), size
            actions.append(np.hstack([own, np.zeros(shape) if note is None else np.reshape(note, shape)]))
        self.buffer.add(experience._replace(actions=actions))

    def take(self, places: Array) -> MiniBatch:
        if not len(batch := self.buffer.take(places)):
            return batch
        parts = [np.hsplit(own, [own.shape[1] - size]) for own, size in zip(batch.actions, self.sizes, strict=True)]
        return batch.replace(actions=[own for own, _ in parts], **{self.name: [note for _, note in parts]})
