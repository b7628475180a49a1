"""The episodes that each arm of the newcomer study needs to come near its founders: `newcomerArms.py STUDY`.

It also draws STUDY/arms.png.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from rlcompose.study.results import loadResults
from rlcompose.visualize.plots.bands import alignCurves, drawBands
from rlcompose.visualize.plots.figures import SERIES_COLOURS, saveFigure
from rlcompose.visualize.plots.metrics import readMetrics

MARGINS = (0, 3, 5)
"""How far below the founders' return per agent still counts. 3 is what five lose by splitting the arrivals of four."""


def drawArms(study: Path, runs: pd.DataFrame, foundersReturn: float) -> None:
    arms = {start: [readMetrics(study / run) for run in arm["run"]] for start, arm in runs.groupby("start")}
    figure = drawBands(arms, columns := ["learned.teamReturn", "learned.arrivals"])
    for axes, column in zip(figure.axes, columns, strict=True):  # with three seeds, their range says more
        for band in [*axes.collections]:
            band.remove()
        for own, colour in zip(arms.values(), SERIES_COLOURS, strict=False):
            episodes, curves = alignCurves(own, column)
            axes.fill_between(episodes, curves.min(axis=0), curves.max(axis=0), color=colour, alpha=0.16, linewidth=0)
    figure.axes[0].axhline(foundersReturn, color="grey", linestyle="--")
    figure.axes[0].set_ylim(foundersReturn - 20, foundersReturn + 2)
    saveFigure(figure, study / "arms.png", dpi=100)


def main(study: Path) -> None:
    runs = loadResults(study).sort_values("seed")
    founders = {
        run.seed: json.loads((study / run.run / "founders" / "summary.json").read_text())["evaluation"]
        for run in runs[runs["start"] == "distilled"].itertuples()
    }
    for name in ("learned", "random", "straight"):
        for measure in founders[runs["seed"].min()][name]:
            print(f"four agents, {name}.{measure}:", *(f"{own[name][measure]:.2f}" for own in founders.values()))

    drawArms(study, runs, float(np.mean([own["learned"]["teamReturn"] for own in founders.values()])))

    def episodesNeeded(folder: str, seed: int, margin: float) -> str:
        metrics = readMetrics(study / folder)
        reached = metrics["episode"][metrics["learned.teamReturn"] >= founders[seed]["learned"]["teamReturn"] - margin]
        return f"{reached.min():,.0f}" if len(reached) else "never"

    measures = ["learned.teamReturn", "learned.newcomersReturn", "learned.arrivals"]
    print("| `start`", *(f"Within {margin}" for margin in MARGINS), *measures, sep=" | ", end=" |\n")
    for start, arm in runs.groupby("start"):
        needed = [
            ", ".join(episodesNeeded(run.run, run.seed, margin) for run in arm.itertuples()) for margin in MARGINS
        ]
        ends = [", ".join(f"{value:.1f}" for value in arm[measure]) for measure in measures]
        print(f"| `{start}`", *needed, *ends, sep=" | ", end=" |\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
