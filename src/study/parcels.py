"""Keeping a copy of a live run's folder on a machine that shares no disk with it. Files travel in small parcels."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from rlcompose.errors import DamagedFile
from rlcompose.run.extension import SUMMARY
from rlcompose.storage.files import filesOf, replacing, staysInside, writing
from rlcompose.storage.reading import versionOf

Parcel: TypeAlias = dict[str, bytes]
"""The next bytes of some files, by their names."""

PARCEL_BYTES = 2_000_000
LOOKS = 5
_TURNS = {"condition.json": -1, "state.npz": 1, SUMMARY: 2}
"""A file that vouches for others is put in place after them."""


def namedFiles(folder: Path) -> dict[str, Path]:
    """List a folder's files by their names within it. Locks and half-written files are left out."""
    return {name.as_posix(): file for name, file in filesOf(folder).items()} if folder.is_dir() else {}


def _versions(folder: Path) -> dict[str, Any]:
    return {name: versionOf(file) for name, file in namedFiles(folder).items()}


class Changes:
    """Gives what has changed in a folder since it was made, or since it last did."""

    def __init__(self, folder: Path, outgoing: Path) -> None:
        self._folder, self._outgoing, self._given = folder, outgoing, _versions(folder)

    def __call__(self) -> tuple[dict[str, Path], list[str]]:
        """Give copies of the new files and the names of those gone, as of one moment; nothing if it never rests.

        The copies lie in `outgoing` until the next call.
        """
        shutil.rmtree(self._outgoing, ignore_errors=True)
        seen = self._given
        for _ in range(LOOKS):
            with suppress(FileNotFoundError):
                if (now := _versions(self._folder)) == seen:
                    gone, self._given = sorted(self._given.keys() - now.keys()), now
                    return {name: copy for name, copy in namedFiles(self._outgoing).items() if name in now}, gone
                for name in (name for name in now if now[name] != seen.get(name)):
                    (self._outgoing / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(self._folder / name, self._outgoing / name)
                seen = now
        return {}, []


def pack(files: Mapping[str, Path]) -> Iterator[Parcel]:
    """Read files into parcels of at most `PARCEL_BYTES`."""
    parcel, room = Parcel(), PARCEL_BYTES
    for name, path in files.items():
        with path.open("rb") as file:
            while len(parcel.setdefault(name, file.read(room))) == room:
                yield parcel
                parcel, room = {}, PARCEL_BYTES
            room -= len(parcel[name])
    if parcel:
        yield parcel


class Arrivals:
    """Gathers parcels beside a folder, and then puts their files in place together."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.incoming = folder, folder.with_name(f".incoming-{folder.name}")
        self._names: set[str] = set()
        self.discard()

    def _checkNames(self, names: Iterable[str]) -> None:
        if strays := [name for name in names if not staysInside(name)]:
            raise DamagedFile(f"what arrived for {self._folder} names {strays[0][:200]!r}, which lies outside it")

    def add(self, parcel: Parcel) -> None:
        """Append a parcel's bytes to the files that have arrived."""
        self._checkNames(parcel)
        with writing(self._folder):
            for name, data in parcel.items():
                (self.incoming / name).parent.mkdir(parents=True, exist_ok=True)
                with (self.incoming / name).open("ab") as file:
                    file.write(data)
        self._names.update(parcel)

    def apply(self, gone: Iterable[str] = ()) -> None:
        """Store what `Changes` gave, so that a kill at any moment leaves a run that can go on."""
        self._checkNames(gone := list(gone))
        with writing(self._folder):
            if SUMMARY in (*self._names, *gone):
                (self._folder / SUMMARY).unlink(missing_ok=True)
            for name in sorted(self._names, key=lambda name: (_TURNS.get(Path(name).name, 0), name == SUMMARY)):
                with replacing(self._folder / name) as partial:
                    (self.incoming / name).replace(partial)
            for name in gone:
                (self._folder / name).unlink(missing_ok=True)
                with suppress(OSError):
                    (self._folder / name).parent.rmdir()
        self.discard()

    def discard(self) -> None:
        """Drop what has arrived and is not in place."""
        shutil.rmtree(self.incoming, ignore_errors=True)
        self._names.clear()
