"""The errors that scripts report in one plain message, and the guards that raise them."""

import importlib
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import IO, Any

import numpy as np

__all__ = ["BadInput", "DamagedFile", "NonFinite", "RunFailed"]


class BadInput(ValueError):
    """Something that the user gave cannot be used. Scripts exit with status 2."""


class DamagedFile(BadInput):
    """A stored file is cut short, altered or not what its name says."""


class RunFailed(RuntimeError):
    """Work that had begun cannot go on. Scripts exit with status 1."""


class NonFinite(RunFailed):
    """A state, reward or loss is NaN or infinite."""


def oneLine(error: object) -> str:
    """Put a library's message, which may span lines, on one."""
    return " ".join(str(error).split())


def requireFinite(values: Any, whatIs: str) -> None:
    """Raise `NonFinite` unless every value is finite."""
    finite = np.isfinite(values)
    if np.count_nonzero(finite) < finite.size:  # quicker than all() on small arrays
        raise NonFinite(f"{whatIs} not finite")


def importExtra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise BadInput(
            f'{error.name} is not installed; in a clone of rlcompose, run: pip install ".[{extra}]"'
        ) from error


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn a failure to read a user's file into `BadInput` that names it."""
    try:
        yield
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror or error}") from error


def readAtMost(path: str | os.PathLike[str], maxBytes: int, what: str) -> bytes:
    """Read a whole file, or refuse one that is too large to be `what`."""
    with reading(path), Path(path).open("rb") as file:
        data = file.read(maxBytes + 1)
    if len(data) > maxBytes:
        raise BadInput(f"{path} is larger than {maxBytes:,} bytes, the limit for {what}")
    return data


@contextmanager
def decoding(raw: IO[bytes] | io.BufferedIOBase, source: object) -> Iterator[IO[str]]:
    """Give a user's seekable bytes as text in UTF-8 or UTF-16, with or without a byte-order mark. Lines end in \\n."""
    encoding = json.detect_encoding(raw.read(4))
    raw.seek(0)
    try:
        with io.TextIOWrapper(raw, encoding) as text:  # type: ignore[type-var]
            yield text
    except UnicodeError:
        raise BadInput(f"{source} is neither UTF-8 nor UTF-16; save it as UTF-8 (in Excel, CSV UTF-8)") from None


def readTextFile(path: str | os.PathLike[str], maxBytes: int, what: str) -> str:
    """Read a user's whole text file, or refuse one that is too large to be `what`."""
    with decoding(io.BytesIO(readAtMost(path, maxBytes, what)), path) as text:
        return text.read()
