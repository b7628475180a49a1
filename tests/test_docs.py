"""The docs' examples run, and `make docs` checks their links."""

import json
import re
import shlex
import shutil

import pytest
from PIL import Image
from support import ROOT, TINY, metricsOf, resultOf, runScript

import rlcompose as rl
from rlcompose.conditions import parseCondition
from rlcompose.exec import cli
from rlcompose.exec.experiment import SCRIPTS, loadExperiment
from rlcompose.run import loadState
from rlcompose.study.results import loadResults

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


def programOf(folder, index):
    (path := folder / "mine.py").write_text(blocks(ROOT / "docs" / "learners.md", "py")[index])
    return path


def wordsOf(settings):
    return [f"{key}={json.dumps(value)}" for key, value in settings.items()]


BRIEF = {"numWolves": 1, "numBlocks": 0, "evaluateEvery": 0, "evaluationEpisodes": 200, "pictures": False}
HUNT = BRIEF | {"sheepSpeedMultiplier": 0, "maxEpisode": 1200, "layerWidth": [32, 32], "minibatchSize": 128}
HUNT |= {"learningStart": 2500, "learnInterval": 25, "tau": 0.05, "gamma": 0.9}


@pytest.mark.parametrize("learner", ["maddpg", pytest.param("masac", marks=pytest.mark.long)])
def test_the_manuals_term_stills_actors_that_would_move_without_it(tmp_path, learner):
    settings = BRIEF | {"learner": learner, "maxEpisode": 200, "learningStart": 100, "minibatchSize": 32}
    settings |= {"layerWidth": [8], "learnInterval": 25, "learningRateActor": 0.02, "maxTimeStep": 10}
    moving = {}
    for name, script in {"with": programOf(tmp_path, 0), "without": "trainMADDPG"}.items():
        loadExperiment(script).run(settings, tmp_path / name)
        moving[name] = 1 - rl.loadTrajectories(tmp_path / name).recording.actions[0][..., 0].mean()
    assert moving["with"] < 0.3 < 0.5 < moving["without"]
    assert 0 < float(metricsOf(tmp_path / "with")[-1]["wolvesMoving"]) < 0.8


def test_the_manuals_distributional_critic_teaches_a_wolf_to_hunt(tmp_path):
    touches = loadExperiment(programOf(tmp_path, 1)).run(HUNT | {"prioritised": True}, tmp_path / "run")["evaluation"]
    assert touches["learned"]["touches"] > 3 > touches["randomWolves"]["touches"]
    assert loadState(tmp_path / "run")["models"][0]["critic"][0]["shapes"][-1] == [16]


@pytest.mark.usefixtures("plainGraphs")
def test_the_manuals_algorithm_learns_and_has_keys_help_resume_studies_and_export(tmp_path, capsys):
    experiment = loadExperiment(script := programOf(tmp_path, 2))
    for out, stop in (("whole", 1200), ("parts", 300), ("parts", 1200)):
        touches = experiment.run(HUNT | {"maxEpisode": stop, "advantageScale": 1}, tmp_path / out)["evaluation"]
    assert touches["learned"]["touches"] > 3 > touches["randomWolves"]["touches"]
    assert resultOf(tmp_path / "parts")[0] == resultOf(tmp_path / "whole")[0]
    assert re.search("advantageScale=0.3 +AWAC.*Learners: maddpg, .*, awac", experiment.Condition.describe(), re.S)
    for settings, cause in (
        ({"learner": "masac", "advantageScale": 1}, "advantageScale"),
        ({"actorDelay": 2}, "actorDelay"),
    ):
        with pytest.raises(rl.BadInput, match=f"{cause} would do nothing"):
            experiment.check(settings)
    assert cli.main(["export", str(tmp_path / "whole"), "--out", str(tmp_path / "exported")]) == 0
    study = {
        "script": str(script),
        "base": ["fast", TINY, {"numWolves": 1, "maxEpisode": 12, "compile": False}],
        "grid": {"learner": [{"wolves": "awac", "sheep": "masac"}]},
    }
    (tmp_path / "study.json").write_text(json.dumps(study))
    assert cli.main(["sweep", str(tmp_path / "study.json"), "--out", str(tmp_path / "study")]) == 0
    assert list(loadResults(tmp_path / "study")["status"]) == ["done"]


def test_the_manuals_network_trains_with_fast_in_a_copy_of_the_main_script_which_refuses_a_typed_width(
    tmp_path, capsys
):
    script = (ROOT / "exec" / "trainMADDPG.py").read_text()
    shipped = script[script.index("def train(") : script.index("experiment = ")]
    (tmp_path / "mine.py").write_text(script.replace(shipped, blocks(ROOT / "docs" / "learners.md", "py")[3]))
    settings = {key: value for key, value in TINY.items() if key != "layerWidth"} | {"numWolves": 1, "maxEpisode": 12}
    experiment = loadExperiment(tmp_path / "mine.py")
    assert experiment.run(["fast", *wordsOf(settings)], tmp_path / "run")["updates"]
    assert [len(part) for part in rl.loadPolicies(tmp_path / "run")[0].parameters] == [12, 64, 64, 64, 64, 5]
    assert experiment.main(["fast", "numWolves=1", "layerWidth=32", "--dry-run"]) == 2
    assert "layerWidth would do nothing" in capsys.readouterr().err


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


def test_the_manuals_search_passes_its_checks_and_its_picks_are_those_that_are_printed(tmp_path, capsys):
    (study := tmp_path / "study.toml").write_text(blocks(ROOT / "docs" / "studies.md", "toml")[2])
    assert cli.main(["sweep", str(study), "--dry-run", "--out", str(tmp_path / "out")]) == 0
    assert "40 trials, and then 10 runs" in capsys.readouterr().err
    (commands,), (printed,) = (blocks(ROOT / "docs" / "any-environment.md", kind) for kind in ("sh", "text"))
    assert [cli.main([*line.split()[1:], "--dry-run"]) for line in commands.splitlines()] == [0] * 3
    assert capsys.readouterr().err.startswith(printed)


@pytest.mark.parametrize("page", ["migrating", "cooperative", "training"])
def test_the_training_commands_of_a_guide_pass_their_checks(page):
    lines = [shlex.split(line) for block in blocks(ROOT / "docs" / f"{page}.md", "sh") for line in block.splitlines()]
    commands = [words[1:] for words in lines if words[1].startswith("train")]
    assert {cli.main([*words, "--dry-run"]) for words in commands} == {0}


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
