"""Evaluating runs over a grid of their environment's settings, from the same starts."""

import itertools
import math
import re
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlcompose.conditions import Condition
from rlcompose.errors import BadInput
from rlcompose.exec.experiment.stored import StoredRun
from rlcompose.keys.parsing import readText
from rlcompose.loop.casting import recast
from rlcompose.loop.evaluation import EVALUATION_SEED, LEARNED, Evaluate, checkPoliciesFit
from rlcompose.loop.legend import Legend
from rlcompose.loop.summaries import STRETCH, Scores, formatMean, intervalOf, meansOf, summarise, withoutStretches
from rlcompose.storage.files import asJson
from rlcompose.storage.tables import alignColumns

if TYPE_CHECKING:
    import pandas

MOST_CELLS = 1000


def _takesSeveral(annotation: Any) -> bool:
    kinds = (typing.get_origin(annotation) or annotation) in (tuple, list, dict)
    return kinds or any(map(_takesSeveral, typing.get_args(annotation)))


def axesOf(changes: Mapping[str, Any], Settings: type[Condition]) -> dict[str, list[Any]]:
    """Give the values of each setting that takes one value and was given several, as a list or between commas."""
    axes = {}
    for key, given in changes.items():
        if key not in Settings.model_fields or _takesSeveral(Settings.model_fields[key].annotation):
            continue
        if isinstance(given, str) and "," in given and not (key in Settings.inputFileKeys() and Path(given).exists()):
            if re.fullmatch(r"\s*[-+]?\d+,\d+\s*", given) and not isinstance(Settings.defaults()[key], int):
                raise BadInput(
                    f"{key}={given} may be one number with a decimal comma, or two numbers; "
                    f"write {given.replace(',', '.')} or [{given}]"
                )
            given = readText(given if given.lstrip().startswith("[") else f"[{given}]", f"the value of {key}")
        if isinstance(given, list):
            if not given or len(set(map(repr, given))) < len(given):
                raise BadInput(f"{key} needs at least one value, and no value twice")
            axes[key] = given
    return axes


@dataclass(frozen=True)
class Cell:
    """A run under one choice of settings. `changes` are all that were given, with one value for each of the grid's."""

    name: str
    stored: StoredRun
    changes: Mapping[str, Any]

    @cached_property
    def run(self) -> StoredRun:
        return self.stored.withSettings(**self.changes)

    @cached_property
    def changed(self) -> dict[str, Any]:
        """The settings that were given, and any that moved with them, with the values that are played."""
        before, now = self.stored.condition.settings(), self.run.condition.settings()
        return {key: now[key] for key in [*self.changes, *(key for key in before if now[key] != before[key])]}

    @cached_property
    def policies(self) -> Sequence[Any]:
        """The run's policies, for teams of the sizes that are played."""
        policies, world = self.stored.policies, self.run.world
        if self.changes and len(policies) == len((trained := self.stored.world).actionSpaces):
            policies = policies if trained.teams == world.teams else recast(policies, trained.teams, world.teams)
        checkPoliciesFit(policies, world, self.stored.folder)
        return policies


def cellsOf(runs: Mapping[str, StoredRun], changes: Mapping[str, Any]) -> tuple[list[Cell], list[str]]:
    """Give a cell for each run and each combination of values, and the settings that have several."""
    axes = axesOf(changes, next(iter(runs.values())).experiment.Condition)
    if (count := len(runs) * math.prod(map(len, axes.values()))) > MOST_CELLS:
        raise BadInput(f"that is {count:,} combinations of runs and values, and the limit is {MOST_CELLS:,}")
    choices = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    cells = [Cell(name, run, {**changes, **own}) for name, run in runs.items() for own in choices]
    return cells, [key for key in axes if len(axes[key]) > 1]


def spell(value: Any) -> Any:
    """Give a setting as a table's cell."""
    return asJson(value, None) if isinstance(value, list | dict) else value


@dataclass(frozen=True)
class Grid:
    """Each cell's scores, by matchup and measure, with a number for each episode."""

    cells: Sequence[Cell]
    keys: Sequence[str]
    scores: Sequence[Mapping[str, Scores]]

    @property
    def rows(self) -> "pandas.DataFrame":
        """A row for each run, combination of values, matchup and episode."""
        import pandas  # late, to keep start-up short

        tables = []
        for cell, scores in zip(self.cells, self.scores, strict=True):
            for matchup, own in scores.items():
                columns = {"run": cell.name, "matchup": matchup, "episode": range(len(next(iter(own.values())))), **own}
                changed = {f"settings.{k}" if k in columns else k: spell(value) for k, value in cell.changed.items()}
                tables.append(pandas.DataFrame(columns | changed))
        return pandas.concat(tables, ignore_index=True)

    def _placeOf(self, cell: Cell) -> dict[str, Any]:
        return {"run": cell.name} | {key: spell(cell.changed[key]) for key in self.keys}

    @property
    def differences(self) -> list[dict[str, Any]]:
        """Each cell less its run's first, and less the first run's under the same values, episode by episode."""
        numChoices, found = sum(cell.name == self.cells[0].name for cell in self.cells), []
        for at, scores in enumerate(self.scores):
            for base in dict.fromkeys(own for own in (at - at % numChoices, at % numChoices) if own != at):
                for matchup in (name for name in scores if name in self.scores[base]):
                    ours, theirs = scores[matchup], self.scores[base][matchup]
                    gaps = {name: own - theirs[name] for name, own in withoutStretches(ours).items() if name in theirs}
                    stretches = {STRETCH: ours[STRETCH]} if STRETCH in ours else {}
                    about = {"of": self._placeOf(self.cells[at]), "less": self._placeOf(self.cells[base])}
                    intervals = {name: intervalOf(own, ours.get(STRETCH)) for name, own in gaps.items()}
                    found.append(
                        about | {"matchup": matchup, "means": meansOf(gaps | stretches), "intervals": intervals}
                    )
        return found

    @property
    def legend(self) -> Legend:
        return Legend.of(self.cells[0].run.world, map(meansOf, self.scores[0].values()))

    def asJson(self) -> dict[str, Any]:
        cells = zip(self.cells, self.scores, strict=True)
        return {
            "cells": [{"run": cell.name, "settings": cell.changed, **summarise(own)} for cell, own in cells],
            "differences": self.differences,
        }

    def __str__(self) -> str:
        shown = ["run"] * (len({cell.name for cell in self.cells}) > 1) + list(self.keys)
        matchups = list(dict.fromkeys(name for own in self.scores for name in own))
        measures = list(withoutStretches(next(iter(self.scores[0].values()))))

        def figures(means: Mapping[str, Any], intervals: Mapping[str, Any]) -> list[str]:
            return [formatMean(means.get(name), intervals.get(name)) for name in measures]

        levels, gaps = [], []
        for cell, own in zip(self.cells, map(summarise, self.scores), strict=True):
            place = [str(self._placeOf(cell)[key]) for key in shown]
            levels += [
                [name, *place, *figures(means, own["intervals"][name])] for name, means in own["evaluation"].items()
            ]
        for own in self.differences:
            pairs = ((own["of"][key], own["less"][key]) for key in shown)
            place = [str(ours) if ours == theirs else f"{ours} less {theirs}" for ours, theirs in pairs]
            gaps.append([own["matchup"], *place, *figures(own["means"], own["intervals"])])
        tables = [
            alignColumns([["matchup", *shown, *measures], *sorted(rows, key=lambda row: matchups.index(row[0]))])
            for rows in (levels, gaps)
        ]
        note = "Intervals are over episodes. They hold for these policies, and not for other seeds of training."
        legend = self.legend.explain(matchups, measures)
        return f"{tables[0]}\n\nPaired differences, episode by episode:\n{tables[1]}\n\n{legend}\n{note}"


def evaluateGrid(
    runs: StoredRun | Sequence[StoredRun],
    matchups: str | Sequence[str] = LEARNED,
    numEpisodes: int = 500,
    seed: int = EVALUATION_SEED,
    **settings: Any,
) -> Grid:
    """Play some runs under every combination of the settings that are given as lists, each from the same starts."""
    runs = [runs] if isinstance(runs, StoredRun) else runs
    cells, keys = cellsOf({run.name: run for run in runs}, settings)
    for cell in cells:
        cell.stored.refuseIdle(cell.run, cell.changes)
        cell.run.checkMatchups(names := [matchups] if isinstance(matchups, str) else matchups)
    evaluations = ((cell, Evaluate(cell.run.buildWorld, numEpisodes, seed)) for cell in cells)
    return Grid(cells, keys, [{name: own.scores(cell.policies, name) for name in names} for cell, own in evaluations])
