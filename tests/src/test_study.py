"""Study files, the table of results, and folders sent as bytes."""

import csv
import shutil

import pandas
import pytest
from support import ROOT

from rlcompose.errors import BadInput, DamagedFile
from rlcompose.storage.files import writeJson, writeText
from rlcompose.study import parcels
from rlcompose.study.derived import readCrossPlay
from rlcompose.study.folder import readStudy
from rlcompose.study.parcels import Arrivals, Changes, pack
from rlcompose.study.plan import Study, nameRun
from rlcompose.study.results import loadResults, refresh


def storeStudy(folder, values, maxEpisode=10):
    runs = [
        {"name": f"runs/{index}", "seed": 0, "factors": {"key": value}, "maxEpisode": maxEpisode}
        for index, value in enumerate(values)
    ]
    writeJson(folder / "study.json", "study", {"script": "mine.py", "factors": ["key"], "seeds": [0], "runs": runs})


def storeSummary(folder, index, **more):
    totals = {"episodes": 10, "steps": 250, "seconds": 2.0, "stepsPerSecond": 125.0}
    evaluation = {"learned": {"touches": index + 0.5, "undefined": None}}
    writeJson(folder / f"runs/{index}/summary.json", "summary", totals | more | {"evaluation": evaluation})


def test_theBaseIsMergedInOrderFromBesideTheStudyAndFromShippedFiles(tmp_path):
    writeText(tmp_path / "shipped/known.toml", "a = 1\nb = 1\nc = 1\nd = 1")
    writeText(tmp_path / "mine/near.json", '{"b": 2, "c": 2, "d": 2}')
    writeText(tmp_path / "mine/study.toml", 'script = "x"\nbase = ["known", "near.json", {c = 3, d = 3}]')
    study = Study.read(tmp_path / "mine/study.toml")
    settings = study.sharedSettings(tmp_path / "mine", tmp_path / "shipped", {"d": 4})
    assert settings.pop("suggested") == dict.fromkeys("abcd", 1)
    assert settings == {"a": 1, "b": 2, "c": 3, "d": 4, "pictures": False, "threads": 1}


def test_aStudyMayAskForPictures(tmp_path):
    assert Study(script="x", base={"pictures": True}).sharedSettings(tmp_path, tmp_path, {})["pictures"]


@pytest.mark.parametrize("base", ["absent.json", 3, [[]]])
def test_aBaseThatIsNoConditionIsRefused(base, tmp_path):
    with pytest.raises(BadInput, match="base: .* is neither"):
        Study(script="x", base=base).sharedSettings(tmp_path, tmp_path, {})


def test_namesAreReadableAndIgnoreTheOrderOfTheGrid():
    assert nameRun({"width": [64, 64], "cost": 0.02, "index": 1e4}, 3) == "cost=0.02_index=10000_width=64-64_seed=3"


def test_awkwardValuesGetSafeAndDistinctNames():
    values = ["../a", "..\\a", "狼", "羊", "x" * 300, "x" * 301, ["a", "b"], ["a-b"], [], {"N": 4}, None]
    names = {nameRun({"key": value}, 0) for value in values}
    assert len(names) == len(values)
    assert all(name.isascii() and len(name) < 150 and not {*name} & {*"/\\:"} for name in names)


def test_theTableHasARowForEachRunWhateverBecameOfIt(tmp_path):
    storeStudy(tmp_path, [[64, 64], None, 3, "@text"])
    writeText(tmp_path / "logs/0.error", "it broke\n")
    storeSummary(tmp_path, 1)
    writeText(tmp_path / "runs/3/summary.json", "{")
    table = loadResults(tmp_path)
    assert " ".join(table[table.columns[3:]]) == (
        "status error episodes steps seconds stepsPerSecond updates exact learned.touches learned.undefined"
    )
    assert table.key.tolist() == ["[64,64]", None, 3, "@text"]
    assert table.status.tolist() == ["failed", "done", "pending", "failed"]
    assert table.error[0] == "it broke"
    assert table["learned.touches"].fillna(-1).tolist() == [-1, 1.5, -1, -1]


def test_textStaysTextInASpreadsheetAndNumbersStayNumbers(tmp_path):
    storeStudy(tmp_path, ["=1+1", -1, 'a,"b"\rc', "狼"])
    refresh(tmp_path)
    with (tmp_path / "results.csv").open(encoding="utf-8", newline="") as file:
        assert [row["key"] for row in csv.DictReader(file)] == ["'=1+1", "-1", 'a,"b"\rc', "狼"]


def test_booleansAreSpeltAsRReadsThemAndPandasStillDoes(tmp_path):
    storeStudy(tmp_path, [False, True])
    refresh(tmp_path)
    assert pandas.read_csv(tmp_path / "results.csv", dtype=str).key.tolist() == ["FALSE", "TRUE"]
    assert pandas.read_csv(tmp_path / "results.csv").key.equals(loadResults(tmp_path).key)


def test_theTableShowsWhichRunsWereExactAndMadeUpdates(tmp_path):
    storeStudy(tmp_path, [1, 2, 3])
    for index, soundness in enumerate([{"exact": True, "updates": 0}, {"exact": False, "updates": 9}, {}]):
        storeSummary(tmp_path, index, **soundness)
    refresh(tmp_path)
    table = pandas.read_csv(tmp_path / "results.csv", dtype=str, na_filter=False)
    assert (table.exact.tolist(), table.updates.tolist()) == (["TRUE", "FALSE", ""], ["0", "9", ""])
    assert loadResults(tmp_path).exact.tolist() == [True, False, None]


def test_aRunShorterThanTheStudyAsksIsPending(tmp_path):
    storeStudy(tmp_path, [1], maxEpisode=11)
    storeSummary(tmp_path, 0)
    assert loadResults(tmp_path).status.tolist() == ["pending"]


@pytest.mark.parametrize(
    ("steps", "isCurrent"),
    [([250, 250], True), ([250], False), ([250, 250, 250], False), ([250, 100], False), (None, False)],
)
def test_poolColumnsAppearOnlyForThePoolOfTheCurrentRuns(steps, isCurrent, tmp_path):
    storeStudy(tmp_path, [1, 2])
    storeSummary(tmp_path, 0)
    storeSummary(tmp_path, 1)
    stamp = {"steps": dict(enumerate(steps))} if steps else {}
    writeJson(tmp_path / "pool.json", "pool", {"runs": {"0": {"skill": 7}, "1": {"skill": 2}}, **stamp})
    writeText(tmp_path / "crossPlay.csv", "us,them,skill\n0,0,9\n0,1,5\n1,0,1\n1,1,3\n")
    assert list(loadResults(tmp_path).get("pool.skill", [])) == [5, 1] * isCurrent


@pytest.mark.parametrize("study", ["study-1", "parts-1/lone"])
def test_anEarlierReleasesPoolLosesEachRunsOwnPartnerAndItsCutTableIsNoticed(study, tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures" / study, tmp_path / "study")
    played = pandas.read_csv(path := folder / "crossPlay.csv").query("wolves != sheep")
    learned = played[~(played.wolves + played.sheep).str.contains("scripted")]
    conditions = learned.sheep.str.partition("_")[0].rename("condition")  # each weighs the same
    expected = learned.groupby(["wolves", conditions]).touches.mean().groupby("wolves").mean().tolist()
    assert loadResults(folder)["pool.touches"].tolist() == pytest.approx(expected)
    whole = path.read_bytes()
    for size in (len(whole) // 3, whole.rindex(b"randomWolves"), len(whole) - 3):
        path.write_bytes(whole[:size])
        with pytest.raises(BadInput, match="run crossPlay again"):
            readCrossPlay(folder)


@pytest.mark.parametrize(("kept", "expected"), [({}, [8, 0.25]), ({"bestEpisode": 4}, [4, 3])])
def test_validationHasColumnsOfItsOwnFromTheEpisodeThatWasKept(kept, expected, tmp_path):
    storeStudy(tmp_path, [1, 2])
    storeSummary(tmp_path, 0, **kept), storeSummary(tmp_path, 1)
    writeText(tmp_path / "runs/0/metrics.csv", "episode,a.loss,learned.touches\n2,1,\n4,1,3\n8,1,0.25\n10,1,\n")
    table = loadResults(tmp_path)
    assert list(table.filter(like="validation")) == ["validationEpisode", "validation.learned.touches"]
    assert table.filter(like="validation").fillna(-1).to_numpy().tolist() == [expected, [-1, -1]]
    assert table["learned.touches"].tolist() == [0.5, 1.5]


@pytest.mark.parametrize("runs", [None, [], [{}], [{"name": "../other", "seed": 0, "factors": {}}]])
def test_aDamagedStudyIsRefused(runs, tmp_path):
    writeJson(tmp_path / "study.json", "study", {"script": "x", "factors": [], "seeds": [0], "runs": runs})
    with pytest.raises(DamagedFile):
        readStudy(tmp_path)


def deliver(folder, files, gone):
    arrivals = Arrivals(folder)
    for parcel in pack(files):
        arrivals.add(parcel)
    arrivals.apply(gone)


def test_filesOfAnySizeTravelInParcelsOfBoundedSize(tmp_path, monkeypatch):
    monkeypatch.setattr(parcels, "PARCEL_BYTES", 10)
    contents = {str(size): bytes(range(size)) for size in (0, 3, 7, 10, 45, 20, 1)}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    files = {name: tmp_path / name for name in contents}
    assert [sum(map(len, parcel.values())) for parcel in pack(files)] == [10] * 8 + [6]
    deliver(tmp_path / "copy", files, [])
    assert {path.name: path.read_bytes() for path in tmp_path.glob("copy/*")} == contents


def test_aCopyFollowsAFolderByItsChangesAloneAndHasNoLocks(tmp_path):
    there, here = tmp_path / "there", tmp_path / "here"
    changes = Changes(there, tmp_path / "outgoing")
    for name in ("checkpoint/state.npz", "checkpoint/rows-0", "extension/metrics.csv", ".lock"):
        writeText(there / name, name)
    deliver(here, *changes())
    (there / "extension/metrics.csv").rename(there / "metrics.csv")
    writeText(there / "checkpoint/state.npz", "newer")
    files, gone = changes()
    assert (files.keys(), gone) == ({"metrics.csv", "checkpoint/state.npz"}, ["extension/metrics.csv"])
    deliver(here, files, gone)
    assert sorted(path.name for path in here.rglob("*")) == ["checkpoint", "metrics.csv", "rows-0", "state.npz"]
    assert (here / "checkpoint/state.npz").read_text() == "newer"
    assert (changes(), sorted(tmp_path.iterdir())) == (({}, []), [here, there])


def test_aCheckpointThatIsSavedWhileItIsReadArrivesWhole(tmp_path, monkeypatch):
    changes = Changes(run := tmp_path / "run", tmp_path / "outgoing")
    writeText(run / "state.npz", "rows-0")
    writeText(run / "rows-0", "")

    def copyAfterASave(*paths):
        monkeypatch.undo()
        writeText(run / "state.npz", "rows-1")
        (run / "rows-0").rename(run / "rows-1")
        shutil.copyfile(*paths)

    monkeypatch.setattr(shutil, "copyfile", copyAfterASave)
    files, gone = changes()
    assert (list(pack(files)), gone) == ([{"state.npz": b"rows-1", "rows-1": b""}], [])


@pytest.mark.parametrize("name", ["../stray", "a/../../stray", "..\\stray", "C:stray", "{scratch}/stray"])
def test_aNameThatLeavesTheFolderIsRefused(name, tmp_path):
    writeText(tmp_path / "run/kept", "")
    arrivals = Arrivals(tmp_path / "run")
    for take in (arrivals.add, arrivals.apply):
        with pytest.raises(DamagedFile, match="outside"):
            take({name.format(scratch=tmp_path): b""})
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["kept", "run"]
