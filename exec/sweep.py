"""Run a study: every condition of a grid with every seed. The same command again resumes it."""

import argparse
import re
import sys
import traceback
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from rlcompose.errors import BadInput, RunFailed, importExtra
from rlcompose.exec.experiment import BUILT_IN, loadExperiment
from rlcompose.exec.experiment.sweepPlan import Plan, PlannedRun, planStudy
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.process.signals import stoppingAtOnce
from rlcompose.storage.files import writeJson, writing
from rlcompose.study.local import runLocally
from rlcompose.study.plan import Study
from rlcompose.study.process import Job, tethered
from rlcompose.study.results import lockedStudy, logPath, readPool, readRows, writePool, writeResults
from rlcompose.study.tally import Tally

__all__ = ["main"]

ENTRY = "import sys; from rlcompose.exec.sweep import trainOne; sys.exit(trainOne(*sys.argv[1:]))"
FAILURES_NAMED = 10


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


def _unfinished(runs: Sequence[PlannedRun], acceptChanges: bool) -> list[PlannedRun]:
    """Refuse folders that hold other runs, warn of runs longer than the study asks, and give those still owed."""
    owed, longer = [], []
    for run in runs:
        run.folder.checkIsOurs(acceptChanges)
        if not (summary := run.folder.finishedSummary()):
            owed.append(run)
        elif summary["episodes"] > run.folder.condition.maxEpisode:
            longer.append(summary["episodes"])
    if longer:
        played = f"{len(longer):,} of {len(runs):,} runs have played more than maxEpisode, up to {max(longer):,}"
        say(f"warning: {played}, and the table shows them as they stand; raise maxEpisode to compare like with like")
    return owed


def _record(plan: Plan, willTrain: bool) -> None:
    """Write `study.json` and the table, and drop a cross-play that no longer holds."""
    study, out = plan.study, plan.out
    listed = [
        {"name": run.name, "seed": run.settings["seed"], "factors": run.factors}
        | {"maxEpisode": run.folder.condition.maxEpisode}
        for run in plan.runs
    ]
    with lockedStudy(out):
        content = {"script": study.script, "factors": list(study.grid), "seeds": study.seeds, "runs": listed}
        writeJson(out / "study.json", "study", content)
        if (out / "pool.json").exists() and (willTrain or not readPool(out, readRows(out))):
            with writing(out):
                for stale in ("crossPlay.csv", "crossPlay.png", "pool.json"):
                    (out / stale).unlink(missing_ok=True)
        writeResults(out)


def _train(runs: Sequence[PlannedRun], script: str, out: Path, arguments: argparse.Namespace) -> dict[str, str]:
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
            pool = judgeAgainstPool([out / row["run"] for row in rows], out, None if script in BUILT_IN else script)
        except BadInput as error:
            raise RunFailed(f"the runs are done and in {out / 'results.csv'}, but cross-play failed: {error}") from None
        writePool(out, rows, pool)
        writeResults(out)


def _sweep(arguments: argparse.Namespace) -> None:
    if arguments.scheduler:
        importExtra("distributed", "dask")
    plan = planStudy(arguments.study, arguments.overrides, arguments.out, arguments.fresh)
    shard, numShards = arguments.shard
    out, runs = plan.out, plan.runs[shard - 1 :: numShards]
    owed = {run.name: run for run in (runs if arguments.fresh else _unfinished(runs, arguments.goOn))}
    share = f", shard {shard}/{numShards}" * (numShards > 1)
    say(f"{out}{share}: {len(runs) - len(owed):,} done, {len(owed):,} to train")
    if arguments.dry_run:
        for run in runs:
            print(f"{'pending' if run.name in owed else 'done':8} {run.name}")
        return
    if arguments.fresh:
        for run in runs:
            run.folder.setAside()
    _record(plan, willTrain=bool(owed))
    if owed and (failures := _train(list(owed.values()), plan.script, out, arguments)):
        lines = [f"  {name}: {error}" for name, error in failures.items()][:FAILURES_NAMED]
        heading = f"{len(failures):,} of {len(runs):,} runs failed; see {out / 'results.csv'} and {out / 'logs'}"
        raise RunFailed("\n".join([heading, *lines]))
    if plan.study.crossPlay:
        _judge(out, plan.script)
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
    parser.add_argument("--dry-run", action="store_true", help="check and list the runs, and write nothing")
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
