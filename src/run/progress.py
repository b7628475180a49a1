"""Telling the user how a run is going: a bar on a terminal, sparse lines in a log."""

import sys
import time
from collections.abc import Mapping

from tqdm import tqdm

from rlcompose.loop.budget import Budget
from rlcompose.process.console import say

SECONDS_BETWEEN_LINES = 20


class Progress:
    """Shows the episodes or steps done, time left, and the latest of some figures."""

    def __init__(self, done: int, budget: Budget) -> None:
        total, self._unit = budget.amount, budget.unit.removesuffix("s")
        self._first, self._total, self._figures = done, total, dict[str, float]()
        self._began = self._lastLine = time.monotonic()
        layout = "{percentage:3.0f}% {bar:10} {n:,}/{total:,}, {remaining} left{postfix}"
        self._bar = tqdm(initial=done, total=total, disable=not sys.stderr.isatty(), bar_format=layout, smoothing=0.05)

    def show(self, done: int, figures: Mapping[str, float | None]) -> None:
        self._figures |= {name: value for name, value in figures.items() if value is not None}
        text = ", ".join(f"{name} {value:.{3 if abs(value) < 2 else 1}f}" for name, value in self._figures.items())
        now, done = time.monotonic(), min(done, self._total)
        if not self._bar.disable:
            self._bar.set_postfix_str(text, refresh=False)
            self._bar.update(done - self._bar.n)
        elif now - self._lastLine >= SECONDS_BETWEEN_LINES or done == self._total:
            left = tqdm.format_interval((now - self._began) * (self._total - done) / (done - self._first))
            say(f"{self._unit} {done:,}/{self._total:,}, {left} left" + (text and f": {text}"))
            self._lastLine = now

    def close(self) -> None:
        self._bar.close()
