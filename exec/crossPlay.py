"""Play every run's first side against every run's second, and the scripted ones, on common starts."""

import argparse
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from rlcompose.errors import BadInput
from rlcompose.exec.experiment.stored import addReplayFlags, openRun
from rlcompose.loop.budget import lengthOf, unitOf
from rlcompose.loop.legend import Legend
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.run.result import readResult
from rlcompose.run.stored import readCondition
from rlcompose.storage.files import asJson
from rlcompose.storage.outputs import checkOutputs, checkWritable
from rlcompose.storage.policies import loadPolicies
from rlcompose.storage.snapshots import splitSnapshot, withAllSnapshots
from rlcompose.storage.tables import alignColumns
from rlcompose.study.crossplay import crossPlay
from rlcompose.study.crossTable import CrossTable, formatTable, writeTable
from rlcompose.study.derived import HEAT_MAP, POOL, TABLE, Sources, setOutdatedAside, sourcesOf, stamp
from rlcompose.study.entrants import Entrant, checkFit
from rlcompose.study.folder import isStudy, lockedStudy, readStandings, readStudy
from rlcompose.study.results import refresh, writePool
from rlcompose.study.worldKeys import Recipe
from rlcompose.visualize.plots.labels import Labels

__all__ = ["main"]

EPISODES = 100
MAX_EPISODES = 1_000_000


def _doneRuns(study: Path) -> Sources:
    """Give a study's done runs, and name the others."""
    standings = readStandings(study, readStudy(study))
    for each in standings:
        if not each.isDone:
            say(f"warning: leaving out {each.run['name']}: {each.fault or 'it has not finished'}")
    if not (sources := sourcesOf(standings)):
        raise BadInput(f"no run of {study} has finished")
    return sources


def _enter(folders: Mapping[Path, str | None], env: str | None) -> list[Entrant]:
    """Load each run once, with any script that is named for it, under its path from the folder that holds them all."""
    paths = {Path(os.path.abspath(folder)): folder for folder in folders}  # noqa: PTH100 (links keep their names)
    conditions = {path: readCondition(splitSnapshot(folder)[0]) for path, folder in paths.items()}
    areOwn = {path for path, stored in conditions.items() if stored["ownScript"]}
    parent, entrants = os.path.commonpath([path.parent for path in paths]), []
    for path, folder in paths.items():
        script = folders[folder] if path in areOwn or not areOwn else None
        experiment, stored = openRun(splitSnapshot(folder)[0], script, env)
        buildWorld = Recipe(experiment.buildWorld, experiment.Condition.fromSettings(stored))
        policies = loadPolicies(folder, kinds=experiment.policyKinds)
        settings = {
            "script": conditions[path]["experiment"],
            **experiment.Condition.completeStored(conditions[path]["settings"]),
        }
        entrants.append(Entrant(path.relative_to(parent).as_posix(), buildWorld, policies, settings))
    return entrants


def _unequalLengths(folders: Iterable[Path]) -> tuple[dict[str, int], str]:
    """Give how long each finished run trained, unless all trained equally long, and in which unit."""
    summaries: dict[str, Any] = {}
    for folder in folders:
        with suppress(BadInput):
            summaries |= {str(folder): result.summary} if (result := readResult(folder)) else {}
    unit = unitOf(summaries.values())
    lengths = {name: lengthOf(summary, unit) for name, summary in summaries.items()}
    return lengths if len(set(lengths.values())) > 1 else {}, unit


def _showProgress(pairings: list[Any]) -> Iterable[Any]:
    say(f"playing {len(pairings):,} pairings")
    return tqdm(pairings, unit="pairing", leave=False, disable=not sys.stderr.isatty())


def _play(entrants: Sequence[Entrant], numEpisodes: int, sides: Sequence[str], measure: str | None) -> CrossTable:
    with threadpool_limits(1):  # at these sizes more threads only spin
        terms = checkFit(entrants, sides)
        if measure not in (None, *terms.measures):
            raise BadInput(f"these runs share no measure {measure!r}; choose from {', '.join(terms.measures)}")
        return crossPlay(entrants, numEpisodes, _showProgress, terms)


def _legendOf(run: Path) -> Legend:
    result = readResult(splitSnapshot(run)[0])
    return Legend.ofSummary(result.summary) if result else Legend()


def _save(table: CrossTable, out: Path, measure: str | None, legend: Legend, study: Mapping[str, Any] | None) -> None:
    writeTable(table, out / TABLE)
    from rlcompose.visualize.plots.figures import saveFigure  # late, to keep start-up short
    from rlcompose.visualize.plots.heatMap import drawHeatMap

    labels = Labels(study.get("labels", {}) if study else {}, legend)
    figure = drawHeatMap(table, measure or next(iter(table.measures)), labels, study and labels.ofRuns(study))
    saveFigure(figure, out / HEAT_MAP, dpi=200)


def _saveInStudy(table: CrossTable, study: Path, sources: Sources, measure: str | None, **how: Any) -> None:
    """Make a cross-play the study's own, with its pool. Call it within `lockedStudy`."""
    listed = readStudy(study)
    setOutdatedAside(study, listed, readStandings(study, listed), isAll=True)
    _save(table, study, measure, _legendOf(study / next(iter(sources))), listed)
    writePool(study, table, **how)
    stamp(study, [TABLE, HEAT_MAP, POOL], sources)
    refresh(study)


def judgeAgainstPool(study: Path, scripts: Mapping[str, str], env: str | None, sides: Sequence[str]) -> None:
    """Cross-play a study's runs as a sweep does, with the user's `scripts` by run. Call it within `lockedStudy`."""
    sources = _doneRuns(study)
    table = _play(_enter({study / name: scripts.get(name) for name in sources}, env), EPISODES, sides, None)
    _saveInStudy(table, study, sources, None, episodes=EPISODES, sides=sides)


def _crossPlay(arguments: argparse.Namespace) -> None:
    arguments.runs = [each for run in arguments.runs for each in withAllSnapshots(run)]
    episodes, measure, (first, *others) = arguments.episodes, arguments.measure, arguments.runs
    if not 1 <= episodes <= MAX_EPISODES:
        raise BadInput(f"--episodes must be from 1 to {MAX_EPISODES:,}")
    isOneStudy = isStudy(first) and not others
    out = arguments.out or (first if isOneStudy else Path())
    if out.exists() and not out.is_dir():
        raise BadInput(f"--out must name a folder, and {out} is a file")
    if isItsOwn := isOneStudy and out.resolve() == first.resolve():
        checkWritable(out)
    else:
        checkOutputs(out / TABLE, out / HEAT_MAP, inputs=[*arguments.runs, arguments.script])
    sides = arguments.sides or (readStudy(first).get("sides", []) if isStudy(first) else [])
    done = {folder: _doneRuns(folder) for folder in arguments.runs if isStudy(folder)}
    folders = [folder / name for folder in arguments.runs for name in done.get(folder, [""])]
    table = _play(_enter(dict.fromkeys(folders, arguments.script), arguments.env), episodes, sides, measure)
    study, shown = readStudy(first) if isOneStudy else None, measure or next(iter(table.measures))
    results = {"episodes": episodes, "pairings": table.rows(), "pool": (pool := table.againstPool(study))}
    text, legend = formatTable(table, shown, pool), _legendOf(folders[0])
    if study:
        from rlcompose.study.pairings import pairConditions  # late, to keep start-up short

        pairings = pairConditions(table, Labels(study.get("labels", {})).ofRuns(study)).table
        results["conditions"] = pairings.rows()
        if len(pairings.rowSides) < len(table.rowSides):
            text += f"\n\nBy condition, without sides that trained together:\n{formatTable(pairings, shown)}"
    text += f"\n\n{shown}: {legend.define(shown)}" * (shown in legend.measures)
    lengths, unit = _unequalLengths(folders)
    if lengths:
        results[f"training{unit.title()}"] = lengths
        text += f"\n\nThese runs trained for unequal numbers of {unit}:\n"
        text += alignColumns([[name, f"{length:,}"] for name, length in lengths.items()])
    print(asJson(results) if arguments.json else text)
    if isItsOwn:
        with lockedStudy(first):
            _saveInStudy(table, first, done[first], measure, episodes=episodes, sides=sides)
    else:
        _save(table, out, measure, legend, study)
    say(f"wrote {out / TABLE} and {out / HEAT_MAP}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__)
    add = parser.add_argument
    meaning = "run folders, or a study's for its finished runs; RUN@N is one of a run's snapshots, and RUN@all is each"
    add("runs", metavar="RUN", type=Path, nargs="+", help=meaning)
    add("--episodes", type=int, default=EPISODES, metavar="N", help="for each pairing (default: %(default)s)")
    meaning = "who plays down and who across, each as teams or agents' numbers between commas: lions,hyenas sheep"
    add("--sides", nargs=2, metavar=("ROWS", "COLUMNS"), help=meaning)
    add("--out", type=Path, metavar="DIR", help="for crossPlay.csv and .png (default: the study's folder, or this one)")
    add("--measure", metavar="NAME", help="the one to print and draw (default: the first)")
    add("--json", action="store_true", help="print every measure as JSON")
    addReplayFlags(parser)
    arguments = parser.parse_intermixed_args(argv)
    return reportErrors(lambda: _crossPlay(arguments))


if __name__ == "__main__":
    sys.exit(main())
