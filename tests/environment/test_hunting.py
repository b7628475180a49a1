from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlcompose as rl
from rlcompose.environment import particle
from rlcompose.exec import trainIterSheep, trainWalls
from rlcompose.exec.settings import ChaseCondition
from rlcompose.exec.trainMADDPG import buildWorld
from rlcompose.loop.evaluation import Evaluate
from rlcompose.state import Generators

CAST = particle.Cast(3, 1, 0)
INDIVIDUAL = particle.RewardWolfIndividual(CAST.wolvesID, CAST.sheepsID, CAST.sizes, CAST.isCollision)


def wolvesAt(*distances, killer=None):
    rows = [[distance, 0, 0, 0] for distance in (*distances, 0)]
    return np.array(rows if killer is None else [*rows, [killer, 0, 0, 0]], float)


@pytest.mark.parametrize(("weight", "expected"), [(1, [10, 0, 0]), (0, [10 / 3] * 3), (0.4, [6, 2, 2])])
def test_linear_sharing_splits_ten_a_touch(weight, expected):
    assert particle.ShareLinearly(INDIVIDUAL, weight)(None, None, wolvesAt(0.1, 1, 2)) == pytest.approx(expected)


def test_effort_costs_the_length_of_the_force_with_its_gain():
    actions = [np.array([0, 0.6, 0, 0, 0.8]), np.array([0, 0.5, 0.5, 0, 0]), np.eye(5)[3]]
    paid = particle.PayForEffort(INDIVIDUAL, CAST.wolvesID, 0.02)(None, actions, wolvesAt(0.1, 1, 2))
    assert paid == pytest.approx([10 - 0.1, 0, -0.1])


@pytest.mark.parametrize(
    ("selfishIndex", "shares"), [(0, [1, 1, 1]), (1, [4, 2, 1]), (2, [16, 4, 1]), (10_000, [0, 1, 0])]
)
def test_a_kill_is_split_by_distance_or_goes_to_the_killer(selfishIndex, shares):
    reward = particle.RewardKill(CAST.wolvesID, 3, selfishIndex)  # distance + 0.875 is 1, 2 and 4
    paid = reward(None, None, wolvesAt(0.125, 1.125, 3.125, killer=2))
    assert paid == pytest.approx(10 * np.array(shares) / sum(shares))
    assert reward(None, None, wolvesAt(0.125, 1.125, 3.125, killer=0)) == [0, 0, 0]


@given(st.floats(0, 200), st.lists(st.floats(0, 1e4), min_size=3, max_size=3))
def test_a_kill_always_pays_ten_in_all(selfishIndex, distances):
    paid = particle.RewardKill(CAST.wolvesID, 3, selfishIndex)(None, None, wolvesAt(*distances, killer=1))
    assert sum(paid) == pytest.approx(10)


def test_two_touching_wolves_have_equal_chances_and_kill_36_times_in_100():
    draw = particle.DrawKill(lambda state, actions: state, CAST.findTouches, rng=np.random.default_rng(0))
    killers = draw(np.repeat(wolvesAt(0.1, 1, -0.05, killer=0)[None], 40_000, axis=0), None)[:, -1, 0]
    np.testing.assert_allclose(np.bincount(killers.astype(int)) / 40_000, [0.64, 0.18, 0, 0.18], atol=0.007)


def test_the_reward_and_the_end_of_an_episode_come_from_one_draw():
    condition = ChaseCondition(selfishIndex=1, maxTimeStep=8)
    evaluate = Evaluate(lambda generators: buildWorld(condition, generators), 300)
    recording = evaluate.record([None] * 4, "pursuersOnRandom").recording
    killed, paid = particle.isKilled(recording.states[:, -1]), recording.rewards[..., :3].sum(axis=-1)
    assert 30 < killed.sum() < 270
    np.testing.assert_allclose(paid.sum(axis=1), 10 * killed)
    np.testing.assert_allclose(paid[np.arange(300), recording.lengths - 1], 10 * killed)
    assert (recording.lengths[~killed] == 8).all()
    assert buildWorld(condition, rl.Generators(0)).observationSizes == [16, 16, 16, 14]


def test_kills_can_be_added_to_a_world_with_physics_frames_and_held_out_starts():
    def buildDeadlyArena(generators):
        world = trainWalls.buildWorld(trainWalls.Condition(numSheeps=1, maxTimeStep=2), generators)
        world = replace(world, heldOut={"test": world.reset})
        return particle.withKills(world, particle.Cast(2, 1, 2).findTouches, 0, generators("kills"))

    trajectories = Evaluate(buildDeadlyArena, 2).record([None] * 3, "randomOnRandom")
    np.testing.assert_allclose(trajectories.frames[:, :, -1], trajectories.recording.states[:, 1:, :-1, :2], atol=1e-6)


@pytest.mark.parametrize(("isStored", "totals"), [(False, [10, 10]), (True, [30, 10])])
def test_the_iterated_sheeps_packs_earn_the_same_for_a_touch_unless_a_stored_run_began_otherwise(isStored, totals):
    condition = trainIterSheep.Condition(**trainIterSheep.Condition.completeStored({}) if isStored else {})
    state = np.array([[x, 0, 0, 0] for x in (0, 0.5, -0.5, 0.05, 3, 4)])  # only the first wolf touches the sheep
    worlds = [trainIterSheep.buildPackWorld(condition, Generators(0), own) for own in (False, True)]
    shared, individual = (world.reward(state, None, state)[:3] for world in worlds)
    assert (shared, individual) == (pytest.approx([totals[0] / 3] * 3), [totals[1], 0, 0])
