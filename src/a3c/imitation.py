"""A start for the networks: fit them to a conventional rule's choices."""

import numpy as np

from rlcompose.a3c.learner import Learner
from rlcompose.a3c.losses import Segment
from rlcompose.a3c.network import forward
from rlcompose.a3c.policy import sortUsers
from rlcompose.contracts import Recording, World
from rlcompose.loop.steps import byAgentAndWorld


def _asSegment(world: World, shown: Recording) -> Segment:
    """Put time first. The environment's pieces get all steps as one batch, since they need serve only one leading
    axis."""
    played, numUsers = shown.played.T, len(shown.states)
    states = np.concatenate(shown.states.swapaxes(0, 1))
    observations = np.asarray(world.observe(states)[0], np.float32).reshape(len(played) + 1, numUsers, -1)
    ends = byAgentAndWorld(world.isTerminal(states[numUsers:]), played.size).reshape(played.shape) != 0
    return Segment(observations, shown.actions[0][..., 0].T, shown.rewards[..., 0].T, ~ends, played)


def imitate(learner: Learner, world: World, shown: Recording, roundSteps: int) -> None:
    """Go through a teacher's episodes once, in rounds that carry the memory on. The learner has an `ImitationLoss`."""
    episodes = _asSegment(world, shown)
    for cluster, users in sortUsers(learner.clusters, episodes.observations[0]).items():
        seen, *others = episodes.ofUsers(users)
        weights, memory = learner.copyWeights()[cluster], learner.model.emptyMemory(len(users))
        for start in range(0, len(episodes.present), roundSteps):
            own = Segment(seen[start : start + roundSteps + 1], *(part[start : start + roundSteps] for part in others))
            nextMemory = forward(learner.model, weights, own.observations[:-1], memory)[2]
            weights, memory = learner(cluster, weights, memory, own), nextMemory
