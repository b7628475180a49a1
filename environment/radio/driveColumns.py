"""Tell what each column of a drive test holds from its name, and read those of time and place."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rlcompose.contracts import Array
from rlcompose.environment.userFiles import asNumbers
from rlcompose.errors import BadInput

if TYPE_CHECKING:
    import pandas as pd

# Patterns for a name in lower case, without its unit in brackets and with nothing but its letters and digits.
TIME = r"(time|timestamp|datetime|t|seconds|elapsed|elapsedtime|utc)(s|sec|ms|utc)?"
CELL = r"(cell|station|pci|physcell|physicalcell|eci|nci)(id|name|identity)?"
DATE, LATITUDE, LONGITUDE, X, Y = "date", "lat(itude)?", "lon(g|gitude)?|lng", "xm?", "ym?"
OTHER = (
    r".*(rsrq|rssi|cqi|arfcn|serving).*|speed.*|alt(itude)?|height|heading|accuracy|band|index|id|no|notes?|comments?"
    r"|noise.*|interference.*|.*txpower.*|distance.*"
)
CARRIERS = (r".*arfcn.*", r"(dl)?(carrier|freq(uency)?|channel)(mhz)?", "band")
SIGNALS = {"rsrp": r"rsrp|dbm", "snr": r"si?nr|cinr"}

EARTH_METRES = 6_371_000
CLOCK = r"(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([AaPp][Mm])?"


def _isNamed(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.lower())))


def findColumn(names: Iterable[str], pattern: str) -> str | None:
    """Give the first name that fits a pattern."""
    return next((name for name in names if _isNamed(name, pattern)), None)


def isHeader(cells: list[str]) -> bool:
    """A header names a time and at least two things more."""
    return sum(map(bool, cells)) >= 3 and findColumn(cells, TIME) is not None


def withoutUnitsRow(table: pd.DataFrame) -> pd.DataFrame:
    """Drop a first row that holds units and no digit, and add a unit of time to its column's name."""
    if len(table) < 2 or re.search(r"\d", "".join(table.iloc[0])):
        return table
    time = findColumn(table, TIME)
    return table.iloc[1:].rename(columns={time: f"{time} ({table[time].iloc[0].strip('()[]')})"})


def cellNames(column: pd.Series) -> pd.Series:
    """Give a long table's cells. Two spellings of what looks like one name are refused."""
    names = column.str.normalize("NFKC").str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    distinct = names.drop_duplicates()
    if (isRespelt := distinct.str.lower().str.rstrip(".").duplicated()).any():
        line, name = next(iter(distinct[isRespelt].items()))
        raise BadInput(f"{column.attrs['path']}, line {line}: the cell {name[:40]!r} is spelt otherwise elsewhere")
    return names


def signalColumns(table: pd.DataFrame, signal: str | None, chosen: Sequence[str]) -> tuple[list[str], str | None]:
    """Give the columns of levels, and their kind if it is known: those named for a signal, or else all unknown ones."""
    known = "|".join([TIME, CELL, DATE, LATITUDE, LONGITUDE, X, Y, OTHER, *CARRIERS])
    names, signal = ofOneSignal(table, list(chosen) or [name for name in table if not _isNamed(name, known)], signal)
    return list(chosen) or names, signal


def ofOneSignal(table: pd.DataFrame, names: list[str], signal: str | None) -> tuple[list[str], str | None]:
    """Keep the columns that are named for the signal, if any is named for one, and give its kind."""
    byKind = {kind: [name for name in names if re.search(mark, name.lower())] for kind, mark in SIGNALS.items()}
    if not (kinds := [kind for kind in byKind if byKind[kind]]):
        return names, signal
    if signal is None and len(kinds) > 1:
        raise BadInput(f"{table.attrs['path']} has both RSRP and SNR; choose with signal=rsrp or signal=snr")
    if signal not in (None, *kinds):
        raise BadInput(f"signal={signal}, but the columns of {table.attrs['path']} are named for {kinds[0].upper()}")
    return byKind[signal or kinds[0]], signal or kinds[0]


def _datedSeconds(texts: pd.Series) -> pd.Series:
    """Read dates with times. A date such as 01/02/2024 is read in the order that makes the drive shorter."""
    import pandas as pd

    texts = texts.str.replace(r"(?<=:\d\d),(?=\d)", ".", regex=True)
    moments = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if moments.isna().any():
        dates = texts.str.replace(CLOCK, "", regex=True).str.strip(" T,")
        readings = [pd.to_datetime(dates, format="mixed", dayfirst=way, utc=True, errors="coerce") for way in (0, 1)]
        days = min(readings, key=lambda days: (days.isna().sum(), days.max() - days.min()))
        moments = days + pd.to_timedelta(_clockSeconds(texts), unit="s")
    return (moments - moments.min()).dt.total_seconds()


def _clockSeconds(texts: pd.Series) -> pd.Series:
    hours, minutes, seconds, half = (part for _, part in texts.str.extract(CLOCK).items())
    hours = hours.astype(float).mask(half.notna(), hours.astype(float) % 12 + 12 * half.isin(["PM", "pm", "Pm"]))
    return 3600 * hours + 60 * minutes.astype(float) + seconds.fillna("0").str.replace(",", ".").astype(float)


def secondsOf(table: pd.DataFrame) -> pd.Series:
    """Give each row's seconds since the earliest, from numbers, times of day, or dates with times."""
    name, date = str(findColumn(table, TIME)), findColumn(table, DATE)
    texts = table[name]
    if not texts.str.contains(":", regex=False).any():
        seconds = asNumbers(texts)
        isMilli = re.search(r"ms\W*$", name.lower()) or seconds.min() > 1e11
        isDays = 30_000 < seconds.min() < 80_000 and seconds.drop_duplicates().sort_values().diff().median() < 5e-4
        seconds -= seconds.min()
        seconds = (86_400 * seconds).round(3) if isDays else seconds / (1000 if isMilli else 1)  # a spreadsheet's days
    elif texts.str.fullmatch(r"\d\d:\d\d[.,]\d+").all():  # a spreadsheet's mm:ss.0
        seconds = _unwrapped(_clockSeconds("0:" + texts), 3600)
    elif not texts.str.fullmatch(CLOCK).any():
        seconds = _datedSeconds(texts)
    elif date:
        seconds = _datedSeconds(table[date] + " " + texts)
    else:
        seconds = _unwrapped(_clockSeconds(texts).where(texts.str.fullmatch(CLOCK)), 86_400)
    if seconds.isna().any():
        line = seconds.isna().idxmax()
        raise BadInput(
            f"{table.attrs['path']}, line {line}: {name} is {texts[line][:40]!r}; "
            "give seconds, a time such as 14:03:07.5, or a date and time such as 2024-05-01 14:03:07"
        )
    return (seconds - seconds.min()).round(6)


def _unwrapped(seconds: pd.Series, period: float) -> pd.Series:
    """Count on where a clock starts again."""
    return seconds - period * (seconds.diff() / period).round().fillna(0).cumsum()


def positionsOf(table: pd.DataFrame, times: pd.Series, steps: pd.Index) -> Array | None:
    """Give metres east and north at each step, if the table has places. Gaps are bridged by straight lines."""
    import pandas as pd

    for patterns in ((LONGITUDE, LATITUDE), (X, Y)):
        if None in (names := [findColumn(table, pattern) for pattern in patterns]):
            continue
        places = pd.concat([asNumbers(table[name], lenient=True, small=True) for name in names], axis=1).dropna()
        places = places[places.any(axis=1)] if patterns[0] == LONGITUDE else places  # 0, 0 is a receiver without a fix
        if len(places := places.groupby(times).mean()):
            east, north = (np.interp(steps, places.index, places[name]) for name in names)
            if patterns[0] == X:
                return np.stack([east, north], axis=1)
            east, north = np.unwrap(np.radians(east)), np.radians(north)
            return EARTH_METRES * np.stack([(east - east[0]) * np.cos(north.mean()), north - north[0]], axis=1)
    return None
