"""Pooled critics, one step for a team, and policies that play in a team of another size."""

import json

import numpy as np
import pytest
import tensorflow as tf
from support import TINY, resultOf

import rlcompose as rl
from rlcompose.buffers.miniBatch import Layout, MiniBatch
from rlcompose.environment import particle
from rlcompose.exec import cli, trainMADDPG, trainParticle
from rlcompose.learning import Network, dense
from rlcompose.learning.batches import byTeams
from rlcompose.learning.pooling import PooledCritic, drawPooled
from rlcompose.run import loadState

TEAMS, LAYOUT = [range(3), range(3, 5)], Layout((2, 2, 2, 1, 1), (1,) * 5)
SWARM = TINY | {"pooledCritic": True, "numNeighbours": 2, "numWolves": 3, "maxEpisode": 16}


def test_rows_in_blocks_give_the_values_and_gradients_of_one_product(monkeypatch):
    monkeypatch.setattr(dense, "BLOCK_ROWS", 4)
    rng = np.random.default_rng(0)
    inputs, kernel = np.float32(rng.normal(size=(11, 5))), np.float32(rng.normal(size=(5, 2)))
    with tf.GradientTape() as tape:
        tape.watch(parameters := [tf.constant(kernel), tf.ones(2)])
        loss = tf.nn.l2_loss(outputs := dense.Dense()(parameters, tf.constant(inputs)))
    np.testing.assert_allclose(outputs, inputs @ kernel + 1, atol=1e-5)
    np.testing.assert_allclose(tape.gradient(loss, parameters[0]), inputs.T @ (inputs @ kernel + 1), atol=1e-4)


@pytest.mark.parametrize("blockRows", [1, 8, 100])
def test_each_member_is_judged_as_a_loop_over_members_would_with_only_its_own_action_changed(monkeypatch, blockRows):
    monkeypatch.setattr(dense, "BLOCK_ROWS", blockRows)
    rng = np.random.default_rng(0)
    parameters = [np.float32(own + 0.1) for own in drawPooled([3, 2], [4, 6], rng)]
    rows = MiniBatch(rng.normal(size=(7, LAYOUT.width)).astype(np.float32), LAYOUT)
    batch, fresh = byTeams(MiniBatch(tf.constant(rows.table), LAYOUT), TEAMS), np.float32(rng.normal(size=(7, 3)))

    def expected(member, action):
        actions = [action if agent == member else own for agent, own in enumerate(rows.actions)]
        inputs = map(np.hstack, zip(rows.observations, actions, strict=True))
        encoded = [
            np.maximum(own @ parameters[2 * (agent > 2)] + parameters[2 * (agent > 2) + 1], 0)
            for agent, own in enumerate(inputs)
        ]
        joined = np.hstack([encoded[member], np.mean(encoded[:3], axis=0), np.mean(encoded[3:], axis=0)])
        return np.maximum(joined @ parameters[4] + parameters[5], 0) @ parameters[6] + parameters[7]

    critic = PooledCritic([Network(parameters)], [3, 2], 0)
    changed = [critic.networks[0].parameters(), lambda *shown: shown, batch.observations, batch.actions, 0]
    asPlayed, asChanged = critic.value(*changed[2:4]), critic.valueOfChange(*changed, tf.constant(fresh.reshape(-1, 1)))
    for found, own in ((asPlayed, np.hstack(rows.actions[:3])), (asChanged, fresh)):
        values = found.numpy().reshape(7, 3)
        np.testing.assert_allclose(values, np.hstack([expected(at, own[:, [at]]) for at in range(3)]), atol=1e-5)


def test_an_agent_sees_the_nearest_of_each_kind_first():
    state = np.array([[0, 0, 1, 1], [3, 0, 2, 2], [1, 0, 3, 3], [0, 2, 4, 4], [0, 1, 5, 5]], float)
    wolf, *_, sheep = particle.buildObserve(particle.Cast(3, 2, 0), numNeighbours=1)(state)
    assert wolf.tolist() == [1, 1, 0, 0, 1, 0, 3, 3, 0, 1, 5, 5]
    assert sheep.tolist() == [5, 5, 0, 1, 0, 1, 4, 4, 0, -1, 1, 1]


@pytest.mark.parametrize("learner", ["maddpg", pytest.param("masac", marks=pytest.mark.long)])
@pytest.mark.usefixtures("plainGraphs")
def test_a_team_takes_one_step_a_round_resumes_and_plays_with_more_members(tmp_path, capsys, learner):
    for out, stops in {"whole": [16], "parts": [12, 16]}.items():
        for stop in stops:
            summary = trainMADDPG.experiment.run(
                SWARM | {"maxEpisode": stop, "learner": learner, "compile": learner == "maddpg"}, tmp_path / out
            )
    assert resultOf(tmp_path / "parts") == resultOf(tmp_path / "whole")
    assert [own["actor"]["network"]["numSteps"] for own in loadState(tmp_path / "whole")["models"]] == [
        summary["updates"]
    ] * 2
    assert all(resultOf(tmp_path / "whole")[1][-1][f"{team}CriticLoss"] for team in ("wolves", "sheep"))
    assert cli.main(["evaluate", str(tmp_path / "whole"), "numWolves=9", "--matchup", "learned", "--json"]) == 0
    assert "touches" in json.loads(capsys.readouterr().out)["evaluation"]["learned"]


def test_unlike_policies_play_no_other_team_and_clashing_keys_are_named():
    with pytest.raises(rl.BadInput, match="do not share their weights"):
        rl.recast(
            [rl.loop.policy.ActorPolicy([np.full(1, own)], rl.Choices(1)) for own in (0, 1)], {"a": [0, 1]}, {"a": [0]}
        )
    with pytest.raises(rl.BadInput, match="pooledCritic cannot work with memory"):
        trainMADDPG.experiment.check(SWARM | {"memory": True})


@pytest.mark.parametrize(("rate", "learns"), [(0.01, True), (1e-9, False)])
@pytest.mark.long
def test_a_swarm_learns_to_go_to_landmarks_but_not_when_its_actor_stands_still(tmp_path, rate, learns):
    settings = {
        "scenario": "navigation",
        "numAgents": 2,
        "numNeighbours": 1,
        "pooledCritic": True,
        "layerWidth": [32, 32],
    }
    settings |= {"maxEpisode": 1500, "minibatchSize": 64, "nStep": 3, "learningRateActor": rate, "maxTimeStep": 12}
    scores = trainParticle.experiment.run(
        settings | {"learnInterval": 25, "pictures": False, "evaluateEvery": 0, "evaluationEpisodes": 200}, tmp_path
    )
    distances = {name: own["finalDistance"] for name, own in scores["evaluation"].items()}
    assert (distances["learned"] < 0.7 * distances["random"]) == learns


@pytest.mark.parametrize("worlds", [(), (4,)])
def test_agents_that_act_together_get_the_actions_that_each_would_alone(worlds):
    rng = np.random.default_rng(0)
    seen, actors = (
        list(rng.normal(size=(4, *worlds, 3))),
        [lambda own, runTime: -own] + [lambda own, runTime: own[..., 1:]] * 3,
    )
    alone, together = (rl.ActEach(actors, together=teams)(seen, 0) for teams in ((), [range(1, 3)]))
    assert [own.tolist() for own in together] == [own.tolist() for own in alone]


def test_a_large_team_practises_small_resumes_and_is_measured_whole(tmp_path):
    settings = TINY | {"scenario": "navigation", "pooledCritic": True, "numNeighbours": 1, "compile": False}
    for out, stop in (("whole", 16), ("parts", 12), ("parts", 16)):
        trainParticle.experiment.run(
            settings | {"numAgents": 9, "practiceAgents": 2, "maxEpisode": stop}, tmp_path / out
        )
    assert resultOf(tmp_path / "parts") == resultOf(tmp_path / "whole")
    row = resultOf(tmp_path / "whole")[1][-1]
    assert float(row["learned.distance"]) > 1.5 * float(row["distance"])  # a sum over nine landmarks, and over two
    assert len(rl.loadPolicies(tmp_path / "whole")) == 9
    assert rl.loadTrajectories(tmp_path / "whole").recording.states.shape[2] == 18
