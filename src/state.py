"""Handing state over and taking it back, and the generators that all of a run's randomness comes from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcompose.contracts import Array, Rng, Stateful
from rlcompose.errors import BadInput


def getState(holder: Any) -> Any:
    """Take the state of a `Stateful` object, a NumPy generator, or a list or dict of them."""
    if isinstance(holder, Stateful):
        return holder.getState()
    if isinstance(holder, np.random.Generator):
        seeds: Any = holder.bit_generator.seed_seq
        return {**holder.bit_generator.state, "numSpawned": getattr(seeds, "n_children_spawned", 0)}
    if isinstance(holder, Mapping):
        return {name: getState(part) for name, part in holder.items()}
    if isinstance(holder, list | tuple):
        return [getState(part) for part in holder]
    raise BadInput(f"{type(holder).__name__} cannot be checkpointed: it needs the methods getState and setState")


def setState(holder: Any, state: Any) -> None:
    """Give back what `getState` took."""
    if isinstance(holder, Stateful):
        holder.setState(state)
    elif isinstance(holder, np.random.Generator):
        bits: Any = holder.bit_generator
        seeds = bits.seed_seq
        if seeds is not None and "numSpawned" in state:
            seeds = np.random.SeedSequence(**seeds.state | {"n_children_spawned": state["numSpawned"]})
        bits.__setstate__((state, seeds))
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


def packState(state: Any) -> Any:
    """Spell a state in the lists, plain dicts, arrays and JSON values that an archive gives back unchanged."""
    if type(state) is dict:
        isPlain = all(type(key) is str and key.isidentifier() for key in state)
        if isPlain and not state.keys() & {"array", "packed", "segments"}:
            return {key: packState(part) for key, part in state.items()}
        return {"packed": "dict", "parts": packState([list(pair) for pair in state.items()])}
    if type(state) in (list, tuple):
        parts = list(map(packState, state))
        return parts if type(state) is list else {"packed": "tuple", "parts": parts}
    if isinstance(state, np.generic):
        return {"packed": "scalar", "parts": np.asarray(state)}
    if state is None or type(state) in (bool, int, float, str, GrowingRows):
        return state
    if type(state) is np.ndarray and not state.dtype.hasobject:
        return state
    raise BadInput(
        f"a getState gave a {type(state).__name__}, which a resume could not give back; "
        "give arrays of numbers, numbers and text, in dicts, lists and tuples"
    )


def unpackState(packed: Any) -> Any:
    """Undo `packState`."""
    if isinstance(packed, dict) and packed.keys() == {"packed", "parts"}:
        parts = unpackState(packed["parts"])
        return parts[()] if packed["packed"] == "scalar" else (dict if packed["packed"] == "dict" else tuple)(parts)
    if isinstance(packed, dict):
        return {key: unpackState(part) for key, part in packed.items()}
    return list(map(unpackState, packed)) if isinstance(packed, list) else packed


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
