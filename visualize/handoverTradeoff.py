"""Plot throughput against handover rate as beta varies, for trainHandover's runs and their baselines."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rlcompose.contracts import Array
from rlcompose.errors import BadInput
from rlcompose.process.console import Parser, reportErrors
from rlcompose.run.stored import readCondition
from rlcompose.storage.files import PathLike, readJson
from rlcompose.storage.outputs import checkOutputs

__all__ = ["main"]

LINES = {
    "learned": ("learned", "#286cd0", "o-"),
    "tunedA3": ("tuned A3", "#ec8c10", "s--"),
    "expectedBound": ("bound on expected rates", "#24a054", "^:"),
}
MAY_DIFFER = {"beta", "seed", "logEvery", "evaluateEvery", "saveEvery", "pictures", "threads", "checkpointSeconds"}
MAY_DIFFER |= {"logSteps", "evaluateSteps", "saveSteps"}
MAY_DIFFER |= {"saveAllmodels", "keepReplay", "tensorboard"}


def _readRuns(folders: Sequence[PathLike]) -> dict[str, dict[float, Array]]:
    """Give matchup → beta → (runs, [handover rate, throughput]). A study's folder stands for its finished runs."""
    runs = [
        run
        for folder in map(Path, folders)
        for run in sorted(path.parent for path in folder.glob("runs/*/summary.json")) or [folder]
    ]
    points: dict[str, dict[float, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        settings, first = (readCondition(each)["settings"] for each in (run, runs[0]))
        evaluation = readJson(run / "summary.json", "summary")["evaluation"]
        try:
            for name in [name for name in LINES if name in evaluation or name == "learned"]:
                point = [float(evaluation[name][measure]) for measure in ("handoverRate", "throughput")]
                points[name][float(settings["beta"])].append(point)
        except (KeyError, TypeError, ValueError):
            raise BadInput(f"{run} is not a run of trainHandover") from None
        if others := [key for key in first if key not in MAY_DIFFER and settings.get(key) != first[key]]:
            raise BadInput(f"{run} and {runs[0]} differ in {', '.join(others)}, and not only in beta and seed")
    return {name: {beta: np.array(own[beta]) for beta in sorted(own)} for name, own in points.items()}


def plotTradeoff(folders: Sequence[PathLike], path: PathLike) -> None:
    """Write the figure as .png, .pdf or .svg. Lines join the means over seeds, and pale dots are single runs."""
    points = _readRuns(folders)
    from rlcompose.visualize.plots.figures import drawing

    with drawing(path, 7.5, 5) as figure:
        axes = figure.subplots()
        for name, byBeta in points.items():
            (label, colour, style), means = LINES[name], np.array([runs.mean(axis=0) for runs in byBeta.values()])
            axes.plot(*means.T, style, color=colour, label=label, zorder=3 if name == "learned" else 2)
            axes.plot(*np.concatenate(list(byBeta.values())).T, ".", color=colour, alpha=0.35)
            for beta, mean in zip(byBeta, means, strict=True):
                offset = (5, -14) if name == "learned" else (-4, 7)
                side = "left" if name == "learned" else "right"
                axes.annotate(f"β {beta:g}", mean, offset, textcoords="offset points", color=colour, size=9, ha=side)
        axes.set(
            xlabel="handovers a step",
            ylabel="throughput (bit/s/Hz)",
            title="What handovers buy, as their price β varies",
        )
        axes.margins(0.08)
        axes.set_xlim(left=0)
        axes.legend(loc="lower right")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the script and give its exit status."""
    parser = Parser(__doc__)
    parser.add_argument("runs", metavar="RUN", nargs="+", help="run folders, or the folder of a study over beta")
    parser.add_argument("--out", metavar="FILE", default="tradeoff.png", help=".png, .pdf or .svg (%(default)s)")
    options = parser.parse_intermixed_args(argv)

    def work() -> None:
        checkOutputs(options.out, inputs=options.runs)
        plotTradeoff(options.runs, options.out)
        print(f"Wrote {options.out}")

    return reportErrors(work)


if __name__ == "__main__":
    sys.exit(main())
