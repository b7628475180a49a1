"""The places where environments keep their action masks: the observation, the info, or a method."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from rlcompose.contracts import Array, Choices
from rlcompose.environment.external.adapters import MASK, MASK_NAMES, OneAgent
from rlcompose.errors import BadInput


def splitMask(space: spaces.Space, names: Sequence[str]) -> tuple[spaces.Space, tuple[str, ...]]:
    """Give an observation's space without its action mask, and the keys that lead to the mask, if it has one."""
    if isinstance(space, spaces.Dict):
        for name in names:
            if name in space.spaces:
                return spaces.Dict([(key, part) for key, part in space.items() if key != name]), (name,)
        for name, inner in space.items():
            rest, path = splitMask(inner, names)
            if path:
                return spaces.Dict([(key, rest if key == name else part) for key, part in space.items()]), (name, *path)
    return space, ()


def findMaskMethod(instance: Any, agent: Any) -> Callable[[], Any] | None:
    """Find `action_masks()`, as sb3-contrib has it. With several agents it takes one, or gives a dict of all."""
    isAlone = isinstance(instance, OneAgent)
    for holder in instance.layers if isAlone else (instance, getattr(instance, "unwrapped", instance)):
        for name in reversed(MASK_NAMES):
            if not callable(method := getattr(holder, name, None)):
                if method is not None and isinstance(getattr(type(holder), name, None), property):
                    return partial(_ownPart, partial(getattr, holder, name), agent)
                continue
            for arguments in [()] if isAlone else [(agent,), ()]:
                with suppress(TypeError):
                    inspect.signature(method).bind(*arguments)
                    return partial(_ownPart, partial(method, *arguments), agent)
    return None


def _ownPart(ask: Callable[[], Any], agent: Any) -> Any:
    return masks.get(agent) if isinstance(masks := ask(), Mapping) else masks


def _leaves(mask: Any) -> Iterator[Array]:
    if isinstance(mask, tuple | list) or getattr(mask, "dtype", None) == np.dtype(object):
        for part in mask:
            yield from _leaves(part)
    else:
        yield np.ravel(mask)


def flattenMask(mask: Any, space: Choices, owner: str) -> Array:
    """Give a flag for each choice. A mask for several parts may be flat or nested to any depth; None allows all."""
    try:
        flags = np.ones(len(space.low)) if mask is None else np.concatenate(list(_leaves(mask)), dtype=float)
    except (TypeError, ValueError):
        flags = np.zeros(0)
    if len(flags) != len(space.low) or (flags != (flags > 0)).any():
        raise BadInput(f"the {MASK} of {owner} is {mask!r:.80}; it needs a 0 or 1 for each of {len(space.low)} choices")
    return flags
