"""What the sweep makes of news from Dask's workers. tests/exec/test_sweep.py has a real cluster."""

import itertools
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
        job = Job(Command("", "trainMADDPG", {}, [], [10]), run, folder / "log", 0, {})
        self.client = mock.Mock()
        self.dispatcher = cluster._Dispatcher(SimpleNamespace(Queue=self.queue), self.client, [job], self.tally)

    def queue(self, name, client):
        items = self.queues[name]
        return SimpleNamespace(put=items.append, get=lambda: items.pop(0), qsize=items.__len__, close=list)

    def ask(self, attempt, **news):
        self.queues[self.dispatcher.name].append({"index": 0, "attempt": attempt, **news})
        self.dispatcher.receive()
        return self.queues[attempt].pop()

    def begin(self, attempt):
        return self.ask(attempt, command=True) and self.ask(attempt, fetch=True)

    def save(self, attempt):
        self.ask(attempt, parcel={"checkpoint/state.npz": attempt.encode()})
        self.ask(attempt, gone=[], log=b"")


@pytest.fixture
def workers(tmp_path, monkeypatch):
    monkeypatch.setattr(
        cluster, "time", SimpleNamespace(sleep=lambda seconds: None, monotonic=itertools.count(0, 100).__next__)
    )
    return Workers(tmp_path)


def test_aRunOutlivesAnyNumberOfWorkersButNotFourBetweenTwoCheckpoints(workers):
    for attempt in "abcdef":
        parcel = workers.begin(attempt)
        workers.save(attempt)
    assert parcel["parcel"] == {"run/checkpoint/state.npz": b"e"}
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


def test_halfACheckpointFromALostWorkerIsNeverStored(workers):
    workers.begin("a"), workers.save("a")
    workers.ask("a", parcel={"checkpoint/state.npz": b"half", "checkpoint/rows": b"half"})
    assert workers.begin("b")["parcel"] == {"run/checkpoint/state.npz": b"a"}
    workers.save("b")
    assert [path.read_text() for path in workers.state.parent.iterdir()] == ["b"]


def test_theSweepSaysWhenItsLastWorkerHasGoneAndWhileThatLasts(workers, capsys):
    said = []
    for threads in [{"a": 1}] + [{}] * 7 + [{"b": 1}] * 2:  # a look every 100 seconds
        workers.client.nthreads.return_value = threads
        workers.dispatcher.watchWorkers()
        said.append(capsys.readouterr().err)
    assert [at for at, text in enumerate(said) if "has no workers" in text] == [1, 7]
    assert [at for at, text in enumerate(said) if "have joined" in text] == [8]
