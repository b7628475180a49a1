"""The way to offer our worlds to other libraries, which imports PettingZoo only when it is taken."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from rlcompose.contracts import NamedGenerators, World
from rlcompose.errors import importExtra

if TYPE_CHECKING:
    from pettingzoo import ParallelEnv


def asParallelEnv(buildWorld: Callable[[NamedGenerators], World]) -> "ParallelEnv":
    """Offer a world as a PettingZoo parallel environment, which `reset(seed=...)` builds anew from that seed."""
    importExtra("pettingzoo", "pettingzoo")
    from rlcompose.environment.external.parallel import WorldAsParallelEnv

    return WorldAsParallelEnv(buildWorld)
