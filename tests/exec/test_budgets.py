"""Runs that count in steps, and that stop at a return."""

import json
from pathlib import Path

import numpy as np
import pytest
from studySupport import OUT, inProcess, workInScratch, writeStudy  # noqa: F401
from support import metricsOf, resultOf

import rlcompose as rl
from rlcompose.errors import BadInput
from rlcompose.exec import cli, sweep, trainDDPG
from rlcompose.exec.experiment import BUILT_IN, loadExperiment
from rlcompose.process.console import Interrupted
from rlcompose.study.results import loadResults
from rlcompose.visualize.plotLearning import plotLearning

# The tiny script's episodes have 2 steps, so a batch of 3 has 6. Its walkers earn 2, and its watchers drift.
WALK = {"numWorlds": 3, "evaluationEpisodes": 5, "pictures": False, "rate": 0.1}
POLE = {"env": "CartPole-v1", "learner": "sac", "numWorlds": 4, "nStep": 3, "layerWidth": [8], "minibatchSize": 8}
POLE |= {"learnInterval": 8, "learningStart": 40, "evaluationEpisodes": 5, "pictures": False, "keepBest": True}
POLE |= {"logSteps": 10, "evaluateSteps": 50}


def walk(out="run", **settings):
    return loadExperiment("mine/tiny.py").run(WALK | settings, out)


def stepsWith(column, folder="run"):
    return [int(row["steps"]) for row in metricsOf(Path(folder)) if row.get(column)]


def test_a_run_ends_with_the_batch_that_reaches_its_steps_and_reports_by_them(capsys):
    summary = walk(maxSteps=50, logSteps=10, evaluateSteps=20, saveSteps=25, saveAllmodels=True)
    assert (summary["steps"], summary["episodes"], summary["maxSteps"]) == (54, 27, 50)
    assert stepsWith("walkersReturn") == [12, 24, 30, 42, 54]
    assert stepsWith("learned.walkersReturn") == [24, 42, 54]
    assert sorted(path.stem for path in Path("run/snapshots").glob("policies*")) == ["policies-30", "policies-54"]
    assert "step 50/50" in capsys.readouterr().err


def test_an_interval_in_episodes_stands_for_episodes_of_full_length():
    walk(maxSteps=60, logEvery=6, evaluateEvery=15)
    assert (stepsWith("walkersReturn"), stepsWith("learned.walkersReturn")) == ([12, 24, 30, 36, 48, 60], [30, 60])


def test_steps_give_the_same_run_as_the_episodes_that_they_make():
    walk("steps", maxSteps=60, logEvery=6), walk("episodes", maxEpisode=30, logEvery=6)
    assert resultOf(Path("steps")) == resultOf(Path("episodes"))


@pytest.mark.parametrize("first", [{"maxSteps": 25}, {"maxEpisode": 10}])
def test_an_extension_and_a_resume_equal_one_run(first, monkeypatch):
    walk("whole", maxSteps=100, logEvery=6)
    walk(logEvery=6, **first)
    monkeypatch.setenv("TINY_END", "stop 60")
    with pytest.raises(Interrupted, match="saved at step 66"):
        walk(maxSteps=100, logEvery=6)
    assert walk(maxSteps=100, logEvery=6)["exact"]
    assert resultOf(Path("run")) == resultOf(Path("whole"))


@pytest.mark.usefixtures("plainGraphs")
def test_worlds_that_restart_at_once_stop_on_the_step_and_extend_exactly_with_their_best_policy():
    whole = trainDDPG.experiment.run(POLE | {"maxSteps": 200}, "whole")
    assert trainDDPG.experiment.run(POLE | {"maxSteps": 123}, "run")["steps"] == 124
    assert trainDDPG.experiment.run(POLE | {"maxSteps": 200}, "run")["steps"] == whole["steps"] == 200
    assert resultOf(Path("run")) == resultOf(Path("whole"))
    rows = metricsOf(Path("run"))
    assert [int(row["steps"]) for row in rows] == [-(-due // 4) * 4 for due in range(10, 201, 10)]
    assert not rows[0]["agentReturn"], "no episode has ended yet"
    validated = {int(row["steps"]): float(row["learned.agentReturn"]) for row in rows if row["learned.agentReturn"]}
    assert validated[whole["bestSteps"]] == max(validated.values())


def test_a_run_stops_at_the_first_validation_in_which_every_team_has_the_target(capsys):
    walk("whole", maxSteps=300, evaluateSteps=12, pay=50)
    watched = {int(row["steps"]): float(row["learned.watchersReturn"]) for row in metricsOf(Path("whole"))}
    target = sorted(watched.values())[-3] - 0.001
    stop = min(steps for steps, earned in watched.items() if earned >= target)
    assert 12 < stop < 300
    summary = walk(maxSteps=300, evaluateSteps=12, pay=50, targetReturn=target)
    assert (summary["steps"], summary["reachedReturn"]) == (stop, pytest.approx(watched[stop], rel=1e-5))
    Path("run/summary.json").unlink()  # as if killed after the last checkpoint
    assert walk(maxSteps=300, evaluateSteps=12, pay=50, targetReturn=target)["steps"] == stop
    assert walk(maxSteps=600, evaluateSteps=12, pay=50, targetReturn=target - 1)["steps"] == stop
    assert "a higher one, or none, extends it" in capsys.readouterr().err
    assert "reachedReturn" not in walk(maxSteps=300, evaluateSteps=12, pay=50)
    assert resultOf(Path("run")) == resultOf(Path("whole"))
    assert walk("poor", maxSteps=300, evaluateSteps=12, pay=-50, targetReturn=target)["steps"] == 300


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"maxSteps": 10, "maxEpisode": 10}, "maxEpisode would do nothing with maxSteps"),
        ({"maxSteps": 10, "logSteps": 5, "logEvery": 5}, "logEvery would do nothing with logSteps"),
        ({"evaluateSteps": 5}, "evaluateSteps would do nothing with maxSteps=null"),
        ({"targetReturn": 0, "evaluateEvery": 0}, "judged in validation"),
        ({"maxSteps": 0}, "greater than or equal to 1"),
    ],
)
def test_keys_that_contradict_each_other_are_refused(settings, cause):
    with pytest.raises(BadInput, match=cause):
        walk(**settings)


def test_a_run_in_steps_is_not_cut_short_or_turned_into_one_in_episodes(monkeypatch):
    monkeypatch.setenv("TINY_END", "stop 60")
    with pytest.raises(Interrupted):
        walk(maxSteps=100)
    with pytest.raises(BadInput, match="already played 66 steps; raise maxSteps"):
        walk(maxSteps=30)
    with pytest.raises(BadInput, match="counts in steps"):
        walk()


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_script_takes_a_budget_of_steps(name):
    condition = loadExperiment(name).Condition.fromSettings({"maxSteps": "1e5", "targetReturn": "-3"})
    assert condition.budget[1:] == (100_000, -3)


def test_curves_go_by_steps():
    walk(maxSteps=60, logSteps=12, evaluateSteps=12), walk("episodes", maxEpisode=30, logEvery=6, evaluateEvery=6)
    for runs, by, label, end in [
        ("run", None, "steps", 60),
        ("episodes", None, "episodes", 30),
        ("run", "episodes", "episodes", 30),
    ]:
        axes = plotLearning(runs, by=by).axes[0]
        assert (axes.get_xlabel(), axes.lines[0].get_xdata()[-1]) == (label, end)
    with pytest.raises(BadInput, match="episodes, steps, seconds"):
        plotLearning("run", by="days")


@pytest.mark.usefixtures("inProcess", "noPictures")
def test_a_study_compares_and_extends_runs_by_their_steps_whatever_their_last_batch(capsys):
    study = {"script": "tiny.py", "base": {"maxSteps": 20, "evaluationEpisodes": 1}, "grid": {"numWorlds": [2, 7]}}
    Path("mine/study.json").write_text(json.dumps(study))
    assert sweep.main(["mine/study.json"]) == cli.main(["report", str(OUT)]) == 0
    assert loadResults(OUT).steps.tolist() == [20, 28]
    page = (OUT / "report.html").read_text()
    assert ("against steps of training" in page, "trained for" in page) == (True, False)
    assert sweep.main(["mine/study.json"]) == 0
    assert "warning" not in capsys.readouterr().err.split("2 done")[1]
    assert sweep.main(["mine/study.json", "maxSteps=40"]) == sweep.main(["mine/study.json"]) == 0
    assert "played more than maxSteps, up to 40" in capsys.readouterr().err
    assert np.array_equal(loadResults(OUT).steps, [40, 42])
    assert len(rl.loadPolicies(OUT / loadResults(OUT).run[0])) == 2
