"""Edge lists with any separator and any ids, with a header or without."""

import io
import re
import statistics
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from rlcompose.contracts import Array
from rlcompose.environment.userFiles import TITLE_LINES, Column, Header, readRows, respelt, splitLine
from rlcompose.errors import BadInput

KONECT = re.compile(r"%\s*(bip|a?sym)\b")
_SOURCE = re.compile(r"(source|src|from|start|tail|origin)(node|vertex)?(id)?|(node|vertex|id|v)(1|a|from)|u|i")
_TARGET = re.compile(r"(target|dst|dest|destination|to|end|head)(node|vertex)?(id)?|(node|vertex|id|v)(2|b|to)|v|j")
_WEIGHT = re.compile(r"(edge)?weights?|w|cost|value|capacity")
_NUMBER = re.compile(r"[-+−]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_WHOLE_ID = re.compile(r"(0|-?[1-9][0-9]{0,19})(\.0+)?|-?[0-9](\.[0-9]{1,18})?[eE]\+[01][0-9]")
_BRACKETED = re.compile(r"^[(\[]([^()\[\]]*(?:\{.*\})?)[)\]],?$")  # as Python prints a pair
_FRAGMENT = re.compile(r"[(\[][^)\]]*|[^(\[]*[)\]]|\d+:")
PANDAS_HEADER = re.compile(r"[,;\t]0[,;\t]1([,;\t]2)?")
_ATTRIBUTES = re.compile(r"\{(?:.*['\"]weight['\"]: *(?:np\.\w+\()?([^,})]+))?.*\}$")


class Line(NamedTuple):
    """A line of a file, numbered from 1."""

    number: int
    text: str


class Listed(NamedTuple):
    """A file's edges as places in `ids`, and their weights, if it has any, by line."""

    ids: Sequence[int | str]
    pairs: Array
    weights: "Column | None"
    notes: list[str]


def refuseLine(line: Line, why: str) -> BadInput:
    """Make the error for a broken line."""
    return BadInput(f"line {line.number} ({line.text[:60]!r}): {why}")


def _findSeparator(lines: list[Line]) -> str:
    """Give the mark that most lines hold outside quotes; a comma loses to a space where it only marks decimals."""
    texts = [re.sub(r'"[^"]*"', "x", _ATTRIBUTES.sub("", line.text)) for line in lines[-200:]]
    texts = [re.sub(r"^([^\s,]+ +[^\s,]+ +-?\d+),(\d+)$", r"\1.\2", text) for text in texts]
    return next((mark for mark in "\t;|," if 2 * sum(mark in text for text in texts) >= len(texts)), " ")


def _tidied(line: Line, separator: str) -> str:
    text = _ATTRIBUTES.sub(lambda attributes: attributes[1] or "", line.text)  # as networkx writes them
    text = re.sub(r"\s+#(\s.*)?$", "", unicodedata.normalize("NFC", text))
    if text.count('"') % 2:
        raise refuseLine(line, "a quote is not closed")
    return "\t".join(text.split()) if separator == "\t" and "\t" not in text else text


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
    if PANDAS_HEADER.fullmatch(",".join(rows[0])) and all(row[0] for row in rows[1:]):
        return 0
    if sum(map(bool, rows[0])) > 1 and not any(map(_NUMBER.fullmatch, rows[0])):
        for column in range(min(len(rows[0]), 3)):
            below = [row[column] for row in rows[1:] if len(row) > column and row != rows[0]]
            if below and all(map(_NUMBER.fullmatch, below)):
                return 0
    return None


def _namedColumns(header: Line, names: list[str], notes: list[str]) -> list[str]:
    """Give the source and the target, as they are named or else the only two that are no weight, and any weight."""
    source, target, weight = (_named(names, pattern) for pattern in (_SOURCE, _TARGET, _WEIGHT))
    others = [place for place, name in enumerate(names) if name and place != weight]
    if len(ends := others if source is None or target is None else [source, target]) != 2:
        raise refuseLine(header, "an edge needs two columns of nodes; name them source and target")
    if weight is None and (later := [place for place in others if place > max(ends)]):
        weight = later[0] if len(later) == 1 else None
        taken = f"the column {names[weight]!r} is taken for the weight" if weight else "every edge weighs 1"
        notes.append(f"no column is named weight, so {taken}")
    return [names[place] for place in (*ends, weight) if place is not None]


def _namesFor(first: Line, rows: list[list[str]], names: Sequence[str]) -> list[str]:
    """Name the columns of a list without a header, beyond any empty margin."""
    filled = [[place for place, cell in enumerate(row) if cell] or [0] for row in rows]
    margin = min(places[0] for places in filled)
    width = max(statistics.mode(places[-1] + 1 for places in filled) - margin, 2)
    isMatrix = width == len(rows) == 3 and rows == list(map(list, zip(*rows, strict=False)))
    if width > len(names) or (isMatrix and all(rows[at][at] == "0" for at in range(3))):
        remedy = "put a header above that names source, target and the rest; if it is a matrix, list its edges instead"
        raise refuseLine(first, f"it is unclear which of its {width} columns hold the nodes; {remedy}")
    return [""] * margin + list(names[:width])


def _asIds(names: list[str]) -> dict[str, int | str]:
    """Make numbers of the ids if all are whole numbers, and none would lose a leading zero."""
    if all(map(_WHOLE_ID.fullmatch, names)) and all(Decimal(name) % 1 == 0 for name in names):
        return {name: int(Decimal(name)) for name in names}
    return {name: name for name in names}


def _doubtComments(comments: Sequence[Line], separator: str, widths: range, hasHeader: bool) -> Iterator[str]:
    """Tell of comments in the shape of a row: an edge such as `#python,java`, or a header in another order."""
    for line in comments:
        if len(row := splitLine(line.text.lstrip("#% \t").rstrip(separator), separator)) in widths:
            skipped = f"line {line.number} ({line.text[:60]!r}) is skipped as a comment"
            if None not in (ends := {_named(row, _SOURCE), _named(row, _TARGET)}):
                if not hasHeader and ends != {0, 1}:
                    yield f"{skipped}; if it is the header, remove its {line.text[0]}"
            elif re.match(r"[#%][^\s#%]", line.text):
                yield f"{skipped}; if it is an edge, put its first cell in quotes, here and in lines like it"


def listEdges(path: str, lines: list[Line], header: bool | None, weighted: bool, comments: Sequence[Line]) -> Listed:
    """List the edges. Without `header`, the rows tell whether they have one."""
    konect = KONECT.match(comments[0].text) if comments and comments[0].number == 1 else None
    lines = [line._replace(text=_BRACKETED.sub(r"\1", line.text)) for line in lines]
    separator, notes = _findSeparator(lines), list[str]()
    texts = {line.number: _tidied(line, separator) for line in lines}
    sample = [splitLine(text, separator) for text in islice(texts.values(), 100 * TITLE_LINES)]
    place = _findHeader(sample) if header is None else 0 if header else None
    if place is None:
        names = _namesFor(lines[0], sample, ["source", "target", "weight", *["time"] * bool(konect)])
        top, columns = lines[0].number - 1, [name for name in names if name][:3]
    else:
        top, names = lines[place].number, sample[place]
        columns = _namedColumns(lines[place], names, notes if weighted else [])
    text = "\n".join(texts.get(number, "") for number in range(1, lines[-1].number + 1))
    table = readRows(io.StringIO(text), path, Header(top, names, separator), columns.__contains__)
    ends, lineAt = table[columns[:2]], {line.number: line for line in lines}
    if (isShort := (ends == "").any(axis=1)).any():
        raise refuseLine(lineAt[isShort.idxmax()], "an edge needs two nodes")
    if konect and konect[1] == "bip":  # each side counts from 1
        ends = ends.radd(["L", "R"])
    widths = range(max(map(names.index, ends)) + 1 if place is not None else len(columns), len(names) + 1)
    notes += [] if konect else islice(_doubtComments(comments, separator, widths, place is not None), 3)

    uses, remedy = ends.stack().value_counts(sort=False), "name its columns source, target"
    isLikeHeader = PANDAS_HEADER.fullmatch(f",{lines[0].text}") or not any(map(_NUMBER.fullmatch, ends.iloc[0]))
    if header is place is konect is None and isLikeHeader and all(uses[end] == 1 for end in ends.iloc[0]):
        notes.append(f"line {ends.index[0]} is read as an edge; if it is a header, {remedy}")
    words = [name for name in uses.index if not _NUMBER.fullmatch(name)]
    if 4 * len(fragments := list(filter(_FRAGMENT.fullmatch, words))) > len(uses):
        why = f"{fragments[0]!r} is a piece of a list; write each edge as two ids, with no brackets or colon"
        raise refuseLine(lineAt[(ends == fragments[0]).any(axis=1).idxmax()], why)
    if header is konect is None and 0 < len(words) <= max(len(uses) // 10, 2) < len(uses):
        why = f"{words[0]!r} stands among ids that are numbers; if it is an id, give solveGraph --header or --no-header"
        raise refuseLine(lineAt[(ends == words[0]).any(axis=1).idxmax()], why)
    twins = uses.index[respelt(uses.index.to_series())][:1]
    notes += [f"{name!r} is spelt otherwise elsewhere, and the two are read as two nodes" for name in twins]
    idOf = _asIds(list(uses.index))
    places = {id: place for place, id in enumerate(sorted(set(idOf.values())))}
    pairs = ends.map(lambda name: places[idOf[name]]).to_numpy()
    return Listed(list(places), pairs, table[columns[2]] if columns[2:] else None, notes)
