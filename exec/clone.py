"""Fit policies to recorded episodes, of agents or of people, and store them as an ordinary run (behaviour cloning)."""

import argparse
import sys
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.behaviour.bodies import agentNames
from rlcompose.conditions import parseCondition
from rlcompose.conditions.learners import LearnerCondition
from rlcompose.contracts import Bounded, Picks, World
from rlcompose.errors import BadInput
from rlcompose.exec.experiment import RUNS
from rlcompose.exec.experiment.pictures import drawDemo
from rlcompose.exec.experiment.stored import StoredRun, addReplayFlags, loadRun
from rlcompose.learning import Design, DrawModel
from rlcompose.learning.cloning import Clone, asRows, headFor, logLikelihoodByChance
from rlcompose.loop.casting import teamsOfAgents
from rlcompose.loop.demonstrations import Demonstration, Parts, demonstrationsIn, loadDemonstrations, part
from rlcompose.loop.evaluation import LEARNED, Evaluate, checkPoliciesFit
from rlcompose.loop.scaled import ScaledPolicy
from rlcompose.loop.summaries import formatEvaluation, formatMean, intervalOf, withLegend
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.run import prepareProcess
from rlcompose.run.showcase import recordShowcase
from rlcompose.run.stored import hasBegun
from rlcompose.state import Generators
from rlcompose.storage.files import asJson, writeJson
from rlcompose.storage.policies import savePolicies
from rlcompose.storage.tables import alignColumns
from rlcompose.storage.trajectories import saveTrajectories

__all__ = ["main"]

KEYS = ("seed", "layerWidth", "memory", "memoryWidth", "memorySteps", "shareWeights", "evaluationEpisodes", "pictures")
"""The run's settings that can be changed for the clone."""
STEPS, MOST_STEPS = 50_000, 2_000_000
"""Of a matchup that is recorded here: by default, and at the most."""
DEMONSTRATION_SEED = 2**63 + 2
"""Beyond every training seed, and not that of an evaluation."""


def _conditionOf(run: StoredRun, words: Sequence[str]) -> Any:
    if not isinstance(run.condition, LearnerCondition) or Picks in map(type, run.world.actionSpaces):
        raise BadInput(f"{run.experiment.name} has networks of its own kind, which cannot be cloned")
    changes = parseCondition(words)
    if others := [key for key in changes if key not in KEYS]:
        raise BadInput(f"{others[0][:80]} would do nothing in cloning; its settings are {', '.join(KEYS)}")
    condition = run.experiment.Condition.fromSettings(run.condition.settings() | changes)
    for team in getattr(condition, "shareWeights", ()):
        condition.checkCanShare(run.world, team)
    return condition


def _record(run: StoredRun, agents: Sequence[int], arguments: argparse.Namespace) -> list[Demonstration]:
    """Play a matchup. Where it scripts some agents and no team is named, those are the ones to clone."""
    world, matchup = run.world, arguments.matchup or LEARNED
    run.checkMatchups([matchup])
    numEpisodes = max(STEPS // world.maxTimeStep, 20) if arguments.episodes is None else arguments.episodes
    if not 0 < numEpisodes * world.maxTimeStep <= MOST_STEPS:
        raise BadInput(f"--episodes must be from 1 to {MOST_STEPS // world.maxTimeStep:,} here")
    evaluate = Evaluate(run.buildWorld, numEpisodes, DEMONSTRATION_SEED, split="training")
    scripted = [] if arguments.team or matchup == LEARNED else world.matchups[matchup]
    return demonstrationsIn(evaluate.record(run.policies, matchup).recording, world, sorted(scripted or agents))


def _demonstrations(run: StoredRun, sources: Sequence[Path], arguments: argparse.Namespace) -> list[Demonstration]:
    teams = run.world.teams
    if arguments.team not in (None, *teams):
        raise BadInput(f"there is no team {arguments.team[:80]!r}; the teams are {', '.join(teams)}")
    agents = teams[arguments.team] if arguments.team else range(len(run.world.actionSpaces))
    if not sources:
        return _record(run, agents, arguments)
    if arguments.matchup or arguments.episodes is not None:
        raise BadInput("--matchup and --episodes record new episodes, so they would do nothing beside given ones")
    if not (found := loadDemonstrations(sources, run.world, agents)):
        raise BadInput("there is nothing to clone: the trials are all practice, or their people played another team")
    return found


def _groupsOf(condition: Any, world: World, shown: Sequence[Demonstration]) -> dict[str, Sequence[int]]:
    """Name the agents that get each clone: a team that shares its weights, or one agent that was recorded."""
    teams, sharing, groups = teamsOfAgents(world), getattr(condition, "shareWeights", ()), dict[str, Sequence[int]]()
    names = agentNames(world)
    for agent in sorted({own.agent for own in shown}):
        members = list(world.teams.get(team := teams[agent], [agent]))
        groups[team if team in sharing else names[agent]] = members if team in sharing else [agent]
    return groups


def _fit(run: StoredRun, condition: Any, members: Sequence[int], parts: Parts, rng: Any) -> tuple[Any, dict[str, Any]]:
    """Give a policy, in the normalisation that the run's own has, and how well it foresees the held-out steps."""
    world, first = run.world, members[0]
    units = run.policies[first].units if isinstance(run.policies[first], ScaledPolicy) else None
    spaces, settings = list(world.actionSpaces), condition.ofTeam(teamsOfAgents(world)[first])
    if units and isinstance(spaces[first], Bounded):
        spaces[first] = Bounded((-1,) * len(spaces[first].low), (1,) * len(spaces[first].low))
    actor = DrawModel(
        observationSizes=world.observationSizes,
        actionSpaces=spaces,
        rng=rng,
        layerWidth=settings.layerWidth,
        design=Design(lambda space: headFor(space, parts.fitted)),
        memoryWidth=settings.memoryWidth * settings.memory,
        images=world.images,
    ).actorOf(first)

    def rowsOf(shown: Sequence[Demonstration]) -> Any:
        if units:
            shown = [
                own._replace(observations=units.seen(own.observations), actions=units.inUnitRange(own.actions))
                for own in shown
            ]
        return asRows(actor, shown, settings.memorySteps * settings.memory)

    clone, heldOut = Clone(actor, rng), dict[Any, list[Demonstration]]()
    numUpdates = clone(rowsOf(parts.fitted), rowsOf(parts.watched))
    for own in parts.heldOut:
        heldOut.setdefault(own.person if parts.isByPeople else own.episode, []).append(own)
    each = np.array([clone.logLikelihood(rowsOf(own)) for own in heldOut.values()])
    figures = {"agents": list(members), "steps": sum(len(own.actions) for own in parts.fitted), "updates": numUpdates}
    figures |= {"heldOutBy": "people" if parts.isByPeople else "episodes", "numHeldOut": len(heldOut)}
    figures |= {"heldOutPeople": list(heldOut)} if parts.isByPeople else {}
    figures |= {"logLikelihood": float(each.mean()), "interval": intervalOf(each)}
    figures["logLikelihoodByChance"] = logLikelihoodByChance(actor, rowsOf(parts.heldOut))
    return ScaledPolicy(actor.policy, units) if units else actor.policy, figures


def _describe(clones: Mapping[str, Mapping[str, Any]]) -> str:
    rows = [["clone", "steps fitted", "held out", "log-likelihood", "uniform actions"]]
    for name, own in clones.items():
        rows.append([name, f"{own['steps']:,}", f"{own['numHeldOut']:,} of the {own['heldOutBy']}"])
        rows[-1] += [formatMean(own["logLikelihood"], own["interval"]), formatMean(own["logLikelihoodByChance"], None)]
    return f"{alignColumns(rows)}\nLog-likelihoods are in nats for each held-out step. Higher is better."


def _clone(arguments: argparse.Namespace) -> None:
    keys = [word for word in arguments.more if "=" in word and not Path(word).exists()]
    sources = [Path(word) for word in arguments.more if word not in keys]
    run, began = loadRun(arguments.run, arguments.script, arguments.env), time.monotonic()
    condition = _conditionOf(run, keys)
    checkPoliciesFit(run.policies, run.world, arguments.run)
    folder = run.experiment.folderFor(condition, arguments.out or Path(RUNS, f"clone_{arguments.run.resolve().name}"))
    if any(each.resolve().is_relative_to(folder.path.resolve()) for each in (run.folder, *sources)):
        raise BadInput(f"{folder.path} holds what is to be cloned; choose another --out")
    if hasBegun(folder.path) and not arguments.fresh:
        raise BadInput(f"{folder.path} holds a run; choose another --out, or add --fresh to set that run aside")
    shown, generators = _demonstrations(run, sources, arguments), Generators(condition.seed)
    groups = _groupsOf(condition, run.world, shown)
    parts = {name: part([own for own in shown if own.agent in groups[name]], generators(name)) for name in groups}
    folder.setAside()
    folder.checkIsOurs(acceptChanges=False)
    prepareProcess(1)
    policies, clones = list(run.policies), {}
    for name, members in groups.items():
        say(f"fitting {name}")
        policy, clones[name] = _fit(run, condition, members, parts[name], generators(name))
        policies = [policy if agent in members else own for agent, own in enumerate(policies)]
    evaluate = Evaluate(partial(run.experiment.buildWorld, condition), condition.evaluationEpisodes)
    summary: dict[str, Any] = {"episodes": 0, "steps": 0, "seconds": time.monotonic() - began, "stepsPerSecond": 0}
    summary |= {"exact": True, "updates": sum(own["updates"] for own in clones.values()), "clones": clones}
    summary |= withLegend(evaluate(policies, [LEARNED, *run.world.yardsticks]), run.world)
    with folder.locked():
        folder.record()
        if run.world.meanings:
            writeJson(folder.path / "spaces.json", "spaces", {"agents": run.world.meanings})
        savePolicies(policies, folder.path / "policies.npz")
        showcase = recordShowcase(evaluate, policies, next(iter(run.world.teams.values())))
        saveTrajectories(showcase, folder.path / "trajectories.npz")
        if condition.pictures:
            drawDemo(folder.path, condition.settings().get("env"))
        writeJson(folder.path / "summary.json", "summary", summary)
    say(f"the clone is the run {folder.path}; any other agents play as in {arguments.run}")
    print(asJson(summary) if arguments.json else f"{_describe(clones)}\n\n{formatEvaluation(summary)}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__, f"settings that may differ from the run's: {', '.join(KEYS)}")
    add = parser.add_argument
    add(
        "run",
        type=Path,
        help="a run folder, which gives the environment and the policies of the agents that are not cloned",
    )
    meaning = "files of episodes (.npz), run folders or folders of people's trials; then key=value settings"
    add("more", nargs="*", default=[], metavar="EPISODES", help=meaning)
    meaning = "without EPISODES: record this matchup, and clone its scripted agents (default: the run's own policies)"
    add("--matchup", metavar="NAME", help=meaning)
    add("--episodes", type=int, metavar="N", help=f"how many of those to record (default: about {STEPS:,} steps)")
    add("--team", metavar="NAME", help="clone only this team")
    add("--out", type=Path, metavar="DIR", help="the new run folder (default: a name under trainedModels/)")
    add("--fresh", action="store_true", help="set an earlier run in that folder aside")
    add("--json", action="store_true", help="print the summary, alone, to stdout")
    addReplayFlags(parser)
    arguments = parser.parse_intermixed_args(argv)
    return reportErrors(lambda: _clone(arguments))


if __name__ == "__main__":
    sys.exit(main())
