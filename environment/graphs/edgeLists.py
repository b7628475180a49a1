"""Edge lists with any separator and any ids, with a header or without."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from rlcompose.environment.userFiles import TITLE_LINES
from rlcompose.errors import BadInput

_SOURCE = re.compile(r"(source|src|from|start|tail|origin)(node|vertex)?(id)?|(node|vertex|id|v)(1|a|from)|u|i")
_TARGET = re.compile(r"(target|dst|dest|destination|to|end|head)(node|vertex)?(id)?|(node|vertex|id|v)(2|b|to)|v|j")
_WEIGHT = re.compile(r"(edge)?weights?|w|cost|value|capacity")
_NUMBER = re.compile(r"[-+−]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_WHOLE_ID = re.compile(r"(0|-?[1-9][0-9]{0,19})(\.0+)?|-?[0-9](\.[0-9]{1,18})?[eE]\+[01][0-9]")
_ATTRIBUTES = re.compile(r"\{(?:.*['\"]weight['\"]: *(?:np\.\w+\()?([^,})]+))?.*\}$")


class Line(NamedTuple):
    """A line of a file, numbered from 1."""

    number: int
    text: str


class Listed(NamedTuple):
    """A file's edges as places in `ids`, their weights as text (none if it has none), and the line of each."""

    ids: Sequence[int | str]
    pairs: list[tuple[int, int]]
    weights: list[str]
    lines: list[Line]
    notes: list[str]


def refuseLine(line: Line, why: str) -> BadInput:
    """Make the error for a broken line."""
    return BadInput(f"line {line.number} ({line.text[:60]!r}): {why}")


def _findSeparator(lines: list[Line]) -> str:
    """Give the mark that most lines hold outside quotes; a comma loses to a space where it only marks decimals."""
    texts = [re.sub(r'"[^"]*"', "x", _ATTRIBUTES.sub("", line.text)) for line in lines[-200:]]
    texts = [re.sub(r"^([^\s,]+ +[^\s,]+ +-?\d+),(\d+)$", r"\1.\2", text) for text in texts]
    return next((mark for mark in "\t;|," if 2 * sum(mark in text for text in texts) >= len(texts)), " ")


def _cells(line: Line, separator: str) -> list[str]:
    text = _ATTRIBUTES.sub(lambda attributes: attributes[1] or "", line.text)  # as networkx writes them
    text = unicodedata.normalize("NFC", text)
    text = re.sub(r"\s+#(\s.*)?$", "", text)
    if separator in " \t" and not (separator == "\t" and separator in text):
        text, separator = " ".join(text.split()), " "
    try:
        cells = [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error as error:
        raise refuseLine(line, str(error)) from None
    if text.count('"') % 2:
        raise refuseLine(line, "a quote is not closed")
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _named(cells: list[str], pattern: re.Pattern[str]) -> int | None:
    names = (re.sub(r"[\W_]", "", cell).lower() for cell in cells)
    return next((place for place, name in enumerate(names) if pattern.fullmatch(name)), None)


def _findHeader(rows: list[list[str]]) -> int | None:
    """Find a row that names both ends, perhaps under titles, or else a first row of words above columns of numbers."""
    for place, row in enumerate(rows[:TITLE_LINES]):
        if (source := _named(row, _SOURCE)) is not None and (target := _named(row, _TARGET)) is not None:
            ends = {row[source], row[target]}
            if not any(ends.intersection(other) for other in rows if other != row):  # or they are nodes' names
                return place
    if len(rows[0]) > 1 and not any(map(_NUMBER.fullmatch, rows[0])):
        for column in range(min(len(rows[0]), 3)):
            below = [row[column] for row in rows[1:] if len(row) > column and row != rows[0]]
            if below and all(map(_NUMBER.fullmatch, below)):
                return 0
    return None


def _ends(header: Line, names: list[str]) -> list[int]:
    """Give the places of the source and the target: as they are named, or else the only two that are no weight."""
    source, target, weight = (_named(names, pattern) for pattern in (_SOURCE, _TARGET, _WEIGHT))
    if source is not None and target is not None:
        return [source, target]
    ends = [place for place, name in enumerate(names) if name and place != weight]
    if len(ends) != 2:
        raise refuseLine(header, "an edge needs two columns of nodes; name them source and target")
    return ends


def _refuseUnnamedColumns(rows: list[tuple[Line, list[str]]], width: int) -> None:
    table = [tuple(row) for _, row in rows]
    isMatrix = width == 3 and table == list(zip(*table, strict=False)) and all(table[at][at] == "0" for at in range(3))
    if width > 3 or isMatrix:
        remedy = "put a header above that names source, target and the rest; if it is a matrix, list its edges instead"
        raise refuseLine(rows[0][0], f"it is unclear which of its {width} columns hold the nodes; {remedy}")


def _columns(names: list[str], ends: list[int], width: int, notes: list[str]) -> list[int]:
    """Give the places of the source, the target and, if there is one, the weight."""
    weight = _named(names, _WEIGHT)
    if weight is None and width > (third := max(ends) + 1):
        if not names or width == third + 1:
            weight = third
        if names:
            taken = f"the column {names[third]!r} is taken for the weight" if weight else "every edge weighs 1"
            notes.append(f"no column is named weight, so {taken}")
    return ends if weight is None else [*ends, weight]


def _asIds(names: list[str]) -> dict[str, int | str]:
    """Make numbers of the ids if all are whole numbers, and none would lose a leading zero."""
    if all(map(_WHOLE_ID.fullmatch, names)) and all(Decimal(name) % 1 == 0 for name in names):
        return {name: int(Decimal(name)) for name in names}
    return {name: name for name in names}


def _strayAmongNumbers(names: list[str]) -> str | None:
    words = [name for name in names if not _NUMBER.fullmatch(name)]
    return words[0] if 0 < len(words) <= max(len(names) // 10, 2) < len(names) else None


def _lookAlike(names: list[str]) -> tuple[str, str] | None:
    first: dict[str, str] = {}
    pairs = (
        (first.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name), name) for name in names
    )
    return next((pair for pair in pairs if pair[0] != pair[1]), None)


def _doubtComments(comments: Sequence[Line], separator: str, widths: range, hasHeader: bool) -> Iterator[str]:
    """Tell of comments in the shape of a row: an edge such as `#python,java`, or a header in another order."""
    for line in comments:
        with suppress(BadInput):
            if len(row := _cells(Line(line.number, line.text.lstrip("#% \t")), separator)) not in widths:
                continue
            skipped = f"line {line.number} ({line.text[:60]!r}) is skipped as a comment"
            if None not in (ends := {_named(row, _SOURCE), _named(row, _TARGET)}):
                if not hasHeader and ends != {0, 1}:
                    yield f"{skipped}; if it is the header, remove its {line.text[0]}"
            elif re.match(r"[#%][^\s#%]", line.text):
                yield f"{skipped}; if it is an edge, put its first cell in quotes, here and in lines like it"


def listEdges(lines: list[Line], header: bool | None, weighted: bool, comments: Sequence[Line] = ()) -> Listed:
    """List the edges. Without `header`, the rows tell whether they have one."""
    separator, notes = _findSeparator(lines), list[str]()
    cells = [_cells(line, separator) for line in lines]
    place = _findHeader(cells) if header is None else 0 if header else None
    names, first = ([], 0) if place is None else (cells[place], place + 1)
    rows = [(line, row) for line, row in zip(lines[first:], cells[first:], strict=True) if row and row != names]
    if not rows:
        raise BadInput("it has no edges under its header")
    if not names and (margin := min(next(at for at, cell in enumerate(row) if cell) for _, row in rows)):
        rows = [(line, row[margin:]) for line, row in rows]
    width = len(names) or Counter(len(row) for _, row in rows).most_common(1)[0][0]
    if not names:
        _refuseUnnamedColumns(rows, width)
    ends = _ends(lines[first - 1], names) if names else [0, 1]
    source, target, *weight = _columns(names, ends, width, notes if weighted else [])
    widths = range(max(ends) + 1 if names else width, width + 1)
    notes += islice(_doubtComments(comments, separator, widths, bool(names)), 3)
    for line, row in rows:
        if len(row) <= max(source, target) or not (row[source] and row[target]):
            raise refuseLine(line, "an edge needs two nodes")
        if len(row) > width or (len(row) < width and not names):
            raise refuseLine(
                line, f"it has {len(row)} cells, and {'the header has' if names else 'others have'} {width}"
            )

    uses = Counter(row[end] for _, row in rows for end in (source, target))
    if header is None and not names and all(uses[end] == 1 and not _NUMBER.fullmatch(end) for end in rows[0][1][:2]):
        notes.append(f"line {rows[0][0].number} is read as an edge; if it is a header, name its columns source, target")
    if header is None and (stray := _strayAmongNumbers(list(uses))):
        line = next(line for line, row in rows if stray in (row[source], row[target]))
        remedy = "if it is a node's id, give solveGraph --header or --no-header"
        raise refuseLine(line, f"{stray!r} stands among ids that are numbers; {remedy}")
    if twins := _lookAlike(list(uses)):
        notes.append(f"{twins[0]!r} and {twins[1]!r} are read as two nodes")
    idOf = _asIds(list(uses))
    places = {id: place for place, id in enumerate(sorted(set(idOf.values())))}
    pairs = [(places[idOf[row[source]]], places[idOf[row[target]]]) for _, row in rows]
    weights = ["".join(row[column : column + 1]) for column in weight for _, row in rows]
    return Listed(list(places), pairs, weights, [line for line, _ in rows], notes)
