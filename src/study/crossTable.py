"""The results of cross-play: as numbers, as text and as `crossPlay.csv`."""

import csv
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.contracts import Array
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.loop.summaries import meanOf
from rlcompose.storage.files import PathLike, writeText
from rlcompose.storage.text import alignColumns, asCsv

SCRIPTED = " (scripted)"
"""Ends the name of a side that follows a script."""


@dataclass(frozen=True)
class CrossTable:
    """Each measure's mean over episodes as (rows, columns); NaN where it is not defined."""

    teams: tuple[str, str]
    """The names of the rows' team and of the columns'."""
    rowSides: Sequence[str]
    columnSides: Sequence[str]
    measures: Mapping[str, Array]

    def againstPool(self) -> dict[str, dict[str, float | None]]:
        """Give each run's measures as the mean over all runs' columns, its own included."""
        pool = [not name.endswith(SCRIPTED) for name in self.columnSides]
        return {
            name: {measure: meanOf(values[row, pool]) for measure, values in self.measures.items()}
            for row, name in enumerate(self.rowSides)
            if not name.endswith(SCRIPTED)
        }

    def rows(self) -> list[dict[str, Any]]:
        """Give a row for each pairing, with None where a measure is not defined."""
        return [
            {self.teams[0]: down, self.teams[1]: across}
            | {measure: meanOf(values[row, [column]]) for measure, values in self.measures.items()}
            for row, down in enumerate(self.rowSides)
            for column, across in enumerate(self.columnSides)
        ]


def formatTable(table: CrossTable, measure: str) -> str:
    """Lay one measure out as text. A run's column goes by the number of its row."""
    numbers = {name: f"#{number}" for number, name in enumerate(table.rowSides, 1) if not name.endswith(SCRIPTED)}
    pool = table.againstPool()
    corner = f"{measure}: {table.teams[0]} down, {table.teams[1]} across"
    rows = [[corner, *(numbers.get(name, name) for name in table.columnSides), "pool"]]
    rows[0] = [cell.removesuffix(SCRIPTED) for cell in rows[0]]
    for name, values in zip(table.rowSides, table.measures[measure], strict=True):
        cells = np.array([*values, pool.get(name, {}).get(measure)], float)
        rows.append([f"{numbers.get(name, ''):3} {name}", *("-" if np.isnan(x) else f"{x:.2f}" for x in cells)])
    return alignColumns(rows)


def writeTable(table: CrossTable, path: PathLike) -> None:
    """Write a tidy CSV. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    rows = table.rows()
    writeText(path, asCsv([rows[0], *(row.values() for row in rows)]))


def readTable(path: PathLike) -> CrossTable:
    """Read what `writeTable` stored."""
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            header, *rows = ([cell.removeprefix("'") for cell in row] for row in csv.reader(file) if row)
        if len(header) < 3 or len(set(header)) < len(header) or {len(row) for row in rows} != {len(header)}:
            raise ValueError("it needs columns for two teams and a measure, and a cell for each in every row")
        down, across = ({name: at for at, name in enumerate(dict.fromkeys(row[i] for row in rows))} for i in (0, 1))
        values = np.full((len(header) - 2, len(down), len(across)), np.nan)
        for row in rows:
            values[:, down[row[0]], across[row[1]]] = [float(cell or math.nan) for cell in row[2:]]
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, csv.Error) as error:
        raise DamagedFile(f"{path} is damaged: {error}") from error
    return CrossTable((header[0], header[1]), list(down), list(across), dict(zip(header[2:], values, strict=True)))
