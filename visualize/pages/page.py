"""What `report.html` shows of a study. The page holds its figures and animations, and needs no other file."""

import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from matplotlib.figure import Figure

from rlcompose.errors import BadInput
from rlcompose.run.folder import readCondition
from rlcompose.storage.trajectories import loadTrajectories
from rlcompose.study.crossTable import CrossTable
from rlcompose.study.derived import readCrossPlay
from rlcompose.visualize.animation import Look, saveAnimation
from rlcompose.visualize.plots.bands import chooseColumns, drawBands
from rlcompose.visualize.plots.comparison import Group, Row, baseSettings, spread
from rlcompose.visualize.plots.factors import drawFactors
from rlcompose.visualize.plots.figures import saveFigure
from rlcompose.visualize.plots.heatMap import drawHeatMap
from rlcompose.visualize.plots.metrics import readMetrics
from rlcompose.visualize.templates import dataAddress

FILM_STEPS, MOST_FILM_STEPS = 75, 200
"""An animation holds as many whole episodes as fit in the first, and at least one, which is cut at the second."""
DPI = 150
Content = TypeVar("Content")


@dataclass(frozen=True)
class Page:
    """A report on the study in `folder`. Asking for a figure also saves it in `figureFolder`, as PDF and PNG."""

    folder: Path
    figureFolder: Path
    groups: Sequence[Group]
    measures: Sequence[str]
    rates: Collection[str]
    trustedEnv: str | None = None

    @cached_property
    def shown(self) -> list[Group]:
        """The conditions that are told apart by colour, compared in pairs and animated."""
        return spread(
            self.groups, [group.means[self.measures[0]].value for group in self.groups] if self.measures else []
        )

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
        for label, name in [(group.label, run["run"]) for group in groups for run in group.runs]:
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
            "width": round(96 * figure.get_figwidth()),
            "address": quote(f"{self.figureFolder.name}/{name}", errors="surrogateescape"),
        }

    def factors(self) -> Mapping[str, Any]:
        """Draw the measures against the first factor."""
        return self._saved(drawFactors(self.groups, self.measures), "factors")

    def learning(self) -> Mapping[str, Any]:
        """Give the `figure` of curves if there are any, each measure's `columns`, and the `reasons` of runs without."""
        conditions, reasons = self._readEach(self.shown, lambda run: readMetrics(run / "metrics.csv"))
        columns = chooseColumns([run for runs in conditions.values() for run in runs], self.measures)
        drawn = list(dict.fromkeys(column for own in columns.values() for column in own))
        figure = drawn and self._saved(drawBands(conditions, drawn, self.rates), "learning")
        return {"figure": figure, "columns": columns, "reasons": reasons}

    def heatMap(self, table: CrossTable) -> Mapping[str, Any]:
        """Draw the cross-play in the first of the report's measures that it has."""
        wanted = [measure.partition(".")[2] for measure in self.measures]
        measure = next(name for name in [*wanted, *table.measures] if name in table.measures)
        return self._saved(drawHeatMap(table, measure), "crossPlay")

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

    def settings(self) -> tuple[dict[str, list[str]], dict[str, str]]:
        """Give the values of each key that is no factor, and by run the reasons where none could be read."""
        stored, reasons = self._readEach(self.groups, lambda run: readCondition(run)["settings"])
        return baseSettings((own for runs in stored.values() for own in runs), self.groups[0].levels), reasons
