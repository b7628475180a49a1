"""Which agents play as the rows of a cross-play, and which as its columns."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from rlcompose.contracts import ScriptedPolicy, World
from rlcompose.errors import BadInput

Scripts: TypeAlias = Mapping[int, ScriptedPolicy]


class Side(NamedTuple):
    """Some of an environment's agents, which always come from one run."""

    name: str
    agents: frozenset[int]


def scriptedMatchups(world: World) -> dict[str, Scripts]:
    """Give an environment's matchups, without those in which a run's spare policies stand in."""
    scripted = {
        name: {agent: script for agent, script in players.items() if callable(script)}
        for name, players in world.matchups.items()
    }
    return {name: scripts for name, scripts in scripted.items() if len(scripts) == len(world.matchups[name])}


def _readSide(world: World, text: str) -> Side:
    """Read teams' names or agents' numbers between commas."""
    numbers, names, agents = [str(agent) for agent in range(len(world.actionSpaces))], [], set[int]()
    for word in [text] if text in world.teams else map(str.strip, text.split(",")):
        if word not in (*world.teams, *numbers):
            choices = f"{', '.join(world.teams)}, and the agents 0 to {numbers[-1]}"
            raise BadInput(f"sides: there is no team or agent {word[:80]!r}; choose from {choices}")
        names.append(word if word in world.teams else f"agent{word}")
        agents.update(world.teams[word] if word in world.teams else [int(word)])
    return Side("+".join(names), frozenset(agents))


def _evidentSides(world: World) -> list[Side]:
    """Give two teams; of one, its first agent and the rest; of more, the two groups that the matchups script."""
    teams = [Side(team, frozenset(members)) for team, members in world.teams.items()]
    if len(teams) == 2:
        first, second = teams
        isWithin = second.agents and second.agents < first.agents
        return [Side("others", first.agents - second.agents) if isWithin else first, second]
    if len(teams) == 1:
        if len(members := sorted(teams[0].agents)) < 2:
            raise BadInput(f"cross-play needs two agents, and this environment has only its {teams[0].name}")
        return [Side(f"agent{members[0]}", frozenset(members[:1])), Side("partners", frozenset(members[1:]))]
    groups = {frozenset(scripts) for scripts in scriptedMatchups(world).values() if scripts}
    sides: dict[frozenset[int], list[Side]] = {}
    for team in teams:
        for group in groups:
            if team.agents and team.agents <= group and not any(other < group for other in groups):
                sides.setdefault(group, []).append(team)
    if len(sides) != 2 or any(group != {a for team in own for a in team.agents} for group, own in sides.items()):
        *others, last = world.teams
        raise BadInput(
            f"this environment has the teams {', '.join(others)} and {last}. Say which play which, as in "
            f'--sides {",".join(others)} {last}, or in a study sides = ["{",".join(others)}", "{last}"]'
        )
    return [Side("+".join(team.name for team in own), group) for group, own in sides.items()]


def chooseSides(world: World, named: Sequence[str] = ()) -> tuple[Side, Side]:
    """Give the rows' side and the columns': those that are `named`, or else those that the environment makes
    evident."""
    down, across = [_readSide(world, text) for text in named] or _evidentSides(world)
    if not (down.agents and across.agents and down.agents.isdisjoint(across.agents)):
        raise BadInput(f"the sides, {down.name} and {across.name}, must each have agents of their own")
    if clash := next((side.name for side in (down, across) if side.name in world.measures), None):
        raise BadInput(
            f"this environment has a team and a measure named {clash}, and crossPlay.csv needs a column for each"
        )
    return down, across
