"""Rows that span n steps, in front of any replay."""

from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from rlcompose.buffers.before import BeforeBuffer
from rlcompose.buffers.miniBatch import Layout, MiniBatch
from rlcompose.buffers.replay import ReplayBuffer
from rlcompose.contracts import Array, Experience
from rlcompose.errors import BadInput


class NStepReplay(BeforeBuffer):
    """For each step a row (s_t, a_t, Σ_{k<m} gamma^k·r_{t+k}, s_{t+m}), kept in a ring of some size or in any buffer.

    m is n, or less where the episode ends or an agent leaves. The row's discount is gamma^(m − 1), or 0 after a
    terminal step: the trainer brings the last gamma, as it does for any row.
    """

    def __init__(self, bufferSize: Any, nStep: int, gamma: float) -> None:
        if nStep < 1:
            raise BadInput(f"nStep must be at least 1, not {nStep}")
        self.buffer = ReplayBuffer(bufferSize) if np.isscalar(bufferSize) else bufferSize  # type: ignore[arg-type]
        self.nStep, self.gamma = nStep, gamma
        self._growing: deque[Experience] = deque()
        self._ages: Any = nStep
        """Each environment's steps since it started again. Older rows are of another episode."""

    def __getitem__(self, index: Any) -> Any:
        return self.buffer[index]

    def take(self, places: Array) -> MiniBatch:
        return self.buffer.take(places).summedWith(self.gamma)

    def add(self, experience: Experience) -> None:
        """Lengthen the unfinished rows by a step, begin another, and store those that are complete."""
        rows = (self._lengthened(row, experience, len(self._growing) - at) for at, row in enumerate(self._growing))
        self._growing, self._ages = deque([*rows, experience]), self._ages + 1
        while self._growing and (len(self._growing) == self.nStep or not experience.discounts.any()):
            self.buffer.add(self._growing.popleft())

    def _lengthened(self, row: Experience, step: Experience, age: int) -> Experience:
        grows, factors = (row.present == step.present).all(axis=0) & (age <= self._ages), self.gamma * row.discounts
        later = zip(step.nextObservations, row.nextObservations, strict=True)
        return row._replace(
            rewards=row.rewards + grows * factors * step.rewards,
            nextObservations=[np.where(grows[:, None], *pair) for pair in later],
            discounts=np.where(grows, factors * step.discounts, row.discounts),
        )

    def finishEpisodes(self) -> None:
        """Store the unfinished rows as they stand. After a time limit they still bootstrap."""
        while self._growing:
            self.buffer.add(self._growing.popleft())
        self._ages = self.nStep
        self.buffer.finishEpisodes()

    def restart(self, worlds: Array) -> None:
        self._ages = np.where(worlds, 0, self._ages)
        self.buffer.restart(worlds)

    def getState(self) -> dict[str, Any]:
        growing = [list(row) for row in self._growing]
        return {"buffer": self.buffer.getState(), "growing": growing, "ages": self._ages}

    def setState(self, state: dict[str, Any]) -> None:
        self.buffer.setState(state["buffer"] if "buffer" in state else self._ofVersion1(state))
        self._growing, self._ages = (
            deque(Experience(*row) for row in state.get("growing", ())),
            state.get("ages", self.nStep),
        )

    def _ofVersion1(self, state: dict[str, Any]) -> dict[str, Any]:
        """Take the last gamma out of the discounts, where version 1 of the checkpoint has it."""
        layout, rows = Layout(tuple(state["observationSizes"]), tuple(state["actionSizes"])), state["rows"]

        def converted(block: Array) -> Array:
            batch = MiniBatch(block, layout)
            return batch.replace(discounts=[batch.discounts[0] / (self.gamma or 1)]).table

        return state | {"rows": replace(rows, read=lambda start: map(converted, rows.read(start)))}
