"""The two promises: programs written against a release keep working, and what it stored keeps opening."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas
import pytest
from support import ROOT, TINY, metricsOf, resultOf

import rlcompose as rl
from rlcompose.exec import cli, trainMADDPG
from rlcompose.exec.experiment import loadExperiment
from rlcompose.loop.moments import Moments
from rlcompose.run.migrations import upgraded
from rlcompose.run.sources import release
from rlcompose.state import GrowingRows
from rlcompose.study.derived import readCrossPlay
from rlcompose.study.results import loadResults

FIXTURES = ROOT / "tests" / "fixtures"


def afterAnUpgrade(name, folder):
    """Copy a fixture. While its release is still the current one, any edit to the source would count as the user's."""
    shutil.copytree(FIXTURES / name, folder)
    for file in folder.rglob("condition.json"):
        file.write_text(file.read_text().replace(f'"release": "{release()}"', '"release": "earlier"'))
    return folder


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.glob("run-*")))
def test_a_stored_run_opens_evaluates_draws_and_goes_on(tmp_path, capsys, name):
    folder, rows = afterAnUpgrade(name, tmp_path / "run"), metricsOf(FIXTURES / name)
    stored, summary = (json.loads((folder / f"{file}.json").read_text()) for file in ("condition", "summary"))
    assert cli.main(["evaluate", str(folder), "--matchup", "learned", "--json"]) == 0
    measured = json.loads(capsys.readouterr().out)["evaluation"]["learned"]
    assert measured == pytest.approx(summary["evaluation"]["learned"], abs=1e-4)
    assert cli.main(["showTrajectory", str(folder), "--snapshot", "16", "--out", str(tmp_path / "a.png")]) == 0
    longer = loadExperiment(stored["experiment"]).run(stored["settings"] | {"maxEpisode": 20}, folder)
    assert (longer["episodes"], longer["steps"] > summary["steps"]) == (20, True)
    assert "will not equal" not in capsys.readouterr().err
    assert [{name: row[name] for name in rows[0]} for row in metricsOf(folder)[:-1]] == rows


MEET = {"maxEpisode": 24, "numWorlds": 4, "learningStart": 100, "pictures": False, "targetNoise": 0.1}


@pytest.mark.parametrize(
    ("program", "settings"),
    [
        ("programs-1/myHunt.py", TINY | {"numWolves": 1, "maxEpisode": 16}),
        ("programs-1/meet.py", MEET | {"maxEpisode": 12}),
        ("programs-2/myHunt.py", TINY | {"prioritised": True, "maxEpisode": 16}),
        ("programs-2/meet.py", MEET | {"memory": True, "maxEpisode": 12}),
        (
            "programs-2/myGraphs.py",
            {"maxEpisode": 12, "numWorlds": 4, "learningStart": 64, "learnInterval": 4, "width": 8, "pictures": False},
        ),
    ],
)
def test_a_program_of_a_released_manual_trains_extends_exactly_and_is_evaluated(tmp_path, program, settings):
    script, settings = tmp_path / "mine.py", settings | {"compile": False, "evaluationEpisodes": 5}
    text = (FIXTURES / program).read_text()
    script.write_text(text.replace("run.replayStart + ", ""))  # the upgrade step in CHANGELOG.md
    run, settings = loadExperiment(script).run, settings | {"evaluateEvery": 0}
    assert run(settings, tmp_path / "whole")["updates"]
    for maxEpisode in (8, settings["maxEpisode"]):
        run(settings | {"maxEpisode": maxEpisode}, tmp_path / "parts")
    assert resultOf(tmp_path / "parts")[0] == resultOf(tmp_path / "whole")[0]
    assert cli.main(["evaluate", str(tmp_path / "parts"), "--script", str(script), "--matchup", "learned"]) == 0


@pytest.mark.usefixtures("plainGraphs")
def test_the_released_tutorials_trainer_learns_soft_values_under_masac_as_the_shipped_critic_does(tmp_path):
    """Where the errors are below 1, Huber's loss is half the squared one, and Adam does not mind the half."""
    meet = loadExperiment(FIXTURES / "programs-2" / "meet.py")

    def unpaid(condition, generators):
        return replace(meet.buildWorld(condition, generators), reward=lambda state, *later: [0 * state[..., 0, 0]] * 2)

    settings = {key: MEET[key] for key in MEET if key != "targetNoise"} | {"learner": "masac", "evaluateEvery": 0}
    for name, train in {"own": meet.train, "shipped": trainMADDPG.train}.items():
        replace(meet, buildWorld=unpaid, train=train).run(settings, tmp_path / name)
    seen = [np.zeros((1, 2))] * 2
    own, shipped = (rl.loadCritics(tmp_path / name)[0](seen, seen)[0] for name in ("own", "shipped"))
    assert own == pytest.approx(shipped, rel=0.02)
    assert own > 0.1  # all of it is the bonus for entropy


def test_a_value_scale_of_three_sums_becomes_the_moments_of_the_same_values():
    (moments := Moments(1)).setState(upgraded({"valueScale": np.array([3.0, 1 + 2 + 6, 1 + 4 + 36])})["valueScale"])
    assert [*moments.mean, *moments.deviation] == pytest.approx([3, np.std([1, 2, 6])])


def test_the_first_versions_n_step_rows_lose_the_gamma_that_the_trainer_now_brings():
    rows = np.float32([[1, 0, 5, 2, 0.25, 1], [1, 0, 5, 2, 0, 1]])
    replay = rl.NStepReplay(10, 2, 0.5)
    replay.setState({"observationSizes": [1], "actionSizes": [1], "rows": GrowingRows(0, 2, lambda start: [rows])})
    assert [row.discounts[0] for row in replay] == [0.5, 0]


def test_a_stored_graph_of_a_users_network_plays_as_its_formula():
    (policy,) = rl.loadPolicies(FIXTURES / "policies-exported-2.npz")
    assert policy([3, 0.25]) == pytest.approx(2 + 2 * np.tanh(np.sin(0.5 * 3 - 2 * 0.25)))


def test_a_stored_study_of_parts_and_arms_is_done_and_keeps_its_cross_play(tmp_path):
    folder = shutil.copytree(FIXTURES / "parts-1", tmp_path / "study")
    assert cli.main(["sweep", str(folder / "study.toml"), "--out", str(folder)]) == 0
    now, stored = (pandas.read_csv(each / "results.csv") for each in (folder, FIXTURES / "parts-1"))
    kept = [name for name in stored if not name.startswith("pool.")]  # those now leave out a run's own partner
    assert now[kept].equals(stored[kept])
    assert not (folder / "lone" / "outdated").exists()
    results = loadResults(folder)
    assert results[["part", "arm", "status"]].to_numpy().tolist() == [["lone", "plain", "done"]] * 2
    assert results["pool.touches"].notna().all()


def test_a_stored_pool_of_version_3_vouches_for_its_table():
    touches = readCrossPlay(folder := FIXTURES / "study-pool-3").measures["touches"]
    assert loadResults(folder)["pool.touches"].tolist() == [touches[0, 1], touches[1, 0]]


def test_a_stored_search_keeps_its_trials_and_its_winner(tmp_path):
    folder, stored = afterAnUpgrade("search-1", tmp_path / "study"), FIXTURES / "search-1"
    assert cli.main(["sweep", str(folder / "study.toml"), "--out", str(folder)]) == 0
    for table in ("search.csv", "results.csv"):
        assert pandas.read_csv(folder / table).equals(pandas.read_csv(stored / table))
    assert not list(folder.rglob("outdated"))


def test_a_stored_pair_of_participants_is_in_the_tables(tmp_path):
    words = ["played", FIXTURES / "played-2", "--out", tmp_path, "--run", ROOT / "trainedModels/pretrained/chase"]
    assert cli.main([*map(str, words)]) == 0
    people, answers, steps = (
        pandas.read_csv(tmp_path / f"{name}.csv") for name in ("participants", "answers", "steps")
    )
    assert (people.status.tolist(), answers.answer.tolist()) == (["finished"] * 2, [2, 2])
    last = steps.query("step == 2").set_index("person")
    assert last.loc[["ann", "bob"], ["forceX", "forceY"]].to_numpy().tolist() == [[5, 0], [0, 5]]
