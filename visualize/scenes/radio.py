"""Draw a user's way among base stations, in the colour of the station that serves it."""

import colorsys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL.Image import Image

from rlcompose.contracts import Array
from rlcompose.environment.radio.link import HEAD, POSITION, SECONDS, SERVING, ratesOf, servingOf
from rlcompose.errors import BadInput
from rlcompose.storage.trajectories import Trajectories
from rlcompose.visualize.scenes.canvas import BLUE, GREEN, GREY, INK, PAPER, RED, Canvas, View, addCaptions, fade
from rlcompose.visualize.scenes.look import Colour, Look

PALETTE: Sequence[Colour] = (
    BLUE,
    (236, 140, 16),
    GREEN,
    RED,
    (140, 88, 196),
    (16, 168, 184),
    (140, 92, 60),
    (224, 108, 180),
)
MAX_STATIONS, MOST_IN_A_LEGEND = 64, 8
TRIANGLE = np.array([[0, 1.2], [-1, -0.7], [1, -0.7]])


class Trace(NamedTuple):
    """One episode, with an entry for each state."""

    seconds: Array
    positions: Array
    serving: Array
    rates: Array

    @property
    def handovers(self) -> Array:
        """The states in which the user chose another station."""
        return np.flatnonzero(np.diff(self.serving))


class RadioEpisodes:
    """Recorded episodes of a radio environment, checked."""

    def __init__(self, trajectories: Trajectories) -> None:
        self.recording, scene = trajectories.recording, trajectories.scene
        names, states = scene.get("names"), trajectories.recording.states
        if not (isinstance(names, list) and 0 < len(names) <= MAX_STATIONS and all(isinstance(n, str) for n in names)):
            raise BadInput(f"a radio scene needs the names of 1 to {MAX_STATIONS} stations")
        try:
            self.stations = np.array(scene.get("stations") or np.empty((0, 2)), float)
        except (TypeError, ValueError, OverflowError):
            self.stations = np.empty(0)
        if self.stations.shape not in ((0, 2), (len(names), 2)) or not (np.abs(self.stations) < 1e9).all():
            raise BadInput("a radio scene's stations must be an [x, y] for each name, or empty")
        if states.ndim != 3 or states.shape[2] < HEAD + len(names) or not (np.abs(states) < 1e15).all():
            raise BadInput("a radio scene needs finite states of [serving, seconds, x, y, each station's rate, ...]")
        if not np.isin(states[..., SERVING], range(len(names))).all():
            raise BadInput("these episodes are served by a station that their scene does not have")
        self.names, self.hasPositions = [" ".join(name.split())[:24] for name in names], bool(scene.get("hasPositions"))
        self.labels = [f"station {name}" if name.isdigit() else name for name in self.names]
        self.colours = [PALETTE[index] if index < len(PALETTE) else _hue(index) for index in range(len(names))]

    def __getitem__(self, episode: int) -> Trace:
        if episode not in range(len(self.recording.lengths)):
            raise BadInput(f"there is no episode {episode}: {len(self.recording.lengths)} were recorded")
        states = self.recording.states[episode, : self.recording.lengths[episode] + 1]
        seconds = states[:, SECONDS] - states[0, SECONDS]
        return Trace(seconds, states[:, POSITION], servingOf(states), ratesOf(states, len(self.names)))


def _hue(index: int) -> Colour:
    red, green, blue = (4 * round(63 * part) for part in colorsys.hsv_to_rgb(index * 0.618 % 1, 0.7, 0.7))
    return red, green, blue


class PaintRadio:
    """The painter of scenes of kind "radio". Without positions, time runs to the right and each station has a lane."""

    framesPerStep = 1

    def __init__(self, trajectories: Trajectories, look: Look) -> None:
        self.episodes, self.look = RadioEpisodes(trajectories), look
        self.colours = self.episodes.colours if look.shows("colours") else [INK] * len(self.episodes.colours)
        self.inks: Sequence[Colour] = (INK, GREY, *self.colours[: len(PALETTE)])

    def frames(self, episode: int) -> Iterator[Image]:
        """Draw each state: the way so far, the link to the serving station, and a halo that grows with each rate."""
        trace = self.episodes[episode]
        points = self._points(trace)
        trail = Canvas(self._view(points), self.look.size)
        for step in range(len(points)):
            self._drawWay(trail, trace, points, range(max(step - 1, 0), step))
            canvas = Canvas(trail.view, self.look.size)
            canvas.image.paste(trail.image)
            yield self._finish(canvas, trace, points, episode, step)

    def still(self, episode: int) -> Image:
        """Draw the whole way, with a ring at each handover."""
        trace = self.episodes[episode]
        points = self._points(trace)
        canvas = Canvas(self._view(points), self.look.size, oversample=3)
        self._drawWay(canvas, trace, points, range(len(points) - 1))
        return self._finish(canvas, trace, points, episode, len(points) - 1)

    def paths(self, episode: int) -> dict[str, Array]:
        """Give the user's positions in metres."""
        if not self.episodes.hasPositions:
            raise BadInput("these measurements have no positions")
        return {"user": self.episodes[episode].positions}

    def _points(self, trace: Trace) -> Array:
        if self.episodes.hasPositions:
            return trace.positions
        lanes = np.linspace(1, -1, len(self.colours) + 2)[1:-1]
        return np.stack([np.linspace(-1, 1, len(trace.serving)), lanes[trace.serving]], axis=1)

    def _view(self, points: Array) -> View:
        if self.look.view or not self.episodes.hasPositions:
            return View(self.look.view or 1.1)
        shown = np.concatenate([points, self.episodes.stations])
        return View(max(0.6 * np.ptp(shown, axis=0).max(), 1), *(shown.min(axis=0) + shown.max(axis=0)) / 2)

    def _drawWay(self, canvas: Canvas, trace: Trace, points: Array, steps: range) -> None:
        for step in steps if self.look.shows("trails") else ():
            canvas.line(points[step : step + 2], 4 * canvas.hair, self.colours[trace.serving[step + 1]])

    def _finish(self, canvas: Canvas, trace: Trace, points: Array, episode: int, step: int) -> Image:
        serving, hair, handovers = trace.serving[step], canvas.hair, trace.handovers[trace.handovers < step]
        for index, (place, colour) in enumerate(zip(self.episodes.stations, self.colours, strict=False)):
            if index == serving:
                canvas.line([place, points[step]], 1.5 * hair, fade(colour, 0.6))
            halo = hair * (14 + 3 * np.clip(trace.rates[step, index], 0, 10))
            around = np.linspace(0, 2 * np.pi, 33)
            canvas.line(
                place + halo * np.stack([np.cos(around), np.sin(around)], axis=1), 1.5 * hair, fade(colour, 0.5)
            )
            canvas.polygon(place + 9 * hair * TRIANGLE, colour)
        for moment in handovers if self.look.shows("touches") else ():
            canvas.disc(points[moment], 4.5 * hair, INK)
            canvas.disc(points[moment], 3 * hair, PAPER)
        canvas.disc(points[step], 8 * hair, INK)
        canvas.disc(points[step], 6 * hair, self.colours[serving])
        if not self.look.shows("text"):
            return canvas.finish()
        names = list(self.episodes.labels)
        fits = len(names) <= MOST_IN_A_LEGEND and sum(len(name) + 4 for name in names) <= 56
        if not fits:
            names[serving] = f"served by {names[serving]}"
        legend = list(zip(names, self.colours, strict=True))
        left, right = f"episode {episode}     {trace.seconds[step]:.1f} s", f"handovers {len(handovers)}"
        notes = ["ring: grows with the station's rate"] * bool(len(self.episodes.stations))
        notes += ["disc: the user", *["white dot: a handover"] * self.look.shows("touches")]
        return addCaptions(canvas.finish(), left, right, legend if fits else [legend[serving]], "     ".join(notes))
