"""One score over several environments, and the performance profile of Agarwal et al. (2021)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from rlcompose.contracts import Array
from rlcompose.loop.legend import Legend
from rlcompose.study import statistics
from rlcompose.visualize.pages.board import Board
from rlcompose.visualize.pages.shelf import nameOf
from rlcompose.visualize.plots.comparison import Group
from rlcompose.visualize.plots.figures import IN_PRINT, MARKERS, SERIES_COLOURS, columnWithLegend

OVERALL = "overall"
LEGEND = Legend({OVERALL: {"words": "normalised score over all environments", "better": "higher"}})


def normalised(board: Board, measure: str) -> dict[str, list[float]]:
    """Scale each condition's scores, so that the best run has 1, and the worst run or random play has 0."""
    sign, random = board.signOf(measure), board.baselines(measure).get(board.labels.word("random"), np.nan)
    scores = {group.label: sign * np.array(group.values(measure)) for group in board.groups}
    finite = [own for own in np.hstack(list(scores.values())) if np.isfinite(own)] or [0]
    low, high = np.nanmin([*finite, sign * random]), max(finite)
    return {label: ((own - low) / (high - low or 1)).clip(0, 1).tolist() for label, own in scores.items()}


def drawProfiles(scores: Mapping[str, Array]) -> Figure:
    """Draw, for each condition, the share of its runs in all environments that reach each normalised score."""
    colours = dict(zip(scores, SERIES_COLOURS, strict=False))
    with rc_context(IN_PRINT):
        figure, (axes,) = columnWithLegend(1, colours)
        for marker, (label, own) in zip(MARKERS, scores.items(), strict=False):
            known = own[~np.isnan(own)]
            levels = np.unique([0, *known, 1])
            shares = (known >= levels[:, None]).mean(axis=1)
            axes.step(levels, shares, where="pre", color=colours[label], marker=marker, ms=2.5, linewidth=1.2)
        axes.set(xlabel="Normalised score", ylabel="Share of runs that reach it", xlim=(0, 1.02), ylim=(0, 1.03))
    return figure


@dataclass(frozen=True)
class Overall:
    """`board` has one number for each condition and seed: the mean of its normalised scores in all environments."""

    board: Board
    scores: Mapping[str, Array]
    """For each condition, (environments, seeds)."""
    basis: Mapping[str, str]
    """For each environment, the metric that counts."""

    def profile(self) -> Mapping[str, Any]:
        figure = drawProfiles({group.label: self.scores[group.label].ravel() for group in self.board.shown(OVERALL)})
        return self.board.shelf.figure(figure, nameOf("profile", OVERALL), "The performance profile of each condition")


def overallOf(boards: Sequence[Board]) -> Overall | None:
    """Aggregate each environment's first measure that has a better direction, if two environments have one."""
    firsts = [(own, next((m for m in own.measures if own.labels.meaning(m).better), None)) for own in boards]
    counted = [(board, measure) for board, measure in firsts if measure]
    if len(counted) < 2 or len((first := counted[0][0]).groups) < 2:
        return None
    each, labels = [normalised(*own) for own in counted], replace(first.labels, legend=LEGEND)
    scores, groups = {group.label: np.array([own[group.label] for own in each]) for group in first.groups}, []
    for group in first.groups:
        means = scores[group.label].mean(axis=0)
        runs = [{"seed": run["seed"], OVERALL: mean} for run, mean in zip(group.runs, means, strict=True)]
        groups.append(
            Group(group.levels, runs, {OVERALL: statistics.mean(means, isRate=True)}, {OVERALL: True}, labels)
        )
    basis = {board.task: board.labels.column(measure) for board, measure in counted}
    return Overall(Board(groups, [OVERALL], first.shelf), scores, basis)
