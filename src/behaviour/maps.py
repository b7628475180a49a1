"""Where agents spend their time, in the arena or as another agent sees it."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rlcompose.contracts import Array
from rlcompose.errors import BadInput

if TYPE_CHECKING:
    import pandas

NUM_BINS = 40
MOMENT = ["matchup", "episode", "step"]
"""The columns of a table of steps that its agents' rows for one moment have in common."""


class Occupancy(NamedTuple):
    """The share of an agent's steps in each cell, as (y, x), and the cells' edges. Steps beyond those are `outside`."""

    shares: Array
    edges: Array
    outside: float


def rowsOf(steps: "pandas.DataFrame", name: str) -> "pandas.DataFrame":
    """Give the rows of an agent or of a team, from a table of an environment of bodies."""
    if "x" not in steps:
        raise BadInput("this table has no positions, since its environment has no scene of discs")
    if (rows := steps[steps.agent == name] if (steps.agent == name).any() else steps[steps.team == name]).empty:
        known = dict.fromkeys([*steps.agent.unique(), *steps.team.unique()])
        raise BadInput(f"there is no agent or team {name!r}; choose from {', '.join(known)}")
    return rows


def placesOf(steps: "pandas.DataFrame", name: str, around: str | None = None) -> Array:
    """Give (steps, 2). Seen from `around`, that agent is at the origin and heads up; steps at rest are left out."""
    rows = rowsOf(steps, name)
    if around is None:
        return rows[["x", "y"]].to_numpy()
    pairs = rows.merge(rowsOf(steps, around), on=MOMENT, suffixes=("", "Of"))
    pairs = pairs[(pairs.agent != pairs.agentOf) & (np.hypot(pairs.vxOf, pairs.vyOf) > 1e-9)]
    offsets, headings = (pairs.x - pairs.xOf) + 1j * (pairs.y - pairs.yOf), pairs.vxOf + 1j * pairs.vyOf
    turned = (1j * offsets * np.abs(headings) / headings).to_numpy()
    return np.column_stack([turned.real, turned.imag])


def occupancy(
    steps: "pandas.DataFrame", name: str, around: str | None = None, halfWidth: float = 1.0, numBins: int = NUM_BINS
) -> Occupancy:
    """Count the places of an agent or a team, in the arena or in the frame of the agents `around`."""
    places, edges = placesOf(steps, name, around), np.linspace(-halfWidth, halfWidth, numBins + 1)
    shares = np.histogram2d(places[:, 1], places[:, 0], [edges, edges])[0] / max(len(places), 1)
    return Occupancy(shares, edges, max(1 - float(shares.sum()), 0) if len(places) else 0)


def correlationOf(first: Occupancy, second: Occupancy) -> float:
    """Give Pearson's correlation between two maps, over their cells; NaN if one is flat."""
    with np.errstate(invalid="ignore"):
        return float(np.corrcoef(first.shares.ravel(), second.shares.ravel())[0, 1])
