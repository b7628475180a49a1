"""Find the panels of a learning curve that tell nothing new."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from rlcompose.contracts import Array
from rlcompose.visualize.plots.panels import Panel

Runs: TypeAlias = Mapping[str, Mapping[str, Array]]

FLAT = 1e-4
"""Numbers that differ by no more than this share of their size count as constant."""
FEWEST_POINTS = 4
TOLERANCE = 0.002
"""Curves count as the same within this share of their range, which is about a pixel."""


def _valuesOf(panel: Panel, runs: Runs) -> dict[tuple[str, str], Array]:
    """Give all that a panel shows, by its run and its label."""
    values = {("", name): np.array([level]) for name, level in panel.levels.items()}
    for name, run in runs.items():
        values |= {(name, curve.label): run[curve.column] for curve in panel.curves if curve.column in run}
    return {key: own for key, own in values.items() if not np.isnan(own).all()}


def _isRescaled(values: Mapping[tuple[str, str], Array], source: Mapping[tuple[str, str], Array]) -> bool:
    if not values.keys() <= source.keys():
        return False
    x, y = (np.concatenate([each[key] for key in values]) for each in (source, values))
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    if not np.isfinite(x).all() or len(np.unique(x)) < FEWEST_POINTS or not np.ptp(y):
        return False
    x, y = ((each - each.mean()) / np.ptp(each) for each in (x, y))
    return bool(min(np.abs(y - x).max(), np.abs(y + x).max()) <= TOLERANCE)


def dropRepeats(panels: Sequence[Panel], runs: Runs) -> tuple[list[Panel], list[str]]:
    """Give the panels that are neither constant nor an earlier one in other units, and a remark on each other one."""
    kept: dict[Panel, dict[tuple[str, str], Array]] = {}
    remarks = []
    for panel in panels:
        values = _valuesOf(panel, runs)
        numbers = np.concatenate(list(values.values()))
        numbers = numbers[~np.isnan(numbers)]
        sources = (other for other in kept if other.section == panel.section and _isRescaled(values, kept[other]))
        if panel.isChaseScore or np.isinf(numbers).any():
            kept[panel] = values
        elif len(numbers) > 1 and np.ptp(numbers) <= FLAT * np.abs(numbers).max():
            remarks.append(f"{panel.title} stays at {numbers[0]:.4g}")
        elif source := next(sources, None):
            remarks.append(f"{panel.title} is {source.title} rescaled")
        else:
            kept[panel] = values
    return (list(kept), remarks) if kept else (list(panels), [])
