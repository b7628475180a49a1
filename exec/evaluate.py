"""Measure a run's policies in self-play and against scripted opponents, with 95% intervals over episodes."""

import argparse
import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rlcompose.conditions import parseCondition
from rlcompose.console import Parser, reportErrors, say
from rlcompose.errors import BadInput
from rlcompose.evaluation import EVALUATION_SEED, LEARNED, Evaluate, checkPoliciesFit, formatEvaluation
from rlcompose.exec.stored import addReplayFlags, worldOfRun
from rlcompose.policyFiles import loadPolicies
from rlcompose.replay import checkFitsInMemory
from rlcompose.state import Generators
from rlcompose.trajectories import exportCsv, saveTrajectories

__all__ = ["main"]

MAX_EPISODES = 1_000_000


def _evaluate(arguments: argparse.Namespace) -> None:
    if not 1 <= arguments.episodes <= MAX_EPISODES or arguments.seed < 0:
        raise BadInput(f"--episodes must be from 1 to {MAX_EPISODES:,}, and --seed at least 0")
    if arguments.out and arguments.out.suffix.lower() not in (".csv", ".npz"):
        raise BadInput(f"--out must end in .csv or .npz, and {arguments.out} does not")
    buildWorld = worldOfRun(arguments.run, arguments.script, arguments.env, parseCondition(arguments.condition))
    policies, world = loadPolicies(arguments.run, arguments.snapshot), buildWorld(Generators(0))
    checkPoliciesFit(policies, world, arguments.run)
    matchups = [LEARNED, *world.yardsticks]
    if arguments.matchup not in (None, *matchups):
        raise BadInput(f"there is no matchup {arguments.matchup!r}; choose from {', '.join(matchups)}")
    if arguments.out and arguments.matchup in world.hindsight:
        raise BadInput(f"{arguments.matchup} is worked out in hindsight, and has no episodes for --out")
    sample = None if arguments.deterministic is None else not arguments.deterministic
    evaluate = Evaluate(buildWorld, arguments.episodes, arguments.seed, sample)
    if arguments.out:
        one = replace(evaluate, numEpisodes=1).record(policies).recording.states[0, 0]
        checkFitsInMemory(30 * arguments.episodes * world.maxTimeStep * one.nbytes, "--out", "lower --episodes")
        write = exportCsv if arguments.out.suffix.lower() == ".csv" else saveTrajectories
        write(evaluate.record(policies, arguments.matchup or LEARNED), arguments.out)
        say(f"wrote {arguments.out}")
    results = evaluate(policies, [arguments.matchup] if arguments.matchup else matchups)
    print(json.dumps(results, indent=2) if arguments.json else formatEvaluation(results))


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__)
    parser.add_argument("run", type=Path, help="a run folder")
    parser.add_argument("condition", nargs="*", help="key=value pairs that change the world, such as maxTimeStep=50")
    parser.add_argument("--episodes", type=int, default=1000, metavar="N", help="for each matchup (default: 1000)")
    parser.add_argument("--matchup", metavar="NAME", help="play only this one, such as learned or randomSheep")
    meaning = "let the policies act without sampling, or not (default: as the run's own evaluation did)"
    parser.add_argument("--deterministic", action=argparse.BooleanOptionalAction, help=meaning)
    parser.add_argument("--snapshot", type=int, metavar="EPISODE", help="use policies kept by saveAllmodels")
    parser.add_argument("--seed", type=int, default=EVALUATION_SEED, help="other starts than all runs share")
    parser.add_argument("--out", type=Path, metavar="FILE", help="save the matchup's episodes as .csv or .npz")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    addReplayFlags(parser)
    arguments = parser.parse_intermixed_args(argv)
    return reportErrors(lambda: _evaluate(arguments))


if __name__ == "__main__":
    sys.exit(main())
