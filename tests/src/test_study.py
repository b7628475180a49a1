"""Study files, the table of results, and folders sent as bytes."""

import csv
import io
import zipfile

import pandas
import pytest

from rlcompose.errors import BadInput, DamagedFile
from rlcompose.storage.files import writeJson, writeText
from rlcompose.study.parcels import pack, unpack
from rlcompose.study.plan import Study, nameRun
from rlcompose.study.process import Job
from rlcompose.study.remote import Errand
from rlcompose.study.results import loadResults, readStudy, writeResults


def storeStudy(folder, values, maxEpisode=10):
    runs = [
        {"name": f"runs/{index}", "seed": 0, "factors": {"key": value}, "maxEpisode": maxEpisode}
        for index, value in enumerate(values)
    ]
    writeJson(folder / "study.json", "study", {"script": "mine.py", "factors": ["key"], "seeds": [0], "runs": runs})


def storeSummary(folder, index):
    totals = {"episodes": 10, "steps": 250, "seconds": 2.0, "stepsPerSecond": 125.0}
    evaluation = {"learned": {"touches": index + 0.5, "undefined": None}}
    writeJson(folder / f"runs/{index}/summary.json", "summary", totals | {"evaluation": evaluation})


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
    assert " ".join(table) == (
        "run key seed status error episodes steps seconds stepsPerSecond learned.touches learned.undefined"
    )
    assert table.key.tolist() == ["[64,64]", None, 3, "@text"]
    assert table.status.tolist() == ["failed", "done", "pending", "failed"]
    assert table.error[0] == "it broke"
    assert table["learned.touches"].fillna(-1).tolist() == [-1, 1.5, -1, -1]


def test_textStaysTextInASpreadsheetAndNumbersStayNumbers(tmp_path):
    storeStudy(tmp_path, ["=1+1", -1, 'a,"b"\rc', "狼"])
    writeResults(tmp_path)
    with (tmp_path / "results.csv").open(encoding="utf-8", newline="") as file:
        assert [row["key"] for row in csv.DictReader(file)] == ["'=1+1", "-1", 'a,"b"\rc', "狼"]


def test_booleansAreSpeltAsRReadsThemAndPandasStillDoes(tmp_path):
    storeStudy(tmp_path, [False, True])
    writeResults(tmp_path)
    assert pandas.read_csv(tmp_path / "results.csv", dtype=str).key.tolist() == ["FALSE", "TRUE"]
    assert pandas.read_csv(tmp_path / "results.csv").key.equals(loadResults(tmp_path).key)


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


def test_anUnpackedFolderReplacesTheOldOneAndHasNoLocks(tmp_path):
    for name in ("there/checkpoint/state.npz", "there/.lock", "here/summary.json"):
        writeText(tmp_path / name, name)
    unpack(pack(tmp_path / "there"), tmp_path / "here")
    assert sorted(path.name for path in (tmp_path / "here").rglob("*")) == ["checkpoint", "state.npz"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["here", "there"]


@pytest.mark.parametrize("name", ["../stray", "a/../../stray", "..\\stray", "C:stray", "{scratch}/stray"])
def test_aNameThatLeavesTheFolderIsRefused(name, tmp_path):
    writeText(tmp_path / "run/kept", "")
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(name.format(scratch=tmp_path), "")
    with pytest.raises(DamagedFile, match="outside"):
        unpack(data.getvalue(), tmp_path / "run")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["kept", "run"]


def test_a_job_takes_its_input_files_and_folders_to_a_worker(tmp_path):
    for name in ("graphs/a.txt", "graphs/deep/b.txt", "graphs/.hidden", "start.npz"):
        writeText(tmp_path / name, name)
    settings = {"graphs": str(tmp_path / "graphs"), "startFrom": str(tmp_path / "start.npz")}
    errand = Errand.of(
        Job("", "trainGraphDQN", settings, [], tmp_path / "run", tmp_path / "log", 1, 0, [*settings]), ""
    )
    there = {key: tmp_path / "worker" / path for key, path in errand._settleIn(tmp_path / "worker").settings.items()}
    assert sorted(path.read_text() for path in there["graphs"].rglob("*.txt")) == ["graphs/a.txt", "graphs/deep/b.txt"]
    assert there["startFrom"].read_text() == "start.npz"
    assert len(errand.files) == 3
