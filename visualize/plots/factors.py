"""Draw measures against a study's first factor, with the other factors as series and the seeds as dots."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from rlcompose.study.results import ARM
from rlcompose.visualize.plots.comparison import Group, spread
from rlcompose.visualize.plots.figures import SERIES_COLOURS, STYLE, gridWithLegend, markInfinite, shorten

MAX_TICKS = 8


def _drawSeries(axes: Axes, groups: Mapping[float, Group], measure: str, colour: str, gap: float, scale: float) -> None:
    """`groups` go by their place on the axis. Seeds stand just right of their mean, so that neither hides the other."""
    means = {x: group.means[measure] for x, group in groups.items()}
    axes.plot(
        list(means), [mean.value for mean in means.values()], color=colour, marker="D", ms=6 * scale, linewidth=1.4
    )
    bars = [[(x, end) for end in mean.interval] for x, mean in means.items() if mean.interval]
    axes.add_collection(LineCollection(bars, colors=colour, linewidths=2.2 * scale))
    dots = np.array([(x + gap, value) for x, group in groups.items() for value in group.values(measure)]).reshape(-1, 2)
    axes.scatter(dots[:, 0], dots[:, 1], s=24 * scale**2, color=colour, alpha=0.5, linewidths=0)
    markInfinite(axes, dots[:, 0], dots[:, 1], colour)


def drawFactors(groups: Sequence[Group], measures: Sequence[str]) -> Figure:
    """Draw a panel for each measure. Series beyond the colours are grey lines."""
    factor, *others = sorted(groups[0].levels, key=ARM.__eq__)  # beside a grid, the arms are series
    levels = list(dict.fromkeys(group.levels[factor] for group in groups))
    with suppress(ValueError):
        levels = sorted(levels, key=float)
    places, series = {level: at for at, level in enumerate(levels)}, dict[str, dict[int, Group]]()
    for group in sorted(groups, key=lambda group: places[group.levels[factor]]):
        series.setdefault(group.labelBy(others), {})[places[group.levels[factor]]] = group
    scores = [[group.means[measures[0]].value for group in own.values()] for own in series.values()]
    labels = spread(list(series), [float(np.nan_to_num(own, posinf=1e300, neginf=-1e300).mean()) for own in scores])
    colours, step = dict(zip(labels, SERIES_COLOURS, strict=False)), min(0.14, 0.6 / len(labels))
    grey = [own for label, own in series.items() if label not in colours]
    key = (colours if others else {}) | ({f"{len(grey)} more series": "#d0d2d6"} if grey else {})
    with rc_context(STYLE):
        figure, panels = gridWithLegend(len(measures), 3, key)
        for axes, measure in zip(panels, measures, strict=True):
            lines = [[(x, group.means[measure].value) for x, group in own.items()] for own in grey]
            axes.add_collection(LineCollection(lines, colors="#d0d2d6", linewidths=0.6, zorder=1))
            for rank, (label, colour) in enumerate(colours.items()):
                shift = step * (rank - (len(labels) - 1) / 2)
                shifted = {x + shift: group for x, group in series[label].items()}
                _drawSeries(axes, shifted, measure, colour, step / 2.5, 1 if len(groups) <= 24 else 0.5)
            ticks = range(0, len(levels), math.ceil(len(levels) / MAX_TICKS))
            axes.set_xticks(ticks, [shorten(levels[at], 24) for at in ticks])
            if sum(len(levels[at]) + 2 for at in ticks) > 36:
                for text in axes.get_xticklabels():
                    text.set(rotation=30, ha="right", rotation_mode="anchor")
            isAlone = any(group.means[measure].numSeeds == 1 for group in groups)
            axes.set(title=shorten(measure, 36), xlim=(-0.5, len(levels) - 0.5))
            axes.set_xlabel(shorten(factor, 36) + "\n(no interval where there is one seed)" * isAlone)
            axes.grid(False, axis="x")
            axes.set_axisbelow(True)
    return figure
