"""Read a run's metrics.csv, and the closing figures in its summary."""

import csv
import io
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.contracts import Array
from rlcompose.errors import DamagedFile, reading
from rlcompose.storage.files import PathLike, readJson

CLOCKS = ("episode", "steps", "seconds")


def _readRows(path: Path) -> list[tuple[int, list[str]]]:
    with reading(path):
        data = path.read_bytes()
    try:
        table = csv.reader(io.StringIO(data.decode(json.detect_encoding(data)), newline=""), skipinitialspace=True)
        return [(table.line_num, [cell.strip() for cell in row]) for row in table if "".join(row).strip()]
    except (UnicodeDecodeError, csv.Error) as error:
        raise DamagedFile(f"{path} is not a table in UTF-8: {error}") from error


def _readNumber(cell: str, where: str) -> float:
    try:
        return float(cell or math.nan)
    except ValueError:
        raise DamagedFile(f"{where} is {cell[:40]!r}, not a number") from None


def readMetrics(run: PathLike) -> dict[str, Array]:
    """Give the numeric columns of a metrics.csv, named by itself or by its run folder. Blank cells are NaN."""
    path = Path(run, "metrics.csv") if Path(run).is_dir() else Path(run)
    rows = _readRows(path)
    if not rows or "episode" not in rows[0][1]:
        raise DamagedFile(f"{path} must start with a header of names between commas, one of which is episode")
    header = rows.pop(0)[1]
    if len(set(header) - {""}) != sum(map(bool, header)):
        raise DamagedFile(f"{path} has two columns of the same name")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise DamagedFile(f"{path}, line {line}: more cells than the header has names")
    columns = {}
    for index, name in enumerate(header):
        byLine = {line: cells[index] if index < len(cells) else "" for line, cells in rows}
        if name == "episode" or (name and any(map(str.isdigit, "".join(byLine.values())))):
            columns[name] = np.array([_readNumber(cell, f"{path}, line {at}: {name}") for at, cell in byLine.items()])
    return columns


def readClosing(run: PathLike, summary: Mapping[str, Any] | None = None) -> dict[str, float]:
    """Give the closing evaluation by `<matchup>.<measure>`, or nothing for a run that has not finished."""
    path = Path(run).with_name("summary.json") if Path(run).name == "metrics.csv" else Path(run, "summary.json")
    if summary is None and not path.is_file():
        return {}
    try:
        evaluation = (readJson(path, "summary") if summary is None else summary)["evaluation"]
        levels = {f"{matchup}.{name}": level for matchup, own in evaluation.items() for name, level in own.items()}
        return {column: level for column, level in levels.items() if level is not None and math.isfinite(level)}
    except (KeyError, AttributeError, TypeError, OverflowError):
        raise DamagedFile(f"the summary of {run} needs an evaluation of matchup → measure → number") from None
