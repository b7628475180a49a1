"""The scores that a finished run's policies had in validation, by which settings are chosen without the test."""

import csv
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from rlcompose.errors import BadInput
from rlcompose.storage.reading import decoding, versionOf

VALIDATION = "validation."
"""Begins the names of these columns in `results.csv`."""
VALIDATED_AT = "validationEpisode"


@lru_cache(maxsize=2**14)
def _scoresAt(
    path: Path, columns: tuple[str, ...], clock: str, when: int | None, *version: int
) -> dict[str, float | None]:
    """Read each version of a file once, since a sweep looks at all its runs again and again."""
    with suppress(OSError, BadInput, ValueError, KeyError, csv.Error), path.open("rb") as raw:
        with decoding(raw, path) as text:
            header, *rows = [[cell.strip().removeprefix("'") for cell in row] for row in csv.reader(text)]
        for cells in (dict(zip(header, row, strict=True)) for row in reversed(rows) if row):
            if (when is None or when == float(cells[clock])) and any(map(cells.get, columns)):
                means = {name: float(cells[name]) if cells[name] else None for name in columns if name in cells}
                episode = int(float(cells["episode"]))
                return {VALIDATED_AT: episode} | {VALIDATION + name: mean for name, mean in means.items()}
    return {}


def readValidation(run: Path, summary: Mapping[str, Any]) -> dict[str, float | None]:
    """Give the validation of the episode whose policies were kept, or else the last; nothing if none was logged."""
    columns = tuple(f"{matchup}.{name}" for matchup, means in summary["evaluation"].items() for name in means)
    path = (run / "metrics.csv").absolute()
    best = ("steps", summary["bestSteps"]) if "bestSteps" in summary else ("episode", summary.get("bestEpisode"))
    return _scoresAt(path, columns, *best, *versionOf(path))
