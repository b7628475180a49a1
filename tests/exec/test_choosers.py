"""Q-learners and HAPPO in whole runs: with every piece, beside other teams, and once they are stored."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from support import resultOf
from worlds import tasks

import rlcompose as rl
from rlcompose.algorithms import happo
from rlcompose.conditions import MADDPGCondition
from rlcompose.exec import trainMADDPG
from rlcompose.exec.experiment import Experiment, loadExperiment
from rlcompose.learning import Costs, Dense
from rlcompose.loop.policy import NUMPY, forward
from rlcompose.loop.portable import asOnnx
from rlcompose.teams import buildModels

QUIET = {"pictures": False, "evaluateEvery": 0, "saveEvery": 10**6, "evaluationEpisodes": 5}
SMALL = QUIET | {"layerWidth": [8], "minibatchSize": 14, "learnInterval": 30, "numWorlds": 4}


def withState(condition, generators):
    return replace(tasks.motley(condition, generators), globalState=lambda state: 100 * state[..., 1:])


def normalised(condition, world, run):
    normalise = rl.Normalise(world, condition.gamma, [[0, 1]] * bool(condition.shareWeights))
    learner = normalise(trainMADDPG.buildLearner(condition, normalise.world, run))
    run.train(trainMADDPG.withPool(condition, world, run, learner), world)


OF_REPLAY = {"nStep": 3, "prioritised": True, "learningStart": 30}
POOL = {"poolTeam": "slider", "pool": ["live", "snapshots", "still"], "snapshotEvery": 4}


@pytest.mark.parametrize(
    ("learners", "more"),
    [
        (("qmix", "maddpg"), OF_REPLAY | POOL | {"memory": True, "memorySteps": 2, "decaySteps": 50}),
        (("iql", "masac"), OF_REPLAY | {"shareWeights": ["players"], "ensemble": ["slider"], "compile": False}),
        (("happo", "happo"), POOL | {"memory": True, "memorySteps": 2, "numPasses": 1, "compile": False}),
    ],
)
@pytest.mark.usefixtures("plainGraphs")
def test_they_resume_exactly_with_masks_a_global_state_and_the_other_pieces(tmp_path, learners, more):
    experiment = Experiment(__file__, MADDPGCondition, withState, normalised)
    settings = SMALL | more | {"learner": dict(zip(["players", "slider"], learners, strict=True))}
    for out, stops in {"whole": [20], "parts": [12, 20]}.items():
        for stop in stops:
            assert experiment.run(settings | {"maxEpisode": stop}, tmp_path / out)["updates"]
    assert resultOf(tmp_path / "parts")[0] == resultOf(tmp_path / "whole")[0]


@pytest.mark.parametrize(("learner", "earned"), [("vdn", 7), ("qmix", 8)])
def test_in_the_two_step_game_vdn_settles_for_7_and_qmix_finds_8(tmp_path, learner, earned):
    settings = QUIET | {"learner": learner, "epsilonEnd": 1, "gamma": 0.99, "nStep": 1, "layerWidth": [16], "tau": 0.1}
    settings |= {"maxEpisode": 4000, "learningStart": 200, "learnInterval": 8, "minibatchSize": 128, "decaySteps": 8000}
    experiment = Experiment(__file__, MADDPGCondition, tasks.twoStep, trainMADDPG.train)
    assert experiment.run(settings | {"learningRateCritic": 0.01}, tmp_path)["evaluation"]["learned"] == {
        "pairReturn": earned
    }
    if learner == "vdn":
        first, second = (forward(own.parameters, np.eye(4)[2], NUMPY) for own in rl.loadPolicies(tmp_path))
        np.testing.assert_allclose(first[:, None] + second, [[-1.5, 2.5], [2.5, 6.5]], atol=0.4)


def test_the_members_of_a_mixed_team_have_one_unit_of_reward(tmp_path):
    world, units = tasks.motley(None, rl.Generators(0)), {}
    for name in ("iql", "vdn"):
        condition = MADDPGCondition(learner={"players": name}, layerWidth=[2])
        normalise, run = rl.Normalise(world, 0.9), type("Run", (), {"generators": rl.Generators(0)})
        learner = normalise(trainMADDPG.buildLearner(condition, normalise.world, run))
        rl.buildEpisode(world, learner.act, None)(learner.buffer, numWorlds=20)
        units[name] = {normalise.rewardUnit(agent) for agent in (0, 1)}
    assert (len(units["iql"]), len(units["vdn"])) == (2, 1)


@pytest.mark.usefixtures("plainGraphs")
def test_a_chase_by_own_networks_and_terms_is_greedy_when_it_is_stored_exported_and_frozen(tmp_path):
    class Own(Dense):
        pass

    def train(condition, world, run):
        models = buildModels(condition, world, run.generators("models"), **networks)
        term = lambda model, parameters, batch, noise: Costs(0 * batch.rewards[0], seven=7 + 0 * batch.rewards[0])
        run.train(trainMADDPG.buildLearner(condition, world, run, models, actorTerms=[term]), world)

    settings = SMALL | {"learner": "vdn", "numWolves": 2, "maxTimeStep": 5, "maxEpisode": 16, "learningStart": 30}
    seen = np.random.default_rng(0).normal(size=(50, 14)).astype(np.float32)
    for name, networks in {"own": {"actorNetwork": lambda *sizes: Own(sizes)}, "shipped": {}}.items():  # noqa: B007
        replace(trainMADDPG.experiment, train=train).run(settings | {"compile": False}, tmp_path / name)
        policy = rl.loadPolicies(tmp_path / name)[0]
        actions = policy(seen, np.random.default_rng(0))
        assert (np.sort(actions) == [0, 0, 0, 0, 1]).all()
        np.testing.assert_array_equal(actions, policy(seen))
        np.testing.assert_array_equal(
            actions, onnxruntime.InferenceSession(asOnnx(policy)[0]).run(None, {"observation": seen})[0]
        )
        assert resultOf(tmp_path / name)[1][-1]["wolvesSeven"] == "7.0"
    frozen = {
        "learner": "maddpg",
        "frozenTeam": "wolves",
        "frozenPolicies": str(tmp_path / "shipped"),
        "compile": False,
    }
    trainMADDPG.experiment.run(settings | frozen, tmp_path / "against")
    np.testing.assert_array_equal(rl.loadPolicies(tmp_path / "against")[0](seen, np.random.default_rng(1)), actions)


def test_happo_draws_a_new_order_for_each_round_and_hands_ratios_to_teammates_alone(tmp_path, monkeypatch):
    handed, withRatios = [], happo.withRatios
    monkeypatch.setattr(
        happo, "withRatios", lambda rows, own, later: handed.append(later) or withRatios(rows, own, later)
    )
    settings = SMALL | {"learner": "happo", "numPasses": 1, "learnInterval": 1, "maxEpisode": 24, "compile": False}
    Experiment(__file__, MADDPGCondition, tasks.motley, trainMADDPG.train).run(
        settings | {"minibatchSize": 99}, tmp_path
    )
    assert len(handed) == 6
    assert {tuple(own) for own in handed} == {(0,), (1,)}


@pytest.mark.parametrize(
    ("script", "settings", "cause"),
    [
        (
            "trainMADDPG",
            {"learner": "happo", "shareWeights": ["wolves"]},
            "shareWeights cannot work with learner=happo",
        ),
        ("trainMADDPG", {"learner": "qmix", "localCritic": ["wolves"]}, "localCritic cannot work with learner=qmix"),
        ("trainMADDPG", {"learner": "iql", "ensemble": ["sheep"]}, "ensemble cannot work with learner=iql"),
        ("trainMADDPG", {"learner": "vdn", "pooledCritic": True}, "pooledCritic would do nothing with learner=vdn"),
        ("trainMADDPG", {"learner": "vdn", "mixerWidth": 8}, "mixerWidth would do nothing with learner=vdn"),
        ("trainMADDPG", {"learner": "qmix", "learningRateActor": 0.1}, "learningRateActor would do nothing"),
        ("trainMADDPG", {"learner": "qmix", "twinCritics": True}, "twinCritics would do nothing"),
        ("trainMADDPG", {"epsilonEnd": 0.1}, "epsilonEnd would do nothing with learner=maddpg"),
        ("trainDDPG", {"learner": "dqn"}, "learner=dqn needs discrete actions"),
    ],
)
def test_a_pair_that_cannot_work_is_refused_by_name(script, settings, cause):
    with pytest.raises(rl.BadInput, match=cause):
        loadExperiment(script).check(settings)


@pytest.mark.long
@pytest.mark.parametrize(("memory", "least", "most"), [(True, 0.95, 1), (False, 0.4, 0.6)])
def test_q_learning_recalls_a_cue_only_with_memory(tmp_path, memory, least, most):
    settings = QUIET | {"learner": "iql", "memory": memory, "maxEpisode": 3000, "epsilonSteps": 5000}
    settings |= {"learningStart": 400, "learnInterval": 10, "minibatchSize": 128, "evaluationEpisodes": 500}
    summary = Experiment(__file__, MADDPGCondition, tasks.cue, trainMADDPG.train).run(settings, tmp_path)
    assert least <= summary["evaluation"]["learned"]["oneReturn"] <= most
