"""Statistics over training seeds. Each value is one run's score, never one episode's."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from rlcompose.contracts import Array

__all__ = ["Estimate", "interquartileMean", "mean", "meanBand", "probabilityOfBeating"]

RESAMPLES = 10_000
BAND_RESAMPLES = 2_000
NUMBERS_IN_MEMORY = 2_000_000
ENOUGH_SEEDS = 10


class Estimate(NamedTuple):
    """A statistic and its 95% interval. With no seed the value is NaN, and with fewer than two there is no interval."""

    value: float
    interval: tuple[float, float] | None
    numSeeds: int

    def __str__(self) -> str:
        if not self.numSeeds:
            return "no value"
        spread = f"[{self.interval[0]:.4g}, {self.interval[1]:.4g}]" if self.interval else "(one seed: no interval)"
        return f"{self.value:.4g} {spread}"


def _defined(values: ArrayLike) -> Array:
    """Drop what is not finite, and sort, so that the order of the runs cannot move an interval."""
    numbers = np.asarray(values, float)
    if numbers.ndim != 1:
        raise ValueError(f"give one number for each training seed, not an array of shape {numbers.shape}")
    return np.sort(numbers[np.isfinite(numbers)])


def _bootstrap(samples: Sequence[Array], statistic: Callable[..., Any], resamples: int, seed: int) -> Any:
    batch = max(1, NUMBERS_IN_MEMORY // sum(sample.size for sample in samples))
    rng = np.random.default_rng(seed)
    return stats.bootstrap(
        samples, statistic, n_resamples=resamples, batch=batch, vectorized=True, method="percentile", rng=rng
    ).confidence_interval


def _estimate(statistic: Callable[..., Any], groups: Sequence[ArrayLike], seed: int) -> Estimate:
    samples = [_defined(group) for group in groups]
    numSeeds = min(map(len, samples))
    value = float(statistic(*samples, axis=-1)) if numSeeds else math.nan
    if numSeeds < 2:
        return Estimate(value, None, numSeeds)
    low, high = _bootstrap(samples, statistic, RESAMPLES, seed)
    return Estimate(value, (float(low), float(high)), numSeeds)


def _trimmedMean(values: Array, axis: int) -> Array:
    return stats.trim_mean(values, 0.25, axis=axis)


def _shareOfPairsWon(first: Array, second: Array, axis: int) -> Array:
    n, m = first.shape[axis], second.shape[axis]
    ranks = stats.rankdata(np.concatenate([first, second], axis), axis=axis)
    return (np.take(ranks, range(n), axis).sum(axis) - n * (n + 1) / 2) / (n * m)  # Mann and Whitney's U / nm


def mean(values: ArrayLike, seed: int = 0) -> Estimate:
    """Average the runs' scores, with a percentile bootstrap that `seed` fixes."""
    return _estimate(np.mean, [values], seed)


def interquartileMean(values: ArrayLike, seed: int = 0) -> Estimate:
    """Average what is left without the lowest and the highest quarter of the runs, each rounded down."""
    return _estimate(_trimmedMean, [values], seed)


def probabilityOfBeating(first: ArrayLike, second: ArrayLike, seed: int = 0) -> Estimate:
    """Give the chance that a run of the first condition scores higher than one of the second; a tie counts half."""
    return _estimate(_shareOfPairsWon, [first, second], seed)


def chanceOfNoOverlap(numFirst: int, numSecond: int) -> float:
    """Give the chance that, of two equal conditions, every run of one or the other scores higher."""
    return 2 / math.comb(numFirst + numSecond, numFirst)


def meanBand(curves: Array, seed: int = 0) -> tuple[Array, Array] | None:
    """Give the 95% interval of the mean at each point of (seeds, points), resampling whole curves; None for one."""
    if len(curves) < 2:
        return None
    low, high = _bootstrap([np.asarray(curves, float)], np.mean, BAND_RESAMPLES, seed)
    return low, high


def cautionFor(numSeeds: int) -> str:
    """Say how little this many seeds can show; nothing once there are enough."""
    if numSeeds < 2:
        return "With one seed there is no interval, and a difference between conditions may be the seed's luck alone."
    if numSeeds >= ENOUGH_SEEDS:
        return ""
    return (
        f"{numSeeds} seeds show little, and their intervals are too narrow. An interval cannot reach past the lowest "
        f"and highest seed, and the true median lies outside those {_percent(2 ** (1 - numSeeds))} of the time. "
        "Of two equal conditions, one beats the other in every pair of runs "
        f"{_percent(chanceOfNoOverlap(numSeeds, numSeeds))} of the time."
    )


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%"
