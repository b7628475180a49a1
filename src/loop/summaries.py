"""From each episode's measures to their means and intervals, and the table that shows them."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, TypeAlias

import numpy as np

from rlcompose.contracts import Array, World
from rlcompose.loop.legend import Legend
from rlcompose.storage.tables import alignColumns

Scores: TypeAlias = dict[str, Array]

STRETCH = "stretch"
"""Among scores, no measure but a number for each episode. Episodes that share one are not independent."""
TAIL = 0.025
FEWEST_TO_CLIP = 6
"""Fewer values than this too often lie within 0 and 1 by chance, although their true mean does not."""
TERMINAL_WIDTH = 120


def meanOf(values: Array) -> float | None:
    """Average the episodes in which a measure is defined. One infinite value makes the mean infinite."""
    defined = values[~np.isnan(values)]
    with np.errstate(invalid="ignore"):
        mean = float(defined.mean()) if len(defined) else math.nan
    return None if math.isnan(mean) else mean


def studentInterval(centre: Any, error: Any, degrees: float) -> tuple[Any, Any]:
    """Give Student's 95% interval around a value with a standard error."""
    from scipy.special import stdtrit  # late, to keep start-up short

    margin = stdtrit(degrees, 1 - TAIL) * error
    return centre - margin, centre + margin


def binomialInterval(share: float, trials: int) -> tuple[float, float]:
    """Give Clopper and Pearson's 95% interval for a share of so many independent trials."""
    from scipy.special import betaincinv

    wins, losses = share * trials, (1 - share) * trials
    low = betaincinv(wins, losses + 1, TAIL) if wins else 0
    return float(low), float(betaincinv(wins + 1, losses, 1 - TAIL) if losses else 1)


def _independent(values: Array, stretches: Array | None) -> Array:
    """Give the defined values, those of each stretch averaged into one."""
    isDefined = ~np.isnan(values)
    if stretches is None:
        return values[isDefined]
    members = np.unique(stretches[isDefined], return_inverse=True)[1]
    return np.bincount(members, values[isDefined]) / np.bincount(members)


def intervalOf(values: Array, stretches: Array | None = None, isRate: bool = False) -> list[float] | None:
    """Give the 95% interval of the mean over episodes, or None where they cannot tell how far it may be off."""
    sample = _independent(values, stretches)
    if len(sample) < 2 or not np.isfinite(sample).all():
        return None
    if isRate and np.isin(sample, (0, 1)).all():
        return list(binomialInterval(sample.mean(), len(sample)))
    low, high = map(float, studentInterval(sample.mean(), sample.std(ddof=1) / len(sample) ** 0.5, len(sample) - 1))
    if math.isclose(low, high) or (isRate and len(values) < FEWEST_TO_CLIP and not 0 <= low <= high <= 1):
        return None
    return [max(low, 0.0), min(high, 1.0)] if isRate else [low, high]


def findRates(scores: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Name the measures, returns apart, whose values lie within 0 and 1 in every matchup."""
    names = dict.fromkeys(name for own in scores.values() for name in own if name != STRETCH)

    def isRate(name: str) -> bool:
        values = np.hstack([np.asarray(own.get(name), float) for own in scores.values()])
        return not (name.endswith("Return") or (np.abs(values - 0.5) > 0.5).any())

    return list(filter(isRate, names))


def withoutStretches(scores: Scores) -> Scores:
    """Keep only the measures and the returns."""
    return {name: values for name, values in scores.items() if name != STRETCH}


def meansOf(scores: Scores) -> dict[str, float | None]:
    """Average each measure of one matchup. Stretches weigh the same, however often each was played."""
    return {name: meanOf(_independent(own, scores.get(STRETCH))) for name, own in withoutStretches(scores).items()}


def summarise(scores: Mapping[str, Scores]) -> dict[str, Any]:
    """Give `evaluation` and `intervals` as matchup → measure → value, the `rates`, and any number of `stretches`."""
    means, rates = {matchup: meansOf(own) for matchup, own in scores.items()}, findRates(scores)
    # A measure that is 1 throughout may as well be a ratio that could only have been higher.
    known = [name for name in rates if any((own[name] < 1).any() for own in scores.values() if name in own)]
    intervals = {
        matchup: {name: intervalOf(own[name], own.get(STRETCH), name in known) for name in means[matchup]}
        for matchup, own in scores.items()
    }
    counts = [len(np.unique(own[STRETCH])) for own in scores.values() if STRETCH in own]
    results = {"evaluation": means, "intervals": intervals, "rates": rates}
    return results | ({"stretches": min(counts)} if counts else {})


def withLegend(results: Mapping[str, Any], world: World) -> dict[str, Any]:
    """Add what the scores of `summarise` mean, and cut each interval at the least that its measure can be."""
    legend = Legend.of(world, results["evaluation"].values())
    intervals = {
        matchup: {name: ends and [max(end, legend.meaning(name).least) for end in ends] for name, ends in own.items()}
        for matchup, own in results["intervals"].items()
    }
    return {**results, "intervals": intervals, "legend": asdict(legend)}


def formatMean(mean: float | None, interval: list[float] | None) -> str:
    """Write a mean with its interval, to as many figures as they deserve."""
    if mean is None:
        return "-"
    size = max(map(abs, [mean, *(interval or ())])) or 1
    digits = 0 if abs(mean) >= 1000 else 2 if abs(mean) >= 2 else min(max(3, 1 - math.floor(math.log10(size))), 9)
    if not interval:
        return f"{mean:,.{digits}f}"
    low, high = interval
    isEven = math.isclose(mean - low, high - mean, rel_tol=1e-6)
    spread = f"± {high - mean:,.{digits}f}" if isEven else f"[{low:.{digits}f}, {high:.{digits}f}]"
    return f"{mean:,.{digits}f} {spread}"


def formatEvaluation(results: Mapping[str, Any]) -> str:
    """Lay out what `Evaluate` gave as a table of means and intervals. One that is too wide is turned, if that helps."""
    names = list(next(iter(results["evaluation"].values())))
    rows = [["matchup", *names]]
    for matchup, means in results["evaluation"].items():
        rows.append([matchup, *(formatMean(means[name], results["intervals"][matchup][name]) for name in names)])
    layouts = alignColumns(rows), alignColumns(list(zip(*rows, strict=True)))
    table = min(layouts, key=lambda text: max(text.find("\n"), TERMINAL_WIDTH))
    if count := results.get("stretches"):
        table += f"\nMeans and intervals are over {count:,} separate part{'s' * (count > 1)} of the data, not episodes."
    return f"{table}\n\n{Legend.ofSummary(results).explain(results['evaluation'], names)}".rstrip()
