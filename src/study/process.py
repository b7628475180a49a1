"""A run in a process of its own, which cannot outlive the process that started it.

The starter holds the lock on a file, the run's tether, and the run waits for that lock. It comes free when the starter
asks for a stop or dies, however it dies, and the run then checkpoints and leaves. This is the same on every system.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rlcompose.errors import BadInput
from rlcompose.loop.budget import Budget
from rlcompose.run.result import readResult
from rlcompose.storage.files import writing
from rlcompose.storage.locks import locked
from rlcompose.study.folder import TETHER
from rlcompose.study.jobs import Command

GRACE_SECONDS = 30
"""How long a run that is asked to stop may take over its checkpoint."""
ENVIRONMENT = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PYTHONUNBUFFERED"], "1")


class RunProcess:
    """Starts a run in a folder, with all that it prints added to its log."""

    def __init__(
        self, command: Command, folder: Path, log: Path, cwd: Path | None = None, more: Mapping[str, str] | None = None
    ) -> None:
        self._command, self._folder, self._log = command, folder, log
        words = [command.script, str(folder), json.dumps(command.settings), *command.flags]
        self._tether, self._hold = Path(tempfile.gettempdir(), f"rlcompose-{uuid.uuid4().hex}.tether"), ExitStack()
        self._hold.enter_context(locked(self._tether))
        with writing(log):
            log.parent.mkdir(parents=True, exist_ok=True)
            file = log.open("ab")
        with file:
            self._logStart = file.tell()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", command.entry, *words],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                cwd=cwd,
                env={
                    **os.environ,
                    **ENVIRONMENT,
                    "PYTHONIOENCODING": "utf-8",
                    TETHER: str(self._tether),
                    **(more or {}),
                },
                start_new_session=True,  # or it would hear Ctrl-C twice, which means "do not checkpoint"
            )

    def hasEnded(self, patience: float = 0) -> bool:
        """Tell whether the process is over, after waiting up to so many seconds for that."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        return self._process.returncode is not None

    def askToStop(self) -> None:
        self._hold.close()

    def kill(self) -> None:
        """End the process, and whatever it has started."""
        self.askToStop()
        if hasattr(os, "killpg"):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._tether.unlink()

    def error(self) -> str | None:
        """Say in a line why the ended run failed, or give None if it did not."""
        status = self._process.returncode
        if status == 0:
            with suppress(BadInput):
                if (result := readResult(self._folder)) and Budget(*self._command.budget).isMetBy(result.summary):
                    return None
            return "the script left before the run's end"
        if status < 0:
            hint = "; the system may have run out of memory" * (status == -signal.SIGKILL)
            return f"ended by signal {-status} ({signal.strsignal(-status)}){hint}"
        with self._log.open("rb") as log:
            log.seek(max(self._logStart, self._log.stat().st_size - 100_000))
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
    """Within a run's process: take the freeing of its tether as SIGTERM, and then leave nothing behind."""
    heard, hear = socket.socketpair()
    hear.setblocking(False)
    signal.set_wakeup_fd(hear.fileno(), warn_on_full_buffer=False)
    isCut, tether = threading.Event(), Path(os.environ[TETHER])

    def watch() -> None:
        with locked(tether, wait=True):
            isCut.set()
        with suppress(OSError):
            tether.unlink()
        heard.settimeout(0.2)  # Slurm signals every process itself, and a second signal would forgo the checkpoint
        try:
            while not {signal.SIGINT, signal.SIGTERM} & {*heard.recv(4096)}:
                pass
        except TimeoutError:
            signal.raise_signal(signal.SIGTERM)  # on Windows, os.kill would end the process without its handler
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
