"""What a comparison may claim. benchmarks/intervalCoverage.py has the longer simulation."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

from rlcompose.study.claims import Comparison, compare, comparePaired, corrected
from rlcompose.study.statistics import Estimate


@pytest.mark.parametrize(("numConditions", "numSeeds"), [(2, 10), (3, 3), (4, 5)])
def test_a_table_without_a_true_difference_seldom_claims_one(numConditions, numSeeds):
    studies = np.random.default_rng(7).normal(size=(400, numConditions, numSeeds))
    tables = [list(itertools.starmap(compare, itertools.combinations(study, 2))) for study in studies]
    claiming = lambda tables: np.mean([any(pair.verdict != "undecided" for pair in table) for table in tables])
    assert claiming(map(corrected, tables)) <= 0.07  # 5%, and two standard errors
    assert numConditions < 4 or claiming(tables) > 0.12


def test_five_seeds_that_all_beat_five_others_are_decided_however_they_scatter():
    winners, losers = [2.1, 2.2, 2.4, 3, 250], [-40, 0, 1, 1.5, 2]
    assert stats.ttest_ind(winners, losers, equal_var=False).pvalue > 0.2
    comparison = compare(winners, losers)
    assert comparison.pValue == pytest.approx(stats.mannwhitneyu(winners, losers).pvalue)
    assert (comparison.verdict, compare(losers, winners).verdict) == ("higher", "lower")
    assert comparison.probability.interval[0] > 0.5
    assert compare(winners[1:], losers).verdict == "undecided"


def test_overlapping_seeds_get_welchs_test():
    first, second = [4, 6, 7, 7.5, 9], [1, 2, 2.5, 4.5]
    assert compare(first, second).pValue == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue)
    assert str(compare(first, second)).endswith("], higher (p = 0.0069)")


@pytest.mark.parametrize(
    ("first", "second", "finding"),
    [
        ([0.5] * 3, [2] * 3, "undecided: every seed is lower, but with 3 seeds that can be luck (p = 0.1)"),
        ([2] * 4, [0.5] * 4, "higher (p = 0.029)"),
        ([9, 9.01], [1, 1.01], "undecided: every seed is higher, but it takes 3 seeds to test a difference"),
        ([2] * 5, [2] * 5, "undecided: all seeds have the same score"),
        ([1, 2, math.inf], [0, 1, 3], "undecided: a score is infinite"),
        ([*range(50, 56), math.nan], range(6), "undecided: 1 seed missing"),
        (range(50, 56), [*range(6), math.nan], "undecided: 1 seed missing"),
    ],
)
def test_a_finding_says_why_it_is_undecided(first, second, finding):
    assert compare(first, second).finding == finding


def test_holms_correction_is_that_worked_by_hand():
    table = [Comparison(Estimate(1, None, 5), pValue) for pValue in (0.04, math.nan, 0.012, 0.01, 0.6)]
    np.testing.assert_allclose([own.pValue for own in corrected(table)], [0.12, math.nan, 0.05, 0.05, 1])
    assert corrected(table[3:4], numPairs=45)[0].pValue == pytest.approx(0.45)


def test_paired_leads_get_students_test():
    leads = [0.5, 0.9, 1.4, 0.7]
    assert comparePaired(leads).pValue == pytest.approx(stats.ttest_1samp(leads, 0).pvalue)
    assert comparePaired([-1] * 6).pValue == pytest.approx(stats.binomtest(0, 6).pvalue)
    assert comparePaired([*leads, math.nan]).verdict == "undecided"
