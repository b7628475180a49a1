"""All the files that one input of a run stands for."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rlcompose.storage.files import filesOf


def neededFilesOf(folder: Path) -> dict[Path, Path]:
    """List a folder's files without the replay of any run in it, which is large and serves only to extend that run."""

    def isReplay(file: Path) -> bool:
        return file.match("checkpoint/replay*.npz") and (file.parents[1] / "condition.json").is_file()

    return {name: file for name, file in filesOf(folder).items() if not isReplay(file)}


@dataclass(frozen=True)
class InputFiles:
    """A user's file or folder with all that it needs. Laid out under their names anywhere, they work from `top`."""

    path: Path
    """The file or folder, as the user named it."""
    top: Path
    """Its name among the files."""
    files: Mapping[Path, Path]
    """Where each file is, by its name."""

    @classmethod
    def of(cls, source: Path, needed: Iterable[str | Path] = ()) -> Self:
        """Name the files from the nearest folder that holds them all. Of a folder only any `needed` files count."""
        if source.is_dir():
            top = Path(source.resolve().name)
            files = {Path(file).relative_to(source): Path(file) for file in needed} or neededFilesOf(source)
            return cls(source, top, {top / name: file for name, file in files.items()})
        paths = {Path(os.path.abspath(file)): Path(file) for file in (source, *needed)}  # noqa: PTH100 (links keep their names)
        root = os.path.commonpath([path.parent for path in paths])
        files = {path.relative_to(root): file for path, file in paths.items()}
        return cls(source, next(iter(files)), files)
