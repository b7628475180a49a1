import itertools
import math

import numpy as np
import pytest
from scipy import stats

from rlcompose.study.statistics import difference, interquartileMean, mean, meanBand, probabilityOfBeating

TRIALS = 2000
SIZES = [(2, 2), (3, 3), (5, 5), (10, 10), (2, 10), (10, 3)]


def coverage(estimates, truth):
    return np.mean([estimate.interval[0] <= truth <= estimate.interval[1] for estimate in estimates])


@pytest.mark.parametrize("numSeeds", range(2, 11))
def test_means_and_bands_cover_the_truth_for_normal_seeds(numSeeds):
    seeds = np.random.default_rng(numSeeds).normal(-0.01, 0.2, (TRIALS, numSeeds))  # often all within 0 and 1
    low, high = meanBand(seeds.T)
    assert 0.93 <= np.mean((low <= -0.01) & (high >= -0.01)) <= 0.97
    assert (low[0], high[0]) == mean(seeds[0]).interval
    assert coverage(map(interquartileMean, seeds), -0.01) >= 0.93


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize(("lead", "spread"), [(0, 1), (2, 1), (8, 5)])
def test_comparisons_cover_the_truth_also_with_unequal_numbers_and_spreads(sizes, lead, spread):
    rng = np.random.default_rng(0)
    first, second = rng.normal(lead, spread, (TRIALS // 4, sizes[0])), rng.normal(0, 1, (TRIALS // 4, sizes[1]))
    assert coverage(map(difference, first, second), lead) >= 0.93
    assert coverage(map(probabilityOfBeating, first, second), stats.norm.cdf(lead / math.hypot(spread, 1))) >= 0.93


def test_intervals_are_scipys_and_those_worked_by_hand():
    assert mean([1, 2, 9]).interval == pytest.approx(stats.ttest_1samp([1, 2, 9], 0).confidence_interval())
    # Winsorised, these are 2, 2, 3, 3, whose standard error is 1/√12. One degree of freedom is left of three.
    margin = 12.7062 * 3 / math.sqrt(12)
    assert interquartileMean([100, 1, 3, 2]).interval == pytest.approx((2.5 - margin, 2.5 + margin), abs=1e-4)
    welch = stats.ttest_ind([0, 0, 0, 0], [1, 2, 4], equal_var=False)  # one side alone varies: 2 degrees
    assert difference([0, 0, 0, 0], [1, 2, 4]).interval == pytest.approx(welch.confidence_interval())
    assert probabilityOfBeating([7, 8, 9], range(5)).interval == pytest.approx((0.05 ** (1 / 3), 1))  # θ³ / 2 = 0.025
    low, high = probabilityOfBeating([2, 9, 9, 9], [3, 4, 5, 6]).interval  # as 3 wins of 4
    assert stats.binom.sf(3, 4, low) + stats.binom.pmf(3, 4, low) / 2 == pytest.approx(0.025)
    assert stats.binom.cdf(2, 4, high) + stats.binom.pmf(3, 4, high) / 2 == pytest.approx(0.025)


@pytest.mark.parametrize("sizes", [(2, 2), (3, 3), (4, 9), (10, 6), (2, 7), (8, 3)])
def test_a_difference_is_welchs_but_for_two_or_three_seeds_against_more(sizes):
    first, second = map(np.random.default_rng(1).gamma, (2, 5), (1, 3), sizes)
    welch = stats.ttest_ind(first, second, equal_var=False)
    lead, degrees = first.mean() - second.mean(), {(2, 7): 1, (8, 3): 2}.get(sizes, welch.df)
    assert difference(first, second).interval == pytest.approx(
        stats.t.interval(0.95, degrees, lead, lead / welch.statistic)
    )


def test_a_seed_without_a_score_is_counted_beside_the_figure():
    assert str(mean([3, math.nan, 3, None])) == "3 (no interval) (2 seeds missing)"
    for estimate in (difference, probabilityOfBeating):
        assert str(estimate([1, 2, 4], [0, math.nan, 3])).endswith("] (1 seed missing)")


@pytest.mark.parametrize(
    ("values", "expected"),
    [([1, 2, 9], 4), ([100, 1, 3, 2], 2.5), ([0, 1, 2, 6, 50], 3), ([-90, 0, 1, 2, 3, 6, 70, 80], 3)],
)
def test_the_interquartile_mean_drops_a_quarter_at_each_end(values, expected):
    assert interquartileMean(values).value == pytest.approx(expected)


def test_a_tie_counts_half():
    # 1 beats none, 2 ties one, 3 beats one: 1.5 of 6 pairs.
    assert probabilityOfBeating([1, 2, 3], [2, 4]).value == 0.25
    first, second = np.random.default_rng(0).integers(5, size=(2, 9))
    won = np.mean([(a > b) + (a == b) / 2 for a, b in itertools.product(first, second[:7])])
    assert probabilityOfBeating(first, second[:7]).value == pytest.approx(won)


def test_a_rate_stays_within_0_and_1():
    rates = [0.97, 1, 0.99, 0.8]
    for estimate in (mean, interquartileMean):
        assert estimate(rates, isRate=True).interval == (estimate(rates).interval[0], 1)
    assert np.ravel(meanBand([[0.1], [0.9]], isRate=True)).tolist() == [0, 1]
    assert difference([0.1, 0.9], [0, 1], isRate=True).interval == (-1, 1)
    with pytest.raises(ValueError, match="within 0 and 1"):
        mean([0.5, 2], isRate=True)


def test_an_infinite_score_counts_and_an_undefined_one_does_not():
    assert mean([1, math.inf, 2, math.nan]) == (math.inf, None, 3)
    assert interquartileMean([1, math.inf, 2, 3]) == interquartileMean([1, 50, 2, 3])
    assert probabilityOfBeating([math.inf, 1], [2, 3]).value == 0.5
    assert difference([1, 2], [math.inf, 1]) == (-math.inf, None, 2)


def test_one_seed_and_equal_seeds_have_no_interval_and_say_so():
    for estimate in (mean([2, math.nan]), interquartileMean([2]), probabilityOfBeating([2], [1, 3, 4])):
        assert "(one seed: no interval)" in str(estimate)
    assert str(mean([0.1] * 3)) == "0.1 (no interval)"
    assert meanBand(np.ones((1, 4))) is None
    assert str(mean([])) == str(probabilityOfBeating([], [1, 2])) == str(difference([1], [])) == "no value"


def test_a_table_of_episodes_is_refused():
    with pytest.raises(ValueError, match="each training seed"):
        mean(np.ones((3, 100)))
