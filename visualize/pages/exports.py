"""A report's tables as CSV, with every number in a column of its own, and as LaTeX that fits a paper's column."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from pylatexenc.latexencode import UnicodeToLatexEncoder

from rlcompose.storage.tables import asCsv
from rlcompose.study.statistics import Estimate
from rlcompose.visualize.plots.numbers import spell

_SPECIAL = {character: f"\\{character}" for character in "&%$#_{}"} | dict.fromkeys("\n\r\t", " ")
_SPECIAL |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_SPECIAL |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "-": "-{}", "`": r"\`{}"}
_ENCODER = UnicodeToLatexEncoder(non_ascii_only=True, replacement_latex_protection="braces-all")
PRINTABLE = "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿĆćČčĚěĞğİıŁłŃńŇňŐőŒœŘřŚśŞşŠšŰűŹźŻżŽž"
PRINTABLE += "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩµ±×÷·°²³½≤≥≠≈∞√∈→←↑↓–—‘’“”…†§£€"
"""What pdflatex prints with its default fonts and no package. Any other character is written as its code point."""
LINE = 13
"""The letters in a line of a printed cell."""


class Figures(NamedTuple):
    """An estimate, and the decimals that it is printed with."""

    estimate: Estimate
    decimals: int


class Verdict(NamedTuple):
    """A finding in full, its short form for print, and its first word."""

    full: str
    brief: str
    word: str


Cell: TypeAlias = str | int | Figures | Verdict


class Table(NamedTuple):
    """`note` says what the numbers are."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""


def escapeLatex(text: str) -> str:
    """Spell text so that LaTeX prints it, and runs none of it."""

    def spellOne(character: str) -> str:
        if character in _SPECIAL or " " <= character <= "~":
            return _SPECIAL.get(character, character)
        return _ENCODER.unicode_to_latex(character) if character in PRINTABLE else f"U+{ord(character):04X}"

    return "".join(map(spellOne, text.replace("\N{MINUS SIGN}", "-")))


def _inMath(value: float, decimals: int) -> str:
    return spell(value, decimals).translate(str.maketrans({"−": "-", "∞": r"\infty", ",": "{,}", "–": r"\mbox{--}"}))


def _inLatex(cell: Cell, side: str, anchor: str) -> str:
    """Break text into short lines, and put an interval below its value."""
    if isinstance(cell, Figures):
        (value, interval, _), decimals = cell
        middle, *ends = (_inMath(own, decimals) for own in (value, *(interval or ())))
        lines = [f"${middle}$", *[rf"\scriptsize$[{', '.join(ends)}]$"] * bool(ends)]
    else:
        lines = list(map(escapeLatex, textwrap.wrap(cell.brief if isinstance(cell, Verdict) else str(cell), LINE)))
    stacked = (r"\\[-3pt]" if isinstance(cell, Figures) else r"\\").join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}" if lines[1:] else stacked


def _inColumns(cells: Iterable[Cell]) -> Iterator[Any]:
    for cell in cells:
        if isinstance(cell, Figures):
            numbers = cell.estimate.value, *(cell.estimate.interval or (None, None))
            yield from (None if number != number else number for number in numbers)
        else:
            yield cell.full if isinstance(cell, Verdict) else cell


def inCsv(table: Table) -> str:
    """The note goes into the name of the first column of estimates."""
    names, note = list[str](), table.note
    for name, cell in zip(table.header, table.rows[0], strict=True):
        if isinstance(cell, Figures):
            names += [f"{note}: {name}" if note else name, f"{name} low", f"{name} high"]
            note = ""
        else:
            names.append(name)
    return asCsv([names, *map(_inColumns, table.rows)])


def inLatex(table: Table) -> str:
    """Give a tabular for the packages booktabs and graphicx. One that is wider than the line is scaled down."""
    sides = "".join("l" if isinstance(cell, str | Verdict) else "r" for cell in table.rows[0])

    def line(cells: Sequence[Cell], anchor: str) -> str:
        return " & ".join(_inLatex(cell, side, anchor) for cell, side in zip(cells, sides, strict=True)) + r" \\"

    opening = r"{\small\setlength{\tabcolsep}{3pt}\noindent"
    opening += (
        rf"\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{\begin{{tabular}}{{@{{}}{sides}@{{}}}}"
    )
    body = [line(table.header, "b"), r"\midrule", *(line(row, "t") for row in table.rows)]
    note = escapeLatex(" ".join(textwrap.wrap(table.note, 40)))
    closing = r"\end{tabular}}" + rf"\par\smallskip\footnotesize\raggedright {note}.\par" * bool(note) + "}"
    return "\n".join([opening, r"\toprule", *body, r"\bottomrule", closing]) + "\n"
