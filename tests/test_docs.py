"""The docs' examples run, and what they name exists."""

import importlib
import inspect
import json
import re
import runpy
import shlex
import shutil
import sys

import pytest
from PIL import Image
from support import ROOT, TINY, metricsOf, runScript

import rlcompose as rl
from rlcompose.conditions import parseCondition
from rlcompose.exec import cli
from rlcompose.exec.experiment import SCRIPTS, loadExperiment

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
PRETRAINED = ROOT / "trainedModels" / "pretrained"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(PRETRAINED, tmp_path / "trainedModels" / "pretrained")
    shutil.copytree(PRETRAINED / "chase", tmp_path / "trainedModels" / "myRun")
    monkeypatch.chdir(tmp_path)
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), {})  # their own assertions are the test


def test_the_readmes_script_trains_evaluates_and_animates_outside_the_repository(tmp_path, monkeypatch, capsys):
    (piece,), (diff,) = blocks(PAGES[0], "python"), blocks(PAGES[0], "diff")
    old, new = (line[1:] for line in diff.splitlines())
    script = (ROOT / "exec" / "trainMADDPG.py").read_text().replace("def buildWorld", f"{piece}\n\ndef buildWorld")
    train, *others = map(shlex.split, blocks(PAGES[0], "sh")[-1].splitlines())
    monkeypatch.chdir(tmp_path)

    (tmp_path / train[1]).write_text(script.replace(old, new.replace("rl.ForEachWorld", "")))
    assert "ForEachWorld" in runScript(tmp_path / train[1], *train[2:]).stderr

    (tmp_path / train[1]).write_text(script.replace(old, new))
    trained = runScript(tmp_path / train[1], *train[2:], *(f"{key}={json.dumps(value)}" for key, value in TINY.items()))
    assert trained.returncode == 0, trained.stderr
    assert float(metricsOf(tmp_path / "nearness")[-1]["wolvesReturn"]) < 0  # the usual reward is never negative
    assert [cli.main(words[1:]) for words in others] == [0, 0]
    assert "pursuingWolves" in capsys.readouterr().out
    with Image.open("nearness.gif") as gif:
        assert gif.n_frames > 5


def test_the_tutorials_script_learns_outside_the_repository_and_its_study_passes_its_checks(tmp_path, monkeypatch):
    page = ROOT / "docs" / "tutorial.md"
    (_, *train), *others = (shlex.split(line) for block in blocks(page, "sh") for line in block.splitlines())
    monkeypatch.chdir(tmp_path)
    (tmp_path / train[0]).write_text("\n\n".join(blocks(page, "py")))
    (tmp_path / "effort.toml").write_text(blocks(page, "toml")[0])
    assert loadExperiment(train[0]).main([*train[1:], "maxEpisode=500", "pictures=false"]) == 0
    gaps = json.loads((tmp_path / "meeting" / "summary.json").read_text())["evaluation"]
    assert gaps["learned"]["lastGap"] < 0.3 < 1.2 < gaps["standing"]["lastGap"]
    assert [cli.main(words[1:]) for words in (*others[:2], [*others[2], "--dry-run"])] == [0, 0, 0]


def test_the_manuals_network_trains_in_a_copy_of_the_main_script(tmp_path):
    script = (ROOT / "exec" / "trainMADDPG.py").read_text()
    shipped = script[script.index("def train(") : script.index("experiment = ")]
    (tmp_path / "mine.py").write_text(script.replace(shipped, blocks(ROOT / "docs" / "learners.md", "py")[0]))
    settings = {key: value for key, value in TINY.items() if key != "layerWidth"} | {"numWolves": 1, "compile": False}
    assert loadExperiment(tmp_path / "mine.py").run(settings | {"maxEpisode": 12}, tmp_path / "run")["updates"]
    assert [len(part) for part in rl.loadPolicies(tmp_path / "run")[0].parameters] == [12, 64, 64, 64, 64, 5]


def test_the_manuals_study_and_the_shipped_one_pass_their_checks_and_one_that_cannot_cross_play_does_not(
    tmp_path, capsys
):
    study = tmp_path / "study.toml"
    study.write_text(text := blocks(ROOT / "docs" / "studies.md", "toml")[0])
    assert [
        cli.main(["sweep", name, "--dry-run", "--out", str(tmp_path / "out")]) for name in (str(study), "sharing")
    ] == [0, 0]
    study.write_text(text + "sheepSpeedMultiplier = [0.5, 1]")
    assert cli.main(["sweep", str(study), "--dry-run"]) == 2
    assert "physics differ" in capsys.readouterr().err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_is_fresh_and_has_the_parameters_of_every_public_piece():
    maker = runpy.run_path(str(ROOT / "docs" / "makeReference.py"))
    assert maker["PAGE"].read_text(encoding="utf-8") == maker["render"](), "run python docs/makeReference.py"
    for module in maker["MODULES"]:
        for name in getattr(importlib.import_module(module), "__all__", ()):
            piece, head = getattr(sys.modules[module], name), maker["entry"](module, name).split("`")[1]
            if inspect.isfunction(piece) or (inspect.isclass(piece) and "(" in head):
                assert all(key in head for key in inspect.signature(piece).parameters), head


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("fast", "trainMADDPG"),
        ("fast", "trainLeash"),
        ("walls", "trainWalls"),
        ("td3", "trainMADDPG"),
        ("td3", "trainDDPG"),
        ("pendulumClassic", "trainDDPG"),
        ("mountainCar", "trainDDPG"),
        ("mpe", "trainPettingZoo"),
    ],
)
def test_shipped_conditions_fit_their_scripts(name, script):
    settings = parseCondition([name], SCRIPTS / "conditions")
    assert settings.items() <= loadExperiment(script).check(settings).settings().items()


@pytest.mark.parametrize("name", ["chase", "walls", "leash"])
def test_pretrained_wolves_and_sheep_beat_random_ones(name, capsys):
    assert cli.main(["evaluate", str(PRETRAINED / name), "--episodes", "50", "--json"]) == 0
    touches = {key: scores["touches"] for key, scores in json.loads(capsys.readouterr().out)["evaluation"].items()}
    assert touches["randomSheep"] > 3 * touches["randomOnRandom"]
    assert touches["pursuingWolves"] < touches["pursuersOnRandom"]
