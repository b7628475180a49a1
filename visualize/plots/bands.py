"""Draw the learning curves of conditions: the mean over seeds, with a band."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from rlcompose.contracts import Array
from rlcompose.loop.evaluation import LEARNED
from rlcompose.study.statistics import meanBand
from rlcompose.visualize.plots.comparison import isRate
from rlcompose.visualize.plots.figures import (
    IN_PRINT,
    MARKERS,
    SERIES_COLOURS,
    columnWithLegend,
    markInfinite,
    tickEpisodes,
    titleOf,
    wrapped,
)
from rlcompose.visualize.plots.labels import Labels
from rlcompose.visualize.plots.metrics import CLOCKS
from rlcompose.visualize.plots.yardsticks import drawLevels

Metrics: TypeAlias = Mapping[str, Array]

MAX_POINTS = 100


def chooseColumns(runs: Sequence[Metrics], measures: Sequence[str]) -> dict[str, list[str]]:
    """Give each measure's own column, if any. Self-play's may be that of training, and the pool's two matchups'."""
    logged = dict.fromkeys(name for run in runs for name, column in run.items() if not np.isnan(column).all())

    def columnsOf(measure: str) -> list[str]:
        matchup, _, name = measure.partition(".")
        if name and measure in logged:
            return [measure]
        standIns = [column for column in logged if column.partition(".")[2] == name][:2] if matchup == "pool" else []
        return standIns or [name] * (name in logged and matchup in ("pool", LEARNED))

    return {measure: columnsOf(measure) for measure in measures}


def alignCurves(runs: Sequence[Metrics], column: str, unit: str = "episodes") -> tuple[Array, Array]:
    """Interpolate onto common moments, over the stretch that every run logged; gives those and (seeds, points).

    Runs differ in speed, so in seconds the moments are the mean times at which they had played the same steps.
    """
    if unit == "seconds":
        steps, values = alignCurves(runs, column, "steps")
        times = [np.interp(steps, run["steps"], run["seconds"]) for run in runs if len(steps) and len(run["steps"])]
        return np.mean(times, axis=0) if times else steps, values
    known = [(run, ~np.isnan(run[column] + run[CLOCKS[unit]])) for run in runs if column in run]
    curves = [(run[CLOCKS[unit]][rows], run[column][rows]) for run, rows in known if rows.any()]
    if not curves:
        return np.empty(0), np.empty((0, 0))
    first, last = max(own[0] for own, _ in curves), min(own[-1] for own, _ in curves)
    moments = np.unique(np.concatenate([own for own, _ in curves]))
    moments = moments[(first <= moments) & (moments <= last)]
    if len(moments) > MAX_POINTS:
        moments = np.linspace(first, last, MAX_POINTS)
    return moments, np.array([np.interp(moments, *curve) for curve in curves])


@np.errstate(invalid="ignore")
def drawBands(
    conditions: Mapping[str, Sequence[Metrics]],
    columns: Sequence[str],
    rates: Collection[str] = (),
    labels: Labels | None = None,
    yardsticks: Mapping[str, float] | None = None,
    unit: str = "episodes",
) -> Figure:
    """Draw a panel for each column and a colour for each condition. The bands of `rates` stay within 0 and 1."""
    colours = dict(zip(conditions, SERIES_COLOURS, strict=False))
    names = labels or Labels()
    with rc_context(IN_PRINT):
        figure, panels = columnWithLegend(len(columns), colours)
        for axes, column in zip(panels, columns, strict=True):
            isAlone = False
            for marker, (label, runs) in zip(MARKERS, conditions.items(), strict=False):
                moments, curves = alignCurves(runs, column, unit)
                if not len(moments):
                    continue
                marks: dict[str, Any] = {"marker": marker, "ms": 3, "markevery": len(moments) // 12 + 1}
                axes.plot(moments, curves.mean(axis=0), color=colours[label], linewidth=1.2, **marks)
                markInfinite(axes, moments, curves.mean(axis=0), colours[label])
                if band := meanBand(curves, isRate=isRate(column, curves, rates)):
                    shade: dict[str, Any] = {"color": colours[label], "alpha": 0.16}
                    band = np.maximum(band[0], names.meaning(column).least), band[1]
                    axes.fill_between(moments, *band, linewidth=0, **shade)
                    isKnown = np.pad(np.isfinite(band[0]), 1)
                    if (isLone := isKnown[1:-1] & ~isKnown[:-2] & ~isKnown[2:]).any():  # it would have no width
                        axes.vlines(moments[isLone], band[0][isLone], band[1][isLone], linewidth=4, **shade)
                isAlone |= not band
            title = titleOf(names.setting(column) if "." in column else "in training", names.direction(column))
            axes.set(title=title, ylabel=wrapped(names.quantity(column), 27, 2))
            axes.set_xlabel(unit.title() + " (no band where there is one seed)" * isAlone)
            axes.set_xlim(left=0)
            tickEpisodes(axes)
            drawLevels(axes, yardsticks or {})
    return figure
