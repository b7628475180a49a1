"""Free the disk of finished runs' replays. Their results stay, but an extension is then not exact."""

import sys
from collections.abc import Sequence
from pathlib import Path

from rlcompose.errors import BadInput, RunFailed
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.run.checkpoint import dropReplay
from rlcompose.run.folder import LOCK
from rlcompose.storage.locks import locked
from rlcompose.study.folder import isStudy

__all__ = ["main"]


def _runsIn(folders: Sequence[Path]) -> list[Path]:
    """List each run once, with those within it and those that a study has set aside."""
    for folder in folders:
        if not (isStudy(folder) or (folder / "condition.json").is_file()):
            raise BadInput(f"{folder} is neither a run's folder nor a study's")
    runs = (path.parent for folder in folders for path in sorted(folder.rglob("condition.json")))
    return list({run.resolve(): run for run in runs if (run / "checkpoint").is_dir()}.values())


def _drop(folders: Sequence[Path]) -> None:
    freed, numFailed = [], 0
    for run in _runsIn(folders):
        if not (run / "summary.json").exists():
            say(f"{run} has not finished, and keeps its replay")
            continue
        try:
            with locked(run / LOCK):
                freed.append(dropReplay(run))
        except BadInput as reason:
            say(f"{run} keeps its replay: {reason}")
            numFailed += 1
    numRuns = sum(map(bool, freed))
    print(f"freed {sum(freed) / 1e6:,.1f} MB in {numRuns:,} run{'s' * (numRuns != 1)}")
    if numFailed:
        raise RunFailed(f"{numFailed:,} of the replays could not be dropped")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__)
    parser.add_argument("folders", metavar="RUN_OR_STUDY", type=Path, nargs="+", help="folders of runs or of studies")
    arguments = parser.parse_args(argv)
    return reportErrors(lambda: _drop(arguments.folders))


if __name__ == "__main__":
    sys.exit(main())
