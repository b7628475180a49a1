"""Searching ranges of keys by Optuna's Tree-structured Parzen Estimator, and the record of what was tried."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

from rlcompose.errors import BadInput, DamagedFile, importExtra
from rlcompose.storage.files import readJson, writeJson

SEARCH = "search"
"""The key of a study that has the ranges, and the folder in which its trials form a study of their own."""
TRIAL = "trial"
FIRST_SEED = 1_000_000_000
"""Trials train on seeds from this one, which a study that searches may not use for its test."""
RANDOM_TRIALS = 8
"""So many trials are drawn at random before earlier scores guide the choice."""

Values: TypeAlias = Mapping[str, Any]


class Span(NamedTuple):
    """The numbers from `low` to `high`."""

    low: float
    high: float
    log: bool = False


Range: TypeAlias = Span | list[Any]


def readRange(key: str, given: Any) -> Range:
    """Read a list of choices, or a table with low, high and perhaps log."""
    if isinstance(given, list) and len(given) == len(set(map(json.dumps, given))) > 1:
        return given
    if not (isinstance(given, dict) and {"low", "high"} <= given.keys() <= set(Span._fields)):
        raise ValueError(
            f"search: {key} needs a list of two or more different values, or a table such as "
            f"{{low = 0.0001, high = 0.01, log = true}}, not {json.dumps(given)[:80]}"
        )
    span = Span(**given)
    if not all(type(end) in (int, float) and math.isfinite(end) for end in span[:2]) or span.low >= span.high:
        raise ValueError(f"search: {key} needs two numbers, with low below high")
    if not isinstance(span.log, bool) or (span.log and span.low <= 0):
        raise ValueError(f"search: log is true or false, and true needs a low above 0, for {key}")
    return span


def endsOf(own: Range) -> list[Any]:
    """List all choices, or the two ends of a span."""
    return [own.low, own.high] if isinstance(own, Span) else own


def propose(ranges: Mapping[str, Range], tried: Sequence[Values], scores: Sequence[float], count: int) -> list[Values]:
    """Give values for some more trials, from those that were tried and their scores, of which higher is better.

    A failed trial has the score −∞. A span between two ints gives ints. The same history gives the same proposals.
    """
    optuna = importExtra("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    kinds = optuna.distributions

    def distributionOf(own: Range) -> Any:
        if not isinstance(own, Span):
            return kinds.CategoricalDistribution(range(len(own)))
        return (kinds.IntDistribution if type(own.low) is type(own.high) is int else kinds.FloatDistribution)(*own)

    def valueOf(own: Range, drawn: Any) -> Any:
        if not isinstance(own, Span):
            return own[drawn]
        return drawn if isinstance(drawn, int) else min(max(float(f"{drawn:.4g}"), own.low), own.high)

    space = {key: distributionOf(own) for key, own in ranges.items()}
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=len(tried))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for values, score in zip(tried, scores, strict=True):
        drawn = {key: values[key] if isinstance(own, Span) else own.index(values[key]) for key, own in ranges.items()}
        study.add_trial(optuna.trial.create_trial(params=drawn, distributions=space, value=score))
    asked = [study.ask(space).params for _ in range(count)]
    return [{key: valueOf(own, drawn[key]) for key, own in ranges.items()} for drawn in asked]


@dataclass(frozen=True)
class Tried:
    """`search.json`: for each condition that is tuned, by its name, its ranges and the values of its trials so far.

    Values are stored before they are trained, so a search resumes with the same trials under any version of Optuna.
    """

    path: Path
    conditions: dict[str, dict[str, Any]]

    @staticmethod
    def hasBegun(folder: Path) -> bool:
        """Tell whether a folder holds a search."""
        return (folder / f"{SEARCH}.json").is_file()

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a search's record, which is empty if it has not begun."""
        path = folder / f"{SEARCH}.json"
        conditions = readJson(path, SEARCH).get("conditions") if cls.hasBegun(folder) else {}
        if not isinstance(conditions, dict) or not all(
            isinstance(own, dict) and own.keys() == {"ranges", "trials"} for own in conditions.values()
        ):
            raise DamagedFile(f"{path} is damaged: it does not list trials. Put back a copy, or add --fresh")
        return cls(path, conditions)

    def searches(self) -> list[tuple[Values, Mapping[str, Any], int]]:
        """Give each tuned condition's factors, its ranges and its number of trials."""
        return [(json.loads(name), own["ranges"], len(own["trials"])) for name, own in self.conditions.items()]

    def trialsOf(self, factors: Mapping[str, Any], ranges: Mapping[str, Any]) -> list[Values]:
        """Give a condition's trials, as a list to add to. Refuse it if they were drawn from other ranges."""
        name = json.dumps(factors, sort_keys=True)
        own = self.conditions.setdefault(name, {"ranges": dict(ranges), "trials": []})
        if own["ranges"] != ranges:
            raise BadInput(
                f"{self.path.parent} holds a search of other ranges, {json.dumps(own['ranges'])[:300]}. "
                "Choose another --out, or add --fresh to set it aside"
            )
        return own["trials"]

    def save(self) -> None:
        writeJson(self.path, SEARCH, {"conditions": self.conditions})
