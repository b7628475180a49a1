"""Let hunters that were trained with one prey hunt several, by inferring their shared goal (the Imagined We)."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np

from rlcompose.behaviour import GoalObserver, Inference, stepsOf, withImaginedWe
from rlcompose.behaviour.imaginedWe import MATCHUPS
from rlcompose.behaviour.tables import checkTablePath, saveTable
from rlcompose.conditions import parseCondition
from rlcompose.contracts import NamedGenerators, World
from rlcompose.errors import BadInput
from rlcompose.exec.experiment.stored import addReplayFlags, loadRun
from rlcompose.loop.evaluation import Evaluate
from rlcompose.loop.summaries import formatEvaluation, withLegend
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.state import Generators
from rlcompose.storage.files import asJson
from rlcompose.storage.outputs import checkOutputs
from rlcompose.storage.trajectories import saveTrajectories

__all__ = ["main"]

MOST_STEPS = 2_000_000
JUDGED_AFTER = (1, 3)
MEANINGS = {
    "forgetting": "the power of the last posterior; 1 forgets nothing",
    "floor": "what is added to each goal's prior",
    "softness": "the power of the likelihood",
    "spread": "judge an action by a normal density of this width around the policy's force, and not by its probability",
}
EPILOG = """the matchups, in all of which each prey acts as if it were the only one:
  imaginedWe    each hunter draws a goal from its belief about the pack's goal
  toldGoal      all are told to hunt the first prey
  noInference   each draws any goal at each step
  nearestPrey   each hunts the prey that is nearest to it

example:
  imaginedWe trainedModels/pretrained/chase numSheeps=4 maxTimeStep=100 --out we.npz"""


def _judgeObserver(observer: GoalObserver, evaluate: Evaluate) -> dict[str, float]:
    """Give how often the goal of hunters that were told it is named: by the observer, and as the prey nearest them."""
    recording = evaluate.record([], "toldGoal").recording
    steps = [step for step in JUDGED_AFTER if step <= recording.lengths.min()]
    beliefs, places = observer(recording), recording.states[:, max(steps), :, :2]
    distances = np.linalg.norm(places[:, observer.goals, None] - places[:, None, observer.hunters], axis=-1).mean(
        axis=2
    )
    isNamed = beliefs[..., 0] > beliefs[..., 1:].max(axis=-1)
    shares = {f"after{step}": float(isNamed[:, step - 1].mean()) for step in steps}
    return shares | {"byNearness": float((distances.argmin(axis=1) == 0).mean())}


def _hunt(arguments: argparse.Namespace) -> None:
    run, changes = loadRun(arguments.run, arguments.script, arguments.env), parseCondition(arguments.condition)
    larger, inference = (
        run.withSettings(**changes),
        Inference(**{own.name: getattr(arguments, own.name) for own in fields(Inference)}),
    )
    run.refuseIdle(larger, changes)

    def observerIn(generators: NamedGenerators) -> GoalObserver:
        return GoalObserver(run.world, run.policies, larger.buildWorld(generators), inference)

    def buildWorld(generators: NamedGenerators) -> World:
        return withImaginedWe(observerIn(generators))

    observer, evaluate = observerIn(Generators(0)), Evaluate(buildWorld, arguments.episodes)
    if len(observer.goals) < 2:
        raise BadInput("there is only one prey to agree on; give the setting that adds more, such as numSheeps=4")
    if not 1 <= arguments.episodes <= (most := MOST_STEPS // observer.world.maxTimeStep):
        raise BadInput(f"--episodes must be from 1 to {most:,} here")
    if (out := arguments.out) and out.suffix.lower() != ".npz":
        checkTablePath(out)
    checkOutputs(out, inputs=[run.folder, arguments.script])
    results = withLegend(evaluate([], MATCHUPS), withImaginedWe(observer))
    results |= {"observer": (named := _judgeObserver(observer, evaluate))}
    if out:
        played = evaluate.record([], MATCHUPS[0])
        isTable = out.suffix.lower() != ".npz"
        saveTable(stepsOf(withImaginedWe(observer), played, MATCHUPS[0]), out) if isTable else saveTrajectories(
            played, out
        )
        say(f"wrote {out}")
    shares = [f"{named[key]:.1%} after step {key[5:]}" for key in named if key.startswith("after")]
    words = f"Where hunters are told their goal, an observer names it in {' and '.join(shares)}.\n"
    words += f"Taking the prey that is then nearest to them names it in {named['byNearness']:.1%}."
    print(asJson(results) if arguments.json else f"{formatEvaluation(results)}\n\n{words}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__, EPILOG)
    add = parser.add_argument
    add("run", type=Path, help="a run folder, or a snapshot as RUN@N, that was trained with one prey")
    add("condition", nargs="*", help="key=value pairs that give its environment more prey, such as numSheeps=4")
    add("--episodes", type=int, default=300, metavar="N", help="for each matchup (default: %(default)s)")
    for own in fields(Inference):
        add(f"--{own.name}", type=float, default=own.default, metavar="X", help=f"{MEANINGS[own.name]} (%(default)s)")
    meaning = (
        "save the Imagined We's episodes with their beliefs: .npz for showTrajectory, or a table as .csv or .parquet"
    )
    add("--out", type=Path, metavar="FILE", help=meaning)
    add("--json", action="store_true", help="print the results as JSON")
    addReplayFlags(parser)
    arguments = parser.parse_intermixed_args(argv)
    return reportErrors(lambda: _hunt(arguments))


if __name__ == "__main__":
    sys.exit(main())
