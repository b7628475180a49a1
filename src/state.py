"""Handing state over and taking it back, and the generators that all of a run's randomness comes from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcompose.contracts import Array, Rng, Stateful


def getState(holder: Any) -> Any:
    """Take the state of a `Stateful` object, a NumPy generator, or a list or dict of them."""
    if isinstance(holder, Stateful):
        return holder.getState()
    if isinstance(holder, np.random.Generator):
        return holder.bit_generator.state
    if isinstance(holder, Mapping):
        return {name: getState(part) for name, part in holder.items()}
    if isinstance(holder, list | tuple):
        return [getState(part) for part in holder]
    raise TypeError(f"{type(holder).__name__} cannot be checkpointed: it needs the methods getState and setState")


def setState(holder: Any, state: Any) -> None:
    """Give back what `getState` took."""
    if isinstance(holder, Stateful):
        holder.setState(state)
    elif isinstance(holder, np.random.Generator):
        holder.bit_generator.state = state
    elif isinstance(holder, Mapping):
        for name, part in holder.items():
            setState(part, state[name])
    else:
        for part, partState in zip(holder, state, strict=True):
            setState(part, partState)


def leavesOf(tree: Any) -> Iterator[Any]:
    """Give the arrays and plain values in nested dicts and lists."""
    if isinstance(tree, Mapping | list | tuple):
        for child in tree.values() if isinstance(tree, Mapping) else tree:
            yield from leavesOf(child)
    else:
        yield tree


@dataclass(frozen=True)
class GrowingRows:
    """State that is only ever appended to, so that a checkpoint need write each row just once.

    Rows are numbered from the start of the run. `read(start)` yields those from `start` up to `stop`, in blocks.
    """

    first: int
    stop: int
    read: Callable[[int], Iterator[Array]]


class Generators:
    """Independent random streams by name, all fixed by one seed. A new name disturbs no other stream."""

    def __init__(self, seed: int | None) -> None:
        self._entropy = np.random.SeedSequence(seed).entropy
        self._streams: dict[str, Rng] = {}

    def __call__(self, name: str) -> Rng:
        if name not in self._streams:
            sequence = np.random.SeedSequence(self._entropy, spawn_key=tuple(name.encode()))
            self._streams[name] = np.random.default_rng(sequence)
        return self._streams[name]

    def getState(self) -> dict[str, Any]:
        return getState(self._streams)

    def setState(self, state: Mapping[str, Any]) -> None:
        setState({name: self(name) for name in state}, state)
