"""Draw a cross-play table: the first team down, the second across."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from rlcompose.contracts import Array
from rlcompose.study.crossTable import SCRIPTED, CrossTable, formatCell
from rlcompose.visualize.plots.figures import STYLE, shorten

MAX_LABELS = 24
"""Beyond this many rows, cells carry no number and only some runs are named."""


def _ticks(names: Sequence[str]) -> range:
    return range(0, len(names), math.ceil(len(names) / MAX_LABELS))


def _paint(axes: Axes, values: Array, shape: tuple[int, int]) -> AxesImage:
    """Scale the colours to runs against runs, if those differ; the bar is pointed where scripted cells lie beyond."""
    image = axes.imshow(values, cmap="Blues", aspect="auto", interpolation="nearest")
    learned, extend = values[: shape[0], : shape[1]], "neither"
    if len(levels := np.unique(learned[np.isfinite(learned)])) > 1:
        image.set_clim(levels[0], levels[-1])
        extend = ("neither", "min", "max", "both")[int(np.any(values < levels[0]) + 2 * np.any(values > levels[-1]))]
    bar = axes.figure.colorbar(image, aspect=30, pad=0.02, extend=extend)
    bar.outline.set_visible(False)
    if extend != "neither":
        bar.set_label("range of runs against runs", fontsize=9.5)
    return image


def drawHeatMap(table: CrossTable, measure: str) -> Figure:
    """Draw one measure, with the scripted sides set apart."""
    values = table.measures[measure]
    numbers, learned = table.numbers, table.learnedShape
    rows = [f"{shorten(name, 70)}  {numbers.get(name, '')}".strip() for name in table.rowSides]
    columns = [numbers.get(name) or shorten(name.removesuffix(SCRIPTED), 24) for name in table.columnSides]
    numRows, numColumns = (min(count, MAX_LABELS) for count in values.shape)
    size = (max(6.5, 2 + 0.075 * max(map(len, rows)) + 0.55 * numColumns), max(3.6, 1.8 + 0.38 * numRows))
    with rc_context(STYLE):
        figure = Figure(size, layout="constrained")
        axes = figure.subplots()
        image = _paint(axes, values, learned)
        axes.set_yticks(_ticks(rows), [rows[at] for at in _ticks(rows)], fontsize=9.5)
        axes.set_xticks(_ticks(columns), [columns[at] for at in _ticks(columns)], fontsize=9.5)
        for label in axes.get_xticklabels():
            if len(label.get_text()) > 3:
                label.set(rotation=35, ha="right", rotation_mode="anchor")
        down, across = (shorten(team, 30) for team in table.teams)
        axes.set(xlabel=across, ylabel=down, title=f"Cross-play: mean {shorten(measure, 40)}")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.grid(False)
        axes.axhline(learned[0] - 0.5, color="white", linewidth=4)
        axes.axvline(learned[1] - 0.5, color="white", linewidth=4)
        if max(values.shape) <= MAX_LABELS:
            for (row, column), value in np.ndenumerate(values):
                decimals = 2 if abs(value) < 10 else 1 if abs(value) < 100 else 0
                text = "–" if np.isnan(value) else formatCell(value, decimals).replace("inf", "∞")
                colour = "white" if np.isfinite(value) and np.greater(image.norm(value), 0.62) else "black"
                axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    return figure
