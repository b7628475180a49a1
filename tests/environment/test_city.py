"""The city's simulator, observations, rewards, rules and measures."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.stats import entropy

from rlcompose.contracts import Recording
from rlcompose.environment import city as cities
from rlcompose.environment.city.measures import divergence
from rlcompose.environment.city.state import MOVE, NEW_ORDER, OLD_ORDER, STAY
from rlcompose.errors import BadInput

LINE = cities.CityMap([[1], [0, 2], [1]])
rngOf = np.random.default_rng


def cityOn(cityMap, numSteps=6, longestTrip=2, scale=1.0, seed=0, **options):
    demand = cities.drawDemand(cityMap, longestTrip, rngOf(seed))
    return cities.City(cityMap, replace(demand, rates=scale * demand.rates[:numSteps]), **options)


def play(city, score, numDays=2, seed=0):
    orders, rng, act = rngOf(seed), rngOf(1), cities.FollowRule(city, score)
    states, actions, transit = [cities.ResetCity(city, orders)(numDays)], [], cities.TransitCity(city, orders)
    for _ in range(city.numSteps):
        actions.append(act(states[-1], rng))
        states.append(transit(states[-1], actions[-1:]))
    rewards, lengths = np.zeros((numDays, city.numSteps, 1)), np.full(numDays, city.numSteps)
    return Recording(np.stack(states, 1), [np.stack(actions, 1)], rewards, lengths)


def anyScore(offered, time, rng):
    return rng.random(len(time))


def stateWith(city, idle, new=(), old=(), time=0):
    parts = city.split(state := np.zeros(city.stateSize, np.float32))
    parts.time[...], parts.idle[:] = time, idle
    for age, orders in enumerate((new, old)):
        parts.orders[age, : len(orders)] = np.reshape(orders, (-1, 4))
    return state


@pytest.fixture
def quiet():
    """Three cells in a line to which no orders come. Slots 0 to 2 stay, 3 on are new orders and 13 on old ones."""
    return cityOn(LINE, scale=0, driversPerCell=2)


@st.composite
def anyCity(draw):
    numCells = draw(st.integers(1, 5))
    neighbours = [sorted(draw(st.sets(st.integers(0, numCells - 1))) - {cell}) for cell in range(numCells)]
    options = {"fleetManagement": draw(st.booleans()), "forcedAcceptance": draw(st.booleans())}
    sizes = draw(st.integers(1, 7)), draw(st.integers(1, 5)), draw(st.sampled_from([0.1, 0.5])), draw(st.integers(0, 9))
    return cityOn(cities.CityMap(neighbours), *sizes, driversPerCell=draw(st.integers(1, 4)), **options)


@given(anyCity())
def test_drivers_are_conserved_and_each_fare_is_paid_once_for_an_order_of_this_step_or_the_last(city):
    recording = play(city, anyScore, numDays=1)
    parts = city.split(states := recording.states[0])
    assert (parts.drivers.sum(axis=(1, 2)) == city.numDrivers).all()
    assert parts.drivers.min() >= 0
    unserved = [[tuple(order) for order in step if order[2]] for step in parts.orders[:, 0].tolist()]
    for time in range(city.numSteps):
        picked = city.candidates(states[time : time + 1], recording.actions[0][:, time])
        for *order, kind in zip(*picked[2:], strict=True):
            if kind >= NEW_ORDER:
                unserved[time - (kind == OLD_ORDER)].remove(tuple(order))  # raises if it was served before
        assert parts.income[time + 1].sum() == pytest.approx(picked.fare.sum(), rel=1e-5)


def boundByHighs(city, states):
    """The program as the docs state it, written out arc by arc."""
    parts, numSteps = city.split(states), len(states)
    orders = [(time, *order) for time, step in enumerate(parts.orders[:, 0].tolist()) for order in step if order[2]]
    arcs = [
        (start, int(origin), start + int(duration), int(destination), fare, index)
        for index, (time, origin, destination, duration, fare) in enumerate(orders)
        for start in range(time, min(time + 2, numSteps))
    ]
    for time, cell in np.ndindex(numSteps, city.numCells):
        others = city.cityMap.neighbours[cell] if city.fleetManagement else []
        arcs += [(time, cell, time + 1, other, 0, -1) for other in [cell, *others]]
    flows, once = np.zeros((numSteps + 5, city.numCells, len(arcs))), np.zeros((len(orders) + 1, len(arcs)))
    for arc, (start, origin, end, destination, _, index) in enumerate(arcs):
        flows[start, origin, arc], flows[end, destination, arc], once[index, arc] = 1, -1, index >= 0
    supply = np.append(parts.idle[0], np.zeros((numSteps - 1) * city.numCells))
    fares = np.array([arc[4] for arc in arcs])
    return -linprog(-fares, once, np.ones(len(once)), flows[:numSteps].reshape(len(supply), -1), supply).fun


@settings(max_examples=15)
@given(anyCity())
def test_the_bound_is_scipys_optimum_and_no_policy_passes_it(city):
    scores = [anyScore, cities.scoreByFare, cities.TabularAdvantage(city, numRounds=2, daysInRound=2)]
    days = [play(city, score, numDays=1) for score in scores]
    (bound,) = cities.BoundInHindsight(city)(days[0])["gmv"]
    assert bound == pytest.approx(boundByHighs(city, days[0].states[0, :-1]), rel=1e-5, abs=1e-5)
    assert max(cities.cityMeasures(city)["gmv"](day)[0] for day in days) <= bound * (1 + 1e-6)


def test_the_bound_lets_a_driver_pass_up_a_fare_and_serve_an_order_late(quiet):
    first = stateWith(quiet, [1, 0, 0], new=[[0, 2, 2, 5], [0, 1, 1, 1], [1, 0, 1, 7]])
    assert cities.BoundInHindsight(quiet).ofDay(np.stack([first, stateWith(quiet, 0)])) == pytest.approx(1 + 7)


def test_hexagons_have_six_neighbours_and_rings_of_six_and_twelve_without_wrapping():
    grid = cities.hexagonalMap(6)
    assert (grid.neighbours[0], grid.neighbours[14]) == ([1, 6], [7, 8, 13, 15, 19, 20])
    assert np.bincount(grid.hops[14].astype(int))[:3].tolist() == [1, 6, 12]


@pytest.mark.parametrize(
    ("neighbours", "cause"), [([], "at least one"), ([[1], [2]], "0 to 1"), ([[0]], "itself"), ([[1, 1], []], "twice")]
)
def test_a_malformed_map_is_refused(neighbours, cause):
    with pytest.raises(BadInput, match=cause):
        cities.CityMap(neighbours)


def test_trips_follow_the_table_of_durations_and_fares_and_end_evenly_within_their_rings():
    grid = cities.hexagonalMap(6)
    demand = cities.drawDemand(grid, 3, rngOf(0))
    assert (demand.rates.min(), demand.rates.max(), np.ptp(demand.rates, axis=0).max()) == (0, 11, 4)
    destinations, durations, fares = demand.drawTrips(np.zeros(50_000, int), np.full(50_000, 14), rngOf(1))
    assert np.bincount(durations)[1:] / 50_000 == pytest.approx(np.array([0.2, 0.2, 0.15]) / 0.55, abs=0.01)
    shares = np.bincount(destinations[durations == 2], minlength=36) / np.sum(durations == 2)
    assert shares == pytest.approx(np.isin(grid.hops[14], [1, 2]) / 18, abs=0.006)
    assert (fares[durations == 1].mean(), fares[durations == 1].std()) == pytest.approx((1.017, 0.334), abs=0.01)
    assert fares.min() > 0
    assert np.mean(np.isclose(fares[durations == 3], 2.322)) == pytest.approx(0.023, abs=0.005)  # Φ(−23.22 / 11.63)


def test_every_day_has_orders_of_its_own_whatever_the_policy():
    city = cityOn(LINE, numSteps=40)
    byFare, atRandom = (city.split(play(city, score).states).orders for score in (cities.scoreByFare, anyScore))
    assert np.array_equal(byFare[:, :, 0], atRandom[:, :, 0])
    assert not np.array_equal(byFare[:, :, 1], atRandom[:, :, 1])
    assert not np.array_equal(byFare[0, :, 0], byFare[1, :, 0])
    assert np.count_nonzero(byFare[:, :, 0, :, 2]) == pytest.approx(2 * city.demand.rates.sum(), rel=0.08)
    reset = cities.ResetCity(city, rngOf(0))
    assert not np.array_equal(reset(), reset())


def test_a_step_pays_moves_the_clock_brings_drivers_in_on_time_and_expires_orders(quiet):
    transit = cities.TransitCity(quiet, rngOf(0))
    state = stateWith(quiet, [3, 1, 2], new=[[0, 2, 2, 5], [1, 0, 1, 9]], old=[[0, 1, 1, 3], [2, 1, 1, 4]])
    first = quiet.split(after := transit(state, [np.array([3, 13, 1, -1, -1, -1])]))
    assert (first.time, first.served, first.income.tolist()) == (1, 2, [8, 0, 0])
    assert (first.drivers.tolist(), first.waiting.tolist()) == ([[1, 2, 2], [0, 0, 1]], [0, 1, 0])
    second = quiet.split(transit(after, [np.full(6, -1)]))
    assert (second.idle.tolist(), second.waiting.sum(), second.income.sum()) == ([1, 2, 3], 0, 0)


def test_the_next_state_is_observed_with_the_next_time_and_the_last_is_terminal():
    city = cityOn(LINE)
    states = play(city, anyScore).states[0]
    (seen,) = cities.ObserveCity(city)(states)
    assert seen[:, 0].tolist() == [*range(7)]
    assert seen[:, 6] == pytest.approx(np.arange(7) / 6)
    assert cities.IsDayOver(city)(states).tolist() == [False] * 6 + [True]


@pytest.mark.parametrize(
    ("picks", "cause"),
    [([3, 3], "same order"), ([5], "no candidate"), ([99], "no candidate"), ([4], "cell 1 has more")],
)
def test_illegal_picks_are_refused(quiet, picks, cause):
    state = stateWith(quiet, [2, 0, 0], new=[[0, 1, 1, 1], [1, 0, 1, 1]])
    with pytest.raises(BadInput, match=cause):
        cities.TransitCity(quiet, rngOf(0))(state, [np.array(picks)])


def test_hundreds_of_candidates_in_a_cell_are_all_offered_and_orders_without_room_are_counted():
    city = cityOn(LINE, scale=30, driversPerCell=3000)
    recording, measures = play(city, cities.scoreByFare), cities.cityMeasures(city)
    assert city.split(recording.states).waiting.max() > 200
    assert (measures["overflow"](recording).tolist(), measures["orr"](recording).tolist()) == ([0, 0], [1, 1])
    vars(cramped := replace(city))["room"] = 10
    lost = cities.cityMeasures(cramped)["overflow"](crampedDays := play(cramped, cities.scoreByFare))
    assert lost == pytest.approx(city.demand.rates.sum() - 60, rel=0.06)
    assert cities.cityMeasures(cramped)["orr"](crampedDays) == pytest.approx(60 / (60 + lost))


def test_fleet_management_offers_moves_and_forced_acceptance_hides_staying(quiet):
    city = replace(quiet, fleetManagement=True, forcedAcceptance=True)
    state = stateWith(city, [0, 2, 0])
    offered = city.candidates(state[None])
    assert (offered.kind.tolist(), offered.destination.tolist()) == ([MOVE] * 4, [1, 0, 2, 1])
    after = city.split(cities.TransitCity(city, rngOf(0))(state, [np.array([2, 2])]))
    assert (after.idle.tolist(), after.served) == ([0, 0, 2], 0)
    assert quiet.candidates(state[None]).kind.tolist() == [STAY] * 3


def test_an_observation_worked_by_hand(quiet):
    state = stateWith(quiet, [3, 1, 0], new=[[0, 2, 2, 3]], old=[[0, 1, 1, 0.5], [2, 1, 1, 1]], time=3)
    (seen,) = cities.ObserveCity(quiet, neighbourRings=1, orderValue=lambda offered, time: offered.fare + time)(state)
    assert seen[:5].tolist() == [3, 6, 3, 42, 10]
    cells, slots, size = seen[5:134].reshape(3, 43), seen[134:].reshape(23, 13), lambda count: np.log(1 + count) / 2
    ratio = size(2) - size(3)
    assert cells[0, :6] == pytest.approx([3, 0.5, size(3), size(2), ratio, ratio - size(3) + size(4)], abs=1e-6)
    assert cells[0, 6:22] / size(1) == pytest.approx([1, 1, 0, 0, 0] + [0, 1, 1, 0, 0, 0] + [1, 0, 0, 0, 1])
    assert cells[1, 22:] == pytest.approx((cells[0, 1:22] + cells[2, 1:22]) / 2)
    differences = [-size(3), size(1) - size(2), -2 / 3]
    assert slots[3] == pytest.approx([0, 2, 0, 3, 1, 0, 0, 1, 0, *differences, 6], abs=1e-4)
    assert np.flatnonzero(slots[:, 0] >= 0).tolist() == [0, 1, 2, 3, 13, 14]


def test_shared_rewards_worked_by_hand(quiet):
    state = stateWith(quiet, [2, 1, 0], new=[[0, 1, 1, 1], [1, 0, 1, 1]])
    quiet.split(state).income[:] = [1, 10, 100]
    income = lambda shares: cities.RewardIncome(quiet, shares)(None, None, state)
    assert income(LINE.meanOverRings(0, 1)) == pytest.approx([5.5, 37, 55])
    assert income(cities.shareWithNeighbours(LINE, 2)) * 26**0.5 == pytest.approx([551, 10 + 5 * 50.5, 155])
    assert income(cities.shareByRing(LINE, cities.RING_POTENTIALS))[0] == pytest.approx(0.025088 + 0.87006 + 18.4027)
    terms = [cities.RewardIncome(quiet, np.eye(3)), cities.RewardBalance(quiet, 2 * LINE.meanOverRings(0, 1))]
    reward = cities.RewardFleet(terms)  # the balances are 1/2, 1 and 1
    assert reward.ofCells(None, None, state) == pytest.approx([2.5, 10 + 5 / 3, 102], abs=1e-4)
    assert reward(None, None, state) == [pytest.approx((114.5 + 5 / 3) / 3, abs=1e-4)]


def test_each_rule_serves_what_it_ranks_first(quiet):
    state = stateWith(quiet, [1, 0, 3], new=[[0, 2, 2, 5], [0, 1, 1, 3], [2, 1, 1, 1]])
    picks = lambda score, seed=0: cities.FollowRule(quiet, score)(state, rngOf(seed)).tolist()
    assert picks(cities.scoreByFare) == [3, 5, 2, 2, -1, -1]
    assert picks(cities.scoreByFarePerStep)[0] == 4
    assert {picks(cities.scoreAtRandom, seed)[0] for seed in range(20)} == {3, 4}
    vars(tabular := cities.TabularAdvantage(quiet, gamma=0.5))["values"] = np.tile([1.0, 2, 8], (9, 1))
    scores = tabular(quiet.candidates(state[None]), np.zeros(6, int))
    assert scores.tolist() == [0.5 - 1, 1 - 2, 4 - 8, 5 + 2 - 1, 3 + 1 - 1, 1 + 1 - 8]
    assert picks(tabular)[:4] == [3, 2, 2, 2]


def test_the_tabular_rule_finds_the_value_of_a_steady_fare_and_shuns_a_dead_end():
    def drawTrips(times, origins, rng):
        destinations = rng.integers(2, size=len(origins))
        return destinations, np.ones_like(origins), 1 + 0.5 * destinations

    city = cities.City(cities.CityMap([[1], [0]]), cities.Demand(np.tile([40.0, 0], (8, 1)), drawTrips, 1, 1), 1)
    tabular = cities.TabularAdvantage(city, gamma=0.9, numRounds=10, daysInRound=2, memory=0)
    assert tabular.values[:8, 0] == pytest.approx([0.9**left * 1.5 + 10 * (1 - 0.9**left) for left in range(7, -1, -1)])
    gmv = cities.cityMeasures(city)["gmv"]
    assert (gmv(play(city, tabular))[0], gmv(play(city, cities.scoreByFare))[0]) == (8.5, 1.5)


def test_the_divergence_compares_shares_with_shares():
    orders, drivers = np.array([3, 1, 0]), np.array([0, 20, 20])
    assert divergence(orders, 7 * orders) == pytest.approx(0)
    expected = entropy(0.99 * orders / 4 + 0.01 / 3, 0.99 * drivers / 40 + 0.01 / 3)
    assert divergence(orders, drivers) == divergence(2 * orders, drivers // 10) == pytest.approx(expected)
    assert divergence(0 * orders, 0 * drivers) == 0
