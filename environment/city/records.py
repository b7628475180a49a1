"""Reading the trip records of New York's Taxi and Limousine Commission (TLC) from CSV or Parquet."""

from __future__ import annotations

import re
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rlcompose.contracts import Array
from rlcompose.environment.userFiles import asNumbers, readTable
from rlcompose.errors import BadInput, importExtra, reading

if TYPE_CHECKING:
    import pandas as pd

DAY = 86_400
COLUMNS = {
    "pickupdatetime": "tpep_pickup_datetime",
    "dropoffdatetime": "tpep_dropoff_datetime",
    "pulocationid": "PULocationID",
    "dolocationid": "DOLocationID",
    "fareamount": "fare_amount",
}
_CLOCK = r"\d{1,2}:\d\d"
_SPREADSHEET_DAYS = 25_569
"""From the day at which spreadsheets start to count, to 1970."""


class Records(NamedTuple):
    """An entry for each row of a file; NaN where a cell is empty or unreadable. Times are seconds on the wall clock."""

    pickup: Array
    dropoff: Array
    origin: Array
    destination: Array
    fare: Array


def _roleOf(name: str) -> str:
    return re.sub(r"^[tl]pep|[^a-z]", "", name.lower())


def _readColumns(path: Path) -> pd.DataFrame:
    with reading(path), path.open("rb") as file:
        isParquet = file.read(4) == b"PAR1"

    def isNeeded(name: str) -> bool:
        return _roleOf(name) in COLUMNS

    if not isParquet:
        return readTable(path, lambda names: sum(map(isNeeded, names)) > 1, isNeeded, ", ".join(COLUMNS.values()))
    parquet, arrow = importExtra("pyarrow.parquet", "parquet"), importExtra("pyarrow", "parquet")
    try:
        with parquet.ParquetFile(path) as file:
            return file.read(list(filter(isNeeded, file.schema_arrow.names))).to_pandas(ignore_metadata=True)
    except (arrow.ArrowException, OSError) as error:
        raise BadInput(f"{path} is a damaged Parquet file: {error}") from error


def _inSeconds(moments: pd.Series) -> Array:
    return (moments.dt.tz_localize(None).to_numpy("datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _readDates(texts: pd.Series, counts: Array) -> tuple[Array, str]:
    """Read distinct dates, and say how, if they could be read both with the day first and with the month first."""
    import pandas as pd

    parts = texts.str.extract(r"^(\d{1,2})[./-] ?(\d{1,2})[./-] ?(\d{4}|\d\d)$").astype(float)
    hasYear = parts[0].isna() & texts.str.contains(r"\d{4}|\d\W+[A-Za-z]+\W+\d")
    plain = _inSeconds(pd.to_datetime(texts.where(hasYear), format="mixed", errors="coerce", utc=True))
    readings = {}
    for name, (month, day) in {"month first": (0, 1), "day first": (1, 0)}.items():
        fields = {"year": parts[2].mask(parts[2] < 100, parts[2] + 2000), "month": parts[month], "day": parts[day]}
        readings[name] = np.fmax(plain, _inSeconds(pd.to_datetime(pd.DataFrame(fields), errors="coerce")))

    def oddness(name: str) -> tuple[float, float]:
        known = np.isfinite(dates := readings[name])
        middle = np.average(dates[known], weights=counts[known]) if known.any() else 0
        return counts[~known].sum(), counts[known] @ np.abs(dates[known] - middle)

    best, other = sorted(readings, key=oddness)
    isUnclear = oddness(best)[0] == oddness(other)[0] and not np.array_equal(readings[best], readings[other], True)
    return readings[best], f"its dates are read {best}, which puts them closest together" if isUnclear else ""


def _readClocks(texts: pd.Series) -> Array:
    pattern = (
        r"(?i)^(\d{1,2}):([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)?\s*(?:([ap])\.?m\.?)?\s*(?:Z|UTC|[+-]\d\d:?(?:\d\d)?)?$"
    )
    parts = texts.str.extract(pattern)
    hours, minutes, seconds = (parts[column].astype(float) for column in range(3))
    hours = hours.mask(parts[3].notna(), hours % 12 + 12 * parts[3].isin(["p", "P"]))
    return (3600 * hours.where(hours < 24) + 60 * minutes + seconds.fillna(0)).to_numpy()


def _readMoments(column: pd.Series) -> tuple[Array, str]:
    """Read dates with times of day. Each distinct date and each distinct time is parsed once."""
    import pandas as pd

    if pd.api.types.is_datetime64_any_dtype(column):
        return _inSeconds(column), ""
    texts = column.astype(str).fillna("")
    if not texts.str.contains(":", regex=False).any():
        days = _readNumbers(column) - _SPREADSHEET_DAYS
        return np.where((days > 0) & (days < 50_000), np.round(DAY * days), np.nan), ""
    dateCodes, dates = pd.factorize(texts.str.replace(rf"[ T,]+{_CLOCK}.*", "", regex=True))
    clockCodes, clocks = pd.factorize(texts.str.replace(rf"^.*?[ T,]({_CLOCK})", r"\1", regex=True))
    midnights, note = _readDates(pd.Series(dates, dtype=str), np.bincount(dateCodes))
    return midnights[dateCodes] + _readClocks(pd.Series(clocks, dtype=str))[clockCodes], note


def _readNumbers(column: pd.Series) -> Array:
    import pandas as pd

    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    texts = column.astype(str).fillna("").str.replace(r"\s*(?:[$€£]|USD)\s*", "", regex=True)
    return asNumbers(texts, lenient=True, small=True).to_numpy()


def readRecords(path: str | Path) -> tuple[Records, str]:
    """Read every row, and say how if that was unclear. Yellow cabs' `tpep_` and green ones' `lpep_` may be mixed."""
    import pandas as pd

    table = _readColumns(Path(path))
    names = {role: [name for name in table.columns if _roleOf(name) == role] for role in COLUMNS}
    if missing := [usual for role, usual in COLUMNS.items() if not names[role]]:
        raise BadInput(f"{path} has no column {missing[0]}; trip records need {', '.join(COLUMNS.values())}")
    if table.empty:
        raise BadInput(f"{path} has no rows")
    timed = names["pickupdatetime"] + names["dropoffdatetime"]
    moments, note = _readMoments(pd.concat([table[name] for name in timed], ignore_index=True))  # all in one way
    read, fields = dict(zip(timed, np.split(moments, len(timed)), strict=True)), []
    for own in names.values():
        fields.append(reduce(np.fmax, (read[name] if name in read else _readNumbers(table[name]) for name in own)))
        if np.isnan(fields[-1]).all():
            kind = "a date with a time of day" if own[0] in read else "a number"
            raise BadInput(f"{path}: no {own[0]} is {kind}; the first is {str(table[own[0]].iloc[0])[:40]!r}")
    return Records(*fields), note
