"""A run in a process of its own, which cannot outlive the process that started it.

The run's stdin is a pipe that nobody writes to. It closes when the starter asks for a stop or dies, however it dies,
and the run then checkpoints and leaves.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcompose.storage.files import writing

GRACE_SECONDS = 30
"""How long a run that is asked to stop may take over its checkpoint."""
ENVIRONMENT = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PYTHONUNBUFFERED"], "1")


@dataclass(frozen=True)
class Job:
    """A run to be trained. `entry` is Python code that takes the script, the folder, the settings and the flags."""

    entry: str
    script: str
    settings: Mapping[str, Any]
    flags: Sequence[str]
    folder: Path
    log: Path
    maxEpisode: int
    memory: float
    inputKeys: Sequence[str]
    """The settings that name a user's file."""


class RunProcess:
    """Starts a job, with all that it prints added to its log."""

    def __init__(self, job: Job, cwd: Path | None = None) -> None:
        self.job = job
        words = [job.script, str(job.folder), json.dumps(job.settings), *job.flags]
        with writing(job.log):
            job.log.parent.mkdir(parents=True, exist_ok=True)
            log = job.log.open("ab")
        with log:
            self._logStart = log.tell()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", job.entry, *words],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=cwd,
                env=os.environ | ENVIRONMENT | {"PYTHONIOENCODING": "utf-8"},
                start_new_session=True,  # or it would hear Ctrl-C twice, which means "do not checkpoint"
            )

    def hasEnded(self, patience: float = 0) -> bool:
        """Tell whether the process is over, after waiting up to so many seconds for that."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        return self._process.returncode is not None

    def askToStop(self) -> None:
        if self._process.stdin:
            self._process.stdin.close()

    def kill(self) -> None:
        """End the process, and whatever it has started."""
        self.askToStop()
        if hasattr(os, "killpg"):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()

    def error(self) -> str | None:
        """Say in a line why the ended run failed, or give None if it did not."""
        status = self._process.returncode
        if status == 0:
            return None if (self.job.folder / "summary.json").exists() else "the script left before the run's end"
        if status < 0:
            hint = "; the system may have run out of memory" * (status == -signal.SIGKILL)
            return f"ended by signal {-status} ({signal.strsignal(-status)}){hint}"
        with self.job.log.open("rb") as log:
            log.seek(max(self._logStart, self.job.log.stat().st_size - 100_000))
            lines = log.read().decode(errors="replace").strip().splitlines()
        errors = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
        return (errors[-1] if errors else ": ".join([f"exit status {status}", *lines[-1:]]))[:1000]


def stopAll(processes: Sequence[RunProcess]) -> None:
    """Let runs checkpoint and leave. Those that overstay, or are there at a further signal, are killed."""
    deadline = time.monotonic() + GRACE_SECONDS
    try:
        for process in processes:
            process.askToStop()
        for process in processes:
            process.hasEnded(max(deadline - time.monotonic(), 0))
    finally:
        for process in processes:
            process.kill()


def _killOwnGroup() -> None:
    if hasattr(os, "killpg") and os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


@contextmanager
def tethered() -> Iterator[None]:
    """Within a run's process: take the closing of stdin as SIGTERM, and then leave nothing behind."""
    heard, hear = socket.socketpair()
    hear.setblocking(False)
    signal.set_wakeup_fd(hear.fileno(), warn_on_full_buffer=False)
    isCut = threading.Event()

    def watch() -> None:
        os.read(0, 1)
        isCut.set()
        heard.settimeout(0.2)  # Slurm signals every process itself, and a second signal would forgo the checkpoint
        try:
            while not {signal.SIGINT, signal.SIGTERM} & {*heard.recv(4096)}:
                pass
        except TimeoutError:
            os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        _killOwnGroup()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(-1)
        if isCut.is_set():
            _killOwnGroup()
        hear.detach()
