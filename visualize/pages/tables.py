"""A report's tables, as HTML. All text that comes from a study is escaped."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from rlcompose.study import statistics
from rlcompose.study.statistics import Estimate
from rlcompose.visualize.plots.comparison import Group

LONG_TABLE = 20


def _table(header: Sequence[str], rows: Iterable[Iterable[str]], caption: str = "") -> str:
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    lines = [f"<tr>{''.join(cells)}</tr>\n" for cells in rows]
    table = f"<table><thead><tr>{head}</tr></thead><tbody>\n{''.join(lines)}</tbody></table>"
    title = f"<h3>{escape(caption)}</h3>" if caption else ""
    if len(lines) <= LONG_TABLE:
        return f'{title}<div class="scroll">{table}</div>'
    return f'{title}<div class="scroll long">{table}</div><small>{len(lines):,} rows; the table scrolls.</small>'


def _text(value: Any) -> str:
    return f"<td>{escape(str(value))}</td>"


def _decimals(values: Iterable[float]) -> int:
    """Choose the decimals that give the largest value three figures."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    return max(0, 2 - math.floor(math.log10(largest))) if largest else 0


def _number(value: float, decimals: int) -> str:
    return f"{value:,.{decimals}f}" if math.isfinite(value) else "–"


def _estimate(estimate: Estimate, decimals: int) -> str:
    ends = ", ".join(_number(end, decimals) for end in estimate.interval or ())
    spread = f"[{ends}]" if ends else "one seed: no interval" if estimate.numSeeds else ""
    return f"<b>{_number(estimate.value, decimals)}</b> <small>{spread}</small>"


def conditionTable(groups: Sequence[Group], measure: str) -> str:
    """List each condition's mean and interquartile mean, with their intervals, and every seed's score."""
    caption, decimals = measure, _decimals(value for group in groups for value in group.values(measure))

    def row(group: Group) -> list[str]:
        values, mean = group.values(measure), group.means[measure]
        middle = statistics.interquartileMean(values) if mean.numSeeds >= 4 else mean  # nothing is trimmed from three
        seeds = " ".join(
            f"<span><small>{escape(str(run['seed']))}:</small> {_number(value, decimals)}</span>"
            for run, value in zip(group.runs, values, strict=True)
        )
        estimates = [f'<td class="number">{_estimate(estimate, decimals)}</td>' for estimate in (mean, middle)]
        return [*map(_text, [*group.levels.values(), mean.numSeeds]), *estimates, f'<td class="seeds">{seeds}</td>']

    if len(groups) > LONG_TABLE:
        groups = sorted(groups, key=lambda group: (not group.means[measure].numSeeds, -group.means[measure].value))
        caption += ", highest mean first"
    header = [*groups[0].levels, "Seeds", "Mean [95%]", "IQM [95%]", "Each seed"]
    return _table(header, map(row, groups), caption)


def pairTable(groups: Sequence[Group], measure: str) -> str:
    """Give, for each two conditions, the probability that a run of the row's scores higher than one of the column's."""
    cells = {(at, at): "<td></td>" for at in range(len(groups))}
    for first, second in itertools.combinations(range(len(groups)), 2):
        ahead = statistics.probabilityOfBeating(groups[first].values(measure), groups[second].values(measure))
        interval = ahead.interval and (1 - ahead.interval[1], 1 - ahead.interval[0])
        behind = Estimate(1 - ahead.value, interval, ahead.numSeeds)
        counts = [groups[at].means[measure].numSeeds for at in (first, second)]
        for place, chance in (((first, second), ahead), ((second, first), behind)):
            text = _estimate(chance, 2)
            if chance.interval and chance.value in (0, 1):
                text += f" <small>† {100 * statistics.chanceOfNoOverlap(*counts):.2g}%</small>"
            shade = "higher" if chance.value > 0.75 else "lower" if chance.value < 0.25 else "even"
            cells[place] = f'<td class="pair {shade}">{text}</td>'
    letters = [chr(ord("A") + at) for at in range(len(groups))]
    rows = (
        [f"<td><b>{letters[row]}</b> {escape(group.label)}</td>", *(cells[row, at] for at in range(len(groups)))]
        for row, group in enumerate(groups)
    )
    return _table(["Condition", *(f"above {letter}" for letter in letters)], rows, measure)


def settingList(settings: Mapping[str, Sequence[str]]) -> str:
    """List each key with its value, or with all its values where the runs differ."""
    items = (
        f"<li><b>{escape(key)}</b> {escape(' or '.join(values))}{' (runs differ)' * (len(values) > 1)}</li>\n"
        for key, values in settings.items()
    )
    return f'<ul class="settings">\n{"".join(items)}</ul>'


def unfinishedTable(rows: Iterable[Mapping[str, Any]]) -> str:
    """Name the runs that failed or have not finished, each with its error."""
    rows = sorted(rows, key=lambda row: row["status"] != "failed")
    cells = ([row["run"], row["status"], row["error"] if isinstance(row["error"], str) else ""] for row in rows)
    return _table(["Run", "Status", "Error"], (map(_text, row) for row in cells))
