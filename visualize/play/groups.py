"""People who play together: the waiting room, and their meeting before each trial."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field

from rlcompose.play.participant import Participant
from rlcompose.visualize.play.guests import Guest
from rlcompose.visualize.play.match import Match


@dataclass(eq=False)
class Group:
    """`members` by their seats. A person who plays alone is a group without a `name`."""

    name: str | None
    members: dict[int, Participant] = field(default_factory=dict)
    ready: set[Guest] = field(default_factory=set)
    """Those who have asked for the next trial to start."""
    isPlaying: bool = False
    last: Match | None = None
    """The match under way, or else the latest, until its results have been shown."""

    @property
    def due(self) -> int:
        """The next trial, counted from 0. A member who was away has missed those that the others played."""
        return 1 + max((number for own in self.members.values() for number in own.played), default=-1)


class Groups:
    """All groups, which are known again from their members' visits."""

    def __init__(self, people: Iterable[Participant]) -> None:
        self._groups: dict[object, Group] = {}
        self.waiting: dict[str, list[Guest]] = {}
        """For each condition, those in the waiting room, in the order of their coming."""
        for person in people:
            if person.visit.get("group"):
                self.of(person)

    def forget(self, person: Participant) -> None:
        """Let go of the memory that a group's last match takes."""
        if group := self._groups.get(person.visit.get("group") or person):
            group.last = group.last if group.isPlaying else None

    def of(self, person: Participant) -> Group:
        name = person.visit.get("group")
        group = self._groups.setdefault(name or person, Group(name))
        group.members[person.visit.get("seat", 0)] = person
        return group

    def form(self, guests: list[Guest], size: int) -> None:
        """Take some guests out of the waiting room, and give them seats by lot."""
        name, seats = secrets.token_hex(4), secrets.SystemRandom().sample(range(size), size)
        for guest, seat in zip(guests, seats, strict=False):
            assert guest.person
            self.waiting[guest.person.visit["condition"]].remove(guest)
            guest.person.visit |= {"group": name, "seat": seat}
            guest.person.note("grouped", people=len(guests))
            self.of(guest.person)
