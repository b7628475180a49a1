"""Learning from environments in which an agent's episode can end while its team plays on."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlcompose.buffers.before import BeforeBuffer
from rlcompose.contracts import Array, Experience


class CreditLeavers(BeforeBuffer):
    """Adds what an agent is paid after it has terminated to the reward of its last step, discounted by its gamma.

    So a step waits here while an environment in which it ended an agent goes on. From that step's next observation on,
    the agent observes zeros, by which the others' critics see that it is gone (Yu et al., 2022).
    """

    def __init__(self, buffer: Any, gammas: Sequence[float]) -> None:
        self.buffer, self._gammas = buffer, np.array(gammas)[:, None]
        self._waiting: deque[Experience | Array] = deque()
        """Steps, and between them the environments that were restarted."""
        self._ages: Array = np.zeros((0, 0), int)
        """For each agent and environment, the entries since the step that terminated it, which counts as 1; else 0."""
        self._factors: Array = np.zeros((0, 0))

    def add(self, experience: Experience) -> None:
        if not self._waiting:
            self._ages, self._factors = np.zeros(experience.rewards.shape, int), np.ones(experience.rewards.shape)
        isPresent = experience.present > 0
        wasGone = (self._ages > 0) & ~isPresent
        self._factors = np.where(wasGone, self._factors * self._gammas, 1)
        for agent, world in zip(*np.nonzero(wasGone & (experience.rewards != 0)), strict=True):
            last: Any = self._waiting[-self._ages[agent, world]]
            last.rewards[agent, world] += self._factors[agent, world] * experience.rewards[agent, world]
        leaves = isPresent & (experience.discounts == 0) & (isPresent & (experience.discounts > 0)).any(axis=0)
        self._ages = self._ages * wasGone + (wasGone | leaves)
        if self._ages.any():
            experience = experience._replace(
                observations=_blanked(experience.observations, wasGone),
                nextObservations=_blanked(experience.nextObservations, self._ages > 0),
                rewards=np.array(experience.rewards, float),
            )
        self._waiting.append(experience)
        self._release(self._ages.max())

    def _release(self, numKept: int) -> None:
        while len(self._waiting) > numKept:
            entry = self._waiting.popleft()
            self.buffer.add(entry) if isinstance(entry, Experience) else self.buffer.restart(entry)

    def finishEpisodes(self) -> None:
        self._release(0)
        self.buffer.finishEpisodes()

    def restart(self, worlds: Array) -> None:
        self._ages = np.where(worlds, 0, self._ages + (self._ages > 0))
        self._waiting.append(worlds)
        self._release(self._ages.max(initial=0))

    def getState(self) -> Any:
        waiting = [list(entry) if isinstance(entry, Experience) else entry for entry in self._waiting]
        own = {"waiting": waiting, "ages": self._ages, "factors": self._factors}
        return {"buffer": self.buffer.getState(), **own}

    def setState(self, state: Any) -> None:
        self.buffer.setState(state["buffer"])
        self._waiting = deque(Experience(*entry) if isinstance(entry, list) else entry for entry in state["waiting"])
        self._ages, self._factors = state["ages"], state["factors"]


def _blanked(observations: Sequence[Array], isGone: Array) -> list[Array]:
    ofAgents = [np.where(gone[:, None], 0, own) for own, gone in zip(observations, isGone, strict=False)]
    return [*ofAgents, *observations[len(isGone) :]]
