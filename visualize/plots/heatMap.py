"""Draw a cross-play table: the first team down, the second across."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from rlcompose.contracts import Array
from rlcompose.study.crossTable import SCRIPTED, CrossTable
from rlcompose.visualize.plots.figures import COLUMN, IN_PRINT, keptApart, shorten, wrapped
from rlcompose.visualize.plots.labels import Labels
from rlcompose.visualize.plots.numbers import decimalsOf, spell

Runs = Mapping[str, tuple[str, int]]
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
        bar.set_label("colours span the trained pairs", fontsize=7)
    return image


def drawHeatMap(table: CrossTable, measure: str, labels: Labels | None = None, runs: Runs | None = None) -> Figure:
    """Draw one measure, with the scripted sides set apart. A small table is a column wide.

    Columns go by the numbers of their rows where names would not fit. `runs` is what `Labels.ofRuns` gives.
    """
    values, names, learned = table.measures[measure], labels or Labels(), table.learnedShape
    rows, columns = ([names.side(side, runs or {}) for side in own] for own in (table.rowSides, table.columnSides))
    columns = [shorten(name.removesuffix(SCRIPTED), 24) for name in columns]
    if learned[1] > 4 or any("…" in name for name in columns[: learned[1]]):
        columns = [table.numbers.get(side, name) for side, name in zip(table.columnSides, columns, strict=True)]
        rows = [
            f"{name}  {table.numbers.get(side, '')}".strip() for side, name in zip(table.rowSides, rows, strict=True)
        ]
    numRows, numColumns = (min(count, MAX_LABELS) for count in values.shape)
    rows = keptApart(rows, lambda name: wrapped(name, 16) if numRows <= 8 and len(name) < 44 else shorten(name, 70))
    decimals = decimalsOf(values.ravel())
    widest = max(len(spell(value, decimals)) for value in values.flat)
    longest = max(len(line) for name in rows for line in name.splitlines() or [""])
    size = (
        max(COLUMN, 0.7 + 0.058 * longest + max(0.33, 0.075 * widest) * numColumns),
        1.4 + (0.3 if numRows <= 8 else 0.22) * numRows,
    )
    with rc_context(IN_PRINT):
        figure = Figure(size, layout="constrained")
        axes = figure.subplots()
        image = _paint(axes, values, learned)
        axes.set_yticks(_ticks(rows), [rows[at] for at in _ticks(rows)], fontsize=7)
        axes.set_xticks(_ticks(columns), [columns[at] for at in _ticks(columns)], fontsize=7)
        for label in axes.get_xticklabels():
            if len(label.get_text()) > 3:
                label.set(rotation=35, ha="right", rotation_mode="anchor")
        down, across = (shorten(names.title(team), 30) for team in table.teams)
        axes.set(xlabel=across, ylabel=down, title=wrapped(names.define(measure), 32, 4))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.grid(False)
        axes.axhline(learned[0] - 0.5, color="white", linewidth=3)
        axes.axvline(learned[1] - 0.5, color="white", linewidth=3)
        if max(values.shape) <= MAX_LABELS:
            for (row, column), value in np.ndenumerate(values):
                text = spell(value, decimals)
                colour = "white" if np.isfinite(value) and np.greater(image.norm(value), 0.62) else "black"
                axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=7)
    return figure
