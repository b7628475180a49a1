"""The instances of a batch, spread over this process and others. Where an instance lives changes no result."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from rlcompose.environment.external.checking import Keeping
from rlcompose.environment.external.player import Answer, Plays
from rlcompose.environment.external.remote import Remote

WORTH_HELP, SLOW = 1.0, 0.0006
"""Helpers are started once stepping has taken so many seconds, and a batch's step takes longer than the second."""


class Players:
    """Instances by their world's place, each made when it is first needed."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make, self._players = make, dict[int, Plays]()

    def each(self, method: str, arguments: Mapping[int, Any]) -> dict[int, Answer]:
        """Call a method of some, each with its own argument."""
        for place in arguments.keys() - self._players.keys():
            self._players[place] = self._make()
        return {place: getattr(self._players[place], method)(argument) for place, argument in arguments.items()}

    def close(self) -> None:
        for player in self._players.values():
            player.close()


class Crew:
    """Starts and steps worlds by their place, in up to `numProcesses`. A world moves only between its episodes."""

    def __init__(self, keeping: Keeping, numProcesses: int) -> None:
        self._hire = partial(Remote, keeping.source.env, partial(Players, replace(keeping, isRemote=False)))
        self._isolates, self._numProcesses, self._own = keeping.isRemote, numProcesses, Players(keeping)
        self._helpers, self._homes = dict[int, Remote](), dict[int, Remote | None]()
        self._hiring: Future[Any] | None = None
        self._seconds = self._numSteps = 0.0

    def _homeOf(self, place: int) -> Remote | None:
        if self._isolates:
            return self._helpers.get(place) or self._helpers.setdefault(place, self._hire())
        isReady = self._hiring and self._hiring.done() and not self._hiring.exception()
        return self._helpers.get(place % self._numProcesses) if isReady else None

    def _hireAll(self, count: int) -> None:
        """An environment that cannot be made in another process stays here."""
        self._helpers |= {rank: self._hire() for rank in range(1, count)}
        for helper in self._helpers.values():
            helper.ask("each", "start", {-1: 0})
            helper.answer()

    def _each(self, method: str, arguments: Mapping[int, Any]) -> dict[int, Answer]:
        shares: dict[Remote | None, dict[int, Any]] = {}
        for place, argument in arguments.items():
            shares.setdefault(self._homes[place], {})[place] = argument
        helpers = list(filter(None, shares))
        for helper in helpers:
            helper.ask("each", method, shares[helper])
        answers = self._own.each(method, shares.get(None, {}))
        for helper in helpers:
            answers |= helper.answer()
        return answers

    def start(self, seeds: Mapping[int, int]) -> dict[int, Answer]:
        """Begin an episode in each of some places."""
        self._homes |= {place: self._homeOf(place) for place in seeds}
        return self._each("start", seeds)

    def step(self, actions: Mapping[int, Any]) -> dict[int, Answer]:
        """Step some places, all at once."""
        began, answers = time.perf_counter(), self._each("step", actions)
        self._seconds, self._numSteps = self._seconds + time.perf_counter() - began, self._numSteps + 1
        count = min(self._numProcesses, len(self._homes))
        if (
            count > 1
            and not (self._hiring or self._isolates)
            and self._seconds > max(WORTH_HELP, SLOW * self._numSteps)
        ):
            self._numProcesses, self._hiring = count, (thread := ThreadPoolExecutor(1)).submit(self._hireAll, count)
            thread.shutdown(wait=False)
        return answers

    def close(self) -> None:
        if self._hiring:
            self._hiring.exception()  # waits for it
        self._own.close()
        for helper in self._helpers.values():
            helper.close()
