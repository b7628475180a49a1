"""A worker on the common loop, and several of them on threads. One worker with a batch is the synchronous runner."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from rlcompose.a3c.learner import Learner
from rlcompose.a3c.losses import Segment
from rlcompose.a3c.policy import Player
from rlcompose.buffers.rollouts import Rollout
from rlcompose.contracts import Array, PerAgent, Rng, Tensor, World
from rlcompose.loop.episodes import Episodes, RunEpisode, buildEpisode
from rlcompose.loop.steps import Step


class Worker:
    """Plays with its own copy of the weights, and learns every `roundSteps` and at an episode's end."""

    def __init__(self, learner: Learner, roundSteps: int, rng: Rng) -> None:
        self.learner, self.roundSteps, self.rng = learner, roundSteps, rng
        self.beforeEpisode()

    def beforeEpisode(self, numWorlds: int = 1) -> None:
        """Copy the shared weights and forget the last episode."""
        self.player = Player(self.learner.model, self.learner.clusters, self.learner.copyWeights())
        self._atRoundStart: dict[int, Tensor] = {}

    def act(self, observations: PerAgent, runTime: int) -> list[Array]:
        return [self.player(observations[0], self.rng)]

    def __call__(self, rollout: Rollout, runTime: object = None) -> None:
        """Learn if a round is full."""
        if len(rollout) >= self.roundSteps:
            self.afterEpisode(rollout)

    inTurn = __call__

    def afterEpisode(self, rollout: Rollout, runTime: object = None) -> None:
        """Learn from the steps that are held, however few."""
        if len(rollout):
            played, player = Segment.of(rollout.take()), self.player
            for cluster, users in player.users.items():
                memory = self._atRoundStart[cluster] if self._atRoundStart else player.model.emptyMemory(len(users))
                player.weights[cluster] = self.learner(cluster, player.weights[cluster], memory, played.ofUsers(users))
            self._atRoundStart = dict(player.memories)

    def episodeIn(self, world: World) -> RunEpisode:
        """Wire this worker into the usual step and episode. Its buffer is a `Rollout`."""
        return buildEpisode(world, self.act, self, beforeEpisode=self.beforeEpisode, afterEpisode=self.afterEpisode)


def joinEpisodes(batches: Sequence[Episodes]) -> Episodes:
    """Put a lone agent's batches side by side. One that ended early repeats its last state and earns nothing more."""
    numSteps = max(len(batch.steps) for batch in batches)
    rewards = np.concatenate(
        [np.pad(each.rewards, [(0, 0), (0, numSteps - len(each.steps)), (0, 0)]) for each in batches]
    )
    states, steps = np.concatenate([batch.steps[0].state for batch in batches]), []
    for time in range(numSteps):
        own = [batch.steps[min(time, len(batch.steps) - 1)] for batch in batches]
        actions, nextStates = np.concatenate([step.action[0] for step in own]), [step.nextState for step in own]
        steps.append(Step(states, [actions], [rewards[:, time, 0]], states := np.concatenate(nextStates)))
    return Episodes(steps, rewards, np.concatenate([batch.lengths for batch in batches]), isBatch=True)


@dataclass(frozen=True)
class RunOnThreads:
    """The asynchronous runner: share a batch among workers that play and learn at their own pace.

    Each needs an environment and generators of its own. They meet only when the batch ends, which is when a checkpoint
    can be written. The order of their updates is the system's, so a run cannot be repeated exactly.
    """

    runEpisodes: Sequence[RunEpisode]

    def __call__(self, replayBuffer: Rollout | None, runTime: int, numWorlds: int | None) -> Episodes:
        shares = [len(users) for users in np.array_split(range(numWorlds or 1), len(self.runEpisodes)) if len(users)]
        with ThreadPoolExecutor(len(shares)) as pool:
            playing = [
                pool.submit(runEpisode, None if replayBuffer is None else Rollout(), runTime, share)
                for runEpisode, share in zip(self.runEpisodes, shares, strict=False)
            ]
            return joinEpisodes([batch.result() for batch in playing])
