"""Gymnasium's spaces in our terms, and the refusal of those that we cannot learn."""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from gymnasium import spaces

from rlcompose.contracts import Array, Bounded, Choices, Image, Rng, State
from rlcompose.errors import BadInput

LARGEST_BOUND = 1e30  # some environments write "unbounded" as the largest float32
SMALLEST_SIDE, SMALLEST_GREY_SIDE = 12, 16
"""A grid with a shorter side is flattened, and is no image. The second holds for a grid without channels."""
MOST_PIXELS = 2**15
"""In one image, with its channels: enough for four frames of 84 × 84, or for 104 × 104 in colour."""


def isImage(space: spaces.Space) -> bool:
    """Tell by its shape, whatever its dtype. A table with two axes also needs the bounds that pixels have."""
    if not isinstance(space, spaces.Box) or len(space.shape) < 2:
        return False
    side = min(Image(0, space.shape).axes[1:3])
    if len(space.shape) > 2:
        return side >= SMALLEST_SIDE
    return side >= SMALLEST_GREY_SIDE and not space.low.any() and np.unique(space.high).tolist() in ([1], [255])


def withoutText(space: spaces.Space, path: str = "") -> tuple[spaces.Space, list[str]]:
    """Give an observation's space without the entries that are text, and the names of those."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return (spaces.Dict(), [path]) if getattr(space.dtype, "kind", "") == "U" else (space, [])
    entries = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
    parts: dict[Any, Any] = {key: withoutText(part, f"{path}[{key!r}]") for key, part in entries}
    if not (names := [name for _, own in parts.values() for name in own]):
        return space, []
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple([part for part, _ in parts.values()]), names
    return spaces.Dict([(key, part) for key, (part, own) in parts.items() if part != spaces.Dict() or not own]), names


def countObserved(space: spaces.Space, owner: str) -> int:
    """Give the length of a flattened observation."""
    match space:
        case spaces.Dict():
            return sum(countObserved(part, owner) for part in space.values())
        case spaces.Tuple():
            return sum(countObserved(part, owner) for part in space)
        case spaces.Box() if isImage(space) and space.low.size > MOST_PIXELS:
            raise BadInput(
                f"{owner} observes an image of shape {space.shape}, and the limit is {MOST_PIXELS:,} numbers; "
                "shrink it, as with Gymnasium's ResizeObservation and GrayscaleObservation"
            )
        case spaces.Box() | spaces.Discrete() | spaces.MultiDiscrete() | spaces.MultiBinary():
            return spaces.flatdim(space)
    raise BadInput(
        f"{owner} observes a {type(space).__name__} space; observations must be Box, Discrete, MultiDiscrete or "
        "MultiBinary, alone or in a Dict or Tuple"
    )


def flattenObservation(space: spaces.Space, observation: Any, owner: str) -> Array:
    """Flatten as Gymnasium does, but round nothing to whole numbers, and refuse what does not fit the space."""
    try:
        return _flatten(space, observation)
    except (TypeError, ValueError, KeyError, IndexError):
        given = f"has the shape {observation.shape}" if getattr(observation, "ndim", 0) else f"is {observation!r}"
        given, due = (textwrap.shorten(text, 120) for text in (given, str(space)))
        raise BadInput(f"an observation of {owner} {given}, which does not fit its space, {due}") from None


def _flatten(space: Any, observation: Any) -> Array:
    match space:
        case spaces.Box() | spaces.MultiBinary() if observation is not None:
            kind = space.dtype if space.dtype is not None and space.dtype.kind == "f" else float
            seen = np.asarray(observation, kind)
            if seen.squeeze().ndim < 2 or seen.squeeze().shape == tuple(size for size in space.shape if size > 1):
                return seen.reshape(math.prod(space.shape))
        case spaces.Dict():
            return np.concatenate([[], *(_flatten(part, observation[key]) for key, part in space.items())])
        case spaces.Tuple():
            return np.concatenate([_flatten(*pair) for pair in zip(space, observation, strict=True)])
        case spaces.Discrete() | spaces.MultiDiscrete():
            chosen = np.ravel(observation) - np.ravel(space.start)
            parts = [np.arange(size) == choice for size, choice in zip(_sizesOf(space), chosen, strict=True)]
            if all(part.any() for part in parts):
                return np.concatenate(parts)
    raise ValueError


def choicesOf(space: Any) -> tuple[Array, Array]:
    """Give the number of choices and the first one's value, for each part of a discrete space and in its shape."""
    if isinstance(space, spaces.MultiBinary):
        return np.full(space.shape, 2), np.zeros(space.shape, space.dtype)
    return np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec), np.asarray(space.start)


def _sizesOf(space: Any) -> tuple[int, ...]:
    return tuple(choicesOf(space)[0].ravel().tolist())


@dataclass(frozen=True)
class DecodeBox:
    """Turn a flat action into a Box's own, within its bounds."""

    box: spaces.Box

    def __call__(self, action: Array) -> Array:
        shaped = np.asarray(action, self.box.dtype).reshape(self.box.shape)
        return np.minimum(np.maximum(shaped, self.box.low), self.box.high)


@dataclass(frozen=True)
class DecodeChoices:
    """Turn joined one-hot vectors, or scores, into a discrete space's integers."""

    sizes: tuple[int, ...]
    firsts: Array

    def __call__(self, action: Array) -> Array:
        if not self.firsts.ndim:  # the usual case, in a tenth of the time
            return self.firsts.dtype.type(action.argmax() + self.firsts)
        chosen = [action[start:stop].argmax() for start, stop in pairwise(accumulate(self.sizes, initial=0))]
        return np.array(chosen, self.firsts.dtype).reshape(self.firsts.shape) + self.firsts


@dataclass(frozen=True)
class DecodeParts:
    """Turn a flat action into a Tuple's, or with `keys` into a Dict's."""

    sizes: Sequence[int]
    decoders: Sequence[Callable[[Array], Any]]
    keys: Sequence[Any] | None

    def __call__(self, action: Array) -> Any:
        cuts = zip(self.decoders, pairwise(accumulate(self.sizes, initial=0)), strict=True)
        parts = tuple(decode(action[start:stop]) for decode, (start, stop) in cuts)
        return parts if self.keys is None else dict(zip(self.keys, parts, strict=True))


def _translateParts(space: spaces.Tuple | spaces.Dict, owner: str) -> tuple[Choices | Bounded, DecodeParts]:
    """Among numbers, each choice gets a score from 0 to 1, and the highest is taken (Hausknecht and Stone, 2016)."""
    keys = list(space) if isinstance(space, spaces.Dict) else None
    ours, decoders = zip(*(translateActions(space[key], owner) for key in keys or range(len(space))), strict=True)  # type: ignore[index]
    decode = DecodeParts([len(own.low) for own in ours], decoders, keys)
    if all(isinstance(own, Choices) for own in ours):
        return Choices(sum((own.sizes for own in ours), ()), hard=True), decode
    return Bounded(sum((own.low for own in ours), ()), sum((own.high for own in ours), ())), decode


def translateActions(space: spaces.Space, owner: str) -> tuple[Choices | Bounded, Callable[[Array], Any]]:
    """Give our action space for Gymnasium's, and the piece that turns our actions into theirs."""
    match space:
        case spaces.Box() if not np.issubdtype(space.low.dtype, np.floating):
            raise BadInput(f"{owner} acts in a Box of {space.dtype}; whole numbers need Discrete or MultiDiscrete")
        case spaces.Box():
            low, high = tuple(space.low.ravel().tolist()), tuple(space.high.ravel().tolist())
            if any(abs(bound) > LARGEST_BOUND for bound in low + high):
                raise BadInput(f"{owner} acts in an unbounded {space}; the actors need finite bounds")
            return Bounded(low, high), DecodeBox(space)
        case spaces.Discrete() | spaces.MultiDiscrete() | spaces.MultiBinary():
            return Choices(_sizesOf(space), hard=True), DecodeChoices(_sizesOf(space), choicesOf(space)[1])
        case spaces.Tuple() | spaces.Dict() if len(space):
            return _translateParts(space, owner)
    raise BadInput(
        f"{owner} acts in a {type(space).__name__} space; an agent's actions must be Box, Discrete, MultiDiscrete or "
        "MultiBinary, alone or in a Dict or Tuple"
    )


@dataclass(frozen=True)
class ActRandomly:
    """Draw uniformly between the bounds, or one choice of each part, for a world whose state is flat."""

    space: Choices | Bounded
    observed: slice | None = None
    """The agent's observation within the state, which masked choices need."""

    def __call__(self, state: State, rng: Rng) -> Array:
        worlds = np.shape(state)[:-1]
        if isinstance(self.space, Bounded):
            return rng.uniform(self.space.low, self.space.high, (*worlds, len(self.space.low)))
        if self.space.masked:
            luck = (
                rng.uniform(1, 2, (*worlds, len(self.space.low)))
                * state[..., self.observed][..., -len(self.space.low) :]
            )
            drawn = np.split(luck, np.cumsum(self.space.sizes)[:-1], axis=-1)
            return np.concatenate([np.eye(part.shape[-1])[part.argmax(axis=-1)] for part in drawn], axis=-1)
        parts = [np.arange(size) == rng.integers(size, size=(*worlds, 1)) for size in self.space.sizes]
        return np.concatenate(parts, axis=-1, dtype=float)
