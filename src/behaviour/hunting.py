"""What each hunter does in a hunt, and whether a pack is more than its members."""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rlcompose.behaviour.bodies import Chase, agentNames
from rlcompose.contracts import ActionSpace, Array, Choices, NamedGenerators, Policy, Recording, ScriptedPolicy, World
from rlcompose.errors import BadInput
from rlcompose.loop.evaluation import LEARNED, Evaluate
from rlcompose.loop.summaries import binomialInterval
from rlcompose.state import Generators

if TYPE_CHECKING:
    import pandas

MOST_PACKS = 6
"""Of each size, so many choices of hunters are played at the most."""


def largestGaps(offsets: Array) -> Array:
    """Give the largest angle between neighbours, in degrees, among directions that are (..., directions, 2)."""
    angles = np.sort(np.degrees(np.arctan2(offsets[..., 1], offsets[..., 0])), axis=-1)
    return np.diff(angles, append=angles[..., :1] + 360, axis=-1).max(axis=-1)


def rolesIn(world: World, recording: Recording) -> "pandas.DataFrame":
    """Give a row for each episode and hunter, with its `touches` and its `share` of all hunters' touches.

    `distance` is its mean distance to the nearest prey. `largestGap` is the pack's: the mean of the largest angle
    between neighbouring hunters, seen from the prey that they are nearest to. Three that surround it have 120.
    """
    import pandas  # late, to keep start-up short

    chase, after, played = Chase.of(world, "a table of roles"), recording.states[:, 1:], recording.played
    offsets = after[..., None, chase.hunters, :2] - after[..., chase.prey, None, :2]
    distances, weights = np.linalg.norm(offsets, axis=-1), played / recording.lengths[:, None]
    gaps = np.take_along_axis(largestGaps(offsets), distances.mean(axis=-1).argmin(axis=-1)[..., None], -1)[..., 0]
    touches = (chase.touching(after).sum(axis=-1) * played[..., None]).sum(axis=1)
    episodes, ranks = np.indices(touches.shape)
    columns = {"episode": episodes, "agent": np.array(_namesOf(world, chase))[ranks], "touches": touches}
    columns["share"] = touches / np.where(touches.any(axis=1), touches.sum(axis=1), np.nan)[:, None]
    columns["distance"] = (distances.min(axis=-2) * weights[..., None]).sum(axis=1)
    columns["largestGap"] = (gaps * weights).sum(axis=1)[episodes]
    return pandas.DataFrame({name: values.ravel() for name, values in columns.items()})


def _namesOf(world: World, chase: Chase) -> list[str]:
    if chase.hunters.max() >= len(names := agentNames(world)):
        raise BadInput("some of this environment's hunters are no agents, so they have no roles to compare")
    return [names[hunter] for hunter in chase.hunters]


def standStill(space: ActionSpace) -> ScriptedPolicy:
    """Give the script that takes the first choice of each part, or the numbers nearest to 0."""
    isChoice = isinstance(space, Choices)
    action = np.hstack([np.eye(size)[0] for size in space.sizes]) if isChoice else np.clip(0, space.low, space.high)  # type: ignore[union-attr]
    return lambda state, rng: np.tile(action, (len(state), 1))


def caught(world: World, recording: Recording, hunters: Collection[int] | None = None) -> Array:
    """Tell for each episode whether one of some hunters, or of all, touched any prey."""
    chase = Chase.of(world, "a catch rate")
    counts = np.isin(chase.hunters, chase.hunters if hunters is None else list(hunters))
    touches = chase.touching(recording.states[:, 1:])[:, :, counts].any(axis=(2, 3))
    return np.logical_or.reduce(touches & recording.played, axis=1)


def catchRates(
    buildWorld: Callable[[NamedGenerators], World],
    policies: Sequence[Policy],
    numEpisodes: int = 500,
    matchup: str = LEARNED,
    loneRate: float | None = None,
) -> "pandas.DataFrame":
    """Give, for each number of `hunters`, the share of episodes with a touch, while the other hunters stand still.

    `independent` is the share if each caught as often as it does alone, or at the `loneRate` of a run of one hunter.
    `low` and `high` are a 95% interval over the episodes.
    """
    import pandas

    world = buildWorld(Generators(0))
    _namesOf(world, chase := Chase.of(world, "a catch rate"))
    hunters, scripts = chase.hunters.tolist(), {} if matchup == LEARNED else world.matchups[matchup]

    def rateOf(pack: Collection[int]) -> float:
        still = {own: standStill(world.actionSpaces[own]) for own in hunters if own not in pack}
        cast: dict[str, Any] = {"pack": {**scripts, **still}}
        evaluate = Evaluate(lambda generators: replace(buildWorld(generators), matchups=cast), numEpisodes)
        return float(caught(world, evaluate.record(policies, "pack").recording, pack).mean())

    alone, rows = {own: rateOf([own]) for own in hunters}, []
    for size in range(1, len(hunters) + 1):
        packs = list(itertools.islice(itertools.combinations(hunters, size), MOST_PACKS if size > 1 else None))
        rate = float(np.mean([rateOf(pack) if size > 1 else alone[pack[0]] for pack in packs]))
        misses = [np.prod([1 - (alone[own] if loneRate is None else loneRate) for own in pack]) for pack in packs]
        rows.append([size, rate, *binomialInterval(rate, numEpisodes), 1 - float(np.mean(misses))])
    return pandas.DataFrame(rows, columns=["hunters", "catchRate", "low", "high", "independent"])
