"""The two promises: programs written against a release keep working, and what it stored keeps opening."""

import json
import shutil

import numpy as np
import pytest
from support import ROOT, TINY, metricsOf, resultOf

import rlcompose as rl
from rlcompose.exec import cli
from rlcompose.exec.experiment import loadExperiment
from rlcompose.state import GrowingRows

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.glob("run-*")))
def test_a_stored_run_opens_evaluates_draws_and_goes_on(tmp_path, capsys, name):
    folder, rows = shutil.copytree(FIXTURES / name, tmp_path / "run"), metricsOf(FIXTURES / name)
    stored, summary = (json.loads((folder / f"{file}.json").read_text()) for file in ("condition", "summary"))
    assert cli.main(["evaluate", str(folder), "--matchup", "learned", "--json"]) == 0
    measured = json.loads(capsys.readouterr().out)["evaluation"]["learned"]
    assert measured == pytest.approx(summary["evaluation"]["learned"], abs=1e-4)
    assert cli.main(["showTrajectory", str(folder), "--snapshot", "16", "--out", str(tmp_path / "a.png")]) == 0
    longer = loadExperiment(stored["experiment"]).run(stored["settings"] | {"maxEpisode": 20}, folder)
    assert (longer["episodes"], longer["steps"] > summary["steps"]) == (20, True)
    assert "will not equal" not in capsys.readouterr().err
    assert metricsOf(folder)[:-1] == rows


@pytest.mark.parametrize(
    ("program", "settings"),
    [
        ("myHunt.py", TINY | {"numWolves": 1}),
        ("meet.py", {"maxEpisode": 24, "numWorlds": 4, "learningStart": 100, "pictures": False, "targetNoise": 0.1}),
        ("myGraphs.py", {"maxEpisode": 12, "numWorlds": 4, "learningStart": 32, "width": 8, "pictures": False}),
    ],
)
def test_a_program_of_the_first_manual_trains_extends_exactly_and_is_evaluated(tmp_path, program, settings):
    script, settings = FIXTURES / "programs-1" / program, settings | {"compile": False, "evaluationEpisodes": 5}
    run, settings = loadExperiment(script).run, settings | {"evaluateEvery": 0}
    assert run(settings, tmp_path / "whole")["updates"]
    for maxEpisode in (8, settings["maxEpisode"]):
        run(settings | {"maxEpisode": maxEpisode}, tmp_path / "parts")
    assert resultOf(tmp_path / "parts")[0] == resultOf(tmp_path / "whole")[0]
    assert cli.main(["evaluate", str(tmp_path / "parts"), "--script", str(script), "--matchup", "learned"]) == 0


def test_the_first_versions_n_step_rows_lose_the_gamma_that_the_trainer_now_brings():
    rows = np.float32([[1, 0, 5, 2, 0.25, 1], [1, 0, 5, 2, 0, 1]])
    replay = rl.NStepReplay(10, 2, 0.5)
    replay.setState({"observationSizes": [1], "actionSizes": [1], "rows": GrowingRows(0, 2, lambda start: [rows])})
    assert [row.discounts[0] for row in replay] == [0.5, 0]


def test_a_stored_graph_of_a_users_network_plays_as_its_formula():
    (policy,) = rl.loadPolicies(FIXTURES / "policies-exported-2.npz")
    assert policy([3, 0.25]) == pytest.approx(2 + 2 * np.tanh(np.sin(0.5 * 3 - 2 * 0.25)))
