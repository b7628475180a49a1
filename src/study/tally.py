"""Keeping count while a study runs: its failures, its `results.csv`, and one bar or sparse lines in a log."""

import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from rlcompose.loop.budget import Budget
from rlcompose.process.console import say
from rlcompose.run.extension import workFolder
from rlcompose.run.progress import SECONDS_BETWEEN_LINES
from rlcompose.storage.files import writeText, writing
from rlcompose.study.folder import errorPath
from rlcompose.study.jobs import Job
from rlcompose.study.results import refreshOrWarn

SECONDS_BETWEEN_TABLES = 30


def _budgetOf(job: Job) -> Budget:
    return Budget(*job.command.budget)


def _logged(job: Job) -> int:
    """Read how far a run has come from the last row of its metrics."""
    path = workFolder(job.folder) / "metrics.csv"
    try:
        with (path if path.exists() else job.folder / path.name).open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 8192, 0))
            episode, steps = file.read().splitlines()[-1].split(b",")[:2]
            return min(_budgetOf(job).spent(int(episode), int(steps)), _budgetOf(job).amount)
    except (OSError, ValueError, IndexError):
        return 0


class Tally:
    """Hears of each job's start and end. `failures` holds the error of each run that failed, by its name."""

    def __init__(self, studyFolder: Path, jobs: Sequence[Job]) -> None:
        self.failures: dict[str, str] = {}
        self._folder, self._numJobs, self._numEnded = studyFolder, len(jobs), 0
        self._running: dict[Path, Job] = {}
        self._before = {job.folder: _logged(job) for job in jobs}
        self._total, self._ended = sum(_budgetOf(job).amount - self._before[job.folder] + 1 for job in jobs), 0
        self._began = self._lastLook = self._lastLine = self._lastTable = time.monotonic()
        self._numInTable, self._isOver = 0, False
        self._bar = tqdm(
            total=self._total, disable=not sys.stderr.isatty(), bar_format="{percentage:3.0f}% {bar:20} {desc}"
        )

    def started(self, job: Job) -> None:
        self._running[job.folder] = job
        with writing(errorPath(job.log)):
            errorPath(job.log).unlink(missing_ok=True)

    def ended(self, job: Job, error: str | None) -> None:
        self._running.pop(job.folder, None)
        self._numEnded += 1
        self._ended += _budgetOf(job).amount - self._before[job.folder] + 1  # the 1 stands for its final evaluation
        if error:
            self.failures[job.folder.name] = error
            writeText(errorPath(job.log), error + "\n")
            self._bar.clear()
            say(f"{job.folder.name} failed: {error}")

    def show(self) -> None:
        """Bring the bar, the log and the table up to date, each if it is due."""
        now, isOver = time.monotonic(), self._numEnded == self._numJobs
        if self._numEnded > self._numInTable and now - self._lastTable >= SECONDS_BETWEEN_TABLES:
            refreshOrWarn(self._folder)
            self._lastTable, self._numInTable = now, self._numEnded
        if self._isOver or (now - self._lastLook < 1 and not isOver):
            return
        self._lastLook, self._isOver = now, isOver
        gains = (max(_logged(job) - self._before[folder], 0) for folder, job in self._running.items())
        done = self._ended + sum(gains)
        text = f"{self._numEnded - len(self.failures):,}/{self._numJobs:,} runs done"
        text += f", {len(self.failures):,} failed" * bool(self.failures)
        if done and not isOver:
            text += f", {tqdm.format_interval((now - self._began) * (self._total - done) / done)} left"
        if not self._bar.disable:
            self._bar.n = done
            self._bar.set_description_str(text)
        elif isOver or now - self._lastLine >= max(SECONDS_BETWEEN_LINES, (now - self._began) / 20):
            say(f"{done / self._total:.0%}: {text}")
            self._lastLine = now

    def close(self) -> None:
        self._bar.close()
