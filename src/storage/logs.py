"""What learners report: their losses, and scalars for TensorBoard."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.contracts import Array
from rlcompose.errors import NonFinite, importExtra
from rlcompose.storage.files import PathLike, writing

__all__ = ["LossLog"]


class LossLog:
    """A learner's losses since they were last taken. Each is named by an agent and a kind, such as (0, "actor").

    A figure that is no loss has None for its agent, and is logged under its own name: (None, "entropy").
    """

    def __init__(self, names: Sequence[tuple[int | None, str]]) -> None:
        self.names = names
        self.numRounds = 0
        self._sums, self._numSummed = np.zeros(len(names)), 0

    def add(self, losses: Array) -> None:
        """Count rounds with these losses, (rounds, names), or stop at one that is not finite."""
        sums = self._sums + np.add.reduce(losses)
        if not math.isfinite(sum(sums.tolist())):
            agent, kind = self.names[np.isfinite(sums).argmin()]
            raise NonFinite(f"{kind if agent is None else f'the {kind} loss of agent {agent}'} is not finite")
        self._sums, self._numSummed = sums, self._numSummed + len(losses)
        self.numRounds += len(losses)

    def take(self) -> dict[tuple[int | None, str], float]:
        """Give the means, NaN if no round has run, and start again."""
        means = self._sums / (self._numSummed or np.nan)
        self._sums, self._numSummed = np.zeros(len(self.names)), 0
        return dict(zip(self.names, means.tolist(), strict=True))

    def getState(self) -> dict[str, Any]:
        return {"numRounds": self.numRounds, "sums": self._sums, "numSummed": self._numSummed}

    def setState(self, state: dict[str, Any]) -> None:
        self.numRounds, self._sums, self._numSummed = state["numRounds"], state["sums"], state["numSummed"]


def _firstNameIn(path: Path) -> str | None:
    loaders = importExtra("tensorboard.backend.event_processing.event_file_loader", "tensorboard")
    events = loaders.LegacyEventFileLoader(str(path)).Load()
    return next((value.tag for event in events for value in event.summary.value), None)


def dropEvents(folder: Path, firstName: str) -> None:
    """Delete those of TensorBoard's files that begin with a scalar of this name, and leave other writers' alone."""
    for path in folder.glob("events.out.tfevents.*"):
        if _firstNameIn(path) == firstName:
            with writing(path):
                path.unlink()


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
