"""Reading DIMACS, Gset, Matrix Market and edge lists. Whatever is wrong is named with its line."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from rlcompose.contracts import Array
from rlcompose.environment.graphs.edgeLists import Line, Listed, listEdges, refuseLine
from rlcompose.environment.graphs.graph import MAX_NODES, Graph
from rlcompose.environment.userFiles import asNumbers, openText
from rlcompose.errors import BadInput

FORMATS = ("dimacs", "gset", "edges")
_PROBLEM_LINE = re.compile(r"p\s+(edges?|col|clq)\s+\S+\s+\S+", re.IGNORECASE)
# A spreadsheet's #REF! is a broken cell, and a quoted "#tag" with a cell after it is a node.
_COMMENT = re.compile(r'%|(?!"#[^\s"][^"]*"[\s,;|"]*[^\s,;|"])"?(#(?!N/A|[A-Z/0]+[!?])|sep=.$)')
_WHOLE = re.compile(r"[0-9]{1,15}")


@dataclass(frozen=True)
class GraphFile:
    """A graph, the file's own id of each node, and what the user should hear about how it was read."""

    graph: Graph
    ids: Sequence[int | str]
    notes: Sequence[str]


def _words(text: str) -> list[str]:
    text = text.partition("#")[0]
    return re.findall(r"[^\s;]+" if re.search(r"\d[ \t;]+\d", text) else r'[^\s;,"]+', text)


def _counts(line: Line, words: list[str]) -> tuple[int, int]:
    if not all(map(_WHOLE.fullmatch, words)) or len(words) != 2:
        raise refuseLine(line, "the numbers of nodes and edges belong here")
    if not 1 <= int(words[0]) <= MAX_NODES:
        raise refuseLine(line, f"a graph may have 1 to {MAX_NODES:,} nodes")
    return int(words[0]), int(words[1])


def _numbered(rows: list[tuple[Line, list[str]]], numNodes: int, notes: list[str]) -> Listed:
    """List edges `u v [w]` whose nodes count from 1."""
    for line, words in rows:
        if len(words) not in (2, 3) or len(words) != len(rows[0][1]):
            raise refuseLine(line, "an edge is two nodes, with a weight on every line or on none")
        if not all(_WHOLE.fullmatch(word) and 1 <= int(word) <= numNodes for word in words[:2]):
            raise refuseLine(line, f"by the file's line of counts, nodes are numbered from 1 to {numNodes}")
    pairs, weights = [(int(u) - 1, int(v) - 1) for _, (u, v, *_) in rows], [w for _, row in rows for w in row[2:]]
    return Listed(range(1, numNodes + 1), pairs, weights, [line for line, _ in rows], notes)


def _listDimacs(lines: list[Line]) -> Listed:
    counts, rows, notes = None, [], []
    for line in lines:
        kind, *words = _words(line.text) or [""]
        if kind.lower() == "p" and not counts:
            counts = _counts(line, words[1:])
        elif kind.lower() == "e" and counts:
            rows.append((line, words))
        elif kind.lower() == "n" and counts and len(words) == 2:
            notes = ["its node weights are ignored: every node counts 1"]
        elif not kind.lower().startswith("c"):
            raise refuseLine(line, "DIMACS has `c` comments, one `p edge N M`, and then `e u v` or `n v weight`")
    if not counts:
        raise BadInput("it has no line `p edge N M`")
    listed = _numbered(rows, counts[0], notes)
    if counts[1] not in (len(rows), 2 * len(rows), len(set(map(frozenset, listed.pairs)))):
        notes.append(f"it announces {counts[1]:,} edges and lists {len(rows):,}; is it whole?")
    return listed


def _listGset(lines: list[Line], isMatrix: bool) -> Listed:
    words = _words(lines[0].text)
    if isMatrix and (len(words) != 3 or words.pop(0) != words[0]):
        raise refuseLine(lines[0], "a graph's matrix is square and in coordinate form: `N N entries`")
    numNodes, numEdges = _counts(lines[0], words)
    listed = _numbered([(line, _words(line.text)) for line in lines[1:]], numNodes, [])
    if numEdges not in (len(listed.pairs), len(set(map(frozenset, listed.pairs)))):
        raise refuseLine(lines[0], f"as Gset's `N M` it announces {numEdges:,} edges, and {len(lines) - 1:,} follow")
    return listed


def _doubtCounts(lines: list[Line], numNodes: int, numEdges: int) -> list[str]:
    """Refuse or note a first line that may be `N M`, since no node after it is above N."""
    pairs = []
    for line in lines[1:]:
        pairs.append(words := _words(line.text))
        if len(words) != 2 or not all(_WHOLE.fullmatch(word) and int(word) <= numNodes for word in words):
            return []
    remedy = "put the header `source target` in its place or above it, or give solveGraph --format gset or edges"
    doubt = f"this may be an edge, or the numbers of nodes and edges ({len(pairs):,} lines follow); {remedy}"
    if numEdges in (len(pairs), 2 * len(pairs), len(set(map(frozenset, pairs)))) or (pairs and numEdges > numNodes):
        raise refuseLine(lines[0], doubt)
    return [f"line {lines[0].number} is read as an edge, but {doubt}"] if pairs else []


def _guessFormat(lines: list[Line], notes: list[str]) -> str:
    if any(_PROBLEM_LINE.match(line.text) for line in lines):
        return "dimacs"
    if all(line.text[:2] in ("c", "c ", "e ") for line in lines) and re.match(r"e \d+ \d+", lines[-1].text):
        return "dimacs"
    first, rest = _words(lines[0].text), [_words(line.text) for line in lines[1:10]]
    if len(first) != 2 or not all(map(_WHOLE.fullmatch, first)):
        return "edges"
    if 2 * sum(len(words) == 3 for words in rest) > len(rest):
        return "gset"
    notes += _doubtCounts(lines, int(first[0]), int(first[1]))
    return "edges"


def _weightsOf(listed: Listed, path: Path) -> Array:
    separator, weights = ";" if ";" in listed.lines[0].text else "", None
    if not separator:  # among semicolons, 1.000 may be a thousand
        with suppress(ValueError):
            weights = np.array(listed.weights, float)
    if weights is None:
        import pandas as pd  # late, since most files spell their numbers plainly

        column = pd.Series(listed.weights, [line.number for line in listed.lines], dtype=str, name="the weight")
        column.attrs = {"path": path.name, "separator": separator}
        try:
            weights = asNumbers(column).to_numpy()
        except BadInput as error:
            raise BadInput(str(error).removeprefix(f"{path.name}, ")) from None
    first: dict[frozenset[int], tuple[Line, float]] = {}
    for line, pair, weight in zip(listed.lines, listed.pairs, weights.tolist(), strict=True):
        if not (math.isfinite(weight) and abs(weight) < 1e30):
            raise refuseLine(line, "the weight is missing, or is no number below 1e30")
        earlier, theirs = first.setdefault(frozenset(pair), (line, weight))
        if theirs != weight and pair[0] != pair[1]:
            raise refuseLine(line, f"line {earlier.number} gives this edge the weight {theirs:g}; list it once")
    return weights


def readGraph(
    path: str | Path, weighted: bool = True, format: str | None = None, header: bool | None = None
) -> GraphFile:
    """Read a file in any of the `FORMATS`. Unless they are given, its content tells its format and any header.

    Without `weighted`, as for a cover, every edge weighs 1 whatever the file says.
    """
    if format not in (None, *FORMATS):
        raise BadInput(f"the format {format!r} is none of {', '.join(FORMATS)}")
    with openText(path) as stream:
        lines = [Line(number, text.strip()) for number, text in enumerate(stream, 1)]
    isMatrix = bool(lines) and lines[0].text.lower().startswith("%%matrixmarket")
    lines = [line for line in lines if line.text.strip(',;|" \t')]
    data, comments, doubts = list[Line](), list[Line](), list[str]()
    for line in lines:
        (comments if _COMMENT.match(line.text) else data).append(line)
    try:
        if not data:
            raise BadInput("it holds no graph")
        format = format or ("gset" if isMatrix else "edges" if header is not None else _guessFormat(data, doubts))
        if format == "edges":
            listed = listEdges(data, header, weighted, comments)
        else:
            listed = _listDimacs(data) if format == "dimacs" else _listGset(data, isMatrix)
        if len(listed.ids) > MAX_NODES:
            raise BadInput(f"it has {len(listed.ids):,} nodes, and the limit is {MAX_NODES:,}")
        weights = _weightsOf(listed, Path(path)) if weighted and listed.weights else None
    except BadInput as error:
        raise BadInput(f"{path}{',' if str(error).startswith('line') else ':'} {error}") from None
    notes = [f"{path}: {note}" for note in doubts + listed.notes]
    return GraphFile(Graph.of(len(listed.ids), listed.pairs, weights), listed.ids, notes)


@lru_cache(maxsize=4)
def _readFiles(files: tuple[tuple[Path, int, int], ...], weighted: bool, warn: Callable[[str], None]) -> list[Graph]:
    read = [readGraph(path, weighted) for path, *_ in files]
    for note in (note for file in read for note in file.notes):
        warn(f"warning: {note}")
    return [file.graph for file in read]


def readFolder(folder: Path, weighted: bool, warn: Callable[[str], None]) -> list[Graph]:
    """Read every file in and below a folder but hidden ones and READMEs, in the order of their names."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder of graph files")
    names = sorted(path.relative_to(folder).parts for path in folder.rglob("*") if path.is_file())
    skipped = re.compile(r"\.|readme|licen[cs]e|thumbs\.db|desktop\.ini", re.IGNORECASE)
    paths = [folder.joinpath(*name).resolve() for name in names if not any(map(skipped.match, name))]
    return _readFiles(tuple((path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths), weighted, warn)
