"""Statistics over training seeds. Each value is one run's score, never one episode's.

Every interval is worked out, not drawn at random, so the argument `seed` changes nothing.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from rlcompose.contracts import Array
from rlcompose.errors import BadInput
from rlcompose.loop.summaries import binomialInterval, studentInterval

__all__ = ["Estimate", "difference", "interquartileMean", "mean", "meanBand", "probabilityOfBeating"]


class Estimate(NamedTuple):
    """A statistic and its 95% interval. With no seed the value is NaN.

    There is no interval with one seed, with seeds that all agree, or around an infinite value.
    """

    value: float
    interval: tuple[float, float] | None
    numSeeds: int

    def __str__(self) -> str:
        if not self.numSeeds:
            return "no value"
        if not self.interval:
            return f"{self.value:.4g} ({'one seed: ' * (self.numSeeds == 1)}no interval)"
        return f"{self.value:.4g} [{self.interval[0]:.4g}, {self.interval[1]:.4g}]"


def _defined(values: ArrayLike, isRate: bool = False) -> Array:
    """Drop NaN, and sort, so that the order of the runs cannot move even the last digit."""
    numbers = np.asarray(values, float)
    if numbers.ndim != 1:
        raise BadInput(f"give one number for each training seed, not an array of shape {numbers.shape}")
    if isRate and (np.abs(numbers - 0.5) > 0.5).any():
        raise BadInput(f"a rate lies within 0 and 1, and these reach from {np.nanmin(numbers)} to {np.nanmax(numbers)}")
    return np.sort(numbers[~np.isnan(numbers)])


def _student(value: float, error: float, degrees: int, numSeeds: int, limits: tuple[int, int] | None) -> Estimate:
    low, high = np.clip(studentInterval(value, error, degrees), *limits or (-math.inf, math.inf)).tolist()
    return Estimate(float(value), (low, high) if low < high and not math.isclose(low, high) else None, numSeeds)


@np.errstate(invalid="ignore")
def _trimmedMean(values: Array, cut: int, isRate: bool) -> Estimate:
    """Leave out so many sorted values at each end, with Dixon and Tukey's standard error: the usual one for none."""
    count, kept = len(values), values[cut : len(values) - cut]
    if count < 2:
        return Estimate(float(values[0]) if count else math.nan, None, count)
    error = values.clip(kept[0], kept[-1]).std(ddof=1) / math.sqrt(count) * (count - 1) / (len(kept) - 1)
    return _student(kept.mean(), error, len(kept) - 1, count, (0, 1) if isRate else None)


def mean(values: ArrayLike, seed: int = 0, *, isRate: bool = False) -> Estimate:
    """Average the runs' scores, with Student's interval. That of a rate stays within 0 and 1."""
    return _trimmedMean(_defined(values, isRate), 0, isRate)


def interquartileMean(values: ArrayLike, seed: int = 0, *, isRate: bool = False) -> Estimate:
    """Average what is left without the lowest and the highest quarter of the runs, each rounded down."""
    defined = _defined(values, isRate)
    return _trimmedMean(defined, len(defined) // 4, isRate)


@np.errstate(invalid="ignore")
def difference(first: ArrayLike, second: ArrayLike, *, isRate: bool = False) -> Estimate:
    """Give the first condition's mean less the second's.

    The interval has Welch's error, and the smaller sample's degrees of freedom: Welch's own cover too little with few.
    """
    samples = [_defined(values, isRate) for values in (first, second)]
    value, numSeeds = mean(samples[0]).value - mean(samples[1]).value, min(map(len, samples))
    if numSeeds < 2:
        return Estimate(value, None, numSeeds)
    error = math.sqrt(sum(sample.var(ddof=1) / len(sample) for sample in samples))
    return _student(value, error, numSeeds - 1, numSeeds, (-1, 1) if isRate else None)


def probabilityOfBeating(first: ArrayLike, second: ArrayLike, seed: int = 0) -> Estimate:
    """Give the chance that a run of the first condition scores higher than one of the second; a tie counts half.

    The share of all pairs varies no more than that of the separate pairs that the runs make, whose interval it gets.
    """
    ours, theirs = _defined(first), _defined(second)
    if not (numSeeds := min(len(ours), len(theirs))):
        return Estimate(math.nan, None, 0)
    ranks = stats.rankdata(np.concatenate([ours, theirs]))[: len(ours)]
    share = float(ranks.sum() - len(ours) * (len(ours) + 1) / 2) / (len(ours) * len(theirs))  # Mann and Whitney's U
    return Estimate(share, binomialInterval(share, numSeeds) if numSeeds > 1 else None, numSeeds)


def meanBand(curves: ArrayLike, seed: int = 0, *, isRate: bool = False) -> tuple[Array, Array] | None:
    """Give the interval of `mean` at each point of (seeds, points), NaN where it has none; None for one seed."""
    table = np.asarray(curves, float)
    if len(table) < 2:
        return None
    ends = np.array([mean(point, isRate=isRate).interval or (math.nan, math.nan) for point in table.T]).reshape(-1, 2)
    return ends[:, 0], ends[:, 1]
