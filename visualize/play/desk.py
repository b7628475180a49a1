"""What all visits to an experiment share: its conditions, who is there, and the one writer of their files."""

import asyncio
import os
import sys
from collections import Counter
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, NamedTuple, TypeVar

from rlcompose.play.participant import Participant
from rlcompose.play.protocol import Ending, Protocol
from rlcompose.play.register import Register
from rlcompose.play.tables import statusOf
from rlcompose.play.trial import Game
from rlcompose.visualize.play.groups import Groups
from rlcompose.visualize.play.guests import Guest, clock

Result = TypeVar("Result")


class Arm(NamedTuple):
    """A condition: its protocol, a game for each of its runs, and what its participants' files must agree with."""

    protocol: Protocol
    games: Sequence[Game]
    design: Mapping[str, Any]


def _giveWay() -> None:
    """Let this thread have only the time that trials leave over. Only Linux has a priority for each thread."""
    if sys.platform == "linux":
        os.nice(19)


class Desk:
    """Where it `isPublic`, only the browser that began an id can go on with it."""

    def __init__(self, protocol: Protocol, arms: Mapping[str, Arm], register: Register, isPublic: bool) -> None:
        self.protocol, self.arms, self.register, self.isPublic = protocol, arms, register, isPublic
        self.groups, self.guests, self.isOpen = Groups(register.people.values()), dict[str, Guest](), True
        self._writer = ThreadPoolExecutor(1, initializer=_giveWay)
        self._tasks, self._beganAt = set[asyncio.Task[None]](), clock()
        self._expected = {own.id for own in register.people.values() if statusOf(own, True) == "playing"}
        """Those who were connected when the server last stopped."""
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Gets the error after which nothing more can be saved."""

    def start(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        """Run something beside all else. An error in it stops the experiment."""

        def settle(task: "asyncio.Task[None]") -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()) and not self.failure.done():
                self.failure.set_exception(error)

        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(settle)
        return task

    async def write(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Work on the files in one thread, in the order of asking, so that no trial waits for the disk."""
        return await asyncio.shield(asyncio.wrap_future(self._writer.submit(copy_context().run, work, *arguments)))

    async def record(self, person: Participant, kind: str, **details: Any) -> None:
        """Add an event to a visit, and save it unless the person has withdrawn by then."""
        person.note(kind, **details)
        await self.write(lambda: person.save() if self.register.people.get(person.id) is person else None)

    def close(self) -> None:
        """Stop all visits, tell the pages, and finish what is being written."""
        for task in list(self._tasks):
            task.cancel()
        for guest in self.guests.values():
            if guest.tab and guest.screen.get("show") != "end":
                guest.send({"show": "stopped"})
        self.isOpen = False
        self._writer.shutdown()

    def tally(self) -> str:
        counts = Counter(statusOf(person, True) for person in self.register.people.values())
        return f"{counts['finished']} finished, {counts['playing']} playing, {counts['droppedOut']} dropped out"

    def mayCome(self, person: Participant, seconds: float) -> bool:
        """Tell whether a participant is here, or was within some seconds, and has neither ended nor withdrawn."""
        if person.ending or self.register.people.get(person.id) is not person:
            return False
        if guest := self.guests.get(person.id):
            return bool(guest.tab) or clock() - guest.leftAt < seconds
        return person.id in self._expected and clock() - self._beganAt < seconds

    def showEnd(self, guest: Guest, ending: Ending, **content: Any) -> None:
        guest.isAdmitted, completion = False, self.protocol.completion(ending, guest.id, guest.address)
        guest.show(
            "end", ending=ending, canRepeat=not (self.isPublic or self.protocol.instructions), **completion, **content
        )
