"""A start for the networks: fit them to a conventional rule's choices."""

import numpy as np

from rlcompose.a3c.learner import Learner, Round
from rlcompose.a3c.network import traceForward
from rlcompose.a3c.policy import sortUsers
from rlcompose.contracts import Recording, World
from rlcompose.learning.network import asTensor


def imitate(learner: Learner, world: World, shown: Recording, roundSteps: int) -> None:
    """Go through a teacher's episodes once, in rounds that carry the memory on. The learner has an `ImitationLoss`."""
    observations, played = world.observe(shown.states)[0].swapaxes(0, 1), shown.played.T
    isTerminal = np.broadcast_to(world.isTerminal(shown.states[:, 1:]), shown.played.shape).T
    episodes = Round(observations, shown.actions[0][..., 0].T, shown.rewards[..., 0].T, ~isTerminal, played)
    forward = traceForward(learner.model)
    for cluster, users in sortUsers(learner.clusters, observations[0]).items():
        seen, *others = episodes.ofUsers(users)
        weights, memory = learner.copyWeights()[cluster], learner.model.emptyMemory(len(users))
        for start in range(0, len(played), roundSteps):
            own = Round(seen[start : start + roundSteps + 1], *(part[start : start + roundSteps] for part in others))
            nextMemory = forward(weights, asTensor(own.observations[:-1]), memory)[2]
            weights, memory = learner(cluster, weights, memory, own), nextMemory
