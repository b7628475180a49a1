"""Write a study's report: one web page with its findings, statistics, curves, cross-play and animations."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rlcompose.errors import BadInput
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.storage.files import PathLike
from rlcompose.storage.outputs import checkOutputs, checkWritable, refuseOwned
from rlcompose.study.folder import isStudy, readStudy
from rlcompose.study.parts import readParts
from rlcompose.study.results import deriving, loadResults
from rlcompose.visualize.templates import writePage

if TYPE_CHECKING:
    from rlcompose.visualize.pages.findings import Finding

__all__ = ["main", "writeReport"]


def _report(folder: Path, path: Path, measures: Sequence[str], trustedEnv: str | None) -> list["Finding"]:
    from rlcompose.visualize.pages.page import MAX_MEASURES, TASKS, Page  # late, to keep --help quick
    from rlcompose.visualize.pages.shelf import Shelf
    from rlcompose.visualize.plots.comparison import MAX_SHOWN
    from rlcompose.visualize.plots.numbers import spell

    if len(set(measures)) > MAX_MEASURES:
        raise BadInput(f"a report takes up to {MAX_MEASURES} metrics, not {len(set(measures))}")
    shelf = Shelf(path.with_name(f"{path.stem}-figures"))
    checkOutputs(path, inputs=[folder])
    refuseOwned(shelf.folder)
    checkWritable(shelf.folder)
    with deriving(folder, [path, shelf.folder]):
        study, rows = readStudy(folder), loadResults(folder).to_dict("records")
        page = Page(folder, study, rows, shelf, measures or study.get("measures", ()), trustedEnv)
        if page.lacking:
            say(f"warning: no run has {', '.join(page.lacking)} yet, so the report goes without")
        writePage(
            "pages/report.html",
            path,
            page=page,
            title=folder.resolve().name,
            spell=spell,
            mostShown=MAX_SHOWN,
            tasks=TASKS,
        )
        shelf.clearOlder()
        return page.findings


def _write(folder: Path, path: Path, measures: Sequence[str], env: str | None) -> list["Finding"]:
    """A study in parts gets a report in each part's folder, and a page with the findings of all."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise BadInput(f"a report is a file whose name ends in .html, and {path} is not")
    if not (parts := readParts(folder)):
        return _report(folder, path, measures, env)
    if measures or path.parent.resolve() != folder.resolve():
        raise BadInput(
            f"{folder} is a study in parts; for --measure or --out name one, such as {folder / next(iter(parts))}"
        )
    begun = {part: title for part, title in parts.items() if isStudy(folder / part)}
    checkOutputs(path, inputs=[folder])
    findings = {part: _report(folder / part, folder / part / "report.html", (), env) for part in begun}
    writePage("pages/parts.html", path, title=folder.resolve().name, parts=begun, findings=findings)
    return [own._replace(metric=f"{begun[part]}: {own.metric}") for part in begun for own in findings[part]]


def writeReport(
    studyFolder: PathLike, out: PathLike | None = None, measures: Sequence[str] = (), trustedEnv: str | None = None
) -> Path:
    """Write the page, and its figures in a folder beside it; give the page's path."""
    _write(Path(studyFolder), path := Path(out or Path(studyFolder, "report.html")), measures, trustedEnv)
    return path


def main(argv: Sequence[str] | None = None) -> int:
    """Run the script and give its exit status."""
    parser = Parser(__doc__)
    add = parser.add_argument
    add("study", metavar="STUDYFOLDER", help="the folder that a sweep wrote")
    add("--out", metavar="FILE", help="the page (default: report.html in that folder); figures go in NAME-figures/")
    meaning = "the metrics to report, as columns of results.csv (default: the study's measures, or else the main ones)"
    add("--measure", metavar="COLUMN", nargs="+", action="extend", default=[], help=meaning)
    add("--env", metavar="NAME", help="for animations: the study's env again, if it comes from a module of your own")
    options = parser.parse_args(argv)

    def work() -> None:
        path = Path(options.out or Path(options.study, "report.html"))
        print(*_write(Path(options.study), path, options.measure, options.env), f"Wrote {path}", sep="\n")

    return reportErrors(work)


if __name__ == "__main__":
    sys.exit(main())
