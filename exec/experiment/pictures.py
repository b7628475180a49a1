"""The pictures that a run ends with."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlcompose.errors import BadInput
from rlcompose.process.console import say
from rlcompose.storage.trajectories import loadTrajectories

DEMO_STEPS = 200
"""demo.gif holds up to five episodes within this many steps, and cuts a longer one short."""


def drawPictures(
    folder: Path, env: str | None, drawMore: Callable[[Path], None] | None, summary: Mapping[str, Any]
) -> None:
    """Draw the learning curves, the first episodes, and whatever the script adds."""
    from rlcompose.visualize.plotLearning import plotLearning

    plotLearning([folder], folder / "learningCurve.png", summary=summary)
    drawDemo(folder, env)
    if drawMore:
        drawMore(folder)


def drawDemo(folder: Path, env: str | None) -> None:
    """Draw a run's first episodes as demo.gif, or say why they cannot be drawn."""
    from rlcompose.visualize.animation import saveAnimation

    trajectories = loadTrajectories(folder)
    lengths = trajectories.recording.lengths.clip(max=DEMO_STEPS)
    trajectories = replace(trajectories, recording=replace(trajectories.recording, lengths=lengths))
    try:
        saveAnimation(trajectories, folder / "demo.gif", min(DEMO_STEPS // int(lengths.max()), 5), trustedEnv=env)
    except BadInput as reason:
        say(f"no demo.gif: {reason}")
