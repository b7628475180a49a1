"""The numbers in a report's tables."""

import itertools
import math
from collections.abc import Iterable, Sequence

from rlcompose.study import statistics
from rlcompose.study.claims import Comparison, compare, corrected
from rlcompose.study.statistics import Estimate
from rlcompose.study.validation import VALIDATION
from rlcompose.visualize.plots.comparison import Group, differInLength, rankingOf, spellLength


def decimalsOf(scores: Iterable[float]) -> int:
    """Choose the decimals that give the largest score three figures."""
    largest = max((abs(score) for score in scores if math.isfinite(score)), default=0)
    return max(0, 2 - math.floor(math.log10(largest))) if largest else 0


def decimalsFor(groups: Iterable[Group], measure: str) -> int:
    """Choose them for a measure of some conditions."""
    return decimalsOf(score for group in groups for score in group.values(measure))


def spell(value: float, decimals: int) -> str:
    """Write a number, or a dash for none."""
    return "–" if math.isnan(value) else f"{value:,.{decimals}f}".replace("inf", "∞")


def middleOf(group: Group, measure: str) -> Estimate:
    """Give a condition's interquartile mean."""
    return statistics.interquartileMean(group.values(measure), isRate=group.areRates[measure])


def comparePairs(shown: Sequence[Group], measure: str, numConditions: int) -> dict[tuple[Group, Group], Comparison]:
    """Compare each of the shown conditions with each other one, corrected for all the pairs of the study."""

    def table(pairs: list[tuple[Group, Group]]) -> dict[tuple[Group, Group], Comparison]:
        each = [compare(a.values(measure), b.values(measure), isRate=a.areRates[measure]) for a, b in pairs]
        return dict(zip(pairs, corrected(each, math.comb(numConditions, 2)), strict=True))

    pairs = list(itertools.combinations(shown, 2))
    return table(pairs) | table([(second, first) for first, second in pairs])


def findingOf(first: Group, second: Group, comparison: Comparison) -> str:
    """Give a comparison's finding, and the lengths of its runs if those differ."""
    lengths = f"; unequal training: {spellLength(first)} against {spellLength(second)} {first.unit}"
    return comparison.finding + lengths * differInLength([first, second])


def highestFirst(groups: Sequence[Group], measure: str) -> list[Group]:
    """Sort conditions by their means, in validation if the measure has that. Those that have none come last."""
    means = dict(zip(groups, rankingOf(groups, measure), strict=True))
    return sorted(groups, key=lambda group: (math.isnan(means[group]), -means[group]))


def extremes(groups: Sequence[Group], measure: str) -> dict[str, Group]:
    """Pick the highest and the lowest in validation, of the conditions that have a score for every seed."""
    whole = [group for group in groups if not group.means[VALIDATION + measure].numMissing]
    ranked = highestFirst(whole, measure)
    return {"Highest": ranked[0], "Lowest": ranked[-1]} if len(ranked) > 1 else {}
