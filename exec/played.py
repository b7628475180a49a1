"""Show who has played, and write tables across all participants. It can run while people are playing."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from rlcompose.behaviour.tables import checkTablePath, saveTable
from rlcompose.contracts import World
from rlcompose.errors import BadInput
from rlcompose.exec.experiment.stored import loadRun
from rlcompose.play.participant import cleanId
from rlcompose.play.register import RUNS, Register
from rlcompose.play.tables import participantRows, tablesOf
from rlcompose.process.console import Parser, reportErrors, say
from rlcompose.run.stored import readCondition
from rlcompose.storage.files import readJson
from rlcompose.storage.locks import isLocked, locked
from rlcompose.storage.outputs import checkOutputs
from rlcompose.storage.snapshots import splitSnapshot
from rlcompose.storage.tables import alignColumns

__all__ = ["main"]

TABLES = ("participants", "trials", "answers", "events", "steps")
SHOWN = ("id", "condition", "group", "status", "trials", "lastSeenAt")


def _worldsOf(arguments: argparse.Namespace) -> Callable[[str], World] | None:
    stored = readJson(path, "playedRuns")["runs"] if (path := arguments.folder / RUNS).exists() else {}
    if not (arguments.run or (stored and all(splitSnapshot(own)[0].is_dir() for own in stored.values()))):
        say("there is no table of steps, since the runs that were played are not found; name one with --run")
        return None

    @cache
    def worldOf(name: str) -> World:
        folder = arguments.run or stored[name]
        isOwn = readCondition(splitSnapshot(folder)[0])["ownScript"]
        return loadRun(folder, arguments.script if isOwn else None).world

    return worldOf


def _withdraw(folder: Path, typed: str) -> None:
    if isLocked(folder / ".lock"):
        raise BadInput(f"people may be playing in {folder}; stop that command first")
    with locked(folder / ".lock", doing="playing"):
        (register := Register(folder)).finishInterrupted()
        if not (person := register.find(cleanId(typed))):
            raise BadInput(f"{folder} has no participant {typed[:100]!r}")
        register.erase(person)
    print(f"Deleted all data of {person.id}. Tables that were written before still hold them.")


def _show(register: Register, isServed: bool) -> None:
    rows = participantRows(register, isServed)
    columns = [name for name in SHOWN if any(row.get(name) is not None for row in rows)]
    print(
        alignColumns(
            [columns, *(["" if row.get(name) is None else str(row[name]) for name in columns] for row in rows)]
        )
    )
    for condition in dict.fromkeys(row["condition"] for row in rows):
        counts = Counter(row["status"] for row in rows if row["condition"] == condition)
        print(f"{condition or 'In all'}: {', '.join(f'{count} {status}' for status, count in counts.items())}")


def _report(arguments: argparse.Namespace) -> None:
    folder, out = arguments.folder, arguments.out
    if not out and (arguments.anonymous or arguments.run or arguments.script or arguments.format):
        raise BadInput("--anonymous, --format, --run and --script would do nothing without --out")
    if not ((register := Register(folder)).people or register.withdrawals()):
        raise BadInput(f"{folder} holds no participants; name the folder that `rlcompose play` saved them in")
    if arguments.withdraw:
        _withdraw(folder, arguments.withdraw)
        register = Register(folder)
    isServed = isLocked(folder / ".lock")
    if not out:
        return None if arguments.withdraw else _show(register, isServed)
    files = {name: out / f"{name}.{arguments.format or 'csv'}" for name in TABLES}
    checkTablePath(files["steps"])
    checkOutputs(
        *files.values(), inputs=[arguments.script, arguments.run, *(own.folder for own in register.people.values())]
    )
    tables = tablesOf(register, isServed, _worldsOf(arguments), arguments.anonymous)
    for name, file in files.items():
        saveTable(tables[name], file) if name in tables else file.unlink(missing_ok=True)
    if arguments.anonymous and "answers" in tables:
        say("note: free text is kept as it was typed, so read the answers before you share them")
    return print(f"Wrote {', '.join(files[name].name for name in tables)} in {out}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and give the exit status."""
    parser = Parser(__doc__)
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="where `rlcompose play` saves its participants")
    add("--out", type=Path, metavar="DIR", help=f"write the tables there: {', '.join(TABLES)}")
    add("--anonymous", action="store_true", help="replace the ids, and leave out times of day and the address's values")
    add("--format", choices=["csv", "parquet"], help="of the tables (default: csv)")
    add("--run", type=Path, metavar="RUN", help="a run of the environment that was played, if the runs have moved")
    add("--script", metavar="FILE", help="the script of your own that made the runs")
    add("--withdraw", metavar="ID", help="delete all data of one participant, for good")
    arguments = parser.parse_args(argv)
    return reportErrors(lambda: _report(arguments))


if __name__ == "__main__":
    sys.exit(main())
