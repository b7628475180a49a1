"""The claims of Lowe et al. (2017), judged by a finished `sweep lowe2017`: `lowe2017.py STUDYFOLDER`.

A claim holds if the comparison is decided for the paper's side, and fails if it is decided for the other. The verdicts
have Holm's correction for the whole table.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas

from rlcompose.study.claims import Comparison, compare, comparePaired, corrected
from rlcompose.study.derived import readCrossPlay
from rlcompose.study.pairings import pseudoValues
from rlcompose.study.results import loadResults

CLAIMS = [
    ("The listener ends nearer the goal, M : D", "communication", "finalDistance", "MADDPG", "DDPG", 0.133, 0.456),
    ("It reaches the goal more often, M : D", "communication", "touchesGoal", "MADDPG", "DDPG", 0.84, 0.32),
    ("Inferred policies do as well as true ones", "communication", "finalDistance", "inferred", "MADDPG", None, None),
    ("3 navigators stay nearer, M : D", "navigation3", "distance", "MADDPG", "DDPG", 1.767, 1.858),
    ("They collide less, M : D", "navigation3", "collisions", "MADDPG", "DDPG", 0.209, 0.375),
    ("6 navigators stay nearer, M : D", "navigation6", "distance", "MADDPG", "DDPG", 3.345, 3.350),
    ("They collide less, M : D", "navigation6", "collisions", "MADDPG", "DDPG", 1.366, 1.585),
    ("More touches on prey 30% faster, M–D : D–M", "predatorPrey30", "touches", "MD", "DM", 16.1, 10.3),
    ("On prey 100% faster, M–D : D–M", "predatorPrey100", "touches", "MD", "DM", 0.405, 0.298),
    ("2 deceivers lead by more, M–D : D–M", "deception2", "successGap", "MD", "DM", 0.758, 0.099),
    ("Also against MADDPG, M–M : D–M", "deception2", "successGap", "MM", "DM", 0.552, 0.099),
    ("4 deceivers lead by more, M–D : D–M", "deception4", "successGap", "MD", "DM", 0.498, 0.036),
    ("Also against MADDPG, M–M : D–M", "deception4", "successGap", "MM", "DM", 0.532, 0.036),
    ("Bob leads Eve by more, M–D : D–M", "covert", "successGap", "MD", "DM", 0.524, 0.010),
    ("Also against MADDPG, M–M : D–M", "covert", "successGap", "MM", "DM", 0.444, 0.010),
]
ENSEMBLES = [
    ("Keep-away: the adversary is on the goal less, E–S : S–E", "keepAwayEnsembles", "adversaryOnGoal", 7.74, 8.35),
    ("Deception: the same, E–S : S–E", "deceptionEnsembles", "adversaryOnGoal", 4.10, 5.55),
    ("4 predators touch more, E–S : S–E", "predatorPreyEnsembles", "touches", 0.211, 0.125),
]
AS_WELL = 0.1
"""The difference in distance within which two do as well."""


class Claim(NamedTuple):
    words: str
    theirs: tuple[float | None, float | None]
    ours: tuple[float, float]
    comparison: Comparison


def row(claim: Claim, comparison: Comparison) -> str:
    """Judge a claim by its comparison, as corrected for the whole table."""
    lead, (first, second), isDecided = comparison.lead, claim.theirs, comparison.verdict != "undecided"
    low, high = lead.interval or (-np.inf, np.inf)
    if first is None or second is None:
        paper, holds = "the same", max(-low, high) < AS_WELL and not lead.numMissing
        fails = isDecided and (low > AS_WELL or high < -AS_WELL)
    else:
        paper, holds = f"{first} : {second}", comparison.verdict == ("higher" if first > second else "lower")
        fails = isDecided and not holds
    verdict = "holds" if holds else "**fails**" if fails else "undecided" if isDecided else comparison.finding
    ours = "{:.3g} : {:.3g}".format(*claim.ours)
    cells = [claim.words, paper, ours, f"{lead.value:.2f} [{low:.2f}, {high:.2f}]", verdict]
    return f"| {' | '.join(cells)} |".replace(" -", " −").replace("[-", "[−")


def marked(words: str, runs: pandas.DataFrame) -> str:
    return words + " (runs of unequal length)" * (runs.episodes.nunique() > 1)


def ofArms(results: pandas.DataFrame) -> Iterator[Claim]:
    for words, part, measure, *arms, first, second in CLAIMS:
        runs = results[(results.part == part) & results.arm.isin(arms)]
        ours, others = (runs[runs.arm == arm][f"learned.{measure}"] for arm in arms)
        yield Claim(marked(words, runs), (first, second), (ours.mean(), others.mean()), compare(ours, others))


def ofEnsembles(results: pandas.DataFrame, folder: Path) -> Iterator[Claim]:
    for words, part, measure, first, second in ENSEMBLES:
        runs = results[results.part == part]
        if not (table := readCrossPlay(folder / part)) or (runs.status != "done").any():
            sys.exit(f"{folder / part} has no cross-play of all its runs; repeat the sweep")
        seeds = np.unique(runs.seed)
        names = [[f"arm={arm}_seed={seed}" for seed in seeds] for arm in ("ensemble", "single")]
        ours, others = (
            table.measures[measure][np.ix_([*map(table.rowSides.index, down)], [*map(table.columnSides.index, across)])]
            for down, across in (names, names[::-1])
        )
        comparison = comparePaired(pseudoValues(ours - others, seeds, seeds))
        yield Claim(marked(words, runs), (first, second), (ours.mean(), others.mean()), comparison)


def main(folder: Path) -> None:
    results = loadResults(folder)
    claims = [*ofArms(results), *ofEnsembles(results, folder)]
    print("| Claim | Theirs | Ours | Our difference | It |\n|---|---|---|---|---|")
    print(*map(row, claims, corrected([claim.comparison for claim in claims])), sep="\n")
    for part, measure in (("communication", "finalDistance"), ("covert", "bobIsRight")):
        for arm, own in results[results.part == part].groupby("arm", sort=False):
            changes = own[f"shuffledMessages.{measure}"] - own[f"learned.{measure}"]
            print(f"{part}, {arm}: shuffling changes {measure} by {', '.join(f'{change:.2f}' for change in changes)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
