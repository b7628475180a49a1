"""What makes a folder's run this very run. No learner takes part: a result is stored by hand."""

import json
import re
import runpy
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import pytest
from support import ROOT, contentsOf

from rlcompose.conditions import INPUT_FILE, SPLIT_DATA, Formerly, Needs, RunCondition
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.exec import cli
from rlcompose.exec.experiment import Experiment, loadExperiment
from rlcompose.exec.experiment.stored import openRun
from rlcompose.exec.trainMADDPG import experiment as chase
from rlcompose.process.pieces import holdsLibraries
from rlcompose.run import Run
from rlcompose.run.fingerprint import Fingerprints
from rlcompose.run.imports import ownModules
from rlcompose.run.stored import keptDefaults, readCondition
from rlcompose.storage.files import writeArchive, writeJson, writeText


def listIncludes(path):
    named = [path.parent / name for name in re.findall(r"include (\S+)", path.read_text())]
    return [file for each in named for file in (each, *listIncludes(each))]


class Keys(RunCondition):
    maxEpisode: int = 1
    table: Annotated[str | None, INPUT_FILE] = None
    data: Annotated[str | None, INPUT_FILE, SPLIT_DATA] = None
    model: Annotated[str | None, INPUT_FILE, Needs(listIncludes)] = None
    env: str | None = None
    pay: float = 1


class LaterKeys(Keys):
    pay: Annotated[float, Formerly(1)] = 2
    numWorlds: Annotated[int, Formerly(100)] = 7
    scale: Annotated[bool, Formerly(False)] = True


def buildWorld(condition, generators):
    return chase.buildWorld(chase.Condition(numWolves=1, maxTimeStep=2), generators)


def train(condition, world, run):
    writeArchive(run.folder / "policies.npz", "policies", {"agents": []})
    writeJson(run.folder / "summary.json", "summary", {"episodes": condition.maxEpisode, "steps": 1, "evaluation": {}})


experiment, later = Experiment(__file__, Keys, buildWorld, train), Experiment(__file__, LaterKeys, buildWorld, train)


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry and holdsLibraries(Path(entry))])
    monkeypatch.setattr(Run, "__init__", lambda run, folder, condition, *_: vars(run).update(locals(), world=None))
    monkeypatch.setattr(Run, "hasNothingToKeep", False, raising=False)
    monkeypatch.setattr(Run, "isExact", True, raising=False)
    monkeypatch.setattr(Run, "finish", lambda *_: None)


def write(files):
    for name, text in files.items():
        writeText(name, text)


def asVersion1(folder):
    stored = {
        key: value for key, value in readCondition(Path(folder)).items() if key not in ("moved", "inputs", "replaced")
    }
    writeText(Path(folder, "condition.json"), json.dumps(stored | {"formatVersion": 1}))


@pytest.mark.parametrize(
    ("other", "isSame"),
    [("b.csv", True), ("b.CSV", True), ("b.tsv", False), ("c.csv", False), ("c.txt", False), ("set.v1", False)],
)
def test_an_input_file_counts_by_its_content_and_its_kind(other, isSame):
    write({"a.csv": "1", "b.csv": "1", "b.CSV": "1", "b.tsv": "1", "c.csv": "2", "c.txt": "2", "set.v1/a.csv": "1"})
    experiment.run({"table": "a.csv"}, "run")
    if isSame:
        assert experiment.run({"table": other}, "run")["episodes"] == 1
    else:
        with pytest.raises(BadInput, match=f"{other} changed after the run in run began with table=a.csv"):
            experiment.run({"table": other}, "run")


@pytest.mark.parametrize("isOld", [False, True])
def test_an_input_folder_counts_by_its_content_whatever_its_suffix(isOld):
    write({"set.v1/a": "1", "set.v2/a": "1", "set.v3/a": "1", "set.v3/b": "2"})
    experiment.run({"table": "set.v1"}, "run")
    if isOld:
        asVersion1("run")
    experiment.run({"table": "set.v2", "maxEpisode": 2}, "run")
    with pytest.raises(BadInput, match="set.v3/b changed"):
        experiment.run({"table": "set.v3"}, "run")
    assert contentsOf(Path("run/inputs/table.v1")) == {"a": b"1"}


def test_a_run_goes_on_with_a_changed_file_if_told_to_but_never_with_other_split_data():
    write({"a.csv": "1", "b.csv": "1"})
    settings = {"table": "a.csv", "data": "b.csv"}
    experiment.run(settings, "run")
    write({"a.csv": "2"})
    experiment.run(settings | {"maxEpisode": 2}, "run", acceptChanges=True)
    assert [Path("run/inputs", name).read_text() for name in ("table.old1.csv", "table.csv")] == ["1", "2"]
    write({"b.csv": "2"})
    with pytest.raises(BadInput, match="give data=run/inputs/data.csv"):
        experiment.run(settings | {"maxEpisode": 3}, "run", acceptChanges=True)
    assert experiment.run(settings | {"maxEpisode": 3, "data": "run/inputs/data.csv"}, "run")["episodes"] == 3


def test_all_that_an_input_needs_is_kept_and_checked_and_the_copy_works_alone():
    write({"m/top/a.xml": "include ../.kit/b.xml", "m/.kit/b.xml": "include c.stl", "m/.kit/c.stl": "1", "m/d": ""})
    experiment.run({"model": "m/top/a.xml"}, "run")
    shutil.move("m", "moved")
    copy = Path(openRun(Path("run"), __file__)[1]["model"])
    assert [file.read_text() for file in listIncludes(copy)] == ["include c.stl", "1"]
    assert len(contentsOf(Path("run/inputs/model"))) == 3
    experiment.run({"model": "moved/top/a.xml"}, "run")
    write({"moved/.kit/c.stl": "2"})
    with pytest.raises(BadInput, match="c.stl changed"):
        experiment.run({"model": "moved/top/a.xml"}, "run")


def test_a_file_named_by_its_absolute_path_cannot_change_a_stored_run_unnoticed(tmp_path):
    write({"a.xml": f"include {tmp_path / 'b.xml'}", "b.xml": "1"})
    experiment.run({"model": "a.xml"}, "run")
    openRun(Path("run"), __file__)
    write({"b.xml": "2"})
    with pytest.raises(BadInput, match="b.xml changed"):
        openRun(Path("run"), __file__)


def test_the_modules_of_an_env_are_kept_and_checked(monkeypatch, capsys):
    import gymnasium

    write({"mine.py": "import numpy, rules", "rules.py": "", "late/world.py": "PAY = 1", "other.py": ""})
    monkeypatch.setitem(gymnasium.registry, "W-v0", gymnasium.envs.registration.EnvSpec("W-v0", "late.world:World"))
    experiment.run({"env": "mine:W-v0"}, "run")
    assert set(contentsOf(Path("run/inputs"))) == {"script.py", "mine.py", "rules.py", "late/world.py"}
    write({"late/world.py": "PAY = 2"})
    with pytest.raises(BadInput, match="world.py changed"):
        experiment.run({"env": "mine:W-v0"}, "run")
    openRun(Path("run"), __file__, "mine:W-v0")
    assert "world.py as it stands" in capsys.readouterr().err


def test_modules_are_found_in_any_kind_of_package_and_on_the_path_but_libraries_are_not():
    own = {"a/kit/__init__.py": "from .deep import b", "a/kit/deep/b.py": "from .. import c", "a/kit/c.py": "("}
    write(own | {"a/kit/idle.py": "", "lib/pay.py": "", "site/big.py": "", "site/big-1.dist-info/RECORD": ""})
    write({"a/main.py": "import json, big, absent\ndef late():\n    import kit, pay", "a/rlcompose/x.py": ""})
    sys.path += ["lib", "site"]
    assert set(map(str, ownModules([Path("a/main.py")]))) == {"pay.py", *(name[2:] for name in own)}


SWAP = """
from dataclasses import replace
from rlcompose.exec.trainMADDPG import experiment
PAY = {pay}
def helper():
    return PAY
def mine(condition, generators):
    helper()
    return shipped.buildWorld(condition, generators)
shipped, own = experiment, replace(experiment, buildWorld=mine)
"""


def swapped(pay, isNotebook, prefix=""):
    write({"mine.py": (text := prefix + SWAP.format(pay=pay))})
    if not isNotebook:
        return runpy.run_path("mine.py", run_name="__main__")["own"]
    exec(text, cells := {"__name__": "__main__"})
    return cells["own"]


def storeResult(experiment):
    folder = experiment.folderFor(experiment.Condition(maxEpisode=1), Path("run"))
    folder.record()
    train(folder.condition, None, type("Run", (), {"folder": folder.path}))


@pytest.mark.parametrize("isNotebook", [False, True])
def test_a_shipped_experiment_with_a_swapped_part_is_the_users_own(isNotebook, capsys):
    storeResult(swapped(1, isNotebook))
    assert swapped(1, isNotebook, "# moved down\n" * isNotebook).run({"maxEpisode": 1}, "run")["episodes"] == 1
    for other in (chase, swapped(2, isNotebook)):
        with pytest.raises(BadInput, match="(the script trainMADDPG|buildWorld) changed"):
            other.run({"maxEpisode": 1}, "run")
    assert cli.main(["evaluate", "run"]) == cli.main(["evaluate", "run", "--script", "mine.py"]) == 2
    assert re.search("never runs its code.*is the shipped one", capsys.readouterr().err, re.DOTALL)
    write({"mine.py": SWAP.format(pay=1) + "experiment = own"})
    assert openRun(Path("run"), "mine.py")[0].buildWorld.__name__ == "mine"


@pytest.mark.parametrize(
    "other",
    [
        replace(chase, train=train),
        replace(chase, train=loadExperiment("trainIterSheep").train),
        replace(chase, Condition=type("Mine", (chase.Condition,), {"__module__": __name__})),
        Experiment(chase.file, chase.Condition, buildWorld, chase.train),
    ],
)
def test_a_shipped_runs_folder_gives_no_result_to_another_experiment_of_its_name(other):
    storeResult(chase)
    assert replace(chase, description="other words").run({"maxEpisode": 1}, "run")["episodes"] == 1
    with pytest.raises(BadInput, match="the script trainMADDPG changed"):
        other.run({"maxEpisode": 1}, "run")


@pytest.mark.parametrize(
    "text",
    [
        "part = lambda: {}",
        "part = lambda pay={}: pay",
        "part = (lambda pay: lambda: pay)({})",
        "part = partial(print, end={})",
        "table = dict(a=np.full(2000, {}))\npart = lambda: table",
        "class Pay:\n    def __call__(self): return self.pay\npart = Pay()\npart.pay = {}",
        "class Pay:\n    @staticmethod\n    def of(): return {}\npart = lambda: Pay.of()",
        "class part(Keys):\n    def memoryNeeded(self, world): return super().memoryNeeded(world) + {}",
        "class part(Keys):\n    pay: float = {}",
        "import functools\n@functools.cache\ndef pay(): return {}\npart = lambda: pay()",
        "from rlcompose import LinearSchedule\npart = LinearSchedule({}, 0, 5)",
    ],
)
def test_a_fingerprint_changes_with_any_value_that_the_code_rests_on_and_only_then(text):
    def digest(value, prefix=""):
        import numpy as np

        exec(prefix + text.format(value), cells := {"__name__": "__main__", "partial": partial, "np": np, "Keys": Keys})
        return Fingerprints()(cells["part"])

    assert digest(1) == digest(1, "unused = 3\n\n") != digest(2)


def test_a_folder_in_which_a_run_was_refused_is_free_for_another():
    def refuse(*_):
        raise BadInput("no")

    with pytest.raises(BadInput, match="^no$"):
        replace(experiment, train=refuse).run({"pay": 3}, "run")
    experiment.run({"seed": 4}, "run")
    assert (readCondition(Path("run"))["moved"], readCondition(Path("run"))["replaced"]) == (["seed"], {})


@pytest.mark.parametrize("isOld", [False, True])
def test_the_old_command_goes_on_under_the_defaults_that_its_run_began_with(isOld, capsys):
    folder = experiment.run({"seed": 2})["folder"]
    if isOld:
        asVersion1(folder)
    assert LaterKeys.completeStored(readCondition(Path(folder))["settings"])["scale"] is False
    for length in (2, 3):
        assert later.run({"seed": 2, "maxEpisode": length})["folder"] == folder
        assert "began under: numWorlds=100 pay=1.0 scale=false" in capsys.readouterr().err
    with pytest.raises(BadInput, match=r"\(seed: 2 there, 0 here; scale: False there, True here\)"):
        later.run({"scale": True}, folder)
    later.run({"seed": 2}, fresh=True)
    assert readCondition(Path(folder))["settings"].items() >= {"pay": 2, "scale": True}.items()


def test_a_stopped_run_goes_on_to_the_length_that_was_its_default():
    class Shorter(Keys):
        maxEpisode: Annotated[int, Formerly(9)] = 1

    experiment.run({"maxEpisode": 9}, "run")
    assert keptDefaults(Path("run"), Shorter, {}) == {}
    asVersion1("run")
    assert keptDefaults(Path("run"), Shorter, {}) == {"maxEpisode": 9}


def test_a_value_that_was_given_is_never_taken_for_a_former_default():
    later.run({"pay": 1}, "run")
    with pytest.raises(BadInput, match="pay: 1.0 there, 2.0 here"):
        later.run({}, "run")
    with pytest.raises(BadInput, match="numWorlds=0"):
        later.check({"numWorlds": 0})


def test_a_run_is_found_under_its_old_name_when_its_setting_has_become_the_default():
    folders = [experiment.run(settings)["folder"] for settings in ({}, {"pay": 2})]
    assert [later.run(settings)["folder"] for settings in ({}, {"pay": 2})] == folders


@pytest.mark.parametrize("name", ["summary.json", "policies.npz"])
def test_a_damaged_result_is_named_with_a_remedy_that_works(tmp_path, monkeypatch, name):
    monkeypatch.undo()
    folder = shutil.copytree(ROOT / "tests/fixtures/run-chase-1", tmp_path / "run")
    settings = readCondition(folder)["settings"]
    (folder / name).write_bytes(b"")
    with pytest.raises(DamagedFile, match=f"{name} is damaged.*delete .*summary.json"):
        chase.run(settings, folder)
    (folder / "summary.json").unlink()
    summary = chase.run(settings, folder)
    before = json.loads((ROOT / "tests/fixtures/run-chase-1/summary.json").read_text())
    assert summary["evaluation"]["learned"] == pytest.approx(before["evaluation"]["learned"], abs=1e-4)


def test_a_live_run_whose_folder_is_renamed_stops_without_making_it_again():
    def moveAndTrain(*arguments):
        Path("run").rename("moved")
        train(*arguments)

    assert replace(experiment, train=moveAndTrain).main(["--out", "run"]) == 1
    assert [path.name for path in Path().iterdir()] == ["moved"]
