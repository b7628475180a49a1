import json
import os
import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest
from support import ROOT, TINY, metricsOf, resultOf

import rlcompose as rl
from rlcompose import maddpg
from rlcompose.environment.navigation import RewardNavigation
from rlcompose.exec import cli
from rlcompose.exec.trainNewcomer import experiment
from rlcompose.process.console import Interrupted
from rlcompose.storage.files import readArchive

TEAM = TINY | {"numFounders": 2, "numNeighbours": 1, "maxEpisode": 16, "learnInterval": 30, "compile": False}
JOINED = TEAM | {"distilEpisodes": 2, "distilUpdates": 3}
WHOLE = JOINED | {"founderEpisodes": 16, "keepReplay": True}


def weightsOf(folder):
    models = readArchive(folder / "checkpoint" / "state.npz", "checkpoint")["script"]["navigators"]
    return [(model["actor"]["network"]["weights"].tolist(), model["critic"][0]["weights"].tolist()) for model in models]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("newcomer")
    experiment.run(WHOLE, folder)
    return folder


def test_the_newcomer_is_logged_apart_marked_in_pictures_and_evaluated_again(whole, tmp_path, capsys):
    row = metricsOf(whole)[-1]
    assert row["teamReturn"] != row["newcomersReturn"] != ""
    assert "newcomersReturn" not in metricsOf(whole / "founders")[-1]
    assert [body["role"] for body in rl.loadTrajectories(whole).scene["bodies"][:3]] == ["agent", "agent", "newcomer"]
    assert cli.main(["showTrajectory", str(whole), "--episodes", "1", "--out", str(tmp_path / "team.gif")]) == 0
    capsys.readouterr()
    assert cli.main(["evaluate", str(whole), "--episodes", "10", "--json"]) == 0
    summary = json.loads((whole / "summary.json").read_text())
    assert json.loads(capsys.readouterr().out)["evaluation"] == summary["evaluation"]


@pytest.mark.parametrize("phase", ["founders", "distillation", "joined"])
def test_a_run_that_is_stopped_in_any_phase_resumes_exactly(whole, tmp_path, monkeypatch, phase):
    reward, numCalls = RewardNavigation.__call__, [0]
    watched = {"founders": (2, tmp_path / "founders"), "joined": (3, tmp_path)}

    def rewardThenStop(piece, *step):
        numAgents, folder = watched[phase]
        numCalls[0] += piece.course.numAgents == numAgents and (folder / "checkpoint").exists()
        if numCalls[0] == 12:
            os.kill(os.getpid(), signal.SIGINT)
        return reward(piece, *step)

    def stop(*arguments):
        raise Interrupted(signal.SIGINT, "stopped")

    with monkeypatch.context() as patch:
        victim = (maddpg.DistilCritic, stop) if phase == "distillation" else (RewardNavigation, rewardThenStop)
        patch.setattr(victim[0], "__call__", victim[1])
        with pytest.raises(Interrupted):
            experiment.run(WHOLE, tmp_path)
    assert (tmp_path / "founders" / "summary.json").exists() == (phase != "founders")
    experiment.run(WHOLE, tmp_path)
    assert resultOf(tmp_path) == resultOf(whole)


def test_founders_from_a_run_give_the_same_result_and_are_not_needed_later(whole, tmp_path):
    founders = shutil.copytree(whole / "founders", tmp_path / "founders")
    experiment.run(JOINED | {"founders": str(founders)}, tmp_path / "run")
    assert resultOf(tmp_path / "run") == resultOf(whole)
    shutil.rmtree(founders)
    assert cli.main(["evaluate", str(tmp_path / "run"), "--episodes", "2"]) == 0


def test_a_swapped_world_is_the_founders_too(tmp_path):
    def buildWorld(condition, generators):
        world = experiment.buildWorld(condition, generators)
        return replace(world, reward=lambda *step: [0 * own + 1 for own in world.reward(*step)])

    replace(experiment, buildWorld=buildWorld).run(WHOLE | {"maxEpisode": 4}, tmp_path)
    assert float(metricsOf(tmp_path / "founders")[-1]["teamReturn"]) == TEAM["maxTimeStep"]


def test_each_arm_starts_its_agents_as_it_says(whole, tmp_path):
    idle, given = {"numNewcomers": 2, "maxEpisode": 4}, {"founders": str(whole / "founders")}
    arms = {"distilled": JOINED | given, "distilledActor": JOINED | given, "scratch": TEAM}
    for start, settings in arms.items():
        experiment.run(settings | idle | {"start": start}, tmp_path / start)
    both, actorOnly, scratch = (weightsOf(tmp_path / start) for start in arms)
    assert both[:2] == actorOnly[:2] == weightsOf(whole / "founders") != scratch[:2]
    assert both[2] == both[3]
    assert both[2][0] == actorOnly[2][0] != scratch[2][0]
    assert actorOnly[2][1] == scratch[2][1] != both[2][1]
    assert not (tmp_path / "scratch" / "founders").exists()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"numNeighbours": 2}, "cannot have numNeighbours=2"),
        ({"start": "scratch"}, "would do nothing with start=scratch"),
        ({"numNewcomers": 0}, "would do nothing with numNewcomers=0"),
        ({"numFounders": 3}, "give numFounders=2"),
        ({"layerWidth": [9]}, "had another layerWidth"),
        ({"founders": str(ROOT / "docs")}, "holds no finished run"),
        ({"founders": str(ROOT / "tests/fixtures/run-chase-1")}, "not from a run of trainNewcomer"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(whole, settings, cause):
    with pytest.raises(rl.BadInput, match=cause):
        experiment.check(JOINED | {"founders": str(whole / "founders")} | settings)


@pytest.mark.long
def test_founders_beat_random_play_and_a_distilled_newcomer_starts_far_ahead_of_scratch(tmp_path):
    warm = experiment.run({"maxEpisode": 100, "pictures": False}, tmp_path / "warm")["evaluation"]
    cold = experiment.run({"maxEpisode": 100, "pictures": False, "start": "scratch"}, tmp_path / "cold")["evaluation"]
    assert warm["learned"]["arrivals"] > 10 * np.max([warm["random"]["arrivals"], cold["learned"]["arrivals"]])
