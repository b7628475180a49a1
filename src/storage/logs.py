"""Scalars for TensorBoard."""

from collections import Counter
from pathlib import Path
from typing import Any

from rlcompose.errors import importExtra
from rlcompose.storage.files import PathLike, onceFree, writing


def _firstNameIn(path: Path) -> str | None:
    loaders = importExtra("tensorboard.backend.event_processing.event_file_loader", "tensorboard")
    events = loaders.LegacyEventFileLoader(str(path)).Load()
    return next((value.tag for event in events for value in event.summary.value), None)


def dropEvents(folder: Path, firstName: str) -> None:
    """Delete those of TensorBoard's files that begin with a scalar of this name, and leave other writers' alone."""
    for path in folder.glob("events.out.tfevents.*"):
        if _firstNameIn(path) == firstName:
            with writing(path):
                onceFree(path, path.unlink)


class Writer:
    """Takes scalars for TensorBoard. It drops them, and touches no disk, until `open` gives it a folder."""

    def __init__(self) -> None:
        self._events: Any = None
        self._counts: Counter[str] = Counter()

    @property
    def isOpen(self) -> bool:
        return self._events is not None

    def open(self, folder: PathLike) -> None:
        """Write from now on."""
        self.close()
        with writing(folder):
            self._events = importExtra("tensorboard.summary", "tensorboard").Writer(str(folder))

    def addScalar(self, name: str, value: float, step: int | None = None) -> None:
        """Log a value; without a step, at the count of that name's values."""
        if self._events is not None:
            self._counts[name] += 1
            self._events.add_scalar(name, value, self._counts[name] if step is None else step)

    def close(self) -> None:
        """Put all that was logged on disk, and stop writing."""
        if self._events is not None:
            self._events.close()
            self._events = None
