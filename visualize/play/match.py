"""A trial under way. The server's clock drives it, and each step takes each person's latest input."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rlcompose.contracts import Array
from rlcompose.play.protocol import Protocol
from rlcompose.play.steering import Control
from rlcompose.play.trial import LATE, Trial
from rlcompose.visualize.play.guests import POLL_SECONDS, Guest, Hands, clock
from rlcompose.visualize.play.screens import Stage


class Match:
    """`seats` gives each guest's agents. The others' are played by their policies."""

    def __init__(self, trial: Trial, seats: Mapping[Guest, Sequence[int]], protocol: Protocol, title: str) -> None:
        self.trial, self.seats, self._protocol, self._title = trial, dict(seats), protocol, title
        self.playing = list(seats)
        """Those who have not dropped out."""
        self.stages = {guest: Stage(trial, agents, protocol.hide) for guest, agents in seats.items()}
        self.hands = {guest: Hands() for guest in seats}
        self._times, self._notices = list[tuple[float, float, float]](), dict[Guest, object]()

    def _tell(self, frames: Array | None = None, notice: str = "", canGoOn: bool = False) -> None:
        """Send a step's frames; or, if it is news, how things stand and why."""
        for guest in self.playing:
            if frames is not None or self._notices.get(guest) != (guest.tab, notice):
                self._notices[guest] = guest.tab, notice
                moment = self.stages[guest].moment(self.trial.state if frames is None else frames)
                guest.send(
                    {"show": "step", **moment, "isStep": frames is not None, "notice": notice, "canGoOn": canGoOn}
                )

    def _wantsPause(self) -> bool:
        """Nobody can hold up another person."""
        return self._protocol.groupSize == 1 and any(own.hands.wantsPause for own in self.playing)

    def _isHeld(self) -> bool:
        return self._wantsPause() or any(guest.tab is None for guest in self.playing)

    def _countHidden(self, seconds: float) -> None:
        for guest in self.playing:
            guest.hands.hiddenSeconds += seconds * guest.isHidden

    async def _waitForAll(self) -> bool:
        """Wait out pauses and lost connections, and count down. Tell whether the trial can go on."""
        protocol, startsAt = self._protocol, clock() + self._protocol.countdown
        while self._isHeld() or clock() < startsAt:
            away = {own: own.leftAt + protocol.graceSeconds - clock() for own in self.playing if own.tab is None}
            self.playing = [own for own in self.playing if away.get(own, 1) > 0]
            if not self.playing or (protocol.fallback == "end" and len(self.playing) < len(self.seats)):
                return False
            if away:
                self._tell(notice=f"Waiting for your partner to come back: {max(math.ceil(min(away.values())), 0)} s")
            elif self._wantsPause():
                self._tell(notice="Paused", canGoOn=True)
            else:
                self._tell(notice=str(max(math.ceil(startsAt - clock()), 1)))
            startsAt, began = clock() + protocol.countdown if self._isHeld() else startsAt, clock()
            await asyncio.sleep(POLL_SECONDS)
            self._countHidden(clock() - began)
        return True

    async def play(self) -> bool:
        """Tell whether the trial was played to its end. After a late step the clock goes on from it."""
        trial, stepSeconds = self.trial, self.trial.world.scene["stepSeconds"]
        for guest, stage in self.stages.items():
            guest.hands = self.hands[guest]
            guest.show(
                "trial",
                title=self._title,
                stage=stage.describe(),
                canPause=self._protocol.groupSize == 1,
                **stage.moment(trial.state),
            )
        if not await self._waitForAll():
            return False
        began = due = clock()
        while not trial.isOver:
            await asyncio.sleep(max(due - clock(), 0))
            paused = 0.0
            if self._isHeld():
                if not await self._waitForAll():
                    return False
                paused, due = clock() - due, clock()
            at, controls = clock(), dict[int, Control]()
            for guest in self.playing:
                choices = [trial.game.steers[agent].choices for agent in self.seats[guest]]
                controls |= dict(zip(self.seats[guest], guest.hands.take(trial.numSteps + 1, choices), strict=True))
            self._tell(trial(controls))
            self._countHidden(stepSeconds)
            self._times.append((at - began, delay := clock() - due, paused))
            due = (at if delay > LATE else due) + stepSeconds
        await asyncio.sleep(stepSeconds)  # so that the last step is drawn
        return True

    def aboutTimes(self, guest: Guest) -> dict[str, Any]:
        """Give each step's times, and the signs of the quality of one person's part."""
        seconds, delays, pauses = np.array(self._times).T
        return {
            "seconds": seconds,
            "delay": delays,
            "late": delays > LATE,
            "paused": pauses,
            **self.hands[guest].signs(),
        }
