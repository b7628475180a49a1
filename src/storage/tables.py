"""Tables as CSV and for a terminal. Users' text stays text in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rlcompose.contracts import Array
from rlcompose.errors import DamagedFile
from rlcompose.storage.reading import decoding, reading

if TYPE_CHECKING:
    import pandas


def escaped(value: Any) -> Any:
    """Put a ' before text that a spreadsheet would take for a formula, or for an escape."""
    isRisky = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n'"))
    return f"'{value}" if isRisky else value


def asCsv(rows: Iterable[Iterable[Any]], isEscaped: bool = False) -> str:
    """Write rows as CSV, whose text is `escaped` unless it has been already."""
    text = io.StringIO()
    csv.writer(text).writerows(rows if isEscaped else (map(escaped, row) for row in rows))
    return text.getvalue()


def readCsv(path: Path) -> "pandas.DataFrame":
    """Read what `asCsv` wrote, also after a spreadsheet saved it. Cells are text, and rows go by their line."""
    import pandas  # late, to keep start-up short

    with reading(path), path.open("rb") as raw, decoding(raw, path) as text:
        try:
            table = pandas.read_csv(text, header=None, dtype=str, na_filter=False, skip_blank_lines=False)
        except (pandas.errors.ParserError, pandas.errors.EmptyDataError) as error:
            needs = "it must start with a header that names every column, between commas"
            raise DamagedFile(f"{path} is damaged: {needs} ({str(error).split(': ')[-1].strip()})") from error
    table = table.map(lambda cell: cell.strip().removeprefix("'")).set_axis(table.index + 1)
    table = table.loc[table.ne("").any(axis=1), table.ne("").any()]
    if table.empty or table.iloc[0].duplicated().any():
        raise DamagedFile(f"{path} is damaged: it has no header, or two columns of the same name")
    return table.iloc[1:].set_axis(table.iloc[0].tolist(), axis=1)


def numbersIn(column: "pandas.Series", path: Path) -> Array:
    """Give a column of `readCsv` as numbers, NaN where it is blank, or name the first cell that is none."""
    import pandas

    isWrong = pandas.to_numeric(column, errors="coerce").isna() & ~column.str.lower().isin(["", "nan"])
    if isWrong.any():
        line = isWrong.idxmax()
        raise DamagedFile(f"{path} is damaged: in line {line}, {column.name} is {column[line][:40]!r}, not a number")
    return np.array([float(cell or "nan") for cell in column])


def alignColumns(rows: Sequence[Sequence[str]]) -> str:
    """Lay rows out for a terminal: the first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
