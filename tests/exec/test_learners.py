"""Every learner with every piece, and a task for each that cannot be done without it."""

import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support import resultOf
from worlds import tasks

import rlcompose as rl
from rlcompose import maddpg
from rlcompose.conditions import MADDPGCondition
from rlcompose.exec import trainMADDPG
from rlcompose.exec.experiment import Experiment, loadExperiment

LEARNERS = ["maddpg", "masac", "mappo"]
QUIET = {"pictures": False, "evaluateEvery": 0, "saveEvery": 10**6, "evaluationEpisodes": 200}
SMALL = QUIET | {"layerWidth": [8], "minibatchSize": 14, "learnInterval": 30, "numWorlds": 4, "evaluationEpisodes": 5}


def experimentIn(buildWorld, train=trainMADDPG.train):
    return Experiment(__file__, MADDPGCondition, buildWorld, train)


def small(learner, **more):
    return SMALL | {"learner": learner} | ({"numPasses": 1} if "ppo" in learner else {"learningStart": 30}) | more


def normalised(condition, world, run):
    normalise = rl.Normalise(world, condition.gamma, [[0, 1]])
    learner = normalise(trainMADDPG.buildLearner(condition, normalise.world, run))
    run.train(trainMADDPG.withPool(condition, world, run, learner), world)


PIECES = {
    "none": {},
    "nStep": {"nStep": 3},
    "prioritised": {"prioritised": True},
    "memory": {"memory": True, "memorySteps": 2},
    "localCritic": {"localCritic": ["players"]},
    "shareWeights": {"shareWeights": ["players"]},
    "ensemble": {"ensemble": ["players", "slider"], "ensembleSize": 2},
    "inferPolicies": {"inferPolicies": ["slider"]},
    "pool": {"poolTeam": "slider", "pool": ["live", "snapshots", "still"], "snapshotEvery": 4},
    "decaySteps": {"decaySteps": 50},
}


@pytest.mark.parametrize(
    ("learner", "piece"),
    [
        *((learner, piece) for learner in LEARNERS for piece in PIECES),
        ("maddpg", "all"),
        ("mappo", "all"),
        pytest.param("masac", "all", marks=pytest.mark.long),
    ],
)
@pytest.mark.usefixtures("plainGraphs")
def test_every_learner_plays_every_piece_in_a_world_of_masks_bounds_and_leavers(tmp_path, learner, piece):
    """Each piece alone learns; all together are also traced, normalised and resumed. The loop refuses illegal moves."""
    ofReplay = ["nStep", "prioritised", "inferPolicies"] if learner == "mappo" else []
    if piece in ofReplay:
        with pytest.raises(rl.BadInput, match=f"{piece} would do nothing with learner=mappo"):
            experimentIn(tasks.motley).check(small(learner, **PIECES[piece]))
    elif piece in PIECES:
        settings = small(learner, maxEpisode=8, compile=False, **PIECES[piece])
        assert experimentIn(tasks.motley).run(settings, tmp_path)["updates"] > 0
    else:
        keys = {key: value for name, own in PIECES.items() if name not in ofReplay for key, value in own.items()}
        experiment, settings = experimentIn(tasks.motley, normalised), small(learner, **keys)
        for out, stops in {"whole": [24], "parts": [12, 24]}.items():
            for stop in stops:
                experiment.run(settings | {"maxEpisode": stop}, tmp_path / out)
        assert resultOf(tmp_path / "parts")[0] == resultOf(tmp_path / "whole")[0]


@pytest.mark.parametrize(
    ("script", "settings", "cause"),
    [
        ("trainMADDPG", {"learner": "mappo", "tau": 0.5}, "tau would do nothing with learner=mappo"),
        ("trainMADDPG", {"learner": "masac", "targetNoise": 2}, "targetNoise would do nothing with learner=masac"),
        ("trainMADDPG", {"clipRatio": 0.1}, "clipRatio would do nothing with learner=maddpg"),
        ("trainMADDPG", {"learner": "sac"}, "choose from maddpg, masac, mappo"),
        ("trainMADDPG", {"memoryWidth": 8}, "with memory=false"),
        ("trainDDPG", {"learner": "sac", "noiseScale": 0.3}, "noiseScale would do nothing"),
        ("trainDDPG", {"learner": "ppo", "wiring": "separate"}, "wiring would do nothing"),
        ("trainPettingZoo", {"learner": "mappo", "tau": 0.01}, "tau would do nothing"),
        ("trainDDPG", {"env": "CartPole-v1"}, "add learner=ppo, sac or dqn"),
        ("trainDDPG", {"learner": "sac", "targetEntropy": 1}, "cannot be reached.*-inf and 0.68"),
        ("trainMADDPG", {"learner": "masac", "targetEntropy": -1}, "cannot be reached.*0 and 1.61"),
        ("trainNewcomer", {"memory": True}, "memory cannot work here"),
    ],
)
def test_what_a_learner_cannot_use_is_refused_by_name(script, settings, cause):
    with pytest.raises(rl.BadInput, match=cause):
        loadExperiment(script).check(settings)


def test_a_learners_own_defaults_name_no_folder_and_give_way_to_what_is_typed(tmp_path, monkeypatch):
    Condition, _ = trainMADDPG.experiment.Condition, monkeypatch.chdir(tmp_path)
    assert (Condition(learner="masac").twinCritics, Condition().twinCritics) == (True, False)
    assert Condition(learner="masac", gamma=0.5).gamma == 0.5
    assert trainMADDPG.experiment._defaultPath({"learner": "mappo"}).name == "trainMADDPG_learner=mappo"
    assert "with learner=mappo: " in Condition.describe()


def test_an_on_policy_learner_refuses_trainers_with_target_networks(tmp_path):
    def train(condition, world, run):
        trainers = trainMADDPG.buildTrainers(MADDPGCondition())
        run.train(trainMADDPG.buildLearner(condition, world, run, trainers=trainers), world)

    with pytest.raises(rl.BadInput, match="has target networks"):
        experimentIn(tasks.motley, train).run(small("mappo", maxEpisode=8), tmp_path)


def test_an_on_policy_learner_keeps_its_draws_in_step_with_its_buffer(tmp_path):
    def train(condition, world, run, probes):
        learner = trainMADDPG.buildLearner(condition, world, run)
        rl.buildEpisode(world, learner.act, None)(numWorlds=2)  # steps that no buffer ever gets
        act = lambda seen, runTime: [learner.act(seen, runTime) for _ in range(1 + probes)][-1]
        run.train(replace(learner, act=act), world)

    settings = small("mappo", maxEpisode=8, compile=False)
    assert experimentIn(tasks.motley, partial(train, probes=0)).run(settings, tmp_path / "a")["updates"]
    with pytest.raises(rl.BadInput, match="call its `act` once a step"):
        experimentIn(tasks.motley, partial(train, probes=1)).run(settings, tmp_path / "b")


@pytest.mark.parametrize(
    ("script", "learner", "more"),
    [
        ("trainIterSheep", "mappo", {"numWolves": 1, "maxTimeStep": 10, "sampleMethod": 2, "decaySteps": 300}),
        ("trainNewcomer", "masac", {"numFounders": 2, "numNeighbours": 1, "maxTimeStep": 5, "founderEpisodes": 8}),
        pytest.param(
            "trainNewcomer",
            "mappo",
            {"numFounders": 2, "numNeighbours": 1, "maxTimeStep": 5, "founderEpisodes": 8},
            marks=pytest.mark.long,
        ),
        ("trainDDPG", "ddpg", {"memory": True, "maxTimeStep": 5}),
        ("trainDDPG", "ppo", {"env": "CartPole-v1", "maxTimeStep": 9}),
    ],
)
def test_other_scripts_take_the_learners_and_resume(tmp_path, script, learner, more):
    more = more | ({"distilUpdates": 2, "distilEpisodes": 2} if script == "trainNewcomer" else {})
    for out, stops in {"whole": [16], "parts": [8, 16]}.items():
        for stop in stops:
            summary = loadExperiment(script).run(small(learner, maxEpisode=stop, compile=False, **more), tmp_path / out)
    assert summary["updates"] > 0
    assert resultOf(tmp_path / "parts")[0] == resultOf(tmp_path / "whole")[0]


def test_unlike_learners_cross_are_frozen_and_open_without_tensorflow(tmp_path, capsys):
    chase = {"numWolves": 1, "maxTimeStep": 10, "sightRadius": 1, "maxEpisode": 4, "compile": False}
    trainMADDPG.experiment.run(small("masac", memory=True, **chase), tmp_path / "sac")
    frozen = {"frozenTeam": "sheep", "frozenPolicies": str(tmp_path / "sac")}
    for learner in ("mappo", "maddpg"):
        assert trainMADDPG.experiment.run(small(learner, **chase, **frozen), tmp_path / learner)["updates"]
    np.testing.assert_array_equal(*(rl.loadPolicies(tmp_path / run)[1].kernel for run in ("sac", "mappo")))
    words = ["crossPlay", tmp_path / "mappo", tmp_path / "sac", "--episodes", "2", "--out", tmp_path]
    program = "import sys; from rlcompose.exec import cli; sys.exit(cli.main() or 'tensorflow' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "mappo" in done.stdout


@pytest.mark.parametrize("learner", ["masac", "mappo"])
def test_ones_own_network_stands_behind_a_memory_and_a_mask(tmp_path, learner):
    class Sine:
        def __init__(self, *shape):
            self.draw = lambda rng: [rng.normal(size=shape) / 5]

        def __call__(self, parameters, inputs):
            return inputs @ parameters[0]

    def train(condition, world, run):
        models = maddpg.buildModels(condition, world, run.generators("models"), actorNetwork=Sine, criticNetwork=Sine)
        run.train(trainMADDPG.buildLearner(condition, world, run, models), world)

    settings = small(learner, maxEpisode=8, compile=False, memory=True, shareWeights=["players"])
    del settings["layerWidth"]
    assert experimentIn(tasks.motley, train).run(settings, tmp_path)["updates"]
    slider, seen = rl.loadPolicies(tmp_path)[2], np.ones((1, 2))
    assert slider.start()(seen, np.random.default_rng(0)) == slider.start()(seen)


def returnIn(folder, buildWorld, learner, **more):
    settings = QUIET | {"learner": learner, "layerWidth": [32], "minibatchSize": 100, "numWorlds": 50, "gamma": 0.9}
    settings |= {"learningRateActor": 0.01, "learningRateCritic": 0.01}
    settings |= (
        {"learnInterval": 200} if learner == "mappo" else {"learnInterval": 10, "learningStart": 400, "tau": 0.1}
    )
    return experimentIn(buildWorld).run(settings | more, folder)["evaluation"]["learned"]["oneReturn"]


@pytest.mark.parametrize("memory", [True, False])
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.long
def test_a_cue_is_named_three_steps_later_only_with_memory(tmp_path, learner, memory):
    earned = returnIn(tmp_path, tasks.cue, learner, memory=memory, maxEpisode=1200)
    assert earned > 0.85 if memory else earned < 0.62


@pytest.mark.parametrize("masked", [True, False])
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.long
def test_the_best_open_door_is_taken_only_with_a_mask(tmp_path, learner, masked):
    """The best open door pays 3/2 + 2/4 + 1/8 = 2.125 on average; a random open one 1.06, and door 0 nothing."""
    earned = returnIn(tmp_path, tasks.doors(masked), learner, maxEpisode=2500)
    assert earned > 1.75 if masked else earned < 0.3
