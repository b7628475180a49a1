"""The results of cross-play: as numbers, as text and as `crossPlay.csv`."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from rlcompose.contracts import Array
from rlcompose.errors import DamagedFile
from rlcompose.loop.summaries import meanOf
from rlcompose.storage.files import PathLike, writeText
from rlcompose.storage.tables import alignColumns, asCsv, numbersIn, readCsv

SCRIPTED = " (scripted)"
"""Ends the name of a side that follows a script."""
PACK = " / "
"""Stands between a run's name and that of a further pack of it."""

Pool: TypeAlias = dict[str, dict[str, float | None]]


def _meanBy(weights: Array, values: Array) -> float | None:
    counts = (weights > 0) & ~np.isnan(values)
    return meanOf(values[counts] * weights[counts] / weights[counts].mean()) if counts.any() else None


@dataclass(frozen=True)
class CrossTable:
    """Each measure's mean over episodes as (rows, columns); NaN where it is not defined."""

    teams: tuple[str, str]
    """The names of the rows' side and of the columns'."""
    rowSides: Sequence[str]
    columnSides: Sequence[str]
    measures: Mapping[str, Array]

    @property
    def numbers(self) -> dict[str, str]:
        """The number of each learned row. A column of the same name goes by it."""
        return {name: f"#{number}" for number, name in enumerate(self.rowSides, 1) if not name.endswith(SCRIPTED)}

    @property
    def learnedShape(self) -> tuple[int, int]:
        """How many rows and columns are learned. The scripted ones follow them."""
        return len(self.numbers), sum(not name.endswith(SCRIPTED) for name in self.columnSides)

    @property
    def areStrangers(self) -> Array:
        """Whether each row and each column come from different runs, and so did not train together."""
        runs = ([side.partition(PACK)[0] for side in own] for own in (self.rowSides, self.columnSides))
        return np.not_equal.outer(*runs)

    @property
    def digest(self) -> str:
        """Text that changes with any name or figure of the table."""
        return hashlib.sha256(json.dumps(self.rows()).encode()).hexdigest()[:16]

    def againstPool(self, study: Mapping[str, Any] | None = None) -> Pool:
        """Give each learned row's measures as the mean over the learned columns of all other runs.

        In a `study`, the row's mean against its condition's other seeds stands in for its own partner. Otherwise a
        condition would meet fewer of its own opponents than the others do, and gain if those are strong.
        """
        factors = {Path(run["name"]).name: run["factors"] for run in (study["runs"] if study else ())}
        columns = [name.partition(PACK) for name in self.columnSides[: self.learnedShape[1]]]
        areStrangers, pool = self.areStrangers[:, : len(columns)], Pool()
        for row, name in enumerate(self.numbers):
            own, weights = factors.get(name.partition(PACK)[0]), areStrangers[row].astype(float)
            for pack in {pack for *_, pack in columns} if study else ():
                areKin = np.array([factors.get(run) == own and each == pack for run, _, each in columns])
                weights[areKin] *= areKin.sum() / max(weights[areKin].sum(), 1)
            pool[name] = {key: _meanBy(weights, values[row, : len(columns)]) for key, values in self.measures.items()}
        return pool

    def poolByRun(self, study: Mapping[str, Any] | None = None) -> Pool:
        """Give `againstPool` by run, with the measures of a further pack as PACK.MEASURE."""
        runs = Pool()
        for name, means in self.againstPool(study).items():
            run, _, pack = name.partition(PACK)
            runs.setdefault(run, {}).update({f"{pack}.{key}" if pack else key: mean for key, mean in means.items()})
        return runs

    def rows(self) -> list[dict[str, Any]]:
        """Give a row for each pairing, with None where a measure is not defined."""
        return [
            {self.teams[0]: down, self.teams[1]: across}
            | {measure: meanOf(values[row, [column]]) for measure, values in self.measures.items()}
            for row, down in enumerate(self.rowSides)
            for column, across in enumerate(self.columnSides)
        ]


def formatCell(value: float, decimals: int = 2) -> str:
    """Give so many decimals, or two figures of a value that those would hide."""
    return f"{value:.2g}" if 0 < abs(value) < 0.1 else f"{value:.{decimals}f}"


def formatTable(table: CrossTable, measure: str, pool: Pool | None = None) -> str:
    """Lay one measure out as text, with any `pool` as a last column. A run's column goes by the number of its row."""
    numbers = table.numbers
    corner = f"{measure}: {table.teams[0]} down, {table.teams[1]} across"
    rows = [[corner, *(numbers.get(name, name) for name in table.columnSides), *["pool"] * bool(pool)]]
    rows[0] = [cell.removesuffix(SCRIPTED) for cell in rows[0]]
    for name, values in zip(table.rowSides, table.measures[measure], strict=True):
        cells = np.array([*values, *([pool.get(name, {}).get(measure)] if pool else [])], float)
        rows.append([f"{numbers.get(name, ''):3} {name}", *("-" if np.isnan(x) else formatCell(x) for x in cells)])
    return alignColumns(rows)


def writeTable(table: CrossTable, path: PathLike) -> None:
    """Write a tidy CSV. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    rows = table.rows()
    writeText(path, asCsv([rows[0], *(row.values() for row in rows)]))


def readTable(path: PathLike) -> CrossTable:
    """Read what `writeTable` stored."""
    table = readCsv(path := Path(path))
    if len(table.columns) < 3 or table.empty:
        raise DamagedFile(
            f"{path} is damaged: it needs columns for two teams and a measure, and a row for each pairing"
        )
    (rows, down), (columns, across) = (table.iloc[:, side].factorize() for side in (0, 1))
    if not len(table) == len({*zip(rows, columns, strict=True)}) == len(down) * len(across):
        raise DamagedFile(f"{path} is damaged: it does not have one row for each pairing, and may have been cut short")
    measures = {name: np.full((len(down), len(across)), np.nan) for name in table.columns[2:]}
    for name, values in measures.items():
        values[rows, columns] = numbersIn(table[name], path)
    return CrossTable((table.columns[0], table.columns[1]), list(down), list(across), measures)
