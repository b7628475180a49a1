"""A study's table of results, and keeping it and all else in the folder true of the runs."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlcompose.errors import BadInput, RunFailed
from rlcompose.process.console import say
from rlcompose.storage.files import PathLike, writeJson, writeText
from rlcompose.storage.tables import asCsv
from rlcompose.study.crossTable import CrossTable
from rlcompose.study.derived import POOL, readPool, setOutdatedAside, sourcesOf, stamp
from rlcompose.study.folder import TETHER, Standing, errorPath, isStudy, lockedStudy, logPath, readStandings, readStudy
from rlcompose.study.parts import PART, joinResults, readParts
from rlcompose.study.validation import VALIDATED_AT, readValidation

if TYPE_CHECKING:
    import pandas

__all__ = ["loadResults"]

ARM = "arm"
"""The first factor of a study that has arms."""
TOTALS = ("episodes", "steps", "seconds", "stepsPerSecond")
OWN_COLUMNS = ("run", "seed", "status", "error", *TOTALS, VALIDATED_AT)
SOUNDNESS = ("updates", "exact")
"""Blank for a summary of version 1. Beside a factor of its name, such a column is `summary.NAME`."""


def flat(value: Any) -> Any:
    """Write a list or a table as JSON, and leave any other value as it is."""
    isNested = isinstance(value, list | dict)
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False) if isNested else value


def asCell(value: Any) -> Any:
    """Write a truth value in capitals, since R's read.csv takes True and true for text."""
    return str(value).upper() if isinstance(value, bool) else value


def _outcome(folder: Path, standing: Standing) -> dict[str, Any]:
    summary = standing.result.summary if standing.result and standing.isDone else {}
    error, failure = standing.fault, errorPath(logPath(folder, standing.run["name"]))
    if not (summary or error) and failure.exists():
        error = failure.read_text("utf-8", "replace").strip()
    outcome = {"status": "done" if summary else "failed" if error else "pending", "error": error}
    for key in (*TOTALS, *summary.keys() & {"maxSteps"}, *SOUNDNESS):
        outcome[f"summary.{key}" if key in standing.run["factors"] else key] = summary.get(key)  # type: ignore[assignment]
    scores = summary.get("evaluation", {})
    return outcome | {f"{matchup}.{name}": value for matchup in scores for name, value in scores[matchup].items()}


def _rows(folder: Path, study: Mapping[str, Any], standings: Sequence[Standing]) -> list[dict[str, Any]]:
    pool, rows = (readPool(folder, study, standings) or {"runs": {}})["runs"], []
    for standing in standings:
        run = standing.run
        against = pool.get(Path(run["name"]).name, {}) if standing.isDone else {}
        factors = {key: flat(run["factors"][key]) for key in study["factors"]}
        rows.append({"run": run["name"], **factors, "seed": run["seed"], **_outcome(folder, standing)})
        rows[-1] |= {f"pool.{name}": value for name, value in against.items()}
        if standing.result and standing.isDone:
            rows[-1] |= readValidation(folder / run["name"], standing.result.summary)
    columns = dict.fromkeys(column for row in rows for column in row)
    return [columns | row for row in rows]


def writePool(studyFolder: Path, table: CrossTable, **how: Any) -> None:
    """Store each run's measures against the pool, the digest of their table, and how the cross-play was made."""
    runs = table.poolByRun(readStudy(studyFolder))
    writeJson(studyFolder / POOL, "pool", {"runs": runs, "table": table.digest, **how})


def loadResults(studyFolder: PathLike) -> "pandas.DataFrame":
    """Give the table of `results.csv` as the runs now stand. What a run has not measured is NaN."""
    import pandas  # late: a sweep does without it

    if parts := readParts(Path(studyFolder)):
        tables = [
            loadResults(Path(studyFolder, part)).assign(run=lambda own, part=part: f"{part}/" + own.run)
            for part in parts
        ]
        # Parts with unlike columns join into a fragmented table, which pandas warns of unless it is copied.
        return pandas.concat(tables, keys=list(parts), names=[PART]).copy().reset_index(PART).reset_index(drop=True)
    study = readStudy(folder := Path(studyFolder))
    factors, rows = study["factors"], _rows(folder, study, readStandings(folder, study))

    def column(name: str) -> "pandas.Series":
        values = [row[name] for row in rows]
        if name in factors or bool in map(type, values):
            return pandas.Series(values, dtype=object if len(set(map(type, values))) > 1 else None)
        return pandas.Series(values, dtype=float if None in values else None)

    return pandas.DataFrame({name: column(name) for name in rows[0]})


def refresh(studyFolder: Path) -> list[dict[str, Any]]:
    """Set aside what no longer holds, write `results.csv`, and give its rows. Call it within `lockedStudy`."""
    study, path = readStudy(studyFolder), studyFolder / "results.csv"
    standings = readStandings(studyFolder, study)
    rows = _rows(studyFolder, study, standings)
    text = asCsv([rows[0], *(map(asCell, row.values()) for row in rows)])
    try:
        if not path.is_file() or path.read_bytes() != text.encode():
            writeText(path, text)
            if studyFolder.resolve().name in readParts(studyFolder.resolve().parent):
                joinResults(studyFolder.resolve().parent)
        setOutdatedAside(studyFolder, study, standings, isAll=False)
    except (RunFailed, OSError) as error:
        raise RunFailed(
            f"{error}, so it is out of date. If a spreadsheet has it open, close that and repeat the command"
        ) from error
    return rows


def refreshOrWarn(studyFolder: Path) -> None:
    """Refresh a study in passing: a file that cannot be replaced just now stops no work."""
    with lockedStudy(studyFolder):
        try:
            refresh(studyFolder)
        except (BadInput, RunFailed) as error:
            say(f"warning: {error}")


@contextmanager
def changingRun(run: Path) -> Iterator[None]:
    """Train in a run's folder, and then refresh the study that it lies in, unless its sweep does."""
    try:
        yield
    finally:
        if (runs := run.resolve().parent).name == "runs" and isStudy(runs.parent) and TETHER not in os.environ:
            refreshOrWarn(runs.parent)


@contextmanager
def deriving(studyFolder: Path, outputs: Iterable[Path]) -> Iterator[None]:
    """Make files or folders from a study, reading it within the block. Those that lie in it go when it changes."""
    study, home = readStudy(studyFolder), studyFolder.resolve()
    names = [path.relative_to(home).as_posix() for path in map(Path.resolve, outputs) if home in path.parents]
    if not names:
        yield
        return
    refreshOrWarn(studyFolder)
    with lockedStudy(studyFolder):
        sources = sourcesOf(readStandings(studyFolder, study))
        yield
        stamp(studyFolder, names, sources)
