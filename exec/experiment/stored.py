"""Playing a stored run again. Nothing that the folder names is imported unless it ships with rlcompose."""

import argparse
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlcompose.conditions import Condition
from rlcompose.errors import BadInput
from rlcompose.exec.experiment import BUILT_IN, Experiment, loadExperiment
from rlcompose.run.folder import inputCopy, readCondition


def addReplayFlags(parser: argparse.ArgumentParser) -> None:
    """Add the flags by which a user vouches for code of their own."""
    parser.add_argument("--script", metavar="FILE", help="the script of your own that made the run")
    parser.add_argument("--env", metavar="NAME", help="the run's env again, if it comes from a module of your own")


def openRun(folder: Path, script: str | None = None, env: str | None = None) -> tuple[Experiment[Any], dict[str, Any]]:
    """Give a run's experiment and its settings, in which its own copies stand for the user's files."""
    stored = readCondition(folder)
    if not script and (stored["ownScript"] or stored["experiment"] not in BUILT_IN):
        raise BadInput(
            f"{folder} was made by a script of your own, and opening a run never runs its code unasked. "
            f"Name it with --script FILE; the run keeps a copy as {inputCopy(folder, 'script', 'copy.py')}"
        )
    experiment = loadExperiment(script or stored["experiment"])
    settings = experiment.Condition.completeStored(stored["settings"])
    if settings.get("env"):
        from rlcompose.environment.external.trust import requireTrusted

        requireTrusted(settings["env"], env)
    keys = experiment.Condition.inputFileKeys()
    copies = {key: str(inputCopy(folder, key, settings[key])) for key in keys if settings.get(key)}
    return experiment, settings | copies


def keysUnread(condition: Condition, build: Callable[[Any], object]) -> set[str]:
    """Give the keys that cannot affect what `build(condition)` makes, since it never reads them.

    There are none if it reads them all at once, or keeps the condition and so may read them later.
    """
    read: set[str] = set()

    class Watched(type(condition)):  # type: ignore[misc]
        def __getattribute__(self, name: str) -> Any:
            read.add(name)
            return super().__getattribute__(name)

    watched = condition.model_copy()
    object.__setattr__(watched, "__class__", Watched)
    built, reference = build(watched), weakref.ref(watched)  # `built` stays alive, with whatever it holds
    del watched
    isOpaque = reference() is not None or read & {"__dict__", "__pydantic_private__"}
    del built
    return set() if isOpaque else set(type(condition).model_fields) - read
