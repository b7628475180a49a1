"""What each score of an evaluation means: what is counted, who is scored against whom, and which way is better."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from rlcompose.contracts import Altered, Described, World
from rlcompose.storage.names import inWords

Direction: TypeAlias = Literal["higher", "lower"]
OPPOSITE: dict[str, Direction] = {"higher": "lower", "lower": "higher"}
LEARNED, POOL = "learned", "pool"
"""The matchup in which no agent is scripted, and a run's games against the other runs of its study."""
TOTALS: dict[str, dict[str, Any]] = {
    "episodes": {"words": "episodes of training"},
    "steps": {"words": "steps of training"},
    "updates": {"words": "updates in training"},
    "seconds": {"words": "seconds of training", "better": "lower"},
    "stepsPerSecond": {"words": "steps per second", "better": "higher"},
}


class Meaning(NamedTuple):
    """Of one measure in one matchup. `words` is empty where the environment does not describe the measure."""

    words: str = ""
    who: str = ""
    better: Direction | None = None
    least: float = -math.inf


def _describe(measure: Described) -> dict[str, Any]:
    given = {"words": measure.words, "better": measure.better, "team": measure.team, "least": measure.least}
    return {key: value for key, value in given.items() if value not in (None, -math.inf)}


@dataclass(frozen=True)
class Legend:
    """An environment's descriptions of its measures and matchups, as JSON values that a summary keeps."""

    measures: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    matchups: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For each, the teams that have a `trained` agent, those that have a `scripted` one, and if any is `altered`.
    `unlike` names the matchups that lack one of its scripts, and so are no baseline for it."""
    cooperative: bool = False
    """Whether all teams want the same, so that their scores in self-play can be called better or worse."""

    @classmethod
    def of(cls, world: World, means: Iterable[Mapping[str, Any]] = ()) -> Self:
        """Describe an environment. Its teams cooperate if one holds all agents, or if all `means` show equal
        returns."""
        measures = {name: _describe(own) for name, own in world.measures.items() if isinstance(own, Described)}
        for team in world.teams:
            whose = f"return of the {inWords(team)}" if len(world.teams) > 1 else "return per agent"
            words = whose if len(world.actionSpaces) > 1 else "return"
            measures[f"{team}Return"] = {"words": words, "better": "higher", "team": team, "isReturn": True}

        def castOf(roles: Mapping[int, Any]) -> dict[str, Any]:
            follows = {team: [callable(roles.get(agent)) for agent in own] for team, own in world.teams.items()}
            scripts = {agent: role for agent, role in roles.items() if callable(role)}
            return {
                "unlike": [
                    name
                    for name, others in world.matchups.items()
                    if any(others.get(agent) is not script for agent, script in scripts.items())
                ],
                "trained": [team for team, own in follows.items() if not all(own)],
                "scripted": [team for team, own in follows.items() if any(own)],
                "altered": any(isinstance(role, Altered) for role in roles.values()),
            }

        matchups = {name: castOf(roles) for name, roles in {LEARNED: {}, **world.matchups}.items()}
        matchups |= {name: {"trained": [], "scripted": list(world.teams)} for name in world.hindsight}
        distinct = [len({own.get(f"{team}Return") for team in world.teams}) for own in means]
        isWhole = any(len(own) == len(world.actionSpaces) for own in world.teams.values())
        return cls(measures, matchups, isWhole or set(distinct) == {1})

    @classmethod
    def ofSummary(cls, summary: Mapping[str, Any]) -> Self:
        """Read a summary's legend. For one from before version 3, tell what the names of its scores give away."""
        if "legend" in summary:
            return cls(**summary["legend"])
        scores = summary["evaluation"]
        teams = [name.removesuffix("Return") for name in scores.get(LEARNED, {}) if name.endswith("Return")]
        if len(teams) == 1:
            return cls({f"{teams[0]}Return": {"better": "higher"}}, cooperative=True)
        if not (teams and {"randomSheep", "pursuingWolves"} <= scores.keys()):
            return cls()
        wolves, sheep = teams[:2]
        measures = {f"{team}Return": {"better": "higher", "team": team, "isReturn": True} for team in teams}
        measures |= {name: {"better": "higher", "team": wolves, "least": 0} for name in ("touches", "kills")}
        matchups = {LEARNED: {"trained": teams, "scripted": []}}
        matchups |= {name: {"trained": [wolves], "scripted": [sheep]} for name in ("randomSheep", "fleeingSheep")}
        matchups |= {name: {"trained": [sheep], "scripted": [wolves]} for name in ("pursuingWolves", "randomWolves")}
        return cls(measures, matchups)

    def withPool(self, scored: str) -> Self:
        """Add the matchup in which one side of a run plays the other sides of all other runs."""
        others = [team for team in self.matchups.get(LEARNED, {}).get("trained", ()) if team != scored]
        return replace(self, matchups={**self.matchups, POOL: {"trained": [scored], "scripted": others}})

    def baselinesFor(self, matchup: str, scripted: Iterable[str]) -> list[str]:
        """Pick the `scripted` matchups that met the same opponents as this one. None of them met a pool of rivals."""
        cast = self.matchups.get(matchup, {})
        if matchup == POOL and cast.get("scripted") and not self.cooperative:
            return []
        return [name for name in scripted if name not in cast.get("unlike", ())]

    def who(self, matchup: str, word: Callable[[str], str] = inWords) -> str:
        """Say who plays whom. `word` names a team or a matchup."""
        cast, name = self.matchups.get(matchup), word(matchup)
        if not cast:
            return {LEARNED: "", POOL: "against all other runs"}.get(matchup, name)
        trained, link = " and ".join(map(word, cast["trained"])), "with" if self.cooperative else "against"
        if matchup == POOL:
            return f"each run's {trained} {link} the other runs"
        if not trained:
            return f"baseline: {name}"
        if len(cast["scripted"]) > 1 and not set(cast["scripted"]) & set(cast["trained"]):
            return f"trained {trained} {link} scripted {' and '.join(map(word, cast['scripted']))} ({name})"
        if cast["scripted"]:
            return f"trained {trained} {link} {'scripted ' * (not name.startswith('scripted'))}{name}"
        if matchup == LEARNED:
            return "" if self.cooperative else "in self-play"
        return f"with {name}" if cast.get("altered") else name

    def _better(self, matchup: str, measure: Mapping[str, Any]) -> Direction | None:
        """Give the direction that is better for those who trained. Between two trained sides there is none."""
        better, team, cast = measure.get("better"), measure.get("team"), self.matchups.get(matchup)
        if not (better and team) or self.cooperative:
            return better
        if not (cast and cast["scripted"] and cast["trained"]):
            return None
        if team in cast["trained"]:
            return better
        return OPPOSITE[better] if team in cast["scripted"] and not measure.get("isReturn") else None

    def meaning(self, column: str, word: Callable[[str], str] = inWords) -> Meaning:
        """Explain a column that is named MATCHUP.MEASURE, or by a measure or a total alone."""
        matchup, _, name = column.partition(".")
        if not name:
            own = self.measures.get(column) or (TOTALS[column] | {"least": 0} if column in TOTALS else {})
            return Meaning(own.get("words", ""), "", self._better(LEARNED, own), own.get("least", -math.inf))
        own = self.measures.get(name, {})
        better = self._better(matchup, own)
        return Meaning(own.get("words", ""), self.who(matchup, word), better, own.get("least", -math.inf))

    def define(self, measure: str, word: Callable[[str], str] = inWords, label: str | None = None) -> str:
        """Say what a measure counts, unless it has a `label`, and for whom which direction is better."""
        own = self.measures.get(measure, {})
        whom = f" for the {word(own['team'])}" if own.get("team") and not self.cooperative else ""
        direction = f" ({own['better']} is better{whom})" if own.get("better") else ""
        return (label or own.get("words", word(measure))) + direction

    def explain(self, matchups: Iterable[str], measures: Iterable[str]) -> str:
        """Write the lines that stand below a table of scores."""
        described = [name for name in measures if name in self.measures]
        lines = [f"{name}: {self.define(name)}" for name in described if name == described[0] or name[-6:] != "Return"]
        for matchup in matchups if described else ():
            meaning = self.meaning(f"{matchup}.{described[0]}")
            if not self.cooperative and meaning.better and self.matchups[matchup]["trained"]:
                lines.append(f"{matchup}: {meaning.who} (for {described[0]}, {meaning.better} is better)")
        return "\n".join(lines)
