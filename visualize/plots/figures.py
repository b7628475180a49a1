"""What all matplotlib figures share: their style, legends and files."""

import io
import math
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os.path import commonprefix
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import ArrayLike

from rlcompose.errors import BadInput
from rlcompose.storage.files import PathLike, replacing

STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 11,
    "figure.constrained_layout.w_pad": 0.1,
    "figure.constrained_layout.h_pad": 0.08,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.formatter.limits": (-9, 12),
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "legend.fontsize": 10,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
}
COLUMN = 3.3
"""The inches of a paper's column."""
IN_PRINT: dict[Any, Any] = STYLE | {"font.size": 8, "axes.titlesize": 8, "legend.fontsize": 7.5, "axes.linewidth": 0.6}
IN_PRINT |= {"figure.constrained_layout.w_pad": 0.03, "figure.constrained_layout.h_pad": 0.03, "grid.linewidth": 0.5}
SERIES_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#8c8c8c"]
"""Okabe and Ito's, which stay apart for the colour-blind, with grey for their yellow."""
MARKERS = "Dos^vPX*"


class ShownFigure(Figure):
    """A figure that a notebook shows although pyplot has never been loaded."""

    def _repr_png_(self) -> bytes:
        with rc_context(STYLE), io.BytesIO() as picture:
            self.savefig(picture, format="png", dpi=90)
            return picture.getvalue()


def formatOf(path: PathLike) -> str:
    """Give the format that a figure's name asks for, or refuse the name."""
    if (extension := Path(path).suffix.lower()) not in (".png", ".pdf", ".svg"):
        raise BadInput(f"cannot tell what to write as {path}; end its name in .png, .pdf or .svg")
    return extension[1:]


def saveFigure(figure: Figure, path: PathLike, dpi: int = 110) -> None:
    """Write a figure under `STYLE`, part of which matplotlib reads only then."""
    kind = formatOf(path)
    with rc_context(STYLE), replacing(path) as partial:
        figure.savefig(partial, format=kind, dpi=dpi)


@contextmanager
def drawing(path: PathLike, width: float, height: float) -> Iterator[Figure]:
    """Give a figure of so many inches to draw on, and then write it."""
    with rc_context(STYLE):
        yield (figure := Figure((width, height), layout="constrained"))
    saveFigure(figure, path)


def tickEpisodes(axes: Axes) -> None:
    """Mark the x axis with whole numbers such as 20k."""
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def markInfinite(axes: Axes, xs: ArrayLike, ys: ArrayLike, colour: Any) -> None:
    """Show infinite values as triangles on the upper or the lower edge, and name them beside the last."""
    for infinity, edge, marker, name in ((math.inf, 1, "^", "∞"), (-math.inf, 0, "v", "\N{MINUS SIGN}∞")):
        if len(places := np.asarray(xs)[np.equal(ys, infinity)]):
            along = axes.get_xaxis_transform()
            axes.plot(places, [edge] * len(places), marker, color=colour, transform=along, clip_on=False, scaley=False)
            axes.annotate(name, (places[-1], edge), (6, 2 - 10 * edge), along, "offset points", color=colour, size=12)


def shorten(text: str, most: int) -> str:
    """Cut the middle out of a label that is too long."""
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"


def keptApart(names: Sequence[str], cut: Callable[[str], str]) -> list[str]:
    """Cut labels short. Those that would then look alike lose the words that they share, or else get a number."""
    short = list(map(cut, names))
    for text in [text for text, count in Counter(short).items() if count > 1]:
        alike = {at: names[at] for at, own in enumerate(short) if own == text}
        start, end = (commonprefix([name[::way] for name in alike.values()]) for way in (1, -1))  # noqa: RUF071
        first, last = (shared.rfind(" ") + 1 or max(len(shared) - 3, 0) for shared in (start, end))
        for at, name in alike.items() if len(set(alike.values())) > 1 else ():
            short[at] = cut("…" * bool(first) + name[first : len(name) - last] + "…" * bool(last))
    owners = Counter(text for text, _ in set(zip(short, names, strict=True)))
    return [f"{text} ({at + 1})" if owners[text] > 1 else text for at, text in enumerate(short)]


def addLegend(
    figure: Figure, labels: Sequence[str], colours: Sequence[Any], numColumns: int, markers: str = ""
) -> None:
    """Put a legend of colours above a figure."""
    shapes = [{"marker": marker, "ms": 3.5, "linewidth": 1.2} for marker in markers] or [{"linewidth": 3}] * len(
        colours
    )
    keys = [Line2D([], [], color=colour, **shape) for colour, shape in zip(colours, shapes, strict=False)]  # type: ignore[arg-type]
    spacing: dict[str, Any] = {"columnspacing": 1.2, "handlelength": 1.6, "handletextpad": 0.5, "borderpad": 0.1}
    legend = figure.legend(keys, ["run"] * len(keys), loc="outside upper left", ncols=numColumns, **spacing)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # set afterwards, since some versions drop a label that starts with "_"


def wrapped(text: str, width: int, numLines: int = 3) -> str:
    """Break a label into lines of so many letters."""
    return "\n".join(textwrap.wrap(shorten(text, width * numLines - 4), width)) or text


def titleOf(who: str, direction: str, width: int = 44) -> str:
    """Give a panel's title: who plays whom, and on a line of its own which way is better."""
    return "\n".join(filter(None, [wrapped(who[:1].upper() + who[1:], width, 2), direction.strip(" ()").capitalize()]))


def columnWithLegend(numPanels: int, colours: Mapping[str, str]) -> tuple[Figure, list[Axes]]:
    """Make a figure one column wide, of panels one below the other, under a legend. Call it with `IN_PRINT`."""
    labels = keptApart(list(colours), lambda label: wrapped(label, 52, 2))
    numColumns = max(1, 60 // (max(map(len, labels), default=0) + 7))
    numRows = math.ceil(len(labels) / numColumns)
    numLines = numRows + sum(label.count("\n") for label in labels)
    figure = ShownFigure((COLUMN, 2.35 * numPanels + 0.15 * numLines), layout="constrained")
    if labels:
        addLegend(figure, labels, list(colours.values()), math.ceil(len(labels) / numRows), MARKERS + " ")
    return figure, [figure.add_subplot(numPanels, 1, at + 1) for at in range(numPanels)]
