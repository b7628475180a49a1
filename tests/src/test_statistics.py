import itertools
import math

import numpy as np
import pytest

from rlcompose.study import statistics
from rlcompose.study.statistics import interquartileMean, mean, meanBand, probabilityOfBeating


def resamples(values):
    return itertools.product(values, repeat=len(values))


def pairsWon(first, second):
    return np.mean([(a > b) + (a == b) / 2 for a in first for b in second])


def assertMatchesEveryResample(interval, exact):
    for end, share in zip(interval, (0.025, 0.975), strict=True):
        low, high = np.quantile(exact, [share - 0.006, share + 0.006])
        assert low - 1e-12 <= end <= high + 1e-12


@pytest.mark.parametrize(
    ("values", "expected"),
    [([1, 2, 9], 4), ([100, 1, 3, 2], 2.5), ([0, 1, 2, 6, 50], 3), ([-90, 0, 1, 2, 3, 6, 70, 80], 3)],
)
def test_the_interquartile_mean_drops_a_quarter_at_each_end(values, expected):
    assert interquartileMean(values).value == pytest.approx(expected)


def test_three_seeds_give_their_range_as_the_interval():
    # One resample in 27 is all the lowest seed, which is more than 2.5%.
    assert mean([1, 2, 9]) == (4, (1, 9), 3)


def test_intervals_match_a_count_of_every_resample():
    values = [0.3, 1.1, 1.9, 4.2, 9.0]
    assertMatchesEveryResample(mean(values).interval, [sum(each) / 5 for each in resamples(values)])
    middles = [sum(sorted(each)[1:4]) / 3 for each in resamples(values)]
    assertMatchesEveryResample(interquartileMean(values).interval, middles)
    first, second = [1, 4, 4, 7], [2, 4, 5]
    exact = [pairsWon(a, b) for a in resamples(first) for b in resamples(second)]
    assertMatchesEveryResample(probabilityOfBeating(first, second).interval, exact)


def test_a_tie_counts_half():
    # 1 beats none, 2 ties one, 3 beats one: 1.5 of 6 pairs.
    assert probabilityOfBeating([1, 2, 3], [2, 4]).value == 0.25
    assert probabilityOfBeating([5, 5], [5, 5]) == (0.5, (0.5, 0.5), 2)
    first, second = np.random.default_rng(0).integers(5, size=(2, 9))
    assert probabilityOfBeating(first, second[:7]).value == pytest.approx(pairsWon(first, second[:7]))


def test_the_seed_fixes_an_interval_and_the_order_of_runs_does_not_matter():
    values = np.random.default_rng(0).normal(size=12)
    assert mean(values) == mean(values[::-1]) != mean(values, seed=1)


def test_one_seed_has_no_interval_and_says_so():
    for estimate in (mean([2, math.nan]), interquartileMean([2]), probabilityOfBeating([2], [1, 3, 4])):
        assert estimate.interval is None
        assert "no interval" in str(estimate)
    assert meanBand(np.ones((1, 4))) is None
    assert "no interval" in statistics.cautionFor(1)
    assert str(mean([])) == str(probabilityOfBeating([], [1, 2])) == "no value"


def test_a_table_of_episodes_is_refused():
    with pytest.raises(ValueError, match="each training seed"):
        mean(np.ones((3, 100)))


def test_a_band_is_the_interval_at_each_point():
    low, high = meanBand(np.array([[0, 1, 7], [0, 2, 5], [0, 9, 6]]))
    assert (low.tolist(), high.tolist()) == ([0, 1, 5], [0, 9, 7])


def test_the_caution_counts_how_often_luck_parts_equal_conditions():
    parted = [pairsWon(order[:3], order[3:]) in (0, 1) for order in itertools.permutations(range(6))]
    assert statistics.chanceOfNoOverlap(3, 3) == np.mean(parted) == 0.1
    assert "25%" in statistics.cautionFor(3)
    assert "10%" in statistics.cautionFor(3)
    assert not statistics.cautionFor(10)
