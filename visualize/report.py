"""Write a study's report: one web page with its statistics, curves, cross-play and animations."""

import sys
from collections.abc import Sequence
from pathlib import Path

from rlcompose.errors import BadInput
from rlcompose.process.console import Parser, reportErrors
from rlcompose.storage.files import PathLike, writeText
from rlcompose.study.results import loadResults, readStudy

__all__ = ["main", "writeReport"]

MAX_MEASURES = 12


def writeReport(studyFolder: PathLike, out: PathLike | None = None, measures: Sequence[str] = ()) -> Path:
    """Write the page, and its figures in a folder beside it; give the page's path."""
    folder, path = Path(studyFolder), Path(out or Path(studyFolder, "report.html"))
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise BadInput(f"a report is a file whose name ends in .html, and {path} is not")
    if len(set(measures)) > MAX_MEASURES:
        raise BadInput(f"a report takes up to {MAX_MEASURES} measures, not {len(set(measures))}")
    study, rows = readStudy(folder), loadResults(folder).to_dict("records")
    from rlcompose.visualize.plots.comparison import chooseMeasures, groupRuns  # late, to keep --help quick

    finished, unfinished = ([row for row in rows if (row["status"] == "done") == wanted] for wanted in (True, False))
    measures = chooseMeasures(finished, study["factors"], measures)[:MAX_MEASURES]
    from rlcompose.visualize.pages.page import Page

    groups, figureFolder = groupRuns(study, finished, measures), path.with_name(f"{path.stem}-figures")
    writeText(path, Page(folder, figureFolder, study["script"], groups, measures, unfinished).html())
    return path


def main(argv: Sequence[str] | None = None) -> int:
    """Run the script and give its exit status."""
    parser = Parser(__doc__)
    add = parser.add_argument
    add("study", metavar="STUDYFOLDER", help="the folder that a sweep wrote")
    add("--out", metavar="FILE", help="the page (default: report.html in that folder); figures go in NAME-figures/")
    meaning = "columns of results.csv (default: the pool's, else two scripted matchups', else those of self-play)"
    add("--measure", metavar="COLUMN", nargs="+", action="extend", default=[], help=meaning)
    options = parser.parse_args(argv)
    return reportErrors(lambda: print(f"Wrote {writeReport(options.study, options.out, options.measure)}"))


if __name__ == "__main__":
    sys.exit(main())
