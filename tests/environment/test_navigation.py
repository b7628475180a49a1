import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rlcompose as rl
from rlcompose.contracts import Recording
from rlcompose.environment import navigation, particle
from rlcompose.loop.evaluation import Evaluate

STILL = [np.zeros(2)] * 4


def build(generators=None, numAgents=4, **options):
    return navigation.buildNavigation(navigation.Course(numAgents), generators or rl.Generators(0), **options)


def placed(*positions):
    return np.pad(np.array(positions, float), [(0, 0), (0, 2)])


def apart():
    agents, obstacles = [(0, 0), (0.3, 0), (0, -0.5), (0.7, 0.7)], [(-0.8, 0), (-0.8, 0.5)]
    return placed(*agents, *obstacles, (0, 0.4), (0.3, -0.3))


def test_an_agent_sees_itself_obstacles_its_own_target_and_three_neighbours_nearest_first():
    state = apart()
    state[:4, 2:] = [[1, 2], [3, 4], [5, 6], [7, 8]]
    own, landmarks = [3, 4, 0.3, 0], [-1.1, 0, -1.1, 0.5, 0, -0.3]
    neighbours = [-0.3, 0, -0.3, -0.5, 0.4, 0.7, 1, 2, 5, 6, 7, 8]
    assert build().observe(state)[1] == pytest.approx(own + landmarks + neighbours)


@given(st.integers(4, 9), st.integers(0, 1000))
def test_neighbours_match_a_plain_sort_and_sizes_do_not_grow_with_the_team(numAgents, seed):
    world = build(rl.Generators(seed), numAgents)
    state = world.reset()
    for agent, seen in enumerate(world.observe(state)):
        offsets = [state[other, :2] - state[agent, :2] for other in range(numAgents) if other != agent]
        assert seen.shape == (22,)
        assert seen[10:16] == pytest.approx(np.ravel(sorted(offsets, key=np.linalg.norm)[:3]))


def test_the_neighbour_observer_serves_a_chase_and_refuses_too_few_agents():
    cast = particle.Cast(3, 1, 0)
    observe = particle.JoinObservations([particle.buildObserve(cast), particle.ObserveNeighbours(range(4), 1)])
    assert observe(apart()[:4])[3][-4:] == pytest.approx([-0.4, -0.7, 0, 0])
    with pytest.raises(rl.BadInput, match="cannot have 4 neighbours"):
        particle.ObserveNeighbours(range(4), 4)


def test_a_push_has_gain_4_and_speed_stops_at_the_top_speed():
    world, state = build(), apart()
    pushed = world.transit(state, [np.array([-0.5, 0]), *STILL[1:]])
    assert pushed[0] == pytest.approx([-0.02, 0, -0.2, 0])
    state[3, 2:] = [0, 1.3]
    assert world.transit(state, [*STILL[1:], np.array([0, 1])])[3] == pytest.approx([0.7, 0.83, 0, 1.3])


def test_rewards_worked_by_hand():
    state = placed((0, 0), (0.06, 0), (0.95, 0), (0.5, 0.5), (-0.8, 0), (-0.8, 0.5), (0, 0.1), (0.5, 0))
    expected = [2 - 0.02 - 1, -0.2 * 0.44 - 1, -0.2 * np.hypot(0.95, 0.1) - 0.5, -0.1]
    assert build().reward(state, STILL, state) == pytest.approx(expected)


def test_only_a_target_that_its_own_agent_reached_moves_and_the_arrival_is_paid_once():
    world, state = build(), apart()
    state[6:, :2] = [0, 0.1], [0, -0.45]  # agent 2 is at target 1, which it does not want
    after = world.transit(state, STILL)
    assert (after[6] != state[6]).any()
    assert (after[7] == state[7]).all()
    assert world.reward(state, STILL, after)[0] == pytest.approx(1.98)
    assert world.reward(after, STILL, world.transit(after, STILL))[0] < 0


def test_obstacles_push_back_and_targets_do_not():
    state = placed((0, 0), (0.5, 0), (0, -0.5), (0.7, 0.7), (0.1, 0), (-0.8, 0.5), (0.55, 0), (-0.5, -0.5))
    after = build().transit(state, STILL)
    assert after[0, 2] == pytest.approx(-0.2, abs=1e-6)  # 100 × 0.02 of overlap × 0.1 s
    assert after[1, 2] == pytest.approx(0)
    assert (after[4:6] == state[4:6]).all()


def test_trips_are_measured_from_where_the_agent_stood_when_its_target_was_placed():
    path = [(0, 0), (0.3, 0), (0.3, 0.4), (0.3, 0.6), (0.3, 0.9)]  # 0.7 for 0.5, then 0.5 straight
    companion = [(-1, -1), (0.3, 0.05), (-1, -1), (-1, -1), (-1, -1)]
    target = [(0.3, 0.4)] * 2 + [(0.3, 0.9)] * 2 + [(-0.5, 0)]
    states = np.array([placed(*places, (9, 9)) for places in zip(path, companion, target, strict=True)])
    recording = Recording(np.array([states] * 2), [], np.zeros((2, 4, 2)), np.array([4, 1]))
    trips = navigation.MeasureTrips(navigation.Course(2, numObstacles=0))
    assert trips.arrivals(recording).tolist() == [2, 0]
    assert trips.collisionsPerTrip(recording) == pytest.approx([0.5, np.nan], nan_ok=True)
    assert trips.directness(recording) == pytest.approx([1 / 1.2, np.nan], nan_ok=True)


def test_the_world_batches_and_heading_for_the_target_arrives_where_random_play_does_not():
    rl.checkBatching(lambda generators: build(generators, 5, numNewcomers=1))
    results = Evaluate(build, 10)([], ["random", "straight"])["evaluation"]
    assert results["straight"]["arrivals"] > 20 > 3 > results["random"]["arrivals"]
