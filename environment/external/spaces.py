"""Gymnasium's spaces in our terms, and the refusal of those that we cannot learn."""

import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from gymnasium import spaces

from rlcompose.contracts import Array, Bounded, Choices, Rng, State
from rlcompose.errors import BadInput

LARGEST_BOUND = 1e30  # some environments write "unbounded" as the largest float32
LARGEST_GRID = 4096


def countObserved(space: spaces.Space, owner: str) -> int:
    """Give the length of a flattened observation."""
    match space:
        case spaces.Dict():
            return sum(countObserved(part, owner) for part in space.values())
        case spaces.Tuple():
            return sum(countObserved(part, owner) for part in space)
        case spaces.Box() if _isImage(space):
            raise BadInput(f"{owner} observes an image of shape {space.shape}; the networks take vectors")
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


def _sizesOf(space: Any) -> tuple[int, ...]:
    return tuple(np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist())


def _isImage(box: spaces.Box) -> bool:
    holdsPixels = box.dtype == np.uint8 and bool(np.all(box.high == 255))
    return (len(box.shape) >= 2 and holdsPixels) or (len(box.shape) >= 3 and box.low.size > LARGEST_GRID)


@dataclass(frozen=True)
class DecodeBox:
    """Turn a flat action into a Box's own, within its bounds."""

    box: spaces.Box

    def __call__(self, action: Array) -> Array:
        shaped = np.asarray(action, self.box.dtype).reshape(self.box.shape)
        return np.minimum(np.maximum(shaped, self.box.low), self.box.high)


@dataclass(frozen=True)
class DecodeChoices:
    """Turn joined one-hot vectors into a Discrete or MultiDiscrete space's integers."""

    space: Any
    sizes: tuple[int, ...]

    def __call__(self, action: Array) -> Array:
        chosen = [action[start:stop].argmax() for start, stop in pairwise(accumulate(self.sizes, initial=0))]
        return np.array(chosen, self.space.dtype).reshape(self.space.shape) + self.space.start


def translateActions(space: spaces.Space, owner: str) -> tuple[Choices | Bounded, Callable[[Array], Array]]:
    """Give our action space for Gymnasium's, and the piece that turns our actions into theirs."""
    match space:
        case spaces.Box() if not np.issubdtype(space.low.dtype, np.floating):
            raise BadInput(f"{owner} acts in a Box of {space.dtype}; whole numbers need Discrete or MultiDiscrete")
        case spaces.Box():
            low, high = tuple(space.low.ravel().tolist()), tuple(space.high.ravel().tolist())
            if any(abs(bound) > LARGEST_BOUND for bound in low + high):
                raise BadInput(f"{owner} acts in an unbounded {space}; the actors need finite bounds")
            return Bounded(low, high), DecodeBox(space)
        case spaces.Discrete() | spaces.MultiDiscrete():
            return Choices(_sizesOf(space), hard=True), DecodeChoices(space, _sizesOf(space))
    raise BadInput(
        f"{owner} acts in a {type(space).__name__} space; an agent's actions must be Box, Discrete or MultiDiscrete, "
        "and several agents need a PettingZoo environment"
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
