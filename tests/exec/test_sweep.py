"""The sweep, with real processes. A learner in NumPy keeps them short; one test trains with MADDPG."""

import csv
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas
import psutil
import pytest
from studySupport import OUT, inProcess, workInScratch, writeStudy  # noqa: F401

from rlcompose.exec import sweep
from rlcompose.storage.files import readArchive, readJson
from rlcompose.study import local
from rlcompose.study.folder import readStudy
from rlcompose.study.results import loadResults

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]

needsSignals = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture
def start():
    """Start Python with some arguments; whatever is left of it is killed after the test."""
    started = []

    def start(*words, **options):
        with Path(f"process{len(started)}.log").open("w") as log:
            started.append(subprocess.Popen([sys.executable, *words], stdout=log, stderr=log, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def gatedStudy(base=(), **keys):
    return writeStudy({"gate": str(Path("gate").resolve()), **dict(base)}, **keys)


def waitFor(happened, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := happened()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def runsAtGate(number):
    waitFor(lambda: len(list(Path("gate").iterdir())) >= number)
    return [psutil.Process(int(path.name)) for path in Path("gate").iterdir()]


def isGone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def checkpointedEpisode(name):
    return readArchive(OUT / "runs" / name / "checkpoint/state.npz", "checkpoint")["loop"]["episode"]


def policyBytes(folder):
    return Path(folder, "policies.npz").read_bytes()


def forbidProcesses(monkeypatch):
    monkeypatch.setattr(local, "RunProcess", lambda *job: pytest.fail(f"started {job}"))


def startCluster(start, numWorkers):
    """Give the address of a scheduler that lacks rlcompose, its process, and workers in folders of their own."""
    pytest.importorskip("distributed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, workers = f"tcp://127.0.0.1:{port}", []
    code = "import sys, runpy; sys.modules['rlcompose'] = None; runpy.run_module('dask', run_name='__main__')"
    blamesAtOnce = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0"}
    scheduler = start("-c", code, "scheduler", "--port", str(port), *LOOPBACK, env=blamesAtOnce)
    for number in range(numWorkers):
        (home := Path(f"worker{number}").resolve()).mkdir()
        flags = ["--no-nanny", "--nthreads", "1", "--local-directory", str(home)]
        workers.append(start("-m", "dask", "worker", address, *LOOPBACK, *flags, cwd=home))
    waitFor(lambda: Path("process0.log").read_text().count("Starting worker compute stream") == numWorkers)
    return address, scheduler, workers


@pytest.mark.parametrize(
    ("keys", "words", "message"),
    [
        ({"grid": {"pay": [1, "much"]}}, [], 'with pay="much"'),
        ({"grid": {"pai": [1]}}, [], "unknown key 'pai'"),
        ({"grid": {"pay": [1, "1.0"]}}, [], "twice"),
        ({"grid": {"pay": 1}}, [], "pay needs a list"),
        ({"grid": {"pay": []}}, [], "pay needs a list"),
        ({"grid": {"seed": [1, 2]}}, [], "under seeds"),
        ({"grid": {"pay": list(range(101))}, "seeds": list(range(100))}, [], "10,100 runs, and the limit is 10,000"),
        ({"grid": {"pay": [1]}}, ["pay=2"], "pay is in the study's grid"),
        ({"seeds": [1, 1]}, [], "none twice"),
        ({"seeds": [-1]}, [], "seeds=-1"),
        ({"gird": {}}, [], "unknown key 'gird'"),
        ({"script": ""}, [], "script is missing"),
        ({"script": "absent.py"}, [], "neither a Python file"),
        ({}, ["seed=3"], "under seeds"),
        ({}, ["--out", "."], "holds no study"),
    ],
)
def test_aBadStudyIsRefusedBeforeAnythingIsWritten(keys, words, message, capsys):
    assert sweep.main([writeStudy(**keys), *words]) == 2
    assert message in capsys.readouterr().err
    assert not Path("trainedModels").exists()


@pytest.mark.parametrize("words", [["--shard", "0/2"], ["--shard", "3/2"], ["--shard", "2"], ["--jobs", "0"]])
def test_badFlagsAreRefused(words):
    with pytest.raises(SystemExit, match="2"):
        sweep.main([writeStudy(), *words])


def test_aMissingExtraIsNamed(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert sweep.main([writeStudy(), "--scheduler", "unused"]) == 2
    assert '".[dask]"' in capsys.readouterr().err


def test_aSchedulerThatDoesNotAnswerIsNamed(capsys):
    pytest.importorskip("distributed")  # first, or the end of the setting below would drop all its defaults
    dask = pytest.importorskip("dask")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert sweep.main([writeStudy(), "--scheduler", address]) == 2
    assert f"cannot reach a Dask scheduler at {address}" in capsys.readouterr().err


def test_dryRunsOfShardsListEachRunOnceAndWriteNothing(capsys):
    study = writeStudy(grid={"pay": [1, 2.5]}, seeds=[0, 1])
    for shard in ("1/3", "2/3", "3/3"):
        assert sweep.main([study, "--dry-run", "--shard", shard]) == 0
    listed = sorted(line.split()[1] for line in capsys.readouterr().out.splitlines())
    assert listed == [f"runs/pay={pay}_seed={seed}" for pay in (1, 2.5) for seed in (0, 1)]
    assert not Path("trainedModels").exists()


def test_aStudyRunsIsSkippedWhenDoneAndCanBeExtended(monkeypatch, capsys):
    study = writeStudy(grid={"pay": [1, 2]})
    assert sweep.main([study]) == 0
    assert loadResults(OUT)["learned.walkersReturn"].tolist() == [2, 4]  # two steps, each worth `pay`
    settings = readJson(OUT / "runs/pay=1_seed=0/condition.json", "condition")["settings"]
    assert (settings["threads"], settings["pictures"]) == (1, False)

    with monkeypatch.context() as patch:
        forbidProcesses(patch)
        assert sweep.main([study]) == 0
        assert sweep.main([study, "label=other"]) == 2
        assert "label: plain there, other here" in capsys.readouterr().err

    assert sweep.main([writeStudy(grid={"pay": [2]}, seeds=[0, 1]), "maxEpisode=320"]) == 0
    assert loadResults(OUT)[["seed", "episodes"]].to_numpy().tolist() == [[0, 320], [1, 320]]
    assert "resuming at episode 300" in (OUT / "logs/pay=2_seed=0.log").read_text()

    assert "warning" not in capsys.readouterr().err
    assert sweep.main([writeStudy(grid={"pay": [2]}, seeds=[0, 1, 2]), "--dry-run"]) == 0
    assert "2 of 3 runs have played more than maxEpisode, up to 320" in capsys.readouterr().err


@pytest.mark.usefixtures("inProcess")
def test_aChangedScriptIsRefusedUntilTheUserChooses(capsys):
    study = writeStudy()
    assert sweep.main([study]) == 0
    Path("mine/tiny.py").write_text(Path("mine/tiny.py").read_text() + "# changed\n")
    assert sweep.main([study]) == 2
    assert "changed after the run" in capsys.readouterr().err
    assert sweep.main([study, "--continue", "maxEpisode=310"]) == 0
    assert sweep.main([study, "--fresh"]) == 0
    assert loadResults(OUT).episodes.tolist() == [300]
    assert readJson(OUT / "runs/seed=0.old1/summary.json", "summary")["episodes"] == 310


def test_aFailedRunIsNamedAndTheRestFinish(capsys):
    assert sweep.main([writeStudy(grid={"label": ["raises", "=1+1"]}), "--jobs", "1"]) == 1
    assert "label=raises_seed=0: KeyError: 'no such wolf'" in capsys.readouterr().err
    with (OUT / "results.csv").open(newline="") as file:
        rows = [(row["label"], row["status"], row["error"]) for row in csv.DictReader(file)]
    assert rows == [("raises", "failed", "KeyError: 'no such wolf'"), ("'=1+1", "done", "")]


def test_runsThatDoNotFitInMemoryTogetherTakeTurns(monkeypatch):
    monkeypatch.setattr(local, "freeMemory", lambda: 1.5 * local.TENSORFLOW_BYTES)
    started, RunProcess = [], local.RunProcess

    def startAlone(*job):
        assert all(process.hasEnded() for process in started)
        started.append(RunProcess(*job))
        return started[-1]

    monkeypatch.setattr(local, "RunProcess", startAlone)
    assert (sweep.main([writeStudy(seeds=[0, 1]), "--jobs", "2"]), len(started)) == (0, 2)


def test_shardsAtOnceFillOneTable(start):
    study = writeStudy(seeds=[0, 1])
    shards = [start(sweep.__file__, study, "--shard", shard) for shard in ("1/2", "2/2")]
    assert [shard.wait(120) for shard in shards] == [0, 0]
    assert (OUT / "results.csv").read_text().count(",done,") == len(readStudy(OUT)["runs"]) == 2


@needsSignals
@pytest.mark.parametrize("how", ["Ctrl-C", "SIGTERM to every process", "SIGKILL"])
def test_aStoppedSweepLeavesACheckpointAndNothingRunning(how, start):
    study = gatedStudy(seeds=[0, 1])
    with Path("mine/tiny.py").open("a") as script:
        script.write("os.kill = lambda pid, number: os._exit(number)  # as on Windows\n")
    process = start(sweep.__file__, study, "--jobs", "1", start_new_session=True)
    [run] = runsAtGate(1)
    number = {"Ctrl-C": signal.SIGINT, "SIGKILL": signal.SIGKILL}.get(how, signal.SIGTERM)
    os.killpg(process.pid, number)
    if number == signal.SIGTERM:
        run.terminate()
    assert process.wait(60) == (-number if how == "SIGKILL" else 128 + number)
    waitFor(lambda: isGone(run), 30 if how == "SIGKILL" else 0)
    assert checkpointedEpisode("seed=0") > 0
    assert loadResults(OUT).status.tolist() == ["pending", "pending"]


@needsSignals
def test_aKilledRunIsNamedAndThenResumesExactly(start):
    study = gatedStudy({"checkpointSeconds": 0, "maxEpisode": 100})
    process = start(sweep.__file__, study)
    runsAtGate(1)[0].kill()
    assert process.wait(60) == 1
    assert "ended by signal 9" in loadResults(OUT).error[0]
    Path("gate/open").touch()
    assert [sweep.main([study]), sweep.main([study, "--out", "unbroken"])] == [0, 0]
    assert policyBytes(OUT / "runs/seed=0") == policyBytes("unbroken/runs/seed=0")


@needsSignals
@pytest.mark.long
def test_onDaskRunsStopWithTheSweepAndALostWorkersRunGoesOn(start, monkeypatch):
    address, scheduler, workers = startCluster(start, 2)
    Path("mine/bonus.txt").write_text("../amount.txt")
    Path("amount.txt").write_text("10")
    study = gatedStudy({"bonusFile": "bonus.txt", "checkpointSeconds": 0.2}, seeds=[0, 1, 2, 3])

    def startSweep():
        for path in Path("gate").iterdir():
            path.unlink()
        return start(sweep.__file__, study, "--scheduler", address), runsAtGate(2)

    process, runs = startSweep()
    assert all(Path(run.cwd()).is_relative_to(psutil.Process(run.ppid()).cwd()) for run in runs)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert all(map(isGone, runs))
    assert [checkpointedEpisode(path.name) > 0 for path in OUT.glob("runs/*")] == [True, True]
    assert loadResults(OUT).status.tolist() == ["pending"] * 4

    process, runs = startSweep()
    process.kill()
    waitFor(lambda: all(map(isGone, runs)), 30)

    process, runs = startSweep()
    [orphan] = [run for run in runs if run.ppid() == workers[0].pid]
    [script] = [Path(orphan.cwd(), word) for word in orphan.cmdline() if word.endswith("tiny.py")]
    sent = {path.name for path in Path(orphan.cwd()).glob("[ci]*/**/*.*") if path.suffix != ".pyc"}
    assert script.is_relative_to(orphan.cwd())
    assert sent == {"tiny.py", "__init__.py", "size.py", "bonus.txt", "amount.txt"}
    settings = waitFor(lambda: next(Path(orphan.cwd()).glob("run/condition.json"), None))
    name = f"seed={readJson(settings, 'condition')['settings']['seed']}"
    waitFor(lambda: (OUT / "runs" / name / "checkpoint/state.npz").exists())
    before = checkpointedEpisode(name)
    reached = waitFor(lambda: (now := checkpointedEpisode(name)) > before and now)
    workers[0].kill()
    waitFor(lambda: isGone(orphan), 30)
    Path("gate/open").touch()
    assert process.wait(120) == 0
    assert loadResults(OUT)["learned.walkersReturn"].tolist() == [22] * 4  # two steps of 1 + 10
    assert int(re.findall(r"resuming at episode (\d+)", (OUT / f"logs/{name}.log").read_text())[-1]) >= reached

    with monkeypatch.context() as patch:
        forbidProcesses(patch)
        assert sweep.main([study]) == 0
    assert sweep.main([writeStudy({"label": "raises"}), "--out", "bad", "--scheduler", address]) == 1
    assert loadResults("bad").error.tolist() == ["KeyError: 'no such wolf'"]

    for path in Path("gate").iterdir():
        path.unlink()
    process = start(sweep.__file__, gatedStudy(), "--out", "cutOff", "--scheduler", address)
    [run] = runsAtGate(1)
    scheduler.kill()
    assert process.wait(90) == 1
    assert "error: lost the Dask scheduler" in Path("process6.log").read_text()
    waitFor(lambda: isGone(run), 60)


@pytest.mark.long
def test_oneSeedGivesTheSamePoliciesAloneInThePoolAndOnDask(start):
    address, _, _ = startCluster(start, 1)
    base = {"maxEpisode": 8, "numWorlds": 4, "learningStart": 100, "learnInterval": 25, "minibatchSize": 16}
    base |= {"layerWidth": [8], "bufferSize": 1000, "numWolves": 1, "evaluationEpisodes": 1, "pictures": False}
    Path("study.json").write_text(json.dumps({"script": "trainMADDPG", "base": base, "seeds": [7], "crossPlay": True}))
    alone = start("-m", "rlcompose.exec.trainMADDPG", json.dumps(base), "seed=7", "threads=1", "--out", "alone")
    assert sweep.main(["study.json", "--out", "pool"]) == 0
    assert sweep.main(["study.json", "--out", "dask", "--scheduler", address]) == 0
    assert alone.wait(120) == 0
    assert pandas.read_csv("alone/metrics.csv").wolvesActorLoss.notna().any()  # it has learned
    assert Path("pool/crossPlay.csv").read_text() == Path("dask/crossPlay.csv").read_text()
    assert policyBytes("alone") == policyBytes("pool/runs/seed=7") == policyBytes("dask/runs/seed=7")
