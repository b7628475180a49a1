"""Open users' text files and tables as editors, spreadsheets and export tools save them."""

from __future__ import annotations

import csv
import io
import itertools
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np

from rlcompose.errors import BadInput, reading

if TYPE_CHECKING:
    import pandas as pd


SEPARATORS = ",;\t| "
TITLE_LINES = 100
ROWS_AT_ONCE = 20_000
GAPS = ("", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none")

Row = tuple[int, list[str]]


def openText(path: str | Path) -> TextIO:
    """Open a file in UTF-8, UTF-16 or UTF-32. It is checked to its end first, so reading the stream cannot fail."""
    try:
        with reading(path):
            with Path(path).open("rb") as raw:
                encoding = json.detect_encoding(raw.read(4))
            with Path(path).open(encoding=encoding) as stream:
                if any("\0" in block for block in iter(lambda: stream.read(1 << 20), "")):
                    raise BadInput(f"{path} is not a text file; export it as text or CSV")
            return Path(path).open(encoding=encoding)
    except UnicodeError as error:
        raise BadInput(f"{path} is not text in UTF-8 or UTF-16; save it as UTF-8 (in Excel, CSV UTF-8)") from error


def _findHeader(stream: TextIO, isHeader: Callable[[list[str]], bool]) -> tuple[int, list[str], str] | None:
    for number, line in enumerate(itertools.islice(stream, TITLE_LINES), 1):
        for separator in sorted(SEPARATORS, key=lambda mark: (mark == " ", -line.count(mark))):
            if separator == " " and any(mark in line for mark in SEPARATORS[:-1]):
                continue
            cells = next(csv.reader(io.StringIO(line[:100_000]), delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip() for cell in cells]
            if any(names) and isHeader(names):
                return number, names, separator
    return None


def _readRows(stream: TextIO, path: str | Path, line: int, names: list[str], separator: str) -> Iterator[Row]:
    """Give the rows under the header, as wide as it is, without empty rows and repeats of the header."""
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    headerLine, width = line, len(names)
    named = max(index for index, name in enumerate(names) if name) + 1
    first: Row | None = None
    try:
        for cells in reader:
            start, line = line + 1, headerLine + reader.line_num
            if not any(cells) or (cells[0].strip() in ("", names[0]) and _holdsNoData(cells, names)):
                continue
            first = first or (start, cells)
            if not len(cells) == len(first[1]) == named:
                # Empty cells beyond the header are harmless only if every row has them: one alone may be a shift.
                isRagged = len(cells) != len(first[1]) and max(len(cells), len(first[1])) > width
                if isRagged or "".join(cells[named:]).strip():
                    at, wide = max((start, cells), first, key=lambda row: len(row[1]))
                    raise BadInput(
                        f"{path}, line {at}: {len(wide)} cells under a header of {named}; "
                        f"put quotes around a value that holds {separator!r}"
                    )
                cells = cells + [""] * (width - len(cells))
            yield start, cells
    except csv.Error as error:
        raise BadInput(f"{path}, line {line + 1}: {error}; look for a stray quote") from error


def _holdsNoData(cells: list[str], names: list[str]) -> bool:
    stripped = [cell.strip() for cell in cells]
    return stripped == names or not any(stripped)


def readTable(
    path: str | Path,
    isHeader: Callable[[list[str]], bool],
    keep: Callable[[str], bool] | None = None,
    needs: str = "the columns needed",
) -> pd.DataFrame:
    """Read a table as stripped text cells, indexed by line number.

    The header is the first line that `isHeader(cells)` accepts, which also settles the separator; `needs`
    says in words what it asks for.
    `keep(name)` picks the columns. Columns without a name are left out, and a short row ends in empty cells.
    """
    import pandas as pd

    with openText(path) as stream:
        if not (found := _findHeader(stream, isHeader)):
            raise BadInput(f"{path} has no header with {needs} in its first {TITLE_LINES} lines")
        line, names, separator = found
        kept = {index: name for index, name in enumerate(names) if name and (keep is None or keep(name))}
        if twice := [name for name in kept.values() if names.count(name) > 1]:
            raise BadInput(f"{path}, line {line}: two columns are named {twice[0]!r}")
        # Only flat lists outlive a row: millions of small lists would keep the garbage collector busy.
        rows, parts = _readRows(stream, path, line, names, separator), []
        while True:
            lines, picked = [], []
            for line, cells in itertools.islice(rows, ROWS_AT_ONCE):
                lines.append(line)
                picked += [cells[index].strip() for index in kept]
            if not lines:
                break
            columns = {name: picked[place :: len(kept)] for place, name in enumerate(kept.values())}
            parts.append(pd.DataFrame(columns, index=np.array(lines), dtype=str))
    if not parts:
        raise BadInput(f"{path} has no rows under its header on line {line}")
    table = pd.concat(parts).rename_axis("line")
    table.attrs = {"path": str(path), "separator": separator, "decimal": _decimalMark(parts[0].head(200))}
    return table


def _decimalMark(sample: pd.DataFrame) -> str | None:
    """Give a mark that some cell can only mean as a decimal one. The comma comes first."""
    text = "\n".join(sample.to_numpy().ravel())
    return next((mark for mark in ",." if re.search(rf"^[-−]?\d+[{mark}](\d\d?|\d{{4,}})$", text, re.MULTILINE)), None)


def _parse(cells: pd.Series, decimal: str, groups: str) -> pd.Series:
    """Read numbers in one spelling; NaN where a cell is spelt otherwise."""
    import pandas as pd

    marks = f"[{groups} '’\u00a0\u202f]"
    isGrouped = cells.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(?:{marks}\d{{3}})+(?:[{decimal}]\d*)?")
    plain = cells.mask(isGrouped, cells.str.replace(marks, "", regex=True))
    plain = plain.mask(plain.str.contains(groups, regex=False), "").str.replace(decimal, ".", regex=False)
    numbers = pd.to_numeric(plain, errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))


def _suggestsCommas(column: pd.Series) -> bool:
    decimal = column.attrs.get("decimal")
    return bool(decimal == "," if decimal else column.attrs.get("separator") == ";")


def asNumbers(column: pd.Series, *, lenient: bool = False, small: bool = False) -> pd.Series:
    """Read a column of `readTable` as floats, with decimal points or commas, and NaN for gaps such as "-".

    Any other text is refused with its line, or is NaN too if `lenient`. A column in which "1,234" could be either
    number is refused, unless its file has semicolons or the values are known to be `small`: below a thousand.
    So is one of "1.234" that is not `small`, if its file has decimal commas, or semicolons and no decimal points.
    """
    import pandas as pd

    codes, distinct = pd.factorize(column)
    cells = pd.Series(distinct, dtype=str).str.replace("−", "-", regex=False)

    def refuse(isWrong: pd.Series, why: str) -> BadInput:
        at = int(np.argmax(isWrong.to_numpy()[codes]))
        where = f"{column.attrs.get('path', 'the table')}, line {column.index[at]}"
        return BadInput(f"{where}: {column.name} is {column.iloc[at][:40]!r}, {why}")

    numbers = _parse(cells, ".", ",")
    if (hasComma := cells.str.contains(",", regex=False)).any():
        others = _parse(cells, ",", ".")
        lead = others.count() - numbers.count()
        if lead > 0 or (lead == 0 and column.attrs.get("separator") == ";"):
            numbers = others
        elif small:
            numbers = numbers.mask(hasComma, others)
        elif lead == 0 and (isUnclear := hasComma & numbers.notna() & others.notna()).any():
            raise refuse(isUnclear, "where the comma may mark decimals or thousands; write it with a point or no mark")
    elif not small and _suggestsCommas(column) and cells.str.contains(".", regex=False).any():
        others = _parse(cells, ",", ".")
        if others.count() > numbers.count():
            numbers = others
        elif others.count() == numbers.count() and (isUnclear := (others - numbers).abs() > 0).any():
            raise refuse(isUnclear, "where the point may mark decimals or thousands; write it with a comma or no mark")
    if not lenient and (isText := numbers.isna() & ~cells.str.lower().isin(GAPS)).any():
        raise refuse(isText, "not a number spelt as the column's others are")
    return pd.Series(numbers.to_numpy()[codes], index=column.index, name=column.name)
