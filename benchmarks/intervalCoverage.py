"""The figures in docs/comparing.md, from a seeded simulation: how often intervals cover, and tables claim too much."""

import itertools
import math
from collections.abc import Callable, Iterable

import numpy as np
from scipy import stats

from rlcompose.contracts import Array, Rng
from rlcompose.study import claims, statistics

TRIALS = 4_000
SEEDS = range(2, 11)
SCORES: dict[str, Callable[[Rng, int], Array]] = {
    "2 normal conditions": lambda rng, seeds: rng.normal(size=(2, seeds)),
    "4 normal conditions": lambda rng, seeds: rng.normal(size=(4, seeds)),
    "8 normal conditions": lambda rng, seeds: rng.normal(size=(8, seeds)),
    "3 skewed conditions": lambda rng, seeds: rng.lognormal(size=(3, seeds)),
    "3 conditions that score 0 or 1": lambda rng, seeds: rng.integers(2, size=(3, seeds)),
    "3 conditions that learn or do not": lambda rng, seeds: rng.normal(10 * rng.integers(2, size=(3, seeds))),
    "3 conditions with spreads 1, 2 and 5": lambda rng, seeds: rng.normal(0, [[1], [2], [5]], (3, seeds)),
}
"""Studies whose conditions all have the same mean."""


def covered(estimates: Iterable[statistics.Estimate], truth: float) -> float:
    return float(np.mean([low <= truth <= high for _, (low, high), _ in estimates]))


def coverages(numSeeds: int) -> dict[str, float]:
    """Give each interval's coverage. That of a comparison is the least over several leads, spreads and sizes."""
    seeds, others = np.random.default_rng(numSeeds).normal(size=(2, TRIALS, 10))
    differences, chances, plain = [], [], []
    for numOthers, (lead, spread) in itertools.product({numSeeds, 10}, [(0, 1), (2, 1), (0, 5), (8, 5)]):
        pair = lead + spread * seeds[:, :numSeeds], others[:, :numOthers]
        differences.append(covered(map(statistics.difference, *pair), lead))
        truth = stats.norm.cdf(lead / math.hypot(spread, 1))
        chances.append(covered(map(statistics.probabilityOfBeating, *pair), truth))
        plain.append(np.mean(stats.ttest_ind(pair[0] - lead, pair[1], axis=1, equal_var=False).pvalue >= 0.05))
    return {
        "`mean`, `meanBand`": covered(map(statistics.mean, seeds[:, :numSeeds]), 0),
        "`interquartileMean`": covered(map(statistics.interquartileMean, seeds[:, :numSeeds]), 0),
        "`difference`": min(differences),
        "`probabilityOfBeating`": min(chances),
        "SciPy's Welch interval, for comparison": min(plain),
    }


def claimsAny(conditions: Array) -> bool:
    table = claims.corrected(list(itertools.starmap(claims.compare, itertools.combinations(conditions, 2))))
    return any(pair.verdict != "undecided" for pair in table)


def falseClaims(numSeeds: int) -> dict[str, float]:
    """Give the share of studies without a true difference in which the table of pairs claims one."""
    rng = np.random.default_rng(numSeeds)
    return {name: np.mean([claimsAny(draw(rng, numSeeds)) for _ in range(TRIALS)]) for name, draw in SCORES.items()}


def decidedSweeps() -> float:
    """Give the share that is decided, of studies in which five widely scattered seeds all beat five others."""
    scores = np.sort(np.random.default_rng(0).standard_cauchy((TRIALS, 10)))
    return float(np.mean([claims.compare(own[5:], own[:5]).verdict == "higher" for own in scores]))


def printTable(title: str, measure: Callable[[int], dict[str, float]]) -> None:
    columns = list(map(measure, SEEDS))
    print(f"| {title}", *SEEDS, sep=" | ", end=" |\n" + "|---" * (len(SEEDS) + 1) + "|\n")
    for name in columns[0]:
        print(f"| {name}", *(f"{100 * column[name]:.1f}" for column in columns), sep=" | ", end=" |\n")
    print(flush=True)


if __name__ == "__main__":
    printTable("Coverage in %, by seeds", coverages)
    printTable("False claims in %, by seeds", falseClaims)
    print(f"Five seeds that all beat five others are decided in {decidedSweeps():.1%} of studies.")
