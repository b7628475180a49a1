"""Put a study's tables, figures and animations together as one page that needs no other file."""

import base64
import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

from matplotlib.figure import Figure

from rlcompose.errors import BadInput
from rlcompose.run.folder import readCondition
from rlcompose.storage.trajectories import loadTrajectories
from rlcompose.study.crossTable import CrossTable, readTable
from rlcompose.study.statistics import cautionFor
from rlcompose.visualize.animation import Look, saveAnimation
from rlcompose.visualize.pages.tables import conditionTable, pairTable, settingList, unfinishedTable
from rlcompose.visualize.plots.bands import chooseColumns, drawBands
from rlcompose.visualize.plots.comparison import MAX_SHOWN, Group, baseSettings, spread
from rlcompose.visualize.plots.factors import drawFactors
from rlcompose.visualize.plots.figures import saveFigure
from rlcompose.visualize.plots.heatMap import drawHeatMap
from rlcompose.visualize.plots.metrics import readMetrics

FILM_STEPS = 75
"""An animation holds as many whole episodes as fit in this many steps, and at least one."""
DPI = 150


def _paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>' if text else ""


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _image(path: Path, description: str, width: int) -> str:
    source = f"data:image/{path.suffix[1:]};base64,{base64.b64encode(path.read_bytes()).decode()}"
    return f'<img alt="{escape(description)}" width="{width}" src="{source}">'


def _film(folder: Path, description: str) -> str:
    trajectories = loadTrajectories(folder / "trajectories.npz")
    numEpisodes = max(1, int((trajectories.recording.lengths.cumsum() <= FILM_STEPS).sum()))
    with tempfile.TemporaryDirectory() as scratch:
        saveAnimation(trajectories, Path(scratch, "film.gif"), numEpisodes, look=Look(size=320))
        return _image(Path(scratch, "film.gif"), description, 320)


@dataclass(frozen=True)
class Page:
    """A report on the study in `folder`. Writing it also saves each figure in `figureFolder`, as PDF and PNG."""

    folder: Path
    figureFolder: Path
    script: str
    groups: Sequence[Group]
    measures: Sequence[str]
    unfinished: Sequence[Mapping[str, Any]]

    @property
    def _shown(self) -> list[Group]:
        return spread(self.groups, [group.means[self.measures[0]].value for group in self.groups])

    @cached_property
    def _crossTable(self) -> CrossTable | str:
        """The study's cross-play, or else why it cannot be read, which is empty if it has none."""
        try:
            return readTable(self.folder / "crossPlay.csv") if (self.folder / "crossPlay.csv").exists() else ""
        except BadInput as reason:
            return str(reason)

    def _whichAreShown(self) -> str:
        text = (
            f"Of {len(self.groups):,} conditions, {len(self._shown)} are shown: the lowest and the highest in "
            f"{self.measures[0]}, and others evenly by rank. Picking the extremes overstates their difference."
        )
        return _paragraph(text) if len(self.groups) > MAX_SHOWN else ""

    def _figure(self, figure: Figure, name: str, caption: str) -> str:
        links = []
        for kind in ("pdf", "png"):
            saveFigure(figure, self.figureFolder / f"{name}.{kind}", DPI)
            address = quote(f"{self.figureFolder.name}/{name}.{kind}", errors="surrogateescape")
            links.append(f'<a href="./{address}">{kind.upper()}</a>')
        image = _image(self.figureFolder / f"{name}.png", caption, round(96 * figure.get_figwidth()))
        return f"<figure>{image}<figcaption>{escape(caption)} {' '.join(links)}</figcaption></figure>"

    def _opening(self) -> Iterator[str]:
        numFinished = sum(len(group.runs) for group in self.groups)
        sizes = f"{_count(len(self.groups), 'condition')}, {_count(numFinished + len(self.unfinished), 'run')}"
        yield _paragraph(f"{self.script}: {sizes}, {numFinished:,} finished.")
        if counts := [mean.numSeeds for group in self.groups for mean in group.means.values() if mean.numSeeds]:
            fewest = {min(counts), min((count for count in counts if count > 1), default=1)}
            yield from (_paragraph(cautionFor(count), "caution") for count in sorted(fewest))
        lengths = [run["episodes"] for group in self.groups for run in group.runs]
        if len(set(lengths)) > 1:
            yield _paragraph(f"Runs trained for {min(lengths):,.0f} to {max(lengths):,.0f} episodes.", "caution")

    def _problems(self) -> Iterator[str]:
        if self.unfinished:
            yield _paragraph(f"Every number on this page leaves out {_count(len(self.unfinished), 'run')}.", "caution")
            yield f'<div class="problems">{unfinishedTable(self.unfinished)}</div>'

    def _factors(self) -> Iterator[str]:
        if self.groups[0].levels:
            caption = "Diamonds are means over seeds, bars their 95% intervals, and dots the seeds."
            yield self._figure(drawFactors(self.groups, self.measures), "factors", caption)

    def _conditions(self) -> Iterator[str]:
        yield _paragraph(
            "Intervals resample training seeds, not episodes. IQM is the interquartile mean, "
            "which equals the mean below four seeds."
        )
        if any(measure.startswith("pool.") for measure in self.measures):
            own, other = ("first team", "second team") if isinstance(self._crossTable, str) else self._crossTable.teams
            yield _paragraph(f"A pool measure scores a run's {own} against the {other} of all runs.")
        yield from (conditionTable(self.groups, measure) for measure in self.measures)

    def _pairs(self) -> Iterator[str]:
        if len(self._shown) > 1:
            yield _paragraph(
                "The probability that a run of the row's condition scores higher than a run of the column's, with its "
                "95% interval. Higher is not always better. † marks seeds that do not overlap, so that the interval "
                "shrinks to a point; beside it is how often two equal conditions would part like that."
            )
            yield self._whichAreShown()
            yield from (pairTable(self._shown, measure) for measure in self.measures)

    def _learning(self) -> Iterator[str]:
        conditions: dict[str, list[Any]] = {group.label: [] for group in self._shown}
        for group in self._shown:
            for run in group.runs:
                try:
                    conditions[group.label].append(readMetrics(self.folder / run["run"] / "metrics.csv"))
                except BadInput as reason:
                    yield _paragraph(f"No curve for {run['run']}: {reason}", "caution")
        if columns := chooseColumns([run for runs in conditions.values() for run in runs], self.measures):
            caption = "Means over seeds with 95% bands, over the episodes that all of a condition's runs logged."
            yield self._whichAreShown()
            yield self._figure(drawBands(conditions, columns), "learning", caption)

    def _crossPlay(self) -> Iterator[str]:
        if isinstance(table := self._crossTable, str):
            yield _paragraph(table, "caution")
            return
        wanted = [measure.partition(".")[2] for measure in self.measures]
        measure = next(name for name in [*wanted, *table.measures] if name in table.measures)
        down, across = table.teams
        caption = f"Each row's {down} against each column's {across}, on common starts. A run keeps its number in both."
        yield self._figure(drawHeatMap(table, measure), "crossPlay", caption)

    def _films(self) -> Iterator[str]:
        yield _paragraph(f"The first self-play episodes of each condition's median seed in {self.measures[0]}.")
        yield self._whichAreShown()
        yield '<div class="films">'
        for group in self._shown:
            scored = [pair for pair in enumerate(group.values(self.measures[0])) if math.isfinite(pair[1])]
            run = group.runs[sorted(scored, key=lambda pair: pair[1])[(len(scored) - 1) // 2][0]]
            caption = f"{group.label}, seed {run['seed']}"
            try:
                picture = _film(self.folder / run["run"], caption)
            except BadInput as reason:
                picture = _paragraph(f"No animation: {reason}")
            yield f"<figure>{picture}<figcaption>{escape(caption)}</figcaption></figure>"
        yield "</div>"

    def _settings(self) -> Iterator[str]:
        stored, reasons = [], []
        for run in (run for group in self.groups for run in group.runs):
            try:
                stored.append(readCondition(self.folder / run["run"])["settings"])
            except BadInput as reason:
                reasons.append(reason)
        if reasons:
            yield _paragraph(f"No settings for {_count(len(reasons), 'run')}: {reasons[0]}", "caution")
        if settings := baseSettings(stored, self.groups[0].levels):
            yield _paragraph("What the runs had besides the factors and the seed: the study's base, and the defaults.")
            yield settingList(settings)

    def html(self) -> str:
        """Give the page. A section with nothing to show is left out."""
        sections = {"Failed or unfinished": self._problems()}
        if self.measures and self._shown:
            sections |= {"Factors": self._factors(), "Conditions": self._conditions(), "Pairs": self._pairs()}
            sections |= {"Learning": self._learning(), "Cross-play": self._crossPlay(), "Animations": self._films()}
        sections["Settings"] = self._settings()
        bodies = {title: body for title, parts in sections.items() if (body := "\n".join(parts))}
        anchors = {title: title.split()[0].lower() for title in bodies}
        return Template(files("rlcompose.visualize.pages").joinpath("report.html").read_text("utf-8")).substitute(
            title=escape(self.folder.resolve().name),
            opening="\n".join(self._opening()),
            links=" ".join(f'<a href="#{anchors[title]}">{title}</a>' for title in bodies),
            sections="\n".join(f'<h2 id="{anchors[title]}">{title}</h2>\n{body}' for title, body in bodies.items()),
        )
