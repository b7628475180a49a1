"""Playing a stored run again. Nothing that the folder names is imported unless it ships with rlcompose."""

import argparse
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from rlcompose.contracts import NamedGenerators, World
from rlcompose.errors import BadInput
from rlcompose.exec.experiment import BUILT_IN, loadExperiment
from rlcompose.run.folder import inputCopy, readCondition


def addReplayFlags(parser: argparse.ArgumentParser) -> None:
    """Add the flags by which a user vouches for code of their own."""
    parser.add_argument("--script", metavar="FILE", help="the script of your own that made the run")
    parser.add_argument("--env", metavar="NAME", help="the run's env again, if it comes from a module of your own")


def worldOfRun(
    folder: Path, script: str | None = None, env: str | None = None, changes: Mapping[str, Any] | None = None
) -> Callable[[NamedGenerators], World]:
    """Give the function that builds a run's world, with some of its settings changed."""
    stored = readCondition(folder)
    if not script and (stored["ownScript"] or stored["experiment"] not in BUILT_IN):
        raise BadInput(
            f"{folder} was made by a script of your own, and opening a run never runs its code unasked. "
            f"Name it with --script FILE; the run keeps a copy as {inputCopy(folder, 'script', 'copy.py')}"
        )
    experiment, settings = loadExperiment(script or stored["experiment"]), stored["settings"]
    if settings.get("env"):
        from rlcompose.environment.external import requireTrusted

        requireTrusted(settings["env"], env)
    keys = experiment.Condition.inputFileKeys()
    copies = {key: str(inputCopy(folder, key, settings[key])) for key in keys if settings.get(key)}
    return partial(experiment.buildWorld, experiment.Condition.fromSettings(settings | copies | dict(changes or {})))
