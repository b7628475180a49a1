"""Users' text in tables, spreadsheets and file names, where it must stay text."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def asCsv(rows: Iterable[Iterable[Any]]) -> str:
    """Write rows as CSV. Text that a spreadsheet would take for a formula, or for an escape, gets a leading '."""

    def cell(value: Any) -> Any:
        isRisky = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n'"))
        return f"'{value}" if isRisky else value

    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in rows)
    return text.getvalue()


def alignColumns(rows: Sequence[Sequence[str]]) -> str:
    """Lay rows out for a terminal: the first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)


def nameAfter(settings: Mapping[str, Any]) -> str:
    """Spell settings as part of a file name. A hash stands in for what a file name cannot hold."""

    def spell(value: Any) -> str:
        if isinstance(value, list) and value and all(re.fullmatch(r"\w+", str(part)) for part in value):
            return "-".join(map(spell, value))
        return value if isinstance(value, str) else json.dumps(value, sort_keys=True).removesuffix(".0")

    name = "_".join(f"{key}={spell(value)}" for key, value in settings.items())
    safe = re.sub(r"[^A-Za-z0-9_=.+-]+", "-", name)[:120].rstrip(".")
    return name if safe == name else f"{safe}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"
