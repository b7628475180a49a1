"""How long a run trains: for some episodes or some steps, or until its validation reaches a return."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

REACHED = "reachedReturn"
"""The entry of a summary that has the return in validation at which its run stopped early."""


class Intervals(NamedTuple):
    """What passes between rows of metrics, validations and saves, in the unit of the budget. 0 stands for never."""

    log: int
    evaluate: int
    save: int


class Budget(NamedTuple):
    """With `maxSteps` a run counts in steps, and `maxEpisode` does not bind it."""

    maxEpisode: int = 0
    maxSteps: int | None = None
    targetReturn: float | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """Pick the budget out of some settings."""
        return cls(**{key: settings[key] for key in cls._fields if key in settings})

    @property
    def unit(self) -> str:
        """What it counts, as a summary names that."""
        return "steps" if self.maxSteps else "episodes"

    @property
    def key(self) -> str:
        """The key that sets its amount."""
        return "maxSteps" if self.maxSteps else "maxEpisode"

    @property
    def amount(self) -> int:
        return self.maxSteps or self.maxEpisode

    def __str__(self) -> str:
        return f"{self.key}={self.amount}"

    def spent(self, episodes: int, steps: int) -> int:
        """Give whichever of the two it counts."""
        return steps if self.maxSteps else episodes

    def accepts(self, validated: float | None) -> bool:
        """Tell whether a return in validation is enough to stop."""
        return validated is not None and self.targetReturn is not None and validated >= self.targetReturn

    def isMetBy(self, summary: Mapping[str, Any]) -> bool:
        """Tell whether a finished run needs no more training."""
        return summary[self.unit] >= self.amount or self.accepts(summary.get(REACHED))

    def describeEnd(self, summary: Mapping[str, Any]) -> str:
        """Say how a run has met this budget, and what it would take to go on."""
        if summary[self.unit] < self.amount:
            return f"reached targetReturn={self.targetReturn:g}; a higher one, or none,"
        return f"finished its {summary[self.unit]:,} {self.unit}; a larger {self.key}"


def _stepsAllowed(summary: Mapping[str, Any]) -> float:
    limit = summary.get("summary.maxSteps", summary.get("maxSteps"))
    return math.inf if limit is None or math.isnan(limit) else limit


def unitOf(summaries: Iterable[Mapping[str, Any]]) -> str:
    """Name the unit in which runs are compared: steps if any had `maxSteps`. Rows of results.csv will do as well."""
    return "steps" if any(_stepsAllowed(own) < math.inf for own in summaries) else "episodes"


def lengthOf(summary: Mapping[str, Any], unit: str) -> int:
    """Give how long a run trained. The few steps by which its last batch went past its `maxSteps` do not count."""
    return int(min(summary[unit], _stepsAllowed(summary)) if unit == "steps" else summary[unit])
