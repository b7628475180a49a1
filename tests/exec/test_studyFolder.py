"""What can befall a study's folder: no stored result is lost, and none is shown beside runs that it is not of."""

import itertools
import json
import random
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas
import pytest
from studySupport import BASE, OUT, RunInProcess, inProcess, workInScratch, writeStudy  # noqa: F401
from support import ROOT, contentsOf, metricsOf

from rlcompose.conditions import RunCondition
from rlcompose.errors import BadInput
from rlcompose.exec import cli, sweep
from rlcompose.exec.experiment import loadExperiment
from rlcompose.storage.locks import locked
from rlcompose.storage.policies import loadPolicies
from rlcompose.study import local, replays
from rlcompose.study.derived import readCrossPlay
from rlcompose.study.results import loadResults

pytestmark = pytest.mark.usefixtures("inProcess", "noPictures")

SHORT = {"maxEpisode": 4, "saveEvery": 2, "logEvery": 2}
RESULT = ("condition.json", "summary.json", "policies.npz", "metrics.csv", "trajectories.npz")
RUN = OUT / "runs/seed=0"


def train(folder, *words):
    settings = json.dumps(BASE | SHORT | {"pictures": False})
    return loadExperiment("mine/tiny.py").main([settings, *words, "--out", str(folder)])


def crossPlay(*words):
    return cli.main(["crossPlay", str(OUT), "--script", "mine/tiny.py", "--episodes", "1", *words])


def resultIn(folder):
    return {name: (folder / name).read_bytes() for name in RESULT}


def readJson(path):
    return json.loads(path.read_text())


def table():
    return pandas.read_csv(OUT / "results.csv")


def test_aShardUnderOtherSettingsIsRefused(capsys):
    study = writeStudy(SHORT, seeds=[0, 1])
    assert sweep.main([study, "--shard", "1/2"]) == 0
    before = contentsOf(OUT)
    assert sweep.main([study, "rate=0.5", "--shard", "2/2"]) == 2
    assert "rate: 0.01 there, 0.5 here" in capsys.readouterr().err
    Path("mine/near/size.py").write_text("SIZE = 1  # changed\n")
    assert sweep.main([study, "--shard", "2/2"]) == 2
    assert contentsOf(OUT) == before
    assert sweep.main([study, "rate=0.5", "--shard", "2/2", "--fresh"]) == 0
    assert table().status.tolist() == ["pending", "done"]
    assert (OUT / "runs/seed=0.old1/summary.json").exists()


def test_aShardUnderOtherSettingsIsRefusedAlsoBeforeAnyRunHasAFolder(monkeypatch, capsys):
    study, statuses = writeStudy(SHORT, seeds=[0, 1]), []

    def startAfterTheOtherShards(*job):
        monkeypatch.setattr(local, "RunProcess", RunInProcess)
        statuses.extend(sweep.main([study, *words, "--shard", "2/2"]) for words in (["rate=0.5"], []))
        return RunInProcess(*job)

    monkeypatch.setattr(local, "RunProcess", startAfterTheOtherShards)
    assert (sweep.main([study, "--shard", "1/2"]), statuses) == (0, [2, 0])
    assert "a sweep with other settings" in capsys.readouterr().err
    assert not list(OUT.glob(".sweep-*"))


def test_aScriptThatIsEditedWhileTheSweepRunsStartsNoFurtherRun(monkeypatch):
    def startAndEdit(*job):
        process = RunInProcess(*job)
        Path("mine/near/size.py").write_text("SIZE = 2\n")
        return process

    monkeypatch.setattr(local, "RunProcess", startAndEdit)
    assert sweep.main([writeStudy(SHORT, seeds=[0, 1])]) == 1
    assert table().status.tolist() == ["done", "failed"]
    assert table().error[1].startswith("size.py changed while the sweep ran")


def test_aRunOfAnotherConditionInARunsPlaceIsNoSeedOfTheStudy():
    assert sweep.main([writeStudy(SHORT, seeds=[0, 1])]) == 0
    assert train(RUN, "rate=0.5", "--fresh") == 0
    assert table().status.tolist() == ["failed", "done"]
    assert "rate: 0.5 there, 0.01 in the study" in table().error[0]


@pytest.mark.parametrize("end", ["stop 40", "crash 40"])
def test_aFinishedResultOutlastsALongerRunThatIsStopped(end, monkeypatch):
    study = writeStudy(SHORT, crossPlay=True)
    assert sweep.main([study]) == 0
    result, finished = resultIn(RUN), (OUT / "results.csv").read_bytes()
    with monkeypatch.context() as patch:
        patch.setenv("TINY_END", end)
        assert sweep.main([study, "maxEpisode=30"]) in (1, 130)
    assert int(metricsOf(RUN / "extension")[-1]["episode"]) > 4
    assert sweep.main([study]) == 0
    assert (resultIn(RUN), (OUT / "results.csv").read_bytes()) == (result, finished)
    assert not (OUT / "outdated").exists()
    assert [sweep.main([study, "maxEpisode=30"]), train("whole", "maxEpisode=30")] == [0, 0]
    assert resultIn(RUN)["policies.npz"] == resultIn(Path("whole"))["policies.npz"]
    assert metricsOf(RUN) == metricsOf(Path("whole"))
    assert not (RUN / "extension").exists()


def test_aCrossPlayAndAReportGoAsideWhenTheRunsTrainOn():
    study = writeStudy(SHORT, seeds=[0, 1])
    assert [sweep.main([study]), crossPlay(), cli.main(["report", str(OUT)])] == [0, 0, 0]
    made = {name: (OUT / name).read_bytes() for name in ("crossPlay.csv", "pool.json", "report.html")}
    assert (OUT / "report-figures/crossPlay.png").exists()
    assert [sweep.main([study, "maxEpisode=8"]), cli.main(["report", str(OUT)])] == [0, 0]
    assert not (OUT / "report-figures/crossPlay.png").exists()
    assert "pool.watchersReturn" not in table()
    assert {name: (OUT / "outdated/1" / name).read_bytes() for name in made} == made


def test_policiesThatWerePutInByHandOutdateTheCrossPlayAndLeavingThemOutDoesNot():
    assert [sweep.main([writeStudy(SHORT, seeds=[0, 1])]), crossPlay()] == [0, 0]
    (RUN / "policies.npz").unlink()
    assert readCrossPlay(OUT).rowSides == ["seed=0", "seed=1"]
    shutil.copy(OUT / "runs/seed=1/policies.npz", RUN)
    with pytest.raises(BadInput, match="run crossPlay again"):
        readCrossPlay(OUT)
    assert "pool.watchersReturn" not in loadResults(OUT)


def test_crossPlayReplacesASweepsFilesTogetherWithItsPoolAndNoOtherRunsMay(capsys):
    study = writeStudy(SHORT, seeds=[0, 1], crossPlay=True)
    assert sweep.main([study]) == 0
    swept, before = table()["pool.watchersReturn"], contentsOf(OUT)
    assert sweep.main([study]) == 0
    assert cli.main(["crossPlay", str(RUN), "--script", "mine/tiny.py", "--out", str(OUT)]) == 2
    assert contentsOf(OUT) == before
    assert crossPlay("--sides", "watchers", "walkers") == 0
    pairings = pandas.read_csv(OUT / "crossPlay.csv").query("watchers != walkers")
    np.testing.assert_allclose(table()["pool.watchersReturn"], pairings.groupby("watchers").watchersReturn.mean())
    assert not np.allclose(table()["pool.watchersReturn"], swept)
    assert sweep.main([study]) == 0  # the study asks for other sides
    assert table()["pool.watchersReturn"].equals(swept)


def test_aCrossPlayThatIsCutAnywhereIsNoticedAndPlayedAgain(capsys):
    assert sweep.main([study := writeStudy(SHORT, seeds=[0, 1], crossPlay=True)]) == 0
    whole = (path := OUT / "crossPlay.csv").read_bytes()
    for size in (0, whole.index(b"seed=1") + 3, whole.index(b"\nseed=1") + 1, len(whole) - 9):
        path.write_bytes(whole[:size])
        with pytest.raises(BadInput, match="run crossPlay again"):
            readCrossPlay(OUT)
    assert (sweep.main([study]), path.read_bytes()) == (0, whole)
    assert "is played again" in capsys.readouterr().err
    path.unlink()
    assert (sweep.main([study]), path.read_bytes()) == (0, whole)


@pytest.mark.parametrize("name", ["summary.json", "policies.npz", "condition.json"])
def test_aDamagedRunIsNamedWithARemedyAndTheOthersGoOn(name, capsys):
    assert sweep.main([writeStudy(SHORT)]) == 0
    whole = resultIn(RUN)
    (RUN / name).write_bytes(whole[name][:50] * (name != "summary.json"))
    assert sweep.main([study := writeStudy(SHORT, seeds=[0, 1])]) == 1
    assert f"{RUN / name} is damaged" in (err := capsys.readouterr().err)
    assert "Put back a copy" in err
    assert table().status.tolist() == ["failed", "done"]
    shutil.rmtree(RUN) if name == "condition.json" else (RUN / "summary.json").unlink()
    assert sweep.main([study]) == 0
    assert resultIn(RUN)["policies.npz"] == whole["policies.npz"]


def test_aDamagedListOfRunsIsMadeAgain(capsys):
    assert sweep.main([study := writeStudy(SHORT)]) == 0
    (OUT / "study.json").write_text("")
    assert sweep.main([study]) == 2
    assert "Delete it and repeat the sweep" in capsys.readouterr().err
    (OUT / "study.json").unlink()
    assert sweep.main([study]) == 0
    assert "1 done, 0 to train" in capsys.readouterr().err


def test_aTableThatIsOpenInASpreadsheetStopsNoTraining(monkeypatch, capsys):
    study, replace = writeStudy(SHORT, seeds=[0, 1]), Path.replace

    def asOnWindows(source, target):
        if Path(target).name == "results.csv":
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", asOnWindows)
        assert sweep.main([study]) == 1
    assert "If a spreadsheet has it open" in capsys.readouterr().err.splitlines()[-1]
    assert loadResults(OUT).status.tolist() == ["done", "done"]
    assert sweep.main([study]) == 0
    assert table().status.tolist() == ["done", "done"]


def hasReplay():
    return [any(run.glob("checkpoint/replay*")) for run in sorted(OUT.glob("runs/*"))]


@pytest.mark.parametrize(
    ("each", "free", "words", "reason"),
    [
        (5e9, 1e12, [], None),
        (6e9, 1e12, [], "12.0 GB, more than 10 GB"),
        (1e9, 7e9, [], "2.0 GB, more than 25% of the free disk"),
        (6e9, 7e9, ["keepReplay=true"], None),
    ],
)
def test_replaysAreKeptWhileThoseOfAllShardsFitOrTheStudyAsks(each, free, words, reason, monkeypatch, capsys):
    monkeypatch.setattr(RunCondition, "replayBytes", lambda condition, world: each)
    monkeypatch.setattr(replays.shutil, "disk_usage", lambda path: SimpleNamespace(free=free))
    assert sweep.main([writeStudy(SHORT, seeds=[0, 1]), *words, "--shard", "1/2"]) == 0
    said = [line for line in capsys.readouterr().err.splitlines() if "replays" in line]
    assert (hasReplay(), [reason in line for line in said]) == (([False], [True]) if reason else ([True], []))


def test_dropReplaySparesResultsAndRunsThatAreUnfinishedOrLive(monkeypatch, capsys):
    study = writeStudy(SHORT, seeds=[0, 1])
    assert [sweep.main([study]), crossPlay()] == [0, 0]
    monkeypatch.setenv("TINY_END", "stop 8")
    assert train(OUT / "runs/stopped", "maxEpisode=30") == 130
    result = resultIn(RUN)
    assert cli.main(["dropReplay", str(OUT), "gate"]) == 2
    with locked(OUT / "runs/seed=1/.lock"):
        assert cli.main(["dropReplay", str(OUT), str(RUN)]) == 1
    assert "MB in 1 run\n" in capsys.readouterr().out
    assert (hasReplay(), resultIn(RUN)) == ([False, True, True], result)
    assert readCrossPlay(OUT)
    assert sweep.main([study, "maxEpisode=8"]) == 0
    assert table().exact.tolist() == [False, True]


def test_aStudysNewSeedsKeepTheDefaultsThatItBeganUnder(capsys):
    assert sweep.main([writeStudy(SHORT)]) == 0
    script = Path("mine/tiny.py")
    script.write_text(script.read_text().replace("rate: float = 0.01", "rate: float = 0.25"))
    for seeds in ([0, 1], [1, 2]):
        assert sweep.main([writeStudy(SHORT, seeds=seeds), "--continue"]) == 0
    assert [readJson(path)["settings"]["rate"] for path in OUT.glob("runs/*/condition.json")] == [0.01] * 3
    assert "keeps the defaults that it began under: rate=0.01" in capsys.readouterr().err
    assert [sweep.main(["mine/study.json", *flags]) for flags in (["--fresh"], [])] == [0, 0]
    assert readJson(OUT / "runs/seed=1/condition.json")["settings"]["rate"] == 0.25


def test_aStudyOfRelease010OpensReportsAndIsExtended(capsys):
    shutil.copytree(ROOT / "tests/fixtures/study-1", OUT)
    stored, study = table(), str(OUT / "study.toml")
    assert len(stored) == len(readCrossPlay(OUT).againstPool()) == 4
    assert [cli.main(["report", str(OUT)]), sweep.main([study, "--out", str(OUT)])] == [0, 0]
    assert (OUT / "report-figures/crossPlay.png").exists()
    kept = stored.drop(columns="pool.touches")  # tests/src/test_study.py has what becomes of that
    pandas.testing.assert_frame_equal(table()[kept.columns], kept)
    assert not (OUT / "outdated").exists()
    assert sweep.main([study, "maxEpisode=12", "--shard", "1/4", "--out", str(OUT)]) == 0
    assert table().status.tolist() == ["done", "pending", "pending", "pending"]
    assert (table().episodes[0], "pool.touches" in table()) == (12, False)
    assert (OUT / "outdated/1/crossPlay.csv").exists()


def test_aCrossPlayOfRelease010ThatIsNotItsPoolsIsNotShown():
    shutil.copytree(ROOT / "tests/fixtures/study-1", OUT)
    pandas.read_csv(OUT / "crossPlay.csv").assign(touches=7).to_csv(OUT / "crossPlay.csv", index=False)
    with pytest.raises(BadInput, match="run crossPlay again"):
        readCrossPlay(OUT)
    assert "pool.touches" not in loadResults(OUT)  # without its table, a run's own partner cannot be taken out


class Witness:
    """Knows every result that was ever finished, and what one unbroken run of its settings gives."""

    def __init__(self):
        self.finished, self.reported, self.unbroken = set(), {}, {}

    def checkWhole(self, folder):
        settings, summary = readJson(folder / "condition.json")["settings"], readJson(folder / "summary.json")
        key = (settings["seed"], settings["rate"], summary["episodes"])
        if key not in self.unbroken:
            self.unbroken[key] = Path(f"unbroken/{len(self.unbroken)}")
            assert train(self.unbroken[key], *map("{}={}".format, ("seed", "rate", "maxEpisode"), key)) == 0
        ours, theirs = resultIn(folder), resultIn(self.unbroken[key])
        assert all(ours[name] == theirs[name] for name in ("policies.npz", "trajectories.npz"))
        assert metricsOf(folder) == metricsOf(self.unbroken[key])
        assert summary["evaluation"] == json.loads(theirs["summary.json"])["evaluation"]
        assert settings["maxEpisode"] == summary["episodes"]
        return key

    def look(self):
        stored = {path.parent.name: self.checkWhole(path.parent) for path in OUT.glob("runs/*/summary.json")}
        for seed, rate, episodes in self.finished:
            assert any(key[:2] == (seed, rate) and key[2] >= episodes for key in stored.values())
        self.finished |= set(stored.values())
        done = table().query("status == 'done'").set_index("run").rename(lambda name: Path(name).name)
        assert len({stored[name][1] for name in done.index}) <= 1
        for name, row in done.iterrows():
            assert (row.seed, row.episodes) == stored[name][::2]
            assert row["learned.watchersReturn"] == pytest.approx(self.earned(name, name), abs=1e-5)
        self.lookAtCrossPlay(done)
        if (OUT / "report.html").exists():
            assert self.reported.items() <= stored.items()
            assert set(done.index) <= self.reported.keys()
        return {name: stored[name] for name in done.index}

    def lookAtCrossPlay(self, done):
        if not (OUT / "crossPlay.csv").exists():
            assert not {"pool.json", "crossPlay.png"} & {path.name for path in OUT.iterdir()}
            assert not (OUT / "report-figures/crossPlay.png").exists()
            assert "pool.watchersReturn" not in done
            return
        pairings = pandas.read_csv(OUT / "crossPlay.csv")
        earned = list(itertools.starmap(self.earned, pairings[["walkers", "watchers"]].to_numpy()))
        np.testing.assert_allclose(pairings.watchersReturn, earned, atol=1e-5)
        means = pairings.query("walkers != watchers").groupby("walkers").watchersReturn.mean()
        for name, row in done.iterrows():
            assert row["pool.watchersReturn"] == pytest.approx(means.get(name, np.nan), nan_ok=True)

    @staticmethod
    def earned(walkers, watchers):
        biases = [loadPolicies(OUT / "runs" / name)[at].parameters[1][0] for at, name in enumerate([walkers, watchers])]
        return 2 * float(np.tanh(biases) @ [1, 10])


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 6))])
def test_whateverIsDoneToAStudyNoResultIsLostAndNoneIsShownStale(seed, monkeypatch):
    rng, witness, length, rate = random.Random(seed), Witness(), 4, 0.01
    assert sweep.main([writeStudy(SHORT, seeds=[0, 1])]) == 0
    done = witness.look()
    for _ in range(24):
        length += rng.choice([0, 0, 4])
        words = [f"maxEpisode={rng.choice([4, length, length, length])}", f"rate={rate}"]
        if rng.random() < 0.15:
            words[1:] = ["rate=0.5" if rate == 0.01 else "rate=0.01", *["--fresh"] * rng.randrange(2)]
        number, end = rng.randrange(3), rng.choice(["", "", "", f"stop {2 * length - 6}", f"crash {2 * length - 2}"])
        monkeypatch.setenv("TINY_END", end)
        match action := rng.choice(["sweep", "sweep", "shard", "train", "evaluate", "crossPlay", "report"]):
            case "sweep" | "shard":
                study = writeStudy(SHORT, seeds=rng.choice([[0, 1], [0, 1], [0, 1, 2], [1, 2]]), crossPlay=number == 0)
                sweep.main([study, *words, *["--shard", f"{number + 1}/3"] * (action == "shard")])
                rate = readJson(OUT / "study.json")["settings"]["rate"]
            case "train":
                try:
                    train(OUT / f"runs/seed={number}", f"seed={number}", *words)
                except ZeroDivisionError:
                    assert end.startswith("crash")
            case "evaluate":
                out = OUT / "runs" / (name := rng.choice(sorted(done) or ["seed=1"])) / "policies.npz"
                flags = ["evaluate", str(OUT / "runs" / name), "--script", "mine/tiny.py"]
                assert cli.main([*flags, "--out", str(out)]) == 2
                assert not done or cli.main([*flags, "--rows", "rows.csv"]) == 0
            case "crossPlay":
                assert crossPlay() == (0 if done else 2)
                assert not done or readCrossPlay(OUT).rowSides == list(done)
            case "report":
                assert cli.main(["report", str(OUT)]) == 0
                witness.reported = done
        monkeypatch.setenv("TINY_END", "")
        done = witness.look()
