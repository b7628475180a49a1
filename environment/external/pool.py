"""Players of an environment, one for each world of a batch, behind a reset and a transition."""

import weakref
from collections.abc import Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from rlcompose.contracts import Array, PerAgent, Recording, Rng, State, Status
from rlcompose.environment.external.checking import Findings
from rlcompose.environment.external.crew import Crew
from rlcompose.environment.external.footprint import measureInstance
from rlcompose.environment.external.infos import MAX_KEYS, Tallies
from rlcompose.environment.external.layout import SEED
from rlcompose.environment.external.player import Answer
from rlcompose.environment.external.sources import Source
from rlcompose.environment.external.teams import Sides
from rlcompose.environment.external.walking import drawTickets
from rlcompose.errors import BadInput

MAX_PROCESSES = 64
FIRST_RECHECK = 32
"""The episode before which the first instance is checked again. So it is whenever that number has doubled."""
FEWEST_MEASURED, MOST_MEASURED = 3, 40
"""The instances from which the memory of a batch is estimated."""


class Pool:
    """Play batches of episodes, each fixed by its actions and a seed from `rng`. The instances go with the pool."""

    def __init__(
        self,
        source: Source,
        findings: Findings,
        tallies: Tallies,
        sides: Sides,
        rng: Rng,
        strict: bool,
        numProcesses: int,
    ) -> None:
        self.findings, self.strict, self._rng, self._tallies = findings, strict, rng, tallies
        self._share, self._untested = sides.share, sides.untested
        self.layout, self.size, self._walk = findings.description.layout, tallies.size, source.conventions.walk
        self._crew, self._numOfFirst = Crew(replace(findings.keeping, source=source), numProcesses), 0
        self._blank(0)
        weakref.finalize(self, self._crew.close)

    def reset(self, numWorlds: int | None = None, *, isSpread: bool = False) -> State:
        """Begin a batch, or one world. An evaluation's episodes are spread over any sequence that they come from."""
        count = numWorlds or 1
        rows = self._start(self._blank(count), np.arange(count), self._drawSeeds(count, isSpread))
        return rows[0] if numWorlds is None else rows

    def begin(self, state: State, worlds: Array) -> State:
        """Begin new episodes in some worlds of the batch."""
        return self._start(np.array(state), np.flatnonzero(worlds), self._drawSeeds(int(np.count_nonzero(worlds))))

    def _drawSeeds(self, count: int, isSpread: bool = False) -> Array:
        if self._walk:
            return drawTickets(self._rng, count, self._walk, isSpread)
        return self._rng.integers(2**31, size=count)

    def bytesFor(self, numWorlds: int) -> int:
        """Estimate the memory that the instances of a batch take in this process."""
        if self.findings.keeping.isRemote or numWorlds <= FEWEST_MEASURED:
            return 0
        return numWorlds * measureInstance(self.findings.keeping, min(FEWEST_MEASURED + numWorlds // 10, MOST_MEASURED))

    def revive(self, recording: Recording) -> State:
        """Begin a batch with the seeds of these episodes, and take their actions."""
        lengths = recording.lengths
        rows = self._start(self._blank(len(lengths)), np.arange(len(lengths)), recording.states[:, 0, SEED].astype(int))
        for step in range(lengths.max()):
            self._step(rows, np.flatnonzero(step < lengths), [own[:, step] for own in recording.actions])
        return rows

    def transit(self, state: State, actions: PerAgent) -> State:
        """Step every world in which an agent still plays; the others earn 0."""
        nextState = np.array(state, float, order="C")
        rows = nextState.reshape(-1, self.size)
        if not np.array_equal(rows[:, SEED], self._seeds):
            raise ValueError(f"{self.findings.env} can only go on from its latest reset, with that whole batch")
        rows[:, self.layout.rewards] = 0
        self._step(rows, self._playing(rows), [np.reshape(action, (len(rows), -1)) for action in actions])
        limit = self.findings.maxTimeStep
        if not self.findings.limit and (self._numSteps[self._playing(rows)] == limit).any():
            self.findings.complain(self.findings.explainCut(f"over {limit:,} steps"), self.strict)
        for team, members in self._untested.items():
            rewards = rows[:, self.layout.rewards][:, members]
            if (rewards.any(axis=1) & (rewards.sum(axis=1) == 0)).any():
                self.findings.warn(
                    f"the rewards of the team {team} of {self.findings.env} cancel, which no trial episode showed. "
                    'If its agents are rivals, part them, as in teams={"a":["player_0"],"b":["player_1"]}'
                )
        return nextState

    def _playing(self, rows: Array) -> Array:
        return np.nonzero(np.logical_or.reduce(rows[:, self.layout.statuses] == Status.PLAYING.value, axis=1))[0]

    def _blank(self, numWorlds: int) -> Array:
        if self.findings.keeping.isRemote and numWorlds > MAX_PROCESSES:
            raise BadInput(
                f"the instances of {self.findings.env} share their state, so each needs a process of its own; "
                f"lower numWorlds to {MAX_PROCESSES} or less"
            )
        self._seeds, self._numSteps = np.zeros(numWorlds), np.zeros(numWorlds, int)
        self._isParted = np.zeros((numWorlds, len(self.layout.observations)), bool)
        return np.zeros((numWorlds, self.size))

    def _start(self, rows: Array, places: Array, seeds: Array) -> State:
        self._numOfFirst += int(places[0] == 0)
        if places[0] == 0 and self._numOfFirst >= FIRST_RECHECK and self._numOfFirst.bit_count() == 1:
            crew = self._crew
            first: Any = SimpleNamespace(
                start=lambda seed: crew.start({0: seed})[0], step=lambda own: crew.step({0: own})[0]
            )
            self.findings.checkAgain(first, self.strict)
        rows[places], self._seeds[places], self._numSteps[places], self._isParted[places] = 0, seeds, 0, False
        self._record(rows, self._crew.start(dict(zip(places.tolist(), seeds.tolist(), strict=True))), isStep=False)
        return rows

    def _step(self, rows: Array, places: Array, actions: PerAgent) -> None:
        self._numSteps[places] += 1
        self._record(
            rows, self._crew.step({place: [own[place] for own in actions] for place in places.tolist()}), isStep=True
        )

    def _record(self, rows: Array, answers: Mapping[int, Answer], isStep: bool) -> None:
        for place, answer in answers.items():
            row = rows[place]
            playing = row[self.layout.statuses] == Status.PLAYING.value if self._share and isStep else None
            row[: self.layout.size] = answer.state
            if self._share and playing is not None:
                gainers = self._share(row[self.layout.rewards], playing, answer.unpaid, self._isParted[place])
                if gainers and not self._share.isCertain:
                    self.findings.warn(
                        f"agents of {self.findings.env} are paid alike while they play, so one that has ended goes on "
                        "earning that shared reward. Set sharedReward=true to confirm this, or false to pay it nothing"
                    )
            if unknown := self._tallies.count(row, answer.readings, isStep):
                self.findings.warn(
                    f"{unknown[0]!r} in the infos of {self.findings.env} is not measured. Up to {MAX_KEYS} keys are, "
                    "which random play must show; to be sure, give a key at the reset too"
                )
