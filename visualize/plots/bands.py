"""Draw the learning curves of conditions: the mean over seeds, with a band."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from rlcompose.contracts import Array
from rlcompose.study.statistics import meanBand
from rlcompose.visualize.plots.figures import SERIES_COLOURS, STYLE, gridWithLegend, shorten, tickEpisodes
from rlcompose.visualize.plots.panels import planPanels

Metrics: TypeAlias = Mapping[str, Array]

MAX_POINTS = 100
MAX_PANELS = 6


def chooseColumns(runs: Sequence[Metrics], measures: Sequence[str]) -> list[str]:
    """Give each measure's own column, else the same measure in the first two matchups, else in training."""
    logged = dict.fromkeys(name for run in runs for name, column in run.items() if np.isfinite(column).any())
    columns: list[str] = []
    for measure in measures:
        name = measure.partition(".")[2]
        skills = [column for column in logged if name and column.partition(".")[2] == name]
        columns += [measure] if name and measure in logged else skills[:2] or [name] * (name in logged)
    return list(dict.fromkeys(columns))[:MAX_PANELS]


def alignCurves(runs: Sequence[Metrics], column: str) -> tuple[Array, Array]:
    """Interpolate onto common episodes, over the stretch that every run logged; gives those and (seeds, points)."""
    known = [(run, np.isfinite(run[column] + run["episode"])) for run in runs if column in run]
    curves = [(run["episode"][rows], run[column][rows]) for run, rows in known if rows.any()]
    if not curves:
        return np.empty(0), np.empty((0, 0))
    first, last = max(own[0] for own, _ in curves), min(own[-1] for own, _ in curves)
    episodes = np.unique(np.concatenate([own for own, _ in curves]))
    episodes = episodes[(first <= episodes) & (episodes <= last)]
    if len(episodes) > MAX_POINTS:
        episodes = np.linspace(first, last, MAX_POINTS)
    return episodes, np.array([np.interp(episodes, *curve) for curve in curves])


def drawBands(conditions: Mapping[str, Sequence[Metrics]], columns: Sequence[str]) -> Figure:
    """Draw a panel for each column and a colour for each condition."""
    colours = dict(zip(conditions, SERIES_COLOURS, strict=False))
    with rc_context(STYLE):
        figure, panels = gridWithLegend(len(columns), 2, colours)
        for axes, column in zip(panels, columns, strict=True):
            isAlone = False
            for label, runs in conditions.items():
                episodes, curves = alignCurves(runs, column)
                if not len(episodes):
                    continue
                marker = "o" if len(episodes) <= 15 else ""
                axes.plot(episodes, curves.mean(axis=0), color=colours[label], linewidth=2, marker=marker, ms=4)
                if band := meanBand(curves):
                    width = 0 if len(episodes) > 1 else 6  # a band of one point shows as a bar
                    axes.fill_between(episodes, *band, color=colours[label], alpha=0.16, linewidth=width)
                isAlone |= not band
            panel = planPanels([column])[0]
            title = f"{shorten(column, 45)}\n{shorten(panel.title, 45)}" if panel.isChaseScore else column
            axes.set(title=shorten(title, 92), ylabel=shorten(panel.unit, 36))
            axes.set_xlabel("episodes" + " (no band where there is one seed)" * isAlone)
            axes.set_xlim(left=0)
            tickEpisodes(axes)
    return figure
