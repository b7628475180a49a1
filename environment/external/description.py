"""What an environment declares of itself, and what each number of its agents' observations and actions means."""

import itertools
import numbers
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from rlcompose.contracts import Choices, Image
from rlcompose.environment.external.adapters import MASK, MASK_NAMES, Adapter, OneAgent
from rlcompose.environment.external.conventions import Conventions
from rlcompose.environment.external.layout import Layout
from rlcompose.environment.external.masks import splitMask
from rlcompose.environment.external.spaces import (
    LARGEST_BOUND,
    ActRandomly,
    choicesOf,
    countObserved,
    isImage,
    translateActions,
    withoutText,
)
from rlcompose.errors import BadInput


def _leaves(space: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Give the spaces within Dicts and Tuples in the order of flattening, each with the keys that lead to it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _leaves(part, (*path, key))
    else:
        yield path, space


def _parts(space: Any, choices: str | None = None) -> list[dict[str, Any]]:
    """Say, as JSON values, which columns of a flattened space hold what. Actions name how `choices` are encoded."""
    parts, start = [], 0
    for keys, leaf in _leaves(space):
        pieces = [({"encoding": "numbers", "shape": list(leaf.shape)}, spaces.flatdim(leaf), ())]
        if not isinstance(leaf, spaces.Box if choices else (spaces.Box, spaces.MultiBinary)):
            sizes, firsts = choicesOf(leaf)
            pieces = [
                (
                    {"encoding": choices or "oneHot", "values": (firsts[at] + np.arange(int(sizes[at]))).tolist()},
                    int(sizes[at]),
                    at,
                )
                for at in np.ndindex(sizes.shape)
            ]
        for piece, size, at in pieces:
            path = [key if isinstance(key, int) else str(key) for key in (*keys, *at)]
            parts.append({"path": path, "start": start, "stop": start + size, **piece})
            start += size
    return parts


def _imagesIn(space: Any) -> list[Image]:
    leaves = [leaf for _, leaf in _leaves(space)]
    starts = itertools.accumulate(map(spaces.flatdim, leaves), initial=0)
    return [Image(at, leaf.shape, leaf.dtype == np.uint8) for at, leaf in zip(starts, leaves) if isImage(leaf)]  # noqa: B905


def _asLimit(value: object) -> int | None:
    return int(value) if isinstance(value, numbers.Real) and 1 <= float(value) < np.inf else None  # type: ignore[call-overload]


def _unboundedEntries(space: Any) -> list[int]:
    flags = [
        np.maximum(np.abs(np.float64(leaf.low)), np.abs(np.float64(leaf.high))).ravel() > LARGEST_BOUND
        if isinstance(leaf, spaces.Box)
        else np.zeros(spaces.flatdim(leaf), bool)
        for _, leaf in _leaves(space)
    ]
    return np.flatnonzero(np.concatenate([[], *flags])).tolist()


class Description:
    """The agents, spaces and limits of an environment.

    An agent observes its flattened observation, then any flags for infinite entries, and then any action mask.
    """

    def __init__(self, env: str, instance: Any, conventions: Conventions) -> None:
        self.agents = list(getattr(instance, "possible_agents", ()))
        if not self.agents:
            raise BadInput(f"{env} lists no possible_agents; every agent needs its networks from the start")
        self.owners = [env if len(self.agents) == 1 else f"{agent} of {env}" for agent in self.agents]
        self.maskNames = (MASK,) if conventions.formerRules else MASK_NAMES
        split = [splitMask(instance.observation_space(agent), self.maskNames) for agent in self.agents]
        unmasked, self.maskPaths = map(list, zip(*split, strict=True))
        self.observationSpaces, texts = map(list, zip(*map(withoutText, unmasked), strict=True))
        self.texts = sorted(set().union(*texts))
        """The entries of observations that are left out, since they are text."""
        self.theirActionSpaces = [instance.action_space(agent) for agent in self.agents]
        sizes = list(map(countObserved, self.observationSpaces, self.owners))
        if blind := [owner for owner, size, own in zip(self.owners, sizes, texts, strict=True) if own and not size]:
            raise BadInput(f"{blind[0]} observes nothing but Text; the networks need numbers")
        found = {} if conventions.formerRules else dict(enumerate(map(_imagesIn, self.observationSpaces)))
        self.images = {agent: own for agent, own in found.items() if own}
        self.unbounded = list(map(_unboundedEntries, self.observationSpaces))
        self.flagged = [own if conventions.hasInfinities else [] for own in self.unbounded]
        sizes = [size + len(own) for size, own in zip(sizes, self.flagged, strict=True)]
        translated = map(translateActions, self.theirActionSpaces, self.owners)
        self.actionSpaces, self.decoders = map(list, zip(*translated, strict=True))
        for index, space in enumerate(self.actionSpaces):
            if isinstance(space, Choices) and (conventions.hasMasks or self.maskPaths[index]):
                self.actionSpaces[index], sizes[index] = replace(space, masked=True), sizes[index] + len(space.low)
            elif self.maskPaths[index]:
                raise BadInput(f"{self.owners[index]} has an {MASK}, and acts in a Box; only choices can be masked")
        self.layout = Layout(sizes, self.images, conventions.stateSize)
        self.randomScripts = list(map(ActRandomly, self.actionSpaces, self.layout.observations))

        core, metadata = getattr(instance, "unwrapped", instance), getattr(instance, "metadata", {})
        limits = [("max_cycles", getattr(holder, "max_cycles", None)) for holder in (core, getattr(core, "env", None))]
        self.wrappers: list[str] = []
        self.isAlone, self.registeredLimit = isinstance(instance, OneAgent), None
        if isinstance(instance, Adapter):
            names = () if conventions.formerRules else ("max_steps", "_max_episode_steps")
            limits = [("max_episode_steps", instance.limit), *((name, getattr(core, name, None)) for name in names)]
            self.wrappers = [type(layer).__name__ for layer in instance.layers[:-1]]
            self.registeredLimit = _asLimit(instance.limit)
        self.limitName, self.limit = next(((name, _asLimit(n)) for name, n in limits if _asLimit(n)), ("", None))
        method = getattr(core, "state", None)  # PettingZoo's base classes have one that only raises
        isInherited = getattr(method, "__qualname__", "") in ("ParallelEnv.state", "AECEnv.state")
        self.offersState = callable(method) and not (isInherited or self.isAlone)
        self.isDrawable = "rgb_array" in (metadata.get("render_modes") or ())
        dt = getattr(core, "dt", None)
        self.stepSeconds = float(dt) if isinstance(dt, float) else 1 / (metadata.get("render_fps") or 10)

    def nameEntry(self, agent: int, entry: int) -> str:
        """Name a column of a flattened observation as the environment's author would."""
        part = next(part for part in _parts(self.observationSpaces[agent]) if entry < part["stop"])
        return f"entry {entry - part['start']} of the observation" + "".join(f"[{key!r}]" for key in part["path"])

    @cached_property
    def meanings(self) -> list[dict[str, Any]]:
        """For each agent, how its observation becomes a policy's input, and how the output becomes its action."""
        return list(map(self._meaningsOf, range(len(self.agents))))

    def _meaningsOf(self, agent: int) -> dict[str, Any]:
        seen, theirs, ours = (
            _parts(self.observationSpaces[agent]),
            self.theirActionSpaces[agent],
            self.actionSpaces[agent],
        )
        start = seen[-1]["stop"] if seen else 0
        if flagged := self.flagged[agent]:
            seen.append(
                {"start": start, "stop": (start := start + len(flagged)), "encoding": "infinity", "of": flagged}
            )
        if getattr(ours, "masked", False):
            where = {"path": list(self.maskPaths[agent])} if self.maskPaths[agent] else {}
            seen.append({**where, "start": start, "stop": start + len(ours.low), "encoding": "mask"})
        return {
            "name": str(self.agents[agent]),
            "observation": {"space": str(self.observationSpaces[agent]), "parts": seen},
            "action": {
                "space": str(theirs),
                "shape": None if theirs.shape is None else list(theirs.shape),
                "parts": _parts(theirs, "oneHot" if isinstance(ours, Choices) else "scores"),
            },
        }
