"""The folder that holds all participants of an experiment."""

import secrets
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlcompose.errors import BadInput
from rlcompose.play.participant import Participant, folderNameOf, likenessOf
from rlcompose.storage.files import readJson, writeJson, writing
from rlcompose.storage.trajectories import Trajectories, loadTrajectories, saveTrajectories

SAVING, ERASING, WITHDRAWN = ".saving", ".erasing", "withdrawn"
RUNS = "runs.json"
"""Says where the runs that were played lie."""


class Register:
    """The participants in a folder, by their ids."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        found = (Participant.load(file.parent) for file in sorted(folder.glob("[!.]*/participant.json")))
        self.people = {person.id: person for person in found}
        self._alike = {likenessOf(name): name for name in reversed(self.people)}

    def checkDesigns(self, designs: Mapping[str, Mapping[str, Any]]) -> None:
        """Refuse to add to participants who played under another design than that of their condition now."""
        remedy = "put that back, or give the command another --out"
        for person in self.people.values():
            if (design := designs.get(condition := person.visit["condition"])) is None:
                raise BadInput(
                    f"{self.folder} has participants of the condition {condition!r}, which is gone; {remedy}"
                )
            if moved := [key for key in {**design, **person.design} if person.design.get(key) != design.get(key)]:
                raise BadInput(f"{self.folder} has participants who began with another {moved[0]}; {remedy}")

    def find(self, name: str) -> Participant | None:
        """Find the participant with an id, or else with one that differs from it only in case or width."""
        return self.people.get(name) or self.people.get(self._alike.get(likenessOf(name), ""))

    def add(self, name: str, design: Mapping[str, Any], visit: Mapping[str, Any]) -> Participant:
        """List a new participant, who is then yet to be saved."""
        self._alike[likenessOf(name)] = name
        return self.people.setdefault(name, Participant(self.folder / folderNameOf(name), name, design, visit))

    def keep(self, number: int, copies: Sequence[tuple[Participant, Trajectories]]) -> None:
        """Save a trial for each person who played it. After a kill, `finishInterrupted` gives it to all or to none."""
        journal = self.folder / SAVING / f"{secrets.token_hex(8)}.npz"
        if len(copies) > 1:
            saveTrajectories(replace(copies[0][1], person={"each": [own.person for _, own in copies]}), journal)
        for person, own in copies:
            saveTrajectories(own, person.trialPath(number))
            person.played = person.played | {number}
        with writing(journal):
            journal.unlink(missing_ok=True)

    def finishInterrupted(self) -> None:
        """Complete the saving and the erasing that a killed server had begun."""
        for journal in self.folder.glob(f"{SAVING}/[!.]*.npz"):
            trial = loadTrajectories(journal)
            for about in (trial.person or {})["each"]:
                if (person := self.people.get(about["id"])) and about["trial"] - 1 not in person.played:
                    self.keep(about["trial"] - 1, [(person, replace(trial, person=about))])
                    person.writeTable()
        with writing(self.folder):
            for name in filter(lambda name: (self.folder / name).exists(), (SAVING, ERASING)):
                shutil.rmtree(self.folder / name)

    def erase(self, person: Participant) -> None:
        """Delete all of a participant who withdraws. What stays is that somebody did, and after how many trials."""
        name, self.people = secrets.token_hex(8), {key: own for key, own in self.people.items() if own is not person}
        with writing(person.folder):
            (self.folder / ERASING).mkdir(exist_ok=True)
            shutil.rmtree(person.folder.rename(self.folder / ERASING / name))
        left = {"condition": person.visit["condition"], "trials": len(person.played)}
        writeJson(self.folder / WITHDRAWN / f"{name}.json", "withdrawal", left)

    def withdrawals(self) -> list[dict[str, Any]]:
        return [readJson(file, "withdrawal") for file in sorted(self.folder.glob(f"{WITHDRAWN}/[!.]*.json"))]
