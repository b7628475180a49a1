"""Recorded episodes on disk, with what it takes to draw them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcompose.contracts import Array, Recording
from rlcompose.storage.files import PathLike, readArchive, replacing, writeArchive
from rlcompose.storage.snapshots import findInRun

_ROW = ("x", "y", "vx", "vy")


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


def loadTrajectories(folder: PathLike, snapshot: int | None = None) -> Trajectories:
    """Load recorded episodes from a run folder, one of its snapshots or a file."""
    stored = readArchive(findInRun(folder, "trajectories", snapshot), "trajectories")
    scene, frames = stored.pop("scene"), stored.pop("frames")
    return Trajectories(Recording(**stored), scene, frames)


def exportCsv(trajectories: Trajectories, path: PathLike) -> None:
    """Write a row for each step: the state before it, each agent's action and reward, and the state after it."""
    import pandas as pd  # late, to keep start-up short

    recording = trajectories.recording
    episodes, steps = np.nonzero(recording.played)
    shape = recording.states.shape[2:]
    names = [f"state{index}" for index in range(math.prod(shape))]
    if bodies := trajectories.scene.get("bodies"):
        names[: 4 * len(bodies)] = [f"{body['role']}{row}.{part}" for row, body in enumerate(bodies) for part in _ROW]
    columns = {"episode": episodes, "step": steps}
    columns |= zip(names, recording.states[episodes, steps].reshape(len(steps), -1).T, strict=True)
    for agent, actions in enumerate(recording.actions):
        columns |= {f"agent{agent}.action{index}": values for index, values in enumerate(actions[episodes, steps].T)}
        columns[f"agent{agent}.reward"] = recording.rewards[episodes, steps, agent]
    nextStates = recording.states[episodes, steps + 1].reshape(len(steps), -1).T
    columns |= zip((f"next.{name}" for name in names), nextStates, strict=True)
    with replacing(path) as partial:
        pd.DataFrame(columns).to_csv(partial, index=False)
