"""What `report.html` shows of a study. The page holds its figures and animations, and needs no other file."""

import itertools
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from matplotlib.figure import Figure

from rlcompose.errors import BadInput
from rlcompose.run.stored import readCondition
from rlcompose.storage.names import safeName
from rlcompose.storage.trajectories import loadTrajectories
from rlcompose.study.crossTable import CrossTable
from rlcompose.study.derived import readCrossPlay
from rlcompose.study.pairings import pairConditions, withSeeds
from rlcompose.visualize.animation import Look, saveAnimation
from rlcompose.visualize.pages import tables
from rlcompose.visualize.pages.exports import Cell, Figures, saveTable
from rlcompose.visualize.plots.bands import chooseColumns, drawBands
from rlcompose.visualize.plots.comparison import (
    MAX_SHOWN,
    Group,
    Row,
    baseSettings,
    differInLength,
    isRate,
    rankingOf,
    spellLength,
    spread,
    yardsticksOf,
)
from rlcompose.visualize.plots.factors import drawFactors
from rlcompose.visualize.plots.figures import saveFigure
from rlcompose.visualize.plots.heatMap import drawHeatMap
from rlcompose.visualize.plots.labels import Labels
from rlcompose.visualize.plots.metrics import readMetrics
from rlcompose.visualize.templates import dataAddress

FILM_STEPS, MOST_FILM_STEPS = 75, 200
"""An animation holds as many whole episodes as fit in the first, and at least one, which is cut at the second."""
DPI, SHOWN_DPI = 300, 140
Content = TypeVar("Content")


def nameOf(kind: str, measure: str) -> str:
    """Name a figure or a table after its measure, with no dot, at which LaTeX may look for the extension."""
    return safeName(f"{kind}-{measure.replace('.', '-', 1)}", "_+-")


@dataclass(frozen=True)
class Page:
    """A report on the study in `folder`. Asking for a figure or a table also saves it in `figureFolder`."""

    folder: Path
    figureFolder: Path
    groups: Sequence[Group]
    measures: Sequence[str]
    rates: Collection[str]
    study: Row
    scripted: Collection[str]
    """The matchups that are drawn as yardsticks."""
    validated: Sequence[str]
    """The measures by whose validation conditions are picked."""
    trustedEnv: str | None = None

    @property
    def labels(self) -> Labels:
        return self.groups[0].labels

    @property
    def unit(self) -> str:
        """Whether the runs are counted in episodes or in steps."""
        return self.groups[0].unit

    @cached_property
    def shown(self) -> list[Group]:
        """The conditions that are told apart by colour, compared in pairs and animated."""
        if not self.measures:
            return []
        scored = [group for group in self.groups if group.means[self.measures[0]].numSeeds]
        return spread(scored, rankingOf(scored, self.pickedBy)) if len(scored) > MAX_SHOWN else scored

    @property
    def pickedBy(self) -> str:
        """The measure by which the conditions that are shown are picked from many."""
        return [*self.validated, *self.measures][0]

    @cached_property
    def lengths(self) -> dict[Group, str]:
        """For how many episodes or steps each condition trained, unless all runs trained equally long."""
        return {group: spellLength(group) for group in self.groups} if differInLength(self.groups) else {}

    @cached_property
    def crossTable(self) -> CrossTable | str | None:
        """The study's cross-play if it has one, or else why that cannot be shown."""
        try:
            return readCrossPlay(self.folder)
        except BadInput as reason:
            return str(reason)

    def _readEach(
        self, groups: Sequence[Group], read: Callable[[Path], Content]
    ) -> tuple[dict[str, list[Content]], dict[str, str]]:
        """Read a file of every run. Give the contents by condition, and by run the reasons where that failed."""
        contents, reasons = {group.label: list[Content]() for group in groups}, {}
        for label, name in [(group.label, run["run"]) for group in groups for run in group.finished]:
            try:
                contents[label].append(read(self.folder / name))
            except BadInput as reason:
                reasons[name] = str(reason)
        return contents, reasons

    def _saved(self, figure: Figure, name: str) -> dict[str, Any]:
        for kind in ("pdf", "png"):
            saveFigure(figure, self.figureFolder / f"{name}.{kind}", DPI)
        return {
            "source": dataAddress((self.figureFolder / f"{name}.png").read_bytes(), "png"),
            "width": round(SHOWN_DPI * figure.get_figwidth()),
            "address": self._addressOf(name),
        }

    def _addressOf(self, name: str) -> str:
        return quote(f"{self.figureFolder.name}/{name}", errors="surrogateescape")

    def _exported(self, name: str, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
        saveTable(header, rows, self.figureFolder / name)
        return self._addressOf(name)

    def conditions(self, measure: str) -> str:
        """Save the table of a measure's means, and give its address."""
        factors, hasMiddle = list(self.groups[0].levels), any(own.means[measure].numSeeds > 3 for own in self.groups)
        hasMissing = any(own.means[measure].numMissing for own in self.groups)
        decimals, rows = tables.decimalsFor(self.groups, measure), list[list[Cell]]()
        for group in self.groups:
            mean = group.means[measure]
            counts: list[Cell] = [mean.numSeeds, *[mean.numMissing] * hasMissing]
            counts += [self.lengths[group]] if self.lengths else []
            means = [Figures(own, decimals) for own in [mean, *[tables.middleOf(group, measure)] * hasMiddle]]
            rows.append([*map(self.labels.level, factors, group.levels.values()), *counts, *means])
        header = [*map(self.labels.title, factors), "Seeds", *["Missing"] * hasMissing]
        header += [*[self.unit.title()] * bool(self.lengths), self.labels.column(measure), *["IQM"] * hasMiddle]
        return self._exported(nameOf("conditions", measure), header, rows)

    def pairs(self, measure: str) -> Mapping[str, Any]:
        """Give a measure's `comparisons` by pair, and the `address` of their saved table."""
        comparisons, rows = tables.comparePairs(self.shown, measure, len(self.groups)), list[list[Cell]]()
        for first, second in itertools.combinations(self.shown, 2):
            pair = comparisons[first, second]
            assert pair.probability
            figures = Figures(pair.lead, tables.decimalsFor(self.shown, measure)), Figures(pair.probability, 2)
            rows.append([first.label, second.label, *figures, tables.findingOf(first, second, pair)])
        header = ["First", "Second", f"{self.labels.column(measure)}: difference", "P(first is higher)", "The first is"]
        return {"comparisons": comparisons, "address": self._exported(nameOf("pairs", measure), header, rows)}

    def factors(self) -> Iterator[Mapping[str, Any]]:
        """Draw each measure against the first factor."""
        for measure in self.measures:
            figure = drawFactors(self.groups, measure, yardsticksOf(self.groups, measure, self.scripted))
            yield self._saved(figure, nameOf("factors", measure))

    def learning(self) -> Mapping[str, Any]:
        """Give the `figures` of curves, each measure's `columns`, and the `reasons` of runs without."""
        conditions, reasons = self._readEach(self.shown, lambda run: readMetrics(run / "metrics.csv"))
        columns = chooseColumns([run for runs in conditions.values() for run in runs], self.measures)
        drawn = list(dict.fromkeys(column for own in columns.values() for column in own))
        named = {
            withSeeds(own.label, len(conditions[own.label]), len(own.runs)): conditions[own.label] for own in self.shown
        }
        figures = []
        for column in drawn:
            figure = drawBands(
                named, [column], self.rates, self.labels, yardsticksOf(self.shown, column, self.scripted), self.unit
            )
            figures.append(self._saved(figure, nameOf("learning", column)))
        return {"figures": figures, "columns": columns, "reasons": reasons}

    def crossPlay(self, table: CrossTable) -> Mapping[str, Any]:
        """Draw the first of the report's measures that the cross-play has, by `conditions` and by `runs`; save all."""
        wanted = [measure.partition(".")[2] for measure in self.measures]
        measure = next(name for name in [*wanted, *table.measures] if name in table.measures)
        rates = [name for name, values in table.measures.items() if isRate(name, values, self.rates)]
        pairings, estimates = pairConditions(table, runs := self.labels.ofRuns(self.study), rates)
        decimals = {name: tables.decimalsOf(values.ravel()) for name, values in pairings.measures.items()}
        rows: list[list[Cell]] = [
            [self.labels.side(down, {}), self.labels.side(across, {})]
            + [Figures(own[row][column], decimals[name]) for name, own in estimates.items()]
            for (row, down), (column, across) in itertools.product(
                enumerate(pairings.rowSides), enumerate(pairings.columnSides)
            )
        ]
        header = list(map(self.labels.title, [*table.teams, *estimates]))
        return {
            "conditions": self._saved(drawHeatMap(pairings, measure, self.labels), "crossPlay"),
            "runs": self._saved(drawHeatMap(table, measure, self.labels, runs), "crossPlayRuns"),
            "header": header,
            "rows": rows,
            "address": self._exported("crossPlay", header, rows),
        }

    def film(self, run: Row) -> Mapping[str, str]:
        """Give the `source` of a run's animation, or the `reason` that it has none."""
        try:
            stored = loadTrajectories(self.folder / run["run"] / "trajectories.npz")
            lengths = stored.recording.lengths.clip(max=MOST_FILM_STEPS)
            episodes = replace(stored, recording=replace(stored.recording, lengths=lengths))
            count = max(1, int((lengths.cumsum() <= FILM_STEPS).sum()))
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch, "film.gif")
                saveAnimation(episodes, path, count, look=Look(size=320), trustedEnv=self.trustedEnv)
                return {"source": dataAddress(path.read_bytes(), "gif")}
        except BadInput as reason:
            return {"reason": str(reason)}

    def settings(self) -> tuple[dict[str, str], dict[str, str]]:
        """Give the values of each key that is no factor, and by run the reasons where none could be read."""
        stored, reasons = self._readEach(self.groups, lambda run: readCondition(run)["settings"])
        return baseSettings([(group, own) for group in self.groups for own in stored[group.label]]), reasons
