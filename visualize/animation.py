"""Turn recorded episodes into a file or a window."""

import importlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.contracts import Recording
from rlcompose.errors import BadInput
from rlcompose.process.console import isNotebook
from rlcompose.storage.files import PathLike, replacing
from rlcompose.storage.tables import asCsv
from rlcompose.storage.trajectories import Trajectories
from rlcompose.visualize.scenes.keys import kindOf
from rlcompose.visualize.scenes.look import Frame, Look, Painter
from rlcompose.visualize.scenes.window import canOpenWindow, playInline, playInWindow
from rlcompose.visualize.scenes.writers import Film, asImages, writeGif, writeHtml, writeMp4, writeSheet

__all__ = ["Look", "VisualizeGymPendulum", "saveAnimation", "showAnimation"]

MAX_FRAMES = 100_000
USUAL_FPS = 30
MAX_SHEET_PIXELS = 80_000_000
FILM_WRITERS = {".gif": writeGif, ".mp4": writeMp4, ".html": writeHtml}
USUAL_LOOK = Look()


def _choosePainter(trajectories: Trajectories, look: Look, trustedEnv: str | None) -> Painter:
    if not trajectories.scene:
        raise BadInput("these episodes cannot be drawn: their environment has no scene")
    kind = kindOf(trajectories.scene)
    if look.everyFrame and (trajectories.frames is None or kind != "discs"):
        raise BadInput("leave out everyFrame: this environment records no physics frames between its steps")
    if look.fps and kind != "discs":
        raise BadInput("leave out fps: only discs can be drawn between their steps")
    Paint = getattr(importlib.import_module(f"rlcompose.visualize.scenes.{kind}"), f"Paint{kind.title()}")
    if kind == "external":
        return Paint(trajectories, replace(look, size=Look.size), trustedEnv)
    return Paint(trajectories, look)


def _atSize(frames: Iterable[Frame], look: Look) -> Iterable[Frame]:
    """Scale to a width that was asked for. Only an environment that draws itself has another."""
    if look.size == Look.size:
        return frames
    return (each.resize((look.size, each.height * look.size // each.width or 1)) for each in asImages(frames))


def _chooseEpisodes(recording: Recording, first: int, numEpisodes: int | None) -> range:
    recorded = range(len(recording.lengths))
    if numEpisodes is not None and numEpisodes < 1:
        raise BadInput(f"the number of episodes must be 1 or more, not {numEpisodes}")
    if first not in recorded:
        raise BadInput(f"there is no episode {first}: {len(recorded)} were recorded, and they count from 0")
    return recorded[first:][:numEpisodes]


def _film(trajectories: Trajectories, painter: Painter, episodes: range, look: Look, title: str) -> Film:
    numFrames = sum(int(trajectories.recording.lengths[episode] * painter.framesPerStep) + 1 for episode in episodes)
    if numFrames > MAX_FRAMES:
        raise BadInput(f"that is {numFrames:,} frames, and an animation may have {MAX_FRAMES:,}; choose fewer episodes")
    frameSeconds = trajectories.scene["stepSeconds"] / painter.framesPerStep / look.speed
    return Film(_atSize(chain.from_iterable(map(painter.frames, episodes)), look), frameSeconds, title, painter.inks)


def buildFilm(
    trajectories: Trajectories,
    numEpisodes: int | None,
    first: int = 0,
    look: Look = USUAL_LOOK,
    title: str = "",
    trustedEnv: str | None = None,
) -> Film:
    """Give the frames of some episodes, which are drawn as they are asked for."""
    painter = _choosePainter(trajectories, look, trustedEnv)
    return _film(trajectories, painter, _chooseEpisodes(trajectories.recording, first, numEpisodes), look, title)


def _writePositions(painter: Painter, episodes: range, frameSeconds: float, path: PathLike) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.write(asCsv([["episode", "frame", "seconds", "body", "x", "y"]]))
        for episode in episodes:
            paths = painter.paths(episode)
            for frame, points in enumerate(np.stack(list(paths.values()), axis=1).tolist()):
                when = [episode, frame, round(frame * frameSeconds, 9)]
                file.write(asCsv([*when, body, *point] for body, point in zip(paths, points, strict=True)))


def saveAnimation(
    trajectories: Trajectories,
    path: PathLike,
    numEpisodes: int | None = 5,
    *,
    first: int = 0,
    look: Look = USUAL_LOOK,
    title: str = "",
    trustedEnv: str | None = None,
) -> None:
    """Write up to `numEpisodes` episodes (None for all) as .gif, .mp4, .html, .png trails or .csv positions."""
    extension = Path(path).suffix.lower()
    if extension not in (*FILM_WRITERS, ".png", ".csv"):
        raise BadInput(f"cannot tell what to write as {path}; end its name in .gif, .mp4, .html, .png or .csv")
    if extension == ".mp4" and trajectories.scene.get("kind") == "discs" and not (look.fps or look.everyFrame):
        look = replace(look, fps=USUAL_FPS)
    painter = _choosePainter(trajectories, look, trustedEnv)
    episodes = _chooseEpisodes(trajectories.recording, first, numEpisodes)
    if extension == ".csv":
        _writePositions(painter, episodes, trajectories.scene["stepSeconds"] / painter.framesPerStep, path)
    elif extension == ".png":
        if len(episodes) > (most := MAX_SHEET_PIXELS // look.size**2):
            raise BadInput(f"a PNG holds up to {most} episodes at this size, not {len(episodes)}")
        writeSheet(_atSize(map(painter.still, episodes), look), path)
    else:
        FILM_WRITERS[extension](_film(trajectories, painter, episodes, look, title or Path(path).stem), path)


def showAnimation(
    trajectories: Trajectories,
    fallbackPath: PathLike = "episodes.gif",
    numEpisodes: int | None = 5,
    *,
    first: int = 0,
    look: Look = USUAL_LOOK,
    title: str = "",
    trustedEnv: str | None = None,
) -> None:
    """Play episodes in a notebook or a window; where none can open, write them as a GIF and say where."""
    film = buildFilm(trajectories, numEpisodes, first, look, title, trustedEnv)
    if isNotebook():
        playInline(film)
    elif canOpenWindow():
        playInWindow(film)
    else:
        writeGif(film, fallbackPath)
        print(f"No window can open here, so the animation is in {Path(fallbackPath).absolute()}")


@dataclass(frozen=True)
class VisualizeGymPendulum:
    """Show a list of (state, action, reward, nextState); with no display, write it to `path` as a GIF."""

    path: PathLike = "pendulum.gif"

    def __call__(self, trajectory: Sequence[Sequence[Any]]) -> None:
        if not len(trajectory):
            raise BadInput("the trajectory has no steps")
        states = np.array([np.hstack(state) for state in [*(step[0] for step in trajectory), trajectory[-1][3]]], float)
        torques, rewards = (np.array([np.ravel(step[part]) for step in trajectory], float) for part in (1, 2))
        recording = Recording(states[None], [torques[None]], rewards[None], np.array([len(trajectory)]))
        showAnimation(Trajectories(recording, {"kind": "pendulum", "stepSeconds": 0.05}), self.path, title="pendulum")
