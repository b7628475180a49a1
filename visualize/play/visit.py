"""One person's way through a protocol, which goes on from wherever their files are."""

from typing import Any

from rlcompose.behaviour.bodies import agentNames
from rlcompose.behaviour.tables import saveTable, stepsOfPeople
from rlcompose.loop.evaluation import LEARNED
from rlcompose.play.participant import Occasion, Participant, now
from rlcompose.play.protocol import MAX_ANSWER, Ending, Turn
from rlcompose.play.trial import POINTS, Trial
from rlcompose.process.console import say
from rlcompose.visualize.play.desk import Desk
from rlcompose.visualize.play.groups import Group
from rlcompose.visualize.play.guests import Guest, clock, until
from rlcompose.visualize.play.match import Match
from rlcompose.visualize.play.screens import Stage, scoreTable


class Visit:
    """Leads a participant who has consented."""

    def __init__(self, desk: Desk, guest: Guest, person: Participant) -> None:
        self._desk, self._guest, self._person = desk, guest, person
        self._protocol, self._games, _ = desk.arms[person.visit["condition"]]

    async def __call__(self) -> None:
        desk, person = self._desk, self._person
        if "ending" not in person.visit:
            await self._instruct()
            await self._ask("start")
            ending = await self._playAll()
            if ending == "finished":
                await self._ask("end")
            person.visit["ending"] = ending
            await desk.record(person, "ended", ending=ending)
            say(f"{person.id}: {ending}. {desk.tally()}")
        means = {} if "text" in self._protocol.hide else await desk.write(person.means)
        desk.showEnd(
            self._guest, person.visit["ending"], rows=scoreTable(means, self._protocol.groupSize > 1) if means else []
        )

    async def _instruct(self) -> None:
        person, pages = self._person, list(self._protocol.instructions)
        if pages not in (shown := person.visit.get("instructions", [])):
            person.visit["instructions"] = [*shown, pages]
        isBack = bool(person.played) and self._desk.groups.of(person).due < self._protocol.numTurns
        if pages or isBack:
            note = "Welcome back. You go on where you left off." if isBack else ""
            reply = await self._guest.ask("instructions", pages=pages, note=note)
            await self._desk.record(person, "instructed", seconds=round(reply.seconds, 3))

    async def _ask(self, occasion: Occasion) -> None:
        for question in self._protocol.allQuestions:
            isDue = question.when == (occasion if isinstance(occasion, str) else "trial")
            if isDue and not self._person.answerPath(occasion, question.name).exists():
                content = question.model_dump(include={"text", "answers", "optional"})
                reply = await self._guest.ask("question", question.accepts, **content, maxLength=MAX_ANSWER)
                await self._desk.write(self._person.answer, occasion, question, reply.answer, reply.seconds)

    async def _playAll(self) -> Ending:
        person, protocol, asked = self._person, self._protocol, set[int]()
        if protocol.groupSize > 1 and not await self._findPartners():
            return "noPartner"
        group = self._desk.groups.of(person)
        turns = protocol.turnsOf(group.name or person.id)
        while True:
            if group.isPlaying:
                self._guest.show("waiting", text="The others are in a trial. You will join them for the next.")
                await until(lambda: not group.isPlaying)
            for number in sorted(person.played - asked):
                await self._ask(number)
                asked.add(number)
            if (number := group.due) >= protocol.numTurns:
                # One who is away while the others play the last trial has not finished until they come back.
                await until(lambda: self._guest.tab or protocol.numTurns - 1 in person.played)
                return "finished"
            if not group.isPlaying and not await self._play(group, number, turns[number]):
                return "partnerLeft"

    async def _findPartners(self) -> bool:
        """Stay in the waiting room until there are enough people, or the time is up."""
        person, protocol, groups, guest = self._person, self._protocol, self._desk.groups, self._guest
        if person.visit.get("group"):
            return True
        (room := groups.waiting.setdefault(person.visit["condition"], [])).append(guest)
        self._wait("Waiting for other people to join", deadline := clock() + protocol.waitSeconds)

        def isSettled() -> bool:
            present, isLate = [own for own in room if own.tab], clock() > deadline
            if guest in present and (len(present) >= protocol.groupSize or (isLate and protocol.fallback == "agent")):
                groups.form(present[: protocol.groupSize], protocol.groupSize)
            return guest not in room or (isLate and guest in present)

        try:
            await until(isSettled)
        finally:
            room[:] = [own for own in room if own is not guest]
        await self._desk.record(person, "leftWaitingRoom")
        return bool(person.visit.get("group"))

    def _wait(self, text: str, deadline: float) -> None:
        after = "a computer player takes any empty place" if self._protocol.fallback == "agent" else "your visit ends"
        self._guest.show("waiting", text=f"{text}. If they do not come in time, {after}.", seconds=deadline - clock())

    def _agentsOf(self, person: Participant, turn: Turn) -> list[int]:
        agents = list(self._games[turn.run].agents)
        return agents if self._protocol.groupSize == 1 else [agents[person.visit["seat"]]]

    async def _play(self, group: Group, number: int, turn: Turn) -> bool:
        """Offer a trial, and play it once all are ready. Tell whether the visit can go on."""
        guest, protocol, title = self._guest, self._protocol, self._protocol.titleOf(number)
        preview = Trial(self._games[turn.run], turn.seed)
        stage = Stage(preview, self._agentsOf(self._person, turn), protocol.hide)
        aim = "" if protocol.instructions else stage.aim()
        await guest.ask("ready", title=title, stage=stage.describe(), aim=aim, **stage.moment(preview.state))
        if group.isPlaying or group.due != number:
            return True
        group.ready.add(guest)
        try:
            if not await self._meet(group):
                return False
            if guest in group.ready:  # nobody else has started it
                self._begin(group, number, turn)
        finally:
            group.ready.discard(guest)
        await until(lambda: not group.isPlaying)
        if number in self._person.played:
            await self._showResult(group, number)
        return group.due > number or protocol.fallback == "agent" or protocol.groupSize == 1

    def _begin(self, group: Group, number: int, turn: Turn) -> None:
        seats = {own: self._agentsOf(own.person, turn) for own in group.ready if own.tab and own.person}
        trial, title = Trial(self._games[turn.run], turn.seed), self._protocol.titleOf(number)
        group.last, group.isPlaying, group.ready = (match := Match(trial, seats, self._protocol, title)), True, set()
        self._desk.start(self._lead(group, number, match, turn))

    async def _showResult(self, group: Group, number: int) -> None:
        if "text" not in self._protocol.hide and group.last and (stage := group.last.stages.get(self._guest)):
            own = self._person.personOf(number)
            points = [own["scores"][POINTS], own["others"][LEARNED][POINTS]]
            await self._guest.ask("result", title=self._protocol.titleOf(number), points=points, **stage.revealed())

    async def _meet(self, group: Group) -> bool:
        """Wait until all who may still come are ready, or somebody has started. Tell whether enough are there."""
        guest, protocol, deadline = self._guest, self._protocol, clock() + self._protocol.waitSeconds
        if protocol.groupSize > 1:
            self._wait("Waiting until everyone is ready", deadline)

        def present() -> list[Participant | None]:
            return [own.person for own in group.ready if own.tab]

        def isSettled() -> bool:
            expected = [own for own in group.members.values() if self._desk.mayCome(own, protocol.waitSeconds)]
            areAllThere = clock() > deadline or all(own in present() for own in expected)
            return guest not in group.ready or (bool(guest.tab) and areAllThere)

        await until(isSettled)
        return guest not in group.ready or protocol.fallback == "agent" or len(present()) == protocol.groupSize

    async def _lead(self, group: Group, number: int, match: Match, turn: Turn) -> None:
        """Play a match and save it. This runs apart from any one person's visit, which a withdrawal may end."""
        desk, people = self._desk, {guest: guest.person for guest in match.seats if guest.person}
        try:
            attempts = {guest: await desk.write(person.noteStart, number) for guest, person in people.items()}
            isWhole = await match.play()
            people = {guest: person for guest, person in people.items() if guest.person}  # less any who withdrew
            for guest, person in people.items():
                if not (isWhole and guest in match.playing):
                    kind = "replacedByAgent" if isWhole else "givenUp"
                    await desk.record(
                        person, kind, trial=number + 1, **({} if isWhole else {"steps": match.trial.numSteps})
                    )
            if isWhole:
                shared = {"trial": number + 1, "title": self._protocol.titleOf(number), "isPractice": turn.isPractice}
                about = {
                    guest: {**shared, "attempt": attempts[guest], **_about(match, guest, own)}
                    for guest, own in people.items()
                }
                await desk.write(self._keep, number, match, about)
        finally:
            group.isPlaying = False

    def _keep(self, number: int, match: Match, about: dict[Guest, dict[str, Any]]) -> None:
        people = {guest: guest.person for guest in about if guest.person}
        copies = [(person, match.trial.recorded(match.seats[guest], about[guest])) for guest, person in people.items()]
        self._desk.register.keep(number, copies)
        for person, own in copies:
            saveTable(stepsOfPeople(match.trial.world, [own]), person.trialPath(number).with_suffix(".csv"))
            person.writeTable()
            say(f"{person.id}: saved {self._protocol.titleOf(number).lower()}")


def _about(match: Match, guest: Guest, person: Participant) -> dict[str, Any]:
    """Give what a trial records of one of its people."""
    agents, names, visit = match.seats[guest], agentNames(match.trial.world), person.visit
    about = {"id": person.id, "agentName": " ".join(names[agent] for agent in agents), "endedAt": now()}
    about |= {key: visit[key] for key in ("condition", "group") if visit.get(key)}
    partners = [agent for agent in match.trial.game.agents if agent not in agents]
    return {**about, "partners": partners, **match.aboutTimes(guest)}
