"""Draw the map of a dispatch run's groups, beside the demand of its cells."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from rlcompose.contracts import Array
from rlcompose.environment.city.state import DURATION, ORIGIN
from rlcompose.errors import BadInput
from rlcompose.storage.files import PathLike, readArchive
from rlcompose.storage.trajectories import loadTrajectories
from rlcompose.visualize.plots.figures import SERIES_COLOURS, drawing
from rlcompose.visualize.scenes.cityPlan import Plan, partsOf, planCity

__all__ = ["plotGroups"]

MOST_LABELLED = 150


def _drawCells(axes: Axes, plan: Plan, colours: Any, figures: list[str], title: str) -> None:
    axes.add_collection(LineCollection(list(plan.centres[plan.streets]), colors="#b8bcc0", zorder=0))
    axes.add_collection(PolyCollection(list(plan.centres[:, None] + plan.outline), facecolors=colours, edgecolors="w"))
    size = min(95 / (np.ptp(plan.centres, axis=0).max() + 1), 11)
    if len(figures) <= MOST_LABELLED:
        for (x, y), name, figure in zip(plan.centres, plan.names, figures, strict=True):
            axes.text(x, y + 0.22, name, ha="center", va="center", fontsize=0.75 * size, color="#303438")
            axes.text(x, y - 0.1, figure, ha="center", va="center", fontsize=size)
    axes.set(title=title, aspect="equal")
    axes.autoscale_view()
    axes.set_axis_off()


def _sharesOf(folder: Path, numCells: int) -> Array:
    shares = readArchive(folder / "policies.npz", "policies")["agents"][0].get("groupShares")
    if not isinstance(shares, np.ndarray) or shares.ndim != 2 or len(shares) != numCells:
        raise BadInput(f"{folder} holds no dispatcher for its {numCells} cells")
    return shares


def plotGroups(folder: PathLike, path: PathLike) -> None:
    """Draw each cell's likeliest group and its probability, under the policy that the run kept."""
    trajectories = loadTrajectories(folder)
    plan = planCity(trajectories.scene)
    shares, orders = _sharesOf(Path(folder), len(plan.names)), partsOf(trajectories, len(plan.names)).orders[:, :-1, 0]
    demand = np.bincount(orders[orders[..., DURATION] > 0][:, ORIGIN].astype(int), minlength=len(shares)) / len(orders)
    groups, numGroups = shares.argmax(axis=1), shares.shape[1]
    inks = list(map(to_rgb, SERIES_COLOURS)) if numGroups <= 7 else colormaps["turbo"](np.linspace(0, 1, numGroups))
    colours = 0.45 + 0.55 * np.array(inks)[:numGroups, :3]
    with drawing(path, 11, 5.4) as figure:
        left, right = figure.subplots(1, 2)
        title, figures = "Fixed groups", list(map(str, groups))
        if shares.max(axis=1).min() < 1:
            title = f"Likeliest group, and its probability ({1 / numGroups:.0%} by chance)"
            figures = [f"{share:.0%}" for share in shares.max(axis=1)]
        _drawCells(left, plan, colours[groups], figures, title)
        tints = colormaps["Oranges"](0.05 + 0.55 * demand / max(demand.max(), 1))
        _drawCells(right, plan, tints, [f"{count:,.0f}" for count in demand], "Orders in a day")
        sizes = enumerate(np.bincount(groups, minlength=numGroups))
        keys = [Patch(color=colours[group], label=f"group {group}: {size} of {len(groups)}") for group, size in sizes]
        figure.legend(handles=keys, loc="outside lower left", ncols=min(numGroups, 6))
