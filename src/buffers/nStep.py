"""A replay whose rows span n steps."""

from collections import deque

import numpy as np

from rlcompose.buffers.replay import Experience, ReplayBuffer
from rlcompose.errors import BadInput


class NStepReplay(ReplayBuffer):
    """For each action a row (s_t, a_t, Σ_{k<m} gamma^k·r_{t+k}, s_{t+m}), m = min(n, T − t), for one agent.

    A row's discount is gamma^m, or 0 where the episode ended within it. The action −1, for none, leaves no row.
    Where a time limit can end an episode, give the loop `afterEpisode=NStepReplay.finishEpisodes`.
    """

    def __init__(self, bufferSize: float, nStep: int, gamma: float) -> None:
        super().__init__(bufferSize)
        if nStep < 1:
            raise BadInput(f"nStep must be at least 1, not {nStep}")
        self.nStep, self.gamma = nStep, gamma
        self._growing: deque[Experience] = deque()

    def add(self, experience: Experience) -> None:
        """Lengthen the unfinished rows by a step, begin another, and store those that are complete."""
        if len(experience.actions) != 1:
            raise BadInput(f"an n-step replay serves one agent, not {len(experience.actions)}")
        if self._growing and not np.array_equal(self._growing[-1].nextObservations[0], experience.observations[0]):
            raise BadInput("an episode was cut short unseen; give the loop afterEpisode=NStepReplay.finishEpisodes")
        self._growing = deque(self._lengthened(row, experience) for row in self._growing)
        hasActed = experience.present & (experience.actions[0][:, 0] >= 0)
        self._growing.append(experience._replace(discounts=self.gamma * experience.discounts, present=hasActed))
        if not experience.discounts.any():
            self.finishEpisodes()
        elif len(self._growing) == self.nStep:
            super().add(self._growing.popleft())

    def _lengthened(self, row: Experience, step: Experience) -> Experience:
        return row._replace(
            rewards=row.rewards + row.discounts * step.rewards * step.present,
            nextObservations=[np.where(step.present.T, step.nextObservations[0], row.nextObservations[0])],
            discounts=row.discounts * np.where(step.present, self.gamma * step.discounts, 1),
        )

    def finishEpisodes(self, runTime: int = 0) -> None:
        """Store the unfinished rows as they stand. After a time limit they still bootstrap."""
        while self._growing:
            super().add(self._growing.popleft())
