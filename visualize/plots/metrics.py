"""Read a run's metrics.csv, and the baselines in its summary."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlcompose.contracts import Array
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.loop.budget import Budget
from rlcompose.loop.legend import Legend
from rlcompose.run.stored import readCondition
from rlcompose.storage.files import PathLike, readJson
from rlcompose.storage.tables import numbersIn, readCsv

CLOCKS = {"episodes": "episode", "steps": "steps", "seconds": "seconds"}
"""The column of each unit that curves can be drawn against."""


def readMetrics(run: PathLike) -> dict[str, Array]:
    """Give the numeric columns of a metrics.csv, named by itself or by its run folder. Blank cells are NaN."""
    path = Path(run, "metrics.csv") if Path(run).is_dir() else Path(run)
    table = readCsv(path)
    if "episode" not in table:
        raise DamagedFile(f"{path} must start with a header of names between commas, one of which is episode")
    names = (name for name in table if name == "episode" or (name and table[name].str.contains(r"\d|^-?inf$").any()))
    return {name: numbersIn(table[name], path) for name in names}


def readUnit(run: PathLike) -> str:
    """Tell whether a run, named as for `readMetrics`, counts in episodes or in steps."""
    folder = Path(run) if Path(run).is_dir() else Path(run).parent
    with suppress(BadInput):  # a metrics.csv can be drawn by itself
        return Budget.of(readCondition(folder)["settings"]).unit
    return Budget().unit


def _summaryPath(run: PathLike) -> Path:
    return Path(run).with_name("summary.json") if Path(run).name == "metrics.csv" else Path(run, "summary.json")


def readLegend(run: PathLike, summary: Mapping[str, Any] | None = None) -> Legend:
    """Give what a finished run's scores mean."""
    if summary is None and _summaryPath(run).is_file():
        summary = readJson(_summaryPath(run), "summary")
    return Legend.ofSummary(summary) if summary else Legend()


def readYardsticks(run: PathLike, summary: Mapping[str, Any] | None = None) -> tuple[dict[str, float], int | None]:
    """Give a finished run's baselines by `<matchup>.<measure>`, and the episode since which its curves share theirs.

    Where a summary has no `validation`, they are the final evaluation's, which no curve shares.
    """
    path = _summaryPath(run)
    if summary is None and not path.is_file():
        return {}, None
    summary = readJson(path, "summary") if summary is None else summary
    try:
        source = summary.get("validation", summary)
        levels = {f"{key}.{name}": level for key, own in source["evaluation"].items() for name, level in own.items()}
        return {column: level + 0.0 for column, level in levels.items() if level is not None}, source.get("since")
    except (KeyError, AttributeError, TypeError, OverflowError):
        raise DamagedFile(f"the summary of {run} needs an evaluation of matchup → measure → number") from None
