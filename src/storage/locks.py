"""Locks that the system frees when their holder dies, however it dies."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rlcompose.errors import BadInput
from rlcompose.storage.files import writing


@contextmanager
def locked(file: Path, *, wait: bool = False, doing: str = "training") -> Iterator[None]:
    """Make a lock file and its folder, and hold the lock. If another process has it, wait or refuse."""
    import filelock  # late, to keep --help quick

    lock = filelock.FileLock(file, blocking=wait, fallback_to_soft=False)  # a marker would outlive a killed holder
    with writing(file.parent):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise BadInput(f"another process is {doing} in {file.parent}") from None
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            raise BadInput(
                f"the file system of {file.parent} has no locks (flock), so nothing could keep a second process out; "
                "choose an --out on another, or have it mounted with the option flock"
            ) from None
    try:
        yield
    finally:
        lock.release()


def isLocked(file: Path) -> bool:
    """Tell whether another process holds a lock."""
    if not file.exists():
        return False
    try:
        with locked(file):
            return False
    except BadInput:
        return True
