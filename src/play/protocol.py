"""What a participant is told, plays and is asked, and in which order."""

import hashlib
import re
import string
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias
from urllib.parse import quote, urlsplit

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, field_validator, model_validator

from rlcompose.conditions import Condition
from rlcompose.errors import BadInput

MAX_TRIALS, MAX_ANSWER, MAX_PLAYERS, MAX_ON_ONE_SCREEN = 10_000, 5000, 8, 4
Text: TypeAlias = Annotated[str, BeforeValidator(lambda own: str(own) if type(own) in (int, float) else own)]


def _checkName(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
        raise ValueError("a name begins with a letter, and has up to 40 of the letters A to Z, digits and _")
    return name


Name: TypeAlias = Annotated[str, AfterValidator(_checkName)]
Ending: TypeAlias = Literal["finished", "noConsent", "tooSlow", "noPartner", "partnerLeft", "withdrawn"]
MAIN_QUESTION = "answer"
"""The name of the question that the keys `question` and `answers` give."""
OF_CONDITIONS = (
    "runs",
    "agent",
    "instructions",
    "practice",
    "trials",
    "seconds",
    "hide",
    "question",
    "answers",
    "questions",
)
"""The keys in which conditions can differ."""
_ALWAYS_IN_DESIGN = ("runs", "practice", "trials", "seconds", "hide", "question", "answers", "seed")
_IN_DESIGN = ("questions", "sameScreen", "fallback", "countdown")


class Turn(NamedTuple):
    """One trial of a protocol. Its `seed` fixes the start and all randomness, and is the same for every participant."""

    run: int
    seed: int
    isPractice: bool


def _checkAnswers(answers: tuple[str, ...]) -> tuple[str, ...]:
    if not all(own.strip() for own in answers) or len({own.strip() for own in answers}) < len(answers):
        raise ValueError("no answer may be blank, and none may be there twice")
    return answers


class Question(Condition):
    """One of a protocol's `questions`."""

    name: Name
    text: Annotated[str, Field(min_length=1)]
    answers: tuple[Text, ...] = ()
    optional: bool = False
    when: Literal["start", "trial", "end"] = "trial"

    _checkAnswers = field_validator("answers")(_checkAnswers)

    def accepts(self, answer: str) -> bool:
        """Tell whether this is one of the answers, or free text within the limit, or blank where that may be."""
        return (
            self.optional
            if not answer.strip()
            else answer in self.answers or (not self.answers and len(answer) <= MAX_ANSWER)
        )


class Protocol(Condition):
    """The keys of a protocol file."""

    helpHeading = "In a protocol file, or as key=value"

    runs: tuple[Text, ...] = ()
    """The run folders that are played, relative to this file."""
    agent: tuple[Text, ...] = ()
    """Whom people steer, as for --as. With several agents, several people play each trial together."""
    consent: str = ""
    """Shown first, as plain text. Nothing is stored of a person who does not agree, and one who does can withdraw."""
    instructions: Annotated[tuple[str, ...], Field(max_length=100)] = ()
    """Shown before the first trial, as plain text: one page, or a list of pages."""
    practice: Annotated[int, Field(ge=0, le=1000)] = 0
    """Trials that come first and count in no score. They take the runs in turn."""
    trials: Annotated[int, Field(ge=1, le=1000)] = 3
    """Trials for each run. Their order follows from seed and the participant's id, or that of their group."""
    seconds: Annotated[float, Field(gt=0, le=3600)] = 30
    """The length of a trial, whatever the run's maxTimeStep. A terminal state ends it sooner."""
    countdown: Annotated[float, Field(ge=0, le=60)] = 3
    """The seconds that are counted down before a trial begins or goes on."""
    hide: tuple[str, ...] = ()
    """Cues to leave out, as showTrajectory's --hide takes them. Without text, no points or results are shown."""
    question: str = ""
    """Asked after each trial. It must be answered."""
    answers: tuple[Text, ...] = ()
    """The answers to choose from; none for free text."""
    questions: Annotated[tuple[Question, ...], Field(max_length=100)] = ()
    """More questions, each a table with a name and a text, and perhaps answers, optional=true, and when: at the
    "start", after each "trial" or at the "end"."""
    conditions: dict[Name, dict[str, JsonValue]] = {}  # noqa: RUF012 (pydantic copies defaults)
    """For each condition, the keys that differ in it. Each participant is put in one, so that all fill evenly."""
    sameScreen: bool = False
    """Let the players of a trial share one screen, with a gamepad or a part of the keyboard each."""
    waitSeconds: Annotated[float, Field(gt=0, le=3600)] = 120
    """How long a person waits for partners, in the waiting room and before each trial."""
    graceSeconds: Annotated[float, Field(ge=0, le=600)] = 10
    """How long a trial stands still for a person who has lost their connection."""
    fallback: Literal["agent", "end"] = "agent"
    """What happens when a partner does not come, or not back: the trained agent takes that place, or the visit ends."""
    maxRoundTrip: Annotated[float, Field(gt=0)] | None = None
    """The seconds that a message may take to a newcomer and back. A slower one is turned away."""
    idFrom: Name | None = None
    """The name in the page's address that holds the participant's id, such as PROLIFIC_PID; null to ask for it."""
    keepFromAddress: Annotated[tuple[Name, ...], Field(max_length=10)] = ()
    """Further names in the address whose values are stored, such as STUDY_ID and SESSION_ID."""
    codes: dict[Ending, Text] = {}  # noqa: RUF012
    """The completion code for each way in which a visit can end: finished, noConsent, tooSlow, noPartner, partnerLeft
    and withdrawn."""
    completionAddress: str = ""
    """A link on the last screen, if there is a code. It may hold {code}, {id} and the names of keepFromAddress."""
    maxParticipants: Annotated[int, Field(ge=1, le=100_000)] = 2000
    """With so many participants in the folder, newcomers are told that the study is full."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Fixes the starts and the orders."""

    _checkAnswers = field_validator("answers")(_checkAnswers)

    @model_validator(mode="before")
    @classmethod
    def _takeOneForSeveral(cls, settings: Any) -> Any:
        """A text of instructions is one page, whatever commas it has."""
        settings = dict(settings)
        if isinstance(page := settings.get("instructions"), str):
            settings["instructions"] = [page] if page.strip() else []
        return settings | ({"agent": []} if settings.get("agent", ()) is None else {})

    @model_validator(mode="after")
    def _checkProtocol(self) -> Self:
        if not (self.runs or self.conditions):
            raise ValueError('runs is missing: a protocol names what is played, such as ["trainedModels/myRun"]')
        if len(self.runs) * self.trials > MAX_TRIALS:
            raise ValueError(f"this protocol has more than {MAX_TRIALS:,} trials, which is the limit")
        if len(self.agent) > (most := MAX_ON_ONE_SCREEN if self.sameScreen else MAX_PLAYERS):
            raise ValueError(f"at most {most} people can play one trial{' on one screen' * self.sameScreen}")
        if not self.question:
            self.refuseUnused(["answers"], "without a question")
        names = [own.name.casefold() for own in self.allQuestions]
        if len(set(names)) < len(names):
            raise ValueError(f"two questions have one name; that of the key question is {MAIN_QUESTION}")
        for name, keys in self.conditions.items():
            if others := [key for key in keys if key not in OF_CONDITIONS]:
                raise ValueError(
                    f"the condition {name} has {others[0][:80]}, and only {', '.join(OF_CONDITIONS)} can differ"
                )
        return self

    def check(self) -> None:
        """Refuse what is wrong in any condition, or would do nothing in all."""
        each = self.byCondition().values()
        if all(len(own.agent) < 2 for own in each):
            self.refuseUnused(["sameScreen"], "with one player")
        if not (hasGroups := any(own.groupSize > 1 for own in each)):
            self.refuseUnused(["waitSeconds", "fallback"], "unless several people play, each in a browser of their own")
        endings = {"finished"} | ({"noConsent", "withdrawn"} if self.consent else set())
        endings |= {"tooSlow"} if self.maxRoundTrip else set()
        endings |= {"noPartner", "partnerLeft"} if hasGroups and self.fallback == "end" else set()
        if idle := self.codes.keys() - endings:
            raise BadInput(f"the code for {min(idle)} would do nothing, since no visit can end so under this protocol")
        if self.codes and (lacking := endings - {"noConsent", "tooSlow", "withdrawn", *self.codes}):
            raise BadInput(f"codes needs one for {min(lacking)}, so that everyone who gave their time can be paid")
        if self.completionAddress:
            self._checkAddress()

    def _checkAddress(self) -> None:
        if not self.codes:
            raise BadInput("completionAddress would do nothing without codes")
        try:
            names = {name for _, name, _, _ in string.Formatter().parse(self.completionAddress) if name is not None}
            scheme = urlsplit(self.completionAddress).scheme
        except ValueError as error:
            raise BadInput(f"completionAddress cannot be read: {error}") from None
        known = {"code", "id", *self.keepFromAddress}
        if scheme not in ("http", "https") or names - known:
            raise BadInput(
                f"completionAddress must begin with https://, and can fill in only {', '.join(sorted(known))}"
            )

    def byCondition(self) -> dict[str, "Protocol"]:
        """Give the protocol of each condition. Without conditions there is one, whose name is empty."""
        protocols = {}
        for name, keys in (self.conditions or {"": {}}).items():
            try:
                protocols[name] = self.fromSettings(self.settings() | keys | {"conditions": {}})
            except BadInput as error:
                raise BadInput(f"in the condition {name}, {error}") from None
        return protocols

    @property
    def groupSize(self) -> int:
        """The browsers that play a trial together."""
        return 1 if self.sameScreen else max(len(self.agent), 1)

    @property
    def allQuestions(self) -> list[Question]:
        main = [Question(name=MAIN_QUESTION, text=self.question, answers=self.answers)] if self.question else []
        return [*main, *self.questions]

    @property
    def numTurns(self) -> int:
        return self.practice + self.trials * len(self.runs)

    def titleOf(self, number: int) -> str:
        """Name a turn, counted from 0, as the participant and the experimenter both see it."""
        if number < self.practice:
            return f"Practice {number + 1} of {self.practice}"
        return f"Trial {number + 1 - self.practice} of {self.numTurns - self.practice}"

    def design(self) -> dict[str, Any]:
        """Give the keys that must not change within one folder of participants."""
        settings, defaults = self.settings(), self.defaults()
        moved = [key for key in _IN_DESIGN if settings[key] != defaults[key]]
        return {key: settings[key] for key in (*_ALWAYS_IN_DESIGN, *moved)}

    def completion(self, ending: Ending, participant: str, kept: Mapping[str, str]) -> dict[str, str]:
        """Give the `code` and the `address` for an ending, where there are any."""
        if ending not in self.codes:
            return {}
        values = {**dict.fromkeys(self.keepFromAddress, ""), **kept, "code": self.codes[ending], "id": participant}
        address = re.sub(r"\{(\w+)\}", lambda name: quote(values[name[1]], safe=""), self.completionAddress)
        return {"code": self.codes[ending], "address": address}

    def turnsOf(self, participant: str) -> list[Turn]:
        """List the trials of a participant or a group. Every run is met from the same starts."""
        seeds = np.random.default_rng(self.seed).integers(2**32, 2**33, size=self.trials + self.practice).tolist()
        turns = [Turn(run, seed, False) for run in range(len(self.runs)) for seed in seeds[: self.trials]]
        order = np.random.default_rng([self.seed, *hashlib.sha256(participant.encode()).digest()]).permutation(
            len(turns)
        )
        practice = [Turn(rank % len(self.runs), seed, True) for rank, seed in enumerate(seeds[self.trials :])]
        return practice + [turns[place] for place in order]
