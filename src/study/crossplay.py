"""Every run's first side against every run's second, and the scripted ones, on common starts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rlcompose.contracts import NamedGenerators, Policy, World
from rlcompose.loop.evaluation import Evaluate
from rlcompose.loop.summaries import meansOf
from rlcompose.state import Generators
from rlcompose.study.crossTable import PACK, SCRIPTED, CrossTable
from rlcompose.study.entrants import Entrant, Terms, checkFit
from rlcompose.study.sides import Scripts, Side, scriptedMatchups


@dataclass(frozen=True)
class _Player:
    """A row or a column."""

    name: str
    policies: Sequence[Policy] = ()
    scripts: Scripts = field(default_factory=dict)


def _learned(entrant: Entrant, matchups: Mapping[str, Mapping[int, Any]], side: Side) -> list[_Player]:
    """Give a run, and each further pack of it: a matchup in which its spare policies stand in for just this side."""
    packs = {
        f"{entrant.name}{PACK}{name}": [entrant.policies[spares.get(at, at)] for at in range(len(entrant.policies))]
        for name, spares in matchups.items()
        if spares and spares.keys() <= side.agents and all(isinstance(spare, int) for spare in spares.values())
    }
    return [_Player(name, policies) for name, policies in ({entrant.name: entrant.policies} | packs).items()]


def _scripted(world: World, first: frozenset[int], second: frozenset[int]) -> tuple[list[_Player], list[_Player]]:
    """Find the matchups that script the whole first side and none of the second, and those of just the second."""
    players = [_Player(name + SCRIPTED, scripts=scripts) for name, scripts in scriptedMatchups(world).items()]
    return (
        [player for player in players if first <= player.scripts.keys() and second.isdisjoint(player.scripts)],
        [player for player in players if player.scripts.keys() == second],
    )


def _play(evaluate: Evaluate, agents: range, second: Side, row: _Player, column: _Player) -> dict[str, float | None]:
    """Score one pairing. An agent of neither side comes from the row's run, or the column's if the row has none."""
    scripts = {**row.scripts, **column.scripts}
    if not (row.policies or column.policies) and len(scripts) < len(agents):
        return {}
    either: Sequence[Any] = row.policies or column.policies or [None] * len(agents)
    policies = [((column if agent in second.agents else row).policies or either)[agent] for agent in agents]

    def buildWorld(generators: NamedGenerators) -> World:
        return replace(evaluate.buildWorld(generators), matchups={"cross": scripts})

    return meansOf(replace(evaluate, buildWorld=buildWorld).scores(policies, "cross"))


def crossPlay(
    entrants: Sequence[Entrant],
    numEpisodes: int,
    track: Callable[[list[Any]], Iterable[Any]] = iter,
    terms: Terms | None = None,
) -> CrossTable:
    """Play all pairings in the first run's environment, on the `terms` that `checkFit` gave; `track` may show
    progress."""
    (down, across), names = terms or checkFit(entrants)
    world, evaluate = entrants[0].buildWorld(Generators(0)), Evaluate(entrants[0].buildWorld, numEpisodes)
    matchups = [entrant.buildWorld(Generators(0)).matchups for entrant in entrants]
    rows, columns = (
        [player for pair in zip(entrants, matchups, strict=True) for player in _learned(*pair, side)] + scripted
        for side, scripted in zip((down, across), _scripted(world, down.agents, across.agents), strict=True)
    )
    measures = {name: np.full((len(rows), len(columns)), np.nan) for name in names}
    for row, column in track(list(np.ndindex(len(rows), len(columns)))):
        means = _play(evaluate, range(len(world.actionSpaces)), across, rows[row], columns[column])
        for name in names:
            measures[name][row, column] = means.get(name)
    return CrossTable((down.name, across.name), [row.name for row in rows], [each.name for each in columns], measures)
