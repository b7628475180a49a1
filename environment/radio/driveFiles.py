"""Read a drive test from a CSV: wide, with a column for each cell, or with rows that name the cells they measure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rlcompose.environment.radio.drive import Drive
from rlcompose.environment.radio.driveColumns import cellNames, isHeader, positionsOf, secondsOf, withoutUnitsRow
from rlcompose.environment.radio.driveLayouts import Slot, findLayout
from rlcompose.environment.radio.link import GAP, rateOf
from rlcompose.environment.userFiles import GAPS, asNumbers, readTable
from rlcompose.errors import BadInput, reading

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


def _measurements(table: pd.DataFrame, times: pd.Series, slots: Sequence[Slot], levels: pd.DataFrame) -> pd.DataFrame:
    """Give a row for each measurement. A cell's name that is used on several carriers becomes NAME@CARRIER."""
    import pandas as pd

    path, parts = table.attrs["path"], []
    for cell, level, carrier in slots:
        columns = {"time": times, "cell": table[cell], "carrier": table[carrier] if carrier else ""}
        parts.append(part := pd.DataFrame({**columns, "level": levels[level]}).dropna(subset="level"))
        if (isNameless := part["cell"].str.lower().isin(GAPS)).any():
            raise BadInput(f"{path}, line {isNameless.idxmax()}: a measurement has no {cell}")
    rows = pd.concat(parts)
    rows.attrs = table.attrs
    rows["cell"] = cellNames(rows["cell"])
    if any(slot.carrier for slot in slots):
        carriers = rows["carrier"].mask(rows["carrier"].str.lower().isin(GAPS), "")
        carriers = cellNames(carriers.str.replace(r"^(\d{1,3})\W(\d{3})$", r"\1\2", regex=True)).replace("", None)
        isShared = carriers.groupby(rows["cell"].to_numpy()).transform("nunique") > 1
        if len(unplaced := rows["cell"][isShared & carriers.isna()]):
            why = f"the cell {unplaced.iloc[0][:40]!r} is on several carriers; fill in the carrier of this row"
            raise BadInput(f"{path}, line {unplaced.index[0]}: {why}")
        rows["cell"] = np.where(isShared, rows["cell"] + "@" + carriers, rows["cell"])
    return rows


def _byTimeAndCell(
    table: pd.DataFrame, times: pd.Series, cells: Sequence[str], signal: str | None, noiseDbm: float | None
) -> pd.DataFrame:
    """Give the SNR in dB at each distinct time. Repeated measurements are averaged."""
    path, (slots, columns, signal) = table.attrs["path"], findLayout(table, times, cells, signal)
    if not slots:
        wanted = list(cells) or _inNaturalOrder(columns)
        _checkCells(path, list(table) if cells else wanted, wanted)
        return _snrDb(table, wanted, signal, noiseDbm).groupby(times).mean()
    rows = _measurements(table, times, slots, _snrDb(table, columns, signal, noiseDbm))
    found = _inNaturalOrder(rows["cell"].unique())
    _checkCells(path, found, wanted := list(cells) or found)
    return rows[rows["cell"].isin(wanted)].groupby(["time", "cell"])["level"].mean().unstack()[wanted]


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
    if signal not in (None, *RANGES):
        raise BadInput(f"signal={signal} must be {' or '.join(RANGES)}")
    if not 0 < testShare <= 1:
        raise BadInput(f"testShare={testShare:g} must be above 0 and at most 1")
    if stepSeconds is not None and not stepSeconds > 0:
        raise BadInput(f"stepSeconds={stepSeconds:g} must be above 0")
    with reading(path):
        status = Path(path).stat()
    version = (status.st_ino, status.st_mtime_ns, status.st_size)
    return _read(str(path), version, tuple(cells), signal, noiseDbm, stepSeconds, testShare)
