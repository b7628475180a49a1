"""Measure runs' policies in self-play and against scripted opponents, with 95% intervals over episodes."""

import argparse
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlcompose.behaviour.tables import checkTablePath, saveTable, stepsOf
from rlcompose.conditions import parseCondition
from rlcompose.errors import BadInput
from rlcompose.exec.experiment.grids import Cell, Grid, cellsOf, spell
from rlcompose.exec.experiment.stored import StoredRun, addReplayFlags, loadRun
from rlcompose.loop.evaluation import EVALUATION_SEED, LEARNED, Evaluate, score
from rlcompose.loop.summaries import Scores, formatEvaluation, summarise, withLegend, withoutStretches
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.process.memory import checkFitsInMemory
from rlcompose.run import prepareProcess
from rlcompose.state import Generators
from rlcompose.storage.files import asJson
from rlcompose.storage.outputs import checkOutputs
from rlcompose.storage.snapshots import splitSnapshot, withAllSnapshots
from rlcompose.storage.trajectories import Trajectories, exportCsv, saveTrajectories

__all__ = ["main"]

MAX_EPISODES = 1_000_000
ONLINE = "online"
FIGURE = Path("evaluation.png")
EXAMPLES = """examples:
  evaluate myRun maxTimeStep=50 --matchup learned --out steps.csv
  evaluate myRun otherRun sheepSpeedMultiplier=1,1.5,2
  evaluate myRun@all --matchup randomSheep"""


def _checkFlags(arguments: argparse.Namespace) -> None:
    if (arguments.episodes is not None and not 1 <= arguments.episodes <= MAX_EPISODES) or arguments.seed < 0:
        raise BadInput(f"--episodes must be from 1 to {MAX_EPISODES:,}, and --seed at least 0")
    suffix = arguments.out and arguments.out.suffix.lower()
    if suffix not in (None, ".csv", ".parquet", ".npz"):
        raise BadInput(f"--out must end in .csv, .parquet or .npz, and {arguments.out} does not")
    if arguments.wide and suffix != ".csv":
        raise BadInput("--wide would do nothing without an --out that ends in .csv")
    if arguments.rows and arguments.rows.suffix.lower() not in (".csv", ".parquet"):
        raise BadInput(f"--rows must end in .csv or .parquet, and {arguments.rows} does not")
    for table in filter(None, (arguments.rows, suffix != ".npz" and arguments.out)):
        checkTablePath(table)
    if arguments.matchup == ONLINE and arguments.deterministic is not None:
        raise BadInput("online learning always samples, so --deterministic would do nothing with --matchup online")
    if arguments.online and arguments.matchup not in (None, ONLINE):
        raise BadInput(f"--online would do nothing with --matchup {arguments.matchup}")


def _openRuns(arguments: argparse.Namespace) -> tuple[dict[str, StoredRun], list[str]]:
    """Give the runs by name, and the words that are left, which are settings."""

    def isRun(word: str) -> bool:
        return os.path.isdir(word.rpartition("@")[0] or word) or os.path.isdir(word)  # noqa: PTH112 (JSON is no path)

    named = [arguments.run, *map(Path, filter(isRun, arguments.more))]
    paths = [each for path in named for each in withAllSnapshots(path)]
    if arguments.snapshot is not None:
        paths = [Path(f"{path}@{arguments.snapshot}") for path in paths]
    parent = os.path.commonpath([Path(os.path.abspath(path)).parent for path in paths])  # noqa: PTH100
    runs = {os.path.relpath(path, parent): loadRun(path, arguments.script, arguments.env) for path in paths}
    return runs, [word for word in arguments.more if not isRun(word)]


def _check(cell: Cell, arguments: argparse.Namespace) -> list[str]:
    """Refuse, before any work, what cannot be played. Give the matchups."""
    experiment = cell.stored.experiment
    if arguments.online and not experiment.learnOnline:
        raise BadInput(f"{experiment.name} offers no online learning, so --online cannot be used with its runs")

    def alsoBuild(condition: Any) -> list[Any]:
        learnOnline = experiment.learnOnline if arguments.online else None
        playOnline = learnOnline and learnOnline(condition, cell.stored.folder, cell.stored.policies)
        return [playOnline, arguments.episodes or condition.evaluationEpisodes]

    cell.stored.refuseIdle(cell.run, cell.changes, alsoBuild)
    world, _ = cell.run.world, cell.policies
    matchups = [LEARNED, *[ONLINE] * arguments.online, *world.yardsticks]
    if arguments.matchup not in (None, *matchups):
        raise BadInput(f"there is no matchup {arguments.matchup!r}; choose from {', '.join(matchups)}")
    if arguments.out and arguments.matchup in world.hindsight:
        raise BadInput(f"{arguments.matchup} is worked out in hindsight, and has no episodes for --out")
    return [arguments.matchup] if arguments.matchup else matchups


def _play(
    cell: Cell, matchups: Sequence[str], numCells: int, arguments: argparse.Namespace
) -> tuple[Mapping[str, Scores], Trajectories | None]:
    """Give a cell's scores, and the episodes that --out asks for."""
    run, policies, online = cell.run, cell.policies, {}
    sample = None if arguments.deterministic is None else not arguments.deterministic
    evaluate = Evaluate(run.buildWorld, arguments.episodes, arguments.seed, sample)
    if arguments.out or arguments.online:
        one = replace(evaluate, numEpisodes=1).record(policies).recording.states[0, 0]
        numBytes = (30 * numCells if arguments.out else 5) * evaluate.numEpisodes * run.world.maxTimeStep * one.nbytes
        checkFitsInMemory(numBytes, "--out" if arguments.out else "--online", "lower --episodes")
    if arguments.online and run.experiment.learnOnline:
        playOnline, offline = run.experiment.learnOnline(run.condition, run.folder, policies), evaluate.record(policies)
        played = playOnline(run.buildWorld(Generators(0)), offline.recording, Generators(arguments.seed)(ONLINE))
        online[ONLINE] = Trajectories(played, run.world.scene)
    scores = {
        name: score(run.world, online[name].recording) if name in online else evaluate.scores(policies, name)
        for name in matchups
    }
    if not arguments.out:
        return scores, None
    return scores, online.get(arguments.matchup) or evaluate.record(policies, arguments.matchup or LEARNED)


def _saveEpisodes(cells: Sequence[Cell], episodes: Sequence[Any], arguments: argparse.Namespace) -> None:
    if arguments.wide or arguments.out.suffix.lower() == ".npz":
        return (exportCsv if arguments.wide else saveTrajectories)(episodes[0], arguments.out)
    import pandas  # late, to keep start-up short

    tables = []
    for cell, own in zip(cells, episodes, strict=True):
        table = stepsOf(cell.run.world, own, arguments.matchup or LEARNED)
        changed = {f"settings.{key}" if key in table else key: spell(value) for key, value in cell.changed.items()}
        tables.append(table.assign(**({"run": cell.name} if len(cells) > 1 else {}), **changed))
    return saveTable(pandas.concat(tables), arguments.out)


def _checkForm(isGrid: bool, arguments: argparse.Namespace) -> None:
    if not isGrid and (arguments.figure or arguments.measure):
        raise BadInput("--figure and --measure need several runs, or several values of a setting")
    if isGrid and arguments.out and (arguments.wide or arguments.out.suffix.lower() == ".npz"):
        raise BadInput("with several runs or values, --out must be a .csv or .parquet file, without --wide")
    if isGrid:
        from rlcompose.visualize.plots.figures import formatOf

        formatOf(arguments.figure or FIGURE)


def _drawGrid(grid: Grid, arguments: argparse.Namespace) -> None:
    from rlcompose.visualize.behaviour import plotGrid, saveFigure

    measure = arguments.measure or next(iter(withoutStretches(next(iter(grid.scores[0].values())))))
    rows, keys = grid.rows, [f"settings.{key}" if f"settings.{key}" in grid.rows else key for key in grid.keys]
    snapshots = {cell.name: cell.stored.snapshot for cell in grid.cells}
    if None not in snapshots.values() and len(set(snapshots.values())) > 1:
        runs = {name: str(splitSnapshot(name)[0]) for name in snapshots}
        rows, keys = rows.assign(snapshot=rows.run.map(snapshots), run=rows.run.map(runs)), ["snapshot", *keys]
    saveFigure(plotGrid(rows, measure, keys, grid.legend), arguments.figure or FIGURE)
    say(f"wrote {arguments.figure or FIGURE}")


def _evaluate(arguments: argparse.Namespace) -> None:
    _checkFlags(arguments)
    prepareProcess()  # some kinds of policy load TensorFlow
    runs, words = _openRuns(arguments)
    cells, keys = cellsOf(runs, parseCondition(words))
    _checkForm(isGrid := len(cells) > 1, arguments)
    named = [getattr(cell.run.condition, key) for cell in cells for key in cell.run.condition.inputFileKeys()]
    figure, inputs = (arguments.figure or FIGURE) if isGrid else None, [run.folder for run in runs.values()]
    checkOutputs(arguments.out, arguments.rows, figure, inputs=[*inputs, arguments.script, *named])
    matchups, first = [_check(cell, arguments) for cell in cells], cells[0].run
    if arguments.measure not in (
        None,
        *(measures := [*first.world.measures, *(f"{t}Return" for t in first.world.teams)]),
    ):
        raise BadInput(f"there is no measure {arguments.measure[:80]!r}; choose from {', '.join(measures)}")
    if "evaluationEpisodes" in keys:
        raise BadInput("evaluationEpisodes can have only one value, since episodes are compared in pairs")
    arguments.episodes = arguments.episodes or first.condition.evaluationEpisodes
    scores, episodes = zip(
        *(_play(*own, len(cells), arguments) for own in zip(cells, matchups, strict=True)), strict=True
    )
    grid = Grid(cells, keys, scores)
    if arguments.out:
        _saveEpisodes(cells, episodes, arguments)
        say(f"wrote {arguments.out}")
    if arguments.rows:
        saveTable(grid.rows if isGrid else grid.rows.drop(columns="run"), arguments.rows)
        say(f"wrote {arguments.rows}")
    if isGrid:
        print(asJson(grid.asJson()) if arguments.json else grid)
        return _drawGrid(grid, arguments)
    results = withLegend(summarise(scores[0]), cells[0].run.world)
    results |= {"settings": cells[0].changed} if cells[0].changed else {}
    return print(asJson(results) if arguments.json else formatEvaluation(results))


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__, EXAMPLES)
    parser.add_argument("run", type=Path, help="a run folder; RUN@N is one of its snapshots, and RUN@all is each")
    meaning = "more runs to compare, and key=value pairs that change the environment; values between commas make a grid"
    parser.add_argument("more", nargs="*", metavar="RUN or key=value", help=meaning)
    parser.add_argument(
        "--episodes", type=int, metavar="N", help="for each matchup (default: the run's evaluationEpisodes)"
    )
    parser.add_argument("--matchup", metavar="NAME", help="play only this one, such as learned or randomSheep")
    meaning = "let the policies act without sampling, or not (default: as the run's own evaluation did)"
    parser.add_argument("--deterministic", action=argparse.BooleanOptionalAction, help=meaning)
    parser.add_argument("--snapshot", type=int, metavar="EPISODE", help="use policies kept by saveAllmodels")
    parser.add_argument("--seed", type=int, default=EVALUATION_SEED, help="other starts than all runs share")
    meaning = "save the matchup's episodes: as .csv or .parquet with a row for each step and agent, or as .npz"
    parser.add_argument("--out", type=Path, metavar="FILE", help=meaning)
    parser.add_argument(
        "--wide", action="store_true", help="let --out have one row for each step, with the whole state"
    )
    parser.add_argument("--figure", type=Path, metavar="FILE", help=f"where a grid is drawn (default: {FIGURE})")
    parser.add_argument("--measure", metavar="NAME", help="the one that a grid's figure shows (default: the first)")
    parser.add_argument(
        "--rows", type=Path, metavar="FILE", help="write a row for each matchup and episode, with the changed keys"
    )
    meaning = "add the matchup online: each episode starts from the stored policies and learns while it is measured"
    parser.add_argument("--online", action="store_true", help=meaning)
    parser.add_argument("--json", action="store_true", help="print the results, and the changed keys, as JSON")
    addReplayFlags(parser)
    arguments = parser.parse_intermixed_args(argv)
    return reportErrors(lambda: _evaluate(arguments))


if __name__ == "__main__":
    sys.exit(main())
