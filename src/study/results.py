"""A study's folder: `study.json`, and the table of results that it and the runs' small files give."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from rlcompose.errors import BadInput, DamagedFile
from rlcompose.storage.files import PathLike, readJson, writeJson, writeText, writing
from rlcompose.storage.text import asCsv

if TYPE_CHECKING:
    import pandas

__all__ = ["loadResults"]

TOTALS = ("episodes", "steps", "seconds", "stepsPerSecond")
OWN_COLUMNS = ("run", "seed", "status", "error", *TOTALS)


def logPath(studyFolder: Path, name: str) -> Path:
    """Name the file that holds all that a run has printed."""
    return studyFolder / "logs" / f"{Path(name).name}.log"


def errorPath(log: Path) -> Path:
    """Name the file, beside a run's log, that says why its last attempt failed."""
    return log.with_suffix(".error")


def staysInside(name: str) -> bool:
    """Tell whether a stored path leads to something within its folder, on any system."""
    path = PureWindowsPath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts


@contextmanager
def lockedStudy(studyFolder: Path) -> Iterator[None]:
    """Make the folder, and wait for the turn to write the files that shards share."""
    import filelock  # late, to keep --help quick

    lock = filelock.FileLock(studyFolder / ".lock")
    with writing(studyFolder):
        studyFolder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def isStudy(folder: Path) -> bool:
    """Tell whether a folder holds a study."""
    return (folder / "study.json").is_file()


def readStudy(studyFolder: PathLike) -> dict[str, Any]:
    """Read `study.json`: `script`, `factors`, `seeds`, and `runs`, each with its `name`, `seed` and `factors`."""
    path = Path(studyFolder, "study.json")
    if not path.is_file():
        raise BadInput(f"{studyFolder} is not a study's folder: it has no study.json")
    study = readJson(path, "study")
    try:
        isWhole = all(
            staysInside(run["name"]) and "seed" in run and run["factors"].keys() == set(study["factors"])
            for run in study["runs"]
        )
    except (KeyError, TypeError, AttributeError):
        isWhole = False
    if not (isWhole and study["runs"] and study.keys() >= {"script", "seeds"}):
        raise DamagedFile(f"{path} is damaged: it does not list runs within its folder, each with its factors and seed")
    return study


def _outcome(studyFolder: Path, run: Mapping[str, Any]) -> dict[str, Any]:
    path, failure = studyFolder / run["name"] / "summary.json", errorPath(logPath(studyFolder, run["name"]))
    blank = dict.fromkeys(TOTALS)
    try:
        summary = readJson(path, "summary")
    except DamagedFile as error:
        return {"status": "failed", "error": str(error), **blank}
    except BadInput:
        if path.exists():
            raise
    else:
        if summary["episodes"] >= run.get("maxEpisode", 0):
            scores = summary["evaluation"]
            measures = {f"{matchup}.{name}": value for matchup in scores for name, value in scores[matchup].items()}
            return {"status": "done", "error": "", **{key: summary[key] for key in TOTALS}, **measures}
    try:
        return {"status": "failed", "error": failure.read_text("utf-8", "replace").strip(), **blank}
    except FileNotFoundError:
        return {"status": "pending", "error": "", **blank}


def _stepsByRun(rows: Sequence[Mapping[str, Any]]) -> dict[str, int]:
    return {Path(row["run"]).name: row["steps"] for row in rows}


def writePool(studyFolder: Path, rows: Sequence[Mapping[str, Any]], measures: Mapping[str, Any]) -> None:
    """Store each run's measures against the pool, and its steps, so that they go stale when a run trains on."""
    writeJson(studyFolder / "pool.json", "pool", {"runs": measures, "steps": _stepsByRun(rows)})


def readPool(studyFolder: Path, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any] | None:
    """Give each run's measures against the pool, if that was made of exactly these runs as they now stand."""
    path = studyFolder / "pool.json"
    if not path.exists() or any(row["status"] != "done" for row in rows):
        return None
    pool = readJson(path, "pool")
    return pool["runs"] if pool.get("steps") == _stepsByRun(rows) else None


def readRows(studyFolder: Path) -> list[dict[str, Any]]:
    """Give a row for each run, all with the same columns."""

    def flat(value: Any) -> Any:
        isNested = isinstance(value, list | dict)
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False) if isNested else value

    study = readStudy(studyFolder)
    rows = [
        {"run": run["name"], **{key: flat(run["factors"][key]) for key in study["factors"]}, "seed": run["seed"]}
        | _outcome(studyFolder, run)
        for run in study["runs"]
    ]
    if pool := readPool(studyFolder, rows):
        rows = [row | {f"pool.{name}": value for name, value in pool[Path(row["run"]).name].items()} for row in rows]
    columns = dict.fromkeys(column for row in rows for column in row)
    return [columns | row for row in rows]


def loadResults(studyFolder: PathLike) -> "pandas.DataFrame":
    """Give the table of `results.csv` as the runs now stand. What a run has not measured is NaN."""
    import pandas  # late: a sweep does without it

    factors, rows = readStudy(studyFolder)["factors"], readRows(Path(studyFolder))

    def column(name: str) -> "pandas.Series":
        values = [row[name] for row in rows]
        if name in factors:
            return pandas.Series(values, dtype=object if len(set(map(type, values))) > 1 else None)
        return pandas.Series(values, dtype=float if None in values else None)

    return pandas.DataFrame({name: column(name) for name in rows[0]})


def writeResults(studyFolder: Path) -> list[dict[str, Any]]:
    """Write `results.csv`, and give its rows. Call it within `lockedStudy`."""

    def cell(value: Any) -> Any:
        return str(value).upper() if isinstance(value, bool) else value  # R's read.csv takes True and true for text

    rows = readRows(studyFolder)
    writeText(studyFolder / "results.csv", asCsv([rows[0], *(map(cell, row.values()) for row in rows)]))
    return rows
