"""What is made from a study's runs, such as its cross-play and its reports, and whether it still holds.

`study.json` lists, under `derived`, each group of files with its sources: the digest of every result that it was made
from. The files hold while those results stand and no other run is done. Once they do not, nothing shows them, and the
next command that writes to the study moves them to `outdated/`.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from rlcompose.errors import BadInput, DamagedFile
from rlcompose.loop.summaries import meanOf
from rlcompose.process.console import say
from rlcompose.storage.files import readJson, writeJson, writing
from rlcompose.study.crossTable import PACK, SCRIPTED, CrossTable, readTable
from rlcompose.study.folder import Standing, readStandings, readStudy

Sources: TypeAlias = Mapping[str, str]

POOL, TABLE, HEAT_MAP = "pool.json", "crossPlay.csv", "crossPlay.png"
USUAL = (POOL, TABLE, HEAT_MAP, "report.html", "report-figures")
"""Files of these names are outdated unless they are known to hold."""


def sourcesOf(standings: Iterable[Standing]) -> dict[str, str]:
    """Give the digest of each done run. Take it before reading the runs, so that a change meanwhile is noticed."""
    return {each.run["name"]: each.result.digest for each in standings if each.result and each.isDone}


def _isPoolsTable(table: CrossTable, pool: Mapping[str, Any]) -> bool:
    """Tell whether a table is the one that a pool was made from.

    Before version 3 a pool has no digest of it, and holds each row's means over all runs, its own included.
    """
    if "table" in pool:
        return bool(pool["table"] == table.digest)
    learned, means = [not name.endswith(SCRIPTED) for name in table.columnSides], {}
    for row, (run, _, pack) in enumerate(name.partition(PACK) for name in table.numbers):
        for name, values in table.measures.items():
            means[run, f"{pack}.{name}" if pack else name] = meanOf(values[row, learned])
    stored = {(run, name): mean for run, own in pool["runs"].items() for name, mean in own.items()}
    return means.keys() == stored.keys() and all(math.isclose(means[at] or 0, stored[at] or 0) for at in means)


def _fromVersion1(folder: Path, standings: Sequence[Standing]) -> list[dict[str, Any]]:
    """Work out the sources of a pool that knows only its runs' steps, and of the table that gives that very pool."""
    results = {each.run["name"]: each.result for each in standings if each.result}
    steps = {Path(name).name: result.summary["steps"] for name, result in results.items()}
    files = []
    with suppress(BadInput):
        pool = readJson(folder / POOL, "pool")
        isOlder = any(result.summary["formatVersion"] > pool["formatVersion"] for result in results.values())
        if pool.get("steps") == steps and not isOlder:
            files.append(POOL)
            files += [TABLE, HEAT_MAP] * _isPoolsTable(readTable(folder / TABLE), pool)
    return [{"files": files, "sources": {name: result.digest for name, result in results.items()}}] if files else []


def listDerived(folder: Path, study: Mapping[str, Any], standings: Sequence[Standing]) -> list[dict[str, Any]]:
    """Give the groups of `files` with their `sources`, whether they hold or not."""
    return study["derived"] if "derived" in study else _fromVersion1(folder, standings)


def whatHolds(folder: Path, study: Mapping[str, Any], standings: Sequence[Standing]) -> set[str]:
    """Name the derived files that are there, and are true of the runs as they stand."""
    now, done = {each.run["name"]: each.result.digest for each in standings if each.result}, sourcesOf(standings)

    def holds(sources: Sources) -> bool:
        return done.keys() <= sources.keys() <= now.keys() and all(sources[run].startswith(now[run]) for run in sources)

    groups = [made["files"] for made in listDerived(folder, study, standings) if holds(made.get("sources", {}))]
    return {name for files in groups for name in files if (folder / name).exists()}


def _store(folder: Path, study: Mapping[str, Any], derived: Iterable[Mapping[str, Any]]) -> None:
    content = {key: value for key, value in study.items() if key not in ("format", "formatVersion")}
    writeJson(folder / "study.json", "study", content | {"derived": [made for made in derived if made["files"]]})


def _without(names: Iterable[str], derived: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [{**made, "files": sorted(set(made["files"]).difference(names))} for made in derived]


def setOutdatedAside(folder: Path, study: Mapping[str, Any], standings: Sequence[Standing], *, isAll: bool) -> None:
    """Move what no longer holds, or all that is derived, to a new folder in `outdated/`. Call it under the lock."""
    derived, kept = listDerived(folder, study, standings), set() if isAll else whatHolds(folder, study, standings)
    known = {*USUAL, *(name for made in derived for name in made["files"])}
    if outdated := sorted(name for name in known - kept if (folder / name).exists()):
        aside = next(path for n in itertools.count(1) if not (path := folder / "outdated" / str(n)).exists())
        for name in outdated:
            with writing(folder / name):
                (aside / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).rename(aside / name)
        reason = "to make way for a new cross-play" if isAll else "as not known to be of the runs as they stand"
        say(f"moved {', '.join(outdated)} to {aside}, {reason}")
        _store(folder, study, _without(outdated, derived))


def stamp(folder: Path, names: Sequence[str], sources: Sources) -> None:
    """Record what some files of a study were made from. Call it under the lock."""
    study = readStudy(folder)
    earlier = listDerived(folder, study, readStandings(folder, study))
    _store(folder, study, [*_without(names, earlier), {"files": sorted(names), "sources": sources}])


def _readChecked(folder: Path) -> CrossTable:
    """Read a study's table, which must be whole."""
    try:
        table, pool = readTable(path := folder / TABLE), readJson(folder / POOL, "pool")
        isCut = "table" not in pool and not path.read_bytes().rstrip(b"\0").endswith((b"\n", b"\r"))
        if isCut or "runs" not in pool or not _isPoolsTable(table, pool):
            raise DamagedFile(f"{path} is not the table that was played, and may have been cut short")
    except BadInput as error:
        raise DamagedFile(f"{error}; run crossPlay again") from None
    return table


def readPool(folder: Path, study: Mapping[str, Any], standings: Sequence[Standing]) -> dict[str, Any] | None:
    """Give `pool.json` if it holds. One that is damaged is as none, and is made again.

    Before version 3 its means include each run's own partner, so they are worked out again from the table.
    """
    if POOL in whatHolds(folder, study, standings):
        with suppress(BadInput):
            if "runs" in (pool := readJson(folder / POOL, "pool")):
                return pool if "table" in pool else pool | {"runs": _readChecked(folder).poolByRun(study)}
    return None


def readCrossPlay(folder: Path) -> CrossTable | None:
    """Give a study's cross-play, or None if it has none. One that is outdated or damaged is refused."""
    if not (folder / TABLE).exists():
        return None
    study = readStudy(folder)
    if TABLE not in whatHolds(folder, study, readStandings(folder, study)):
        raise BadInput(f"{folder / TABLE} is not known to be of the runs as they stand; run crossPlay again")
    return _readChecked(folder)
