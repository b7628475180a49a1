"""Write a study's report: one web page with its statistics, curves, cross-play and animations."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from rlcompose.errors import BadInput
from rlcompose.process.console import Parser, reportErrors
from rlcompose.storage.files import PathLike, readJson
from rlcompose.storage.outputs import checkOutputs, checkWritable, refuseOwned
from rlcompose.study.folder import isStudy, readStudy
from rlcompose.study.parts import readParts
from rlcompose.study.results import deriving, loadResults
from rlcompose.study.validation import VALIDATION

__all__ = ["main", "writeReport"]

MAX_MEASURES = 12


def _write(folder: Path, path: Path, figureFolder: Path, asked: Sequence[str], trustedEnv: str | None) -> Path:
    """Give the place of the first measure's figure, if it has one."""
    study, rows = readStudy(folder), loadResults(folder).to_dict("records")
    from rlcompose.visualize.plots import comparison, metrics  # late, to keep --help quick

    finished, unfinished = ([row for row in rows if (row["status"] == "done") == wanted] for wanted in (True, False))
    logged: Iterable[str] = ()
    with suppress(BadInput):  # the page names a run without curves
        logged = metrics.readMetrics(folder / finished[0]["run"]) if finished else ()
    chosen = comparison.chooseMeasures(finished, study["factors"], asked or study.get("measures", ()), logged)
    from rlcompose.visualize.pages import page, tables
    from rlcompose.visualize.templates import writePage

    summaries = {row["run"]: readJson(folder / row["run"] / "summary.json", "summary") for row in finished}
    measures, rates = chosen[:MAX_MEASURES], comparison.ratesOf(summaries.values())
    validated, scripted = comparison.chooseValidated(finished, measures), comparison.scriptedIn(summaries.values())
    groups = comparison.groupRuns(study, rows, [*measures, *validated, *(VALIDATION + own for own in validated)], rates)
    writePage(
        "pages/report.html",
        path,
        page=page.Page(folder, figureFolder, groups, measures, rates, study, scripted, validated, trustedEnv),
        tables=tables,
        validation=VALIDATION,
        title=folder.resolve().name,
        script=study["script"],
        summaries=summaries,
        unfinished=unfinished,
        unshown=chosen[MAX_MEASURES:],
        mostShown=comparison.MAX_SHOWN,
        hasPool=any(measure.startswith("pool.") for measure in measures),
        hasLoneSeed=any(mean.numSeeds == 1 for group in groups for mean in map(group.means.__getitem__, measures)),
    )
    return figureFolder / f"{page.nameOf('factors', next(iter(measures), ''))}.png"


def _report(folder: Path, path: Path, measures: Sequence[str], trustedEnv: str | None) -> Path:
    figureFolder = path.with_name(f"{path.stem}-figures")
    checkOutputs(path, inputs=[folder])
    refuseOwned(figureFolder)
    checkWritable(figureFolder)
    with deriving(folder, [path, figureFolder]):
        return _write(folder, path, figureFolder, measures, trustedEnv)


def _writeParts(folder: Path, parts: Mapping[str, str], path: Path, measures: Sequence[str], env: str | None) -> None:
    """Write each part's report in its own folder, and a page that leads to them and holds no result of its own."""
    from rlcompose.visualize.templates import writePage

    if measures or path.parent.resolve() != folder.resolve():
        raise BadInput(
            f"{folder} is a study in parts; for --measure or --out name one, such as {folder / next(iter(parts))}"
        )
    begun = {part: title for part, title in parts.items() if isStudy(folder / part)}
    checkOutputs(path, inputs=[folder])
    figures = {part: _report(folder / part, folder / part / "report.html", (), env) for part in begun}
    drawn = {part: figure.relative_to(folder).as_posix() for part, figure in figures.items() if figure.exists()}
    writePage("pages/parts.html", path, title=folder.resolve().name, parts=begun, drawn=drawn)


def writeReport(
    studyFolder: PathLike, out: PathLike | None = None, measures: Sequence[str] = (), trustedEnv: str | None = None
) -> Path:
    """Write the page, and its figures in a folder beside it; give the page's path."""
    folder, path = Path(studyFolder), Path(out or Path(studyFolder, "report.html"))
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise BadInput(f"a report is a file whose name ends in .html, and {path} is not")
    if len(set(measures)) > MAX_MEASURES:
        raise BadInput(f"a report takes up to {MAX_MEASURES} measures, not {len(set(measures))}")
    if parts := readParts(folder):
        _writeParts(folder, parts, path, measures, trustedEnv)
    else:
        _report(folder, path, measures, trustedEnv)
    return path


def main(argv: Sequence[str] | None = None) -> int:
    """Run the script and give its exit status."""
    parser = Parser(__doc__)
    add = parser.add_argument
    add("study", metavar="STUDYFOLDER", help="the folder that a sweep wrote")
    add("--out", metavar="FILE", help="the page (default: report.html in that folder); figures go in NAME-figures/")
    meaning = "columns of results.csv (default: the study's; else pool.*, two scripted matchups, or learned.*)"
    add("--measure", metavar="COLUMN", nargs="+", action="extend", default=[], help=meaning)
    add("--env", metavar="NAME", help="for animations: the study's env again, if it comes from a module of your own")
    options = parser.parse_args(argv)
    return reportErrors(lambda: print(f"Wrote {writeReport(options.study, options.out, options.measure, options.env)}"))


if __name__ == "__main__":
    sys.exit(main())
