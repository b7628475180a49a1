"""What the sweep makes of news from Dask's workers. tests/exec/test_sweep.py has a real cluster."""

from collections import defaultdict
from types import SimpleNamespace
from unittest import mock

import pytest

from rlcompose.conditions import RunCondition
from rlcompose.run.folder import RunFolder
from rlcompose.storage.files import writeText
from rlcompose.study import cluster
from rlcompose.study.jobs import Command, Job


class Workers:
    """Plays the workers' part for one job."""

    def __init__(self, folder):
        self.queues, self.tally, self.state = defaultdict(list), mock.Mock(), folder / "run/checkpoint/state.npz"
        run = RunFolder(folder / "run", "trainMADDPG", RunCondition(), None)
        job = Job(Command("", "trainMADDPG", {}, [], 10), run, folder / "log", 0, {})
        self.dispatcher = cluster._Dispatcher(SimpleNamespace(Queue=self.queue), None, [job], self.tally)

    def queue(self, name, client):
        items = self.queues[name]
        return SimpleNamespace(put=items.append, get=lambda batch: [items.pop(0) for _ in items[:]], close=list)

    def send(self, attempt, **news):
        self.queues[self.dispatcher.name].append({"index": 0, "attempt": attempt, **news})
        self.dispatcher.receive()

    def begin(self, attempt):
        self.send(attempt)
        return self.queues[attempt].pop()

    def save(self, attempt):
        self.send(attempt, files={"checkpoint/state.npz": attempt.encode()}, gone=[], log=b"")


@pytest.fixture
def workers(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "time", SimpleNamespace(sleep=lambda seconds: None))
    return Workers(tmp_path)


def test_aRunOutlivesAnyNumberOfWorkersButNotFourBetweenTwoCheckpoints(workers):
    for attempt in "abcdef":
        parcel = workers.begin(attempt)
        workers.save(attempt)
    assert parcel["files"] == {"run/checkpoint/state.npz": b"e"}
    assert [bool(workers.begin(attempt)) for attempt in "ghij"] == [True] * 3 + [False]
    assert "lost 4 workers in a row" in workers.tally.ended.call_args.args[1]


def test_neitherAWorkerThatWasGivenUpNorOneThatRacesALocalRunWritesToTheFolder(workers):
    workers.begin("old"), workers.begin("new")
    workers.save("new"), workers.save("old")
    assert workers.state.read_text() == "new"
    writeText(workers.state, "trained by hand")
    workers.save("new")
    assert workers.state.read_text() == "trained by hand"
    assert "another process" in workers.tally.ended.call_args.args[1]
