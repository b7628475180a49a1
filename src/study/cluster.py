"""Running a study's jobs on the workers of a Dask scheduler, which redoes those of a lost worker."""

import time
import uuid
import warnings
from collections import deque
from collections.abc import Sequence
from concurrent.futures import CancelledError
from typing import Any

from rlcompose.errors import BadInput, DamagedFile, RunFailed, importExtra
from rlcompose.process.console import say
from rlcompose.storage.files import writing
from rlcompose.study.parcels import unpack
from rlcompose.study.process import GRACE_SECONDS, Job
from rlcompose.study.remote import Errand
from rlcompose.study.tally import Tally

MAX_BYTES_SENT = 1e9
"""The scheduler holds what was sent with each unfinished job. Past this much, further jobs wait."""


def _receive(future: Any, job: Job, tally: Tally) -> None:
    """Store what a finished task has brought back."""
    try:
        reply = future.result()
    except CancelledError as error:
        raise RunFailed("lost the Dask scheduler; the same command goes on with the runs that are not back") from error
    except Exception as error:  # whatever a worker has raised
        tally.ended(job, f"on Dask, {type(error).__name__}: {' '.join(str(error).split())}"[:1000])
        return
    if reply is None:
        return
    with writing(job.log):
        job.log.parent.mkdir(parents=True, exist_ok=True)
        with job.log.open("ab") as log:
            log.write(reply.log)
    try:
        unpack(reply.folder, job.folder)
    except DamagedFile as error:
        reply = reply._replace(error=str(error), wasStopped=False)
    if not reply.wasStopped:
        tally.ended(job, reply.error)


def runOnCluster(jobs: Sequence[Job], tally: Tally, address: str, atOnce: int | None = None) -> None:
    """Run jobs, one on each thread of each worker but at most `atOnce`, and bring their folders back."""
    distributed = importExtra("distributed", "dask")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot reach a Dask scheduler at {address}: {error}") from None
    waiting, sent = deque(jobs), dict[Any, tuple[Job, int]]()

    def receiveFinished() -> None:
        time.sleep(0.1)
        for future in [future for future in sent if future.done()]:
            _receive(future, sent[future][0], tally)
            del sent[future]

    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # scattered data would be lost with its worker
        stop = distributed.Event(f"rlcompose-stop-{uuid.uuid4().hex}", client)
        if not client.nthreads():
            say(f"waiting for workers to join {address}")
        try:
            while waiting or sent:
                room = MAX_BYTES_SENT - sum(size for _, size in sent.values())
                while waiting and len(sent) < (atOnce or len(jobs)) and room > 0:
                    errand = Errand.of(job := waiting.popleft(), stop.name)
                    tally.started(job)
                    future = client.submit(errand, key=f"run-{uuid.uuid4().hex}", priority=len(waiting))
                    sent[future], room = (job, errand.size), room - errand.size
                receiveFinished()
                tally.show()
        except KeyboardInterrupt:
            stop.set()
            deadline = time.monotonic() + 2 * GRACE_SECONDS
            while sent and time.monotonic() < deadline and client.nthreads():
                receiveFinished()
            raise
