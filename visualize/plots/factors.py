"""Draw measures against a study's first factor, with the other factors as series and the seeds as dots."""

import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from rlcompose.study.results import ARM
from rlcompose.visualize.plots.comparison import Group, differInLength, rankingOf, spellLength, spread
from rlcompose.visualize.plots.figures import (
    IN_PRINT,
    MARKERS,
    SERIES_COLOURS,
    columnWithLegend,
    markInfinite,
    shorten,
    wrapped,
)
from rlcompose.visualize.plots.labels import capitalised
from rlcompose.visualize.plots.yardsticks import drawLevels

MAX_TICKS = 8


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


def _markFlaws(axes: Axes, groups: Mapping[float, Group], measure: str, showsLength: bool, colour: str) -> None:
    """Write left of each mean how many of its seeds it rests on, unless on all, and for how long they trained."""
    for x, group in groups.items():
        mean = group.means[measure]
        marks = [f"{mean.numSeeds} of {len(group.runs)} seeds"] * bool(mean.numMissing)
        marks += [f"{spellLength(group)} ep."] * (showsLength and bool(group.lengths))
        if marks:
            isPlaced = math.isfinite(mean.value)
            place: dict[str, Any] = {"xycoords": ("data", "data" if isPlaced else "axes fraction"), "xytext": (-3, 0)}
            style: dict[str, Any] = {"rotation": 90, "ha": "right", "va": "center", "fontsize": 6, "color": colour}
            at = (x, mean.value if isPlaced else 0.5)
            axes.annotate(", ".join(marks), at, textcoords="offset points", **place, **style).set_in_layout(False)


def _tickLevels(figure: Figure, axes: Axes, names: Sequence[str]) -> None:
    """Name the levels upright, in the longest lines that stay apart, or else aslant. Call it when all else is drawn."""
    ticks = range(0, len(names), math.ceil(len(names) / MAX_TICKS))
    longestWord = max((len(word) for at in ticks for word in names[at].split()), default=1)
    for width in sorted({40 // len(ticks), longestWord}, reverse=True):
        if longestWord <= width <= 40 // len(ticks) and max(map(len, names)) < 3 * max(width, 2):
            axes.set_xticks(ticks, [wrapped(names[at], width, 4) for at in ticks])
            figure.draw_without_rendering()
            boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
            if all(left.x1 + 2 < right.x0 for left, right in itertools.pairwise(boxes)):
                return
    axes.set_xticks(ticks, [shorten(names[at], 24) for at in ticks], rotation=35, ha="right", rotation_mode="anchor")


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
    with rc_context(IN_PRINT):
        figure, (axes,) = columnWithLegend(1, key)
        lines = [[(x, group.means[measure].value) for x, group in own.items()] for own in grey]
        axes.add_collection(LineCollection(lines, colors="#d0d2d6", linewidths=0.5, zorder=1))
        for rank, (label, colour) in enumerate(colours.items()):
            shifted = {x + step * (rank - (len(labels) - 1) / 2): group for x, group in series[label].items()}
            style = {"color": colour, "marker": MARKERS[rank], "linestyle": dashes}
            _drawSeries(axes, shifted, measure, step / 2.5, 1 if len(groups) <= 24 else 0.5, **style)
            _markFlaws(axes, shifted, measure, differInLength(groups), colour)
        isAlone = any(group.means[measure].numSeeds == 1 for group in groups)
        axes.set(ylabel=wrapped(names.quantity(measure), 28, 2), xlim=(-0.5, len(levels) - 0.5))
        axes.set_title(wrapped(capitalised(names.setting(measure)), 44, 2))
        across = "Condition" if factor == ARM and ARM not in names.own else names.title(factor)
        axes.set_xlabel(wrapped(across, 44, 2) + "\n(no interval where there is one seed)" * isAlone)
        axes.grid(False, axis="x")
        axes.set_axisbelow(True)
        drawLevels(axes, yardsticks or {})
        _tickLevels(figure, axes, [names.level(factor, level) for level in levels])
    return figure
