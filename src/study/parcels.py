"""Folders as bytes, for machines that share no disk."""

import io
import shutil
import zipfile
import zlib
from pathlib import Path

from rlcompose.errors import DamagedFile
from rlcompose.storage.files import writing
from rlcompose.study.results import staysInside


def pack(folder: Path) -> bytes:
    """Give a folder's files as a zip archive, without its locks and half-written files."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", strict_timestamps=False) as archive:
        for path in sorted(folder.rglob("[!.]*")):
            if path.is_file():
                archive.write(path, path.relative_to(folder).as_posix())
    return data.getvalue()


def unpack(data: bytes, folder: Path) -> None:
    """Put what `pack` gave in a folder's place. The folder stays as it is unless all has arrived."""
    incoming, outgoing = (folder.with_name(f".{word}-{folder.name}") for word in ("incoming", "outgoing"))
    with writing(folder):
        try:
            shutil.rmtree(incoming, ignore_errors=True)
            incoming.mkdir(parents=True)
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if strays := [name for name in archive.namelist() if not staysInside(name)]:
                    raise DamagedFile(f"what arrived for {folder} names {strays[0][:200]!r}, which lies outside it")
                archive.extractall(incoming)
            shutil.rmtree(outgoing, ignore_errors=True)
            if folder.exists():
                folder.rename(outgoing)
            incoming.rename(folder)
            shutil.rmtree(outgoing, ignore_errors=True)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise DamagedFile(f"what arrived for {folder} is damaged: {error}") from error
        finally:
            shutil.rmtree(incoming, ignore_errors=True)
