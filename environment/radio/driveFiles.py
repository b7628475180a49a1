"""Read a drive test from a CSV: wide, with a column for each cell, or long, with a row for each time and cell."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rlcompose.environment.radio.drive import Drive
from rlcompose.environment.radio.driveColumns import (
    CELL,
    cellNames,
    findColumn,
    isHeader,
    positionsOf,
    secondsOf,
    signalColumns,
    withoutUnitsRow,
)
from rlcompose.environment.radio.link import GAP, rateOf
from rlcompose.environment.userFiles import GAPS, asNumbers, readTable
from rlcompose.errors import BadInput

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 64
RANGES = {"rsrp": (-170, -20), "snr": (-60, 80)}
RSRP_BELOW = -50
"""Values whose unit nothing names are RSRP if their median is below this."""


def _inNaturalOrder(names: Iterable[str]) -> list[str]:
    def key(name: str) -> list[str]:
        return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.lower())]

    return sorted(names, key=key)


def _snrDb(table: pd.DataFrame, columns: Sequence[str], signal: str | None, noiseDbm: float | None) -> pd.DataFrame:
    import pandas as pd

    path, levels = table.attrs["path"], pd.concat([asNumbers(table[name], small=True) for name in columns], axis=1)
    if not levels.notna().any(axis=None):
        raise BadInput(f"{path} has no measurement in {', '.join(columns)[:200]}")
    signal = signal or ("rsrp" if np.nanmedian(levels) < RSRP_BELOW else "snr")
    low, high = RANGES[signal]
    if len(wrong := np.argwhere((levels < low) | (levels > high))):
        line, name = levels.index[wrong[0][0]], columns[wrong[0][1]]
        raise BadInput(
            f"{path}, line {line}: {name} is {table[name][line]}, and an {signal.upper()} lies from {low} to {high}. "
            "Leave a gap empty or write -; if the column is no cell's, name the cells with cells=..."
        )
    if signal == "snr" and noiseDbm is not None:
        raise BadInput(f"noiseDbm would do nothing for {path}, which holds SNR")
    return levels if signal == "snr" else levels - (-125 if noiseDbm is None else noiseDbm)


def _checkCells(path: str, found: Sequence[str], wanted: Sequence[str]) -> None:
    if missing := [name for name in wanted if name not in found]:
        raise BadInput(f"{path} has no cell {missing[0]!r}; it has {', '.join(found)[:300]}")
    if not 2 <= len(wanted) <= MAX_CELLS:
        remedy = f"name from 2 to {MAX_CELLS} with cells=..."
        raise BadInput(f"{path} gives {len(wanted)} cells ({', '.join(wanted)[:200]}); {remedy}")


def _byTimeAndCell(
    table: pd.DataFrame, times: pd.Series, cells: Sequence[str], signal: str | None, noiseDbm: float | None
) -> pd.DataFrame:
    """Give the SNR in dB at each distinct time. Repeated measurements are averaged."""
    path, cellColumn = table.attrs["path"], findColumn(table, CELL)
    columns, signal = signalColumns(table, signal, () if cellColumn else cells)
    if cellColumn is None or len(columns) > 1:
        wanted = list(cells) or _inNaturalOrder(columns)
        _checkCells(path, list(table) if cells else wanted, wanted)
        return _snrDb(table, wanted, signal, noiseDbm).groupby(times).mean()
    if not columns:
        raise BadInput(f"{path} has a column of cells, {cellColumn}, and none of RSRP or SNR")
    names, levels = cellNames(table[cellColumn]), _snrDb(table, columns, signal, noiseDbm)
    isMeasured = levels[columns[0]].notna()
    if (isNameless := isMeasured & names.str.lower().isin(GAPS)).any():
        raise BadInput(f"{path}, line {isNameless.idxmax()}: a measurement has no {cellColumn}")
    found = _inNaturalOrder(names[isMeasured].unique())
    _checkCells(path, found, wanted := list(cells) or found)
    isKept = isMeasured & names.isin(wanted)
    return levels[columns[0]][isKept].groupby([times[isKept], names[isKept]]).mean().unstack()[wanted]


@lru_cache(maxsize=4)
def _read(
    path: str,
    version: object,
    cells: tuple[str, ...],
    signal: str | None,
    noiseDbm: float | None,
    stepSeconds: float | None,
    testShare: float,
) -> Drive:
    table = withoutUnitsRow(readTable(path, isHeader, needs="a time, and two cells or a cell and a value"))
    times = secondsOf(table)
    times = np.floor(times / stepSeconds + 1e-4) * stepSeconds if stepSeconds else times
    levels = _byTimeAndCell(table, times, cells, signal, noiseDbm).dropna(how="all")
    if len(levels) < 2:
        raise BadInput(f"{path} has measurements at fewer than two times")
    if (levels.count(axis=1) > 1).mean() < 0.1:
        raise BadInput(
            f"in {path}, nine times in ten have only one cell, which leaves nothing to choose. "
            "If each cell is logged at a time of its own, set stepSeconds to gather them"
        )
    rates = np.nan_to_num(rateOf(levels.to_numpy()), nan=GAP)
    return Drive(tuple(levels), levels.index.to_numpy(float), rates, positionsOf(table, times, levels.index), testShare)


def readDrive(
    path: str | Path,
    *,
    cells: Sequence[str] = (),
    signal: str | None = None,
    noiseDbm: float | None = None,
    stepSeconds: float | None = None,
    testShare: float = 0.25,
) -> Drive:
    """Read a CSV of RSRP or SNR, once for as long as it stays the same. The keywords are `trainHandover`'s keys."""
    try:
        status = Path(path).stat()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    version = (status.st_ino, status.st_mtime_ns, status.st_size)
    return _read(str(path), version, tuple(cells), signal, noiseDbm, stepSeconds, testShare)
