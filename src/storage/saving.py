"""Saving models and data from a script that is wired by hand. Scripts that have a run folder need none of this."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from rlcompose.state import getState, packState, setState, unpackState
from rlcompose.storage.files import PathLike, readArchive, replacing, writeArchive

Model = TypeVar("Model")


def saveVariables(model: Any, path: PathLike) -> None:
    """Write a model's weights, targets, optimiser state and generators to one file at exactly this path."""
    writeArchive(path, "model", packState(getState(model)))


def restoreVariables(model: Model, path: PathLike) -> Model:
    """Load what `saveVariables` wrote into a model of the same shape."""
    setState(model, unpackState(readArchive(path, "model")))
    return model


def saveToPickle(data: Any, path: PathLike) -> None:
    """Pickle anything, making the folder."""
    with replacing(path) as partial, partial.open("wb") as file:
        pickle.dump(data, file)


def loadFromPickle(path: PathLike) -> Any:
    """Unpickle a file. As with any pickle this can run code, so use it on your own files only."""
    with Path(path).open("rb") as file:
        return pickle.load(file)


class SaveModel:
    """Save on every `modelSaveRate`-th call and at the end of the run: over one file, or to `PATH-EPISODE`."""

    def __init__(
        self,
        modelSaveRate: int,
        saveVariables: Callable[[Any, str], Any],
        getCurrentModel: Callable[[], Any],
        modelSavePath: PathLike,
        saveAllmodels: bool = False,
    ) -> None:
        self.modelSaveRate, self.saveVariables, self.getCurrentModel = modelSaveRate, saveVariables, getCurrentModel
        self.modelSavePath, self.saveAllmodels = modelSavePath, saveAllmodels
        self.episode = 0

    def __call__(self) -> None:
        self.episode += 1
        if self.episode % self.modelSaveRate == 0:
            self._save()

    def finish(self) -> None:
        """Save the last episode, unless that has just been done."""
        if self.episode % self.modelSaveRate:
            self._save()

    def _save(self) -> None:
        path = f"{self.modelSavePath}-{self.episode}" if self.saveAllmodels else str(self.modelSavePath)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        self.saveVariables(self.getCurrentModel(), path)

    def getState(self) -> int:
        return self.episode

    def setState(self, state: int) -> None:
        self.episode = state
