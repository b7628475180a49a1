"""Tell a drive test whose columns are cells from one whose rows name their cells, and find the columns that do."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rlcompose.environment.radio.driveColumns import (
    CARRIERS,
    CELL,
    MAST,
    SIGNALS,
    findColumn,
    ofOneSignal,
    unknownColumns,
)
from rlcompose.environment.userFiles import Column, Table, Warn, doubt
from rlcompose.errors import BadInput

_LEVEL = r"(ss|nr|lte)?(rsrp|si?nr|cinr)(dbm?)?|value|level|signal"
_NEIGHBOUR = r".*(neighbo|nbr|ncell|nrx).*|n\d+(rsrp|si?nr).*|(rsrp|si?nr)n\d+.*"
_REMEDY = "give each neighbour its identity, as in N1 PCI and N1 RSRP, or name columns that are cells with cells=..."

# Words that say what a column holds. What they leave of its name, such as the N1 of "N1 RSRP", says whose it is.
_ID_WORDS = ("pci|phys(ical)?", "eci|nci|cell|station")
_LEVEL_WORDS = "(ss)?(rsrp|si?nr|cinr)|value|level|signal"
_CARRIER_WORDS = ("(dl)?(e|u|nr)?arfcn(dl)?", "carrier|freq(uency)?|channel", "band")
_MAST_WORDS = "[eg]?nodeb?|[eg]nb|site|mast|tower"
_WORDS = "|".join([*_ID_WORDS, _LEVEL_WORDS, *_CARRIER_WORDS, _MAST_WORDS, "serving|identity|id|name|dbm?|mhz|lte|hex"])


class Slot(NamedTuple):
    """The columns that together give one measurement in each row."""

    cell: str
    level: str
    carrier: str | None
    places: Sequence[str]
    """The columns that tell apart cells of one name on one carrier: the mast, the sector, a full identity."""


def _owner(name: str) -> str:
    return re.sub(_WORDS, "", re.sub(r"[\W_]", "", name.lower()))


def _byOwner(names: Sequence[str], patterns: Sequence[str]) -> dict[str, str]:
    """Give each owner's column, preferring the earlier patterns."""
    found = [name for pattern in patterns for name in names if re.search(pattern, name.lower())]
    return {_owner(name): name for name in reversed(found)}


def _pairedSlots(table: Table, signal: str | None) -> tuple[list[Slot], str | None]:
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
    masts = {owner: [name] for owner, name in _byOwner(others, [_MAST_WORDS]).items()}
    pairs, serving = zip(levels, owners, strict=True), carriers.get("")
    return [Slot(cells[own], name, carriers.get(own, serving), masts.get(own, [])) for name, own in pairs], signal


def _areNamedFor(columns: list[str], cells: Column) -> bool:
    """Tell whether most of a column's cells have a column of their own, so that it only says which one serves."""
    names = cells[cells != ""].drop_duplicates()
    isNamed = [any(re.search(rf"(?<!\d){re.escape(name)}(?!\d)", column) for column in columns) for name in names[:100]]
    return len(columns) > 1 and 2 * sum(isNamed) >= len(isNamed)


def findLayout(
    table: Table, times: Column, cells: Sequence[str], signal: str | None, warn: Warn
) -> tuple[list[Slot], list[str], str | None]:
    """Give the slots (none if the table is wide), the columns of levels, and their kind if it is known."""
    if cells and set(cells) <= set(table):
        return [], list(cells), ofOneSignal(table, list(cells), signal)[1]
    slots, kind = _pairedSlots(table, signal)
    if slots:
        return slots, [slot.level for slot in slots], kind
    path, unknown = table.attrs["path"], unknownColumns(table)
    byKind = [[name for name in unknown if re.search(mark, name.lower())] for mark in SIGNALS.values()]
    levels, hasOneLevel = max(byKind, key=len) or unknown, max(map(len, byKind)) == 1
    neighbour, cell = findColumn(levels, _NEIGHBOUR), findColumn(table, CELL)
    if hasOneLevel:
        cell = cell or findColumn(table, "sector(id)?") or findColumn(table, f"serving{CELL}|{MAST}")
    places = [name for name in table if name != cell and findColumn([name], f"{MAST}|sector(id)?|rawcellid|eci|nci")]
    carrier, servesOnly = next(filter(None, (findColumn(table, mark) for mark in CARRIERS)), None), hasOneLevel
    if cell:
        heard = table.groupby([cell, *filter(None, [carrier]), *places]).ngroup()
        isAlone = (heard.groupby(times).nunique() > 1).mean() < 0.1
        # A scanner moves on to another cell with nearly every time, and a phone stays with the one that serves it.
        stays = (heard.groupby(times).first().diff().dropna() == 0).mean() >= 0.5
        cell = None if isAlone and _areNamedFor(levels, table[cell]) else cell
        servesOnly = bool(cell and isAlone and (stays or neighbour or "serving" in cell.lower()))
    if servesOnly:
        doubt(f"{path} logs the serving cell alone, which leaves nothing to choose; {_REMEDY}", warn)
    columns, signal = ofOneSignal(table, unknown, signal)
    if cell:
        if len(levels := [name for name in columns if findColumn([name], _LEVEL)] or columns) != 1:
            remedy = "Keep one, named just RSRP or SNR; if each column is a cell, name them with cells=..."
            found = ", ".join(levels)[:200] or "none"
            raise BadInput(f"{path} has a column of cells, {cell}, and for their level: {found}. {remedy}")
        return [Slot(cell, levels[0], carrier, places)], levels, signal
    if not cells and (neighbour := findColumn(columns, _NEIGHBOUR)):
        doubt(f"in {path}, {neighbour!r} may be another cell in each row; {_REMEDY}", warn)
    return [], columns, signal
