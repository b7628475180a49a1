"""Learners that take turns in one loop."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rlcompose.contracts import Rng
from rlcompose.errors import BadInput
from rlcompose.loop.episodes import Episodes
from rlcompose.state import getState, setState


class TakeTurns:
    """A loop's `runEpisode` that alternates two others, in blocks of `sampleMethod` episodes or by a coin if 'random'.

    Each has its own buffer, and its name labels its episodes. A batch never spans a change of turn, so `numWorlds`
    leaves the order of play as it is.
    """

    def __init__(
        self,
        runEpisodes: Mapping[str, Callable[[Any, int, int | None], Episodes]],
        sampleMethod: str | int,
        rng: Rng | None = None,
    ) -> None:
        block = str(sampleMethod).removesuffix(".0")
        if block != "random" and not (block.isdecimal() and int(block) > 0):
            raise BadInput(f"sampleMethod must be 'random' or a whole number of episodes, not {sampleMethod!r}")
        self._runEpisodes, self._blockSize = list(runEpisodes.items()), None if block == "random" else int(block)
        self._rng = rng or np.random.default_rng()
        self._coin, self._episode = int(self._rng.integers(2)), 0

    def _nextTurn(self, mostEpisodes: int) -> tuple[int, int]:
        """Tell who plays next, and for how many episodes."""
        if self._blockSize:
            block, played = divmod(self._episode, self._blockSize)
            return block % 2, min(mostEpisodes, self._blockSize - played)
        turn, numEpisodes = self._coin, 0
        while self._coin == turn and numEpisodes < mostEpisodes:
            self._coin, numEpisodes = int(self._rng.integers(2)), numEpisodes + 1
        return turn, numEpisodes

    def __call__(self, buffers: Any, runTime: int, numWorlds: int | None) -> Episodes:
        turn, numEpisodes = self._nextTurn(numWorlds or 1)
        label, runEpisode = self._runEpisodes[turn]
        self._episode += numEpisodes
        return replace(runEpisode(buffers[turn], runTime, numWorlds and numEpisodes), label=label)

    def getState(self) -> dict[str, Any]:
        return {"coin": self._coin, "rng": getState(self._rng)}

    def setState(self, state: dict[str, Any]) -> None:
        """The loop hands over its own state too, with its count of episodes."""
        self._coin, self._episode = state["coin"], state["episode"]
        setState(self._rng, state["rng"])


class StartLearnByOwnSteps:
    """A pack's gate: it opens on the shared clock, and then counts the interval in the steps that this pack plays.

    On the shared clock, turns can fall in step with the interval: 25-step episodes in blocks of 2 would give one pack
    every round.
    """

    def __init__(self, learningStartBufferSize: int, learnInterval: int) -> None:
        self.learningStartBufferSize, self.learnInterval = learningStartBufferSize, learnInterval
        self._ownSteps = 0

    def __call__(self, runTime: int) -> bool:
        self._ownSteps += 1
        return runTime >= self.learningStartBufferSize and self._ownSteps % self.learnInterval == 0

    def getState(self) -> int:
        return self._ownSteps

    def setState(self, state: int) -> None:
        self._ownSteps = state
