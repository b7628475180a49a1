"""Worlds made of Gymnasium and PettingZoo environments."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from rlcompose.contracts import Array, Described, Recording, Rng, World
from rlcompose.environment.external.checking import Findings, describe, examine
from rlcompose.environment.external.conventions import Conventions
from rlcompose.environment.external.globalState import findStateSize
from rlcompose.environment.external.pool import Pool
from rlcompose.environment.external.sources import Source, findGymnasium, findPettingZoo, isGymnasium, isInGymnasium
from rlcompose.environment.external.teams import Sides, findSides, readTeams, teamsByName
from rlcompose.errors import BadInput

NARROW_BATCH = 2
"""The width of an evaluation's batches, where each instance has a process of its own or must walk to its episodes."""


def hasOneAgent(env: str, arguments: Mapping[str, Any]) -> bool:
    """Tell whether a name is for `buildGymnasiumWorld` rather than for `buildPettingZooWorld`."""
    return isGymnasium(env) and describe(findGymnasium(env, arguments, None)).isAlone


def buildGymnasiumWorld(
    env: str,
    arguments: Mapping[str, Any],
    rng: Rng,
    maxTimeStep: int | None = None,
    *,
    strict: bool = True,
    numProcesses: int = 1,
    formerRules: bool = False,
) -> World:
    """Make a world of one agent from a Gymnasium id.

    One that cannot be made to repeat, or whose episodes we would cut, is refused; without `strict`, only warned of.
    A batch of slow ones is stepped in up to `numProcesses`. With `formerRules` it is read as release 0.2 read it.
    """
    _checkLength(maxTimeStep)
    source = replace(findGymnasium(env, arguments, maxTimeStep), conventions=Conventions(formerRules))
    if not (about := describe(source)).isAlone:
        raise BadInput(f"{env} has a Tuple of {len(about.agents)} agents; train it with trainPettingZoo or train")
    findings = examine(source, maxTimeStep or (about.limit if source.isPackaged else about.registeredLimit))
    return _assemble("gymnasium", source, findings, Sides({"agent": [0]}, None, {}), rng, strict, numProcesses)


def buildPettingZooWorld(
    env: str,
    arguments: Mapping[str, Any],
    rng: Rng,
    maxTimeStep: int | None = None,
    *,
    strict: bool = True,
    numProcesses: int = 1,
    formerRules: bool = False,
    teams: Mapping[str, Sequence[Any]] | None = None,
    sharedReward: bool | None = None,
    globalState: bool = True,
) -> World:
    """Make a world from an id, such as sisl/multiwalker-v10, or a module with a `parallel_env`; the rest as above.

    A Gymnasium id will do if it has a Tuple of agents. With `globalState`, the world records any `state()`.
    `teams` lists each team's agents by name. With `sharedReward`, an agent that has ended goes on earning what its
    team does. Where either is None, trial episodes decide.
    """
    _checkLength(maxTimeStep)
    isTuple = isInGymnasium(env)
    source = findGymnasium(env, arguments, maxTimeStep) if isTuple else findPettingZoo(env, arguments)
    if (about := describe(source := replace(source, conventions=Conventions(formerRules)))).isAlone:
        raise BadInput(f"{env} is a Gymnasium environment of one agent; train it with trainDDPG or train")
    chosen = None if teams is None else readTeams(teams, about.agents)
    ownLimit = about.limit if source.isPackaged or formerRules else about.registeredLimit
    if maxTimeStep and ownLimit and maxTimeStep > ownLimit:
        raise BadInput(
            f"{env} ends its episodes after {ownLimit} steps; for maxTimeStep={maxTimeStep}, "
            "raise max_cycles in its arguments"
        )
    findings = examine(source, maxTimeStep or ownLimit)
    if globalState and not formerRules and (stateSize := findStateSize(findings)):
        conventions = replace(source.conventions, stateSize=stateSize)
        findings = examine(source := replace(source, conventions=conventions), maxTimeStep or ownLimit)
    if maxTimeStep and findings.ownLength and maxTimeStep > findings.ownLength:
        findings.warn(
            f"{env} ended its trial episodes after {findings.ownLength} steps, and maxTimeStep={maxTimeStep} does not "
            f"lengthen them; for that, raise {about.limitName} in its arguments"
        )
    if not formerRules:
        sides = findSides(about.agents, findings.pay, chosen, sharedReward)
    elif sharedReward:
        raise BadInput("sharedReward would do nothing under the former rules, which pay no agent that has ended")
    else:
        sides = Sides(chosen or teamsByName(about.agents), None, {})
    world = _assemble("gymnasium" if isTuple else "pettingzoo", source, findings, sides, rng, strict, numProcesses)
    if not isTuple or "team" in world.teams:
        return world
    summed = Described(sumOfReturns, "summed return of all agents", "higher")
    return replace(world, measures={"teamReturn": summed, **world.measures}, returnsLead=False)


def sumOfReturns(recording: Recording) -> Array:
    """Add up all agents' returns, which is the figure that the papers on these environments give."""
    return recording.rewards.sum(axis=(1, 2))


def _checkLength(maxTimeStep: int | None) -> None:
    if maxTimeStep is not None and maxTimeStep < 1:
        raise BadInput(f"maxTimeStep must be at least 1, not {maxTimeStep}")


def _assemble(
    library: str,
    source: Source,
    findings: Findings,
    sides: Sides,
    rng: Rng,
    strict: bool,
    numProcesses: int,
) -> World:
    source, about = replace(source, conventions=findings.keeping.source.conventions), findings.description
    for complaint in findings.complaints:
        findings.complain(complaint, strict)
    tallies, maxTimeStep, walk = findings.tally(sides.teams), findings.maxTimeStep, source.conventions.walk
    pool = Pool(source, findings, tallies, sides, rng, strict, numProcesses)
    return World(
        reset=pool.reset,
        restarts=pool,
        transit=pool.transit,
        reward=about.layout.reward,
        observe=about.layout.observe,
        agentStatus=about.layout.agentStatus,
        maxTimeStep=maxTimeStep,
        actionSpaces=about.actionSpaces,
        teams=sides.teams,
        measures=tallies.measures,
        meanings=about.meanings,
        heldOut=dict.fromkeys(["validation", "test"], partial(pool.reset, isSpread=True)) if walk else {},
        returnsLead=True,
        matchups={"random": dict(enumerate(about.randomScripts))},
        scene=_describeScene(library, source, maxTimeStep) if about.isDrawable else {},
        isPure=False,
        globalState=about.layout.globalState if source.conventions.stateSize else None,
        images=about.images,
        maxWorlds=NARROW_BATCH if findings.keeping.isRemote or walk else None,
    )


def _describeScene(library: str, source: Source, maxTimeStep: int) -> dict[str, Any]:
    try:
        arguments = json.loads(json.dumps(source.arguments))
    except (TypeError, ValueError):
        return {}  # a stored run could not make this environment again
    return {
        "kind": "external",
        "library": library,
        "env": source.env,
        "arguments": arguments,
        "stepSeconds": describe(source).stepSeconds,
        "maxTimeStep": maxTimeStep,
        "conventions": asdict(source.conventions),
    }
