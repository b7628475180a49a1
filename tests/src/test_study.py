"""Study files, the table of results, and folders sent as bytes."""

import csv
from pathlib import Path

import pandas
import pytest

from rlcompose.errors import BadInput, DamagedFile
from rlcompose.storage.files import writeJson, writeText
from rlcompose.study.folder import readStudy
from rlcompose.study.parcels import Changes, applyChanges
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
    writeJson(tmp_path / "pool.json", "pool", {"runs": {name: {"skill": 7} for name in "01"}, **stamp})
    assert ("pool.skill" in loadResults(tmp_path)) == isCurrent


@pytest.mark.parametrize("runs", [None, [], [{}], [{"name": "../other", "seed": 0, "factors": {}}]])
def test_aDamagedStudyIsRefused(runs, tmp_path):
    writeJson(tmp_path / "study.json", "study", {"script": "x", "factors": [], "seeds": [0], "runs": runs})
    with pytest.raises(DamagedFile):
        readStudy(tmp_path)


def test_aCopyFollowsAFolderByItsChangesAloneAndHasNoLocks(tmp_path):
    there, here = tmp_path / "there", tmp_path / "here"
    for name in ("checkpoint/state.npz", "checkpoint/rows-0", "extension/metrics.csv", ".lock"):
        writeText(there / name, name)
    changes = Changes(there, isKnown=False)
    applyChanges(here, *changes())
    (there / "extension/metrics.csv").rename(there / "metrics.csv")
    writeText(there / "checkpoint/state.npz", "newer")
    files, gone = changes()
    assert (files.keys(), gone) == ({"metrics.csv", "checkpoint/state.npz"}, ["extension/metrics.csv"])
    applyChanges(here, files, gone)
    assert sorted(path.name for path in here.rglob("*")) == ["checkpoint", "metrics.csv", "rows-0", "state.npz"]
    assert (here / "checkpoint/state.npz").read_text() == "newer"
    assert (changes(), sorted(tmp_path.iterdir())) == (({}, []), [here, there])


def test_aCheckpointThatIsSavedWhileItIsReadArrivesWhole(tmp_path, monkeypatch):
    writeText(tmp_path / "state.npz", "rows-0")
    writeText(tmp_path / "rows-0", "")

    def readAfterASave(path):
        monkeypatch.undo()
        writeText(tmp_path / "state.npz", "rows-1")
        (tmp_path / "rows-0").rename(tmp_path / "rows-1")
        return path.read_bytes()

    monkeypatch.setattr(Path, "read_bytes", readAfterASave)
    assert Changes(tmp_path, isKnown=False)() == ({"state.npz": b"rows-1", "rows-1": b""}, [])


@pytest.mark.parametrize("name", ["../stray", "a/../../stray", "..\\stray", "C:stray", "{scratch}/stray"])
def test_aNameThatLeavesTheFolderIsRefused(name, tmp_path):
    writeText(tmp_path / "run/kept", "")
    for files, gone in (({name.format(scratch=tmp_path): b""}, []), ({}, [name.format(scratch=tmp_path)])):
        with pytest.raises(DamagedFile, match="outside"):
            applyChanges(tmp_path / "run", files, gone)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["kept", "run"]
