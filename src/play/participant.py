"""One participant's way through a protocol. All progress is in their files, and none of those is written twice."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.behaviour.tables import saveTable, stepsOfPeople
from rlcompose.errors import BadInput
from rlcompose.keys.parsing import readScalar
from rlcompose.loop.summaries import meanOf
from rlcompose.play.protocol import Protocol
from rlcompose.play.trial import Game, Trial
from rlcompose.storage.files import FileInUse, readJson, writeJson, writeText
from rlcompose.storage.tables import Typed, asCsv
from rlcompose.storage.trajectories import loadTrajectories, saveTrajectories

MAX_ID, MAX_ANSWER = 100, 5000
PERSON = "person"


def _cleanId(typed: str) -> str:
    name = unicodedata.normalize("NFC", typed).strip()
    if not (0 < len(name) <= MAX_ID and name.isprintable()):
        raise BadInput(f"an id needs 1 to {MAX_ID} letters, digits or signs")
    return name


class Participant:
    """`design` stands for the protocol and its runs. An id that began under another is refused."""

    def __init__(
        self, typedId: str, protocol: Protocol, games: Sequence[Game], out: Path, design: Mapping[str, Any]
    ) -> None:
        self.id, self._protocol, self._games = _cleanId(typedId), protocol, games
        plain = re.sub(r"[^A-Za-z0-9_]+", "-", self.id)[:40].strip("-") or "id"
        self.folder = out / f"{plain}-{hashlib.sha256(self.id.encode()).hexdigest()[:8]}"
        self.turns, about = protocol.turnsOf(self.id), self.folder / "participant.json"
        if not about.exists():
            writeJson(about, "participant", {"id": self.id, "design": design})
        stored = readJson(about, "participant").get("design", {})
        if moved := [key for key in design if stored.get(key) != design[key]]:
            raise BadInput(f"this id began with another {moved[0]}; take a new id, or give the command another --out")
        paths = [self._path("trial", number, "npz") for number in range(len(self.turns))]
        self._played = {
            number: loadTrajectories(path).person or {} for number, path in enumerate(paths) if path.exists()
        }

    def _path(self, kind: str, number: int, suffix: str) -> Path:
        return self.folder / f"{kind}-{number + 1:03}.{suffix}"

    @property
    def due(self) -> int | None:
        """The first trial that has not been played, counted from 0."""
        return next((number for number in range(len(self.turns)) if number not in self._played), None)

    @property
    def unanswered(self) -> int | None:
        """The first trial that was played and whose question is open."""
        isOpen = (number for number in sorted(self._played) if not self._path("answer", number, "json").exists())
        return next(isOpen, None) if self._protocol.question else None

    def begin(self, number: int) -> Trial:
        """Ready a trial. The others play its start now, so that nothing delays saving it."""
        game, seed = self._games[self.turns[number].run], self.turns[number].seed
        self._about = {"id": self.id, "trial": number + 1, "seed": seed, "isPractice": self.turns[number].isPractice}
        self._about["others"] = game.others(seed)
        return Trial(game, seed)

    def noteStart(self, number: int) -> None:
        """Leave a mark of each attempt at a trial, so that one which was given up shows."""
        self._about["attempt"] = len(list(self.folder.glob(f"begun-{number + 1:03}-*"))) + 1
        writeText(self.folder / f"begun-{number + 1:03}-{self._about['attempt']}", "")

    def keep(self, number: int, trial: Trial) -> None:
        """Save a trial that has ended."""
        recorded = trial.recorded(self._about | {"endedAt": datetime.now().astimezone().isoformat(timespec="seconds")})
        saveTrajectories(recorded, self._path("trial", number, "npz"))
        self._played[number] = recorded.person or {}
        saveTable(stepsOfPeople(trial.world, [recorded]), self._path("trial", number, "csv"))
        self.writeTable()

    def answer(self, text: str) -> None:
        """Save the answer to the open question."""
        if (
            (number := self.unanswered) is None
            or len(text) > MAX_ANSWER
            or text not in (self._protocol.answers or [text])
        ):
            raise BadInput(f"that is none of the answers, or longer than {MAX_ANSWER:,} letters")
        writeJson(self._path("answer", number, "json"), "answer", {"answer": text.encode(errors="replace").decode()})
        self.writeTable()

    def _asCell(self, answer: str | None) -> Any:
        """The points of a scale are numbers."""
        isNumber = answer and self._protocol.answers and type(readScalar(answer)) in (int, float)
        return readScalar(str(answer)) if isNumber else answer

    def writeTable(self) -> None:
        """Write `trials.csv` anew from the files. While a spreadsheet holds it, it waits for the next trial."""
        rows = []
        for number, own in sorted(self._played.items()):
            answer = (
                readJson(path, "answer")["answer"] if (path := self._path("answer", number, "json")).exists() else None
            )
            row = {
                "id": Typed(self.id),
                **{key: own[key] for key in ("trial", "attempt", "run", "agent", "seed", "endedAt")},
            }
            row |= {
                "isPractice": str(own["isPractice"]).upper(),
                "steps": len(own["late"]),
                "lateSteps": int(own["late"].sum()),
            }
            row |= {"pausedSeconds": round(own["paused"].sum(), 3), "answer": self._asCell(answer)}
            scores = {PERSON: own["scores"], **own["others"]}
            rows.append(row | {f"{who}.{name}": value for who in scores for name, value in scores[who].items()})
        columns = list(dict.fromkeys(column for row in rows for column in row))
        with suppress(FileInUse):
            writeText(self.folder / "trials.csv", asCsv([columns, *(map(row.get, columns) for row in rows)]))

    def means(self) -> dict[str, dict[str, float | None]]:
        """Average each player's scores over the trials that count. Only what all of those have is given."""
        trials = [{PERSON: own["scores"], **own["others"]} for own in self._played.values() if not own["isPractice"]]
        names = [name for name in trials[0][PERSON] if all(name in own[PERSON] for own in trials)]
        return {
            who: {name: meanOf(np.array([own[who][name] for own in trials], float)) for name in names}
            for who in trials[0]
            if all(who in own for own in trials)
        }
