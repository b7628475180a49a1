"""Plot how runs learned: skill beside the baselines, then returns by team, then losses."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlcompose.errors import BadInput
from rlcompose.process.console import Parser, reportErrors
from rlcompose.storage.files import PathLike
from rlcompose.storage.outputs import checkOutputs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["main", "plotLearning"]

MAX_RUNS = 200


def _nameRuns(folders: Sequence[PathLike]) -> dict[str, Path]:
    """Name each run by as much of its path's end as tells them all apart."""
    paths = list(dict.fromkeys(Path(os.path.abspath(folder)) for folder in folders))  # noqa: PTH100
    parts = [path.parent.parts if path.name == "metrics.csv" else path.parts for path in paths]
    depths = range(1, max(map(len, parts)) + 1)
    depth = next((depth for depth in depths if len({each[-depth:] for each in parts}) == len(set(parts))), 1)
    return {"/".join(each[-depth:]): path for each, path in zip(parts, paths, strict=True)}


def plotLearning(
    folders: Sequence[PathLike] | PathLike,
    path: PathLike | None = None,
    *,
    summary: Mapping[str, Any] | None = None,
    by: str | None = None,
) -> "Figure":
    """Draw runs' learning curves, and write any .png, .pdf or .svg; `summary` stands for a lone run's summary.json.

    The curves go `by` episodes, steps or seconds; by default by steps if any run has `maxSteps`, and else by episodes.

    Up to 200 runs are overlaid. A panel is left out if its numbers agree within 0.01%, or if it is an earlier one in
    other units; a line at the foot names each, and counts any beyond 32 panels. The two large panels have a dashed line
    for each of the ten nearest baselines, measured on validation's own episodes. A far one gets only an arrow. A run
    from release 0.1.0 has its final evaluation as marks in the margin.
    """
    from rlcompose.visualize.plots.curves import drawCurves  # late, to keep --help quick
    from rlcompose.visualize.plots.figures import formatOf, saveFigure
    from rlcompose.visualize.plots.metrics import CLOCKS, readLegend, readMetrics, readUnit, readYardsticks

    folders = [folders] if isinstance(folders, str | os.PathLike) else folders
    if path is not None:
        formatOf(path)
    if not 1 <= len(folders) <= MAX_RUNS:
        raise BadInput(f"a plot takes 1 to {MAX_RUNS} runs, not {len(folders)}")
    if summary is not None and len(folders) > 1:
        raise BadInput(f"a summary stands for one run, not for {len(folders)}")
    named = _nameRuns(folders)
    runs = {name: readMetrics(folder) for name, folder in named.items()}
    levels, starts = zip(*(readYardsticks(folder, summary) for folder in named.values()), strict=True)
    shared = {column: level for column, level in levels[0].items() if all(own.get(column) == level for own in levels)}
    by = by or ("steps" if "steps" in map(readUnit, named.values()) else "episodes")
    if by not in CLOCKS:
        raise BadInput(f"curves go by one of {', '.join(CLOCKS)}, not by {by!r}")
    figure = drawCurves(runs, shared, None if None in starts else max(starts), by, readLegend(folders[0], summary))
    if path is not None:
        saveFigure(figure, path, dpi=130)
    return figure


def main(argv: Sequence[str] | None = None) -> int:
    """Run the script and give its exit status."""
    parser = Parser(__doc__)
    parser.add_argument("runs", metavar="RUN", nargs="+", help="run folders; several are overlaid")
    parser.add_argument("--out", metavar="FILE", default="learningCurve.png", help=".png, .pdf or .svg (%(default)s)")
    meaning = "episodes, steps or seconds (default: steps if a run has maxSteps, and else episodes)"
    parser.add_argument("--by", metavar="UNIT", help=meaning)
    options = parser.parse_intermixed_args(argv)

    def work() -> None:
        checkOutputs(options.out, inputs=options.runs)
        plotLearning(options.runs, options.out, by=options.by)
        print(f"Wrote {options.out}")

    return reportErrors(work)


if __name__ == "__main__":
    sys.exit(main())
