"""Draw measures against a study's first factor, with the other factors as series and the seeds as dots."""

import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from rlcompose.study.results import ARM
from rlcompose.visualize.plots.comparison import Group, differInLength, rankingOf, spread
from rlcompose.visualize.plots.figures import (
    IN_PRINT,
    MARKERS,
    SERIES_COLOURS,
    columnWithLegend,
    keptApart,
    markInfinite,
    titleOf,
    wrapped,
)
from rlcompose.visualize.plots.yardsticks import drawLevels

MAX_TICKS = 8
INCHES_A_LETTER = 0.035
"""What a slanted name takes in height. The figure grows by that, so that its axes keep their size."""


def _drawSeries(
    axes: Axes, groups: Mapping[float, Group], measure: str, gap: float, scale: float, **style: Any
) -> None:
    """`groups` go by their place on the axis. Seeds stand just right of their mean, so that neither hides the other."""
    means, colour = {x: group.means[measure] for x, group in groups.items()}, style["color"]
    axes.plot(list(means), [mean.value for mean in means.values()], ms=4 * scale, linewidth=1, **style)
    bars = [[(x, end) for end in mean.interval] for x, mean in means.items() if mean.interval]
    axes.add_collection(LineCollection(bars, colors=colour, linewidths=1.4 * scale))
    dots = np.array([(x + gap, value) for x, group in groups.items() for value in group.values(measure)]).reshape(-1, 2)
    axes.scatter(dots[:, 0], dots[:, 1], s=9 * scale**2, color=colour, alpha=0.5, linewidths=0)
    markInfinite(axes, dots[:, 0], dots[:, 1], colour)


def _markUneven(axes: Axes, groups: Mapping[float, Group], measure: str, shortest: int) -> None:
    """Write beside a mean how many of its seeds it rests on, unless on all, and a dagger if any run trained longer."""
    style: dict[str, Any] = {"fontsize": 7, "bbox": {"color": "white", "pad": 0.3, "alpha": 0.8}}
    for x, group in groups.items():
        mean = group.means[measure]
        mark = f"{mean.numSeeds}/{len(group.runs)}" * bool(mean.numMissing)
        if mark := mark + "†" * any(length > shortest for length in group.lengths):
            y, frame = (mean.value, "data") if math.isfinite(mean.value) else (0.05, "axes fraction")
            axes.annotate(mark, (x, y), (-2, 4), ("data", frame), "offset points", ha="right", **style)


def _remarks(groups: Sequence[Group], measure: str, shortest: int) -> list[str]:
    """Explain the marks, and the want of an interval."""
    means = [group.means[measure] for group in groups]
    remarks = {
        "(no interval where there is one seed)": any(mean.numSeeds == 1 for mean in means),
        "(a fraction counts the seeds that have a score)": any(mean.numMissing for mean in means),
        f"(† trained for more than {shortest:,} {groups[0].unit})": differInLength(groups),
    }
    return [remark for remark, isDue in remarks.items() if isDue]


def _tickLevels(figure: Figure, axes: Axes, names: Sequence[str]) -> None:
    """Name the levels upright, in the longest lines that stay apart, or else aslant. Call it when all else is drawn."""
    ticks = range(0, len(names), math.ceil(len(names) / MAX_TICKS))
    longestWord = max((len(word) for at in ticks for word in names[at].split()), default=1)
    for width in sorted({40 // len(ticks), longestWord}, reverse=True):
        if longestWord <= width <= 40 // len(ticks) and max(map(len, names)) < 3 * max(width, 2):
            axes.set_xticks(ticks, keptApart([names[at] for at in ticks], partial(wrapped, width=width, numLines=4)))
            figure.draw_without_rendering()
            boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
            if all(left.x1 + 2 < right.x0 for left, right in itertools.pairwise(boxes)):
                return
    slanted = keptApart([names[at] for at in ticks], partial(wrapped, width=22, numLines=1 + (len(ticks) <= 5)))
    axes.set_xticks(ticks, slanted, rotation=35, ha="right", rotation_mode="anchor")
    figure.set_figheight(figure.get_figheight() + INCHES_A_LETTER * min(max(map(len, slanted)), 22))


def drawFactors(groups: Sequence[Group], measure: str, yardsticks: Mapping[str, float] | None = None) -> Figure:
    """Draw one measure, a column wide. Series beyond the colours are grey lines."""
    factor, *others = sorted(groups[0].levels, key=ARM.__eq__)  # beside a grid, the arms are series
    levels, names, dashes = list(dict.fromkeys(group.levels[factor] for group in groups)), groups[0].labels, ""
    with suppress(ValueError):
        levels, dashes = sorted(levels, key=float), "-"  # only numbers are joined by lines
    places, series = {level: at for at, level in enumerate(levels)}, dict[str, dict[int, Group]]()
    for group in sorted(groups, key=lambda group: places[group.levels[factor]]):
        series.setdefault(group.labelBy(others), {})[places[group.levels[factor]]] = group
    scores = [rankingOf(list(own.values()), measure) for own in series.values()]
    labels = spread(list(series), [float(np.nan_to_num(own, posinf=1e300, neginf=-1e300).mean()) for own in scores])
    colours, step = dict(zip(labels, SERIES_COLOURS, strict=False)), min(0.25, 0.7 / len(labels))
    grey = [own for label, own in series.items() if label not in colours]
    key = (colours if others else {}) | ({f"{len(grey)} more series": "#d0d2d6"} if grey else {})
    shortest = min((length for group in groups for length in group.lengths), default=0)
    with rc_context(IN_PRINT):
        figure, (axes,) = columnWithLegend(1, key)
        lines = [[(x, group.means[measure].value) for x, group in own.items()] for own in grey]
        axes.add_collection(LineCollection(lines, colors="#d0d2d6", linewidths=0.5, zorder=1))
        for rank, (label, colour) in enumerate(colours.items()):
            shifted = {x + step * (rank - (len(labels) - 1) / 2): group for x, group in series[label].items()}
            style = {"color": colour, "marker": MARKERS[rank], "linestyle": dashes}
            _drawSeries(axes, shifted, measure, step / 2.5, 1 if len(groups) <= 24 else 0.5, **style)
            _markUneven(axes, shifted, measure, shortest)
        axes.set(ylabel=wrapped(names.quantity(measure), 27, 2), xlim=(-0.5, len(levels) - 0.5))
        axes.set_title(titleOf(names.setting(measure), names.direction(measure)))
        across = "Condition" if factor == ARM and ARM not in names.own else names.title(factor)
        axes.set_xlabel("\n".join([wrapped(across, 44, 2), *_remarks(groups, measure, shortest)]))
        axes.grid(False, axis="x")
        axes.set_axisbelow(True)
        drawLevels(axes, yardsticks or {})
        _tickLevels(figure, axes, [names.level(factor, level) for level in levels])
    return figure
