"""Measure a run's policies in self-play and against scripted opponents, with 95% intervals over episodes."""

import argparse
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.conditions import parseCondition
from rlcompose.errors import BadInput
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.experiment.stored import addReplayFlags, keysUnread, openRun
from rlcompose.loop.casting import recast
from rlcompose.loop.evaluation import EVALUATION_SEED, LEARNED, Evaluate, checkPoliciesFit, score
from rlcompose.loop.summaries import Scores, formatEvaluation, summarise
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.process.memory import checkFitsInMemory
from rlcompose.run import prepareProcess
from rlcompose.state import Generators
from rlcompose.storage.files import asJson, writeText
from rlcompose.storage.outputs import checkOutputs
from rlcompose.storage.policies import loadPolicies
from rlcompose.storage.tables import asCsv
from rlcompose.storage.trajectories import Trajectories, exportCsv, saveTrajectories

__all__ = ["main"]

MAX_EPISODES = 1_000_000
ONLINE = "online"


def _changedCondition(experiment: Experiment[Any], settings: Mapping[str, Any], arguments: argparse.Namespace) -> Any:
    """Give the run's condition with the user's changes, and refuse those that would do nothing."""
    changes = parseCondition(arguments.condition)
    stored, condition = (experiment.Condition.fromSettings({**settings, **more}) for more in ({}, changes))
    moved = [key for key, value in condition if value != getattr(stored, key)]

    def build(condition: Any) -> list[Any]:
        learnOnline = experiment.learnOnline if arguments.online else None
        playOnline = learnOnline and learnOnline(condition, arguments.run, _policies(experiment, arguments))
        return [experiment.buildWorld(condition, Generators(0)), playOnline, _numEpisodes(condition, arguments)]

    # Where a validator derives one key from another, the first may act without being read.
    if moved and set(moved) <= set(changes) and (idle := sorted(keysUnread(condition, build).intersection(moved))):
        raise BadInput(f"{' and '.join(idle)} would do nothing in this evaluation; only the world's own keys count")
    return condition.forPoliciesOf(stored)


def _policies(experiment: Experiment[Any], arguments: argparse.Namespace) -> list[Any]:
    return loadPolicies(arguments.run, arguments.snapshot, kinds=experiment.policyKinds)


def _numEpisodes(condition: Any, arguments: argparse.Namespace) -> int:
    return arguments.episodes or condition.evaluationEpisodes


def _checkFlags(arguments: argparse.Namespace) -> None:
    if (arguments.episodes is not None and not 1 <= arguments.episodes <= MAX_EPISODES) or arguments.seed < 0:
        raise BadInput(f"--episodes must be from 1 to {MAX_EPISODES:,}, and --seed at least 0")
    if arguments.out and arguments.out.suffix.lower() not in (".csv", ".npz"):
        raise BadInput(f"--out must end in .csv or .npz, and {arguments.out} does not")
    if arguments.rows and arguments.rows.suffix.lower() != ".csv":
        raise BadInput(f"--rows must end in .csv, and {arguments.rows} does not")
    if arguments.matchup == ONLINE and arguments.deterministic is not None:
        raise BadInput("online learning always samples, so --deterministic would do nothing with --matchup online")
    if arguments.online and arguments.matchup not in (None, ONLINE):
        raise BadInput(f"--online would do nothing with --matchup {arguments.matchup}")


def _changedKeys(
    experiment: Experiment[Any], settings: Mapping[str, Any], condition: Any, words: Any
) -> dict[str, Any]:
    """Give the keys that were typed, and any that moved with them, with the values that were played."""
    stored, played = experiment.Condition.fromSettings(settings).settings(), condition.settings()
    return {
        key: played[key] for key in [*parseCondition(words), *(key for key in stored if played[key] != stored[key])]
    }


def _writeRows(scores: Mapping[str, Scores], changed: Mapping[str, Any], path: Path) -> None:
    columns = ["matchup", "episode", *next(iter(scores.values()))]
    rows: list[list[Any]] = [[*columns, *(f"settings.{key}" if key in columns else key for key in changed)]]
    cells = [asJson(value, None) if isinstance(value, list | dict) else value for value in changed.values()]
    cells = [str(cell).upper() if isinstance(cell, bool) else cell for cell in cells]
    for matchup, measures in scores.items():
        for episode, values in enumerate(np.column_stack(list(measures.values())).tolist()):
            rows.append([matchup, episode, *(None if math.isnan(value) else value for value in values), *cells])
    writeText(path, asCsv(rows))
    say(f"wrote {path}")


def _evaluate(arguments: argparse.Namespace) -> None:
    _checkFlags(arguments)
    prepareProcess()  # some kinds of policy load TensorFlow
    experiment, settings = openRun(arguments.run, arguments.script, arguments.env)
    if arguments.online and not experiment.learnOnline:
        raise BadInput(f"{experiment.name} offers no online learning, so --online cannot be used with its runs")
    condition = _changedCondition(experiment, settings, arguments)
    named = [getattr(condition, key) for key in condition.inputFileKeys()]
    checkOutputs(arguments.out, arguments.rows, inputs=[arguments.run, arguments.script, *named])
    buildWorld = partial(experiment.buildWorld, condition)
    policies, world = _policies(experiment, arguments), buildWorld(Generators(0))
    if arguments.condition:
        trained = experiment.buildWorld(experiment.Condition.fromSettings(settings), Generators(0))
        if len(policies) == len(trained.actionSpaces) and trained.teams != world.teams:
            policies = recast(policies, trained.teams, world.teams)
    checkPoliciesFit(policies, world, arguments.run)
    matchups = [LEARNED, *[ONLINE] * arguments.online, *world.yardsticks]
    if arguments.matchup not in (None, *matchups):
        raise BadInput(f"there is no matchup {arguments.matchup!r}; choose from {', '.join(matchups)}")
    if arguments.out and arguments.matchup in world.hindsight:
        raise BadInput(f"{arguments.matchup} is worked out in hindsight, and has no episodes for --out")
    sample = None if arguments.deterministic is None else not arguments.deterministic
    evaluate = Evaluate(buildWorld, _numEpisodes(condition, arguments), arguments.seed, sample)
    if arguments.out or arguments.online:
        one = replace(evaluate, numEpisodes=1).record(policies).recording.states[0, 0]
        numBytes = (30 if arguments.out else 5) * evaluate.numEpisodes * world.maxTimeStep * one.nbytes
        checkFitsInMemory(numBytes, "--out" if arguments.out else "--online", "lower --episodes")

    online = {}
    if arguments.online and experiment.learnOnline:
        playOnline, offline = experiment.learnOnline(condition, arguments.run, policies), evaluate.record(policies)
        online[ONLINE] = Trajectories(
            playOnline(world, offline.recording, Generators(arguments.seed)(ONLINE)), world.scene
        )
    if arguments.out:
        write = exportCsv if arguments.out.suffix.lower() == ".csv" else saveTrajectories
        write(online.get(arguments.matchup) or evaluate.record(policies, arguments.matchup or LEARNED), arguments.out)
        say(f"wrote {arguments.out}")
    scores = {
        name: score(world, online[name].recording) if name in online else evaluate.scores(policies, name)
        for name in ([arguments.matchup] if arguments.matchup else matchups)
    }
    changed = _changedKeys(experiment, settings, condition, arguments.condition)
    if arguments.rows:
        _writeRows(scores, changed, arguments.rows)
    results = summarise(scores) | ({"settings": changed} if changed else {})
    print(asJson(results) if arguments.json else formatEvaluation(results))


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__)
    parser.add_argument("run", type=Path, help="a run folder")
    parser.add_argument("condition", nargs="*", help="key=value pairs that change the world, such as maxTimeStep=50")
    parser.add_argument(
        "--episodes", type=int, metavar="N", help="for each matchup (default: the run's evaluationEpisodes)"
    )
    parser.add_argument("--matchup", metavar="NAME", help="play only this one, such as learned or randomSheep")
    meaning = "let the policies act without sampling, or not (default: as the run's own evaluation did)"
    parser.add_argument("--deterministic", action=argparse.BooleanOptionalAction, help=meaning)
    parser.add_argument("--snapshot", type=int, metavar="EPISODE", help="use policies kept by saveAllmodels")
    parser.add_argument("--seed", type=int, default=EVALUATION_SEED, help="other starts than all runs share")
    parser.add_argument("--out", type=Path, metavar="FILE", help="save the matchup's episodes as .csv or .npz")
    parser.add_argument(
        "--rows", type=Path, metavar="FILE", help="write a CSV row for each matchup and episode, with the changed keys"
    )
    meaning = "add the matchup online: each episode starts from the stored policies and learns while it is measured"
    parser.add_argument("--online", action="store_true", help=meaning)
    parser.add_argument("--json", action="store_true", help="print the results, and the changed keys, as JSON")
    addReplayFlags(parser)
    arguments = parser.parse_intermixed_args(argv)
    return reportErrors(lambda: _evaluate(arguments))


if __name__ == "__main__":
    sys.exit(main())
