"""Statistics over training seeds. Each value is one run's score, never one episode's, and NaN is a seed without one."""

import math
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from rlcompose.contracts import Array
from rlcompose.errors import BadInput
from rlcompose.loop.summaries import TAIL, studentInterval

__all__ = ["Estimate", "difference", "interquartileMean", "mean", "meanBand", "probabilityOfBeating"]

FEWEST_FOR_WELCH = 4
"""With fewer seeds than this against a larger number, Welch's degrees of freedom cover as little as 88%."""


class _Fields(NamedTuple):
    value: float
    interval: tuple[float, float] | None
    numSeeds: int


class Estimate(_Fields):
    """A statistic's `value`, its 95% `interval` and the `numSeeds` that it rests on. It unpacks into those three.

    `numMissing` counts the seeds that had no score. With no seed the value is NaN. There is no interval with one seed,
    with seeds that all agree, or around an infinite value.
    """

    numMissing = 0

    def lacking(self, numMissing: int) -> Self:
        """Give a copy that counts so many seeds without a score."""
        copy = self._replace()
        copy.numMissing = numMissing
        return copy

    def atLeast(self, least: float) -> Self:
        """Give a copy whose interval does not reach below the lowest value that is possible."""
        interval = self.interval and (max(self.interval[0], min(least, self.value)), self.interval[1])
        return self._replace(interval=interval).lacking(self.numMissing)

    @property
    def missing(self) -> str:
        """The words that stand beside the figure if any seed had no score."""
        return f"{self.numMissing} seed{'s' * (self.numMissing > 1)} missing" * bool(self.numMissing)

    def __str__(self) -> str:
        if not self.numSeeds:
            figures = "no value"
        elif not self.interval:
            figures = f"{self.value:.4g} ({'one seed: ' * (self.numSeeds == 1)}no interval)"
        else:
            figures = f"{self.value:.4g} [{self.interval[0]:.4g}, {self.interval[1]:.4g}]"
        return figures + f" ({self.missing})" * bool(self.numMissing)


class Tested(NamedTuple):
    """An estimate, and the two-sided p-value for a true value of 0. That is NaN where the seeds give no test."""

    estimate: Estimate
    pValue: float


def definedScores(values: ArrayLike, isRate: bool = False) -> Array:
    """Drop NaN, and sort, so that the order of the runs cannot move even the last digit."""
    numbers = np.asarray(values, float)
    if numbers.ndim != 1:
        raise BadInput(f"give one number for each training seed, not an array of shape {numbers.shape}")
    if isRate and (np.abs(numbers - 0.5) > 0.5).any():
        raise BadInput(f"a rate lies within 0 and 1, and these reach from {np.nanmin(numbers)} to {np.nanmax(numbers)}")
    return np.sort(numbers[~np.isnan(numbers)])


def _countMissing(*samples: ArrayLike) -> int:
    return sum(int(np.isnan(np.asarray(values, float)).sum()) for values in samples)


def _student(value: float, error: float, degrees: float, numSeeds: int, limits: tuple[int, int] | None) -> Tested:
    low, high = np.clip(studentInterval(value, error, degrees), *limits or (-math.inf, math.inf)).tolist()
    if not low < high or math.isclose(low, high):
        return Tested(Estimate(float(value), None, numSeeds), math.nan)
    return Tested(Estimate(float(value), (low, high), numSeeds), float(2 * special.stdtr(degrees, -abs(value) / error)))


@np.errstate(invalid="ignore")
def studentTest(values: ArrayLike, *, isRate: bool = False, trim: float = 0) -> Tested:
    """Leave out a share of the scores at each end, with Dixon and Tukey's standard error: the usual one for none."""
    scores, numMissing = definedScores(values, isRate), _countMissing(values)
    count, cut = len(scores), int(trim * len(scores))
    if count < 2:
        return Tested(Estimate(float(scores[0]) if count else math.nan, None, count).lacking(numMissing), math.nan)
    kept = scores[cut : count - cut]
    error = scores.clip(kept[0], kept[-1]).std(ddof=1) / math.sqrt(count) * (count - 1) / (len(kept) - 1)
    estimate, pValue = _student(kept.mean(), error, len(kept) - 1, count, (0, 1) if isRate else None)
    return Tested(estimate.lacking(numMissing), pValue)


def mean(values: ArrayLike, *, isRate: bool = False) -> Estimate:
    """Average the runs' scores, with Student's interval. That of a rate stays within 0 and 1."""
    return studentTest(values, isRate=isRate).estimate


def interquartileMean(values: ArrayLike, *, isRate: bool = False) -> Estimate:
    """Average what is left without the lowest and the highest quarter of the runs, each rounded down."""
    return studentTest(values, isRate=isRate, trim=0.25).estimate


@np.errstate(invalid="ignore")
def welchTest(first: ArrayLike, second: ArrayLike, *, isRate: bool = False) -> Tested:
    """Give `difference` with its p-value."""
    samples, numMissing = [definedScores(own, isRate) for own in (first, second)], _countMissing(first, second)
    sizes = np.array(list(map(len, samples)))
    ours, theirs = (float(sample.mean()) if len(sample) else math.nan for sample in samples)
    if (fewest := int(sizes.min())) < 2:
        return Tested(Estimate(ours - theirs, None, fewest).lacking(numMissing), math.nan)
    variances = np.array([sample.var(ddof=1) for sample in samples]) / sizes
    degrees = 1 / ((variances / variances.sum()) ** 2 / (sizes - 1)).sum()
    if fewest < min(FEWEST_FOR_WELCH, sizes.max()):
        degrees = fewest - 1
    estimate, pValue = _student(ours - theirs, math.sqrt(variances.sum()), degrees, fewest, (-1, 1) if isRate else None)
    return Tested(estimate.lacking(numMissing), pValue)


def difference(first: ArrayLike, second: ArrayLike, *, isRate: bool = False) -> Estimate:
    """Give the first condition's mean less the second's, with Welch's interval.

    For two or three seeds against more, where that covers too little, it takes the smaller sample's degrees of freedom.
    """
    return welchTest(first, second, isRate=isRate).estimate


@lru_cache(maxsize=4096)
def _lowestShare(share: float, trials: int) -> float:
    """Give the lower end of the mid-p binomial interval, also for a number of wins that is not whole."""
    wins, losses = share * trials, (1 - share) * trials

    def excess(chance: float) -> float:
        more = special.betainc(wins + 1, losses, chance) if losses else 0
        return (special.betainc(wins, losses + 1, chance) + more) / 2 - TAIL

    return float(optimize.brentq(excess, 0, 1)) if wins else 0.0


def probabilityOfBeating(first: ArrayLike, second: ArrayLike) -> Estimate:
    """Give the probability that a run of the first condition scores higher than one of the second; a tie counts half.

    The share of all pairs varies no more than that of the separate pairs that the runs make, whose mid-p binomial
    interval it gets. That leaves out 0.5 once five seeds all beat five others.
    """
    ours, theirs, numMissing = definedScores(first), definedScores(second), _countMissing(first, second)
    if not (numSeeds := min(len(ours), len(theirs))):
        return Estimate(math.nan, None, 0).lacking(numMissing)
    beaten = np.searchsorted(theirs, ours, "left") + np.searchsorted(theirs, ours, "right")
    share = float(beaten.sum()) / (2 * len(ours) * len(theirs))  # Mann and Whitney's U
    interval = (_lowestShare(share, numSeeds), 1 - _lowestShare(1 - share, numSeeds)) if numSeeds > 1 else None
    return Estimate(share, interval, numSeeds).lacking(numMissing)


def meanBand(curves: ArrayLike, *, isRate: bool = False) -> tuple[Array, Array] | None:
    """Give the interval of `mean` at each point of (seeds, points), NaN where it has none; None for one seed."""
    table = np.asarray(curves, float)
    if len(table) < 2:
        return None
    ends = np.array([mean(point, isRate=isRate).interval or (math.nan, math.nan) for point in table.T]).reshape(-1, 2)
    return ends[:, 0], ends[:, 1]
