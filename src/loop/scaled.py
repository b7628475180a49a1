"""A policy that was learned on normalised observations and actions, and that takes and gives the environment's own."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rlcompose.contracts import ActionSpace, Array, Bounded, Remembers, Rng
from rlcompose.loop.likelihood import NOISE
from rlcompose.loop.memory import startPlaying
from rlcompose.loop.policy import asObservations, readSpace

LINEAR_RANGE = 10
"""The standard deviations within which a normalised observation is left as it is."""


def squeeze(values: Array) -> Array:
    """Keep values within ±`LINEAR_RANGE` and let larger ones grow as their logarithm, so that none become equal."""
    sizes = np.abs(values)
    if not (isFar := sizes > LINEAR_RANGE).any():
        return values
    far = LINEAR_RANGE * (1 + np.log(np.maximum(sizes / LINEAR_RANGE, 1)))
    return np.where(isFar, np.copysign(far, values), values)


@dataclass(frozen=True, eq=False)
class Units:
    """Normalises one agent's observations, and maps its actions from between −1 and 1 to their bounds."""

    mean: Array
    scale: Array
    """One over the deviation; 0 for a number that has never varied."""
    space: ActionSpace
    clips: bool = False
    """The rule of policies stored by release 0.2: cut off at ±`LINEAR_RANGE`, and ignore what has never varied."""

    @cached_property
    def factor(self) -> Array:
        """What multiplies an observation less its mean. A number that has never varied is measured by its own size."""
        if self.clips or self.scale.all():
            return self.scale
        return np.where(self.scale, self.scale, 1 / np.where(self.mean, np.abs(self.mean), 1))

    def seen(self, observations: Array) -> Array:
        values = (observations - self.mean) * self.factor
        return np.minimum(np.maximum(values, -LINEAR_RANGE), LINEAR_RANGE) if self.clips else squeeze(values)

    def inUnitRange(self, actions: Array) -> Array:
        """Undo `done`."""
        if not isinstance(self.space, Bounded):
            return actions
        low, high = np.array([self.space.low, self.space.high])
        return (actions - (low + high) / 2) * (1 / np.where(high > low, (high - low) / 2, np.inf))

    def done(self, actions: Array) -> Array:
        if not isinstance(self.space, Bounded):
            return actions
        low, high = np.array([self.space.low, self.space.high])
        return np.minimum(low + (np.asarray(actions, float) + 1) / 2 * (high - low), high)


@dataclass(frozen=True, eq=False)
class ScaledPolicy:
    """A policy that was learned in unit range, with the units as they stood."""

    inner: Any
    units: Units

    @property
    def space(self) -> ActionSpace:
        return self.units.space

    @property
    def observationSize(self) -> int:
        return len(self.units.mean)

    def start(self) -> "ScaledPolicy":
        return replace(self, inner=startPlaying(self.inner))

    def __call__(self, observations: Array, rng: Rng | None = None) -> Array:
        observations = asObservations(observations, self.observationSize, float)
        return self.units.done(self.inner(self.units.seen(observations), rng))

    def logProbability(self, observations: Array, actions: Array, noise: float = NOISE) -> Array:
        """Judge actions in the environment's own units."""
        seen = self.units.seen(asObservations(observations, self.observationSize, float))
        if not isinstance(self.space, Bounded):
            return self.inner.logProbability(seen, actions, noise)
        halves = np.subtract(self.space.high, self.space.low) / 2
        inRange = self.units.inUnitRange(np.asarray(actions, float))
        return self.inner.logProbability(seen, inRange, noise * (halves > 0)) - np.log(halves[halves > 0]).sum()

    def asTree(self) -> dict[str, Any]:
        return {"kind": "scaled", "inner": self.inner.asTree(), **asdict(self.units)}


def remembers(policy: object) -> bool:
    """Tell whether a policy carries something from step to step, within any normalisation."""
    return remembers(policy.inner) if isinstance(policy, ScaledPolicy) else isinstance(policy, Remembers)


def readUnits(tree: Mapping[str, Any]) -> Units:
    """Undo `asdict`."""
    return Units(tree["mean"], tree["scale"], readSpace(tree["space"]), tree.get("clips", True))


def readPolicy(tree: Mapping[str, Any]) -> ScaledPolicy:
    """Undo `asTree`, once the `inner` policy has been read."""
    return ScaledPolicy(tree["inner"], readUnits(tree))
