"""Setting a process up to train quickly and quietly. Scripts do this; importing rlcompose never does."""

import ctypes
import math
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from threadpoolctl import threadpool_limits

from rlcompose.errors import BadInput
from rlcompose.process.groups import groupsOf
from rlcompose.process.memory import addressSpaceLeft

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_RESERVED, _RESERVED_BY_CORE = 3e9, 4e7
"""The address space of TensorFlow's libraries, compiler and threads. With less it can abort without a word."""


def _quotas(root: Path) -> Iterator[int]:
    for group, isVersion2 in groupsOf("cpu", root):
        files = ["cpu.max"] if isVersion2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        with suppress(OSError, ValueError):  # a group without a quota has no file, or one that says "max" or -1
            quota, period = (int(word) for file in files for word in (group / file).read_text().split())
            if quota > 0:
                yield math.ceil(quota / period)


def availableCores(root: Path = Path("/")) -> int:
    """Count the cores that this process may use, which on a cluster are fewer than the machine has."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_quotas(root)])


def prepareProcess(threads: int = 0) -> None:
    """Call before TensorFlow starts.

    Each operation gets one thread and `threads` of them run side by side. At these sizes that is the fastest, and it
    makes results independent of the number of threads. GPUs are hidden unless the variable RLCOMPOSE_GPU is 1.
    """
    os.environ["TF_NUM_INTRAOP_THREADS"] = "1"
    os.environ["TF_NUM_INTEROP_THREADS"] = str(threads or availableCores())
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # also silences its banner
    if os.environ.get("RLCOMPOSE_GPU") != "1":  # Slurm sets this variable too, so it is no sign of the user's wish
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    threadpool_limits(1)
    if platform.libc_ver()[0] == "glibc":  # keep freed tensors, or each round faults their pages in again
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        if addressSpaceLeft() < math.inf:  # each thread's own arena would reserve 64 MB of it
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)


def checkRoomForTensorFlow(numBytes: float) -> None:
    """Refuse a `ulimit -v` under which TensorFlow could not load and then hold so many bytes."""
    needed = numBytes + _RESERVED + _RESERVED_BY_CORE * availableCores()
    if "tensorflow" not in sys.modules and needed > (left := addressSpaceLeft()):
        raise BadInput(
            f"with TensorFlow this needs {needed / 1e9:,.1f} GB of address space, and ulimit -v leaves "
            f"{left / 1e9:,.1f} GB; raise that limit by {(needed - left) / 1e9 + 0.05:,.1f} GB"
        )
