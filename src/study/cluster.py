"""Running a study's jobs on the workers of a Dask scheduler. A lost worker's run goes on from its last checkpoint."""

import json
import math
import pkgutil
import time
import uuid
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from typing import Any

from rlcompose.errors import BadInput, RunFailed, importExtra, oneLine
from rlcompose.process.console import say
from rlcompose.process.signals import RESUMABLE, Interrupted, handlingSignals
from rlcompose.run.checkpoint import statePath
from rlcompose.run.extension import EXTENSION
from rlcompose.storage.files import writeText, writing
from rlcompose.storage.reading import versionOf
from rlcompose.study.jobs import Job
from rlcompose.study.parcels import Arrivals, pack
from rlcompose.study.process import GRACE_SECONDS
from rlcompose.study.remote import forWorker
from rlcompose.study.tally import Tally

MAX_LOSSES = 4
"""A run fails once it has lost so many workers since its last checkpoint."""
SECONDS_BETWEEN_REMINDERS = 600


@contextmanager
def _usingScheduler() -> Iterator[None]:
    try:
        yield
    except (CancelledError, OSError) as error:
        raise RunFailed("lost the Dask scheduler; the same command goes on from each run's checkpoint") from error


class _Attempt:
    """One worker's turn at a job: the files that it has still to fetch, and those that it has sent."""

    def __init__(self, name: str, job: Job) -> None:
        self.name, self.checkpoint, self._job = name, versionOf(statePath(job.folder)), job
        self.command, files = forWorker(job)
        self.parcels, self.arrivals = pack(files), Arrivals(job.folder)

    def addToLog(self, printed: bytes) -> None:
        with writing(self._job.log):
            self._job.log.parent.mkdir(parents=True, exist_ok=True)
            with self._job.log.open("ab") as log:
                log.write(printed)

    def store(self, gone: Sequence[str]) -> None:
        """Keep what the worker has sent. The run's condition names its input files as this machine does."""
        paths = {key: self._job.command.settings[key] for key in self._job.run.condition.inputFiles()}
        for name in ("condition.json", f"{EXTENSION}/condition.json") if paths else ():
            if (file := self.arrivals.incoming / name).exists():
                stored = json.loads(file.read_bytes())
                writeText(file, json.dumps(stored | {"settings": stored["settings"] | paths}, indent=2) + "\n")
        self.arrivals.apply(gone)


class _Dispatcher:
    """Submits a task for each job, sends those that start their files, and stores what they send."""

    def __init__(self, distributed: Any, client: Any, jobs: Sequence[Job], tally: Tally) -> None:
        self._distributed, self._client, self._jobs, self._tally = distributed, client, jobs, tally
        self.name = f"rlcompose-{uuid.uuid4().hex}"
        self.waiting, self.sent = deque(range(len(jobs))), dict[Any, int]()
        self._news, self._losses, self._ended = distributed.Queue(self.name, client), Counter[int](), set[int]()
        self.attempts: dict[int, _Attempt] = {}
        self._pause, self._lastLook, self._saidNoneAt = 0.0, -math.inf, -math.inf

    def submit(self, atOnce: int) -> None:
        def errand(sweep: str, index: int) -> None:  # pickled by value, so that the scheduler needs no rlcompose
            pkgutil.resolve_name("rlcompose.study.remote:runErrand")(sweep, index)

        while self.waiting and len(self.sent) < atOnce:
            index, key = self.waiting.popleft(), f"run-{uuid.uuid4().hex}"
            self.sent[self._client.submit(errand, self.name, index, key=key, priority=-index)] = index

    def receive(self) -> None:
        time.sleep(self._pause)
        self._pause = min(1.5 * self._pause + 0.002, 0.1)
        with _usingScheduler():  # a task's last message is in the queue before it is done
            done = {future: future.exception() for future in self.sent if future.done() and not future.cancelled()}
            if any(future.cancelled() for future in self.sent):
                raise CancelledError
            numMessages = self._news.qsize()
        for _ in range(numMessages):
            with _usingScheduler():
                news = self._news.get()
            answer, self._pause = self._answer(news), 0
            with _usingScheduler(), closing(self._distributed.Queue(news["attempt"], self._client)) as post:
                post.put(answer)
        for future, failure in done.items():
            index = self.sent.pop(future)
            if isinstance(failure, self._distributed.KilledWorker):  # Dask also blames tasks that only queued there
                self.waiting.appendleft(index)
            elif failure:
                self._end(index, f"on Dask, {type(failure).__name__}: {oneLine(failure)}"[:1000])
            else:
                self.drop(index)

    def drop(self, index: int) -> None:
        """Stop listening to the worker that has a job."""
        if attempt := self.attempts.pop(index, None):
            attempt.arrivals.discard()

    def _end(self, index: int, error: str | None) -> None:
        self.drop(index)
        if index not in self._ended:
            self._ended.add(index)
            self._tally.ended(self._jobs[index], error)

    def _begin(self, index: int, name: str) -> dict[str, Any]:
        job = self._jobs[index]
        self._losses[index] += index in self.attempts
        if self._losses[index] >= MAX_LOSSES:
            remedy = "give the workers more memory or time, or lower checkpointSeconds"
            self._end(index, f"it lost {MAX_LOSSES} workers in a row before its next checkpoint; {remedy}")
        elif reason := job.whyNotStart():
            self._end(index, reason)
        if index in self._ended:
            return {}
        self._tally.started(job)
        self.attempts[index] = _Attempt(name, job)
        return {"command": self.attempts[index].command}

    def _answer(self, news: Mapping[str, Any]) -> dict[str, Any]:
        """Act on a worker's message. An empty answer dismisses it."""
        job, attempt = self._jobs[index := news["index"]], self.attempts.get(news["index"])
        if "command" in news:
            return self._begin(index, news["attempt"])
        if not attempt or attempt.name != news["attempt"]:  # a worker that was given up for lost
            return {}
        if versionOf(statePath(job.folder)) != attempt.checkpoint:
            self._end(index, f"another process has written to {job.folder} meanwhile; repeat the command")
            return {}
        if "fetch" in news:
            return {"parcel": next(attempt.parcels, {})}
        attempt.arrivals.add(news.get("parcel", {}))
        attempt.addToLog(news.get("log", b""))
        if "gone" in news:
            attempt.store(news["gone"])
            if (checkpoint := versionOf(statePath(job.folder))) != attempt.checkpoint:
                attempt.checkpoint, self._losses[index] = checkpoint, 0
        if "error" in news:
            self._end(index, news["error"])
        return {"heard": True}

    def watchWorkers(self) -> None:
        """Say when the scheduler has no workers, again now and then while that lasts, and when it has some again."""
        if (now := time.monotonic()) - self._lastLook < 1:
            return
        self._lastLook = now
        with _usingScheduler():
            hasWorkers = bool(self._client.nthreads())
        if hasWorkers and self._saidNoneAt > -math.inf:
            say("workers have joined")
            self._saidNoneAt = -math.inf
        elif not hasWorkers and now - self._saidNoneAt >= SECONDS_BETWEEN_REMINDERS:
            say(
                "the Dask scheduler has no workers, so the sweep is waiting for some to join. "
                "You can also stop it and repeat it later; runs go on from their checkpoints"
            )
            self._saidNoneAt = now


def runOnCluster(jobs: Sequence[Job], tally: Tally, address: str, atOnce: int | None = None) -> None:
    """Run jobs, one on each thread of each worker but at most `atOnce`, and keep their folders here up to date."""
    distributed = importExtra("distributed", "dask")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot reach a Dask scheduler at {address}: {error}") from None
    heard: list[int] = []

    def hear(signalNumber: int) -> None:  # the first must not cut news in half, since later news build on it
        if heard:
            raise Interrupted(signalNumber)
        heard.append(signalNumber)

    with client, handlingSignals(hear):
        dispatcher = _Dispatcher(distributed, client, jobs, tally)
        while (dispatcher.waiting or dispatcher.sent) and not heard:
            dispatcher.submit(atOnce or len(jobs))
            dispatcher.receive()
            dispatcher.watchWorkers()
            tally.show()
        if heard:
            distributed.Event(dispatcher.name, client).set()
            deadline = time.monotonic() + 2 * GRACE_SECONDS
            while dispatcher.attempts and time.monotonic() < deadline and client.nthreads():
                dispatcher.receive()
            for index in list(dispatcher.attempts):
                dispatcher.drop(index)
            raise Interrupted(heard[0], RESUMABLE)
