"""How much memory a run may take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from rlcompose.errors import BadInput
from rlcompose.process.groups import groupsOf


def _usedIn(group: Path, isVersion2: bool) -> int:
    """Give what a group uses, less its cached files, which the system gives back."""
    with suppress(OSError):
        used = int((group / ("memory.current" if isVersion2 else "memory.usage_in_bytes")).read_text())
        parts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        prefix = "" if isVersion2 else "total_"
        return used - sum(int(parts.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
    return 0


def _leftInGroups(root: Path) -> Iterator[int]:
    for group, isVersion2 in groupsOf("memory", root):
        with suppress(OSError, ValueError):  # a group without a limit has no file, or one that says "max"
            limit = int((group / ("memory.max" if isVersion2 else "memory.limit_in_bytes")).read_text())
            yield max(limit - _usedIn(group, isVersion2), 0)


def freeMemory(root: Path = Path("/")) -> int:
    """Give the bytes that the machine has free, or what is left of the job's allowance if that is less."""
    return min([psutil.virtual_memory().available, *_leftInGroups(root)])


def addressSpaceLeft() -> float:
    """Give the bytes that `ulimit -v` leaves to this process. Each process has its own."""
    process = psutil.Process()
    if not hasattr(process, "rlimit") or (limit := process.rlimit(psutil.RLIMIT_AS)[0]) == psutil.RLIM_INFINITY:
        return float("inf")
    return max(limit - process.memory_info().vms, 0)


def checkFitsInMemory(numBytes: float, what: str, remedy: str) -> None:
    """Refuse at once what the system would otherwise kill the run for, much later."""
    if numBytes > (left := min(free := freeMemory(), addressSpaceLeft())):
        where = "of memory are free" if left == free else "are left under ulimit -v"
        raise BadInput(f"{what} needs {numBytes / 1e9:,.1f} GB, and {left / 1e9:,.1f} GB {where}; {remedy}")
