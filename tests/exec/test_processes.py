"""trainMADDPG in real processes, under real signals and a real limit on the disk."""

import json
import os
import resource
import shutil
import signal
import time
from importlib.metadata import version

import pytest
from support import TINY, contentsOf, metricsOf, resultOf, runScript, start, waitFor

from rlcompose.storage.files import readArchive

SCRIPT = "exec/trainMADDPG.py"
LONG = TINY | {"numWolves": 1, "maxEpisode": 1202, "logEvery": 20, "evaluateEvery": 200, "saveEvery": 200}


def words(folder, **settings):
    return SCRIPT, json.dumps(LONG | settings), "--out", folder


def savedEpisode(folder):
    return readArchive(folder / "checkpoint" / "state.npz", "checkpoint")["loop"]["episode"]


def waitForEpisode(episode, folder, process):
    waitFor(
        lambda: (folder / "metrics.csv").exists() and f"\n{episode}," in (folder / "metrics.csv").read_text(), process
    )


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    plain = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}  # the tests set some
    done = runScript(*words(folder, threads=2), "--json", env=plain)
    assert done.returncode == 0, done.stderr
    return folder, done


def test_json_is_alone_on_stdout(uninterrupted):
    summary = json.loads(uninterrupted[1].stdout)
    assert (summary["episodes"], summary["steps"]) == (1202, 6010)
    assert next(iter(summary["evaluation"])) == "learned"


@pytest.mark.skipif(version("tensorflow").startswith(("2.20.", "2.21.")), reason="these log whatever their log level")
def test_tensorflow_is_silent(uninterrupted):
    first, *progress, last = uninterrupted[1].stderr.splitlines()
    assert (first.startswith("training in"), last.startswith("6,010 steps")) == (True, True)
    assert [line for line in progress if not line.startswith("episode")] == []


@pytest.mark.long
def test_a_run_that_meets_every_mishap_ends_bit_for_bit_as_one_that_met_none(tmp_path, uninterrupted):
    folder = tmp_path / "run"
    for episode, signalNumber in ((100, signal.SIGINT), (300, signal.SIGTERM)):
        process = start(*words(folder, checkpointSeconds=1000))
        waitForEpisode(episode, folder, process)
        process.send_signal(signalNumber)
        _, errors = process.communicate(timeout=30)
        assert (process.returncode, "Traceback" in errors) == (128 + signalNumber, False)
        assert f"saved at episode {savedEpisode(folder):,}" in errors
        assert savedEpisode(folder) >= episode

    process = start(*words(folder, checkpointSeconds=0))  # now it spends most of its time in mid-save
    waitForEpisode(600, folder, process)
    process.send_signal(signal.SIGSTOP)
    second = runScript(*words(folder))
    process.kill()
    process.communicate()
    assert (second.returncode, second.stderr) == (2, f"error: another process is training in {folder}\n")
    assert savedEpisode(folder) >= 600 - LONG["numWorlds"]

    before = contentsOf(folder / "checkpoint")
    limit = len(before["state.npz"]) - 1000
    full = runScript(
        *words(folder, checkpointSeconds=0),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert (full.returncode, "Traceback" in full.stderr) == (1, False)
    assert "error: cannot write" in full.stderr
    assert contentsOf(folder / "checkpoint")["state.npz"] == before["state.npz"]

    damaged = shutil.copytree(folder, tmp_path / "damaged")
    (damaged / "checkpoint" / "state.npz").write_bytes(before["state.npz"][:-100])
    refused = runScript(*words(damaged))
    assert (refused.returncode, f"{damaged / 'checkpoint' / 'state.npz'} is damaged" in refused.stderr) == (2, True)

    assert runScript(*words(folder, threads=1)).returncode == 0
    assert resultOf(folder) == resultOf(uninterrupted[0])
    assert [int(row["episode"]) for row in metricsOf(folder)] == [*range(20, 1201, 20), 1202]


def test_a_signal_while_tensorflow_loads_stops_without_a_traceback(tmp_path):
    process = start(*words(tmp_path))
    waitFor((tmp_path / "condition.json").exists, process)
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=30)
    assert (process.returncode, "Traceback" in errors) == (130, False)


@pytest.mark.long
def test_a_batch_that_outlasts_our_patience_is_dropped(tmp_path):
    process = start(*words(tmp_path, maxTimeStep=100_000, numWorlds=2, learnInterval=1))
    waitFor((tmp_path / "checkpoint" / "state.npz").exists, process)
    time.sleep(1)
    process.terminate()
    process.communicate(timeout=60)
    assert (process.returncode, savedEpisode(tmp_path)) == (143, 0)


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ([SCRIPT, "--help"], 0),
        ([SCRIPT, "{numWolfs:3}"], 2),
        ([SCRIPT, "bufferSize=1e11", "maxEpisode=1e10"], 2),
        (["exec/trainWalls.py", "dt=0.03"], 2),
        (["exec/trainDDPG.py", "env=CartPole-v1"], 2),
        (["exec/evaluate.py", "RUN", "--episodes", "5"], 0),
        (["visualize/showTrajectory.py", "RUN", "--out", "a.png"], 0),
    ],
)
def test_help_refusals_evaluation_and_pictures_never_load_tensorflow(
    tmp_path, uninterrupted, monkeypatch, command, status
):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    done = runScript(*[uninterrupted[0] if word == "RUN" else word for word in command], cwd=tmp_path)
    assert (done.returncode, "numpy" in done.stderr, "tensorflow" in done.stderr) == (status, True, False)
    if status:
        assert len([line for line in done.stderr.splitlines() if not line.startswith("import time")]) == 1
        assert not list(tmp_path.iterdir())
