"""Read a table's times as seconds. Where two readings would differ, the key `timeFormat` must choose."""

from typing import Literal, TypeAlias

import numpy as np

from rlcompose.environment.userFiles import Column, Warn, doubt, refuseCell

TimeFormat: TypeAlias = Literal["dayFirst", "monthFirst", "yearFirst", "s", "ms", "us", "ns", "days", "hhmmss"] | None

DAY = 86_400
CLOCK = r"\d{1,2}:\d\d"
UNITS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "days": DAY}
SPREADSHEET_1970 = 25_569
_DATE = r"\d{1,4}[-./](?:\d\d?|[A-Za-z]{3})[-./]\d{1,4}"
_RESPELLINGS = {
    r"^(\d{4}|\d\d)_(\d\d)_(\d{4}|\d\d)(?=$|[-_ T])": r"\1-\2-\3",
    r"^((?:19|20)\d\d)(\d\d)(\d\d)(?=[-_ T]\d)": r"\1-\2-\3",
    rf"^({_DATE})[-_ T]+(\d\d?)[-_h](\d\d)[-_m](\d\d)[-_](\d{{3}}|\d{{6}})(Z?)$": r"\1 \2:\3:\4.\5\6",
    rf"^({_DATE})[-_ T]+(\d\d?)[-_h](\d\d)[-_m](\d\d(?:[.,]\d+)?)s?": r"\1 \2:\3:\4",
    rf"^({_DATE})[-_ T]+(\d\d)(\d\d)(\d\d)(?!\d)": r"\1 \2:\3:\4",
    rf"^({_DATE})[-_ T]+(\d\d?)[-_h](\d\d)m?$": r"\1 \2:\3",
    rf"^({_DATE})-(?=\d\d?[:.]\d\d)": r"\1 ",
    r"^(\d\d?)h(\d\d)m(\d\d(?:[.,]\d+)?)s?$": r"\1:\2:\3",
    r"(^|[ _T])(\d\d?)\.(\d\d)\.(\d\d(?:[.,]\d+)?)$": r"\1\2:\3:\4",
}
"""Clocks without colons, as in file names: 2021-05-09_08-30-00, 20210509T083000, 2021.05.09_08.30.00."""
_ORDERS = {"monthFirst": "%m/%d/%Y", "dayFirst": "%d/%m/%Y"}


def inSeconds(moments: Column) -> Column:
    """Give pandas' times as seconds since 1970, on their own clock."""
    return (moments.dt.tz_localize(None).dt.as_unit("us") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _parsed(texts: Column, format: str = "mixed") -> Column:
    import pandas as pd

    return inSeconds(pd.to_datetime(texts, format=format, errors="coerce", utc=True))


def _withColons(column: Column) -> Column:
    """Respell clocks in the usual way. A column may be long, so usual clocks and plain numbers are passed over."""
    isOdd = ~column.str.contains(rf"(?:^|[ T]){CLOCK}|^\d*\.?\d*$").to_numpy(bool)
    if not isOdd.any():
        return column
    odd, column = column[isOdd], column.copy()
    for pattern, usual in _RESPELLINGS.items():
        odd = odd.str.replace(pattern, usual, regex=True)
    column[isOdd] = odd.to_numpy()
    return column


def _differ(one: Column, other: Column) -> bool:
    """Tell whether two readings differ by more than a shift."""
    return bool((one - other).max() - (one - other).min() > 1e-3)


def _strain(days: Column) -> tuple[int, float]:
    """Rank a reading of dates by those that it cannot read, and then by how far apart it puts them."""
    return days.isna().sum(), (days - days.mean()).abs().sum()


def _midnights(column: Column, dates: Column, timeFormat: TimeFormat, warn: Warn) -> Column:
    """Read each distinct date once. One that is impossible either way round, or has dots, settles the order."""
    codes, distinct = dates.factorize()
    texts = distinct.to_series(index=range(len(distinct)))
    parts = texts.str.extract(r"^(?:[A-Za-z]+\W+)?(\d\d?)[./-] ?(\d\d?)(?:[./-] ?(\d{4}|\d\d))?\.?$")
    years = parts[2].fillna("00").str.replace(r"^(\d\d)$", r"20\1", regex=True)
    plain = _parsed(texts.where(parts[0].isna() & texts.str.contains(r"\d")))
    readings = {name: _parsed(parts[0] + "/" + parts[1] + "/" + years, way) for name, way in _ORDERS.items()}
    readings = {name: plain.fillna(days).iloc[codes].set_axis(column.index) for name, days in readings.items()}
    yearFirst = plain.fillna(_parsed(parts[0] + "/" + parts[1] + "/" + parts[2], "%y/%m/%d")).iloc[codes]
    if timeFormat:
        return readings.get(timeFormat, yearFirst.set_axis(column.index))
    best, other = sorted(readings.values(), key=_strain)
    if _strain(yearFirst) < _strain(best):
        why = "where the year may come first; set timeFormat=yearFirst, or else dayFirst or monthFirst"
        doubt(str(refuseCell(column, parts[2].notna().iloc[codes], why)), warn)
    if best.count() == other.count() and _differ(best, other):
        if not warn and texts[parts[0].notna()].str.contains(r"\d\. ?\d").all():
            return readings["dayFirst"]
        why = "where the day or the month may come first; set timeFormat=dayFirst or timeFormat=monthFirst"
        doubt(str(refuseCell(column, (best - other).abs() > 0, why)), warn)
    return best


def readMoments(column: Column, timeFormat: TimeFormat, warn: Warn, keepsZones: bool) -> tuple[Column, Column]:
    """Give the seconds of each text's date since 1970, and of its time of day; NaN for what it lacks."""
    if timeFormat not in (None, "yearFirst", *_ORDERS):
        raise refuseCell(column, column != "", f"and timeFormat={timeFormat} is for plain numbers")
    texts = _withColons(column)
    dates = texts.str.replace(rf"(?:^|[ _T,]+){CLOCK}.*", "", regex=True)
    codes, clocks = texts.str.replace(rf"^.*?[ _T,]({CLOCK})", r"\1", regex=True).factorize()
    zone = r"\s*(?:Z|\b[A-Z]{3,4})$" if keepsZones else r"\s*(?:Z|\b[A-Z]{3,4}|[+-]\d\d:?(?:\d\d)?)$"
    clocks = clocks.to_series().str.replace(zone, "", regex=True).str.replace(",", ".")
    sinceMidnight = _parsed("1970-01-01 " + clocks.where(clocks.str.match(CLOCK))).iloc[codes]
    return _midnights(column, dates, timeFormat, warn), sinceMidnight.set_axis(column.index)


def readCounts(column: Column, numbers: Column, timeFormat: TimeFormat, warn: Warn) -> Column:
    """Give plain numbers as seconds. Without a `timeFormat`, their size tells what has counted since 1970 or 1900."""
    if timeFormat in ("yearFirst", *_ORDERS):
        raise refuseCell(column, numbers.notna(), f"and timeFormat={timeFormat} is for dates")
    hours, minutes, seconds, middle = numbers // 10_000, numbers // 100 % 100, numbers % 100, numbers.median()
    asClock = (3600 * hours + 60 * minutes + seconds).where(hours.between(0, 23) & (minutes < 60) & (seconds < 60))
    if timeFormat == "hhmmss":
        return unwrapped(asClock, DAY)
    if timeFormat:
        return ((numbers - SPREADSHEET_1970) * DAY).round(3) if timeFormat == "days" else numbers * UNITS[timeFormat]
    if (19e10 < middle < 21e10 or 19e12 < middle < 21e12) and not warn:
        return _parsed(numbers.map("{:.0f}".format).str.ljust(14, "0"), "%Y%m%d%H%M%S")
    if middle > 5e9:
        unit = next((name for name in ("ms", "us", "ns") if 1e8 < middle * UNITS[name] < 5e9), None)
        if not unit or (warn and unit != "ms"):
            doubt(str(refuseCell(column, numbers.notna(), "in an unclear unit; set timeFormat=ms, us or ns")), warn)
        return numbers * (UNITS[str(unit)] if not warn else 1e-3 if middle > 1e11 else 1)
    if 30_000 < middle < 80_000 and numbers.drop_duplicates().sort_values().diff().median() < 5e-4:
        return readCounts(column, numbers, "days", warn)
    if numbers.max() >= 10_000 and asClock.count() == numbers.count() and _differ(asClock, numbers):
        why = "which may be seconds or a clock; set timeFormat=s or timeFormat=hhmmss"
        doubt(str(refuseCell(column, numbers >= 10_000, why)), warn)
    return numbers


def unwrapped(seconds: Column, period: float) -> Column:
    """Count on where a clock starts again."""
    return seconds - period * (seconds.diff() / period).round().fillna(0).cumsum()


def isSpelt(column: Column) -> bool:
    """Tell whether a column holds times of day or dates with them, and not plain numbers."""
    return bool(_withColons(column).str.contains(":").any())
