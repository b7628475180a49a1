"""Draw the learning curves of one run, or of several overlaid."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from rlcompose.errors import BadInput
from rlcompose.loop.evaluation import LEARNED
from rlcompose.loop.legend import Legend
from rlcompose.visualize.plots.figures import (
    SERIES_COLOURS,
    STYLE,
    ShownFigure,
    addLegend,
    markInfinite,
    shorten,
    tickEpisodes,
)
from rlcompose.visualize.plots.metrics import CLOCKS
from rlcompose.visualize.plots.panels import Panel, Section, planPanels, withDirections
from rlcompose.visualize.plots.repeats import Runs, dropRepeats
from rlcompose.visualize.plots.yardsticks import drawYardsticks

TEAM_COLOURS = {"wolves": "#d55e00", "wolf": "#d55e00", "sheep": "#009e73", "master": "#0072b2", "": "#505660"}
TEAM_COLOURS[LEARNED] = SERIES_COLOURS[0]
DASHES = ["-", "--", ":", "-."]
MAX_PANELS = 32
WIDTH = 13
LEGEND_ROW = 0.22
"""In inches, like the width."""


def _runColours(numRuns: int) -> list[Any]:
    if numRuns <= len(SERIES_COLOURS):
        return SERIES_COLOURS[:numRuns]
    return list(colormaps["viridis"](np.linspace(0.05, 0.95, numRuns)))


def _drawLines(axes: Axes, panel: Panel, runs: Runs, teamColours: Mapping[str, str], clock: str) -> list[Line2D]:
    """Give the legend's keys: teams differ in colour, or where that tells runs apart, in their dashes."""
    keys, kinds = [], [(curve.team, curve.isBackdrop) for curve in panel.curves]
    for index, curve in enumerate(panel.curves):
        rank = index if len(runs) > 1 else kinds[:index].count(kinds[index])
        colours = _runColours(len(runs)) if len(runs) > 1 else [teamColours[curve.team]]
        dashes = DASHES[rank] if rank < len(DASHES) else (0, (4, 1.5, *[1, 1.5] * (rank - 2)))
        isBold = panel.section == Section.SKILL and not curve.isBackdrop
        style: dict[str, Any] = {"linestyle": dashes, "linewidth": 2.2 if isBold else 1.4, "zorder": 2 + isBold}
        style["alpha"] = 0.55 if curve.isBackdrop else 1
        for metrics, colour in zip(runs.values(), colours, strict=True):
            if curve.column in metrics and (known := ~np.isnan(metrics[curve.column] + metrics[clock])).any():
                points = metrics[clock][known], metrics[curve.column][known]
                marker = "o" if known.sum() <= (15 if isBold else 1) or np.isinf(points[1]).any() else ""
                axes.plot(*points, color=colour, marker=marker, ms=4, **style)
                markInfinite(axes, *points, colour)
        keys.append(Line2D([], [], color=colours[0] if len(runs) == 1 else TEAM_COLOURS[""], **style))
    return keys


def _legendShape(panel: Panel, width: float) -> tuple[int, int]:
    """Give the fewest rows, and their columns, in which a panel's legend fits so many inches."""
    widths = [0.55 + 0.075 * min(len(curve.label), 40) for curve in panel.curves if curve.label]
    for numColumns in range(len(widths), 0, -1):
        if numColumns == 1 or sum(map(max, np.array_split(widths, numColumns))) <= width:
            return math.ceil(len(widths) / numColumns), numColumns
    return 0, 0


def _drawRow(
    strip: SubFigure, row: Sequence[Panel], runs: Runs, teamColours: Mapping[str, str], since: float | None, unit: str
) -> None:
    """Put each legend between its title and its axes, where no curve can cross it."""
    shapes, clock = _legendShapes(row), CLOCKS[unit]
    end = max(np.max(run[clock], initial=1, where=np.isfinite(run[clock])) for run in runs.values())
    pad = 6 + 72 * LEGEND_ROW * max(shapes)[0]
    for panel, (_, numColumns), axes in zip(row, shapes, strip.subplots(1, len(row), squeeze=False)[0], strict=True):
        keys = _drawLines(axes, panel, runs, teamColours, clock)
        if numColumns:
            labels = [shorten(curve.label, 40) for curve in panel.curves]
            spacing: dict[str, Any] = {"borderaxespad": 0, "borderpad": 0.2, "columnspacing": 1.2, "labelspacing": 0.3}
            axes.legend(keys, labels, loc=(0, 1.01), ncols=numColumns, **spacing).set_in_layout(False)
        size, weight = (13, "bold") if panel.section == Section.SKILL else (11, "normal")
        axes.set_title(shorten(panel.title, 45), fontsize=size, fontweight=weight, pad=pad)
        axes.set(xlabel=unit, ylabel="" if panel.unit.lower() == panel.title.lower() else shorten(panel.unit, 32))
        axes.set_xlim(0, 1.03 * end)
        tickEpisodes(axes)
        if panel.levels and axes.lines:
            axes.update_datalim([(0, 0)], updatey=panel.isChaseScore)
            levels = {name: level for name, level in panel.levels.items() if name != LEARNED}
            drawYardsticks(axes, levels, panel.levels.get(LEARNED), TEAM_COLOURS[LEARNED], since)
        elif panel.isChaseScore:
            axes.set_ylim(0, 1.08 * max(axes.dataLim.ymax, 0) or 1)


def _legendShapes(row: Sequence[Panel]) -> list[tuple[int, int]]:
    return [_legendShape(panel, WIDTH / len(row) - (2.5 if panel.levels else 0.8)) for panel in row]


def _inRows(panels: Sequence[Panel], most: int) -> list[Sequence[Panel]]:
    numRows = math.ceil(len(panels) / most)
    return [panels[len(panels) * row // numRows : len(panels) * (row + 1) // numRows] for row in range(numRows)]


def _arrange(panels: Sequence[Panel]) -> list[Sequence[Panel]]:
    """Give a row of headlines, which alone keep their baselines, and then the rest."""
    skill = [panel for panel in panels if panel.section == Section.SKILL]
    rest = [replace(panel, levels={}) for panel in panels[len(skill[:2]) :]]
    return _inRows(skill[:2], 2) + _inRows(rest, 3)


def drawCurves(
    runs: Runs,
    yardsticks: Mapping[str, float] | None = None,
    since: float | None = None,
    unit: str = "episodes",
    legend: Legend | None = None,
) -> Figure:
    """Draw the metrics of named runs against a unit of `CLOCKS`, beside what `readYardsticks` gives."""
    if lacking := [name for name, run in runs.items() if CLOCKS[unit] not in run and unit != "episodes"]:
        raise BadInput(f"the metrics of {lacking[0]} have no column of {unit}")
    if since:
        since = max(np.interp(since, run["episode"], run[CLOCKS[unit]]) for run in runs.values() if len(run["episode"]))
    logged = (name for run in runs.values() for name, column in run.items() if not np.isnan(column).all())
    panels = planPanels(logged, yardsticks)
    if not panels:
        raise BadInput("there is nothing to plot yet: no figure has been logged")
    panels, remarks = dropRepeats(panels, runs)
    panels = [withDirections(panel, legend or Legend()) for panel in panels]
    if left := panels[MAX_PANELS:]:
        panels, remarks = panels[:MAX_PANELS], [f"{len(left)} more panels, from {left[0].title} on", *remarks]
    teams = dict.fromkeys(curve.team for panel in panels for curve in panel.curves)
    spare = cycle(colour for colour in SERIES_COLOURS if colour not in map(TEAM_COLOURS.get, teams))
    teamColours = {team: TEAM_COLOURS.get(team) or next(spare) for team in teams}
    rows = _arrange(panels)
    heights = [(2.6 if at else 4.4) + LEGEND_ROW * max(_legendShapes(row))[0] for at, row in enumerate(rows)]
    legendColumns = max(1, min(len(runs), 120 // (max(map(len, runs)) + 8)))
    with rc_context(STYLE):
        figure = ShownFigure((WIDTH, sum(heights) + 0.3 * math.ceil(len(runs) / legendColumns)), layout="constrained")
        strips = figure.subfigures(len(rows), squeeze=False, height_ratios=heights)[:, 0]
        for row, strip in zip(rows, strips, strict=True):
            _drawRow(strip, row, runs, teamColours, since, unit)
        small: dict[str, Any] = {"x": 0.01, "ha": "left", "color": TEAM_COLOURS[""]}
        if remarks:
            note = textwrap.fill(f"Not drawn: {'; '.join(remarks)}.", 160, max_lines=6, placeholder=" …")
            figure.supxlabel(note, fontsize=10, **small)
        if len(runs) > 1:
            addLegend(figure, list(runs), _runColours(len(runs)), legendColumns)
        else:
            figure.suptitle(next(iter(runs)), fontsize=11, **small)
    return figure
