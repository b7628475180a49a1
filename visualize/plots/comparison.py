"""Gather a study's runs into conditions, and choose what a report shows of them."""

import difflib
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from rlcompose.errors import BadInput
from rlcompose.keys.parsing import SUGGESTED
from rlcompose.loop.budget import lengthOf, unitOf
from rlcompose.loop.legend import LEARNED, TOTALS
from rlcompose.loop.summaries import findRates
from rlcompose.study import statistics
from rlcompose.study.statistics import Estimate
from rlcompose.study.validation import VALIDATION
from rlcompose.visualize.plots.labels import Labels, spellValue

Row = Mapping[str, Any]
Item = TypeVar("Item")

MAX_SHOWN = 8
"""The most conditions that are told apart by colour, compared in pairs or animated."""


@dataclass(frozen=True, eq=False)
class Group:
    """One condition's runs, as rows of the results, and their mean in each measure of the report.

    A run that failed or has not finished is among them, without scores.
    """

    levels: Mapping[str, str]
    runs: Sequence[Row]
    means: Mapping[str, Estimate]
    areRates: Mapping[str, bool]
    labels: Labels
    unit: str = "episodes"
    """What the lengths of the study's runs are counted in."""

    @property
    def finished(self) -> list[Row]:
        return [run for run in self.runs if run.get("status", "done") == "done"]

    @property
    def lengths(self) -> list[int]:
        """The lengths that its finished runs trained for, each once and in order."""
        return sorted({lengthOf(run, self.unit) for run in self.finished if self.unit in run})

    @property
    def label(self) -> str:
        return self.labelBy(self.levels) or "all runs"

    def labelBy(self, factors: Iterable[str]) -> str:
        """Spell the levels of some factors."""
        return self.labels.condition(self.levels, factors)

    def values(self, measure: str) -> list[float]:
        """Give each seed's score, NaN where it has none."""
        return _valuesOf(self.runs, measure)

    def medianRun(self, measure: str) -> Row:
        """Give the middle one of the runs that have a score."""
        scored = [pair for pair in zip(self.values(measure), self.runs, strict=True) if not math.isnan(pair[0])]
        return sorted(scored, key=lambda pair: pair[0])[(len(scored) - 1) // 2][1]


def differInLength(groups: Iterable[Group]) -> bool:
    """Tell whether these conditions' runs trained for unequal lengths."""
    return len({length for group in groups for length in group.lengths}) > 1


def spellLength(group: Group) -> str:
    """Write the episodes or steps that a condition's runs trained for."""
    return " to ".join(f"{length:,}" for length in dict.fromkeys(group.lengths[:1] + group.lengths[-1:]))


def _valuesOf(runs: Iterable[Row], measure: str) -> list[float]:
    return np.array([run.get(measure) for run in runs], float).tolist()


def ratesOf(summaries: Iterable[Row]) -> set[str]:
    """Name the measures that are rates in all these runs. A summary that does not say is judged by its means."""
    each = [set(own["rates"] if "rates" in own else findRates(own["evaluation"])) for own in summaries]
    return set.intersection(*each) if each else set()


def isRate(column: str, values: ArrayLike, rates: Collection[str]) -> bool:
    """Tell whether a column holds one of the rates, and these values of it bear that out."""
    column = column.removeprefix(VALIDATION)
    return (column in rates or column.partition(".")[2] in rates) and not (abs(np.subtract(values, 0.5)) > 0.5).any()


def groupRuns(
    study: Row,
    results: Sequence[Row],
    measures: Sequence[str],
    rates: Collection[str] = (),
    labels: Labels | None = None,
) -> list[Group]:
    """Give the conditions in the study's order, also those of which no run has finished."""
    rows, runs = {row["run"]: row for row in results}, dict[tuple[str, ...], list[Row]]()
    for run in study["runs"]:
        own = runs.setdefault(tuple(spellValue(run["factors"][factor]) for factor in study["factors"]), [])
        own.append(rows[run["name"]])
    unit, names = unitOf(results), labels or Labels(study.get("labels", {}))
    areRates = {name: isRate(name, _valuesOf(results, name), rates) for name in measures}

    def meanOf(own: Sequence[Row], name: str) -> Estimate:
        return statistics.mean(_valuesOf(own, name), isRate=areRates[name]).atLeast(names.meaning(name).least)

    return [
        Group(
            dict(zip(study["factors"], levels, strict=True)),
            own,
            {name: meanOf(own, name) for name in measures},
            areRates,
            names,
            unit,
        )
        for levels, own in runs.items()
    ]


def yardsticksOf(groups: Sequence[Group], column: str, scripted: Collection[str]) -> dict[str, float]:
    """Give, by their labels, the `scripted` matchups in which all runs have the same value of a column's measure."""
    measure, runs = column.partition(".")[2] or column, [run for group in groups for run in group.finished]
    values = {name: np.unique(_valuesOf(runs, f"{name}.{measure}")) for name in scripted}
    return {
        groups[0].labels.word(name): own[0] for name, own in values.items() if len(own) == 1 and np.isfinite(own[0])
    }


def scriptedIn(summaries: Collection[Row]) -> list[str]:
    """Name the matchups in which no learner plays: as the runs say, or else those on which several agree."""
    first: Row = next(iter(summaries), {"evaluation": {}})
    if "validation" in first:
        return [name for name in first["validation"]["evaluation"] if name != LEARNED]
    return [name for name in first["evaluation"] if name != LEARNED] * (len(summaries) > 1)


def _spellByLevel(values: Sequence[tuple[Group, str]]) -> str:
    """Spell a key's values, with the levels that have each if one factor, such as the arm, decides them."""
    if len(distinct := dict.fromkeys(value for _, value in values)) == 1:
        return values[0][1]
    for factor in values[0][0].levels:
        levels = {group.labelBy([factor]): value for group, value in values}
        if all(levels[group.labelBy([factor])] == value for group, value in values):
            holders = {own: " / ".join(name for name in levels if levels[name] == own) for own in distinct}
            return "; ".join(f"{own} ({names})" for own, names in holders.items())
    return f"{' or '.join(distinct)} (runs differ)"


def baseSettings(runs: Iterable[tuple[Group, Row]]) -> dict[str, str]:
    """Spell the values that each key has in these runs' settings, without the factors and the seed."""
    values: dict[str, list[tuple[Group, str]]] = {}
    for group, settings in runs:
        for key in (key for key in settings if key not in ("seed", SUGGESTED, *group.levels)):
            values.setdefault(key, []).append((group, spellValue(settings[key])))
    return {key: _spellByLevel(own) for key, own in values.items()}


def _scoredColumns(finished: Sequence[Row], factors: Iterable[str]) -> list[str]:
    names = dict.fromkeys(name for row in finished for name in row if "." in name or name in TOTALS)
    return [name for name in names if name not in factors and not np.isnan(_valuesOf(finished, name)).all()]


def findLacking(finished: Sequence[Row], factors: Iterable[str], asked: Sequence[str], isUnfinished: bool) -> list[str]:
    """Name the measures asked for that may yet come, from a run or a cross-play. Refuse those that never can."""
    columns = _scoredColumns(finished, factors)
    pooled = [f"pool.{name.partition('.')[2]}" for name in columns]
    lacking = [name for name in dict.fromkeys(asked) if name not in columns]
    for name in lacking:
        if not (isUnfinished or name in pooled):
            nearest = difflib.get_close_matches(name, columns, n=3, cutoff=0)
            raise BadInput(f"no run has the metric {name!r}; the nearest are {', '.join(nearest)}")
    return lacking


def chooseMeasures(
    finished: Sequence[Row], factors: Iterable[str], asked: Sequence[str] = (), logged: Iterable[str] = ()
) -> list[str]:
    """Take the measures asked for that runs have; else the pool's, else two scripted matchups', else self-play's.

    A matchup counts only if a learner plays in it: if it is among the `logged` columns, or without any, if runs differ.
    """
    scored = _scoredColumns(finished, factors)
    asked, columns = [name for name in asked if name in scored], [name for name in scored if "." in name]
    byMatchup: dict[str, list[str]] = {}
    for column in (column for column in columns if not column.startswith(VALIDATION)):
        byMatchup.setdefault(column.split(".")[0], []).append(column)
    varied = (name for name in columns if len(finished) == 1 or len(np.unique(_valuesOf(finished, name))) > 1)
    played = {name.partition(".")[0] for name in [name for name in logged if name in columns] or varied}
    scripted = [own[0] for matchup, own in byMatchup.items() if matchup in played - {"pool", LEARNED}]
    return list(dict.fromkeys(asked)) or byMatchup.get("pool") or scripted[:2] or byMatchup.get(LEARNED, [])


def rankingOf(groups: Sequence[Group], measure: str) -> list[float]:
    """Give the means by which conditions are picked or sorted for a measure: those of validation, if it has them."""
    return [group.means.get(VALIDATION + measure, group.means[measure]).value for group in groups]


def chooseValidated(finished: Sequence[Row], measures: Sequence[str]) -> list[str]:
    """Give the measures by whose validation conditions are picked.

    They are those of the report that were validated, or else two matchups of its first measure, or else any one.
    """
    names = dict.fromkeys(name for row in finished for name in row if name.startswith(VALIDATION))
    known = [name.removeprefix(VALIDATION) for name in names if not np.isnan(_valuesOf(finished, name)).all()]
    alike = [name for name in known for first in measures[:1] if name.partition(".")[2] == first.partition(".")[2]]
    return [name for name in measures if name in known] or alike[:2] or known[:1]


def spread(items: Sequence[Item], scores: Sequence[float]) -> list[Item]:
    """Keep, in their order, at most `MAX_SHOWN` items: the lowest, the highest, and evenly by rank between."""
    ranked = sorted((at for at, score in enumerate(scores) if not math.isnan(score)), key=scores.__getitem__)
    ranks = np.linspace(0, len(ranked) - 1, min(len(ranked), MAX_SHOWN)).round().astype(int)
    return [items[at] for at in sorted(ranked[rank] for rank in ranks)]
