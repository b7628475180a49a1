"""What all matplotlib figures share: their style, legends and files."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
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
SPARE_COLOURS = ["#286cd0", "#e4781c", "#8054bc", "#109cac", "#d0549c", "#8c6844"]
SERIES_COLOURS = [*SPARE_COLOURS, "#94a020", "#2c3038"]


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


def addLegend(figure: Figure, labels: Sequence[str], colours: Sequence[Any], numColumns: int) -> None:
    """Put a legend of colours above a figure."""
    keys = [Line2D([], [], color=colour, linewidth=3) for colour in colours]
    legend = figure.legend(keys, ["run"] * len(keys), loc="outside upper left", ncols=numColumns)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # set afterwards, since some versions drop a label that starts with "_"


def gridWithLegend(numPanels: int, mostInRow: int, colours: Mapping[str, str]) -> tuple[Figure, list[Axes]]:
    """Make a figure of equal panels, under a legend of colours by label."""
    numRows = math.ceil(numPanels / mostInRow)
    numColumns = math.ceil(numPanels / numRows)
    width, labels = 11.0 if numColumns > 1 else 7.0, [shorten(label, 80) for label in colours]
    legendColumns = max(1, int(12 * width) // (max(map(len, labels), default=0) + 9))
    legendRows = math.ceil(len(labels) / legendColumns)
    figure = Figure((width, 0.4 + 3.2 * numRows + 0.25 * legendRows), layout="constrained")
    if labels:
        addLegend(figure, labels, list(colours.values()), math.ceil(len(labels) / legendRows))
    return figure, [figure.add_subplot(numRows, numColumns, at + 1) for at in range(numPanels)]
