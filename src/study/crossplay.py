"""Every run's wolves against every run's sheep, and the scripted ones, on common starts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rlcompose.contracts import Array, NamedGenerators, Policy, World
from rlcompose.evaluation import Evaluate, meanOf
from rlcompose.state import Generators
from rlcompose.study.crossTable import SCRIPTED, CrossTable
from rlcompose.study.entrants import Entrant, Scripts, checkFit, scriptedMatchups


@dataclass(frozen=True)
class _Side:
    name: str
    policies: Sequence[Policy] = ()
    scripts: Scripts = field(default_factory=dict)


def _scriptedSides(world: World) -> tuple[list[_Side], list[_Side]]:
    """Find the matchups that script all the wolves and no sheep, and those that script just the sheep."""
    sheep = set(world.teams["sheep"])
    wolves = set(world.teams.get("wolves") or world.teams.get("wolf") or range(len(world.actionSpaces))) - sheep
    sides = [_Side(name + SCRIPTED, scripts=scripts) for name, scripts in scriptedMatchups(world).items()]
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
