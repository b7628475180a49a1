"""Stored files: written whole or not at all, versioned, checked when read, and never a pickle.

An archive is an ordinary `.npz`. Its entry `header.json` holds the format's name and version and a tree of JSON
values, in which `{"array": NAME}` stands for the entry `NAME.npy`.
"""

import io
import itertools
import json
import os
import re
import sys
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, Any, TypeAlias

import numpy as np

from rlcompose.errors import BadInput, DamagedFile, RunFailed
from rlcompose.process.console import say
from rlcompose.storage.reading import reading

PathLike: TypeAlias = str | os.PathLike[str]

FORMAT_VERSIONS = {
    "condition": 3,
    "summary": 3,
    "policies": 3,
    "trajectories": 3,
    "model": 2,
    "checkpoint": 3,
    "rows": 1,
    "networks": 1,
    "study": 3,
    "pool": 3,
    "parts": 1,
    "participant": 1,
    "answer": 2,
    "visit": 1,
    "withdrawal": 1,
    "playedRuns": 1,
    "export": 2,
    "spaces": 1,
    "search": 1,
}
_REQUIRED_KEYS = {"condition": ("experiment", "ownScript", "settings"), "summary": ("episodes", "steps", "evaluation")}


class FileInUse(RunFailed):
    """Windows will not write a file that a spreadsheet or a viewer has open. It may work later."""


_HELD: ContextVar[tuple[tuple[Path, os.stat_result], ...]] = ContextVar("held", default=())


@contextmanager
def stayingIn(folder: Path) -> Iterator[None]:
    """Stop at the first write after a folder has been moved, since that would make it again and split its content."""
    token = _HELD.set((*_HELD.get(), (folder.absolute(), folder.stat())))
    try:
        yield
    except Exception:
        _checkInPlace()  # what failed may have been a read
        raise
    finally:
        _HELD.reset(token)


def _checkInPlace() -> None:
    for folder, held in _HELD.get():
        if not (folder.exists() and os.path.samestat(folder.stat(), held)):
            raise RunFailed(f"{folder} was moved or deleted in mid-run; to resume, give its new name as --out")


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn a failure of the disk into an error that names the file."""
    try:
        _checkInPlace()
        yield
    except Exception as error:
        failure: BaseException | None = error
        while failure and not isinstance(failure, OSError | BadInput | RunFailed):
            failure = failure.__context__  # matplotlib trips over its own half-written PDF
        if not isinstance(failure, OSError):
            raise
        if isinstance(failure, PermissionError) and sys.platform == "win32" and os.access(path, os.W_OK):
            raise FileInUse(f"cannot write {path}: another program has it open; close it there") from error
        raise RunFailed(f"cannot write {path}: {failure.strerror or failure}") from error


_PATIENCE: ContextVar[float] = ContextVar("patience", default=60)
"""The seconds for which a write waits for the readers of its file."""


def onceFree(path: PathLike, change: Callable[[], object]) -> None:
    """Replace, rename or delete something. Windows allows that only while nobody reads it, so wait for that."""
    waited, pause = 0.0, 0.01
    while True:
        try:
            change()
            return
        except PermissionError:
            if sys.platform != "win32" or waited >= _PATIENCE.get():
                raise
        if waited < 2 <= waited + pause:
            say(f"waiting for another program to close {path}")
        time.sleep(pause)
        waited, pause = waited + pause, min(2 * pause, 0.5)


@contextmanager
def briefly() -> Iterator[None]:
    """Wait only a moment for a file that is in use, since the write can be made up for later."""
    token = _PATIENCE.set(0.1)
    try:
        yield
    finally:
        _PATIENCE.reset(token)


@contextmanager
def unlessInUse() -> Iterator[None]:
    """Leave out a periodic save whose file is in use. The next one makes up for it."""
    with briefly(), suppress(FileInUse):
        yield


def _syncFolder(folder: Path) -> None:
    """Make a rename outlast a power cut, where the system lets a folder be synced."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a scratch path that takes the place of `path` once it is safely on disk. Makes the folder."""
    path = Path(path)
    partial = path.with_name(f".partial-{path.name}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            onceFree(path, lambda: partial.replace(path))
            _syncFolder(path.parent)
        finally:
            partial.unlink(missing_ok=True)


def filesOf(source: Path) -> dict[Path, Path]:
    """List a folder's files by their paths within it, without hidden ones. A file stands for itself."""
    if not source.is_dir():
        return {Path(): source}
    names = (path.relative_to(source) for path in source.rglob("*") if path.is_file())
    return {name: source / name for name in names if not any(part.startswith(".") for part in name.parts)}


def writeText(path: PathLike, text: str) -> None:
    """Replace a file with UTF-8 text."""
    with replacing(path) as partial:
        partial.write_bytes(text.encode())


def _stamp(kind: str) -> dict[str, Any]:
    return {"format": kind, "formatVersion": FORMAT_VERSIONS[kind]}


def _checkStamp(path: PathLike, kind: str, header: Any) -> None:
    if not isinstance(header, dict) or header.get("format") != kind or not isinstance(header.get("formatVersion"), int):
        raise DamagedFile(f"{path} is not an rlcompose {kind} file")
    if header["formatVersion"] > FORMAT_VERSIONS[kind]:
        raise BadInput(
            f"{path} has version {header['formatVersion']} of the {kind} format, and this rlcompose reads up to "
            f"version {FORMAT_VERSIONS[kind]}; upgrade rlcompose"
        )


@contextmanager
def _reading(path: PathLike) -> Iterator[IO[bytes]]:
    with reading(path):
        file = Path(path).open("rb")  # noqa: SIM115
    with file:
        try:
            yield file
        except BadInput:
            raise
        except (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, KeyError, RuntimeError) as error:
            raise DamagedFile(f"{path} is damaged: {error}") from error


def writeJson(path: PathLike, kind: str, content: Mapping[str, Any]) -> None:
    """Store a mapping as JSON, under its format's name and version."""
    writeText(path, asJson({**_stamp(kind), **content}) + "\n")


def readJson(path: PathLike, kind: str) -> dict[str, Any]:
    """Read what `writeJson` stored."""
    with _reading(path) as file:
        content = json.load(file)
    _checkStamp(path, kind, content)
    if missing := [key for key in _REQUIRED_KEYS.get(kind, ()) if key not in content]:
        raise DamagedFile(f"{path} is damaged: it has no {missing[0]}")
    return content


def writeArchive(path: PathLike, kind: str, tree: Any) -> None:
    """Store nested dicts and lists of arrays and JSON values. Equal trees give equal bytes."""
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:

        def store(node: Any, name: str) -> Any:
            if isinstance(node, np.ndarray):
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
                    np.lib.format.write_array(entry, node, allow_pickle=False)
                return {"array": name}
            if isinstance(node, Mapping):
                return {key: store(child, f"{name}/{key}".lstrip("/")) for key, child in node.items()}
            if isinstance(node, list | tuple):
                return [store(child, f"{name}/{index}".lstrip("/")) for index, child in enumerate(node)]
            return node.item() if isinstance(node, np.generic) else node

        archive.writestr(
            zipfile.ZipInfo("header.json"), asJson({**_stamp(kind), "content": store(tree, "")}, None, "NaN")
        )


def readArchive(path: PathLike, kind: str, *otherKinds: str) -> Any:
    """Read what `writeArchive` stored. Every entry is read whole, so that its checksum is verified."""
    with _reading(path) as file, zipfile.ZipFile(file) as archive:

        def load(node: Any) -> Any:
            if isinstance(node, dict) and node.keys() == {"array"} and isinstance(node["array"], str):
                return np.lib.format.read_array(io.BytesIO(archive.read(f"{node['array']}.npy")), allow_pickle=False)
            if isinstance(node, dict):
                return {key: load(child) for key, child in node.items()}
            return [load(child) for child in node] if isinstance(node, list) else node

        header = json.loads(archive.read("header.json"))
        given = header.get("format") if isinstance(header, dict) else None
        _checkStamp(path, str(given) if given in otherKinds else kind, header)
        return load(header["content"])


def staysInside(name: str) -> bool:
    """Tell whether a stored path leads to something within its folder, on any system."""
    path = PureWindowsPath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def asJson(content: Any, indent: int | None = 2, nan: str = "null") -> str:
    """Write valid JSON, which has no word for infinity: 1e999 is a number that readers take for it."""
    numbers = {"Infinity": "1e999", "NaN": nan}
    words = r'"[^"\\]*(?:\\.[^"\\]*)*"|Infinity|NaN'
    return re.sub(words, lambda word: numbers.get(word[0], word[0]), json.dumps(content, indent=indent))


def renameAside(folder: Path) -> Path:
    """Rename a folder to NAME.old1, NAME.old2 and so on, and give that. A link to it then leads to an empty one."""
    place = folder.resolve()
    aside = next(name for number in itertools.count(1) if not (name := Path(f"{place}.old{number}")).exists())
    with writing(aside):
        onceFree(place, partial(place.rename, aside))
        if folder.is_symlink():
            place.mkdir()
    return aside
