"""Conditions whose scores can be compared, since they trained on one task: their tables, pairs and figures."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rlcompose.study import statistics
from rlcompose.study.claims import Comparison, compare, corrected
from rlcompose.study.pairings import withSeeds
from rlcompose.study.validation import VALIDATION
from rlcompose.visualize.pages.exports import Cell, Figures, Table, Verdict
from rlcompose.visualize.pages.shelf import Shelf, nameOf
from rlcompose.visualize.plots.bands import Metrics, chooseColumns, drawBands
from rlcompose.visualize.plots.comparison import (
    MAX_SHOWN,
    Group,
    differInLength,
    rankingOf,
    spellLength,
    spread,
    yardsticksOf,
)
from rlcompose.visualize.plots.factors import drawFactors
from rlcompose.visualize.plots.labels import Labels
from rlcompose.visualize.plots.metrics import CLOCKS
from rlcompose.visualize.plots.numbers import decimalsOf, spell


@dataclass(frozen=True)
class Board:
    """Asking for a figure or a table also saves it on the `shelf`."""

    groups: Sequence[Group]
    measures: Sequence[str]
    shelf: Shelf
    task: str = ""
    """The environment's name, in a study of several."""
    validated: Sequence[str] = ()
    """The measures by whose validation conditions are picked."""
    scripted: Collection[str] = ()
    """The matchups that are drawn as baselines."""
    rates: Collection[str] = ()

    @property
    def labels(self) -> Labels:
        return self.groups[0].labels

    @property
    def unit(self) -> str:
        """Whether the runs are counted in episodes or in steps."""
        return self.groups[0].unit

    @cached_property
    def lengths(self) -> dict[Group, str]:
        """For how many episodes or steps each condition trained, unless all runs trained equally long."""
        return {group: spellLength(group) for group in self.groups} if differInLength(self.groups) else {}

    def ranked(self, measure: str, groups: Sequence[Group] | None = None) -> list[Group]:
        """Put the best first, or else the highest. Where validation has the measure, it decides."""
        groups, sign = self.groups if groups is None else groups, self.signOf(measure)
        means = dict(zip(groups, rankingOf(groups, measure), strict=True))
        return sorted(groups, key=lambda group: (math.isnan(means[group]), -sign * means[group]))

    def signOf(self, measure: str) -> int:
        return -1 if self.labels.meaning(measure).better == "lower" else 1

    def shown(self, measure: str) -> list[Group]:
        """Give the conditions that are compared in pairs: of too many, the best, or else some from every rank."""
        scored = [group for group in self.groups if group.means[measure].numSeeds]
        if len(scored) <= MAX_SHOWN:
            return scored
        if self.labels.meaning(measure).better:
            return self.ranked(measure, scored)[:MAX_SHOWN]
        return spread(scored, rankingOf(scored, measure))

    def decimals(self, measure: str) -> int:
        return decimalsOf(group.means[measure].value for group in self.groups)

    @property
    def numPairs(self) -> int:
        """How many pairs of conditions the p-values are corrected for."""
        return math.comb(len(self.groups), 2)

    def comparisons(self, measure: str) -> dict[tuple[Group, Group], Comparison]:
        """Compare each of the shown conditions with each other one, corrected for all the pairs of the task."""

        def table(pairs: list[tuple[Group, Group]]) -> dict[tuple[Group, Group], Comparison]:
            each = [compare(a.values(measure), b.values(measure), isRate=a.areRates[measure]) for a, b in pairs]
            return dict(zip(pairs, corrected(each, self.numPairs), strict=True))

        pairs = list(itertools.combinations(self.shown(measure), 2))
        return table(pairs) | table([(second, first) for first, second in pairs])

    def baselines(self, measure: str) -> dict[str, float]:
        """Give the scores of the scripted sides that met the same opponents."""
        alike = self.labels.legend.baselinesFor(measure.partition(".")[0], self.scripted)
        return yardsticksOf(self.groups, measure, alike)

    def _levels(self, group: Group) -> list[Cell]:
        return list(map(self.labels.level, group.levels, group.levels.values()))

    def hasMiddle(self, measure: str) -> bool:
        """Tell whether a condition has so many seeds that its interquartile mean leaves some out."""
        return any(group.means[measure].numSeeds > 3 for group in self.groups)

    def conditions(self, measure: str) -> Mapping[str, Any]:
        """Give the `table` of a measure's means, its `files`, and for each row the score of each of the `seeds`."""
        groups = self.ranked(measure) if len(self.groups) > MAX_SHOWN else self.groups
        hasMiddle = self.hasMiddle(measure)
        hasMissing = any(group.means[measure].numMissing for group in groups)
        decimals, rows, seeds = self.decimals(measure), list[list[Cell]](), []
        for group in groups:
            mean, scores = group.means[measure], group.values(measure)
            middle = statistics.interquartileMean(scores, isRate=group.areRates[measure])
            means = [mean, *[middle.atLeast(self.labels.meaning(measure).least)] * hasMiddle]
            counts: list[Cell] = [mean.numSeeds, *[mean.numMissing] * hasMissing]
            counts += [self.lengths[group]] if self.lengths else []
            rows.append([*self._levels(group), *counts, *(Figures(own, decimals) for own in means)])
            seeds.append([(run["seed"], spell(own, decimals)) for run, own in zip(group.runs, scores, strict=True)])
        header = [*map(self.labels.title, groups[0].levels), "Seeds", *["Missing"] * hasMissing]
        header += [*[self.unit.title()] * bool(self.lengths), "Mean", *["IQM"] * hasMiddle]
        table = Table(header, rows, self.labels.column(measure))
        return {"table": table, "seeds": seeds, "files": self._saved(table, "conditions", measure)}

    def _saved(self, table: Table, kind: str, measure: str) -> Mapping[str, Any]:
        return self.shelf.table(table, nameOf(kind, measure, self.task))

    def _verdict(self, measure: str, first: Group, second: Group, pair: Comparison) -> Verdict:
        full, word = pair.finding, str(pair.verdict)
        if better := self.labels.meaning(measure).better:
            for direction in ("higher", "lower"):
                full, word = (
                    own.replace(direction, "better" if direction == better else "worse") for own in (full, word)
                )
        brief = word if math.isnan(pair.pValue) else f"{word}, {pair.spelledP.replace(' ', '')}"
        if differInLength([first, second]):
            full += f"; unequal training: {spellLength(first)} against {spellLength(second)} {self.unit}"
            brief += ", unequal training"
        return Verdict(full, brief, word)

    def pairs(self, measure: str) -> Mapping[str, Any] | None:
        """Give the `table` of a measure's pairs and its `files`, if there is any pair."""
        comparisons, rows = self.comparisons(measure), list[list[Cell]]()
        for first, second in itertools.combinations(self.shown(measure), 2):
            pair = comparisons[first, second]
            assert pair.probability
            figures = Figures(pair.lead, self.decimals(measure)), Figures(pair.probability, 2)
            rows.append([first.label, second.label, *figures, self._verdict(measure, first, second, pair)])
        table = Table(
            ["First", "Second", "Difference", "P(first is higher)", "The first is"], rows, self.labels.column(measure)
        )
        return {"table": table, "files": self._saved(table, "pairs", measure)} if rows else None

    def choice(self, measure: str) -> Table | None:
        """Give the two ends of the ranking in validation, among the conditions that have a score for every seed."""
        ranked = self.ranked(measure, [own for own in self.groups if not own.means[VALIDATION + measure].numMissing])
        if len(ranked) < 2:
            return None
        ends = ("Best", "Worst") if self.labels.meaning(measure).better else ("Highest", "Lowest")
        rows: list[list[Cell]] = [
            [
                end,
                group.label,
                *(Figures(group.means[own], self.decimals(measure)) for own in (VALIDATION + measure, measure)),
            ]
            for end, group in zip(ends, (ranked[0], ranked[-1]), strict=True)
        ]
        return Table(["In validation", "Condition", "Validation", "Test"], rows)

    def factors(self, measure: str) -> Mapping[str, Any]:
        """Draw a measure against the first factor."""
        figure = drawFactors(self.groups, measure, self.baselines(measure))
        description = f"{self.labels.column(measure)}, for each condition"
        return self.shelf.figure(figure, nameOf("factors", measure, self.task), description)

    def learning(self, metrics: Mapping[Group, Sequence[Metrics]]) -> Mapping[str, Any]:
        """Give each measure's logged `columns`, and their `figures` against the study's unit, steps and seconds."""
        runs = [run for own in metrics.values() for run in own]
        columns, figures = chooseColumns(runs, self.measures), []
        named = {withSeeds(group.label, len(own), len(group.runs)): own for group, own in metrics.items()}
        units = [
            unit for unit in dict.fromkeys([self.unit, "steps", "seconds"]) if all(CLOCKS[unit] in own for own in runs)
        ]
        for column, unit in itertools.product(dict.fromkeys(itertools.chain(*columns.values())), units):
            figure = drawBands(named, [column], self.rates, self.labels, self.baselines(column), unit)
            name = nameOf("learning" + f"By{unit.title()}" * (unit != self.unit), column, self.task)
            figures.append(self.shelf.figure(figure, name, f"{self.labels.column(column)}, against {unit} of training"))
        return {"figures": figures, "columns": columns}
