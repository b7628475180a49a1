import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rlcompose.contracts import Bounded
from rlcompose.environment.pendulum import (
    ResetGymPendulum,
    RewardGymPendulum,
    TransitGymPendulum,
    angle_normalize,
    buildPendulum,
    isTerminalGymPendulum,
    observe,
)

transit, reward = TransitGymPendulum(), RewardGymPendulum(angle_normalize)


def test_every_step_matches_gymnasium():
    env, rng, speeds = gymnasium.make("Pendulum-v1"), np.random.default_rng(0), []
    for seed in range(5):
        seen, _ = env.reset(seed=seed)
        state = ResetGymPendulum(seed)()
        for _ in range(200):
            assert_allclose(observe(state), seen, atol=1e-6)
            action = np.sign(state[1:]) + rng.uniform(-3, 3, 1)  # pumps the rod up to its top speed
            seen, earned, terminated, _, _ = env.step(action)
            nextState = transit(state, action)
            assert_allclose(nextState, env.unwrapped.state, atol=1e-9)
            assert reward(state, action, nextState) == pytest.approx(earned, abs=1e-9)
            assert isTerminalGymPendulum(nextState) == terminated
            state = nextState
            speeds.append(abs(state[1]))
    assert max(speeds) == 8


@pytest.mark.parametrize("action", [1, 1.0, [1.0], np.float32([1]), np.ones((1, 1))])
def test_one_world_takes_a_scalar_or_one_number_in_an_array(action):
    # speed = 1 + (15 + 3) * 0.05
    assert_allclose(transit([np.pi / 2, 1], action), [np.pi / 2 + 0.095, 1.9])
    earned = reward([np.pi / 2, 1], action, None)
    assert np.shape(earned) == ()
    assert earned == pytest.approx(-(np.pi**2 / 4 + 0.1 + 0.001))


@pytest.mark.parametrize("sign", [1, -1])
def test_torque_and_speed_are_capped_and_the_rod_turns_by_the_capped_speed(sign):
    assert_allclose(transit([0, 0], sign * 50), sign * np.array([0.015, 0.3]))
    assert_allclose(transit([0, sign * 7.9], sign * 2), sign * np.array([0.4, 8]))
    assert reward([0, 0], sign * 50, None) == pytest.approx(-0.004)


def test_an_action_that_is_not_a_number_is_not_hidden_by_the_cap():
    assert np.isnan(transit([0, 0], np.nan)).all()
    assert np.isnan(transit(np.zeros((3, 2)), np.full((3, 1), np.nan))).all()


def test_the_action_is_processed_before_it_is_capped():
    fromIndex = lambda index: [-4, 0, 4][index]
    assert_allclose(TransitGymPendulum(fromIndex)([0, 0], 0), [-0.015, -0.3])
    assert RewardGymPendulum(angle_normalize, fromIndex)([0, 0], 2, None) == pytest.approx(-0.004)


def test_angles_wrap_around_upright():
    assert_allclose(
        angle_normalize(np.pi * np.array([0, 0.5, 1, 1.5, -2.25])), np.pi * np.array([0, 0.5, -1, -0.5, -0.25])
    )


@pytest.mark.parametrize("worlds", [(1,), (2,), (50,), (3, 4)])
def test_a_batch_equals_its_worlds_one_by_one_and_is_left_unchanged(worlds):
    rng = np.random.default_rng(0)
    states, actions = rng.uniform(-8, 8, (*worlds, 2)), rng.uniform(-3, 3, (*worlds, 1))
    states.flags.writeable = actions.flags.writeable = False
    nextStates, rewards, seen = transit(states, actions), reward(states, actions, None), observe(states)
    assert rewards.shape == worlds
    for world in np.ndindex(worlds):
        assert_allclose(nextStates[world], transit(states[world], actions[world]), atol=1e-12)
        assert_allclose(rewards[world], reward(states[world], actions[world], None), atol=1e-12)
        assert_allclose(seen[world], observe(states[world]), atol=1e-12)


def test_each_reset_draws_a_new_state_from_its_seed_or_generator():
    reset = ResetGymPendulum(3)
    states = np.array([reset() for _ in range(1000)])
    assert_array_equal(states, ResetGymPendulum(np.random.default_rng(3))(1000))
    assert_allclose([states.min(axis=0), states.max(axis=0)], [[-np.pi, -1], [np.pi, 1]], atol=0.05)
    assert not np.array_equal(ResetGymPendulum(None)(), ResetGymPendulum(None)())


@pytest.mark.parametrize(("numWorlds", "worlds"), [(None, ()), (5, (5,))])
def test_the_world_has_lists_of_one_entry(numWorlds, worlds):
    rng = np.random.default_rng(0)
    world = buildPendulum(rng)
    state = world.reset(numWorlds)
    action = world.matchups["random"][0](state, rng)
    assert action.shape == (*worlds, 1)
    assert_array_equal(world.transit(state, [action]), transit(state, action))
    assert_array_equal(world.reward(state, [action], state), [reward(state, action, state)])
    assert_array_equal(world.observe(state), [observe(state)])
    assert (world.maxTimeStep, world.teams, world.actionSpaces) == (200, {"agent": [0]}, [Bounded((-2,), (2,))])
    assert world.scene == {"kind": "pendulum", "stepSeconds": 0.05}
