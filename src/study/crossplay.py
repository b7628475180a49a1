"""Every run's wolves against every run's sheep, and the scripted ones, on common starts."""

import csv
import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from rlcompose.contracts import Array, Choices, NamedGenerators, Policy, Recording, Rng, ScriptedPolicy, World
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.evaluation import EVALUATION_SEED, Evaluate, checkPoliciesFit, meanOf, playEpisodes
from rlcompose.files import PathLike, writeText
from rlcompose.state import Generators
from rlcompose.text import alignColumns, asCsv

BuildWorld: TypeAlias = Callable[[NamedGenerators], World]
Scripts: TypeAlias = Mapping[int, ScriptedPolicy]

SCRIPTED = " (scripted)"
"""Ends the name of a side that follows a script."""
PROBE_EPISODES = 32


@dataclass(frozen=True)
class Entrant:
    """A run. Policies beyond its world's agents are spares, and `settings` serve only to explain a refusal."""

    name: str
    buildWorld: BuildWorld
    policies: Sequence[Policy]
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class CrossTable:
    """Each measure's mean over episodes as (wolves, sheep); NaN where it is not defined."""

    wolves: Sequence[str]
    sheep: Sequence[str]
    measures: Mapping[str, Array]

    def againstPool(self) -> dict[str, dict[str, float | None]]:
        """Give each run's measures as the mean over all runs' sheep, its own included."""
        pool = [not name.endswith(SCRIPTED) for name in self.sheep]
        return {
            name: {measure: meanOf(values[row, pool]) for measure, values in self.measures.items()}
            for row, name in enumerate(self.wolves)
            if not name.endswith(SCRIPTED)
        }

    def rows(self) -> list[dict[str, Any]]:
        """Give a row for each pairing, with None where a measure is not defined."""
        return [
            {"wolves": wolves, "sheep": sheep}
            | {measure: meanOf(values[row, [column]]) for measure, values in self.measures.items()}
            for (row, wolves), (column, sheep) in itertools.product(enumerate(self.wolves), enumerate(self.sheep))
        ]


@dataclass(frozen=True)
class _Side:
    name: str
    policies: Sequence[Policy] = ()
    scripts: Scripts = field(default_factory=dict)


def _scriptedMatchups(world: World) -> dict[str, Scripts]:
    """Leave out the matchups in which a run's spare policies stand in."""
    scripted = {
        name: {agent: script for agent, script in players.items() if callable(script)}
        for name, players in world.matchups.items()
    }
    return {name: scripts for name, scripts in scripted.items() if len(scripts) == len(world.matchups[name])}


def _holdOneAction(space: Any, rng: Rng) -> Policy:
    """Push one way all episode, which finds the top speeds and the walls that random actions never reach."""
    if isinstance(space, Choices):
        actions = np.hstack([np.eye(size)[rng.integers(size, size=PROBE_EPISODES)] for size in space.sizes])
    else:
        actions = rng.uniform(space.low, space.high, (PROBE_EPISODES, len(space.low)))
    return lambda observations, rng=None: actions


def _probe(buildWorld: BuildWorld, matchups: Iterable[Scripts]) -> Iterator[tuple[Recording, Array]]:
    """Play scripted episodes, and give them with all that the agents saw."""
    for scripts in ({}, *matchups):
        generators = Generators(EVALUATION_SEED)
        world, rng = buildWorld(generators), generators("actions")
        policies = [_holdOneAction(space, rng) for space in world.actionSpaces]
        recording = playEpisodes(world, policies, scripts, PROBE_EPISODES, rng)
        yield recording, np.hstack(world.observe(recording.states.reshape(-1, *recording.states.shape[2:])))


def _outline(world: World) -> dict[str, Any]:
    return {
        "teams": {team: list(members) for team, members in world.teams.items()},
        "actions": list(world.actionSpaces),
        "episode lengths": world.maxTimeStep,
        "observation sizes": world.observationSizes,
        "states' shapes": np.shape(world.reset()),
    }


def _compareProbes(ours: Recording, oursSeen: Array, theirs: Recording, theirsSeen: Array) -> str | None:
    def same(first: Array, second: Array) -> bool:
        return first.shape == second.shape and np.allclose(first, second, rtol=1e-9, atol=1e-9)

    bothPlay = np.nonzero(np.arange(ours.states.shape[1]) < np.minimum(ours.lengths, theirs.lengths)[:, None])
    checks = {
        "starts": same(ours.states[:, 0], theirs.states[:, 0]),
        "physics": same(ours.states[bothPlay], theirs.states[bothPlay]),
        "terminals": same(ours.lengths, theirs.lengths),
        "last steps": same(ours.states, theirs.states),
        "observations": same(oursSeen, theirsSeen),
    }
    return next((name for name, agrees in checks.items() if not agrees), None)


def _refusal(first: Entrant, other: Entrant, reason: str) -> BadInput:
    def spell(entrant: Entrant, key: str) -> str:
        return json.dumps(entrant.settings[key], ensure_ascii=False) if key in entrant.settings else "absent"

    keys = [key for key in {**first.settings, **other.settings} if spell(first, key) != spell(other, key)]
    listed = "; ".join(f"{key}: {spell(first, key)} and {spell(other, key)}" for key in keys)
    hint = f"The keys that differ are {listed}" if keys else "No key differs, so look at their scripts and files"
    return BadInput(f"{first.name} and {other.name} cannot play each other: their {reason}. {hint}")


def checkFit(entrants: Sequence[Entrant]) -> None:
    """Refuse runs whose worlds behave differently in anything but rewards, with the reason and the keys."""
    first, *others = entrants
    world = first.buildWorld(Generators(0))
    if "sheep" not in world.teams or len(world.teams) < 2:
        raise BadInput(f"cross-play needs a team named sheep and one more; {first.name} has {', '.join(world.teams)}")
    if not world.measures:
        raise BadInput(f"the world of {first.name} has no measures, and returns cannot be compared between runs")
    matchups = _scriptedMatchups(world).values()
    outline, probes = _outline(world), list(_probe(first.buildWorld, matchups))
    for other in others:
        for part, theirs in _outline(other.buildWorld(Generators(0))).items():
            if theirs != outline[part]:
                raise _refusal(first, other, f"{part} differ")
        for ours, theirs in zip(probes, _probe(other.buildWorld, matchups), strict=True):
            if difference := _compareProbes(*ours, *theirs):
                raise _refusal(first, other, f"{difference} differ in the same scripted episodes")
    for entrant in entrants:
        if entrant.policies:
            checkPoliciesFit(entrant.policies, world, entrant.name)


def _scriptedSides(world: World) -> tuple[list[_Side], list[_Side]]:
    """Find the matchups that script all the wolves and no sheep, and those that script just the sheep."""
    sheep = set(world.teams["sheep"])
    wolves = set(world.teams.get("wolves") or world.teams.get("wolf") or range(len(world.actionSpaces))) - sheep
    sides = [_Side(name + SCRIPTED, scripts=scripts) for name, scripts in _scriptedMatchups(world).items()]
    return (
        [side for side in sides if wolves <= side.scripts.keys() and sheep.isdisjoint(side.scripts)],
        [side for side in sides if side.scripts.keys() == sheep],
    )


def _play(evaluate: Evaluate, world: World, wolves: _Side, sheep: _Side) -> Mapping[str, Array]:
    """Score one pairing. An agent that scripted wolves leave out, such as a master, comes from the sheep's run."""
    scripts, agents = {**wolves.scripts, **sheep.scripts}, range(len(world.actionSpaces))
    if not (wolves.policies or sheep.policies) and len(scripts) < len(agents):
        return {}
    either: Sequence[Any] = wolves.policies or sheep.policies or [None] * len(agents)
    policies = [((sheep if agent in world.teams["sheep"] else wolves).policies or either)[agent] for agent in agents]

    def buildWorld(generators: NamedGenerators) -> World:
        return replace(evaluate.buildWorld(generators), matchups={"cross": scripts})

    return replace(evaluate, buildWorld=buildWorld).scores(policies, "cross")


def crossPlay(
    entrants: Sequence[Entrant], numEpisodes: int, track: Callable[[list[Any]], Iterable[Any]] = iter
) -> CrossTable:
    """Check that the runs fit, and play all pairings in the first one's world; `track` may show the progress."""
    checkFit(entrants)
    world, evaluate = entrants[0].buildWorld(Generators(0)), Evaluate(entrants[0].buildWorld, numEpisodes)
    learned = [_Side(entrant.name, entrant.policies) for entrant in entrants]
    wolves, sheep = (learned + scripted for scripted in _scriptedSides(world))
    measures = {name: np.full((len(wolves), len(sheep)), np.nan) for name in world.measures}
    for row, column in track(list(np.ndindex(len(wolves), len(sheep)))):
        scores = _play(evaluate, world, wolves[row], sheep[column])
        for name in measures.keys() & scores.keys():
            measures[name][row, column] = meanOf(scores[name])
    return CrossTable([side.name for side in wolves], [side.name for side in sheep], measures)


def formatTable(table: CrossTable, measure: str) -> str:
    """Lay one measure out as text. A run's column goes by the number of its row."""
    numbers = {name: f"#{number}" for number, name in enumerate(table.wolves, 1) if not name.endswith(SCRIPTED)}
    pool = table.againstPool()
    rows = [[f"{measure}: wolves down, sheep across", *(numbers.get(name, name) for name in table.sheep), "pool"]]
    rows[0] = [cell.removesuffix(SCRIPTED) for cell in rows[0]]
    for name, values in zip(table.wolves, table.measures[measure], strict=True):
        cells = np.array([*values, pool.get(name, {}).get(measure)], float)
        rows.append([f"{numbers.get(name, ''):3} {name}", *("-" if np.isnan(x) else f"{x:.2f}" for x in cells)])
    return alignColumns(rows)


def writeTable(table: CrossTable, path: PathLike) -> None:
    """Write a tidy CSV. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    rows = table.rows()
    writeText(path, asCsv([rows[0], *(row.values() for row in rows)]))


def readTable(path: PathLike) -> CrossTable:
    """Read what `writeTable` stored."""
    try:
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            header, *rows = ([cell.removeprefix("'") for cell in row] for row in csv.reader(file) if row)
        if header[:2] != ["wolves", "sheep"] or len(header) < 3 or {len(row) for row in rows} != {len(header)}:
            raise ValueError("it needs the columns wolves, sheep and a measure, and a cell for each in every row")
        wolves, sheep = ({name: at for at, name in enumerate(dict.fromkeys(row[i] for row in rows))} for i in (0, 1))
        values = np.full((len(header) - 2, len(wolves), len(sheep)), np.nan)
        for row in rows:
            values[:, wolves[row[0]], sheep[row[1]]] = [float(cell or math.nan) for cell in row[2:]]
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, csv.Error) as error:
        raise DamagedFile(f"{path} is damaged: {error}") from error
    return CrossTable(list(wolves), list(sheep), dict(zip(header[2:], values, strict=True)))
