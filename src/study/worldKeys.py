"""Which keys make two runs' environments differ. Played episodes show only the differences that they happen to
reach."""

import dis
import hashlib
import inspect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from rlcompose.conditions import Condition
from rlcompose.contracts import NamedGenerators, World
from rlcompose.errors import BadInput
from rlcompose.keys.reading import watch
from rlcompose.run.fingerprint import Fingerprints
from rlcompose.state import Generators


@dataclass(frozen=True)
class Recipe:
    """A script's `buildWorld` and a run's condition. Called with generators, it builds that run's environment."""

    build: Callable[[Any, NamedGenerators], World]
    condition: Condition

    def __call__(self, generators: NamedGenerators) -> World:
        return self.build(self.condition, generators)

    def withKey(self, key: str, value: Any) -> Self:
        """Give the recipe with one value changed, and with nothing that was cached under the old one."""
        values = {name: getattr(self.condition, name) for name in type(self.condition).model_fields}
        return replace(self, condition=type(self.condition).model_construct(**values | {key: value}))

    def comparable(self) -> dict[str, Any]:
        """Give the keys that may shape an environment, with files by their content. Episode lengths are compared as
        built."""
        files = {
            key: sorted(hashlib.sha256(file.read_bytes()).digest() for file in own.files.values())
            for key, own in self.condition.inputFiles().items()
        }
        return {key: value for key, value in (self.condition.identity() | files).items() if key != "maxTimeStep"}


def _rulesOf(world: World) -> list[Any]:
    """Give the pieces, other than the reward, that decide how an episode goes and how it is measured."""
    pieces = [world.reset, world.transit, world.observe, world.isTerminal, world.agentStatus]
    return [*pieces, *world.heldOut.values(), *world.measures.values()]


def _keysIn(pieces: list[Any]) -> set[str]:
    """Give the keys that the pieces' code reads from a condition that they keep, also in a branch that is never run."""
    keys = set()
    for piece in pieces:
        if inspect.isfunction(function := piece if inspect.isroutine(piece) else type(piece).__call__):
            held = {**inspect.getclosurevars(function).nonlocals, **getattr(piece, "__dict__", {})}
            names = [name for name, value in held.items() if isinstance(value, Condition)]
            steps = itertools.pairwise(dis.get_instructions(function))
            keys |= {step.argval for last, step in steps if last.argval in names and step.opname == "LOAD_ATTR"}
    return keys


def _fingerprints(recipe: Recipe, standard: Condition) -> tuple[str, str]:
    """Digest an environment's rules and its reward. A condition that its pieces keep is taken for the standard one."""
    world = recipe.build(condition := recipe.condition.model_copy(), Generators(0))
    vars(condition).clear()
    vars(condition).update({name: getattr(standard, name) for name in type(standard).model_fields})
    return Fingerprints()(_rulesOf(world)), Fingerprints()(world.reward)


def _changes(ours: Recipe, theirs: Recipe, key: str) -> Iterator[tuple[str, Recipe]]:
    """Give our recipe with their value of a key. A table, such as envArguments, changes an entry at a time."""
    old, new = getattr(ours.condition, key), getattr(theirs.condition, key)
    if not (isinstance(old, dict) and isinstance(new, dict)):
        yield key, ours.withKey(key, new)
        return
    for name in (name for name in old | new if (name in old, old.get(name)) != (name in new, new.get(name))):
        table = old | {name: new[name]} if name in new else {other: old[other] for other in old if other != name}
        yield f"{key}.{name}", ours.withKey(key, table)


def effectsOfKeys(
    ours: Recipe, theirs: Recipe, rewardsIn: Callable[[Recipe], bytes]
) -> dict[str, Literal["rewards", "world"]]:
    """Change each key that differs and that our environment reads, and tell whether just the rewards follow.

    `rewardsIn` plays some fixed episodes. A key changes the environment unless it can be seen to change the rewards
    alone.
    """
    own, other, read = ours.comparable(), theirs.comparable(), set[str]()
    if not (keys := [key for key in own if key in other and own[key] != other[key]]):
        return {}
    watched = replace(ours, condition=watch(ours.condition, read))
    world, rewards = watched(Generators(0)), rewardsIn(watched)
    inRules, inReward = (_keysIn(pieces) if world.isPure else set() for pieces in (_rulesOf(world), [world.reward]))
    readsAll = read >= own.keys()  # as by model_dump, which says nothing about any one key

    def effectOf(key: str, changed: Recipe) -> Literal["rewards", "world"] | None:
        if world.isPure:
            before, again, after = (_fingerprints(recipe, ours.condition) for recipe in (ours, ours, changed))
            after = after if again == before else before  # pieces that differ from build to build tell nothing
            if before[0] != after[0] or key in inRules:
                return "world"
            if before[1] != after[1] or key in inReward:
                return "rewards"
        return "rewards" if rewardsIn(changed) != rewards else None if readsAll else "world"

    effects = {}
    for key in (key for key in keys if key in read | inRules | inReward):
        for name, changed in _changes(ours, theirs, key):
            try:
                effects[name] = effectOf(key, changed)
            except BadInput:  # their value does not even fit our world
                effects[name] = "world"
    return {name: effect for name, effect in effects.items() if effect}
