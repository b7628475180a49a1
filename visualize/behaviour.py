"""Figures of behaviour. Each function gives a matplotlib Figure, which a notebook shows and `saveFigure` writes."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rlcompose.behaviour.bodies import agentNames, rolesOf
from rlcompose.behaviour.fields import ValueField
from rlcompose.behaviour.maps import occupancy, rowsOf
from rlcompose.contracts import Array, World
from rlcompose.loop.legend import Legend
from rlcompose.loop.summaries import intervalOf
from rlcompose.storage.names import nameBodies
from rlcompose.visualize.plots.figures import (
    MARKERS,
    SERIES_COLOURS,
    STYLE,
    ShownFigure,
    addLegend,
    saveFigure,
    titleOf,
    wrapped,
)
from rlcompose.visualize.plots.labels import Labels
from rlcompose.visualize.scenes.discs import COLOURS

__all__ = [
    "plotBeliefs",
    "plotCatchRates",
    "plotGrid",
    "plotOccupancy",
    "plotRoles",
    "plotValueFields",
    "saveFigure",
]

MOST_ACROSS = 4
ARROW_EVERY = 4


@contextmanager
def _panels(numRows: int, numColumns: int, width: float, height: float, **shared: Any) -> Iterator[tuple[Any, Any]]:
    with rc_context(STYLE):
        figure = ShownFigure((width * numColumns + 1, height * numRows + 0.5), layout="constrained")
        yield figure, figure.subplots(numRows, numColumns, squeeze=False, **shared)


def _asMap(axes: Axes) -> None:
    axes.grid(False)
    axes.set_aspect("equal")
    axes.spines[:].set_visible(True)
    axes.locator_params(nbins=3)


def plotOccupancy(
    steps: pandas.DataFrame,
    names: Sequence[str] | None = None,
    around: str | None = None,
    halfWidth: float | None = None,
) -> ShownFigure:
    """Draw where some agents or teams are, with a row of maps for each matchup of a table of steps.

    By default these are all agents, or all teams if those are many. With `around` the maps are in that agent's frame.
    """
    agents = [name for name in steps.agent.unique() if name != around]
    names = list(names or (agents if len(agents) <= 6 else steps.team.unique()))
    places = pandas.concat([rowsOf(steps, name) for name in names])[["x", "y"]].abs().max(axis=1)
    halfWidth = halfWidth or float(np.ceil(10 * np.quantile(places, 0.99)) / 10 or 1)
    maps = {
        matchup: [occupancy(own, name, around, halfWidth) for name in names]
        for matchup, own in steps.groupby("matchup", sort=False)
    }
    highest = max(float(np.quantile(own.shares, 0.999)) for row in maps.values() for own in row) or 1
    with _panels(len(maps), len(names), 2.5, 2.6, sharex=True, sharey=True) as (figure, grid):
        for row, (matchup, each) in zip(grid, maps.items(), strict=True):
            row[0].set_ylabel(matchup)
            for axes, name, own in zip(row, names, each, strict=True):
                mesh = axes.pcolormesh(
                    own.edges, own.edges, own.shares, norm=PowerNorm(0.5, 0, highest), rasterized=True
                )
                axes.set_title(name + f" ({own.outside:.0%} off the map)" * (own.outside >= 0.005), fontsize=10)
                axes.plot(*[[0] * bool(around)] * 2, "^", color="white", markeredgecolor="black")
                _asMap(axes)
        figure.colorbar(mesh, ax=grid, label="share of steps in a cell", format=PercentFormatter(1), shrink=0.9)
        title = f"Positions as seen from {around}, at the centre and heading up" if around else "Positions in the arena"
        figure.suptitle(title, x=0.01, ha="left")
    return figure


def plotValueFields(world: World, fields: Sequence[ValueField]) -> ShownFigure:
    """Draw each field's values, the moved body's pushes as arrows, and the bodies that were held where they are."""
    roles, agents = rolesOf(world), agentNames(world)
    bodies = list(nameBodies(roles))
    with _panels(1, len(fields), 4.6, 3.9) as (figure, grid):
        for axes, field in zip(grid[0], fields, strict=True):
            mesh = axes.pcolormesh(field.places, field.places, field.values, cmap="cividis", rasterized=True)
            figure.colorbar(mesh, ax=axes, label="expected discounted return", shrink=0.85)
            if field.pushes is not None:
                some = slice(ARROW_EVERY // 2, None, ARROW_EVERY)
                arrows = np.moveaxis(field.pushes[some, some], -1, 0)
                axes.quiver(field.places[some], field.places[some], *arrows, color="white", pivot="middle", width=0.005)
            for body, own in enumerate(world.scene["bodies"]):
                if body != field.moved:
                    colour = np.array(COLOURS.get(own["role"], (128, 84, 188))) / 255
                    axes.add_artist(
                        Circle(tuple(field.state[body, :2]), own["radius"], facecolor=tuple(colour), edgecolor="white")
                    )
            where = "its own position" if field.moved == field.agent else f"the position of {bodies[field.moved]}"
            axes.set_title(f"The value for {agents[field.agent]}, by {where}", fontsize=10)
            _asMap(axes)
    return figure


def _meanWithInterval(axes: Axes, x: Any, values: Array, **style: Any) -> None:
    if len(defined := values[~np.isnan(values)]):
        mean = defined.mean()
        low, high = intervalOf(defined) or (mean, mean)
        axes.errorbar(x, mean, [[mean - low], [high - mean]], capsize=3, **style)


def plotRoles(roles: Mapping[str, pandas.DataFrame]) -> ShownFigure:
    """Draw the tables of `rolesIn` side by side, by their names, with 95% intervals over episodes."""
    hunters = list(next(iter(roles.values())).agent.unique())
    with _panels(1, 3, 3.3, 3.1) as (figure, ((shares, distances, gaps),)):
        for rank, (table, colour) in enumerate(zip(roles.values(), itertools.cycle(SERIES_COLOURS))):
            shift, style = (
                0.16 * (rank - (len(roles) - 1) / 2),
                {"color": colour, "marker": MARKERS[rank % len(MARKERS)]},
            )
            for place, hunter in enumerate(hunters):
                own = table[table.agent == hunter]
                _meanWithInterval(shares, place + shift, own.share.to_numpy(), **style)
                _meanWithInterval(distances, place + shift, own.distance.to_numpy(), **style)
            ofPack = table[table.agent == hunters[0]].largestGap
            weights = np.full(len(ofPack), 1 / len(ofPack))
            gaps.hist(ofPack, np.arange(0, 361, 15), weights=weights, color=colour, histtype="step", linewidth=1.8)
        for axes, title in ((shares, "Share of the touches"), (distances, "Distance to the nearest prey")):
            axes.set_xticks(range(len(hunters)), hunters, rotation=90 * (len(hunters) > 5))
            axes.set(title=title, xlim=(-0.5, len(hunters) - 0.5), ylim=(0, 1.15 * axes.get_ylim()[1]))
        gaps.axvline(360 / len(hunters), color="grey", linestyle="--", linewidth=1)
        gaps.set(title="Largest gap around the prey", ylabel="share of episodes", xticks=range(0, 361, 90))
        gaps.set_xlabel(f"degrees ({360 / len(hunters):.0f} is surrounded)")
        for axes in (shares, gaps):
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        addLegend(figure, list(roles), list(itertools.islice(itertools.cycle(SERIES_COLOURS), len(roles))), 4)
    return figure


def plotCatchRates(rates: pandas.DataFrame, others: Mapping[str, float] | None = None) -> ShownFigure:
    """Draw the table of `catchRates`, and any `others` as the rates of whole packs, such as those with people."""
    with _panels(1, 1, 4.2, 3.2) as (figure, ((axes,),)):
        errors = [rates.catchRate - rates.low, rates.high - rates.catchRate]
        axes.errorbar(
            rates.hunters, rates.catchRate, errors, color=SERIES_COLOURS[0], marker="o", capsize=3, label="the pack"
        )
        axes.plot(rates.hunters, rates.independent, "s--", color="grey", label="independent hunters")
        for (name, rate), colour in zip((others or {}).items(), SERIES_COLOURS[1:], strict=False):
            axes.plot(rates.hunters.max(), rate, "D", color=colour, label=name)
        axes.set(xlabel="hunters that move", ylabel="episodes with a touch", xticks=rates.hunters, ylim=(0, None))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.legend()
    return figure


def plotBeliefs(beliefs: Array, goalNames: Sequence[str]) -> ShownFigure:
    """Draw a posterior over goals, (steps, goals), or a panel for each of some episodes' (episodes, steps, goals)."""
    episodes = np.reshape(beliefs, (-1, *np.shape(beliefs)[-2:]))[: 2 * MOST_ACROSS]
    with _panels(len(episodes), 1, 6, 1.5, sharex=True) as (figure, grid):
        colours = list(itertools.islice(itertools.cycle(SERIES_COLOURS), len(goalNames)))
        for number, (axes, own) in enumerate(zip(grid[:, 0], episodes, strict=True)):
            axes.stackplot(np.arange(len(own)), own.T, colors=colours, step="mid")
            axes.set(ylim=(0, 1), xlim=(0, len(own) - 1), ylabel=f"episode {number}" * (len(episodes) > 1))
        grid[-1, 0].set_xlabel("step")
        grid[-1, 0].xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.supylabel("probability of being the goal", fontsize=11)
        addLegend(figure, goalNames, colours, 6)
    return figure


def plotGrid(scores: pandas.DataFrame, measure: str, keys: Sequence[str], legend: Legend | None = None) -> ShownFigure:
    """Draw a measure against the first of some settings, with a panel for each matchup and 95% intervals over episodes.

    `scores` has a row for each run, setting, matchup and episode. Each run and each further setting gets a line.
    """
    across, *others = [*keys, *["run"] * (scores.run.nunique() > 1 or not keys)]
    values, matchups = list(scores[across].unique()), list(scores.matchup.unique())
    areNumbers = scores[across].dtype.kind in "if" and scores[across].notna().all()
    numRows = -(-len(matchups) // MOST_ACROSS)
    with _panels(numRows, -(-len(matchups) // numRows), 2.9, 2.6) as (figure, grid):
        lines = scores.groupby(others, sort=False, dropna=False) if others else [((), scores)]
        labels, colours, names = [], [], Labels(legend=legend or Legend())
        for (levels, line), colour in zip(lines, itertools.cycle(SERIES_COLOURS)):
            for axes, matchup in zip(grid.flat, matchups, strict=False):
                groups = line[line.matchup == matchup].groupby(across, sort=areNumbers, dropna=False)[measure]
                places = [value if areNumbers else list(map(str, values)).index(str(value)) for value, _ in groups]
                axes.plot(places, groups.mean(), color=colour, linestyle="-" if areNumbers else "")
                for place, (_, own) in zip(places, groups, strict=True):
                    _meanWithInterval(axes, place, own.to_numpy(), color=colour, marker="o", markersize=4)
                axes.set_title(
                    titleOf(names.setting(column := f"{matchup}.{measure}"), names.direction(column), 32), fontsize=9
                )
                if not areNumbers:
                    axes.set_xticks(
                        range(len(values)), [wrapped(str(own), 24, 1) for own in values], rotation=45, ha="right"
                    )
            labels += [
                ", ".join(str(own) if key == "run" else f"{key}={own}" for key, own in zip(others, levels, strict=True))
            ]
            colours.append(colour)
        for axes in grid.flat[len(matchups) :]:
            axes.set_visible(False)
        figure.supxlabel(across, fontsize=11)
        figure.supylabel(wrapped(names.quantity(measure), 28, 2), fontsize=10)
        if others:
            addLegend(figure, [wrapped(label, 50, 2) for label in labels], colours, 3)
    return figure
