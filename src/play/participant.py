"""One participant's folder. Trials and answers are written once; `visit.json` has all that changes."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.errors import BadInput
from rlcompose.keys.parsing import readScalar
from rlcompose.loop.summaries import meanOf
from rlcompose.play.protocol import MAIN_QUESTION, Question
from rlcompose.storage.files import FileInUse, briefly, readJson, writeJson, writeText
from rlcompose.storage.tables import asCsv
from rlcompose.storage.trajectories import loadTrajectories

MAX_ID, MAX_EVENTS = 100, 1000
PERSON = "person"
SIGNS = ("hiddenSeconds", "lostConnections", "framesPerSecond", "roundTrip", "stepsWithInput", "devices")
"""What a trial's `person` says of its quality, besides its times."""
Occasion = int | str
"""When a question is asked: after the trial of a number, counted from 0, or at the "start" or the "end"."""


def cleanId(typed: str) -> str:
    """Give an id as it is stored: as it was typed, but with plain spaces, and none at its ends."""
    name = " ".join(unicodedata.normalize("NFC", typed).split())
    if not (0 < len(name) <= MAX_ID and name.isprintable()):
        raise BadInput(f"an id needs 1 to {MAX_ID} letters, digits or signs, and no invisible characters")
    return name


def likenessOf(name: str) -> str:
    """Give what ids have in common that differ only in case or in the width of their letters."""
    return unicodedata.normalize("NFKC", name).casefold()


def folderNameOf(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_]+", "-", name)[:40].strip("-") or "id"
    return f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


class Participant:
    """An id, the design that it began under, and its `visit`, with any `condition`, `group`, `ending` and `events`."""

    def __init__(self, folder: Path, name: str, design: Mapping[str, Any], visit: Mapping[str, Any]) -> None:
        self.folder, self.id, self.design = folder, name, design
        self.visit: dict[str, Any] = {"condition": "", "events": [], **visit}
        self.played = {int(file.stem[6:]) - 1 for file in folder.glob("trial-[0-9]*.npz") if file.stem[6:].isdecimal()}
        self._persons: dict[int, Mapping[str, Any]] = {}

    @classmethod
    def load(cls, folder: Path) -> "Participant":
        about, path = readJson(folder / "participant.json", "participant"), folder / "visit.json"
        visit = readJson(path, "visit") if path.exists() else {}
        return cls(
            folder, about["id"], about.get("design", {}), {k: visit[k] for k in visit if not k.startswith("format")}
        )

    @property
    def ending(self) -> str | None:
        """How the visit ended, if it has. One from before there were visits has finished once all is played."""
        design = self.design
        numTurns = design.get("practice", 0) + design.get("trials", 0) * len(design.get("runs", [None]))
        return self.visit.get("ending") or (
            "finished" if not self.visit["events"] and len(self.played) >= numTurns else None
        )

    def note(self, kind: str, **details: Any) -> None:
        """Add an event to the visit. Past the limit, the latest takes the last one's place."""
        self.visit["events"] = [*self.visit["events"][: MAX_EVENTS - 1], {"at": now(), "event": kind, **details}]

    def save(self) -> None:
        """Write the visit, and then, the first time, the file that makes the folder a participant's."""
        writeJson(self.folder / "visit.json", "visit", dict(self.visit))
        if not (about := self.folder / "participant.json").exists():
            writeJson(about, "participant", {"id": self.id, "design": self.design})

    def trialPath(self, number: int) -> Path:
        return self.folder / f"trial-{number + 1:03}.npz"

    def noteStart(self, number: int) -> int:
        """Leave a mark of each attempt at a trial, so that one which was given up shows. Give this one's number."""
        attempt = len(list(self.folder.glob(f"begun-{number + 1:03}-*"))) + 1
        writeText(self.folder / f"begun-{number + 1:03}-{attempt}", "")
        return attempt

    def answerPath(self, occasion: Occasion, name: str) -> Path:
        when = occasion if isinstance(occasion, str) else f"{occasion + 1:03}"
        return self.folder / (f"answer-{when}.json" if name == MAIN_QUESTION else f"answer-{when}-{name}.json")

    def answer(self, occasion: Occasion, question: Question, text: str, seconds: float) -> None:
        """Store an answer, with the seconds from the question's appearing to its sending."""
        content = {
            "answer": text.encode(errors="replace").decode(),
            "question": question.text,
            "isChoice": bool(question.answers),
        }
        writeJson(self.answerPath(occasion, question.name), "answer", content | {"seconds": round(seconds, 3)})
        self.writeTable()

    def answers(self) -> Iterator[dict[str, Any]]:
        """Give a row for each answer. The points of a scale are numbers."""
        for file in sorted(self.folder.glob("answer-*.json")):
            (_, when, name, *_), stored = [*file.stem.split("-"), MAIN_QUESTION], readJson(file, "answer")
            isChoice, answer = stored.get("isChoice", bool(self.design.get("answers"))), stored["answer"]
            row = {"when": "trial", "trial": int(when)} if when.isdecimal() else {"when": when, "trial": None}
            row |= {"name": name, "question": stored.get("question", self.design.get("question"))}
            isNumber = isChoice and type(readScalar(answer)) in (int, float)
            yield row | {"answer": readScalar(answer) if isNumber else answer, "responseSeconds": stored.get("seconds")}

    def personOf(self, number: int) -> Mapping[str, Any]:
        """Give what a saved trial says of the person and their scores."""
        if number not in self._persons:
            self._persons[number] = loadTrajectories(self.trialPath(number)).person or {}
        return self._persons[number]

    def trials(self) -> list[dict[str, Any]]:
        """Give a row for each saved trial, with its signs of quality, its answers and its scores."""
        rows, answers = [], list(self.answers())
        for number in sorted(self.played):
            own = self.personOf(number)
            row = {"id": self.id, "condition": self.visit["condition"] or None, "group": own.get("group")}
            row |= {
                key: own.get(key)
                for key in ("trial", "title", "attempt", "run", "agent", "agentName", "seed", "endedAt")
            }
            row |= {"isPractice": own["isPractice"], "steps": len(own["late"]), "lateSteps": int(own["late"].sum())}
            row |= {"pausedSeconds": round(float(own["paused"].sum()), 3), **{key: own.get(key) for key in SIGNS}}
            for name, agents in {"stepsByAgent": own.get("agents"), "partnerStepsByAgent": own.get("partners")}.items():
                row[name] = int((~own["steered"][:, agents]).any(axis=1).sum()) if agents else None
            row[MAIN_QUESTION] = None
            for answer in (each for each in answers if each["trial"] == number + 1):
                name = MAIN_QUESTION if answer["name"] == MAIN_QUESTION else f"answer.{answer['name']}"
                row |= {name: answer["answer"], f"responseSeconds.{answer['name']}": answer["responseSeconds"]}
            scores = {PERSON: own["scores"], **own["others"]}
            rows.append(row | {f"{who}.{name}": value for who in scores for name, value in scores[who].items()})
        return rows

    def writeTable(self) -> None:
        """Write `trials.csv` anew from the files. While a spreadsheet holds it, it waits for the next trial."""
        rows = self.trials()
        columns = list(dict.fromkeys(column for row in rows for column in row))
        cells = ([str(own).upper() if isinstance(own, bool) else own for own in map(row.get, columns)] for row in rows)
        with briefly(), suppress(FileInUse):
            writeText(self.folder / "trials.csv", asCsv([columns, *cells]))

    def means(self) -> dict[str, dict[str, float | None]]:
        """Average each player's scores over the trials that count. Only what all of those have is given."""
        persons = map(self.personOf, sorted(self.played))
        if not (trials := [{PERSON: own["scores"], **own["others"]} for own in persons if not own["isPractice"]]):
            return {}
        names = [name for name in trials[0][PERSON] if all(name in own[PERSON] for own in trials)]
        return {
            who: {name: meanOf(np.array([own[who][name] for own in trials], float)) for name in names}
            for who in trials[0]
            if all(who in own for own in trials)
        }
