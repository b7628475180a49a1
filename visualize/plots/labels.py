"""Readable names for columns, keys, levels and runs. A study's own `labels` come first."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlcompose.loop.legend import Legend, Meaning
from rlcompose.storage.names import inWords
from rlcompose.study.crossTable import PACK, SCRIPTED
from rlcompose.study.results import ARM
from rlcompose.study.validation import VALIDATION

_LEARNERS = {"maddpg", "masac", "mappo", "happo", "iql", "vdn", "qmix", "ddpg", "sac", "ppo", "dqn"}


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def spellValue(value: Any) -> str:
    """Write a setting as a user would type it."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).removesuffix(".0")


@dataclass(frozen=True)
class Labels:
    """`own` may name a column, a matchup, a measure, a team, a key, an arm, or a level as key=value."""

    own: Mapping[str, str] = field(default_factory=dict)
    legend: Legend = field(default_factory=Legend)

    def word(self, name: str) -> str:
        """Name a matchup, a measure, a team or a key."""
        return self.own.get(name, inWords(name))

    def title(self, name: str) -> str:
        """Give `word` for an axis or a heading."""
        return self.own.get(name, capitalised(inWords(name)))

    def meaning(self, column: str) -> Meaning:
        return self.legend.meaning(column.removeprefix(VALIDATION), self.word)

    def setting(self, column: str) -> str:
        """Say who played whom for a column's measure; nothing for a total, or where all are one team."""
        if column.startswith(VALIDATION) and column not in self.own:
            return ", ".join(filter(None, [self.setting(column.removeprefix(VALIDATION)), "in validation"]))
        return "" if column in self.own else self.meaning(column).who

    def quantity(self, column: str) -> str:
        """Name what a column measures."""
        tested = column.removeprefix(VALIDATION)
        measure = tested.partition(".")[2] or tested
        own = self.own.get(column) or self.own.get(tested) or self.own.get(measure)
        return own or capitalised(self.meaning(column).words or inWords(measure))

    def direction(self, column: str) -> str:
        """Say which way is better, after a space and in brackets, where that is known."""
        return f" ({better} is better)" if (better := self.meaning(column).better) else ""

    def column(self, column: str) -> str:
        """Give all three."""
        return ", ".join(filter(None, [self.quantity(column), self.setting(column)])) + self.direction(column)

    def define(self, measure: str) -> str:
        """Say what a measure counts in any matchup, and for whom which direction is better."""
        return capitalised(self.legend.define(measure, self.word, self.own.get(measure)))

    def level(self, factor: str, level: str) -> str:
        """Name a factor's value, where the factor is known."""
        usual = level.upper() if factor == "learner" and level in _LEARNERS else level
        return self.own.get(f"{factor}={level}", self.own.get(level, level) if factor == ARM else usual)

    def condition(self, levels: Mapping[str, str], factors: Iterable[str] | None = None) -> str:
        """Spell the levels of some factors. An arm, a learner and a level with a label go by their names alone."""

        def spell(factor: str) -> str:
            isBare = factor in (ARM, "learner") or f"{factor}={levels[factor]}" in self.own
            return f"{self.word(factor)} = " * (not isBare) + self.level(factor, levels[factor])

        return ", ".join(map(spell, levels if factors is None else factors))

    def ofRuns(self, study: Mapping[str, Any]) -> dict[str, tuple[str, int]]:
        """Give each run's condition and seed, by its folder's name."""
        return {
            Path(run["name"]).name: (
                self.condition({key: spellValue(run["factors"][key]) for key in study["factors"]}),
                run["seed"],
            )
            for run in study["runs"]
        }

    def side(self, name: str, runs: Mapping[str, tuple[str, int]]) -> str:
        """Name a row or a column of cross-play."""
        if name.endswith(SCRIPTED):
            word = self.word(name.removesuffix(SCRIPTED))
            return word if word.startswith("scripted") else word + SCRIPTED
        run, _, pack = name.partition(PACK)
        if run not in runs:
            return name
        return ", ".join(filter(None, [runs[run][0], self.word(pack), f"seed {runs[run][1]}"]))
