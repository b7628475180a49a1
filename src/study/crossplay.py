"""Every run's first team against every run's second, and the scripted ones, on common starts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rlcompose.contracts import Array, NamedGenerators, Policy, World
from rlcompose.loop.evaluation import Evaluate
from rlcompose.loop.summaries import meanOf
from rlcompose.state import Generators
from rlcompose.study.crossTable import SCRIPTED, CrossTable
from rlcompose.study.entrants import Entrant, Scripts, checkFit, opposedTeams, scriptedMatchups


@dataclass(frozen=True)
class _Side:
    name: str
    policies: Sequence[Policy] = ()
    scripts: Scripts = field(default_factory=dict)


def _scriptedSides(world: World) -> tuple[list[_Side], list[_Side]]:
    """Find the matchups that script the whole first team and none of the second, and those of just the second."""
    first, second = (set(world.teams[team]) for team in opposedTeams(world))
    sides = [_Side(name + SCRIPTED, scripts=scripts) for name, scripts in scriptedMatchups(world).items()]
    return (
        [side for side in sides if first <= side.scripts.keys() and second.isdisjoint(side.scripts)],
        [side for side in sides if side.scripts.keys() == second],
    )


def _play(evaluate: Evaluate, world: World, row: _Side, column: _Side) -> Mapping[str, Array]:
    """Score one pairing. An agent of neither team comes from the row's run, or the column's if the row has none."""
    scripts, agents = {**row.scripts, **column.scripts}, range(len(world.actionSpaces))
    if not (row.policies or column.policies) and len(scripts) < len(agents):
        return {}
    either: Sequence[Any] = row.policies or column.policies or [None] * len(agents)
    second = world.teams[opposedTeams(world)[1]]
    policies = [((column if agent in second else row).policies or either)[agent] for agent in agents]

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
    rows, columns = (learned + scripted for scripted in _scriptedSides(world))
    measures = {name: np.full((len(rows), len(columns)), np.nan) for name in world.measures}
    for row, column in track(list(np.ndindex(len(rows), len(columns)))):
        scores = _play(evaluate, world, rows[row], columns[column])
        for name in measures.keys() & scores.keys():
            measures[name][row, column] = meanOf(scores[name])
    return CrossTable(opposedTeams(world), [side.name for side in rows], [side.name for side in columns], measures)
