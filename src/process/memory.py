"""How much memory a run may take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from rlcompose.errors import BadInput


def _allowances(root: Path) -> Iterator[int]:
    """Give the limits of this process's Linux control groups, by which clusters and containers ration memory."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers not in ("", "memory"):
                continue
            file, own = "memory.limit_in_bytes" if controllers else "memory.max", Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError, ValueError):  # a group without a limit has no file, or one that says "max"
                    yield int((root / "sys/fs/cgroup" / controllers / folder / file).read_text())


def freeMemory(root: Path = Path("/")) -> int:
    """Give the bytes that the machine has free, or the job's allowance if that is less."""
    return min([psutil.virtual_memory().available, *_allowances(root)])


def checkFitsInMemory(numBytes: float, what: str, remedy: str) -> None:
    """Refuse at once what the system would otherwise kill the run for, much later."""
    if numBytes > (free := freeMemory()):
        raise BadInput(f"{what} needs {numBytes / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB of memory are free; {remedy}")
