"""Run a study: every arm and every condition of a grid, with every seed. The same command again resumes it."""

import argparse
import re
import sys
import traceback
from collections.abc import Sequence
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path

from rlcompose.errors import BadInput, DamagedFile, RunFailed, importExtra, oneLine
from rlcompose.exec.experiment import BUILT_IN, loadExperiment
from rlcompose.exec.experiment.cells import PlannedRun
from rlcompose.exec.experiment.sweepPlan import Plan, planParts, rehearse
from rlcompose.exec.experiment.tuning import checkSearch, tune
from rlcompose.loop.budget import lengthOf
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.process.signals import RESUMABLE
from rlcompose.storage.files import writeJson
from rlcompose.storage.locks import locked
from rlcompose.storage.outputs import checkWritable
from rlcompose.study.derived import TABLE, listDerived, readCrossPlay, readPool
from rlcompose.study.folder import isStudy, lockedStudy, logPath, namingRemedy, readStandings, readStudy, sweeping
from rlcompose.study.jobs import Command, Job
from rlcompose.study.local import runLocally
from rlcompose.study.parts import PARTS, joinResults
from rlcompose.study.plan import Study
from rlcompose.study.process import tethered
from rlcompose.study.replays import whyDropReplays
from rlcompose.study.results import refresh, refreshOrWarn
from rlcompose.study.tally import Tally

__all__ = ["main"]

ENTRY = "import sys; from rlcompose.exec.sweep import trainOne; sys.exit(trainOne(*sys.argv[1:]))"
FAILURES_NAMED = 10


def trainOne(script: str, folder: str, settings: str, *flags: str) -> int:
    """Be the process of one run, and give its exit status."""
    with tethered():
        try:
            with locked(Path(folder, ".turn"), wait=True):  # waits out the same run of a sweep that was just killed
                return loadExperiment(script).main([settings, f"--out={folder}", *flags])
        except Exception as error:
            traceback.print_exc()
            say(f"error: {type(error).__name__}: {oneLine(error)}")
            return 1


def _sortOut(plan: Plan, own: Sequence[PlannedRun], acceptChanges: bool) -> tuple[list[PlannedRun], dict[str, str]]:
    """Refuse a study of which any folder holds another run. Give a shard's runs that are owed, and its damaged ones."""
    owed, damaged, longer, names = [], dict[str, str](), [], {run.name for run in own}
    for run in plan.runs:
        try:
            with namingRemedy(run.folder.path):
                run.folder.checkIsOurs(acceptChanges)
            if run.name not in names:
                continue
            if not (summary := run.folder.finishedSummary()):
                owed.append(run)
            elif (length := lengthOf(summary, (budget := run.folder.condition.budget).unit)) > budget.amount:
                longer.append((length, budget.key))
        except DamagedFile as error:
            damaged |= {run.folder.path.name: str(error)} if run.name in names else {}
    if longer:
        longest, key = max(longer)
        played = f"{len(longer):,} of {len(own):,} runs have played more than {key}, up to {longest:,}"
        say(f"warning: {played}, and the table shows them as they stand; raise {key} to compare like with like")
    return owed, damaged


def _setAside(plan: Plan, own: Sequence[PlannedRun]) -> None:
    """Set a shard's runs aside, and those of other shards that are not of this study, so that the two never mix."""
    names = {run.name for run in own}
    for run in plan.runs:
        try:
            run.folder.checkIsOurs(acceptChanges=False)
            isOurs = True
        except BadInput:
            isOurs = False
        if run.name in names or not isOurs:
            run.folder.setAside()


def _record(plan: Plan, own: Sequence[PlannedRun], fresh: bool) -> None:
    """Write `study.json`, which goes on knowing what was derived from the runs, and bring the folder up to date."""
    with lockedStudy(out := plan.out):
        derived = listDerived(out, earlier := readStudy(out), readStandings(out, earlier)) if isStudy(out) else []
        if fresh:
            _setAside(plan, own)
        writeJson(out / "study.json", "study", plan.record() | {"derived": derived})
    refreshOrWarn(out)


def _replaySettings(plan: Plan) -> dict[str, bool]:
    """Give what keeps replays from filling the disk, for the runs of which the study does not itself say."""
    numBytes = sum(run.replayBytes for run in plan.runs if run.folder.condition.keepReplay)
    if all("keepReplay" in run.settings for run in plan.runs) or not (reason := whyDropReplays(numBytes, plan.out)):
        return {}
    say(reason)
    return {"keepReplay": False}


def _listJobs(plan: Plan, runs: Sequence[PlannedRun], acceptChanges: bool) -> list[Job]:
    """List jobs a seed at a time, so that a study cut short covers its grid."""
    flags, more, jobs = ["--continue"] * acceptChanges, _replaySettings(plan) if runs else {}, []
    for run in sorted(runs, key=lambda run: run.settings["seed"]):
        command = Command(ENTRY, run.script, {**more, **run.settings}, flags, run.folder.condition.budget)
        jobs.append(Job(command, run.folder, logPath(plan.out, run.name), run.memory, run.digests))
    return jobs


def _train(jobs: Sequence[Job], out: Path, arguments: argparse.Namespace) -> dict[str, str]:
    """Give the errors of the runs that fail."""
    try:
        with closing(Tally(out, jobs)) as tally:
            if arguments.scheduler:
                from rlcompose.study.cluster import runOnCluster

                runOnCluster(jobs, tally, arguments.scheduler, arguments.jobs)
            else:
                runLocally(jobs, tally, arguments.jobs)
    finally:
        refreshOrWarn(out)
    return tally.failures


def _judge(plan: Plan) -> None:
    """Play all runs against their common pool, if they are done and no such cross-play holds."""
    from rlcompose.exec.crossPlay import EPISODES, judgeAgainstPool

    out, sides, study = plan.out, list(plan.study.sides), readStudy(plan.out)
    pool = readPool(out, study, standings := readStandings(out, study))
    if not all(each.isDone for each in standings):
        return
    if pool and pool.get("sides", []) == sides and pool.get("episodes", EPISODES) >= EPISODES:
        try:
            if readCrossPlay(out):
                return
        except BadInput:
            say(f"{out / TABLE} is damaged, so the cross-play is played again")
    try:
        scripts = {run.name: run.script for run in plan.runs if run.script not in BUILT_IN}
        judgeAgainstPool(out, scripts, plan.runs[0].settings.get("env"), sides)
    except BadInput as error:
        raise RunFailed(f"the runs are done and in {out / 'results.csv'}, but cross-play failed: {error}") from None


def _sweep(plan: Plan, runs: Sequence[PlannedRun], arguments: argparse.Namespace) -> None:
    """Train those of a plan's runs that fall to this sweep."""
    out, (shard, numShards) = plan.out, arguments.shard
    owed, failures = (runs, {}) if arguments.fresh else _sortOut(plan, runs, arguments.goOn)
    share, damaged = f", shard {shard}/{numShards}" * (numShards > 1), f", {len(failures):,} damaged" * bool(failures)
    say(f"{out}{share}: {len(runs) - len(owed) - len(failures):,} done, {len(owed):,} to train{damaged}")
    jobs = _listJobs(plan, owed, arguments.goOn)
    if arguments.dry_run:
        rehearse(owed)
        statuses = {job.folder.name: "pending" for job in jobs} | dict.fromkeys(failures, "failed")
        for run in runs:
            print(f"{statuses.get(run.folder.path.name, 'done'):8} {run.name}")
        return
    _record(plan, runs, arguments.fresh)
    if failures := failures | (_train(jobs, out, arguments) if jobs else {}):
        lines = [f"  {name}: {error}" for name, error in failures.items()][:FAILURES_NAMED]
        heading = f"{len(failures):,} of {len(runs):,} runs failed; see {out / 'results.csv'} and {out / 'logs'}"
        raise RunFailed("\n".join([heading, *lines]))
    with lockedStudy(out):
        if plan.study.crossPlay:
            _judge(plan)
        refresh(out)


def _listSearch(plan: Plan) -> None:
    rehearse(plan.runs)
    numTuned = sum(bool(cell.search) for cell in plan.cells)
    say(f"{plan.out}: {numTuned * plan.study.numTrials:,} trials, and then {len(plan.runs):,} runs for the test")


def _sweepAll(out: Path, plans: Sequence[Plan], arguments: argparse.Namespace) -> None:
    """Run each part, also after one has failed."""
    (shard, numShards), ofTrials = arguments.shard, argparse.Namespace(**vars(arguments) | {"fresh": False})
    for plan in (plan for plan in plans if plan.study.searches):
        if numShards > 1:
            raise BadInput("a search waits for its earlier trials, so it cannot run in shards; use --scheduler")
        checkSearch(plan, arguments.fresh)
    for folder in () if arguments.dry_run else (out, *(plan.out for plan in plans)):
        checkWritable(folder)
    if plans[0].out != out and not arguments.dry_run:
        titles = {plan.out.name: plan.study.labels.get(plan.out.name, plan.out.name) for plan in plans}
        with lockedStudy(out):
            writeJson(out / PARTS, "parts", {"parts": titles})
    failures = []
    for index, plan in enumerate(plans):
        try:
            with nullcontext() if arguments.dry_run else sweeping(plan.out, plan.digest()):
                if plan.study.searches and arguments.dry_run:
                    _listSearch(plan)
                    continue
                if plan.study.searches:
                    plan = tune(plan, partial(_sweep, arguments=ofTrials), arguments.fresh)
                numBefore = sum(len(earlier.runs) for earlier in plans[:index])  # shards take turns through all parts
                _sweep(plan, plan.runs[(shard - 1 - numBefore) % numShards :: numShards], arguments)
        except RunFailed as failure:
            failures.append(str(failure))
    if failures:
        raise RunFailed("\n".join(failures))
    if not arguments.dry_run:
        if plans[0].out != out:
            joinResults(out)
        print(out / "results.csv")


def _readShard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not K/N with K from 1 to N, such as 2/8")
    return int(match[1]), int(match[2])


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__, Study.describe())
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
        if arguments.scheduler:
            importExtra("distributed", "dask")
        _sweepAll(*planParts(arguments.study, arguments.overrides, arguments.out, arguments.fresh), arguments)

    return reportErrors(work, RESUMABLE)


if __name__ == "__main__":
    sys.exit(main())
