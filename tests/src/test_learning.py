"""The networks, updates and TD3 pieces that DDPG and MADDPG share."""

import numpy as np
import pytest
import tensorflow as tf

import rlcompose as rl
from rlcompose.buffers.miniBatch import asMiniBatch
from rlcompose.errors import NonFinite
from rlcompose.learning import Actor, Critic, Network, Round, Step, Update, UpdateParameters, rounds, tracing
from rlcompose.learning.batches import asTensors
from rlcompose.learning.costs import Costs, Sum, squaredError
from rlcompose.learning.dense import TENSORFLOW, glorotParameters
from rlcompose.learning.network import clipEachByNorm
from rlcompose.maddpg import SmoothTargetAction
from rlcompose.maddpg import resetTargetParamToTrainParam as resetTargets


def fit(critic, seen, done, targets, learningRate):
    costsOf = lambda parameters: squaredError(critic.evaluate(parameters, seen, done), targets)
    for network in critic.networks:
        Update(costsOf, learningRate).step(network, costsOf)
    return critic.networks[0].loss


def linear(kernel, bias=0.0):
    return Network([np.array(kernel, float).reshape(-1, 1), np.array([bias])])


def test_a_loss_that_cannot_teach_is_refused_and_an_unused_parameter_stays():
    network = linear([1, -2], 3)
    with pytest.raises(rl.BadInput, match="does not depend on the parameters"):
        network.descend(lambda parameters: tf.reduce_sum(network.weights), 0.1)
    with pytest.raises(rl.BadInput, match="take its mean"):
        network.descend(lambda parameters: parameters[0] ** 2, 0.1)
    network.descend(lambda parameters: tf.reduce_sum(parameters[0]), 0.1)
    assert network.weights.numpy() == pytest.approx([0.9, -2.1, 3])


def test_an_update_weights_each_row_by_its_presence_and_its_weight_whatever_the_loss():
    network, costs = linear([0]), tf.constant([[2.0], [4], [float("nan")], [8]])
    costsOf = lambda parameters: Costs(costs + parameters[1], size=2 * costs, errors=-tf.ones(4))
    figures = Update(costsOf, 0.1).step(network, costsOf, present=[1, 1, 0, 0], weights=[1, 0.5, 1, 1])
    assert (float(network.loss), float(figures["size"])) == ((2 + 0.5 * 4) / 2, 6)
    assert figures["errors"].numpy().ravel().tolist() == [1, 1, 0, 0]
    assert network.firstMoment.numpy() == pytest.approx([0, 0.1 * (1 + 0.5) / 2])


def test_terms_add_row_by_row_and_costs_that_are_no_column_are_refused():
    total = Sum(lambda: Costs([[1.0], [2]], entropy=[5.0, 6]), lambda: tf.constant([10.0, 20]))()
    assert (total.rows.numpy().tolist(), list(total.figures)) == ([[11], [22]], ["entropy"])
    for wrong, cause in ((tf.ones((2, 1)) - tf.ones(2), "pairs every row"), (tf.constant(1.0), "not their mean")):
        with pytest.raises(rl.BadInput, match=cause):
            Costs(wrong)


def test_each_call_for_a_target_action_is_a_new_sample():
    actor = Actor(Network([np.zeros((1, 3)), np.zeros(3)]), rl.Choices(3), np.random.default_rng(0))
    seen = asTensors([([1.0], [0, 0, 1], 0, [1.0])]).nextObservations[0]
    assert len({actor.targetAction(seen).numpy().tobytes() for _ in range(8)}) == 8


def test_steps_follow_adams_equations():
    network, weights, mean, square = linear([1, -2], 3), np.array([1.0, -2, 3]), 0, 0
    for step in range(1, 6):
        network.descend(lambda parameters: sum(tf.reduce_sum(part**3) for part in parameters), 0.1)
        gradient = 3 * weights**2
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        weights -= 0.1 * (mean / (1 - 0.9**step)) / np.sqrt(square / (1 - 0.999**step))
    np.testing.assert_allclose(network.weights.numpy(), weights, rtol=1e-4)


def test_each_tensor_is_clipped_on_its_own():
    clipped = clipEachByNorm([tf.constant([3.0, 4.0]), tf.constant([[0.1]]), tf.zeros(2)], 0.5)
    np.testing.assert_allclose(np.concatenate([np.ravel(part) for part in clipped]), [0.3, 0.4, 0.1, 0, 0], rtol=1e-6)


def test_kernels_are_glorot_uniform_and_biases_zero():
    kernel, bias = glorotParameters([(100, 50)], np.random.default_rng(0))
    assert np.abs(kernel).max() == pytest.approx(0.2, abs=1e-3)  # √(6/150)
    assert bias.tolist() == [0] * 50


def test_each_model_has_its_own_count_and_no_tau_is_a_hard_copy():
    first, second, update = Critic([linear([0])]), Critic([linear([0])]), UpdateParameters(2, 0.25)
    for model in (first, second):
        model.networks[0].weights.assign([8, 4])
        assert update(model).networks[0].target.numpy().tolist() == [0, 0]
    assert update(first).networks[0].target.numpy().tolist() == [2, 1]
    assert UpdateParameters(1)(first).networks[0].target.numpy().tolist() == [8, 4]
    assert resetTargets([second])[0].networks[0].target.numpy().tolist() == [8, 4]


@pytest.mark.parametrize("arguments", [(0.01,), (0.01, 1), (0, 0.01), (2.5,), (1, 100), (1, -0.1)])
def test_a_rate_in_place_of_the_interval_or_the_reverse_is_refused(arguments):
    with pytest.raises(rl.BadInput, match="paramUpdateInterval|tau"):
        UpdateParameters(*arguments)


def test_each_row_is_fitted_to_its_own_target_also_where_targets_are_no_column():
    seen, targets = [[[1.0], [3.0]]], tf.constant([1.0, 3.0])
    assert fit(Critic([linear([1])]), seen, [], targets, learningRate=0.1).numpy() == 0


def test_twins_bootstrap_from_the_lower_and_both_learn():
    critic, seen, done = Critic([linear([1, 0]), linear([-1, 0])]), [[[2.0], [-3.0]]], [[[0.0], [0.0]]]
    assert critic.targetValue(seen, done).numpy().tolist() == [[-2], [-3]]
    fit(critic, seen, done, tf.zeros((2, 1)), learningRate=0.5)
    assert [network.weights[0].numpy() for network in critic.networks] == pytest.approx([0.5, -0.5], abs=1e-4)


def test_smoothed_target_actions_are_clipped_and_stay_inside_bounds_that_are_not_symmetric():
    rng = np.random.default_rng(0)
    actor = Actor(Network([np.zeros((1, 2)), np.array([0, 30])]), rl.Bounded((0.0, -3.0), (1.0, 7.0)), rng)
    actions = SmoothTargetAction(Actor.targetAction, 1.0, 0.5)(actor, np.zeros((2000, 1))).numpy()
    assert (actions.min(axis=0).tolist(), actions.max(axis=0).tolist()) == ([0.25, 4.5], [0.75, 7])


@pytest.mark.parametrize("hard", [False, True])
def test_each_part_of_a_move_and_speak_action_sums_to_one_and_gets_a_gradient(hard):
    rng = np.random.default_rng(0)
    actor, logits = Actor(linear([0]), rl.Choices((5, 10), hard), rng), tf.zeros((4, 15))
    with tf.GradientTape() as tape:
        tape.watch(logits)
        action = actor.sample(logits)
        value = action[:, 0] + action[:, 7]
    np.testing.assert_allclose([action[:, :5].numpy().sum(1), action[:, 5:].numpy().sum(1)], 1, rtol=1e-6)
    assert (tape.gradient(value, logits).numpy() != 0).all()


def test_sampling_in_a_graph_matches_the_softmax_and_differs_from_call_to_call():
    actor = Actor(linear([0]), rl.Choices((3,)), np.random.default_rng(0))
    sample = tf.function(lambda: actor.sample(tf.math.log([[0.1, 0.2, 0.7]] * 5000)), autograph=False)
    first, second = sample().numpy(), sample().numpy()
    np.testing.assert_allclose(np.bincount(first.argmax(axis=1)) / 5000, [0.1, 0.2, 0.7], atol=0.02)
    assert (first != second).any()


def test_the_short_cut_to_one_actions_gradient_equals_the_plain_gradient():
    rng = np.random.default_rng(0)
    critic = Critic([Network(glorotParameters([(9, 6), (6, 6), (6, 1)], rng))])
    seen, before, own, after = (tf.constant(rng.normal(size=(5, size)), tf.float32) for size in (3, 1, 2, 3))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(own)
        plain, view = critic.value([seen], [before, own, after]), lambda *shown: shown
        short = critic.valueOfChange(critic.networks[0].parameters(), view, [seen], [before, None, after], 1, own)
    np.testing.assert_allclose(tape.gradient(short, own), tape.gradient(plain, own), atol=1e-6)


def test_a_thin_layer_has_the_value_and_the_gradients_of_a_matrix_product():
    rng = np.random.default_rng(0)
    arguments = [tf.constant(rng.normal(size=shape), tf.float32) for shape in ((6, 3), (3, 5), 5)]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(arguments)
        thin, plain = tf.sin(TENSORFLOW.dense(*arguments)), tf.sin(arguments[0] @ arguments[1] + arguments[2])
    for ours, theirs in zip(*([result, *tape.gradient(result, arguments)] for result in (thin, plain)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def fitRewards(compile):
    network = linear([0])
    train = lambda batch: fit(Critic([network]), batch.observations, [], batch.rewards[0], learningRate=0.1)
    return rounds.RunRounds(Round([Step((0, "actor"), network, train)]), [], compile), network


@pytest.mark.parametrize("way", ["xla", "graph", "public call"])
def test_many_rounds_in_a_call_equal_eager_rounds_one_by_one(monkeypatch, way):
    if way == "graph":
        monkeypatch.setattr(rounds, "XLA_BELOW", 0)
    if way == "public call":
        monkeypatch.setattr(tracing, "inspect", None)  # as where the internals differ
    batches = [[asMiniBatch([([1.0], [0], reward, [0])])] for reward in range(21)]
    (compiled, fast), (eager, slow) = fitRewards(True), fitRewards(False)
    fast.arrays()
    compiled(batches)
    for batch in batches:
        eager([batch])
    np.testing.assert_allclose(fast.arrays()[0], slow.arrays()[0], rtol=1e-4)
    assert compiled.log.take() == pytest.approx(eager.log.take(), rel=1e-4)


def test_a_loss_that_overflows_is_named():
    with pytest.raises(NonFinite, match="the actor loss of agent 0"):
        fitRewards(True)[0]([[asMiniBatch([([1.0], [0], 1e30, [0])])]])
