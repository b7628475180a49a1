"""Figures of one radio episode: the user's path, and the signals over time."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from rlcompose.environment.radio.link import atStation, snrDbOf
from rlcompose.errors import BadInput
from rlcompose.storage.files import PathLike
from rlcompose.storage.trajectories import Trajectories
from rlcompose.visualize.plots.figures import drawing
from rlcompose.visualize.scenes.radio import RadioEpisodes

__all__ = ["plotPath", "plotSignals"]

RING: dict[str, Any] = {"facecolor": "white", "edgecolor": "#2c3038", "s": 34, "zorder": 4}


def _addLegend(figure: Figure, axes: Any, episodes: RadioEpisodes, shown: Any, marks: dict[str, Any]) -> None:
    lines = [axes.plot([], [], color=np.divide(episodes.colours[station], 255), lw=3)[0] for station in shown]
    labels = [*(episodes.labels[station] for station in shown), *marks]
    figure.legend([*lines, *marks.values()], labels, loc="outside right upper", ncols=1 + len(labels) // 20)


def plotPath(trajectories: Trajectories, path: PathLike, episode: int = 0) -> None:
    """Draw the user's path in the colour of its serving station, with a ring at each handover."""
    episodes = RadioEpisodes(trajectories)
    if not episodes.hasPositions:
        raise BadInput("these measurements have no positions, so there is no path to draw")
    trace, colours = episodes[episode], np.divide(episodes.colours, 255)
    with drawing(path, 7, 5.6) as figure:
        axes = figure.subplots()
        segments = np.stack([trace.positions[:-1], trace.positions[1:]], axis=1)
        axes.add_collection(LineCollection(list(segments), colors=colours[trace.serving[1:]], lw=3, capstyle="round"))
        marks = {
            "start": axes.scatter(*trace.positions[0], marker="s", color="#2c3038", zorder=5),
            "handover": axes.scatter(*trace.positions[trace.handovers].T, **RING),
        }
        for name, place, colour in zip(episodes.names, episodes.stations, colours, strict=False):
            axes.scatter(place[0], place[1], marker="^", s=170, color=colour, zorder=3)
            axes.annotate(name, place, (10, -3), textcoords="offset points")
        axes.set(xlabel="x (m)", ylabel="y (m)", title=f"The serving station along the path, episode {episode}")
        axes.set_aspect("equal", "datalim")
        axes.margins(0.08)
        _addLegend(figure, axes, episodes, np.unique(trace.serving), marks)


def plotSignals(trajectories: Trajectories, path: PathLike, episode: int = 0) -> None:
    """Draw each station's SNR over time, the serving one's in bold, with the handovers marked."""
    episodes = RadioEpisodes(trajectories)
    trace, colours = episodes[episode], np.divide(episodes.colours, 255)
    levels = np.where(trace.rates < 0, np.nan, snrDbOf(trace.rates))
    served = np.stack([trace.seconds, atStation(levels, trace.serving)], axis=1)
    with drawing(path, 10, 4.6) as figure:
        axes, strip = figure.subplots(2, sharex=True, height_ratios=[12, 1])
        for station, colour in enumerate(colours):
            axes.plot(trace.seconds, levels[:, station], color=colour, lw=0.7, alpha=0.3)
        segments = list(np.stack([served[:-1], served[1:]], axis=1))
        axes.add_collection(LineCollection(segments, colors=colours[trace.serving[1:]], lw=1.8, zorder=3))
        where = axes.get_xaxis_transform()
        lines = axes.vlines(trace.seconds[trace.handovers], 0, 1, "#2c3038", "dashed", lw=0.9, transform=where)
        low, high = np.nanpercentile(levels, [15, 100])
        axes.set(ylabel="SNR (dB)", ylim=(min(low, np.nanmin(served[:, 1], initial=low)) - 2, high + 2))
        axes.set_title(f"Signals, with the serving station's in bold, episode {episode}")
        spans = np.stack([trace.seconds[:-1], np.diff(trace.seconds)], axis=1)
        strip.broken_barh(spans, (0, 1), color=colours[trace.serving[1:]], lw=0.4)
        strip.set(xlabel="seconds", xlim=(0, trace.seconds[-1] or 1), ylim=(0, 1))
        strip.set_yticks([0.5], ["serving"])
        strip.grid(False)
        _addLegend(figure, axes, episodes, np.flatnonzero((trace.rates >= 0).any(axis=0)), {"handover": lines})
