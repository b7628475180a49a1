"""Gather what `report.html` shows of a study: a board for each environment, cross-play, animations and settings."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from rlcompose.conditions import MADDPGCondition
from rlcompose.errors import BadInput
from rlcompose.loop.legend import Legend
from rlcompose.run.stored import readCondition
from rlcompose.storage.files import readJson
from rlcompose.storage.trajectories import loadTrajectories
from rlcompose.study.crossTable import CrossTable
from rlcompose.study.derived import POOL, readCrossPlay
from rlcompose.study.pairings import pairConditions
from rlcompose.study.search import SEARCH, Tried
from rlcompose.study.validation import VALIDATION
from rlcompose.visualize.animation import Look, buildFilm
from rlcompose.visualize.pages.board import Board
from rlcompose.visualize.pages.exports import Cell, Figures, Table
from rlcompose.visualize.pages.findings import Finding, findingsOf
from rlcompose.visualize.pages.overall import Overall, overallOf
from rlcompose.visualize.pages.shelf import Shelf
from rlcompose.visualize.plots import comparison
from rlcompose.visualize.plots.comparison import Group, Row
from rlcompose.visualize.plots.heatMap import drawHeatMap
from rlcompose.visualize.plots.labels import Labels, spellValue
from rlcompose.visualize.plots.metrics import readMetrics
from rlcompose.visualize.plots.numbers import decimalsOf
from rlcompose.visualize.scenes.writers import asAddresses

MAX_MEASURES = 12
TASKS = ("env", "scenario", "problem")
"""Factors that choose the task itself. Scores are only compared within one."""
FILM_STEPS, MOST_FILM_STEPS = 75, 200
"""An animation holds as many whole episodes as fit in the first, and at least one, which is cut at the second."""
Content = TypeVar("Content")


@dataclass(frozen=True)
class Page:
    """A report on the study in `folder`, whose results are `rows`."""

    folder: Path
    study: Row
    rows: Sequence[Row]
    shelf: Shelf
    asked: Sequence[str] = ()
    trustedEnv: str | None = None

    @cached_property
    def finished(self) -> list[Row]:
        return [row for row in self.rows if row["status"] == "done"]

    @cached_property
    def unfinished(self) -> list[Row]:
        return [row for row in self.rows if row["status"] != "done"]

    @cached_property
    def summaries(self) -> dict[str, Row]:
        return {row["run"]: readJson(self.folder / row["run"] / "summary.json", "summary") for row in self.finished}

    @cached_property
    def crossTable(self) -> CrossTable | str | None:
        """The study's cross-play if it has one, or else why that cannot be shown."""
        try:
            return readCrossPlay(self.folder)
        except BadInput as reason:
            return str(reason)

    @cached_property
    def lacking(self) -> list[str]:
        """The measures that were asked for, and that no run has yet."""
        return comparison.findLacking(self.finished, self.study["factors"], self.asked, bool(self.unfinished))

    def _labelsOf(self, summaries: Sequence[Row]) -> Labels:
        legend = Legend.ofSummary(max(summaries, key=lambda own: "legend" in own)) if summaries else Legend()
        legend = legend.withPool(self.crossTable.teams[0]) if isinstance(self.crossTable, CrossTable) else legend
        return Labels(self.study.get("labels", {}), legend)

    def _boardOf(self, study: Row, task: str) -> tuple[Board, list[str]]:
        """Give a task's board, and the measures for which it has no room."""
        names, logged = {run["name"] for run in study["runs"]}, dict[str, Any]()
        finished = [row for row in self.finished if row["run"] in names]
        with suppress(BadInput):  # the page names a run without curves
            logged = readMetrics(self.folder / finished[0]["run"]) if finished else {}
        chosen = comparison.chooseMeasures(finished, self.study["factors"], self.asked, logged)
        summaries, measures = [self.summaries[row["run"]] for row in finished], chosen[:MAX_MEASURES]
        rates, validated = comparison.ratesOf(summaries), comparison.chooseValidated(finished, measures)
        columns = [*measures, *validated, *(VALIDATION + own for own in validated)]
        rows = [row for row in self.rows if row["run"] in names]
        groups = comparison.groupRuns(study, rows, columns, rates, self._labelsOf(summaries))
        board = Board(groups, measures, self.shelf, task, validated, comparison.scriptedIn(summaries), rates)
        return board, chosen[MAX_MEASURES:]

    @cached_property
    def _byTask(self) -> list[tuple[Board, list[str]]]:
        keys, runs = [key for key in self.study["factors"] if key in TASKS], dict[str, list[Row]]()
        labels, others = self._labelsOf([]), [key for key in self.study["factors"] if key not in TASKS]
        for run in self.study["runs"]:
            task = ", ".join(labels.level(key, spellValue(run["factors"][key])) for key in keys)
            runs.setdefault(task, []).append(run)
        return [self._boardOf({**self.study, "factors": others, "runs": own}, task) for task, own in runs.items()]

    @property
    def boards(self) -> list[Board]:
        return [board for board, _ in self._byTask]

    @property
    def scoredBoards(self) -> list[Board]:
        return [board for board in self.boards if board.measures and board.shown(board.measures[0])]

    @property
    def unshown(self) -> list[str]:
        return list(dict.fromkeys(name for _, names in self._byTask for name in names))

    @cached_property
    def overall(self) -> Overall | None:
        return overallOf(self.scoredBoards)

    @cached_property
    def findings(self) -> list[Finding]:
        boards = [self.overall.board, *self.boards] if self.overall else self.boards
        return [finding for board in boards for finding in findingsOf(board)]

    @cached_property
    def groups(self) -> list[Group]:
        """All conditions, of every task."""
        return comparison.groupRuns(self.study, self.rows, [], labels=self._labelsOf([]))

    @cached_property
    def searches(self) -> list[tuple[str, str]]:
        """For each condition that was tuned, its name, and what was searched in how many trials."""

        def spell(own: Any) -> str:
            if isinstance(own, Mapping):
                return f"from {spellValue(own['low'])} to {spellValue(own['high'])}"
            return f"among {' / '.join(map(spellValue, own))}"

        found = []
        for factors, ranges, numTrials in Tried.read(self.folder / SEARCH).searches():
            levels = {key: spellValue(value) for key, value in factors.items()}
            spelled = "; ".join(f"{key} {spell(values)}" for key, values in ranges.items())
            found += [(own.label, f"{spelled}, in {numTrials} trials") for own in self.groups if own.levels == levels]
        return found

    def _readEach(
        self, groups: Sequence[Group], read: Callable[[Path], Content]
    ) -> tuple[dict[Group, list[Content]], dict[str, str]]:
        """Read a file of every run. Give the contents by condition, and by run the reasons where that failed."""
        contents, reasons = {group: list[Content]() for group in groups}, {}
        for group, name in [(own, run["run"]) for own in groups for run in own.finished]:
            try:
                contents[group].append(read(self.folder / name))
            except BadInput as reason:
                reasons[name] = str(reason)
        return contents, reasons

    def learning(self, board: Board) -> Mapping[str, Any]:
        """Give what the board does, and the `reasons` of the runs that have no curves."""
        metrics, reasons = self._readEach(board.shown(board.measures[0]), lambda run: readMetrics(run / "metrics.csv"))
        return {**board.learning(metrics), "reasons": reasons}

    def crossPlay(self, table: CrossTable) -> Mapping[str, Any]:
        """Draw the first of the report's measures that the cross-play has, by `conditions` and by `runs`; save all."""
        labels, wanted = (board := self.boards[0]).labels, [measure.partition(".")[2] for measure in board.measures]
        measure = next(name for name in [*wanted, *table.measures] if name in table.measures)
        rates = [name for name, values in table.measures.items() if comparison.isRate(name, values, board.rates)]
        pairings, estimates = pairConditions(table, runs := labels.ofRuns(self.study), rates)
        decimals = {name: decimalsOf(values.ravel()) for name, values in pairings.measures.items()}
        rows: list[list[Cell]] = [
            [labels.side(down, {}), labels.side(across, {})]
            + [
                Figures(own[row][at].atLeast(labels.meaning(name).least), decimals[name])
                for name, own in estimates.items()
            ]
            for (row, down), (at, across) in itertools.product(
                enumerate(pairings.rowSides), enumerate(pairings.columnSides)
            )
        ]
        means, defined = Table(list(map(labels.title, [*table.teams, *estimates])), rows), labels.define(measure)
        return {
            "conditions": self.shelf.figure(
                drawHeatMap(pairings, measure, labels), "crossPlay", f"{defined}, by condition"
            ),
            "runs": self.shelf.figure(drawHeatMap(table, measure, labels, runs), "crossPlayRuns", f"{defined}, by run"),
            "table": means,
            "files": self.shelf.table(means, "crossPlay"),
            "definitions": list(map(labels.define, estimates)),
            "episodes": readJson(self.folder / POOL, "pool").get("episodes"),
        }

    def film(self, run: Row) -> Mapping[str, Any]:
        """Give the `pictures` and `frameSeconds` of a run's animation, or the `reason` that it has none."""
        try:
            stored = loadTrajectories(self.folder / run["run"] / "trajectories.npz")
            lengths = stored.recording.lengths.clip(max=MOST_FILM_STEPS)
            episodes = replace(stored, recording=replace(stored.recording, lengths=lengths))
            count = max(1, int((lengths.cumsum() <= FILM_STEPS).sum()))
            film = buildFilm(episodes, count, look=Look(size=320), trustedEnv=self.trustedEnv)
            return {"pictures": list(asAddresses(film)), "frameSeconds": float(film.frameSeconds)}
        except BadInput as reason:
            return {"reason": str(reason)}

    @cached_property
    def settings(self) -> Mapping[str, Any]:
        """The settings that are no factor, `differing` or `shared`, and by run the `reasons` where none were read."""
        stored, reasons = self._readEach(self.groups, lambda run: readCondition(run)["settings"])
        runs = [(group, own) for group in self.groups for own in stored[group]]
        spelled, fields = comparison.baseSettings(runs), MADDPGCondition.model_fields
        differing = [
            (key, spelled.pop(key), fields[key].description if key in fields else None)
            for key in list(spelled)
            if len({spellValue(own[key]) for _, own in runs if key in own}) > 1
        ]
        return {"differing": differing, "shared": spelled, "reasons": reasons}
