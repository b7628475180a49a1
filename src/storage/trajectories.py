"""Recorded episodes on disk, with what it takes to draw them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.contracts import Array, Recording, World
from rlcompose.errors import BadInput
from rlcompose.storage.files import PathLike, readArchive, replacing, writeArchive
from rlcompose.storage.names import nameBodies
from rlcompose.storage.snapshots import findInRun
from rlcompose.storage.tables import asCsv


@dataclass(frozen=True)
class Trajectories:
    """Episodes and the scene that they play in."""

    recording: Recording
    scene: Mapping[str, Any]
    frames: Array | None = None
    """(episodes, steps, frames, entities, 2): the positions after each physics frame, where a step has several."""
    person: Mapping[str, Any] | None = None
    """Where a person played the one episode: who, as which `agent`, and each step's times."""


def saveTrajectories(trajectories: Trajectories, path: PathLike) -> None:
    """Write a `trajectories.npz`."""
    content = {**vars(trajectories.recording), "scene": trajectories.scene, "frames": trajectories.frames}
    writeArchive(path, "trajectories", content | {"person": trajectories.person})


def loadTrajectories(folder: PathLike, snapshot: int | None = None) -> Trajectories:
    """Load recorded episodes from a run folder, one of its snapshots or a file."""
    stored = readArchive(findInRun(folder, "trajectories", snapshot), "trajectories")
    scene, frames, person = stored.pop("scene"), stored.pop("frames"), stored.pop("person", None)
    return Trajectories(Recording(**stored), scene, frames, person)


def findRecordings(sources: Iterable[Path], world: World) -> list[Path]:
    """List the files of episodes among some files, run folders and folders of people's trials. All must fit an
    environment."""
    found, shapes = list[Path](), (np.shape(world.reset()), [len(space.low) for space in world.actionSpaces])
    for source in sources:
        patterns = ("trajectories.npz", "trial-*.npz", "*/trial-*.npz")
        files = sorted(file for pattern in patterns for file in source.glob(pattern)) if source.is_dir() else [source]
        if not files:
            raise BadInput(f"{source} holds no recorded episodes: neither a trajectories.npz nor people's trials")
        found += files
    for file in (found := list({file.resolve(): file for file in found}.values())):
        recording = loadTrajectories(file).recording
        if (recording.states.shape[2:], [own.shape[2] for own in recording.actions]) != shapes:
            raise BadInput(
                f"{file} was recorded in another environment than the run's: its states or its actions differ"
            )
    return found


def _nameState(shape: tuple[int, ...], scene: Mapping[str, Any]) -> list[str]:
    """Name a state's numbers. A body's row begins with x and y, and only the scene's `columns` can tell the rest."""
    names, bodies = [f"state{index}" for index in range(math.prod(shape))], scene.get("bodies", ())
    if len(shape) == 2 and len(bodies) <= shape[0] and (width := shape[1]) >= 2:
        parts = scene.get("columns", ())
        if not len(parts) == len(set(parts)) == width:
            parts = ["x", "y", *(f"column{index}" for index in range(2, width))]
        named = [f"{body}.{part}" for body in nameBodies(body["role"] for body in bodies) for part in parts]
        names[: len(named)] = named
    return names


def exportCsv(trajectories: Trajectories, path: PathLike) -> None:
    """Write a row for each step: the state before it, each agent's action and reward, and the state after it."""
    import pandas as pd  # late, to keep start-up short

    recording = trajectories.recording
    episodes, steps = np.nonzero(recording.played)
    names = _nameState(recording.states.shape[2:], trajectories.scene)
    columns = [("episode", episodes), ("step", steps)]
    if person := trajectories.person:
        columns += [(name, person[name][steps].round(4)) for name in ("seconds", "delay", "paused")]
        columns.append(("late", np.where(person["late"][steps], "TRUE", "FALSE")))
    columns += zip(names, recording.states[episodes, steps].reshape(len(steps), -1).T, strict=True)
    for agent, actions in enumerate(recording.actions):
        taken = actions[episodes, steps].reshape(len(steps), -1).T
        columns += [(f"agent{agent}.action{index}", values) for index, values in enumerate(taken)]
        columns.append((f"agent{agent}.reward", recording.rewards[episodes, steps, agent]))
    nextStates = recording.states[episodes, steps + 1].reshape(len(steps), -1).T
    columns += zip((f"next.{name}" for name in names), nextStates, strict=True)
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.write(asCsv([[name for name, _ in columns]]))
        table = pd.DataFrame(dict(enumerate(values for _, values in columns)))
        table.to_csv(file, header=False, index=False, lineterminator="\r\n")
