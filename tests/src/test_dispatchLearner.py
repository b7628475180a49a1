"""The pieces of dispatch's learner, apart from any city."""

import itertools
from collections import Counter
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import huber, softmax
from scipy.stats import entropy

import rlcompose as rl
from rlcompose import dispatch
from rlcompose.buffers.rollouts import Rollout, estimateAdvantages, standardise
from rlcompose.dispatch.credit import Played
from rlcompose.dispatch.grouping import drawGroups, entropyOf
from rlcompose.dispatch.minibatches import roundsOf
from rlcompose.dispatch.networks import orthogonal
from rlcompose.dispatch.offers import Offers, Options
from rlcompose.errors import NonFinite
from rlcompose.learning import Network, Sum, Update, meanOver
from rlcompose.learning.tracing import Traced
from rlcompose.loop.learner import LossLog
from rlcompose.loop.moments import Moments

rngOf = np.random.default_rng


def test_the_surrogate_is_clipped_only_where_moving_on_would_gain():
    logProbabilities = tf.Variable(np.log([1.5, 1.5, 0.5, 0.5], dtype=np.float32))
    loss = dispatch.DecisionCosts(lambda parameters, inputs: (logProbabilities, tf.fill([4], 2.0)), 0.2, 0.01)
    with tf.GradientTape() as tape:
        value = meanOver(loss([], dispatch.Decisions(0, tf.zeros(4), tf.constant([1.0, -1, 2, -2]))).rows)
    assert float(value) == pytest.approx((-1.2 + 1.5 - 1 + 1.6) / 4 - 0.02)
    assert tape.gradient(value, logProbabilities).numpy() == pytest.approx([0, 1.5 / 4, -1 / 4, 0])


@pytest.mark.parametrize(
    ("clipValue", "delta", "expected"),
    [(None, None, [0.5, 450]), (None, 10, huber(10, [1, 30])), (0.2, 10, huber(10, [1.8, 30]))],
)
def test_the_value_loss_is_the_worse_of_the_clipped_and_the_plain(clipValue, delta, expected):
    batch = dispatch.Returns(tf.constant([1.0, 30]), tf.zeros(2), tf.constant([2.0, 0]))
    loss = dispatch.ValueCosts(lambda parameters, inputs: inputs, clipValue, delta)
    assert loss([], batch).numpy() == pytest.approx(expected)
    penalised = Sum(loss, dispatch.WeightPenalty(l1=1, l2=10))([tf.constant([-2.0]), tf.constant([[3.0]])], batch)
    assert float(meanOver(penalised.rows)) == pytest.approx(np.mean(expected) + 5 + 130)


def test_scales_and_schedules():
    scale, kernel = Moments(1), orthogonal(3, 5, rngOf(0), gain=2)
    assert scale.restore(np.array([0, 1])).tolist() == [0, 1]
    scale.add(np.array([[1.0], [3]]))
    scale.add(np.array([[8.0]]))
    assert scale.restore(np.array([0, 1])) == pytest.approx([4, 4 + np.std([1, 3, 8])])
    assert (standardise(np.array([1.0, 3])), standardise(np.array([5.0]))) == (pytest.approx([-1, 1]), [0])
    assert [rl.LinearSchedule(1, 0.2, 10)(episode) for episode in (0, 5, 99)] == pytest.approx([1, 0.6, 0.2])
    assert kernel @ kernel.T == pytest.approx(4 * np.eye(3))


def test_a_figure_that_is_no_loss_is_named_as_it_is():
    with pytest.raises(NonFinite, match=r"^entropy is not finite"):
        LossLog([(0, "actor"), (None, "entropy")]).add(np.array([[0, np.nan]]))


@pytest.mark.parametrize(("isPaid", "low", "high"), [(True, 0.9, 1), (False, 0, 0.4)])
def test_ppo_learns_a_lock_of_three_digits_on_the_common_loop_but_not_without_its_reward(isPaid, low, high):
    """A state is [step, all digits right so far], and only the last step pays."""
    code, rng, rollout = np.array([1, 0, 1]), rngOf(0), Rollout()
    actor, critic = Network([np.zeros((4, 2))]), Network([np.zeros((4, 2))])

    def transit(state, digit):
        return np.stack([state[:, 0] + 1, state[:, 1] & (digit == code[state[:, 0]])], axis=1)

    def act(state, runTime):
        return (rng.random(len(state)) < softmax(actor.arrays()[0], axis=1)[state[:, 0], 1]).astype(int)

    def judge(parameters, stepsAndDigits):
        logs = tf.nn.log_softmax(parameters[0])
        return tf.gather_nd(logs, stepsAndDigits), tf.gather(
            -tf.reduce_sum(tf.exp(logs) * logs, 1), stepsAndDigits[:, 0]
        )

    update = partial(Update, learningRate=0.05, clipNorm=0.5)
    trainActor = roundsOf("actor", actor, update(dispatch.DecisionCosts(judge)))
    trainCritic = roundsOf(
        "critic", critic, update(dispatch.ValueCosts(lambda own, state: tf.gather_nd(own[0], state)))
    )

    def learn(rollout, runTime):
        steps = rollout.take()
        states = np.concatenate([steps.observations[0], steps.nextObservations[0][-1:]])
        values, seen = critic.arrays()[0][states[..., 0], states[..., 1]], states[:-1].reshape(-1, 2)
        advantages = estimateAdvantages(steps.rewards[:, 0], values, steps.discounts[:, 0], 0.97, 0.9).ravel()
        choices = np.column_stack([seen[:, 0], steps.actions[0].ravel()])
        decisions = dispatch.Decisions(choices, judge(actor.parameters(), choices)[0], standardise(advantages))
        for _ in range(4):
            trainActor.ragged((decisions, 1.0))
            trainCritic.ragged((dispatch.Returns(seen, values[:-1].ravel(), values[:-1].ravel() + advantages), 1.0))

    reward = lambda state, digit, after: isPaid * (after[:, 0] == 3) * after[:, 1]
    step = rl.RunTimeStep(act, rl.SampleOneStep(transit, reward), None)
    episode = rl.RunEpisode(
        lambda count: np.tile([0, 1], (count, 1)), step, 3, lambda s: s[:, 0] == 3, afterEpisode=learn
    )
    rl.RunAlgorithm(episode, 500, printEpsFrequency=0, numWorlds=32)(rollout)  # the last batch is narrower
    assert low < softmax(actor.arrays()[0], axis=1)[range(3), code].prod() < high
    assert low <= critic.arrays()[0][2, 1] + 0.1 < high + 0.3
    assert trainActor.numTraces == trainCritic.numTraces == 1


def chancesInTurn(logits, repeats, picks):
    """Each pick's softmax, by masking one at a time."""
    logits = np.array(logits, float)
    for pick in picks:
        yield softmax(logits), np.isfinite(logits).sum()
        logits[pick] = logits[pick] if repeats[pick] else -np.inf


def test_picks_drawn_at_once_have_the_chances_of_picks_drawn_in_turn():
    logits, repeats, count = np.array([0.0, 1, -0.5, 0.3]), np.array([True, False, True, False]), 40_000
    rows = np.tile(np.arange(count), 4)
    picks = dispatch.pickInTurn(logits.repeat(count), rows, repeats.repeat(count), np.full(count, 3), rngOf(0))
    seen = Counter(map(tuple, (picks // count).reshape(count, 3).tolist()))
    for turns in itertools.product(range(4), repeat=3):
        chance = np.prod(
            [each[pick] for (each, _), pick in zip(chancesInTurn(logits, repeats, turns), turns, strict=True)]
        )
        assert abs(seen[turns] - count * chance) <= 4 * (count * chance) ** 0.5


def test_greedy_picks_go_down_the_scores_until_one_repeats_or_none_is_left():
    logits, rows, repeats = np.array([1.0, 3, 0, 2, 5, 6, 9]), np.array([0, 0, 0, 0, 1, 1, 2]), np.arange(7) == 0
    assert dispatch.pickInTurn(logits, rows, repeats, np.array([4, 3, 0])).tolist() == [1, 3, 0, 0, 5, 4]


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([1, 40]), st.sampled_from([0, 0.2]))
def test_each_pick_is_judged_under_its_own_mask_and_those_without_a_choice_are_left_out(seed, spread, repeating):
    rng = rngOf(seed)
    rows = rng.permutation(np.arange(6).repeat([0, 1, 2, 3, 5, 70]))
    logits, repeats = spread * rng.normal(size=len(rows)), rng.random(len(rows)) < repeating
    picks = dispatch.pickInTurn(logits / spread, rows, repeats, rng.integers(0, [5] * 5 + [60]), rng)
    expected = []
    for row in range(6):
        own = picks[rows[picks] == row]
        if repeats[rows == row].any() or len(own) < np.sum(rows == row):
            each = zip(own, chancesInTurn(np.where(rows == row, logits, -np.inf), repeats, own), strict=True)
            expected += [(pick, np.log(chances[pick]), entropy(chances)) for pick, (chances, left) in each if left > 1]
    turns, places = dispatch.traceTurns(picks, rows, repeats, 6)
    judged = np.column_stack([picks[places], *Traced(dispatch.judgeTurns, compile=False)(logits, rows, turns, 6)])
    assert judged == pytest.approx(np.reshape(expected, (-1, 3)), abs=1e-3)


def playedOver(rows, destinations, choosers):
    options = Options(np.array(rows), np.array(destinations), None)
    return Played(None, None, None, Offers(None, options, np.array(choosers), None, None), np.arange(len(rows)), None)


def test_a_cells_picks_share_its_advantage_and_nothing_follows_the_last_step():
    credit = dispatch.CreditCells(
        lambda *step: np.array([[5.0, 10], [15, 20]]), gamma=0.5, lambda_=0.5, rewardScale=0.2
    )
    advantages, targets = credit(playedOver([0, 0, 3], [0, 1, 1], [2, 0, 0, 1]), np.array([[[1.0, 1]], [[2, 8]]]))
    assert advantages.tolist() == [1 + 1 - 1 + 0.25 * (3 - 2)] * 2 + [4 - 8]
    assert targets.ravel().tolist() == [2.25, 2 + 4 + 0.25 * (4 - 8), 3, 4]


def test_a_drivers_credit_follows_it_to_where_and_when_its_trip_ends():
    """Of three drivers in cell 0, one goes to cell 1 in a step, one beyond the day's end, and one has no pick."""
    trips = SimpleNamespace(duration=np.array([1, 3, 1]), fare=np.array([2.0, 6, 8]))
    credit = dispatch.CreditDrivers(lambda *step: trips, gamma=0.5, lambda_=0.25, rewardScale=0.5)
    played = playedOver([0, 0, 3], [1, 1, 0], [3, 0, 1, 1])
    advantages, targets = credit(played, values := np.array([[[1.0, 99]], [[4, 8]]]))
    first, idler = 1 + 0.5 * (0.75 * 8 + 0.25 * 4), 0.5 * 0.75 * 4
    assert advantages.tolist() == [first - 1, 3 - 1, 4 - 8]
    assert targets.ravel()[credit.isValued(played.offers)].tolist() == [(first + 3 + idler) / 3, 0, 4]
    byTheLast = replace(credit, lambda_=0, marginalWeight=1)
    lastReturn = lambda drivers: byTheLast(playedOver([0, 0, 3], [1, 1, 0], [drivers, 0, 1, 1]), values)[1][0, 0, 0]
    assert (lastReturn(2), lastReturn(3)) == (3, 0.5 * 4)


@pytest.mark.parametrize(("isTold", "isSolved"), [(True, True), (False, False)])
def test_the_upper_policy_alone_finds_a_known_grouping_but_not_from_noise(isTold, isSolved):
    answer, rng = np.array([0, 1, 2, 2, 1, 0, 0, 2]), rngOf(0)
    upper = dispatch.UpperPolicy(8, 3, rng, learningRate=0.003)
    assert entropyOf(upper.shares()) == pytest.approx(np.log(3), abs=1e-3)
    for _ in range(80):
        groups = drawGroups(upper.shares(), 5, rng)
        upper.learn(groups, 1000 + isTold * (groups == answer).sum(axis=1) + rng.normal(0, 0.5, 5))
    assert (upper.shares()[range(8), answer].min() > 0.8) == isSolved
    assert int(upper.network.numSteps) == 40 * 4


def test_groups_are_drawn_by_their_shares_or_cut_by_level():
    groups = drawGroups(np.array([[0.2, 0, 0.8], [0, 1, 0]]), 5000, rngOf(0))
    assert np.bincount(groups[:, 0]) / 5000 == pytest.approx([0.2, 0, 0.8], abs=0.02)
    assert set(groups[:, 1]) == {1}
    assert dispatch.groupsByLevel(np.array([9, 1, 5, 3, 7, 2]), 3).tolist() == [2, 0, 1, 1, 2, 0]
