"""Learning while being measured."""

from collections.abc import Callable
from dataclasses import dataclass

from rlcompose.a3c.learner import Learner
from rlcompose.a3c.runners import Worker
from rlcompose.buffers.rollouts import Rollout
from rlcompose.contracts import Array, Recording, Rng, World
from rlcompose.loop.episodes import joinRecordings


@dataclass(frozen=True)
class LearnOnline:
    """Play each recorded episode again as one user who samples and learns, each from the learner's present state.

    `onTraces(world, states)` gives an environment that meets the same random draws as those states did, and lasts as
    long.
    """

    learner: Learner
    roundSteps: int
    onTraces: Callable[[World, Array], World]

    def __call__(self, world: World, offline: Recording, rng: Rng) -> Recording:
        start, worker, played = self.learner.getState(), Worker(self.learner, self.roundSteps, rng), []
        for states in offline.states:
            played.append(worker.episodeIn(self.onTraces(world, states[None]))(Rollout(), 0, 1).recording())
            self.learner.setState(start)
        return joinRecordings(played)
