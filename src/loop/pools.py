"""A pool of opponents: in each episode of training, one team's places are taken by a member drawn uniformly."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlcompose.buffers.before import BeforeBuffer
from rlcompose.contracts import Array, Experience, Learner, Listens, PerAgent, Rng, State
from rlcompose.loop.adapters import withState
from rlcompose.loop.ensembles import startTogether
from rlcompose.loop.learner import LearnerOf
from rlcompose.storage.policies import PolicyKinds, policyOf

LIVE, SNAPSHOTS = "live", "snapshots"
"""The members that stand for the team as it learns, and for its earlier selves."""
MOST_SNAPSHOTS = 32


class Opponents(NamedTuple):
    """What each agent of the team plays: stored policies, or scripts that read the state."""

    players: Mapping[int, Any]
    areScripts: bool = False


class OpponentPool:
    """Call this on a learner. Each of the `members` is LIVE, SNAPSHOTS or a list of `Opponents`, of which one is drawn.

    The team learns only from the episodes that it plays itself. A snapshot is taken every `snapshotEvery` episodes;
    when there are too many, every second is dropped and the interval doubles, so that they span the whole run.
    """

    def __init__(
        self,
        team: Sequence[int],
        members: Sequence[str | Sequence[Opponents]],
        snapshotEvery: int,
        rng: Rng,
        kinds: PolicyKinds | None = None,
    ) -> None:
        self.team, self._members, self._snapshotEvery, self._rng = list(team), members, snapshotEvery, rng
        self._kinds, self._snapshots, self._numEpisodes = kinds, list[Opponents](), 0
        self._playing: list[tuple[Array, Opponents]] = []
        self.isLive = np.ones(1, bool)

    def _draw(self, numWorlds: int) -> None:
        drawn = self._rng.integers(len(self._members), size=numWorlds)
        self.isLive, self._playing = np.ones(numWorlds, bool), []
        for index, member in enumerate(self._members):
            choices: Sequence[Any] = self._snapshots if member == SNAPSHOTS else () if member == LIVE else member
            within = self._rng.integers(max(len(choices), 1), size=numWorlds)
            for number, opponents in enumerate(choices):
                if (isOwn := (drawn == index) & (within == number)).any():
                    players = startTogether([opponents.players[agent] for agent in self.team], self._rng)
                    self._playing.append(
                        (isOwn, opponents._replace(players=dict(zip(self.team, players, strict=True))))
                    )
                    self.isLive &= ~isOwn

    def _takeSnapshot(self, learner: Learner) -> None:
        if SNAPSHOTS in self._members and self._numEpisodes >= (len(self._snapshots) + 1) * self._snapshotEvery:
            policies = learner.getPolicies()
            self._snapshots.append(Opponents({agent: policies[agent] for agent in self.team}))
            if len(self._snapshots) >= MOST_SNAPSHOTS:
                self._snapshots, self._snapshotEvery = self._snapshots[1::2], 2 * self._snapshotEvery

    def _standIn(self, actions: PerAgent, observations: PerAgent, state: State) -> list[Array]:
        isBatch, actions = np.ndim(observations[0]) > 1, list(actions)
        for agent in self.team:
            own = np.array(actions[agent], float, ndmin=2)
            for worlds, (players, areScripts) in self._playing:
                given = np.asarray(state if areScripts else observations[agent])
                own[worlds] = players[agent](given[worlds] if isBatch else given[None], self._rng)
            actions[agent] = own if isBatch else own[0]
        for worlds, (players, _) in self._playing:
            for player in (own for own in players.values() if isinstance(own, Listens)):
                player.hear([np.atleast_2d(own)[worlds] for own in actions])
        return actions

    def __call__(self, learner: Learner) -> LearnerOf:
        def beforeEpisode(numWorlds: int) -> None:
            self._takeSnapshot(learner)
            self._draw(numWorlds)
            self._numEpisodes += numWorlds
            learner.beforeEpisode(numWorlds)

        ownAct = withState(learner.act)

        def act(observations: PerAgent, runTime: int, *, worldState: State) -> list[Array]:
            return self._standIn(ownAct(observations, runTime, worldState=worldState), observations, worldState)

        buffer, state = _WithoutStandIns(learner.buffer, self), {"learner": learner, "pool": self}
        return LearnerOf.around(learner, act=act, buffer=buffer, state=state, beforeEpisode=beforeEpisode)

    def getState(self) -> dict[str, Any]:
        snapshots = [[own.players[agent].asTree() for agent in self.team] for own in self._snapshots]
        return {"snapshots": snapshots, "snapshotEvery": self._snapshotEvery, "numEpisodes": self._numEpisodes}

    def setState(self, state: Mapping[str, Any]) -> None:
        stored = ([policyOf(tree, self._kinds) for tree in trees] for trees in state["snapshots"])
        self._snapshots = [Opponents(dict(zip(self.team, policies, strict=True))) for policies in stored]
        self._snapshotEvery, self._numEpisodes = state["snapshotEvery"], state["numEpisodes"]


class _WithoutStandIns(BeforeBuffer):
    def __init__(self, buffer: Any, pool: OpponentPool) -> None:
        self.buffer, self._pool = buffer, pool

    def add(self, experience: Experience) -> None:
        present = np.array(experience.present)
        present[self._pool.team] &= self._pool.isLive
        self.buffer.add(experience._replace(present=present))
