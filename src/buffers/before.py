"""What the pieces that stand before a buffer have in common."""

import copy
from typing import Any, Self

from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.contracts import Array, Experience, Prioritised


class BeforeBuffer:
    """Passes everything on to its `buffer`. A piece overrides what it changes."""

    buffer: Any

    def __len__(self) -> int:
        return len(self.buffer)

    def add(self, experience: Experience) -> None:
        self.buffer.add(experience)

    def finishEpisodes(self) -> None:
        self.buffer.finishEpisodes()

    def restart(self, worlds: Array) -> None:
        """Hear that some environments begin new episodes while the others go on."""
        self.buffer.restart(worlds)

    def take(self, places: Array) -> MiniBatch:
        return self.buffer.take(places)

    def hear(self, places: Array, errors: Array) -> None:
        if isinstance(self.buffer, Prioritised):
            self.buffer.hear(places, errors)

    def ofLearner(self, index: int) -> Self:
        """Give this piece before one learner's buffer alone, where each team's learner has its own."""
        own = copy.copy(self)
        own.buffer = self.buffer.ofLearner(index)
        return own

    def getState(self) -> Any:
        return self.buffer.getState()

    def setState(self, state: Any) -> None:
        self.buffer.setState(state)
