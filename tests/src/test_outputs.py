import os
from pathlib import Path

import pytest

from rlcompose.errors import BadInput
from rlcompose.storage.files import writeJson, writeText
from rlcompose.storage.outputs import checkOutputs


@pytest.fixture(autouse=True)
def _study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    content = {"experiment": "x", "ownScript": False, "settings": {"trips": "trips.csv"}}
    writeJson("s/runs/a/condition.json", "condition", content)
    writeJson("s/study.json", "study", {})
    writeText("study.json", '{"script": "trainMADDPG"}')
    files = {"s/runs/a/metrics.csv": "", "trips.csv": "edited", "data/a.txt": "", "old.csv": "1"}
    for name, text in (files | {"s/runs/a/inputs/trips.csv": "as it was", "moved.csv": "as it was"}).items():
        writeText(name, text)
    Path("door").symlink_to("s/runs/a")
    Path("link.csv").symlink_to("s/runs/a/metrics.csv")
    Path("circle").symlink_to("circle")
    os.link("data/a.txt", "hard.txt")


@pytest.mark.parametrize(
    "path",
    [
        "s/runs/a/policies.npz",
        "s/runs/a/Metrics.CSV",
        "s/runs/a/snapshots/new.npz",
        "door/metrics.csv",
        "door/../../results.csv",
        "s/none/../crossPlay.png",
        "link.csv",
    ],
)
def test_no_spelling_reaches_the_own_files_of_any_run_or_study(path):
    with pytest.raises(BadInput, match="would overwrite the .* of the (run|study) in"):
        checkOutputs(path)


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("data/../data/a.txt", "data/a.txt"),
        ("hard.txt", "data/a.txt"),
        ("data/new.csv", "data"),
        ("trips.csv", "door"),
        ("trips.csv", "s"),
        ("moved.csv", "s/runs/a"),
    ],
)
def test_inputs_and_the_files_that_a_run_was_made_from_are_spared(path, source):
    checkOutputs(path)
    with pytest.raises(BadInput, match="the input"):
        checkOutputs(path, inputs=[None, source])


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["data"], "is a folder"),
        (["a.csv", "data/../A.csv"], "named for two outputs"),
        (["circle/a.csv"], "cannot write circle"),
        (["old.csv/deep/a.csv"], "cannot write in old.csv"),
        (["n" * 5000], "cannot write nnn"),
    ],
)
def test_what_cannot_be_written_is_refused(paths, cause):
    with pytest.raises(BadInput, match=cause):
        checkOutputs(*paths)


def test_other_names_are_free_also_within_a_run():
    free = ["door/steps.csv", "door/demo.gif", "s/report.html", "results.csv", "old.csv", "new/deep/a.csv", None]
    assert checkOutputs(*free, inputs=["s", "door", "data", "missing"]) is None
