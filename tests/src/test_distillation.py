"""Critics that see their neighbours, and newcomers fitted to a team."""

import numpy as np
import pytest

import rlcompose as rl
from rlcompose import maddpg
from rlcompose.environment import navigation
from rlcompose.state import getState

BOX = rl.Bounded((-1.0,), (1.0,))


def at(*xs):
    """Observations of one row for each agent: [its number, 0, x, 0]."""
    return [np.array([[agent, 0, x, 0]], np.float32) for agent, x in enumerate(xs)]


def buildTeam(numAgents, sizes=None, space=BOX, widths=(16,)):
    build = maddpg.BuildMADDPGModels(
        [space] * numAgents, numAgents, sizes or [4] * numAgents, rng=rl.Generators(0)("a")
    )
    return [build(widths, agent, sees=maddpg.SeeNeighbours(agent, 2)) for agent in range(numAgents)]


def test_a_critic_sees_itself_and_then_each_rows_nearest_even_on_its_very_spot():
    observations = [np.concatenate(rows) for rows in zip(at(0, 1, 3, 1), at(5, 0, 1, 2), strict=True)]
    actions = [np.full((2, 1), 10.0 * agent) for agent in range(4)]
    seen, done = maddpg.SeeNeighbours(3, 2)(observations, actions)
    assert np.hstack(seen)[:, ::4].tolist() == [[3, 1, 0], [3, 2, 1]]
    assert np.hstack(done).tolist() == [[30, 10, 0], [30, 20, 10]]


def test_neighbours_that_observe_less_are_padded_and_a_critic_fits_a_team_of_any_size():
    observations = at(0, 1, 2)
    observations[2] = np.array([[2, 0, 2, 0, 7]], np.float32)
    seen, _ = maddpg.SeeNeighbours(0, 2)(observations, [np.zeros((1, 1))] * 3)
    assert seen[1].numpy().tolist() == [[1, 0, 1, 0, 0, 2, 0, 2, 0, 7]]
    assert buildTeam(3)[0].critic.networks[0].shapes == buildTeam(7)[6].critic.networks[0].shapes


def test_the_target_of_a_step_takes_the_neighbours_of_the_next_state():
    models = buildTeam(4, widths=())
    weights = np.zeros(16, np.float32)
    weights[4] = 1  # Q is the nearest neighbour's number
    models[0].critic.networks[0].weights.assign(weights)
    maddpg.resetTargetParamToTrainParam(models)
    train = maddpg.TrainCriticBySASR(maddpg.actByPolicyTargetNoisyForNextState, 0.01, gamma=1)
    zeros = [np.zeros((1, 1), np.float32)] * 4
    train(0, models, at(0, 1, 2, 3), zeros, at(0, 3, 2, 1), zeros)
    assert float(models[0].critic.networks[0].loss) == pytest.approx((3 - 1) ** 2)


@pytest.fixture(scope="module")
def shown():
    world = navigation.buildNavigation(navigation.Course(3), rl.Generators(0), numNeighbours=2, maxTimeStep=4)
    *veterans, pupil = buildTeam(4, world.observationSizes[:1] * 4, world.actionSpaces[0])
    for veteran in veterans[1:]:
        veteran.setState(veterans[0].getState())
    return veterans, pupil, *maddpg.demonstrate(world, veterans, 400, np.random.default_rng(0))


def test_a_distilled_actor_acts_as_the_noise_free_veterans_on_unseen_states_and_starts_afresh(shown):
    veterans, pupil, observations, actions = shown
    assert actions[1] == pytest.approx(veterans[1].policy(observations[1]), abs=1e-6)
    error = lambda: np.mean((pupil.policy(observations[2]) - actions[2]) ** 2) / actions[2].var(axis=0).mean()
    before, untouched = error(), getState(veterans)[0]["actor"]["network"]["weights"]
    left = maddpg.DistilActor(maddpg.Regress(400, 64, rng=np.random.default_rng(0)))(
        pupil, observations[:2], actions[:2]
    )
    assert max(error(), left) < 0.1 < 1 < before
    network = pupil.actor.network
    assert (network.target.numpy() == network.weights.numpy()).all()
    assert (int(network.numSteps), network.secondMoment.numpy().any()) == (0, False)
    assert (getState(veterans)[0]["actor"]["network"]["weights"] == untouched).all()


def test_a_distilled_critic_gives_the_veterans_values_for_actions_that_they_never_took(shown):
    veterans, pupil, observations, actions = shown
    rng = np.random.default_rng(0)
    inputs = veterans[0].view(observations, [rng.uniform(-1, 1, actions[0].shape), *actions[1:]])
    theirs = veterans[0].critic.value(*inputs).numpy()
    error = lambda: np.mean((pupil.critic.value(*inputs).numpy() - theirs) ** 2) / theirs.var()
    before = error()
    maddpg.DistilCritic(maddpg.Regress(600, 64, rng=rng), rng=rng)(pupil, veterans, observations, actions)
    assert error() < 0.2 < 1 < before
