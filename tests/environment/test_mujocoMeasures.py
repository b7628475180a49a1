import numpy as np
import pytest

from rlcompose.contracts import Recording
from rlcompose.environment.mujoco import LEASH_SIZES, ChasingSubtlety, RewardMaster
from rlcompose.environment.particle import IsCollision, Observe, RewardWolf, getPosFromAgentState, getVelFromAgentState


def record(paths, length=None):
    """One episode from each entity's list of positions."""
    positions = np.array(paths, float).swapaxes(0, 1)[None]
    steps = positions.shape[1] - 1
    states = np.concatenate([positions, np.zeros_like(positions)], axis=-1)
    return Recording(states, [], np.zeros((1, steps, 2)), np.array([length or steps]))


@pytest.mark.parametrize(("move", "degrees"), [((1, 0), 0), ((1, 1), 45), ((1, -1), 45), ((0, 2), 90), ((-1, 0), 180)])
def test_subtlety_is_the_angle_to_where_the_sheep_was(move, degrees):
    assert ChasingSubtlety([0], [1])(record([[(0, 0), move], [(5, 0), (0, 9)]])) == pytest.approx([degrees])


def test_subtlety_leaves_out_steps_at_rest_and_after_the_end():
    paths = [[(0, 0), (1, 0), (1, 0), (1, 1), (-5, 1)], [(5, 0)] * 5]
    assert ChasingSubtlety([0], [1])(record(paths, length=3)) == pytest.approx([(0 + 90) / 2])


def test_subtlety_pairs_each_wolf_with_its_nearest_sheep():
    paths = [[(0, 0), (0.1, 0)], [(9, 0), (9.1, 0)], [(1, 0)] * 2, [(9, 1)] * 2]
    assert ChasingSubtlety([0, 1], [2, 3])(record(paths)) == pytest.approx([(0 + 90) / 2])


@pytest.mark.filterwarnings("error")
def test_a_wolf_that_never_moves_has_no_subtlety():
    assert np.isnan(ChasingSubtlety([0], [1])(record([[(0, 0)] * 3, [(1, 0)] * 3]))).all()


def test_the_master_pays_what_the_wolf_earns():
    states = np.zeros((2, 12, 4))
    states[:, 1, 0] = [0.1, 0.5]
    rewardMaster = RewardMaster(RewardWolf([0], [1], LEASH_SIZES, IsCollision(getPosFromAgentState)))
    np.testing.assert_array_equal(rewardMaster(states, [], states), [[-10, 0]])


def test_on_the_leash_wolf_sheep_and_master_observe_10_8_and_12_numbers():
    observers = [Observe(agent, [0], [1], [2], getPosFromAgentState, getVelFromAgentState) for agent in range(3)]
    assert [len(observe(np.zeros((12, 4)))) for observe in observers] == [10, 8, 12]
