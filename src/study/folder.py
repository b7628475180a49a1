"""A study's folder: `study.json`, the lock that shards share, and how each run stands."""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from rlcompose.errors import BadInput, DamagedFile
from rlcompose.loop.budget import Budget
from rlcompose.run.result import Result, readResult
from rlcompose.run.stored import readCondition
from rlcompose.storage.files import PathLike, readJson, staysInside
from rlcompose.storage.locks import locked

TETHER = "RLCOMPOSE_TETHER"
"""The environment variable that a sweep sets for its runs."""


def logPath(studyFolder: Path, name: str) -> Path:
    """Name the file that holds all that a run has printed."""
    return studyFolder / "logs" / f"{Path(name).name}.log"


def errorPath(log: Path) -> Path:
    """Name the file, beside a run's log, that says why its last attempt failed."""
    return log.with_suffix(".error")


def lockedStudy(studyFolder: Path) -> AbstractContextManager[None]:
    """Make the folder, and wait for the turn to write the files that shards share."""
    return locked(studyFolder / ".lock", wait=True)


@contextmanager
def sweeping(studyFolder: Path, design: str) -> Iterator[None]:
    """Be one of a folder's live sweeps, or refuse if one of those has another digest for its `design`."""
    own = studyFolder / f".sweep-{design}-{uuid.uuid4().hex}"
    with ExitStack() as hold:
        with lockedStudy(studyFolder):
            for other in studyFolder.glob(".sweep-*"):
                try:
                    with locked(other):
                        pass
                    _removeIfFree(other)
                except BadInput:
                    if not other.name.startswith(f".sweep-{design}-"):
                        raise BadInput(
                            f"a sweep with other settings, seeds or files is running in {studyFolder}. "
                            "Give all shards the same, or wait for it, or choose another --out"
                        ) from None
            hold.callback(_removeIfFree, own)
            hold.enter_context(locked(own))
        yield


def _removeIfFree(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def isStudy(folder: Path) -> bool:
    """Tell whether a folder holds a study."""
    return (folder / "study.json").is_file()


def readStudy(studyFolder: PathLike) -> dict[str, Any]:
    """Read `study.json`: `script`, `factors`, `seeds`, and `runs`, each with its `name`, `seed` and `factors`."""
    path = Path(studyFolder, "study.json")
    if not path.is_file():
        raise BadInput(f"{studyFolder} is not a study's folder: it has no study.json")
    remedy = "Delete it and repeat the sweep, which finds its runs again"
    try:
        study = readJson(path, "study")
    except DamagedFile as error:
        raise DamagedFile(f"{error}. {remedy}") from None
    try:
        isWhole = all(
            staysInside(run["name"]) and "seed" in run and run["factors"].keys() == set(study["factors"])
            for run in study["runs"]
        ) and all(staysInside(name) for made in study.get("derived", ()) for name in made["files"])
    except (KeyError, TypeError, AttributeError):
        isWhole = False
    if not (isWhole and study["runs"] and study.keys() >= {"script", "seeds"}):
        raise DamagedFile(f"{path} is damaged: it does not list runs within its folder, each with its seed. {remedy}")
    return study


class Standing(NamedTuple):
    """A run as `study.json` lists it, with its finished result, or else the `fault` for which that cannot be used."""

    run: Mapping[str, Any]
    result: Result | None
    fault: str = ""

    @property
    def isDone(self) -> bool:
        """Whether the result is as long as the study now asks."""
        return self.result is not None and Budget.of(self.run).isMetBy(self.result.summary)


@contextmanager
def namingRemedy(run: Path) -> Iterator[None]:
    """Say what to do about a run that cannot tell what it is."""
    try:
        yield
    except DamagedFile as error:
        raise DamagedFile(f"{error}. Put back a copy, or move {run} away, and the sweep trains it again") from None


def _checkCondition(folder: Path, asked: Mapping[str, Any]) -> None:
    if asked and (folder / "condition.json").exists():
        with namingRemedy(folder):
            stored = readCondition(folder)["settings"]
        if key := next((key for key in asked if stored.get(key, asked[key]) != asked[key]), None):
            difference = f"{key}: {json.dumps(stored[key])} there, {json.dumps(asked[key])} in the study"
            raise BadInput(f"{folder} holds a run of another condition ({difference}). Move it away, and sweep again")


def readStandings(studyFolder: Path, study: Mapping[str, Any]) -> list[Standing]:
    """Look at each run's folder."""

    def standing(run: Mapping[str, Any]) -> Standing:
        try:
            _checkCondition(studyFolder / run["name"], study.get("settings", {}) | run.get("settings", {}))
            return Standing(run, readResult(studyFolder / run["name"]))
        except BadInput as fault:
            return Standing(run, None, str(fault))

    return [standing(run) for run in study["runs"]]
