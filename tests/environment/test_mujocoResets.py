import numpy as np
import pytest
from scipy.spatial.distance import pdist

from rlcompose.environment.mujoco import (
    IsOverlap,
    MjSim,
    ResetUniformWithoutXPos,
    ResetUniformWithoutXPosForLeashed,
    SampleBlockState,
    buildLeashReset,
    buildLeashSimulation,
    buildLeashXml,
    buildWallsReset,
    buildWallsSimulation,
    buildWallsXml,
    load_model_from_xml,
)
from rlcompose.environment.particle import Cast
from rlcompose.errors import BadInput


def wallsReset(numBlocks=2, hasWalls=1.0):
    cast = Cast(2, 4, numBlocks)
    return buildWallsReset(buildWallsSimulation(cast, hasWalls), cast, hasWalls, rng=np.random.default_rng(0))


def leashReset(**settings):
    simulation = buildLeashSimulation(**settings)
    return buildLeashReset(simulation, settings.get("leashLength", 0.6), rng=np.random.default_rng(0))


@pytest.mark.parametrize(("numBlocks", "h"), [(2, 1), (6, 1), (2, 0.5), (12, 2)])
def test_bodies_start_at_rest_over_their_share_of_the_arena_with_blocks_apart(numBlocks, h):
    states = wallsReset(numBlocks, h)(60)
    assert states.shape == (60, 6 + numBlocks, 4)
    assert 0.75 * h < np.abs(states[:, :6, :2]).max() <= 0.8 * h
    assert 0.65 * h < np.abs(states[:, 6:, :2]).max() <= 0.7 * h
    assert min(pdist(state[6:, :2]).min() for state in states) >= 0.6
    assert not states[..., 2:].any()


@pytest.mark.parametrize(("numBlocks", "h"), [(2, 1), (6, 1), (2, 0.5), (1, 0.3)])
def test_no_agent_starts_within_a_block_and_some_start_right_beside_one(numBlocks, h):
    states = wallsReset(numBlocks, h)(60)
    distances = np.linalg.norm(states[:, :6, None, :2] - states[:, None, 6:, :2], axis=-1)
    gaps = distances.min(axis=2) - 0.2 - ([0.075] * 2 + [0.05] * 4)
    assert 0 <= gaps.min() < 0.01


def test_without_clear_starts_the_first_draws_stand():
    cast, rng = Cast(2, 4, 1), np.random.default_rng(5)
    reset = buildWallsReset(buildWallsSimulation(cast), cast, 1, rng=np.random.default_rng(5), clearStarts=False)
    expected = [[*rng.uniform(-0.8, 0.8, (6, 2)), rng.uniform(-0.7, 0.7, 2)] for _ in range(20)]
    np.testing.assert_array_equal(reset(20)[..., :2], expected)


def test_without_walls_bodies_spread_as_they_do_inside_walls_at_one():
    np.testing.assert_array_equal(wallsReset(hasWalls=0)(5), wallsReset(hasWalls=1)(5))


@pytest.mark.parametrize("buildReset", [wallsReset, lambda: wallsReset(numBlocks=0), leashReset])
def test_a_batch_of_starts_equals_as_many_single_ones(buildReset):
    reset = buildReset()
    np.testing.assert_array_equal(buildReset()(3), [reset(), reset(), reset()])


@pytest.mark.parametrize(("numBlocks", "h"), [(10, 1), (2, 0.3), (0, 0.05), (1, 0.2), (500, 0), (2, -1), (2, np.nan)])
def test_an_impossible_arena_is_refused_before_any_reset(numBlocks, h):
    with pytest.raises(BadInput, match="hasWalls"):
        wallsReset(numBlocks, h)


def test_the_search_for_room_is_bounded():
    with pytest.raises(BadInput, match="no room for 2 blocks"):
        SampleBlockState(2, lambda: np.zeros(2), lambda: np.zeros(2), IsOverlap(0.6))()


def test_the_search_starts_over_when_the_first_block_leaves_no_room():
    positions = iter([0.0] + [-0.5, 0.5] * 200)
    rows = SampleBlockState(2, lambda: [next(positions), 0], lambda: [0, 0], IsOverlap(0.6))()
    assert sorted(rows[:, 0]) == [-0.5, 0.5]


def test_a_reset_takes_plain_lambdas():
    simulation = MjSim(load_model_from_xml(buildWallsXml(1, 1, 1, 1, 0.02)))
    sampleBlocks = SampleBlockState(1, lambda: np.array([5, 6]), lambda: np.zeros(2), IsOverlap(0.6))
    reset = ResetUniformWithoutXPos(simulation, 2, 1, lambda: [1, 2], lambda: np.array([3, 4]), sampleBlocks)
    np.testing.assert_array_equal(reset(), [[1, 2, 3, 4], [1, 2, 3, 4], [5, 6, 0, 0]])


def test_a_sampler_may_give_all_agents_coordinates_in_the_order_of_qpos():
    def reset(positions, velocities, **options):
        simulation = MjSim(load_model_from_xml(buildWallsXml(2, 1, 1, 1, 0.02)))
        blocks = lambda: [[3, 4, 0, 0]]
        return ResetUniformWithoutXPos(simulation, 3, 1, lambda: positions, lambda: velocities, blocks, **options)()

    assert reset(np.arange(1, 7), np.arange(11, 17))[:3].tolist() == [[1, 2, 11, 12], [3, 4, 13, 14], [5, 6, 15, 16]]
    assert reset(np.arange(1, 7), [8, 9])[:3].tolist() == [[1, 2, 8, 9], [3, 4, 8, 9], [5, 6, 8, 9]]
    with pytest.raises(BadInput, match="sampleAgentsQVel must give 2 numbers for one agent, or 6 for all, and gives 4"):
        reset([0, 0], np.zeros(4))
    with pytest.raises(BadInput, match="no room for 3 agents"):
        reset(np.arange(1, 7), np.zeros(6), clearances=0.1)


def test_the_master_starts_in_any_direction_clear_of_wolf_and_walls_with_knots_evenly_between():
    simulation, zeros = MjSim(load_model_from_xml(buildLeashXml())), (0,) * 24
    reset = ResetUniformWithoutXPosForLeashed(
        simulation, zeros, zeros, 3, [0, 2], list(range(3, 12)), 0.06, 0.6, 0.1, rng=np.random.default_rng(0)
    )
    states = reset(1000)
    wolf, master = states[:, 0, :2], states[:, 2, :2]
    x, y = (master - wolf).T
    assert 0.59 < np.abs(states[:, :2, :2]).max() <= 0.6
    assert 0.15 <= np.hypot(x, y).min() < np.hypot(x, y).max() <= 0.54
    assert 0.9 < np.abs(master).max() <= 1 - 0.075
    assert np.histogram(np.arctan2(y, x), bins=4)[0].min() > 200
    np.testing.assert_allclose(states[:, 3:, :2], np.linspace(wolf, master, 11, axis=1)[:, 1:-1], atol=1e-12)
    assert 0.09 < np.abs(states[:, :3, 2:]).max() <= 0.1
    assert not states[:, 3:, 2:].any()


def test_a_leash_far_longer_than_the_arena_still_starts_inside():
    assert np.abs(leashReset(leashLength=1e6)(20)).max() <= 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"leashLength": 0.16}, "too short"),
        ({"leashLength": 0}, "leashLength"),
        ({"masterMass": 0}, "masterMass"),
        ({"damping": -1}, "damping"),
        ({"frictionloss": np.nan}, "frictionloss"),
    ],
)
def test_an_impossible_leash_is_refused(settings, cause):
    with pytest.raises(BadInput, match=cause):
        leashReset(**settings)
