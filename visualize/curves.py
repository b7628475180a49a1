"""Draw the learning curves of one run, or of several overlaid."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, TypeAlias

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rlcompose.contracts import Array
from rlcompose.errors import BadInput
from rlcompose.visualize.figures import SPARE_COLOURS, STYLE, addLegend, tickEpisodes
from rlcompose.visualize.panels import Panel, Section, planPanels

Runs: TypeAlias = Mapping[str, Mapping[str, Array]]

TEAM_COLOURS = {"wolves": "#d83430", "wolf": "#d83430", "sheep": "#24a054", "master": "#286cd0", "": "#505660"}
DASHES = ["-", "--", ":", "-."]
MAX_PANELS = 60


def _runColours(numRuns: int) -> list[Any]:
    if numRuns <= 10:
        return [f"C{run}" for run in range(numRuns)]
    return list(colormaps["turbo"](np.linspace(0.05, 0.95, numRuns)))


def _drawPanel(axes: Axes, panel: Panel, runs: Runs, teamColours: Mapping[str, str]) -> None:
    """Tell teams apart by colour; where there are several runs, colour is theirs and dashes do the rest."""
    keys, isSkill = [], panel.section == Section.SKILL
    for index, curve in enumerate(panel.curves):
        rank = index if len(runs) > 1 else [other.team for other in panel.curves[:index]].count(curve.team)
        colours = _runColours(len(runs)) if len(runs) > 1 else [teamColours[curve.team]]
        dashes: Any = DASHES[rank] if rank < len(DASHES) else (0, (4, 1.5, *[1, 1.5] * (rank - 2)))
        for metrics, colour in zip(runs.values(), colours, strict=True):
            if curve.column in metrics and (known := np.isfinite(metrics[curve.column] + metrics["episode"])).any():
                style: dict[str, Any] = {"color": colour, "linestyle": dashes, "linewidth": 2.2 if isSkill else 1.4}
                marker = "o" if known.sum() <= (15 if isSkill else 1) else ""
                axes.plot(metrics["episode"][known], metrics[curve.column][known], marker=marker, ms=4, **style)
        keys.append(Line2D([], [], color=colours[0] if len(runs) == 1 else TEAM_COLOURS[""], linestyle=dashes))
    if any(curve.label for curve in panel.curves):
        axes.legend(keys, [curve.label for curve in panel.curves])
    axes.set_title(panel.title, fontsize=14 if isSkill else 11, fontweight="bold" if isSkill else "normal")
    axes.set(xlabel="episodes", ylabel=panel.unit)
    tickEpisodes(axes)
    if panel.isChaseScore:
        axes.set_ylim(0, 1.08 * axes.dataLim.ymax or 1)


def _inRows(panels: Sequence[Panel], most: int) -> list[Sequence[Panel]]:
    numRows = math.ceil(len(panels) / most)
    return [panels[len(panels) * row // numRows : len(panels) * (row + 1) // numRows] for row in range(numRows)]


def _arrange(panels: Sequence[Panel]) -> list[Sequence[Panel]]:
    skill = [panel for panel in panels if panel.section == Section.SKILL]
    return _inRows(skill[:2], 2) + _inRows(skill[2:], 3) + _inRows(panels[len(skill) :], 4)


def drawCurves(runs: Runs) -> Figure:
    """Draw the metrics of runs, given by their names."""
    panels = planPanels(name for run in runs.values() for name, column in run.items() if np.isfinite(column).any())
    if not panels:
        raise BadInput("there is nothing to plot yet: no figure has been logged")
    if len(panels) > MAX_PANELS:
        raise BadInput(f"these metrics need {len(panels)} panels, and a figure may have {MAX_PANELS}")
    spare, teams = cycle(SPARE_COLOURS), dict.fromkeys(curve.team for panel in panels for curve in panel.curves)
    teamColours = {team: TEAM_COLOURS.get(team) or next(spare) for team in teams}
    lastEpisode = max(np.max(run["episode"], initial=1, where=np.isfinite(run["episode"])) for run in runs.values())
    rows = _arrange(panels)
    heights = [4.4] + [2.6] * (len(rows) - 1)
    legendColumns = max(1, min(len(runs), 120 // (max(map(len, runs)) + 8)))
    with rc_context(STYLE):
        figure = Figure((13, sum(heights) + 0.3 * math.ceil(len(runs) / legendColumns)), layout="constrained")
        strips = figure.subfigures(len(rows), squeeze=False, height_ratios=heights)[:, 0]
        for row, strip in zip(rows, strips, strict=True):
            for panel, axes in zip(row, strip.subplots(1, len(row), squeeze=False)[0], strict=True):
                _drawPanel(axes, panel, runs, teamColours)
                axes.set_xlim(0, 1.03 * lastEpisode)
        if len(runs) > 1:
            addLegend(figure, list(runs), _runColours(len(runs)), legendColumns)
        else:
            figure.suptitle(next(iter(runs)), x=0.01, ha="left", color=TEAM_COLOURS[""], fontsize=11)
    return figure
