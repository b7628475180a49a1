"""The door of an experiment: who may enter as whom, how many at once, and in which condition."""

import asyncio
import hashlib
import secrets
from collections import Counter

from rlcompose.errors import BadInput
from rlcompose.play.participant import Participant, cleanId, likenessOf
from rlcompose.process.console import say
from rlcompose.visualize.play.desk import Desk
from rlcompose.visualize.play.guests import Guest, Hello, Message, Tab, clock, until
from rlcompose.visualize.play.visit import Visit

IDLE_SECONDS = 900
"""A page that says nothing for so long is closed, and a person who stays away for so long is let go of."""
ADMIT_EVERY = 0.05
"""The seconds between two newcomers, at the least."""


class Lab:
    """Leads up to `capacity` people at once."""

    def __init__(self, desk: Desk, capacity: int) -> None:
        self.desk, self._capacity, self._admittedAt = desk, capacity, 0.0
        self.protocol, self.register, self._guests = desk.protocol, desk.register, desk.guests
        self._visits, self._queue = dict[Guest, asyncio.Task[None]](), list[Guest]()
        desk.start(self._letIdleGo())

    def greet(self, tab: Tab, hello: Hello) -> Guest | None:
        """Give a tab its guest, or None if it has yet to give an id. Raise `BadInput` with words for the page."""
        protocol, typed = self.protocol, hello.id
        if protocol.idFrom and (self.desk.isPublic or protocol.idFrom in hello.address):
            if not (typed := hello.address.get(protocol.idFrom)):
                raise BadInput("this address lacks your id; open the link that the study's page gave you")
        elif typed is None:
            tab.send({"show": "welcome"})
            return None
        name, token = cleanId(typed), hashlib.sha256(hello.token.encode()).hexdigest()
        person = self.register.find(name)
        alike = (own for key, own in self._guests.items() if not person and likenessOf(key) == likenessOf(name))
        guest = self._guests.get(person.id) if person else next(alike, None)
        if guest and not (person or guest.tab):  # nothing of theirs is stored, so the id is free
            self._letGo(guest)
            guest = None
        owner = person.visit.get("token", "") if person else guest.token if guest else token
        if self.desk.isPublic and not secrets.compare_digest(owner, token):
            raise BadInput("this id was begun in another browser, and can go on only there")
        if guest and guest.tab:
            if guest.tabName != hello.tab:
                raise BadInput("this id is open in another tab; go on there, or close that tab and reload this one")
            guest.tab.send({"show": "problem", "text": "this id has gone on in another tab", "isFinal": True})
            guest.tab.close()
        if not guest:
            if not person and len(self.register.people) >= protocol.maxParticipants:
                raise BadInput("this study is full")
            kept = {key: hello.address[key] for key in protocol.keepFromAddress if key in hello.address}
            guest = Guest(person.id if person else name, token, person.visit.get("address", {}) if person else kept)
            guest.person, self._guests[guest.id] = person, guest
            self._visits[guest] = self.desk.start(self._lead(guest))
        guest.attach(tab, hello.tab)
        if person and not person.ending:
            self.desk.start(self.desk.record(person, "connected"))
        return guest

    def leave(self, guest: Guest, tab: Tab) -> None:
        """Hear that a tab has closed."""
        if guest.tab is not tab:
            return
        guest.detach()
        if (person := guest.person) and not person.ending and self.desk.isOpen:
            self.desk.start(self.desk.record(person, "disconnected"))
        elif not person or self._visits[guest].done():
            self._letGo(guest)

    def hear(self, guest: Guest, message: Message) -> None:
        guest.hear(message)
        if message.withdraw and guest.canWithdraw and (person := guest.person):
            guest.person, guest.canWithdraw = None, False
            self._visits[guest].cancel()
            self._visits[guest] = self.desk.start(self._withdraw(guest, person))

    async def _withdraw(self, guest: Guest, person: Participant) -> None:
        tab = guest.tab
        guest.detach()  # a trial under way takes this for a lost connection
        guest.leftAt -= self.protocol.graceSeconds
        await self.desk.write(self.register.erase, person)
        say(f"a participant has withdrawn, and their data are deleted. {self.desk.tally()}")
        farewell = Guest(guest.id, guest.token, guest.address)
        farewell.tab = tab
        self.desk.showEnd(farewell, "withdrawn")
        self._guests.pop(guest.id, None)
        self._visits.pop(guest, None)

    def _letGo(self, guest: Guest) -> None:
        if visit := self._visits.pop(guest, None):
            visit.cancel()
        if self._guests.get(guest.id) is guest:
            del self._guests[guest.id]
        if guest.person:
            self.desk.groups.forget(guest.person)

    async def _letIdleGo(self) -> None:
        while True:
            await asyncio.sleep(1)
            for guest in list(self._guests.values()):
                if guest.tab and guest.screen.get("show") != "waiting" and clock() - guest.heardAt > IDLE_SECONDS:
                    guest.send(
                        {"show": "problem", "text": "you were away for long; reload the page to go on", "isFinal": True}
                    )
                    guest.tab.close()
                elif not guest.tab and clock() - guest.leftAt > self._keptFor(guest):
                    self._letGo(guest)

    def _keptFor(self, guest: Guest) -> float:
        """A place is kept for a person who is away as long as a trial or a partner would wait for them."""
        hasPartners = guest.person and guest.person.visit.get("group")
        return 2 + max(self.protocol.graceSeconds, self.protocol.waitSeconds if hasPartners else 0)

    async def _admit(self, guest: Guest) -> None:
        """Newcomers wait in line for a free place. Those whom a partner waits for do not."""

        def isTurn() -> bool:
            if guest is not next((own for own in self._queue if own.tab), None):
                return False
            hasRoom = sum(own.isAdmitted for own in self._guests.values()) < self._capacity
            return hasRoom and clock() - self._admittedAt >= ADMIT_EVERY

        if not (guest.person and (guest.person.ending or guest.person.visit.get("group"))):
            self._queue.append(guest)
            try:
                if not await until(isTurn, 0.5):
                    guest.show(
                        "waiting", text="All places are taken. Leave this page open, and it will go on by itself."
                    )
                    await until(isTurn)
            finally:
                self._queue.remove(guest)
        guest.isAdmitted, self._admittedAt = True, clock()

    async def _lead(self, guest: Guest) -> None:
        protocol = self.protocol
        await self._admit(guest)
        if not (person := guest.person):
            if protocol.consent and (await guest.ask("consent", text=protocol.consent)).answer != "yes":
                return self.desk.showEnd(guest, "noConsent")
            if protocol.maxRoundTrip and await guest.roundTrip() > protocol.maxRoundTrip:
                return self.desk.showEnd(guest, "tooSlow")
            condition = self._chooseCondition()
            visit = {
                "token": guest.token,
                "condition": condition,
                "address": guest.address,
                "consent": protocol.consent,
            }
            person = guest.person = self.register.add(guest.id, self.desk.arms[condition].design, visit)
            await self.desk.record(person, "connected")
            say(f"{person.id}: began{f' in the condition {condition}' * bool(condition)}. {self.desk.tally()}")
        guest.canWithdraw = bool(protocol.consent)
        return await Visit(self.desk, guest, person)()

    def _chooseCondition(self) -> str:
        """Fill up a group that is forming, and else take the condition with the fewest who finished or are present."""
        counts, forming = Counter[str](), Counter[str]()
        for person in self.register.people.values():
            isPresent = self.desk.mayCome(person, self.protocol.graceSeconds)
            counts[person.visit["condition"]] += isPresent or person.ending == "finished"
            forming[person.visit["condition"]] += isPresent and not person.visit.get("group")
        names = secrets.SystemRandom().sample(list(self.desk.arms), len(self.desk.arms))
        return min(names, key=lambda name: (not forming[name] % self.desk.arms[name].protocol.groupSize, counts[name]))
