"""A run's `metrics.csv`. The rows are part of the checkpoint, so that resuming neither loses nor doubles one."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from rlcompose.loop.summaries import Scores
from rlcompose.process.console import say
from rlcompose.storage.files import FileInUse, briefly, writeText, writing
from rlcompose.storage.logs import Writer, dropEvents
from rlcompose.storage.tables import asCsv

MetricsRow: TypeAlias = dict[str, float | None]


def _cell(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else value if isinstance(value, int) else float(f"{value:.6g}")


class Metrics:
    """Averages the scores of training episodes, and writes them a row at a time, with `board` for TensorBoard too.

    `clock` is the column that TensorBoard draws against.
    """

    def __init__(self, path: Path, board: Path | None = None, clock: str = "episode") -> None:
        self._clock = clock
        self.path, self._board, self.writer = path, board, Writer()
        self._validation: dict[str, Any] = {}
        self._rows: list[MetricsRow] = []
        self._columns: list[str] = []
        self._isBehind = False
        self._totals: dict[str, list[float]] = {}

    def count(self, scores: Scores) -> None:
        """Count a batch of episodes toward the next row."""
        for name, values in scores.items():
            (total, number), defined = self._totals.get(name, (0.0, 0)), values[~np.isnan(values)]
            self._totals[name] = [sum(defined.tolist(), total), number + len(defined)]

    def takeMeans(self) -> MetricsRow:
        """Give the means of what was counted, and start again."""
        totals, self._totals = self._totals, {}
        return {name: total / number if number else None for name, (total, number) in totals.items()}

    def validatedSince(self, numEpisodes: int) -> int | None:
        """Give the episode from which all rows were validated on so many episodes, or None if the last was not."""
        return self._validation["since"] if self._validation.get("numEpisodes") == numEpisodes else None

    def rowAt(self, totals: Mapping[str, float | None]) -> MetricsRow:
        """Give the last row if it was written at this episode and step, and else an empty one."""
        last = self._rows[-1] if self._rows else {}
        return last if all(last.get(name) == totals.get(name) for name in ("episode", "steps")) else {}

    def write(self, row: MetricsRow, numValidated: int | None = None) -> None:
        """Add a row, with the number of episodes that its skill rests on. A column that it lacks stays blank."""
        if numValidated and self.validatedSince(numValidated) is None:
            isFirst = not self._validation and not any(name in self._columns for name in row if "." in name)
            self._validation = {"numEpisodes": numValidated, "since": 0 if isFirst else row["episode"]}
        joins = bool(self.rowAt(row))  # as the closing validation may
        self._rows.append(self._rows.pop() | row if joins else row)
        self._log([row])
        try:
            if self._isBehind or joins or not row.keys() <= set(self._columns):
                with briefly():
                    self._rewrite()
                return
            with writing(self.path), self.path.open("a", encoding="utf-8", newline="") as file:
                file.write(asCsv([[_cell(row.get(column)) for column in self._columns]]))
        except FileInUse:
            if not self._isBehind:
                say(f"warning: {self.path} is open in another program; its rows will follow once that closes it")
            self._isBehind = True

    def catchUp(self) -> None:
        """Write any rows that are owed to a file that was in use, or fail if it still is."""
        if self._isBehind:
            self._rewrite()

    def _log(self, rows: Sequence[MetricsRow]) -> None:
        if self._board and not self.writer.isOpen:
            dropEvents(self._board, "episode")  # a killed process has logged rows that the checkpoint lacks
            self.writer.open(self._board)
            rows = self._rows
        for row in rows:
            for name, value in row.items():
                if value is not None:
                    self.writer.addScalar(name, value, int(row.get(self._clock) or 0))

    def _rewrite(self) -> None:
        self._columns = list(dict.fromkeys(column for row in self._rows for column in row))
        cells = [[_cell(row.get(column)) for column in self._columns] for row in self._rows]
        writeText(self.path, asCsv([self._columns, *cells]) if cells else "")
        self._isBehind = False

    def getState(self) -> dict[str, Any]:
        return {"rows": list(self._rows), "totals": dict(self._totals), "validation": dict(self._validation)}

    def setState(self, state: Mapping[str, Any]) -> None:
        self._rows, self._totals = list(state["rows"]), dict(state["totals"])
        self._validation = dict(state.get("validation", {}))
        self._rewrite()
        self._log([])
