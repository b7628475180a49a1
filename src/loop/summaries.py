"""From each episode's measures to their means and intervals, and the table that shows them."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from rlcompose.contracts import Array
from rlcompose.storage.text import alignColumns

Scores: TypeAlias = dict[str, Array]


def meanOf(values: Array) -> float | None:
    """Average the episodes in which a measure is defined."""
    defined = values[np.isfinite(values)]
    return float(defined.mean()) if len(defined) else None


def intervalOf(values: Array) -> list[float] | None:
    """Give Student's 95% interval for the mean over episodes. It says nothing of other training seeds."""
    from scipy.special import stdtrit  # late, to keep start-up short

    defined = values[np.isfinite(values)]
    if len(defined) < 2:
        return None
    margin = stdtrit(len(defined) - 1, 0.975) * defined.std(ddof=1) / len(defined) ** 0.5
    return [float(defined.mean() - margin), float(defined.mean() + margin)]


def summarise(scores: Mapping[str, Scores]) -> dict[str, dict[str, Any]]:
    """Give `evaluation` and `intervals`, each as matchup → measure → value."""
    return {
        key: {matchup: {name: reduce(values) for name, values in own.items()} for matchup, own in scores.items()}
        for key, reduce in (("evaluation", meanOf), ("intervals", intervalOf))
    }


def formatEvaluation(results: Mapping[str, Mapping[str, Any]]) -> str:
    """Lay out what `Evaluate` gave as a table of means ± half their intervals."""

    def cell(matchup: str, name: str) -> str:
        mean, interval = results["evaluation"][matchup][name], results["intervals"][matchup][name]
        if mean is None:
            return "-"
        digits = 3 if abs(mean) < 2 else 2 if abs(mean) < 1000 else 0
        return f"{mean:,.{digits}f}" + (f" ± {interval[1] - mean:,.{digits}f}" if interval else "")

    names = list(next(iter(results["evaluation"].values())))
    rows = [["matchup", *names], *([key, *(cell(key, name) for name in names)] for key in results["evaluation"])]
    return alignColumns(rows)
