"""Draw baselines beside a learning curve: as lines across it only where they come from its own episodes."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from rlcompose.visualize.plots.figures import shorten, wrapped

GREY = "#6c727c"
MOST_LINES, MOST_LEVELS = 10, 4
MOST_STRETCH = 3
"""Baselines may widen a panel's range to this many times that of its curves."""
LABEL_GAP = 0.062
"""As a share of the panel's height."""


def _widen(low: float, high: float, levels: list[float], stretch: float = MOST_STRETCH) -> tuple[float, float]:
    """Take in each level in turn that does not flatten the curves."""
    widest = stretch * (high - low) or np.inf
    for level in levels:
        if np.isfinite(level) and max(high, level) - min(low, level) <= widest:
            low, high = min(low, level), max(high, level)
    return low, high


def _spread(heights: list[float], gap: float = LABEL_GAP) -> list[float]:
    """Move rising heights apart, to between 0 and 1, until their labels do not overlap."""
    steps = gap * np.arange(len(heights))
    slack = np.clip(heights, 0, 1) - steps
    middle = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    return (middle.clip(0, 1 - steps[-1]) + steps).tolist()


def _inFigures(value: float) -> str:
    text = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.{4 if abs(value) >= 1 else 3}g}"
    return text.replace("-", "\N{MINUS SIGN}")


def drawYardsticks(
    axes: Axes, levels: Mapping[str, float], own: float | None, colour: str, since: float | None
) -> None:
    """Label each level, with a line from `since` on, or else a tick in the margin beside the run's diamond.

    A level far from the curves gets only its label.
    """
    shown = list(filter(np.isfinite, [*axes.dataLim.intervaly, *([] if own is None else [own])])) or [0]
    low, high = min(shown), max(shown)
    nearest = sorted(levels.items(), key=lambda item: abs(item[1] - (low + high) / 2))[:MOST_LINES]
    low, high = _widen(low, high, [level for _, level in nearest])
    margin = 0.06 * (high - low or abs(high) or 1)
    bottom, top = axes.set_ylim(low - margin, high + margin)
    marks = [(level, shorten(name, 20), False) for name, level in nearest]
    marks = sorted(marks if own is None else [*marks, (own, "this run", True)])
    heights = _spread([(level - bottom) / (top - bottom) for level, _, _ in marks])
    edge = axes.get_yaxis_transform()
    for (level, name, isOwn), height in zip(marks, heights, strict=True):
        arrow = "↓ " if level < bottom else "↑ " if level > top else ""
        ink, weight = (colour, "bold") if isOwn else (GREY, "normal")
        label = f"{arrow}{name} {_inFigures(level)}"
        axes.text(1.05, height, label, transform=axes.transAxes, va="center", size=10, color=ink, weight=weight)
        if arrow:
            continue
        leader = [(level - bottom) / (top - bottom), height]
        axes.plot([1, 1.04], leader, transform=axes.transAxes, clip_on=False, color=ink, linewidth=0.6)
        if since is None:
            axes.plot([1], [level], "D" if isOwn else "<", transform=edge, clip_on=False, color=ink, ms=6, zorder=4)
        else:
            axes.plot([since, axes.get_xlim()[1]], [level] * 2, color=GREY, lw=0.9, linestyle=(0, (5, 3)), zorder=1.8)
    heading = "final evaluation,\non other episodes" if since is None else "on validation's\nown episodes"
    axes.text(1.05, 1.05, heading, transform=axes.transAxes, size=10, color=GREY, style="italic")


def drawLevels(axes: Axes, levels: Mapping[str, float]) -> None:
    """Draw labelled lines across a small panel, with their names in its margin. A far one gets only an arrow."""
    if not (levels and np.isfinite(axes.dataLim.intervaly).all()):
        return
    low, high = axes.dataLim.intervaly
    nearest = sorted(levels.items(), key=lambda item: abs(item[1] - (low + high) / 2))[:MOST_LEVELS]
    low, high = _widen(low, high, [level for _, level in nearest], 2 * MOST_STRETCH)
    bottom, top = axes.set_ylim(low - (margin := 0.06 * (high - low or abs(high) or 1)), high + margin)
    marks = sorted((level, name) for name, level in nearest)
    heights = _spread([(level - bottom) / (top - bottom) for level, _ in marks], 3 * LABEL_GAP)
    for (level, name), height in zip(marks, heights, strict=True):
        if not (beyond := " ↓" if level < bottom else " ↑" if level > top else ""):
            axes.axhline(level, color=GREY, linewidth=0.7, linestyle=(0, (4, 2.5)), zorder=1.5)
        label = wrapped(f"{name} {_inFigures(level)}{beyond}", 13)
        axes.text(1.02, height, label, transform=axes.transAxes, va="center", size=7, color=GREY, linespacing=0.95)
