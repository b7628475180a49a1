"""The one rule by which a report's tables, sentences and heat maps round their numbers."""

import math
from collections.abc import Iterable

MOST_EXTRA = 2
MOST_KEPT_APART = 8


def decimalsOf(scores: Iterable[float]) -> int:
    """Give the largest score three significant digits.

    Add up to two more decimals, until the smallest has two digits and, among a few scores, no two look the same.
    """
    distinct = {score for score in scores if math.isfinite(score)}
    if not (sizes := [math.floor(math.log10(abs(score))) for score in distinct if score]):
        return 0
    fewest = max(0, 2 - max(sizes))

    def isEnough(decimals: int) -> bool:
        areApart = len(distinct) > MOST_KEPT_APART or len({round(own, decimals) for own in distinct}) == len(distinct)
        return areApart and decimals >= 1 - min(sizes)

    return next(filter(isEnough, range(fewest, fewest + MOST_EXTRA)), fewest + MOST_EXTRA)


def spell(value: float, decimals: int) -> str:
    """Write a number, or a dash for none. What rounds to zero has no sign."""
    return "–" if math.isnan(value) else f"{value:z,.{decimals}f}".replace("inf", "∞").replace("-", "\N{MINUS SIGN}")
