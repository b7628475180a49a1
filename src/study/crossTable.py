"""The results of cross-play: as numbers, as text and as `crossPlay.csv`."""

import csv
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.contracts import Array
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.evaluation import meanOf
from rlcompose.files import PathLike, writeText
from rlcompose.text import alignColumns, asCsv

SCRIPTED = " (scripted)"
"""Ends the name of a side that follows a script."""


@dataclass(frozen=True)
class CrossTable:
    """Each measure's mean over episodes as (wolves, sheep); NaN where it is not defined."""

    wolves: Sequence[str]
    sheep: Sequence[str]
    measures: Mapping[str, Array]

    def againstPool(self) -> dict[str, dict[str, float | None]]:
        """Give each run's measures as the mean over all runs' sheep, its own included."""
        pool = [not name.endswith(SCRIPTED) for name in self.sheep]
        return {
            name: {measure: meanOf(values[row, pool]) for measure, values in self.measures.items()}
            for row, name in enumerate(self.wolves)
            if not name.endswith(SCRIPTED)
        }

    def rows(self) -> list[dict[str, Any]]:
        """Give a row for each pairing, with None where a measure is not defined."""
        return [
            {"wolves": wolves, "sheep": sheep}
            | {measure: meanOf(values[row, [column]]) for measure, values in self.measures.items()}
            for (row, wolves), (column, sheep) in itertools.product(enumerate(self.wolves), enumerate(self.sheep))
        ]


def formatTable(table: CrossTable, measure: str) -> str:
    """Lay one measure out as text. A run's column goes by the number of its row."""
    numbers = {name: f"#{number}" for number, name in enumerate(table.wolves, 1) if not name.endswith(SCRIPTED)}
    pool = table.againstPool()
    rows = [[f"{measure}: wolves down, sheep across", *(numbers.get(name, name) for name in table.sheep), "pool"]]
    rows[0] = [cell.removesuffix(SCRIPTED) for cell in rows[0]]
    for name, values in zip(table.wolves, table.measures[measure], strict=True):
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
        if header[:2] != ["wolves", "sheep"] or len(header) < 3 or {len(row) for row in rows} != {len(header)}:
            raise ValueError("it needs the columns wolves, sheep and a measure, and a cell for each in every row")
        wolves, sheep = ({name: at for at, name in enumerate(dict.fromkeys(row[i] for row in rows))} for i in (0, 1))
        values = np.full((len(header) - 2, len(wolves), len(sheep)), np.nan)
        for row in rows:
            values[:, wolves[row[0]], sheep[row[1]]] = [float(cell or math.nan) for cell in row[2:]]
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, csv.Error) as error:
        raise DamagedFile(f"{path} is damaged: {error}") from error
    return CrossTable(list(wolves), list(sheep), dict(zip(header[2:], values, strict=True)))
