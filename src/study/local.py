"""Running a study's jobs on this machine."""

import time
from collections import deque
from collections.abc import Sequence

from rlcompose.process.console import say
from rlcompose.process.machine import availableCores
from rlcompose.process.memory import freeMemory
from rlcompose.study.jobs import Job
from rlcompose.study.process import RunProcess, stopAll
from rlcompose.study.tally import Tally

TENSORFLOW_BYTES = 0.6e9
SECONDS_BETWEEN_LOOKS = 0.05


def runLocally(jobs: Sequence[Job], tally: Tally, atOnce: int | None = None) -> None:
    """Run jobs in order, one on each core or `atOnce`, as far as memory lets them run side by side."""
    waiting, running = deque(jobs), dict[RunProcess, Job]()
    atOnce, free = min(atOnce or availableCores(), len(jobs)), freeMemory()

    def fit(together: Sequence[Job]) -> bool:
        return len(together) == 1 or sum(job.memory + TENSORFLOW_BYTES for job in together) <= free

    if not fit(sorted(jobs, key=lambda job: -job.memory)[:atOnce]):
        say(f"with {free / 1e9:,.1f} GB of memory free, fewer than {atOnce} runs may go side by side")
    try:
        while waiting or running:
            while waiting and len(running) < atOnce and fit([waiting[0], *running.values()]):
                tally.started(job := waiting.popleft())
                if reason := job.whyNotStart():
                    tally.ended(job, reason)
                else:
                    running[RunProcess(job.command, job.folder, job.log)] = job
            time.sleep(SECONDS_BETWEEN_LOOKS)
            for process in [process for process in running if process.hasEnded()]:
                process.kill()
                tally.ended(running.pop(process), process.error())
            tally.show()
    finally:
        stopAll(list(running))
