"""Sort the columns of metrics.csv into the panels of a learning curve, and say in plain words what each shows."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum

from rlcompose.loop.evaluation import LEARNED
from rlcompose.loop.legend import Legend
from rlcompose.storage.names import inWords
from rlcompose.visualize.plots.labels import capitalised
from rlcompose.visualize.plots.metrics import CLOCKS

# For each matchup of a chase: the team whose skill it shows, and its line's label.
CHASE_MATCHUPS = {
    "randomSheep": ("wolves", "on a random sheep"),
    "fleeingSheep": ("wolves", "on a fleeing sheep"),
    "individualOnRandom": ("wolves", "on a random sheep"),
    "randomOnRandom": ("wolves", "random wolves on a random sheep"),
    "pursuingWolves": ("sheep", "by pursuing wolves"),
    "randomWolves": ("sheep", "by random wolves"),
    "pursuersOnRandom": ("sheep", "pursuers on a random sheep"),
}
CHASE_SCORES = ("touches", "kills")
UNITS = {"subtlety": "degrees"}


class Section(IntEnum):
    """The parts of the figure, from the top."""

    SKILL = 0
    RETURNS = 1
    MEASURES = 2
    LOSSES = 3


@dataclass(frozen=True)
class Curve:
    """A column, its label, and the team whose colour it takes."""

    column: str
    label: str
    team: str
    isBackdrop: bool = False
    """True for a measure in training, where it shares a panel with the same measure in validation."""


@dataclass(frozen=True)
class Panel:
    """Curves that share a pair of axes."""

    section: Section
    title: str
    unit: str
    isChaseScore: bool = False
    """True where it shows one side's touches or kills, and its title says which way is better."""
    curves: list[Curve] = field(default_factory=list, compare=False)
    levels: dict[str, float] = field(default_factory=dict, compare=False)
    """The baselines' figures by name, and under `LEARNED` the run's own where they are the final evaluation's."""


def _asTitle(name: str) -> str:
    return capitalised(inWords(name))


def _skillPanel(matchup: str, measure: str) -> Panel:
    words = inWords(measure)
    if matchup not in CHASE_MATCHUPS or measure not in CHASE_SCORES:
        return Panel(Section.SKILL, _asTitle(measure), UNITS.get(measure, words))
    if CHASE_MATCHUPS[matchup][0] == "wolves":
        return Panel(Section.SKILL, "Wolves' skill: higher is better", f"{words} made in an episode", True)
    return Panel(Section.SKILL, "Sheep's skill: lower is better", f"{words} suffered in an episode", True)


def _placeValidation(column: str, packs: Mapping[str, str]) -> tuple[Panel, Curve]:
    matchup, measure = column.split(".", 1)
    panel, pack = _skillPanel(matchup, measure), packs.get(matchup)
    if matchup == LEARNED:
        return panel, Curve(column, "validation", LEARNED)
    if pack and matchup == f"{pack}Pack":
        return panel, Curve(column, f"{pack} pack in validation", pack)
    if not panel.isChaseScore:
        return panel, Curve(column, inWords(matchup), matchup)
    team, label = CHASE_MATCHUPS[matchup]
    if pack and team == "wolves":
        team, label = pack, f"{pack} pack {label}"
    return panel, Curve(column, label, team)


def _placeTraining(column: str, validated: Collection[str]) -> tuple[Panel, Curve]:
    pack, measure = _splitPack(column, validated)
    if measure in validated:
        return _skillPanel(LEARNED, measure), Curve(
            column, f"{pack} pack in training" if pack else "training", pack, True
        )
    if match := re.fullmatch(r"(.+)Return", column):
        panel = Panel(Section.RETURNS, "Returns in training", "return of an episode")
    elif match := re.fullmatch(r"(.+)(Critic|Actor)Loss", column):
        panel = Panel(Section.LOSSES, f"{match[2]} loss", "")
    else:
        section = Section.LOSSES if column.lower().endswith("loss") else Section.MEASURES
        return Panel(section, f"{_asTitle(measure)} in training", UNITS.get(measure, "")), Curve(column, pack, pack)
    return panel, Curve(column, inWords(match[1]), match[1])


def _splitPack(column: str, validated: Collection[str]) -> tuple[str, str]:
    """Split a name such as sharedTouches, which a chase logs where packs take turns."""
    pack = next((column[: -len(score)] for score in CHASE_SCORES if column.endswith(score.title())), "")
    return (pack, column[len(pack) :].lower()) if pack and column not in validated else ("", column)


def _packsOf(matchups: Collection[str], packs: Collection[str]) -> dict[str, str]:
    """Give each matchup the pack that its name starts with, or else the one pack that no matchup names."""
    named = {matchup: pack for matchup in matchups for pack in packs if matchup.startswith(pack)}
    others = set(packs) - set(named.values())
    return (dict.fromkeys(matchups, *others) if named and len(others) == 1 else {}) | named


def planPanels(columns: Iterable[str], levels: Mapping[str, float] | None = None) -> list[Panel]:
    """Give the panels in their order: skill, returns, other measures, losses; `levels` is by `<matchup>.<measure>`."""
    columns = [column for column in dict.fromkeys(columns) if column not in CLOCKS.values()]
    measures = {column.partition(".")[2] for column in columns}  # a measure's own name may have a dot
    trained = [column for column in columns if "." not in column or column in measures]
    skills = [column for column in columns if column not in trained]
    # In a chase the returns of a matchup only repeat its touches, and "higher" is not better for a scripted side.
    if any(_skillPanel(*column.split(".", 1)).isChaseScore for column in skills):
        skills = [column for column in skills if not column.endswith("Return")]
    matchups = {column.partition(".")[0] for column in skills}
    packs = _packsOf(matchups, {_splitPack(column, ())[0] for column in trained} - {""})
    placed = [_placeValidation(column, packs) for column in skills]
    validated = {curve.column.partition(".")[2] for panel, curve in placed if not panel.isChaseScore}
    panels: dict[Panel, Panel] = {}
    for panel, curve in placed + [_placeTraining(column, validated) for column in trained]:
        panels.setdefault(panel, panel).curves.append(curve)
    for column, level in (levels or {}).items():
        matchup, measure = column.split(".", 1)
        if (matchup in matchups) == (matchup == LEARNED) and (own := panels.get(_skillPanel(matchup, measure))):
            own.levels[inWords(matchup)] = level
    return sorted(panels, key=lambda panel: (panel.section, not panel.isChaseScore))


def withDirections(panel: Panel, legend: Legend) -> Panel:
    """Say which way is better: in a panel's title if its curves agree, and else beside each curve's label."""
    if panel.section != Section.SKILL or panel.isChaseScore:
        return panel
    directions = {curve: legend.meaning(curve.column).better for curve in panel.curves if not curve.isBackdrop}
    if len(known := set(directions.values())) == 1 and None not in known:
        return replace(panel, title=f"{panel.title}: {known.pop()} is better")
    curves = [
        replace(curve, label=f"{curve.label}: {better} is better") if (better := directions.get(curve)) else curve
        for curve in panel.curves
    ]
    return replace(panel, curves=curves)
