"""Read a run's metrics.csv."""

import csv
import io
import json
import math
from pathlib import Path

import numpy as np

from rlcompose.contracts import Array
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.files import PathLike

__all__ = ["readMetrics"]

CLOCKS = ("episode", "steps", "seconds")


def _readRows(path: Path) -> list[tuple[int, list[str]]]:
    try:
        data = path.read_bytes()
        table = csv.reader(io.StringIO(data.decode(json.detect_encoding(data)), newline=""), skipinitialspace=True)
        return [(table.line_num, [cell.strip() for cell in row]) for row in table if "".join(row).strip()]
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise DamagedFile(f"{path} is not a table in UTF-8: {error}") from error


def readMetrics(run: PathLike) -> dict[str, Array]:
    """Give the columns of a metrics.csv, named by itself or by its run folder. Blank cells are NaN."""
    path = Path(run, "metrics.csv") if Path(run).is_dir() else Path(run)
    rows = _readRows(path)
    if not rows or "episode" not in rows[0][1]:
        raise DamagedFile(f"{path} must start with a header of names between commas, one of which is episode")
    header = rows.pop(0)[1]
    columns: dict[str, list[float]] = {name: [] for name in header if name}
    if len(columns) != sum(map(bool, header)):
        raise DamagedFile(f"{path} has two columns of the same name")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise DamagedFile(f"{path}, line {line}: more cells than the header has names")
        row = dict(zip(header, cells, strict=False))
        for name, column in columns.items():
            try:
                column.append(float(row.get(name) or math.nan))
            except ValueError:
                raise DamagedFile(f"{path}, line {line}: {name} is {row[name][:40]!r}, not a number") from None
    return {name: np.array(column) for name, column in columns.items()}
