"""Run a study: every condition of a grid with every seed. The same command again resumes it."""

import argparse
import io
import json
import re
import sys
import traceback
from collections.abc import Mapping, Sequence
from contextlib import closing, redirect_stderr
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rlcompose.conditions import parseCondition
from rlcompose.conditions.parsing import findFile
from rlcompose.console import Parser, reportErrors, say
from rlcompose.errors import BadInput, RunFailed, importExtra
from rlcompose.exec.experiment import BUILT_IN, SCRIPTS, Experiment, loadExperiment
from rlcompose.files import readJson, writeJson, writing
from rlcompose.run.folder import RunFolder
from rlcompose.run.signals import stoppingAtOnce
from rlcompose.state import Generators
from rlcompose.study.crossplay import Entrant, checkFit
from rlcompose.study.local import runLocally
from rlcompose.study.plan import Study, nameRun
from rlcompose.study.process import Job, tethered
from rlcompose.study.results import (
    isStudy,
    lockedStudy,
    logPath,
    readPool,
    readRows,
    readStudy,
    stepsByRun,
    writeResults,
)
from rlcompose.study.tally import Tally

__all__ = ["main"]

SHIPPED = SCRIPTS / "conditions"
ENTRY = "import sys; from rlcompose.exec.sweep import trainOne; sys.exit(trainOne(*sys.argv[1:]))"
FAILURES_NAMED = 10


@dataclass(frozen=True)
class _Run:
    factors: Mapping[str, Any]
    settings: Mapping[str, Any]
    folder: RunFolder
    memory: float

    @property
    def name(self) -> str:
        return f"runs/{self.folder.path.name}"


def trainOne(script: str, folder: str, settings: str, *flags: str) -> int:
    """Be the process of one run, and give its exit status."""
    import filelock  # late, to keep --help quick

    with tethered():
        try:
            with filelock.FileLock(Path(folder, ".turn")):  # waits out the same run of a sweep that was just killed
                return loadExperiment(script).main([settings, f"--out={folder}", *flags])
        except Exception as error:
            traceback.print_exc()
            say(f"error: {type(error).__name__}: {' '.join(str(error).split())}")
            return 1


def _listRuns(
    study: Study, experiment: Experiment[Any], shared: Mapping[str, Any], beside: Path, out: Path
) -> list[_Run]:
    """Check each condition once, and give its runs."""
    runs: dict[str, _Run] = {}
    ownScript, inputKeys = experiment.ownScript, experiment.Condition.inputFileKeys()
    for point in study.points():
        settings = {**shared, **point, "seed": study.seeds[0]}
        for key in inputKeys:
            if isinstance(settings.get(key), str) and settings[key] and (beside / settings[key]).exists():
                settings[key] = str((beside / settings[key]).resolve())
        where = ", ".join(f"{key}={json.dumps(value)[:80]}" for key, value in point.items())
        try:
            condition = experiment.check(settings)
        except BadInput as error:
            raise BadInput(f"with {where}: {error}" if where else str(error)) from None
        memory, checked = condition.memoryNeeded(experiment.buildWorld(condition, Generators(0))), condition.settings()
        factors = {key: point[key] if key in inputKeys else checked[key] for key in point}
        for seed in study.seeds:
            name, seeded = nameRun(factors, seed), settings | {"seed": seed}
            if name.lower() in runs:  # some disks ignore case
                raise BadInput(f"the grid gives the condition {where} twice")
            folder = RunFolder(out / "runs" / name, experiment.name, condition.fromSettings(seeded), ownScript)
            runs[name.lower()] = _Run(factors, seeded, folder, memory)
    return list(runs.values())


def _plan(arguments: argparse.Namespace) -> tuple[Study, str, Path, list[_Run]]:
    """Give the study, its script, its folder and its runs, or refuse it."""
    try:
        path = findFile(arguments.study, SHIPPED)
    except BadInput:
        raise BadInput(f"{arguments.study[:200]!r} is neither a study file nor the name of a shipped one") from None
    study, out = Study.read(path), arguments.out or Path("trainedModels", path.stem)
    script = study.script if study.script in BUILT_IN else str((path.parent / study.script).resolve())
    experiment = loadExperiment(script)
    if out.is_file() or (any(not entry.name.startswith(".") for entry in out.glob("*")) and not isStudy(out)):
        raise BadInput(f"{out} exists and holds no study; choose another --out")
    if isStudy(out) and not arguments.fresh and Path(earlier := readStudy(out)["script"]).stem != experiment.name:
        raise BadInput(f"{out} holds a study of {earlier}, not of {study.script}; choose another --out")
    shared = study.sharedSettings(path.parent, SHIPPED, parseCondition(arguments.overrides, SHIPPED))
    with redirect_stderr(io.StringIO()) as warnings:
        runs = _listRuns(study, experiment, shared, path.parent, out)
    if study.crossPlay:
        conditions = {run.folder.path.name: run.folder.condition for run in runs[:: len(study.seeds)]}
        checkFit(
            [Entrant(name, partial(experiment.buildWorld, own), (), own.settings()) for name, own in conditions.items()]
        )
    for warning in dict.fromkeys(warnings.getvalue().splitlines()):  # conditions often share theirs
        say(warning)
    return study, script, out, runs


def _record(study: Study, out: Path, runs: Sequence[_Run], willTrain: bool) -> None:
    listed = [
        {"name": run.name, "seed": run.settings["seed"], "factors": run.factors}
        | {"maxEpisode": run.folder.condition.maxEpisode}
        for run in runs
    ]
    with lockedStudy(out):
        content = {"script": study.script, "factors": list(study.grid), "seeds": study.seeds, "runs": listed}
        writeJson(out / "study.json", "study", content)
        wasJudged = (out / "pool.json").exists() and "steps" in readJson(out / "pool.json", "pool")
        if wasJudged and (willTrain or not readPool(out, readRows(out))):
            with writing(out):
                for stale in ("crossPlay.csv", "crossPlay.png", "pool.json"):
                    (out / stale).unlink(missing_ok=True)
        writeResults(out)


def _train(runs: Sequence[_Run], script: str, out: Path, arguments: argparse.Namespace) -> dict[str, str]:
    """Train runs a seed at a time, so that a study cut short covers its grid. Give the failures."""
    flags, jobs = ["--continue"] * arguments.goOn, []
    for run in sorted(runs, key=lambda run: run.settings["seed"]):
        condition, log = run.folder.condition, logPath(out, run.name)
        keys = [key for key in condition.inputFileKeys() if getattr(condition, key)]
        settings = {**run.settings, **{key: condition.settings()[key] for key in keys}}
        jobs.append(Job(ENTRY, script, settings, flags, run.folder.path, log, condition.maxEpisode, run.memory, keys))
    try:
        with closing(Tally(out, jobs)) as tally:
            if arguments.scheduler:
                from rlcompose.study.cluster import runOnCluster

                runOnCluster(jobs, tally, arguments.scheduler, arguments.jobs)
            else:
                runLocally(jobs, tally, arguments.jobs)
    finally:
        with lockedStudy(out):
            writeResults(out)
    return tally.failures


def _judge(out: Path, script: str) -> None:
    """Play all runs against their common pool, if they are done and that is not."""
    with lockedStudy(out):
        rows = readRows(out)
        if any(row["status"] != "done" for row in rows) or readPool(out, rows):
            return
        from rlcompose.exec.crossPlay import judgeAgainstPool

        try:
            judgeAgainstPool([out / row["run"] for row in rows], out, script=None if script in BUILT_IN else script)
        except BadInput as error:
            raise RunFailed(f"the runs are done and in {out / 'results.csv'}, but cross-play failed: {error}") from None
        writeJson(out / "pool.json", "pool", readJson(out / "pool.json", "pool") | {"steps": stepsByRun(rows)})
        writeResults(out)


def _sweep(arguments: argparse.Namespace) -> None:
    if arguments.scheduler:
        importExtra("distributed", "dask")
    study, script, out, allRuns = _plan(arguments)
    shard, numShards = arguments.shard
    runs = allRuns[shard - 1 :: numShards]
    if not arguments.fresh:
        for run in runs:
            run.folder.checkIsOurs(arguments.goOn)
    owed = {run.name: run for run in runs if arguments.fresh or not run.folder.finishedSummary()}
    share = f", shard {shard}/{numShards}" * (numShards > 1)
    say(f"{out}{share}: {len(runs) - len(owed):,} done, {len(owed):,} to train")
    if arguments.dry_run:
        for run in runs:
            print(f"{'pending' if run.name in owed else 'done':8} {run.name}")
        return
    if arguments.fresh:
        for run in runs:
            run.folder.setAside()
    _record(study, out, allRuns, willTrain=bool(owed))
    if owed and (failures := _train(list(owed.values()), script, out, arguments)):
        lines = [f"  {name}: {error}" for name, error in failures.items()][:FAILURES_NAMED]
        heading = f"{len(failures):,} of {len(runs):,} runs failed; see {out / 'results.csv'} and {out / 'logs'}"
        raise RunFailed("\n".join([heading, *lines]))
    if study.crossPlay:
        _judge(out, script)
    print(out / "results.csv")


def _readShard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not K/N with K from 1 to N, such as 2/8")
    return int(match[1]), int(match[2])


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__, f"a study file's {Study.describe()}")
    parser.add_argument("study", help="a .json or .toml file, or a shipped study's name")
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value", help="overrides of the study's base")
    parser.add_argument("--dry-run", "--dryRun", action="store_true", help="check and list the runs, and write nothing")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the study's folder (default: trainedModels/STUDY)")
    parser.add_argument("--jobs", type=int, metavar="N", help="the most runs at once (default: one on each core)")
    parser.add_argument("--shard", type=_readShard, default=(1, 1), metavar="K/N", help="every Nth run, from the Kth")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--fresh", action="store_true", help="set the earlier runs aside and start again")
    choice.add_argument("--continue", dest="goOn", action="store_true", help="go on although your script changed")
    arguments = parser.parse_intermixed_args(argv)
    if arguments.jobs is not None and arguments.jobs < 1:
        parser.error("--jobs must be at least 1")

    def work() -> None:
        with stoppingAtOnce():
            _sweep(arguments)

    return reportErrors(work)


if __name__ == "__main__":
    sys.exit(main())
