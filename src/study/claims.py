"""What a comparison of conditions may claim. Reports and benchmarks take every verdict from here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rlcompose.loop.summaries import TAIL
from rlcompose.study.statistics import Estimate, definedScores, probabilityOfBeating, studentTest, welchTest

__all__ = ["Comparison", "compare", "comparePaired", "corrected"]

LEVEL = 2 * TAIL
FEWEST_TO_DECIDE = 3
"""If runs either learn or do not, two seeds that agree beat two others that agree in one study out of eight."""
FEWEST_BY_RANK = 5
"""Fewer seeds than this too often all land on one side of a condition that has the same mean and varies less."""


@dataclass(frozen=True)
class Comparison:
    """The first condition's `lead` in the mean, the `probability` that a run of it scores higher, and a `pValue`.

    `allSeeds` is "higher" or "lower" if every seed of the first lies on that side of every seed of the second.
    """

    lead: Estimate
    pValue: float
    probability: Estimate | None = None
    allSeeds: Literal["higher", "lower"] | None = None

    @property
    def verdict(self) -> Literal["higher", "lower", "undecided"]:
        """Whether the first condition scores higher or lower. Undecided never means that the two are equal."""
        if not self.pValue < LEVEL:
            return "undecided"
        return "higher" if self.lead.value > 0 else "lower"

    @property
    def spelledP(self) -> str:
        return "p < 0.001" if self.pValue < 0.001 else f"p = {self.pValue:.2g}"

    @property
    def finding(self) -> str:
        """The verdict in words, with its p-value or the reason that there is none."""
        figure = self.spelledP
        if self.verdict != "undecided":
            return f"{self.verdict} ({figure})"
        if self.lead.numMissing:
            return f"undecided: {self.lead.missing}"
        opening = "undecided: " + f"every seed is {self.allSeeds}, but " * bool(self.allSeeds)
        if self.lead.numSeeds < FEWEST_TO_DECIDE:
            return f"{opening}it takes {FEWEST_TO_DECIDE} seeds to test a difference"
        if not math.isfinite(self.lead.value):
            return f"{opening}a score is infinite"
        if self.allSeeds:
            return f"{opening}with {self.lead.numSeeds} seeds that can be luck ({figure})"
        return "undecided: all seeds have the same score" if math.isnan(self.pValue) else f"undecided ({figure})"

    def __str__(self) -> str:
        return f"{self.lead.lacking(0)}, {self.finding}"


def _isComplete(lead: Estimate) -> bool:
    """A seed that failed or diverged could have had any score, so nothing is claimed without it."""
    return not lead.numMissing and lead.numSeeds >= FEWEST_TO_DECIDE and math.isfinite(lead.value)


def compare(first: ArrayLike, second: ArrayLike, *, isRate: bool = False) -> Comparison:
    """Compare two conditions by a score for each seed, which is NaN for a seed that failed or has not finished.

    The test is Welch's. If every seed of one beats every seed of the other, Mann and Whitney's exact p-value counts
    where it is lower, provided that both have five seeds or that neither varies.
    """
    (lead, pValue), ours, theirs = welchTest(first, second, isRate=isRate), definedScores(first), definedScores(second)
    probability = probabilityOfBeating(first, second)
    isApart = probability.value in (0, 1) and not lead.numMissing
    if isApart and (lead.numSeeds >= FEWEST_BY_RANK or math.isnan(pValue)):
        pValue = float(np.fmin(pValue, 2 / math.comb(len(ours) + len(theirs), len(ours))))
    allSeeds: Literal["higher", "lower"] = "higher" if probability.value else "lower"
    return Comparison(lead, pValue if _isComplete(lead) else math.nan, probability, allSeeds if isApart else None)


def comparePaired(leads: ArrayLike) -> Comparison:
    """Compare by Student's test where each seed gives the first condition's lead over the second."""
    lead, pValue = studentTest(leads)
    if math.isnan(pValue) and lead.value:  # the same lead on every seed leaves only the sign test
        pValue = 2 * 0.5**lead.numSeeds
    return Comparison(lead, pValue if _isComplete(lead) else math.nan)


def corrected(table: Sequence[Comparison], numPairs: int = 0) -> list[Comparison]:
    """Apply Holm's correction, so that a table without any true difference claims one in 5% of studies.

    If the table was picked from more pairs, give their number.
    """
    pValues = np.array([each.pValue for each in table], float)
    order = np.argsort(pValues)  # NaN comes last, and stays NaN
    factors = max(numPairs, len(table)) - np.arange(len(table))
    pValues[order] = np.maximum.accumulate(factors * pValues[order]).clip(max=1)
    return [replace(each, pValue=float(pValue)) for each, pValue in zip(table, pValues, strict=True)]
