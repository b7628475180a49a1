"""The runs that enter cross-play, and the check that their environments behave alike."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rlcompose.contracts import Array, Choices, NamedGenerators, Policy, Recording, Rng, World
from rlcompose.errors import BadInput
from rlcompose.loop.evaluation import EVALUATION_SEED, checkPoliciesFit, playEpisodes
from rlcompose.loop.policy import actOnLogits, hardened
from rlcompose.state import Generators
from rlcompose.study.sides import Scripts, Side, chooseSides, scriptedMatchups
from rlcompose.study.worldKeys import Recipe, effectsOfKeys

BuildWorld: TypeAlias = Callable[[NamedGenerators], World]

PROBE_EPISODES = 32


@dataclass(frozen=True)
class Entrant:
    """A run. Policies beyond its environment's agents are spares, and `settings` serve only to explain a refusal.

    Where `buildWorld` is a `Recipe`, the keys of its environment are compared too.
    """

    name: str
    buildWorld: BuildWorld
    policies: Sequence[Policy]
    settings: Mapping[str, Any] = field(default_factory=dict)


class Terms(NamedTuple):
    """The rows' side and the columns', and the names of what can be compared between the runs."""

    sides: tuple[Side, Side]
    measures: list[str]


def _holdOneAction(space: Any, numEpisodes: int, rng: Rng) -> Policy:
    """Push one way all episode, which finds the top speeds and the walls that random actions never reach."""
    if isinstance(space, Choices):
        actions = np.hstack([np.eye(size)[rng.integers(size, size=numEpisodes)] for size in space.sizes])
        if space.masked:
            return lambda observations, rng=None: actOnLogits(hardened(space), actions, observations)
    else:
        actions = rng.uniform(space.low, space.high, (numEpisodes, len(space.low)))
    return lambda observations, rng=None: actions


def _probe(buildWorld: BuildWorld, matchups: Iterable[Scripts]) -> Iterator[tuple[Recording, Array]]:
    """Play scripted episodes, and give them with all that the agents saw."""
    for scripts in ({}, *matchups):
        generators = Generators(EVALUATION_SEED)
        world, rng = buildWorld(generators), generators("actions")
        numEpisodes = min(PROBE_EPISODES, world.maxWorlds or PROBE_EPISODES)
        policies = [_holdOneAction(space, numEpisodes, rng) for space in world.actionSpaces]
        recording = playEpisodes(world, policies, scripts, numEpisodes, rng)
        states = recording.states
        seen = np.hstack(world.observe(states.reshape(-1, *states.shape[2:]))).reshape(*states.shape[:2], -1)
        yield recording if world.isPure else replace(recording, states=seen), seen  # a foreign state holds the rewards


def _outline(world: World) -> dict[str, Any]:
    return {
        "teams": {team: list(members) for team, members in world.teams.items()},
        "actions": list(world.actionSpaces),
        "episode lengths": world.maxTimeStep,
        "observation sizes": world.observationSizes,
        "states' shapes": np.shape(world.reset()),
    }


def _same(first: Array, second: Array) -> bool:
    return first.shape == second.shape and np.allclose(first, second, rtol=1e-9, atol=1e-9, equal_nan=True)


def _compareProbes(ours: Recording, oursSeen: Array, theirs: Recording, theirsSeen: Array) -> str | None:
    bothPlay = np.nonzero(np.arange(ours.states.shape[1]) < np.minimum(ours.lengths, theirs.lengths)[:, None])
    checks = {
        "starts": _same(ours.states[:, 0], theirs.states[:, 0]),
        "physics": _same(ours.states[bothPlay], theirs.states[bothPlay]),
        "terminals": _same(ours.lengths, theirs.lengths),
        "last steps": _same(ours.states, theirs.states),
        "observations": _same(oursSeen, theirsSeen),
    }
    return next((name for name, agrees in checks.items() if not agrees), None)


def _refusal(first: Entrant, other: Entrant, reason: str) -> BadInput:
    def spell(entrant: Entrant, key: str) -> str:
        return json.dumps(entrant.settings[key], ensure_ascii=False) if key in entrant.settings else "absent"

    keys = [key for key in {**first.settings, **other.settings} if spell(first, key) != spell(other, key)]
    listed = "; ".join(f"{key}: {spell(first, key)} and {spell(other, key)}" for key in keys)
    hint = f"The keys that differ are {listed}" if keys else "No key differs, so look at their scripts and files"
    return BadInput(f"{first.name} and {other.name} cannot play each other: their {reason}. {hint}")


def _compareKeys(first: Entrant, other: Entrant, matchups: Iterable[Scripts]) -> bool:
    """Refuse runs that differ in a key of their environment. Tell whether they differ in one of their rewards."""

    def rewardsIn(recipe: Recipe) -> bytes:
        return b"".join(recording.rewards.tobytes() for recording, _ in _probe(recipe, matchups))

    ours, theirs = first.buildWorld, other.buildWorld
    if not (isinstance(ours, Recipe) and isinstance(theirs, Recipe)):
        return False
    effects = [*effectsOfKeys(ours, theirs, rewardsIn).items(), *effectsOfKeys(theirs, ours, rewardsIn).items()]
    if keys := dict.fromkeys(key for key, effect in effects if effect == "world"):
        raise _refusal(first, other, f"environments differ in {' and '.join(keys)}")
    return bool(effects)


def checkFit(entrants: Sequence[Entrant], sides: Sequence[str] = ()) -> Terms:
    """Refuse runs whose environments differ, in play or by a key, in more than rewards. Returns count only if those
    agree."""
    first, *others = entrants
    world = first.buildWorld(Generators(0))
    down, across = chooseSides(world, sides)
    teams = sorted(world.teams, key=lambda team: down.agents.isdisjoint(world.teams[team]))
    matchups, returns = scriptedMatchups(world).values(), [f"{team}Return" for team in teams]
    outline, probes = _outline(world), list(_probe(first.buildWorld, matchups))
    for other in others:
        for part, theirs in _outline(other.buildWorld(Generators(0))).items():
            if theirs != outline[part]:
                raise _refusal(first, other, f"{part} differ")
        for ours, theirs in zip(probes, _probe(other.buildWorld, matchups), strict=True):
            if difference := _compareProbes(*ours, *theirs):
                raise _refusal(first, other, f"{difference} differ in the same scripted episodes")
            if not _same(ours[0].rewards, theirs[0].rewards):
                returns = []
        if _compareKeys(first, other, matchups):
            returns = []
        if not (returns or world.measures):
            raise _refusal(first, other, "rewards differ, and their environment has no other measure")
    for entrant in entrants:
        if entrant.policies:
            checkPoliciesFit(entrant.policies, world, entrant.name)
    return Terms((down, across), [*returns, *world.measures] if world.returnsLead else [*world.measures, *returns])
