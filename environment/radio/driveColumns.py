"""Tell what each column of a drive test holds from its name, and read those of time and place."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from rlcompose.contracts import Array
from rlcompose.environment.userFiles import Column, Table, Warn, asNumbers, doubt, refuseCell, respelt
from rlcompose.environment.userTimes import DAY, TimeFormat, isSpelt, readCounts, readMoments, unwrapped
from rlcompose.errors import BadInput

# Patterns for a name in lower case, without its unit in brackets and with nothing but its letters and digits.
TIME = r"(time|timestamp|datetime|t|seconds|elapsed|elapsedtime|utc)([mnuµμ]?s|sec|utc)?"
CELL = r"(cell|station|pci|physcell|physicalcell|eci|nci)(id|name|identity)?"
DATE, LATITUDE, LONGITUDE, X, Y = "date", "lat(itude)?", "lon(g|gitude)?|lng", "xm?", "ym?"
OTHER = (
    r".*(rsrq|rssi|cqi|arfcn|serving).*|speed.*|alt(itude)?|height|heading|accuracy|band|index|id|no|notes?|comments?"
    r"|noise.*|interference.*|.*txpower.*|distance.*"
)
CARRIERS = (r".*arfcn.*", r"(dl)?(carrier|freq(uency)?|channel)(mhz)?", "band")
MAST = r"([eg]?nodeb?|[eg]nb|site|mast|tower|bts)(id|hex|name)?"
SIGNALS = {"rsrp": r"rsrp|dbm", "snr": r"si?nr|cinr"}

EARTH_METRES = 6_371_000


def _isNamed(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.lower())))


def findColumn(names: Iterable[str], pattern: str) -> str | None:
    """Give the first name that fits a pattern."""
    return next((name for name in names if _isNamed(name, pattern)), None)


def withoutUnitsRow(table: Table) -> Table:
    """Drop a first row that holds units and no digit, and add a unit of time to its column's name."""
    if len(table) < 2 or re.search(r"\d", "".join(table.iloc[0])):
        return table
    time = findColumn(table, TIME)
    return table.iloc[1:].rename(columns={time: f"{time} ({table[time].iloc[0].strip('()[]')})"})


def cellNames(column: Column) -> Column:
    """Give a long table's cells. Two spellings of what looks like one name are refused."""
    names = column.str.normalize("NFKC").str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    if (isRespelt := respelt(distinct := names.drop_duplicates())).any():
        raise refuseCell(distinct, isRespelt, "which is spelt otherwise elsewhere")
    return names


def unknownColumns(table: Table) -> list[str]:
    """Give the columns that may hold levels."""
    known = "|".join([TIME, CELL, DATE, LATITUDE, LONGITUDE, X, Y, OTHER, *CARRIERS])
    return [name for name in table if not _isNamed(name, known)]


def ofOneSignal(table: Table, names: list[str], signal: str | None) -> tuple[list[str], str | None]:
    """Keep the columns that are named for the signal, if any is named for one, and give its kind."""
    byKind = {kind: [name for name in names if re.search(mark, name.lower())] for kind, mark in SIGNALS.items()}
    if not (kinds := [kind for kind in byKind if byKind[kind]]):
        return names, signal
    if signal is None and len(kinds) > 1:
        raise BadInput(f"{table.attrs['path']} has both RSRP and SNR; choose with signal=rsrp or signal=snr")
    if signal not in (None, *kinds):
        raise BadInput(f"signal={signal}, but the columns of {table.attrs['path']} are named for {kinds[0].upper()}")
    return byKind[signal or kinds[0]], signal or kinds[0]


def secondsOf(table: Table, timeFormat: TimeFormat, warn: Warn) -> Column:
    """Give each row's seconds since the earliest, from numbers, times of day, or dates with times."""
    name, date = str(findColumn(table, TIME)), findColumn(table, DATE)
    why = "not seconds, a time such as 14:03:07.5, or a date and time such as 2024-05-01 14:03:07"
    if not isSpelt(texts := table[name]):
        if asNumbers(texts, lenient=True).isna().all():
            raise refuseCell(texts, texts.notna(), f"{why}; respell it so, since no timeFormat reads this spelling")
        unit: Any = re.search(r"([mnu]s|[\W_]s|sec|seconds|)\W*$", re.sub("[µμ]", "u", name.lower()))
        numbers, unit = asNumbers(texts), unit[1] if unit[1] in ("", "ms", "us", "ns") else "s"
        if not (warn or timeFormat) and (longer := re.search(r"\b(?:(min)|h)(?:r|our|ute)?s?\b", name.lower())):
            numbers, unit = numbers * (60 if longer[1] else 3600), "s"
        isTold = unit == "ms" or (unit and not warn and (unit != "s" or numbers.max() < 5e9))
        seconds = readCounts(texts, numbers, timeFormat or (unit if isTold else None), warn)
        if date and timeFormat == "hhmmss":
            seconds = seconds % DAY + readMoments(table[date] + " 0:00", None, warn, keepsZones=True)[0]
    elif texts.str.fullmatch(r"\d\d:\d\d[.,]\d+").all():  # a spreadsheet's mm:ss.0
        seconds = unwrapped(readMoments("0:" + texts, timeFormat, warn, keepsZones=True)[1], 3600)
    else:
        midnights, clocks = readMoments(texts, timeFormat, warn, keepsZones=True)
        if date and midnights.isna().all():
            midnights = readMoments(table[date] + " 0:00", timeFormat, warn, keepsZones=True)[0]
        seconds = midnights + clocks if date or midnights.notna().any() else unwrapped(clocks, DAY)
    if seconds.isna().any():
        raise refuseCell(texts, seconds.isna(), why)
    if isSpelt(texts) and (isNoon := (seconds.diff() + DAY / 2).between(0, 600)).any():
        doubt(str(refuseCell(texts, isNoon, "12 hours before the row above; add AM or PM, or use 24 hours")), warn)
    return (seconds - seconds.min()).round(6)


def doubtRestart(path: str, times: Column, warn: Warn) -> bool:
    """Refuse a rising clock that falls back into times that it has shown: sorting would mix two drives."""
    steps = times.diff()
    if (steps < 0).mean() < 0.1 and (isBack := steps < -5 * steps[steps > 0].median()).any():
        at = int(np.argmax(isBack))
        if times.iloc[at:].between(times.iloc[:at].min(), times.iloc[:at].max()).sum() > 5:
            why = "the time falls back among earlier ones; give each drive times of its own, or sort the rows"
            doubt(f"{path}, line {times.index[at]}: {why}", warn)
            return True
    return False


def positionsOf(table: Table, times: Column, steps: Array) -> Array | None:
    """Give metres east and north at each step, if the table has places. Gaps are bridged by straight lines."""
    for patterns in ((LONGITUDE, LATITUDE), (X, Y)):
        if None in (names := [findColumn(table, pattern) for pattern in patterns]):
            continue
        places = table[names].apply(asNumbers, lenient=True, small=True).dropna()
        places = places[places.any(axis=1)] if patterns[0] == LONGITUDE else places  # 0, 0 is a receiver without a fix
        if len(places := places.groupby(times).mean()):
            east, north = (np.interp(steps, places.index, places[name]) for name in names)
            if patterns[0] == X:
                return np.stack([east, north], axis=1)
            east, north = np.unwrap(np.radians(east)), np.radians(north)
            return EARTH_METRES * np.stack([(east - east[0]) * np.cos(north.mean()), north - north[0]], axis=1)
    return None
