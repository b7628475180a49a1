"""SAC's and MAPPO's maths, masks and runs of steps, against values worked by hand and other libraries."""

from dataclasses import replace
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import scipy.stats
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from worlds import tasks

import rlcompose as rl
from rlcompose import learning, maddpg, ppo, sac
from rlcompose.algorithms import ddpg
from rlcompose.buffers.runs import LastEpisodes
from rlcompose.conditions import OneAgentCondition
from rlcompose.contracts import Experience
from rlcompose.learning.architectures import denseLayers
from rlcompose.learning.batches import asTensors
from rlcompose.learning.costs import huberCosts
from rlcompose.learning.playing import densePolicy
from rlcompose.loop.policy import ActorPolicy

GAUSSIAN = learning.Gaussian(rl.Bounded(-1, 1))


def modelOf(space, learner, size=1, **more):
    settings = OneAgentCondition(learner=learner)
    networks = dict.fromkeys(["actorNetwork", "criticNetwork"], denseLayers([]))
    sizes = {"observationSizes": [size], "actionSpaces": [space], "rng": np.random.default_rng(0)}
    return learning.DrawModel(design=settings.algorithm.design(settings), **sizes, **networks, **more)(
        0, learning.SeeAgents([0])
    )


def setWeights(network, weights):
    network.weights.assign(weights), network.target.assign(weights), network.changed()


def fill(buffer, lengths, rewards=None, isTerminal=False, act=lambda seen: 0 * seen):
    """Step t of episode e observes 100·e + t."""
    lengths = np.array(lengths)
    for time in range(lengths.max()):
        seen, present = 100.0 * np.arange(len(lengths))[:, None] + time, (time < lengths)[None]
        earned, goesOn = present * (1.0 if rewards is None else rewards[time]), time + isTerminal < lengths
        buffer.add(Experience([seen], [act(seen)], earned, [seen + 1], goesOn[None], present))
    buffer.finishEpisodes()


def test_a_squashed_draw_and_its_density_are_as_worked_by_hand():
    outputs, noise = tf.zeros((1, 2)), tf.constant([[0.5, 9]])
    action = GAUSSIAN.sample(outputs, noise)
    figures = [action[0, 0], -GAUSSIAN.surprise(outputs, noise)[0], GAUSSIAN.logProbability(outputs, action)[0]]
    np.testing.assert_allclose(figures, [0.4621, -0.8037, -0.8037], atol=1e-4)


def test_the_density_in_any_bounds_is_scipys_normal_through_the_tanh():
    head, drawn = learning.Gaussian(rl.Bounded(10, 30)), np.linspace(-2, 2, 5, dtype=np.float32)[:, None]
    expected = scipy.stats.norm(0.3, np.exp(-0.5)).logpdf(drawn) - np.log(1 - np.tanh(drawn) ** 2)
    found = head.logProbability(tf.constant([[0.3, -0.5]] * 5), tf.constant(20 + 10 * np.tanh(drawn)))
    np.testing.assert_allclose(found, expected[:, 0], atol=1e-3)


def test_a_gaussian_actor_explores_as_it_is_trained_and_is_stored_as_its_mode():
    parameters, seen = [np.float32([[0.3, -0.5]]), np.zeros(2, np.float32)], np.ones((4, 1))
    noise = np.random.default_rng(0).standard_normal((4, 1), np.float32)
    explore, stored = (densePolicy(GAUSSIAN.space, GAUSSIAN, parameters, explores) for explores in (True, False))
    np.testing.assert_allclose(explore(seen, np.random.default_rng(0)), 0.3 + np.exp(-0.5) * noise, 1e-5)
    np.testing.assert_allclose(stored(seen, np.random.default_rng(0)), np.tanh(0.3), 1e-6)


def test_the_soft_targets_of_even_choices_are_as_worked_by_hand_and_excess_entropy_cools():
    model, rows = modelOf(rl.Choices(2), "sac"), asTensors([([0.0], [1, 0], 3, [0.0])])
    for network, weights in zip(model.networks, ([0, 0, 0, 0], [0, 1, 7, 0], [0, 4, 0, 0]), strict=True):
        setWeights(network, weights)
    for discount in (0, 1):
        batch = sac.withSoftTargets(0.5, [model], rows.replace(discounts=[tf.fill([1, 1], float(discount))]))
        assert float(batch.rewards[0][0, 0]) == pytest.approx(3 + discount * 0.5 * 0.2 * np.log(2))
    figures = sac.TrainSoftActor(sac.actorCosts, 0.1)(0, model, rows)  # the lower twins give 1 and 0
    assert float(model.actor.network.loss) == pytest.approx(-0.5 - 0.2 * np.log(2))
    assert float(figures["entropy"]) == pytest.approx(np.log(2))
    assert model.kept["temperature"].weights.numpy() == pytest.approx(np.log(0.2) - 0.1)


def onPolicy(model, lengths, isTerminal=False, shift=0.0):
    """Play episodes in which step t of episode e observes 100·e + t, and give the rows that wait to be learned."""
    settings = OneAgentCondition(learner="ppo", gaeLambda=1, learnInterval=99, compile=False)
    world = SimpleNamespace(actionSpaces=[model.actor.space], observationSizes=[1])
    run = SimpleNamespace(generators=rl.Generators(0))
    learner = learning.learnOnPolicy(settings, world, run, [model], (None, print, print))
    fill(learner.buffer, lengths, isTerminal=isTerminal, act=lambda seen: learner.act([seen + shift], 0)[0])
    learner.afterEpisode(learner.buffer, 0)
    names = ["action", "logProbability", "value", "advantage", "target", "draw"]
    return dict(zip(names, learner.getState()["own"]["waiting"][0][:, [1, 6, 7, 8, 9, 10]].T, strict=True))


@pytest.mark.parametrize(("isTerminal", "expected"), [(False, [3.02, 2.3]), (True, [1.4, 0.5])])
def test_ppos_advantages_bootstrap_after_a_time_limit_alone(isTerminal, expected):
    def values(parameters, seen):
        return 0 * parameters[0] + tf.where(seen == 2, 2.0, 0.5)

    model = modelOf(rl.Bounded(-1, 1), "ppo")
    model = replace(model, critic=learning.Critic([learning.Network([np.zeros(1)], architecture=values)]))
    np.testing.assert_allclose(onPolicy(model, [2, 1], isTerminal)["advantage"][:2], expected, 1e-6)


def test_ppo_keeps_the_draw_and_its_probability_under_what_the_actor_saw_also_at_a_bound():
    model = modelOf(rl.Bounded(-1, 1), "ppo")
    setWeights(model.actor.network, [1, 0, 0, -1])  # the mean is the observation, which the actor sees shifted
    rows = onPolicy(model, [4], shift=12)
    assert (rows["action"] == 1).all()
    slopes = np.log(4) - 2 * rows["draw"].astype(float)  # ln(1 − tanh²), this far out
    expected = scipy.stats.norm(12 + np.arange(4), np.exp(-1)).logpdf(rows["draw"]) - slopes
    np.testing.assert_allclose(rows["logProbability"], expected, atol=1e-3)


def test_ppos_surrogate_is_clipped_only_where_that_lowers_the_gain():
    costs = ppo.clippedCosts(
        tf.math.log([[1.5], [1.5], [0.5], [0.5]]), [[2], [-2], [2], [-2]], tf.ones((4, 1)), 0.2, 0.1
    )
    np.testing.assert_allclose(costs.rows[:, 0], np.array([-2.4, 3, -1, 1.6]) - 0.1, 1e-6)
    huber = keras.losses.huber(np.zeros((2, 1)), np.array([[2.0], [-30]]), 10.0)
    np.testing.assert_allclose(huberCosts(tf.constant([2.0, -30])), huber, 1e-6)


def test_short_episodes_without_a_limit_fill_a_recurrent_minibatch_as_they_do_under_one():
    def counted(maxTimeStep):
        settings = OneAgentCondition(memory=True, minibatchSize=120)
        buffer, sample = learning.buildReplay(
            settings, SimpleNamespace(maxTimeStep=maxTimeStep, images={}), SimpleNamespace(generators=rl.Generators(0))
        )
        fill(buffer, [3] * 5)
        return len(batch := sample(buffer)), batch.present[0].sum()

    assert (counted(3), counted(1000)) == ((120, 120), (117, 117))


def test_a_masked_logit_gets_no_share_and_no_penalty():
    space, seen = rl.Choices(3, masked=True), np.float32([[1, 1, 0]])
    assert ActorPolicy([np.zeros((3, 3)), np.array([0, 0, 5.0])], space)(seen).tolist() == [[0.5, 0.5, 0]]
    model = modelOf(space, "ddpg", 3)
    setWeights(model.actor.network, [0] * 11 + [5]), setWeights(model.critic.networks[0], [0] * 7)
    assert float(maddpg.TrainActorFromSA(0.1)(0, model, [seen], [None]) or model.actor.network.loss) == 0
    smoothed = ddpg.SmoothTargetAction(lambda model, seen: model.actor.targetAction(seen[0]), 1)
    assert not smoothed(model, [seen.repeat(50, 0)]).numpy()[:, 2].any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"observe": lambda state: [0 * state]}, "its mask allows nothing"),
        ({"observe": lambda state: [state + 0.5]}, "must end in a 0 or 1"),
        ({}, "a choice that its mask forbids"),
    ],
)
def test_an_empty_mask_and_a_forbidden_move_are_refused(change, cause):
    world = replace(tasks.doors(True)(None, rl.Generators(0)), **change)
    with pytest.raises(rl.BadInput, match=cause):
        rl.playEpisodes(world, [], {0: lambda state, rng: np.eye(4)[[3] * 20]}, 20, None)


@given(st.lists(st.integers(1, 12), min_size=1, max_size=4), st.integers(1, 7), st.integers(1, 3))
def test_each_step_counts_in_one_run_after_its_past_and_before_its_next_observation(lengths, numSteps, nStep):
    cut = rl.CutIntoRuns(numSteps, 12, nStep)
    replay = rl.NStepReplay(rl.ReplayOfRuns(rl.getBuffer(99), cut), nStep, 1)
    fill(replay, lengths)
    batch = replay.take(np.arange(len(replay)))
    length = batch.layout.runLength
    seen, counted = batch.observations[0][:, 0], np.flatnonzero(batch.present[0])
    assert sorted(seen[counted]) == [100 * episode + time for episode, n in enumerate(lengths) for time in range(n)]
    for row, span in zip(counted, batch.spans[0][counted, 0].astype(int), strict=True):
        past = min(numSteps, int(seen[row]) % 100)
        assert row % length >= past
        assert row % length + span <= length
        assert seen[row - past : row + span].tolist() == list(
            np.arange(seen[row] - past, batch.nextObservations[0][row, 0])
        )


def test_the_memory_is_keras_lstm_in_training_and_in_play():
    actor, episodes = modelOf(rl.Bounded(-1, 1), "ddpg", memoryWidth=3).actor, LastEpisodes()
    fill(episodes, [5])
    runs = asTensors(rl.CutIntoRuns(9, 5)(episodes.take(np.arange(5)), episodes.lengths))
    (kernel, bias, weights, _), seen = actor.network.arrays(), np.arange(6, dtype=np.float32)[:, None]
    lstm, order = keras.layers.LSTM(3, return_sequences=True), np.arange(12).reshape(4, 3)[[0, 2, 1, 3]].ravel()
    lstm.build((1, 6, 1))
    lstm.set_weights([kernel[:1, order], kernel[1:, order], bias + np.repeat([0, 1, 0, 0], 3)])
    expected = np.hstack([np.vstack([np.zeros(3), lstm(seen[None])[0, :-1]]), seen]) @ weights
    for field, rows in (("observations", expected[:-1]), ("nextObservations", expected[1:])):
        np.testing.assert_allclose(actor.outputs(actor.network.parameters(), getattr(runs, field)[0]), rows, atol=1e-5)
    np.testing.assert_allclose(list(map(actor.policy.start(), seen)), np.tanh(expected), atol=1e-5)
    with pytest.raises(rl.BadInput, match="start"):
        actor.policy(seen)
