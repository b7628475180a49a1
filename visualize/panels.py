"""Sort the columns of metrics.csv into the panels of a learning curve, and say in plain words what each shows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

from rlcompose.visualize.metrics import CLOCKS

# For each matchup of a chase: the team whose skill it shows, and its line's label.
CHASE_MATCHUPS = {
    "randomSheep": ("wolves", "on a random sheep"),
    "fleeingSheep": ("wolves", "on a fleeing sheep"),
    "randomOnRandom": ("wolves", "random wolves on a random sheep"),
    "pursuingWolves": ("sheep", "by pursuing wolves"),
    "randomWolves": ("sheep", "by random wolves"),
    "pursuersOnRandom": ("sheep", "pursuers on a random sheep"),
}
CHASE_SCORES = ("touches", "kills")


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


@dataclass(frozen=True)
class Panel:
    """Curves that share a pair of axes."""

    section: Section
    title: str
    unit: str
    isChaseScore: bool = False
    """True where it shows one side's touches or kills, and its title says which way is better."""
    curves: list[Curve] = field(default_factory=list, compare=False)


def _inWords(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    words = re.sub(r"(?<= )[A-Z](?=[a-z])", lambda capital: capital[0].lower(), words)
    return re.sub(r"\b(gmv|orr|kl)\b", lambda letters: letters[0].upper(), words)


def _placeSkill(column: str) -> tuple[Panel, Curve]:
    matchup, measure = column.split(".", 1)
    team, label = CHASE_MATCHUPS.get(matchup, ("", _inWords(matchup)))
    unit = _inWords(measure)
    if isChaseScore := bool(team) and measure in CHASE_SCORES:
        title = "Wolves' skill: higher is better" if team == "wolves" else "Sheep's skill: lower is better"
        unit += " made in an episode" if team == "wolves" else " suffered in an episode"
    else:
        title = f"Evaluation: {unit}"
        team, label = measure.removesuffix("Return") if matchup == "learned" else matchup, _inWords(matchup)
    return Panel(Section.SKILL, title, unit, isChaseScore), Curve(column, label, team)


def _place(column: str) -> tuple[Panel, Curve]:
    if "." in column:
        return _placeSkill(column)
    if match := re.fullmatch(r"(.+)Return", column):
        panel = Panel(Section.RETURNS, "Returns in training", "return of an episode")
    elif match := re.fullmatch(r"(.+)(Critic|Actor)Loss", column):
        panel = Panel(Section.LOSSES, f"{match[2]} loss", "")
    else:
        section, words = Section.LOSSES if column.lower().endswith("loss") else Section.MEASURES, _inWords(column)
        return Panel(section, f"{words[0].upper()}{words[1:]} in training", ""), Curve(column, "", "")
    return panel, Curve(column, _inWords(match[1]), match[1])


def planPanels(columns: Iterable[str]) -> list[Panel]:
    """Give the panels in the order in which they are drawn: skill, returns, other measures, losses."""
    panels: dict[Panel, Panel] = {}
    columns = list(dict.fromkeys(columns))
    # In a chase the returns of a matchup only repeat its touches, and "higher" is not better for a scripted side.
    isChase = any(column.split(".")[0] in CHASE_MATCHUPS and column.endswith(CHASE_SCORES) for column in columns)
    for column in columns:
        if column not in CLOCKS and not (isChase and "." in column and column.endswith("Return")):
            panel, curve = _place(column)
            panels.setdefault(panel, panel).curves.append(curve)
    return sorted(panels, key=lambda panel: (panel.section, not panel.isChaseScore))
