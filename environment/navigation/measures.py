"""How well a team navigates. A trip runs from the moment an agent's target is placed to the agent's arrival there."""

from dataclasses import dataclass

import numpy as np

from rlcompose.contracts import Array, Recording
from rlcompose.environment.navigation.pieces import Course
from rlcompose.environment.particle.physics import getPosFromAgentState, lengthOf


def _ratio(above: Array, below: Array) -> Array:
    return np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)


@dataclass(frozen=True)
class MeasureTrips:
    """Each method gives a number for each episode; the ratios are NaN where nobody arrived."""

    course: Course

    def _arrived(self, recording: Recording) -> Array:
        """(episodes, steps, agents)"""
        return self.course.arrivals(recording.states[:, :-1], recording.states[:, 1:]) & recording.played[..., None]

    def arrivals(self, recording: Recording) -> Array:
        """Count the whole team's trips."""
        return self._arrived(recording).sum(axis=(1, 2))

    def collisionsPerTrip(self, recording: Recording) -> Array:
        """Divide the touching pairs of agents after each step, summed over the episode, by the trips."""
        pairs = np.array([self.course.touches(states[1:]).sum(axis=-1) / 2 for states in recording.states])
        return _ratio((pairs * recording.played).sum(axis=1), self.arrivals(recording))

    def directness(self, recording: Recording) -> Array:
        """Divide the straight lines from the trips' starts to their ends by the distances that they travelled."""
        positions, arrived = getPosFromAgentState(recording.states), self._arrived(recording)
        agents, goals = positions[:, :, : self.course.numAgents], positions[:, :, self.course.goalsID]
        wasPlaced = np.diff(goals[:, :-1], axis=1, prepend=np.nan).any(axis=-1)
        starts = np.maximum.accumulate(wasPlaced * np.arange(arrived.shape[1])[:, None], axis=1)
        travelled = lengthOf(np.diff(agents, axis=1, prepend=agents[:, :1])).cumsum(axis=1)
        straight = lengthOf(agents[:, 1:] - np.take_along_axis(agents, starts[..., None], axis=1))
        paths = travelled[:, 1:] - np.take_along_axis(travelled, starts, axis=1)
        return _ratio((straight * arrived).sum(axis=(1, 2)), (paths * arrived).sum(axis=(1, 2)))
