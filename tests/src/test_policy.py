import numpy as np
import pytest

import rlcompose as rl
from rlcompose.loop.policy import ActorPolicy
from rlcompose.storage.policies import savePolicies


def constant(outputs, space):
    return ActorPolicy([np.zeros((1, len(outputs)), np.float32), np.array(outputs, np.float32)], space)


def test_the_forward_pass_is_relu_layers_then_a_linear_one():
    parameters = [np.array(part, np.float32) for part in ([[1, -1]], [0, 1], [[0.1], [5]], [0.2])]
    # hidden = relu([3, −3 + 1]) = [3, 0]; output = 0.3 + 0.2
    assert ActorPolicy(parameters, rl.Bounded((-2,), (2,)))([3]) == pytest.approx(2 * np.tanh(0.5))


@pytest.mark.parametrize(("output", "expected"), [(-30, [0, -3]), (0, [0.5, 2]), (30, [1, 7])])
def test_tanh_spans_bounds_that_are_not_symmetric(output, expected):
    assert constant([output] * 2, rl.Bounded((0, -3), (1, 7)))([0]).tolist() == expected


@pytest.mark.parametrize("hard", [False, True])
def test_sampled_frequencies_match_the_softmax_of_the_logits(hard):
    policy = constant(np.log([0.1, 0.2, 0.7]), rl.Choices((3,), hard))
    actions = policy(np.zeros((30_000, 1)), np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(actions.argmax(axis=1)) / 30_000, [0.1, 0.2, 0.7], atol=0.01)
    assert set(np.unique(actions)) == {0, 1} if hard else actions.min() > 0


def test_without_a_generator_the_action_is_the_softmax_every_time():
    policy = constant(np.log([0.1, 0.2, 0.7]), rl.Choices((3,)))
    np.testing.assert_allclose([policy([0]), policy([0])], [[0.1, 0.2, 0.7]] * 2, rtol=1e-6)


def test_saved_policies_come_back_with_their_spaces(tmp_path):
    policies = [constant([1, 2, 3, 4], rl.Choices((2, 2), True)), constant([0.3], rl.Bounded((0.0,), (4.0,)))]
    savePolicies(policies, tmp_path / "policies.npz")
    assert [policy([0]).tolist() for policy in rl.loadPolicies(tmp_path)] == [
        [0, 1, 0, 1],
        [pytest.approx(2 + 2 * np.tanh(0.3))],
    ]


def test_an_observation_of_the_wrong_size_is_refused():
    with pytest.raises(rl.BadInput, match="observes 1 numbers"):
        constant([0], rl.Bounded((0,), (1,)))([1, 2])
