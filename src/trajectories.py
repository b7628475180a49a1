"""Recorded episodes on disk, with what it takes to draw them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcompose.contracts import Array, Recording
from rlcompose.files import PathLike, readArchive, writeArchive


@dataclass(frozen=True)
class Trajectories:
    """Episodes and the scene that they play in."""

    recording: Recording
    scene: Mapping[str, Any]
    frames: Array | None = None
    """(episodes, steps, frames, entities, 2): the positions after each physics frame, where a step has several."""


def saveTrajectories(trajectories: Trajectories, path: PathLike) -> None:
    """Write a `trajectories.npz`."""
    content = {**vars(trajectories.recording), "scene": trajectories.scene, "frames": trajectories.frames}
    writeArchive(path, "trajectories", content)


def loadTrajectories(path: PathLike) -> Trajectories:
    """Read a `trajectories.npz`, given by itself or by its run folder."""
    stored = readArchive(Path(path, "trajectories.npz") if Path(path).is_dir() else path, "trajectories")
    scene, frames = stored.pop("scene"), stored.pop("frames")
    return Trajectories(Recording(**stored), scene, frames)
