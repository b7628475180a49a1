"""Gymnasium's spaces in our terms, and the refusal of those that we cannot learn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from rlcompose.contracts import Array, Bounded, Choices, Rng, State
from rlcompose.errors import BadInput

LARGEST_BOUND = 1e30  # some environments write "unbounded" as the largest float32
LARGEST_GRID = 4096


def refuseActionMask(entries: Any, owner: str) -> None:
    """Refuse a Dict space or an info that has an action mask."""
    if "action_mask" in entries:
        raise BadInput(f"{owner} has an action_mask, which the actors cannot honour")


def countObserved(space: spaces.Space, owner: str) -> int:
    """Give the length of a flattened observation."""
    match space:
        case spaces.Dict():
            refuseActionMask(space.spaces, owner)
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


def _isImage(box: spaces.Box) -> bool:
    holdsPixels = box.dtype == np.uint8 and bool(np.all(box.high == 255))
    return (len(box.shape) >= 2 and holdsPixels) or (len(box.shape) >= 3 and box.low.size > LARGEST_GRID)


@dataclass(frozen=True)
class DecodeBox:
    """Turn flat actions into a Box's own, within its bounds: (worlds, *shape)."""

    box: spaces.Box

    def __call__(self, actions: Array, numWorlds: int) -> Array:
        shaped = np.asarray(actions, self.box.dtype).reshape(numWorlds, *self.box.shape)
        return np.minimum(np.maximum(shaped, self.box.low), self.box.high)


@dataclass(frozen=True)
class DecodeChoices:
    """Turn joined one-hot vectors into a Discrete or MultiDiscrete space's integers: (worlds, *shape)."""

    space: Any
    sizes: tuple[int, ...]

    def __call__(self, actions: Array, numWorlds: int) -> Array:
        weights = np.asarray(actions).reshape(numWorlds, sum(self.sizes))
        chosen, first = np.empty((numWorlds, len(self.sizes)), self.space.dtype), 0
        for part, size in enumerate(self.sizes):
            chosen[:, part] = weights[:, first : first + size].argmax(axis=1)
            first += size
        return chosen.reshape(numWorlds, *self.space.shape) + self.space.start


def translateActions(space: spaces.Space, owner: str) -> tuple[Choices | Bounded, Callable[[Array, int], Array]]:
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
            sizes = tuple(np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist())
            return Choices(sizes, hard=True), DecodeChoices(space, sizes)
    raise BadInput(f"{owner} acts in a {type(space).__name__} space; actions must be Box, Discrete or MultiDiscrete")


@dataclass(frozen=True)
class ActRandomly:
    """Draw uniformly between the bounds, or one choice of each part, for a world whose state is flat."""

    space: Choices | Bounded

    def __call__(self, state: State, rng: Rng) -> Array:
        worlds = np.shape(state)[:-1]
        if isinstance(self.space, Bounded):
            return rng.uniform(self.space.low, self.space.high, (*worlds, len(self.space.low)))
        parts = [np.arange(size) == rng.integers(size, size=(*worlds, 1)) for size in self.space.sizes]
        return np.concatenate(parts, axis=-1, dtype=float)
