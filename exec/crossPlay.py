"""Play every run's first team against every run's second, and the scripted ones, on common starts."""

import argparse
import json
import os
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from rlcompose.errors import BadInput
from rlcompose.exec.experiment.stored import addReplayFlags, openRun
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.run.folder import inputCopy, readCondition
from rlcompose.state import Generators
from rlcompose.storage.policies import loadPolicies
from rlcompose.study.crossplay import crossPlay
from rlcompose.study.crossTable import CrossTable, formatTable, writeTable
from rlcompose.study.entrants import Entrant
from rlcompose.study.results import isStudy, readRows

__all__ = ["main"]

EPISODES = 100
MAX_EPISODES = 1_000_000


def _runsOf(folder: Path) -> list[Path]:
    """Give a study's finished runs, and name the others; any other folder stands for itself."""
    if not isStudy(folder):
        return [folder]
    rows = readRows(folder)
    if all(row["status"] != "done" for row in rows):
        raise BadInput(f"no run of {folder} has finished")
    for row in rows:
        if row["status"] != "done":
            say(f"warning: leaving out {row['run']} ({row['status']})")
    return [folder / row["run"] for row in rows if row["status"] == "done"]


def _wasMadeBy(folder: Path, script: str) -> bool:
    copy = inputCopy(folder, "script", "copy.py")
    return copy.is_file() and Path(script).is_file() and copy.read_bytes() == Path(script).read_bytes()


def _enter(folders: Iterable[Path], script: str | None, env: str | None) -> list[Entrant]:
    """Load each run once, under its path from the folder that holds them all."""
    paths = {Path(os.path.abspath(folder)): folder for folder in folders}  # noqa: PTH100 (links keep their names)
    conditions = {path: readCondition(folder) for path, folder in paths.items()}
    areOwn = {path for path, stored in conditions.items() if stored["ownScript"]}
    parent, entrants = os.path.commonpath([path.parent for path in paths]), []
    for path, folder in paths.items():
        experiment, stored = openRun(folder, script if path in areOwn or not areOwn else None, env)
        buildWorld = partial(experiment.buildWorld, experiment.Condition.fromSettings(stored))
        policies = loadPolicies(folder, kinds=experiment.policyKinds)
        if script and path in areOwn and not _wasMadeBy(folder, script):
            say(f"warning: {folder} was not made by {script} as it stands; its world is taken to be that script's")
        settings = {"script": conditions[path]["experiment"], **conditions[path]["settings"]}
        entrants.append(Entrant(path.relative_to(parent).as_posix(), buildWorld, policies, settings))
    return entrants


def _showProgress(pairings: list[Any]) -> Iterable[Any]:
    say(f"playing {len(pairings):,} pairings")
    return tqdm(pairings, unit="pairing", leave=False, disable=not sys.stderr.isatty())


def _playAndSave(entrants: Sequence[Entrant], numEpisodes: int, out: Path, measure: str | None = None) -> CrossTable:
    with threadpool_limits(1):  # at these sizes more threads only spin
        table = crossPlay(entrants, numEpisodes, _showProgress)
    writeTable(table, out / "crossPlay.csv")
    from rlcompose.visualize.plots.figures import saveFigure  # late, to keep start-up short
    from rlcompose.visualize.plots.heatMap import drawHeatMap

    saveFigure(drawHeatMap(table, measure or next(iter(table.measures))), out / "crossPlay.png", dpi=130)
    return table


def judgeAgainstPool(runs: Sequence[Path], out: Path, script: str | None = None) -> dict[str, dict[str, float | None]]:
    """Cross-play runs, and give each one's measures, by its folder's name, against all their second teams."""
    return _playAndSave(_enter(runs, script, None), EPISODES, out).againstPool()


def _crossPlay(arguments: argparse.Namespace) -> None:
    if not 1 <= arguments.episodes <= MAX_EPISODES:
        raise BadInput(f"--episodes must be from 1 to {MAX_EPISODES:,}")
    first, *others = arguments.runs
    out = arguments.out or (first if isStudy(first) and not others else Path())
    if out.exists() and not out.is_dir():
        raise BadInput(f"--out must name a folder, and {out} is a file")
    entrants = _enter([run for folder in arguments.runs for run in _runsOf(folder)], arguments.script, arguments.env)
    measures = entrants[0].buildWorld(Generators(0)).measures
    if measures and arguments.measure not in (None, *measures):
        raise BadInput(f"there is no measure {arguments.measure!r}; choose from {', '.join(measures)}")
    table = _playAndSave(entrants, arguments.episodes, out, arguments.measure)
    say(f"wrote {out / 'crossPlay.csv'} and {out / 'crossPlay.png'}")
    results = {"episodes": arguments.episodes, "pairings": table.rows(), "pool": table.againstPool()}
    measure = arguments.measure or next(iter(measures))
    print(json.dumps(results, indent=2) if arguments.json else formatTable(table, measure))


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__)
    add = parser.add_argument
    add("runs", metavar="RUN", type=Path, nargs="+", help="run folders; a study's folder stands for its finished runs")
    add("--episodes", type=int, default=EPISODES, metavar="N", help="for each pairing (default: %(default)s)")
    add("--out", type=Path, metavar="DIR", help="for crossPlay.csv and .png (default: the study's folder, or this one)")
    add("--measure", metavar="NAME", help="the one to print and draw (default: the world's first)")
    add("--json", action="store_true", help="print every measure as JSON")
    addReplayFlags(parser)
    arguments = parser.parse_intermixed_args(argv)
    return reportErrors(lambda: _crossPlay(arguments))


if __name__ == "__main__":
    sys.exit(main())
