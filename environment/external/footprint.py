"""How much memory an instance of an environment takes."""

from contextlib import ExitStack, closing
from functools import cache

import psutil

from rlcompose.environment.external.checking import Keeping
from rlcompose.environment.external.sources import blaming

ENOUGH_BYTES = 30_000_000


@cache
def measureInstance(keeping: Keeping, mostInstances: int) -> int:
    """Give the bytes by which this process grows with each further instance, from a few that are kept at once.

    The first half only fill what earlier instances have freed. Large ones need no such start, and fewer are made.
    """
    process, sizes = psutil.Process(), []
    with blaming(f"cannot make several instances of {keeping.source.env}"), ExitStack() as kept:
        for _ in range(mostInstances):
            kept.enter_context(closing(keeping())).start(0)
            sizes.append(process.memory_info())
            if len(sizes) > 2 and sizes[-1].rss - sizes[0].rss > ENOUGH_BYTES:
                break
    half = (len(sizes) - 1) // 2
    resident, mapped = sizes[-1].rss - sizes[half].rss, sizes[-1].vms - sizes[half].vms
    isCapped = hasattr(process, "rlimit") and process.rlimit(psutil.RLIMIT_AS)[0] != psutil.RLIM_INFINITY
    return max(resident, mapped * isCapped, 0) // max(len(sizes) - 1 - half, 1)
