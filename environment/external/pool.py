"""Players of an environment, one for each world of a batch, behind a reset and a transition."""

import weakref
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rlcompose.contracts import Array, PerAgent, State, Status
from rlcompose.environment.external.checking import DEFAULT_MAX_TIME_STEP, Findings
from rlcompose.environment.external.infos import MAX_KEYS
from rlcompose.environment.external.layout import SEED
from rlcompose.environment.external.player import Answer, Player
from rlcompose.environment.external.remote import Remote
from rlcompose.environment.external.sources import Source
from rlcompose.errors import BadInput

MAX_PROCESSES = 64
FIRST_RECHECK = 32
"""The batch before which the first instance is checked again. So it is whenever that number has doubled."""


def _closeAll(players: Sequence[Player | Remote]) -> None:
    for player in players:
        player.close()


class Pool:
    """Play batches of episodes, each fixed by its seed and actions. The instances close when the pool goes."""

    def __init__(self, source: Source, findings: Findings, strict: bool, isLimitOurs: bool) -> None:
        self.findings, self.strict, self.isLimitOurs = findings, strict, isLimitOurs
        self.keeping = replace(findings.keeping, source=source)
        self.layout, self.size = findings.description.layout, findings.tallies.size
        self.players: list[Player | Remote] = []
        self.seeds: list[int] = []
        self._numBatches = self._numSteps = 0
        weakref.finalize(self, _closeAll, self.players)

    def start(self, seeds: Sequence[int]) -> State:
        """Begin an episode for each seed: (worlds, size)."""
        if self.keeping.isRemote and len(seeds) > MAX_PROCESSES:
            raise BadInput(
                f"the instances of {self.findings.env} share their state, so each needs a process of its own; "
                f"lower numWorlds to {MAX_PROCESSES} or less"
            )
        while len(self.players) < len(seeds):
            self.players.append(self.keeping())
        self.seeds, self._numSteps, self._numBatches = list(seeds), 0, self._numBatches + 1
        if self._numBatches >= FIRST_RECHECK and self._numBatches.bit_count() == 1:
            self.findings.checkAgain(self.players[0], self.strict)
        rows = np.zeros((len(seeds), self.size))
        for row, player, seed in zip(rows, self.players, seeds, strict=False):
            self._record(row, player.start(seed))
        return rows

    def transit(self, state: State, actions: PerAgent) -> State:
        """Step every world in which an agent still plays; all who have left earn 0."""
        nextState = np.array(state, float, order="C")
        rows = nextState.reshape(-1, self.size)
        if rows[:, SEED].tolist() != self.seeds:
            raise ValueError(f"{self.findings.env} can only go on from its latest reset, with that whole batch")
        byAgent = [np.reshape(action, (len(rows), -1)) for action in actions]
        rows[:, self.layout.rewards] = 0
        self._numSteps += 1
        for world, statuses in enumerate(rows[:, self.layout.statuses].tolist()):
            if Status.PLAYING in statuses:
                self._record(rows[world], self.players[world].step([action[world] for action in byAgent]))
        isLastStep = self.isLimitOurs and self._numSteps == DEFAULT_MAX_TIME_STEP
        if isLastStep and (rows[:, self.layout.statuses] == Status.PLAYING).any():
            self.findings.complain(self.findings.explainCut(f"over {DEFAULT_MAX_TIME_STEP:,} steps"), self.strict)
        return nextState

    def _record(self, row: Array, answer: Answer) -> None:
        row[: self.layout.size] = answer.state
        if unknown := self.findings.tallies.count(row, answer.readings, self._numSteps > 0):
            self.findings.warn(
                f"{unknown[0]!r} in the infos of {self.findings.env} is not measured. Up to {MAX_KEYS} keys are, "
                "which random play must show; to be sure, give a key at the reset too"
            )
