"""The mixers and the targets of Q-learning, and HAPPO's ratios, against values worked by hand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from worlds import tasks

import rlcompose as rl
from rlcompose import happo, ppo, qmix
from rlcompose.buffers.miniBatch import MiniBatch
from rlcompose.conditions import MADDPGCondition
from rlcompose.contracts import Experience
from rlcompose.learning import tf
from rlcompose.learning.batches import asTensors
from rlcompose.loop.exploration import EpsilonGreedy
from rlcompose.teams import buildModels, buildTrainers


def test_the_mixers_give_the_values_worked_by_hand():
    values = tf.constant([[1.0, 2]])
    weights = [tf.constant([own], tf.float32) for own in ([[0.5, 0], [0.25, 1]], [0, -3], [2, 1], [0.5])]
    assert float(qmix.mix(values, *weights)[0, 0]) == pytest.approx(2 + np.expm1(-1) + 0.5)
    assert float(qmix.mix(values, -weights[0], weights[1], -weights[2], weights[3])[0, 0]) == pytest.approx(
        1.8679, 1e-4
    )
    assert float(qmix.Add()([], values)[0, 0]) == 3


@given(st.integers(0, 2**30), st.integers(1, 4))
def test_qmix_never_falls_when_a_members_value_rises(seed, numMembers):
    rng, mixer = np.random.default_rng(seed), qmix.Monotonic(4, numMembers, 3 + numMembers)
    parameters = [np.float32(3 * rng.normal(size=part.shape)) for part in mixer.draw(rng)]
    inputs = np.float32(rng.normal(size=(20, 3 + numMembers)))
    higher = inputs + np.float32(rng.random(inputs.shape)) * (np.arange(3 + numMembers) >= 3)
    assert (mixer(parameters, tf.constant(higher)) >= mixer(parameters, tf.constant(inputs)) - 1e-3).numpy().all()


def constantModels(learner, **more):
    """Give two agents whose networks and targets have the same values whatever they see."""
    condition = MADDPGCondition(learner=learner, gamma=0.5, layerWidth=[2], **more)
    world = replace(tasks.twoStep(None, None), actionSpaces=[rl.Choices(3, hard=True, masked=True)] * 2)
    models = buildModels(condition, world, np.random.default_rng(0))
    for model, trained, target in zip(models, ([1, 2, 9], [3, 0, 9]), ([50, 10, 9], [20, 70, 9]), strict=True):
        zeros = [0 * part for part in model.actor.network.arrays()[:-1]]
        model.actor.network.startFrom([*zeros, np.array(trained)])
        model.actor.network.target.assign(np.concatenate([*map(np.ravel, zeros), target], dtype=np.float32))
    return condition, models


def rowOf(discounts=(1, 1), present=(1, 1)):
    """The agents take their first choices and earn 2 and 4. The third choice is never legal."""
    seen, done = [np.array([[0.0, 1, 1, 0]])] * 2, [np.array([[1.0, 0, 0]])] * 2
    columns = (np.array(own, float)[:, None] for own in ((2, 4), discounts, present))
    return asTensors(MiniBatch.ofExperience(Experience(seen, done, next(columns), seen, *columns)))


@pytest.mark.parametrize(
    ("learner", "row", "errors"),
    [
        ("iql", {}, [1 - (2 + 0.5 * 10), 3 - (4 + 0.5 * 20)]),
        ("iql", {"discounts": (0, 0.5)}, [1 - 2, 3 - (4 + 0.25 * 20)]),
        ("vdn", {}, [4 - (3 + 0.5 * 30)]),
        ("vdn", {"discounts": (0, 0)}, [4 - 3]),
        ("vdn", {"discounts": (0, 1)}, [4 - (3 + 0.5 * 20)]),
        ("vdn", {"present": (0, 1)}, [3 - (2 + 0.5 * 20)]),
    ],
)
def test_the_trained_network_picks_a_legal_choice_its_target_values_it_and_leavers_add_nothing(learner, row, errors):
    condition, models = constantModels(learner)
    train, batch = buildTrainers(condition).trainCritic, qmix.withTeamTargets(models, rowOf(**row))
    for agent, error in enumerate(errors):
        assert float(train(agent, models, batch)["errors"][0, 0]) == pytest.approx(abs(error))
        assert float(models[agent].critic.networks[0].loss) == pytest.approx(error**2)


def test_one_step_moves_every_network_of_a_team_once():
    condition, models = constantModels("qmix")
    networks = [models[0].actor.network, models[1].actor.network, *models[0].critic.networks]
    before = [own.weights.numpy() for own in networks]
    buildTrainers(condition).trainCritic(0, models, qmix.withTeamTargets(models, rowOf()))
    assert models[0].critic is models[1].critic
    assert [int(own.numSteps) for own in networks] == [1, 1, 1]
    assert all((own.weights.numpy() != was).any() for own, was in zip(networks, before, strict=True))


def test_epsilon_greedy_draws_evenly_among_the_legal_choices_of_each_part():
    seen, greedy = np.tile([1.0, 0, 1, 1, 1], (20_000, 1)), np.tile([1.0, 0, 0, 1, 0], (20_000, 1))
    spaces = {0: rl.Choices((3, 2), masked=True)}
    act = EpsilonGreedy(lambda *_: [greedy, greedy], spaces, rl.LinearSchedule(1, 0, 100), np.random.default_rng(0))
    explored, other = act([seen, seen], 60)
    np.testing.assert_allclose(explored.mean(axis=0), [0.8, 0, 0.2, 0.8, 0.2], atol=0.01)
    assert other is greedy


def test_happo_hands_on_an_agents_ratio_after_its_step():
    models = buildModels(MADDPGCondition(learner="happo"), tasks.twoStep(None, None), np.random.default_rng(0))
    network = models[0].actor.network
    network.startFrom([*(0 * part for part in network.arrays()[:-1]), np.log([0.55, 0.45])])
    seen, done, ones = [np.eye(4)[:2]] * 2, [np.eye(2)[[0, 0]]] * 2, np.ones((2, 2))
    rows = MiniBatch.ofExperience(Experience(seen, done, ones, seen, ones, np.array([[1, 0], [1, 1]])))
    rows = rows.replace(draws=done, logProbabilities=np.log(ones / 2), advantages=2 * ones)
    later = happo.withRatios(rows, happo.ratiosOf(models[0], rows.layout, tf.constant(rows.table)).numpy(), [1])
    np.testing.assert_allclose(np.hstack(later.advantages), [[2, 2.2], [2, 2]], 1e-6)
    costs = ppo.clippedCosts(tf.zeros([2, 1]), tf.constant(later.advantages[1]), tf.zeros([2, 1]), 0.2, 0)
    np.testing.assert_allclose(costs.rows, [[-2.2], [-2]], 1e-6)
