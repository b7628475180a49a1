"""Tell a drive test whose columns are cells from one whose rows name their cells, and find the columns that do."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from rlcompose.environment.radio.driveColumns import CARRIERS, CELL, SIGNALS, findColumn, ofOneSignal, signalColumns
from rlcompose.errors import BadInput

if TYPE_CHECKING:
    import pandas as pd

_LEVEL = r"(ss|nr|lte)?(rsrp|si?nr|cinr)(dbm?)?|value|level|signal"
_NEIGHBOUR = r".*(neighbo|nbr|ncell).*|n\d+(rsrp|si?nr).*|(rsrp|si?nr)n\d+.*"

# Words that say what a column holds. What they leave of its name, such as the N1 of "N1 RSRP", says whose it is.
_ID_WORDS = ("pci|phys(ical)?", "eci|nci|cell|station")
_LEVEL_WORDS = "(ss)?(rsrp|si?nr|cinr)|value|level|signal"
_CARRIER_WORDS = ("(dl)?(e|u|nr)?arfcn(dl)?", "carrier|freq(uency)?|channel", "band")
_WORDS = "|".join([*_ID_WORDS, _LEVEL_WORDS, *_CARRIER_WORDS, "serving|identity|id|name|dbm?|mhz|lte"])


class Slot(NamedTuple):
    """The columns that together give one measurement in each row."""

    cell: str
    level: str
    carrier: str | None


def _owner(name: str) -> str:
    return re.sub(_WORDS, "", re.sub(r"[\W_]", "", name.lower()))


def _byOwner(names: Sequence[str], patterns: Sequence[str]) -> dict[str, str]:
    """Give each owner's column, preferring the earlier patterns."""
    found = [name for pattern in patterns for name in names if re.search(pattern, name.lower())]
    return {_owner(name): name for name in reversed(found)}


def _pairedSlots(table: pd.DataFrame, signal: str | None) -> tuple[list[Slot], str | None]:
    """Find two or more pairs such as "Serving PCI, Serving RSRP" and "N1 PCI, N1 RSRP"."""
    levels = [name for name in table if re.search(_LEVEL_WORDS, name.lower())]
    carriers = _byOwner(list(table), _CARRIER_WORDS)
    others = [name for name in table if name not in levels and not re.search("|".join(_CARRIER_WORDS), name.lower())]
    cells = _byOwner(others, _ID_WORDS)
    byKind = [[name for name in levels if re.search(mark, name.lower())] for mark in SIGNALS.values()]
    groups = [names for names in [*filter(None, byKind)] or [levels] if len(cells.keys() & map(_owner, names)) > 1]
    if not groups:
        return [], signal
    levels, signal = ofOneSignal(table, list(dict.fromkeys(name for names in groups for name in names)), signal)
    owners = [_owner(name) for name in levels]
    for name, owner in zip(levels, owners, strict=True):
        if owner not in cells or owners.count(owner) > 1:
            remedy = "name pairs alike, as in N1 PCI and N1 RSRP, or remove the column"
            raise BadInput(f"{table.attrs['path']} has no column of cells for {name!r} alone; {remedy}")
    pairs = zip(levels, owners, strict=True)
    return [Slot(cells[owner], name, carriers.get(owner, carriers.get(""))) for name, owner in pairs], signal


def _longSlot(table: pd.DataFrame, times: pd.Series, cell: str, columns: list[str]) -> Slot | None:
    """Find the level beside a column of cells; None if that only tells which of a wide table's cells serves."""
    path, plain = table.attrs["path"], [name for name in columns if findColumn([name], _LEVEL)]
    if not columns:
        raise BadInput(f"{path} has a column of cells, {cell}, and none of RSRP or SNR")
    if len(columns) > 1 and _servesOnly(table[cell], times, columns):
        return None
    if len(levels := plain or columns) > 1:
        raise BadInput(
            f"{path} has a column of cells, {cell}, and several that may hold their level: {', '.join(levels)[:200]}. "
            "Keep one, or name it just RSRP or SNR; if each column is a cell, name them with cells=..."
        )
    return Slot(cell, levels[0], next(filter(None, (findColumn(table, mark) for mark in CARRIERS)), None))


def _servesOnly(cells: pd.Series, times: pd.Series, columns: list[str]) -> bool:
    """Tell whether a column holds one cell at nearly every time, and mostly cells that other columns are named for."""
    names = cells[cells != ""].drop_duplicates()
    isNamed = [any(re.search(rf"(?<!\d){re.escape(name)}(?!\d)", column) for column in columns) for name in names[:100]]
    return 2 * sum(isNamed) >= len(isNamed) and (cells.groupby(times).nunique() > 1).mean() < 0.1


def findLayout(
    table: pd.DataFrame, times: pd.Series, cells: Sequence[str], signal: str | None
) -> tuple[list[Slot], list[str], str | None]:
    """Give the slots (none if the table is wide), the columns of levels, and their kind if it is known."""
    if cells and set(cells) <= set(table):
        return [], *signalColumns(table, signal, cells)
    slots, kind = _pairedSlots(table, signal)
    if slots:
        return slots, [slot.level for slot in slots], kind
    columns, signal = signalColumns(table, signal, ())
    if (cell := findColumn(table, CELL)) and (slot := _longSlot(table, times, cell, columns)):
        return [slot], [slot.level], signal
    if not cells and (neighbour := findColumn(columns, _NEIGHBOUR)):
        raise BadInput(
            f"in {table.attrs['path']}, {neighbour!r} may be another cell in each row; give each level a column of "
            "cells, as in N1 PCI and N1 RSRP, or if each column is one cell, name them with cells=..."
        )
    return [], columns, signal
