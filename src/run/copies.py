"""The copies that a run keeps, under `inputs/`, of the user's files and modules that it rests on."""

import filecmp
import itertools
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rlcompose.errors import DamagedFile
from rlcompose.storage.files import onceFree, replacing, staysInside, writing
from rlcompose.storage.inputs import InputFiles, neededFilesOf


def keptPlace(run: Path, stored: Mapping[str, Any], key: str) -> Path:
    """Name the copy of a key's file or folder, or of the `script`, given the run's `condition.json`."""
    original = "script.py" if key == "script" else stored["settings"].get(key) or ""
    name = stored.get("inputs", {}).get(key, f"{key}{Path(original).suffix}")  # version 1 lists none
    if not staysInside(name):
        raise DamagedFile(f"{run / 'condition.json'} is damaged: the copy of {key} lies outside the run")
    return run / "inputs" / name


def _fromTop(top: Path, files: Mapping[Path, Path]) -> dict[str, Path]:
    return {os.path.relpath(name, top): file for name, file in files.items()}


def isSame(first: Path, second: Path) -> bool:
    """Tell whether two files exist and hold the same bytes."""
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)


@dataclass(frozen=True)
class Copy:
    """An input, and the place of its copy: `top` stands for the file or folder itself, and `root` holds all."""

    source: InputFiles
    root: Path
    top: Path

    @classmethod
    def named(cls, source: InputFiles, stem: Path) -> "Copy":
        """Choose the place. A file or a folder takes the stem's name; files that name each other keep theirs."""
        if source.top in source.files and len(source.files) > 1:
            return cls(source, stem, stem / source.top)
        suffixes = source.top.suffixes[-2:] if source.top.suffix.lower() == ".gz" else [source.top.suffix]
        return cls(source, place := stem.with_name("".join([stem.name, *suffixes])), place)

    def _pairs(self) -> tuple[dict[str, Path], dict[str, Path]]:
        paths = neededFilesOf(self.top).values() if self.top.is_dir() else [self.top, *self.root.rglob("*")]
        kept = {file: file for file in paths if file.is_file()}
        return _fromTop(self.top, kept), _fromTop(self.source.top, self.source.files)

    def differences(self) -> list[Path]:
        """List the user's files that differ from their copies, or have come or gone. Without a copy there are none."""
        kept, own = self._pairs()
        if not self.top.exists():
            return []
        if ("." in kept) != ("." in own) or ("." in own and self.top.suffix.lower() != self.source.top.suffix.lower()):
            return [self.source.path]  # a suffix says how the file is read
        names = kept.keys() & own.keys() if "." in own else kept.keys() | own.keys()
        same = {name for name in kept.keys() & own.keys() if isSame(kept[name], own[name])}
        return [own.get(name, self.source.path / name) for name in sorted(names - same)]

    def isWhole(self) -> bool:
        """Tell whether the copy holds all of the input as it stands."""
        kept, own = self._pairs()
        return kept.keys() == own.keys() and not self.differences()

    def make(self) -> None:
        """Copy the input, whole or not at all. An earlier copy in that place is kept under a number."""
        root, top = self.root, self.top.relative_to(self.root)
        incoming = root.with_name(f".incoming-{root.name}")
        with writing(root):
            shutil.rmtree(incoming, ignore_errors=True)
            for name, file in _fromTop(self.source.top, self.source.files).items():
                with replacing(os.path.normpath(incoming / top / name)) as scratch:
                    shutil.copyfile(file, scratch)
            if root.exists():
                names = (root.with_name(f"{root.stem}.old{number}{root.suffix}") for number in itertools.count(1))
                onceFree(root, partial(root.rename, next(name for name in names if not name.exists())))
            onceFree(root, partial(incoming.rename, root))
