"""A job on a Dask worker, in a scratch folder, with nothing but what the sweep sends it.

The worker writes to the sweep's queue, and waits for the answer before it writes again, so that a run never has more
than one parcel under way. It asks for its `command`, and `fetch`es its files. With each checkpoint, and at the end, it
sends each `parcel` and its `log`, and then the names of the files that are `gone`, at which the sweep stores it all.
"""

import json
import os
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeAlias

from rlcompose.run.checkpoint import statePath
from rlcompose.storage.reading import versionOf
from rlcompose.study.jobs import Command, Job
from rlcompose.study.parcels import PARCEL_BYTES, Arrivals, Changes, namedFiles, pack
from rlcompose.study.process import RunProcess, stopAll
from rlcompose.study.userFiles import CODE, layOut

Ask: TypeAlias = Callable[..., Mapping[str, Any]]

SECONDS_BETWEEN_NEWS = 10


class _Dismissed(Exception):
    """The sweep no longer wants this attempt at the job."""


def forWorker(job: Job) -> tuple[str, dict[str, Path]]:
    """Give a job's command, and its folder so far and the user's files under the names that they have on a worker."""
    files, names = layOut(job.run, job.command.script)
    script = names.pop("script", job.command.script)
    command = job.command._replace(script=script, settings={**job.command.settings, **names})
    return json.dumps(command), files | {f"run/{name}": file for name, file in namedFiles(job.folder).items()}


def _fetch(scratch: Path, mustStop: Callable[[], bool], ask: Ask) -> Command:
    command, arrivals = Command(*json.loads(ask(command=True)["command"])), Arrivals(scratch)
    while parcel := ask(fetch=True)["parcel"]:
        if mustStop():
            raise _Dismissed
        arrivals.add(parcel)
    scratch.mkdir()
    arrivals.apply()
    return command


def _train(scratch: Path, mustStop: Callable[[], bool], ask: Ask) -> None:
    command = _fetch(scratch, mustStop, ask)
    folder, searched = scratch / "run", filter(None, [str(scratch / CODE), os.environ.get("PYTHONPATH")])
    changes = Changes(folder, scratch / "outgoing")
    process = RunProcess(command, folder, scratch / "log", scratch, {"PYTHONPATH": os.pathsep.join(searched)})
    with (scratch / "log").open("rb") as log:

        def report(**end: Any) -> None:
            files, gone = changes()
            for parcel in pack(files):
                ask(parcel=parcel)
            while len(printed := log.read(PARCEL_BYTES)) == PARCEL_BYTES:
                ask(log=printed)
            ask(log=printed, gone=gone, **end)

        try:
            checkpoint, sentAt = versionOf(statePath(folder)), time.monotonic()
            while not (process.hasEnded(0.5) or mustStop()):
                if checkpoint != versionOf(statePath(folder)) or time.monotonic() - sentAt > SECONDS_BETWEEN_NEWS:
                    checkpoint, sentAt = versionOf(statePath(folder)), time.monotonic()
                    report()
            wasStopped = not process.hasEnded()
        finally:
            stopAll([process])
        report(**({} if wasStopped else {"error": process.error()}))


def runErrand(sweep: str, index: int) -> None:
    """Train a sweep's job on this worker. `sweep` names its queue, and the event that stops it."""
    import distributed

    worker, stop, attempt = distributed.get_worker(), distributed.Event(sweep), f"rlcompose-{uuid.uuid4().hex}"
    task = worker.state.tasks[worker.get_current_task()]

    def isAbandoned() -> bool:  # Dask cannot interrupt a task, so the task has to look
        return task.state == "cancelled" or worker.status.name.startswith("clos")

    def mustStop() -> bool:
        return isAbandoned() or stop.is_set()

    if stop.is_set():
        return
    with closing(distributed.Queue(sweep)) as news, closing(distributed.Queue(attempt)) as post:

        def ask(**content: Any) -> Mapping[str, Any]:
            answers, pause = [], 0.002
            if not isAbandoned():
                news.put({"index": index, "attempt": attempt, **content})
            while not (isAbandoned() or (answers := post.get(batch=True))):
                time.sleep(pause := min(1.5 * pause, 0.2))
            if not (answers and answers[0]):
                raise _Dismissed
            return answers[0]

        scratch = tempfile.TemporaryDirectory(dir=worker.local_directory, ignore_cleanup_errors=True)
        with scratch, suppress(_Dismissed):
            _train(Path(scratch.name, "job"), mustStop, ask)
    if isAbandoned():
        raise distributed.Reschedule
