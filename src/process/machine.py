"""Setting a process up to train quickly and quietly. Scripts do this; importing rlcompose never does."""

import ctypes
import os
import platform

from threadpoolctl import threadpool_limits

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def availableCores() -> int:
    """Count the cores that this process may use, which on a cluster are fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def prepareProcess(threads: int = 0) -> None:
    """Call before TensorFlow starts.

    Each operation gets one thread and `threads` of them run side by side. At these sizes that is the fastest, and it
    makes results independent of the number of threads.
    """
    os.environ["TF_NUM_INTRAOP_THREADS"] = "1"
    os.environ["TF_NUM_INTEROP_THREADS"] = str(threads or availableCores())
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # also silences its banner
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "-1")
    threadpool_limits(1)
    if platform.libc_ver()[0] == "glibc":  # keep freed tensors, or each round faults their pages in again
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 128 << 20)
