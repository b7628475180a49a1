"""The radio world, its rules and its bounds, against values worked by hand and brute force."""

import itertools

import numpy as np
import pytest
from scipy import integrate

import rlcompose as rl
from rlcompose.contracts import Recording
from rlcompose.environment.radio import EventA3, Population, Site, buildRadio, onTraces, rules
from rlcompose.environment.radio.bounds import bestStations
from rlcompose.environment.radio.drive import Drive
from rlcompose.environment.radio.link import GAP, POSITION, SECONDS, rateOf, ratesOf, servingOf
from rlcompose.environment.radio.measures import MeasureLink
from rlcompose.loop.evaluation import Evaluate, playEpisodes


def play(world, matchup="neverSwitch", numEpisodes=200):
    return playEpisodes(world, [], world.matchups[matchup], numEpisodes, np.random.default_rng(0))


def simulated(site=None, **options):
    return lambda generators: buildRadio(site or Site(), generators("radio"), **options)


def gappy(generators):
    rng = np.random.default_rng(1)
    rates = np.where(rng.random((400, 3)) < 0.3, GAP, rng.exponential(3, (400, 3)))
    rates[rates.max(axis=1) < 0, 0] = 1
    return buildRadio(Drive(("a", "b", "c"), np.arange(400.0), rates), generators("radio"), maxTimeStep=12)


def follow(rule, levelsDb, serving=0):
    chosen = [np.array([serving])]
    for levels in levelsDb:
        chosen.append(rule(np.nan_to_num(rateOf(np.array([levels], float)), nan=GAP), chosen[-1]))
    return np.concatenate(chosen[1:]).tolist()


@pytest.mark.parametrize("build", [simulated(maxTimeStep=10), simulated(maxTimeStep=10, showsTraits=True), gappy])
def test_pieces_serve_a_batch_and_one_world_alike(build):
    rl.checkBatching(build)


def test_mean_snr_follows_the_path_loss_and_stops_at_one_metre():
    snr = Site(stations=((10, 0), (0.2, 0))).meanSnr(np.zeros(2), np.array([2.0, 0]))
    np.testing.assert_allclose(10 * np.log10(snr), [70 + 2 - 39.4 - 36.7, 70 - 39.4])


def test_fading_is_exponential_and_fresh_and_shadowing_decorrelates_with_distance():
    site = Site(populations=(Population(speed=5, halfWidth=1000),), transmitSnrDb=150)
    states = play(simulated(site, maxTimeStep=6)(rl.Generators(0)), numEpisodes=3000).states
    shadowing = site.shadowingOf(states)
    fading = (2 ** ratesOf(states, 6) - 1) / site.meanSnr(states[..., POSITION], shadowing)
    assert (fading.mean(), (fading > 2).mean()) == pytest.approx((1, np.exp(-2)), abs=0.01)
    assert np.corrcoef(fading[:, 0].ravel(), fading[:, 1].ravel())[0, 1] == pytest.approx(0, abs=0.03)
    assert shadowing[:, -1].std() == pytest.approx(4, abs=0.08)
    assert np.corrcoef(shadowing[:, 0].ravel(), shadowing[:, 6].ravel())[0, 1] == pytest.approx(np.exp(-1), abs=0.02)


@pytest.mark.parametrize("transmitSnrDb", [20, 70, 120])
def test_expected_rates_equal_the_integral_over_the_fading(transmitSnrDb):
    site = Site(transmitSnrDb=transmitSnrDb)
    state = simulated(site)(rl.Generators(0)).reset()
    snrs = site.meanSnr(state[POSITION], site.shadowingOf(state))
    expected = [integrate.quad(lambda x, snr=snr: np.log2(1 + snr * x) * np.exp(-x), 0, 60)[0] for snr in snrs]
    np.testing.assert_allclose(site.expectedRates(state), expected, rtol=1e-4)


def test_users_keep_their_populations_area_speed_and_share():
    site = Site(populations=(Population(1, -5, 0, 1, share=3), Population(4, 5, 0, 2)))
    world = simulated(site, maxTimeStep=60, showsTraits=True)(rl.Generators(0))
    states = play(world, numEpisodes=400).states
    positions, traits = states[..., POSITION], world.observe(states[:, 0])[0][:, -3:]
    isLeft, steps = positions[:, 0, 0] < 0, np.linalg.norm(np.diff(positions, axis=1), axis=-1)
    assert isLeft.mean() == pytest.approx(0.75, abs=0.06)
    assert np.abs(positions[isLeft] - [-5, 0]).max() <= 1
    assert np.abs(positions[~isLeft] - [5, 0]).max() <= 2
    np.testing.assert_allclose([np.median(steps[isLeft]), steps[~isLeft].max()], [0.1, 0.4])
    np.testing.assert_allclose(traits[~isLeft].mean(axis=0), [5, 0, 4], atol=0.15)
    assert steps[:, -1].min() > 0


def test_the_reward_is_the_next_draws_rate_less_the_price_of_a_switch():
    drive = Drive(("a", "b"), np.arange(3.0), np.array([[5.0, 1], [2, 7], [3, GAP]]), testShare=1)
    world = buildRadio(drive, np.random.default_rng(0), beta=1.5, maxTimeStep=2)
    state = world.reset()
    assert world.observe(state)[0].tolist() == [5, 1, 1, 0]
    stayed, switched = (world.transit(state, [np.array([station])]) for station in (0, 1))
    assert [world.reward(state, None, after)[0] for after in (stayed, switched)] == [2, 7 - 1.5]
    assert world.reward(switched, None, world.transit(switched, [np.array([1])]))[0] == 0


def test_an_unmeasured_cell_cannot_be_chosen_by_any_rule_or_action():
    world = gappy(rl.Generators(0))
    for matchup in world.matchups:
        recording = play(world, matchup, 30)
        assert (np.take_along_axis(ratesOf(recording.states, 3)[:, :-1], recording.actions[0], -1) >= 0).all()
    states = recording.states[:, 3]
    serving = servingOf(world.transit(states, [np.ones((30, 1))]))
    assert (serving == 1).tolist() == (ratesOf(states, 3)[:, 1] >= 0).tolist()
    assert (ratesOf(states, 3)[range(30), serving] >= 0).all()


def test_measures_count_a_scripted_episode():
    states = np.zeros((2, 9, 7))
    states[..., SECONDS], states[..., 4:] = 0.5 * np.arange(9), [4, 0.1, 2]
    states[0, :, 0] = [0, 1, 1, 0, 0, 0, 1, 2, 2]  # back after 1 s, back after 1.5 s, then on to a third
    measured = MeasureLink(3, 2, -8)(Recording(states, [], np.zeros((2, 8, 1)), np.array([8, 8])))
    expected = {"throughput": [16.3 / 8, 4], "handoverRate": [0.5, 0], "reward": [16.3 / 8 - 1, 4]}
    for name, values in (expected | {"pingPongRate": [0.25, np.nan], "outageShare": [3 / 8, 0]}).items():
        np.testing.assert_allclose(measured[name], values)


@pytest.mark.parametrize("seed", range(8))
def test_viterbi_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    gains, beta, first = rng.exponential(2, (6, 3)), rng.uniform(0, 3), seed % 3
    gains[range(6), rng.integers(3, size=6)] -= np.where(rng.random(6) < 0.4, np.inf, 0)
    earned = lambda path: gains[range(6), path[1:]].sum() - beta * np.count_nonzero(np.diff(path))
    best = max(earned([first, *path]) for path in itertools.product(range(3), repeat=6))
    path = bestStations(gains[None], np.array([first]), beta)[0]
    assert (path[0], earned(path)) == (first, pytest.approx(best))


@pytest.mark.parametrize("build", [simulated(maxTimeStep=12), gappy])
def test_the_realised_bound_tops_every_yardstick_on_every_trace(build):
    evaluate = Evaluate(build, 40)
    scores = {name: evaluate.scores([], name) for name in build(rl.Generators(0)).matchups}
    bound = evaluate.scores([lambda seen, rng: np.full((40, 1), -1)], "realisedBound")["reward"]
    for own in scores.values():
        assert (own["reward"] <= bound + 1e-9).all()
        np.testing.assert_allclose(12 * own["reward"], own["userReturn"], atol=1e-9)


def test_rivals_meet_the_very_same_channels_as_the_learner():
    evaluate, wanderer = (
        Evaluate(simulated(maxTimeStep=12), 5, sample=True),
        lambda seen, rng: rng.integers(6, size=(5, 1)),
    )
    learned = evaluate.record([wanderer]).recording.states
    world = evaluate.buildWorld(rl.Generators(0))
    rivals = [evaluate.record([], name).recording.states for name in world.matchups]
    for states in [*rivals, play(onTraces(world, learned), "ucb1", 5).states]:
        np.testing.assert_array_equal(states[..., 1:], learned[..., 1:])
        assert (servingOf(states) != servingOf(learned)).any()


def test_a3_waits_for_its_margin_its_trigger_and_its_filter():
    assert follow(EventA3(1, 3, 0), [[0, 2.9], [0, 3.1], [2, 0]]) == [0, 1, 1]
    assert follow(EventA3(1, 3, 1), [[0, 5], [0, 0], [0, 5], [0, 5]]) == [0, 0, 0, 1]
    assert follow(EventA3(0.5, 6.5, 0), [[0, 0], [0, 8], [0, 8], [0, 8]]) == [0, 0, 0, 1]  # leads of 4, 6 and 7
    assert follow(EventA3(1, 3, 0, withNoise=True), [[-30, -10], [-30, 1]]) == [0, 1]
    assert follow(EventA3(0.5, 9, 5), [[9, 1, 2], [np.nan, 1, 2]]) == [0, 2]


def test_tuning_a3_picks_what_playing_each_setting_alone_would(monkeypatch):
    grid = {"smoothing": (0.25, 1), "marginDb": (0, 3, 9), "triggerSteps": (0, 2), "withNoise": (False, True)}
    monkeypatch.setattr(rules, "A3_GRID", grid)
    world = simulated(maxTimeStep=25)(rl.Generators(0))
    states = play(world, numEpisodes=10).states

    def earned(settings):
        script = {0: rules.FollowRule(6, lambda: EventA3(*settings))}
        return playEpisodes(onTraces(world, states), [], script, 10, None).rewards.sum()

    best = max(itertools.product(*grid.values()), key=earned)
    assert tuple(rules.tuneA3(ratesOf(states, 6), servingOf(states[:, 0]), 3).values()) == best


def test_ucb1_tries_each_station_and_then_follows_its_index():
    rule, serving, chosen = rules.Ucb1(beta=1), np.array([0]), []
    for _ in range(6):
        chosen.append((serving := rule(np.array([[1.0, 2.4]]), serving))[0])
    # The means are 1 and 1.4, then 1.9, 2.07, 2.15. At t = 5: 1 + 1.79 < 2.15 + 0.90.
    assert chosen == [0, 1, 1, 1, 1, 1]
    rule, serving = rules.Ucb1(beta=1), np.array([0])
    chosen = [(serving := rule(np.array([[1.0, 1.9]]), serving))[0] for _ in range(3)]
    assert chosen == [0, 1, 0]


def test_a_site_given_as_lists_meets_its_tuned_rival():
    site = Site(stations=[[0, 0], [4, 4]], populations=[Population(speed=2)])
    assert play(simulated(site, maxTimeStep=2)(rl.Generators(0)), "tunedA3", 1).lengths == [2]


def test_a_drive_has_no_traits_to_show():
    drive = Drive(("a", "b"), np.arange(40.0), np.ones((40, 2)))
    with pytest.raises(rl.BadInput, match="showsTraits"):
        buildRadio(drive, np.random.default_rng(0), maxTimeStep=2, showsTraits=True)
