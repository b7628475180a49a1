"""The figures of docs/results.md, on one seed each. These take minutes: `make test-long`."""

import pytest

from rlcompose.conditions import parseCondition
from rlcompose.exec.experiment import SCRIPTS, loadExperiment

pytestmark = pytest.mark.long


def train(folder, script, *words):
    settings = parseCondition([*words, "pictures=false"], SCRIPTS / "conditions")
    return loadExperiment(script).run(settings, folder)["evaluation"]


@pytest.mark.parametrize(("words", "learns"), [([], True), (["learningRateActor=1e-9"], False)])
def test_wolves_and_sheep_learn_in_12000_episodes_but_not_when_their_actors_stand_still(tmp_path, words, learns):
    results = train(tmp_path, "trainMADDPG", "maxEpisode=12000", *words)
    assert (results["randomSheep"]["touches"] >= 5, results["pursuingWolves"]["touches"] <= 3) == (learns, learns)


@pytest.mark.parametrize("script", ["trainWalls", "trainLeash"])
def test_both_sides_beat_random_play_in_mujoco(tmp_path, script):
    touches = {name: scores["touches"] for name, scores in train(tmp_path, script, "maxEpisode=12000").items()}
    assert touches["randomSheep"] >= 3 * touches["randomOnRandom"]
    assert touches["pursuingWolves"] < touches["pursuersOnRandom"]


@pytest.mark.parametrize("words", [[], ["td3"], ["learner=sac"]])
def test_the_pendulum_swings_up_as_random_play_does_not(tmp_path, words):
    results = train(tmp_path, "trainDDPG", *words, "env=Pendulum-v1")
    assert results["learned"]["agentReturn"] >= -160 > results["random"]["agentReturn"]


@pytest.mark.parametrize("learner", ["masac", "mappo"])
def test_the_other_learners_hunt_and_flee(tmp_path, learner):
    results = train(tmp_path, "trainMADDPG", f"learner={learner}")
    assert results["randomSheep"]["touches"] >= 7 > results["randomOnRandom"]["touches"]
    assert results["pursuingWolves"]["touches"] <= 1.5 < results["pursuersOnRandom"]["touches"]


def test_the_listener_reaches_the_goal_but_not_on_shuffled_messages(tmp_path):
    results = train(tmp_path, "trainParticle", "scenario=communication")
    assert results["learned"]["finalDistance"] <= 0.15 < 0.6 <= results["shuffledMessages"]["finalDistance"]


@pytest.mark.parametrize("learners", [("mappo", "maddpg"), ("maddpg", "mappo")])
def test_teams_with_different_learners_hunt_and_flee(tmp_path, learners):
    results = train(tmp_path, "trainMADDPG", "learner={{wolves:{},sheep:{}}}".format(*learners), "maxEpisode=20000")
    assert results["randomSheep"]["touches"] >= 7 > results["randomOnRandom"]["touches"]
    assert results["pursuingWolves"]["touches"] <= 1.5 < results["pursuersOnRandom"]["touches"]
