"""Making the randomness of a home-made environment follow the seed of each episode, wherever it draws from."""

import random
import zlib
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np

_SEEDABLE = (gymnasium.Space, np.random.Generator, np.random.RandomState, random.Random)


class GlobalChance:
    """Within the block, the global generators of NumPy and of `random` are this object's own, fixed by a seed."""

    def __init__(self, seed: int) -> None:
        self._numpy: Any = np.random.MT19937(seed)
        self._python = random.Random(seed).getstate()

    def __enter__(self) -> None:
        ours = self._numpy, self._python
        self._numpy, self._python = np.random.get_bit_generator(), random.getstate()  # type: ignore[attr-defined]
        np.random.set_bit_generator(ours[0])  # type: ignore[attr-defined]
        random.setstate(ours[1])

    def __exit__(self, *error: object) -> None:
        self.__enter__()  # swaps them back


def _holdings(instance: Any, core: Any) -> Iterator[tuple[str, Any]]:
    """Name the agents' spaces, the environment's attributes, and those attributes' own."""
    for agent in instance.possible_agents:
        yield f"{agent} sees", instance.observation_space(agent)
        yield f"{agent} acts", instance.action_space(agent)
    attributes = getattr(core, "__dict__", {})
    yield from attributes.items()
    for name, part in attributes.items():
        if not isinstance(part, ModuleType | type | gymnasium.Space):
            yield from ((f"{name}.{inner}", value) for inner, value in getattr(part, "__dict__", {}).items())


def seedHoldings(instance: Any, seed: int) -> None:
    """Seed the spaces and generators that an instance holds. Its own reset, which follows, has the last word."""
    core, done = getattr(instance, "unwrapped", instance), set()
    if isinstance(core, gymnasium.Env):
        core.np_random = np.random.default_rng(seed)  # it would otherwise be made at its first use, unseeded
    for name, holder in _holdings(instance, core):
        if isinstance(holder, _SEEDABLE) and id(holder) not in done:
            done.add(id(holder))
            own = zlib.crc32(f"{seed} {name}".encode())
            if isinstance(holder, np.random.Generator):
                holder.bit_generator.state = type(holder.bit_generator)(own).state
            else:
                holder.seed(own)
