"""Starting from another run, and asking a run's critics."""

import shutil

import numpy as np
import pytest
from support import ROOT, TINY, resultOf
from worlds.line import experimentOf

import rlcompose as rl
from rlcompose.exec import trainDDPG, trainMADDPG

CHASE = ROOT / "trainedModels" / "pretrained" / "chase"
IDLE = {key: TINY[key] for key in TINY if key != "layerWidth"} | {"maxEpisode": 4}
"""It ends before its first update."""


def stepOf(folder, numRows=6):
    rng, policies = np.random.default_rng(0), rl.loadPolicies(folder)
    seen = [rng.normal(size=(numRows, policy.observationSize)) for policy in policies]
    return seen, [policy(own, rng) for policy, own in zip(policies, seen, strict=True)]


def test_a_run_starts_with_the_pretrained_values_and_actions_though_its_critics_see_otherwise(tmp_path):
    """The pretrained wolves share a critic, which does not see the pooled sheep's action."""
    trainMADDPG.experiment.run(IDLE | {"startFrom": str(CHASE), "sheepSpeedMultiplier": 2}, tmp_path)
    np.testing.assert_array_equal(stepOf(tmp_path)[1], stepOf(CHASE)[1])
    ours, theirs = ([critic(*stepOf(CHASE)) for critic in rl.loadCritics(run)] for run in (tmp_path, CHASE))
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
    assert np.ptp(ours[:3], axis=0).min() > 1e-2


def test_only_the_named_team_starts_and_a_resume_does_not_start_again(tmp_path):
    settings = IDLE | {"startFrom": str(CHASE), "startTeams": ["sheep"], "compile": False}
    trainMADDPG.experiment.run(settings, tmp_path / "parts")
    areEqual = list(map(np.array_equal, stepOf(tmp_path / "parts")[1], stepOf(CHASE)[1]))
    assert areEqual == [False, False, False, True]
    for out, stop in (("whole", 16), ("parts", 12), ("parts", 16)):
        trainMADDPG.experiment.run(settings | {"maxEpisode": stop}, tmp_path / out)
    assert resultOf(tmp_path / "parts")[0] == resultOf(tmp_path / "whole")[0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"layerWidth": [8]}, r"the actor of wolves does not fit: its parameters have the shapes \[\(16, 128\)"),
        ({"numWolves": 2}, "the actor of wolves does not fit"),
        ({"learner": "masac", "layerWidth": [128, 128]}, "trained by ddpg.*startCritics=false"),
        ({"twinCritics": True}, "no twin"),
        (
            {"localCritic": ["sheep"]},
            "the critic of sheep does not fit: it saw observations or actions that are hidden",
        ),
        ({"startFrom": str(ROOT / "docs")}, "is no run folder"),
        ({"startTeams": ["lions"]}, "there is no team 'lions'"),
    ],
)
def test_what_does_not_fit_is_refused_by_name_before_any_work(settings, cause):
    with pytest.raises(rl.BadInput, match=cause):
        trainMADDPG.experiment.rehearse(trainMADDPG.experiment.check({"startFrom": str(CHASE)} | settings))


def test_agents_that_differ_cannot_start_a_team_that_shares_its_weights(tmp_path):
    trainMADDPG.experiment.run(TINY | {"maxEpisode": 4}, tmp_path / "apart")
    with pytest.raises(rl.BadInput, match="its wolves have different weights"):
        trainMADDPG.experiment.run(
            TINY | {"startFrom": str(tmp_path / "apart"), "shareWeights": ["wolves"]}, tmp_path / "b"
        )


@pytest.mark.parametrize("hasNetworks", [True, False])
def test_a_normalised_gaussian_policy_starts_as_it_ended_also_from_its_policies_alone(tmp_path, capsys, hasNetworks):
    settings = TINY | {"learner": "sac", "normalise": True, "compile": False, "maxEpisode": 12}
    trainDDPG.experiment.run(settings, first := tmp_path / "first")
    if not hasNetworks:
        (first / "networks.npz").unlink()
    played = []

    def train(condition, world, run):
        normalise = rl.Normalise(world, condition.gamma)
        learner = normalise(trainDDPG.buildLearner(condition, normalise.world, run))
        played.append(condition.prepare(learner, world, False).getPolicies()[0])

    more = settings | {"startFrom": str(first), "seed": 1}
    own = type(trainDDPG.experiment)(__file__, trainDDPG.Condition, trainDDPG.buildWorld, train)
    own.rehearse(own.check(more))
    seen = np.random.default_rng(0).normal(size=(5, 3))
    np.testing.assert_allclose(played[0](seen), rl.loadPolicies(first)[0](seen), atol=1e-5)
    assert ("does not hold each agent's critic" in capsys.readouterr().err) != hasNetworks
    with pytest.raises(rl.BadInput, match="only one of the two runs normalises"):
        trainDDPG.experiment.run(more | {"normalise": False}, tmp_path / "raw")


@pytest.mark.parametrize("learner", ["maddpg", "mappo"])
def test_a_stored_critic_gives_the_discounted_return_in_the_worlds_own_units(tmp_path, learner):
    """300 for ever is worth 300 / (1 − 0.5), and the other walker's −2 are worth −4."""

    def train(condition, world, run):
        normalise = rl.Normalise(world, condition.gamma)
        run.train(normalise(trainMADDPG.buildLearner(condition, normalise.world, run)), world)

    settings = {"learner": learner, "gamma": 0.5, "maxEpisode": 800, "numWorlds": 20, "minibatchSize": 50}
    settings |= {"compile": True, "learningRateCritic": 0.01} | ({"tau": 0.2} if learner == "maddpg" else {})
    experimentOf(train, reward=lambda *step: [300, -2]).run(settings, tmp_path)
    seen, actions = [np.zeros((1, 1))] * 2, [policy(np.zeros((1, 1))) for policy in rl.loadPolicies(tmp_path)]
    values = [critic(seen, actions if learner == "maddpg" else None)[0] for critic in rl.loadCritics(tmp_path)]
    assert values == pytest.approx([600, -4], rel=0.05)


def test_a_run_without_critics_says_so_when_one_is_asked(tmp_path):
    shutil.copy(CHASE / "policies.npz", tmp_path)
    with pytest.raises(rl.BadInput, match="no stored critic"):
        rl.loadCritics(tmp_path)[0](*stepOf(CHASE))


def test_a_recurrent_critic_that_saw_the_agents_in_another_order_is_refused(tmp_path):
    settings = TINY | {"maxEpisode": 4, "memory": True}
    trainMADDPG.experiment.run(settings | {"shareWeights": ["wolves"]}, tmp_path / "shared")
    with pytest.raises(rl.BadInput, match="it saw the agents otherwise"):
        trainMADDPG.experiment.run(settings | {"startFrom": str(tmp_path / "shared")}, tmp_path / "apart")
