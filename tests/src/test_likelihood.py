"""The log-probabilities of stored policies, against SciPy and against the policies' own draws."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import rlcompose as rl
from rlcompose.learning import Dense, Design, DrawModel, Greedy, distributionOf
from rlcompose.loop.ensembles import EnsemblePolicy
from rlcompose.loop.memory import MemoryPolicy
from rlcompose.loop.policy import ActorPolicy
from rlcompose.loop.scaled import ScaledPolicy, Units

LOGITS, MASKED = np.float32([0.5, -1, 2, 0, 1]), rl.Choices((3, 2), hard=True, masked=True)
SEEN = np.float32([1, 1, 0, 1, 1])


def constant(space, outputs=LOGITS, size=5, **flags):
    return ActorPolicy([np.zeros((size, len(outputs)), np.float32), np.float32(outputs)], space, **flags)


@pytest.mark.parametrize("hard", [True, False])
def test_choices_agree_with_scipy_and_with_how_often_each_gets_the_most_weight(hard):
    policy = constant(rl.Choices(5, hard))
    logs = policy.logProbability(np.zeros((5, 5)), np.eye(5))
    np.testing.assert_allclose(logs, special.log_softmax(LOGITS), 1e-6)
    drawn = policy(np.zeros((40_000, 5)), np.random.default_rng(0)).argmax(axis=1)
    assert stats.chisquare(np.bincount(drawn), 40_000 * special.softmax(logs)).pvalue > 0.01
    assert policy.logProbability(np.zeros(5), [0, 0.5, 0, 0.5, 0]) == pytest.approx((logs[1] + logs[3]) / 2)


def test_parts_multiply_and_an_illegal_choice_is_impossible():
    expected = special.log_softmax(LOGITS[:2])[1] + special.log_softmax(LOGITS[3:])[0]
    assert constant(MASKED).logProbability(SEEN, [0, 1, 0, 1, 0]) == pytest.approx(expected)
    assert constant(MASKED).logProbability(SEEN, [0, 0, 1, 1, 0]) == -np.inf


def test_a_greedy_policy_lapses_among_its_legal_choices():
    policy = constant(MASKED, isOneHot=True, isDeterministic=True)
    logs = policy.logProbability([SEEN] * 2, [[1, 0, 0, 0, 1], [0, 1, 0, 0, 1]], noise=0.1)
    np.testing.assert_allclose(np.exp(logs), [0.95 * 0.95, 0.05 * 0.95])


def test_numbers_are_normal_around_the_policys_own_in_the_worlds_units():
    space, inner = rl.Bounded((0, 5, -1), (10, 5, 1)), constant(rl.Bounded((-1,) * 3, (1,) * 3), [0.3, 0, -2])
    plain = replace(inner, space=space)
    expected = stats.norm.logpdf([4, 0.5], plain(SEEN)[::2], [0.5, 0.1]).sum()
    for policy in (plain, ScaledPolicy(inner, Units(np.ones(5), np.ones(5), space))):
        assert policy.logProbability(SEEN, [4, 5, 0.5], noise=0.1) == pytest.approx(expected, 1e-5)


def test_an_ensemble_has_its_members_mean_probability():
    policy = EnsemblePolicy([constant(rl.Choices(2, True), own) for own in np.log([[0.9, 0.1], [0.3, 0.7]])])
    assert np.exp(policy.logProbability(SEEN, [1, 0])) == pytest.approx(0.6)


def test_a_recurrent_policy_agrees_with_its_draws_at_the_end_of_an_episode():
    rng = np.random.default_rng(0)
    inner = ActorPolicy([np.float32(3 * rng.normal(size=(3, 2))), np.zeros(2, np.float32)], rl.Choices(2, True))
    policy, seen = MemoryPolicy(np.float32(rng.normal(size=(3, 8))), np.zeros(8, np.float32), inner), [[1], [-2], [0]]
    player = policy.start()
    drawn = [player(np.full((20_000, 1), own), rng) for own in seen]
    expected = np.exp(policy.logProbability([seen], [[[1, 0]] * 3]))[0]
    np.testing.assert_allclose(np.mean(drawn, axis=1)[:, 0], expected, atol=0.01)
    assert abs(expected[2] - 0.5) > 0.05
    with pytest.raises(rl.BadInput, match="judges whole episodes"):
        policy.logProbability(seen, [[1, 0]] * 3)


@pytest.mark.parametrize("head", [distributionOf, Greedy])
def test_a_network_of_ones_own_is_judged_as_the_same_weights_in_a_shipped_one(head):
    class Own(Dense):
        pass

    shared = {"observationSizes": [6], "actionSpaces": [MASKED], "design": Design(head), "layerWidth": [4]}
    own, shipped = (
        DrawModel(**shared, rng=np.random.default_rng(0), actorNetwork=make).actorOf(0).policy
        for make in (lambda inputs, outputs: Own((inputs, 4, outputs)), None)
    )
    seen = np.column_stack([5 * np.random.default_rng(1).normal(size=6), np.tile(SEEN, (6, 1))])
    actions = np.hstack([np.eye(3)[[0, 0, 1, 1, 2, 2]], np.eye(2)[[0, 1] * 3]])
    np.testing.assert_allclose(own.logProbability(seen, actions), shipped.logProbability(seen, actions), atol=1e-4)


def test_an_action_of_another_size_or_a_noise_of_0_is_refused():
    for actions, noise, cause in [([1, 0], 0.2, "has 5 numbers"), (np.eye(5)[0], 0, "noise must be above 0")]:
        with pytest.raises(rl.BadInput, match=cause):
            constant(rl.Choices(5)).logProbability(SEEN, actions, noise)
