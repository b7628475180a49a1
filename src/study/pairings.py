"""Cross-play between conditions: each one's runs against each other's, with an interval over seeds."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rlcompose.contracts import Array
from rlcompose.loop.summaries import meanOf
from rlcompose.study import statistics
from rlcompose.study.crossTable import PACK, CrossTable
from rlcompose.study.statistics import Estimate


class Pairings(NamedTuple):
    """`table` holds the means, and `estimates` has, for each measure, a row of estimates for each of its rows."""

    table: CrossTable
    estimates: Mapping[str, Sequence[Sequence[Estimate]]]


def withSeeds(name: str, numPresent: int, numPlanned: int) -> str:
    """Add to a condition's name how many of its seeds a figure rests on, unless it rests on all."""
    return name + f" ({numPresent} of {numPlanned} seeds)" * (numPresent < numPlanned)


def pseudoValues(values: Array, rowSeeds: Array, columnSeeds: Array) -> Array:
    """Give the jackknife's pseudo-value of a block's mean for each seed, which is left out of rows and columns alike.

    They stand for one independent score a seed. They are NaN where leaving out a seed leaves nothing.
    """
    rows, columns = np.nonzero(~np.isnan(values))
    values, rowSeeds, columnSeeds = values[rows, columns], rowSeeds[rows], columnSeeds[columns]
    rests = [values[(rowSeeds != seed) & (columnSeeds != seed)] for seed in {*rowSeeds, *columnSeeds} - {None}]
    if not (rests and all(map(len, rests)) and np.isfinite(values).all()):
        return np.full(len(rests), np.nan)
    means = np.array([rest.mean() for rest in rests])
    return values.mean() + (len(means) - 1) * (means.mean() - means)


def _overSeeds(values: Array, rowSeeds: Array, columnSeeds: Array, isRate: bool) -> Estimate:
    """Average a block, with the jackknife's interval."""
    shares = pseudoValues(values, rowSeeds, columnSeeds)
    if not (estimate := statistics.mean(shares)).numSeeds:
        return Estimate(np.nan if (mean := meanOf(values)) is None else mean, None, len(shares))
    if isRate and estimate.interval:
        return estimate._replace(interval=(max(estimate.interval[0], 0), min(estimate.interval[1], 1)))
    return estimate


def pairConditions(table: CrossTable, runs: Mapping[str, tuple[str, int]], rates: Collection[str] = ()) -> Pairings:
    """Gather a table by the (condition, seed) of its runs. Sides that trained together count only if no others met.

    A condition's name says if some of its `runs` did not play. The intervals of `rates` stay within 0 and 1.
    """
    played = {side.partition(PACK)[0] for side in (*table.rowSides, *table.columnSides)}
    planned = Counter(condition for condition, _ in runs.values())
    present = Counter(condition for run, (condition, _) in runs.items() if run in played)

    def gather(sides: Sequence[str]) -> tuple[dict[str, list[int]], Array]:
        places, seeds = dict[str, list[int]](), []
        for place, side in enumerate(sides):
            run, _, pack = side.partition(PACK)
            condition, seed = runs.get(run, (side, None))
            name = PACK.join(filter(None, [condition or "all runs", pack * (run in runs)]))
            places.setdefault(withSeeds(name, present[condition], planned[condition]), []).append(place)
            seeds.append(seed)
        return places, np.array(seeds, object)

    (rows, rowSeeds), (columns, columnSeeds) = gather(table.rowSides), gather(table.columnSides)
    areStrangers = table.areStrangers

    def estimate(name: str, down: list[int], across: list[int]) -> Estimate:
        block, counts = table.measures[name][np.ix_(down, across)], areStrangers[np.ix_(down, across)]
        counted = np.where(counts | ~counts.any(), block, np.nan)
        return _overSeeds(counted, rowSeeds[down], columnSeeds[across], name in rates)

    estimates = {
        name: [[estimate(name, down, across) for across in columns.values()] for down in rows.values()]
        for name in table.measures
    }
    means = {name: np.array([[cell.value for cell in row] for row in own]) for name, own in estimates.items()}
    return Pairings(CrossTable(table.teams, list(rows), list(columns), means), estimates)
