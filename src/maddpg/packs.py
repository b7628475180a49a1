"""Two packs that take turns against one sheep."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rlcompose.contracts import Rng
from rlcompose.errors import BadInput
from rlcompose.loop.episodes import Episodes, RunAlgorithm, Savers, listSavers
from rlcompose.state import getState, setState

PACKS = ("shared", "individual")


class RunAlgorithmWithIterSheep(RunAlgorithm):
    """Alternate the packs: in blocks of `sampleMethod` episodes, shared first, or by a coin for each if 'random'.

    A batch never spans a change of pack, so `numWorlds` leaves the order of play as it is.
    """

    def __init__(
        self,
        runEpisodeIndivid: Callable[[Any, int, int | None], Episodes],
        runEpisodeShared: Callable[[Any, int, int | None], Episodes],
        maxEpisode: int,
        saveModelsIndivid: Savers,
        saveModelsShared: Savers,
        sampleMethod: str | int,
        numAgents: int = 1,
        printEpsFrequency: int = 1000,
        *,
        rng: Rng | None = None,
        **options: Any,
    ) -> None:
        self._runEpisodes = (runEpisodeShared, runEpisodeIndivid)
        self._savers = (listSavers(saveModelsShared), listSavers(saveModelsIndivid))
        savers = [*self._savers[0], *self._savers[1]]
        super().__init__(runEpisodeShared, maxEpisode, savers, numAgents, printEpsFrequency, **options)
        block = str(sampleMethod).removesuffix(".0")
        if block != "random" and not (block.isdecimal() and int(block) > 0):
            raise BadInput(f"sampleMethod must be 'random' or a whole number of episodes, not {sampleMethod!r}")
        self._blockSize = None if block == "random" else int(block)
        self._rng = rng or np.random.default_rng()
        self._coin = int(self._rng.integers(2))

    def __call__(self, replayBufferShared: Any, replayBufferIndivid: Any) -> Any:  # type: ignore[override]
        return super().__call__((replayBufferShared, replayBufferIndivid))

    def _nextTurn(self, mostEpisodes: int) -> tuple[int, int]:
        """Give the pack that plays next, and for how many episodes."""
        if self._blockSize:
            block, played = divmod(self.episode, self._blockSize)
            return block % 2, min(mostEpisodes, self._blockSize - played)
        pack, numEpisodes = self._coin, 0
        while self._coin == pack and numEpisodes < mostEpisodes:
            self._coin, numEpisodes = int(self._rng.integers(2)), numEpisodes + 1
        return pack, numEpisodes

    def _play(self, replayBuffer: Any, numWorlds: int | None) -> tuple[Episodes, Sequence[Callable[[], Any]]]:
        pack, numEpisodes = self._nextTurn(numWorlds or 1)
        episodes = self._runEpisodes[pack](replayBuffer[pack], self.runTime, numWorlds and numEpisodes)
        return replace(episodes, label=PACKS[pack]), self._savers[pack]

    def getState(self) -> dict[str, Any]:
        return {**super().getState(), "coin": self._coin, "rng": getState(self._rng)}

    def setState(self, state: dict[str, Any]) -> None:
        super().setState(state)
        self._coin = state["coin"]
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
