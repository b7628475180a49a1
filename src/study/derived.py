"""What is made from a study's runs, such as its cross-play and its reports, and whether it still holds.

`study.json` lists, under `derived`, each group of files with its sources: the digest of every result that it was made
from. The files hold while those results stand and no other run is done. Once they do not, nothing shows them, and the
next command that writes to the study moves them to `outdated/`.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from rlcompose.errors import BadInput
from rlcompose.process.console import say
from rlcompose.storage.files import readJson, writeJson, writing
from rlcompose.study.crossTable import CrossTable, readTable
from rlcompose.study.folder import Standing, readStandings, readStudy

Sources: TypeAlias = Mapping[str, str]

POOL, TABLE, HEAT_MAP = "pool.json", "crossPlay.csv", "crossPlay.png"
USUAL = (POOL, TABLE, HEAT_MAP, "report.html", "report-figures")
"""Files of these names are outdated unless they are known to hold."""


def sourcesOf(standings: Iterable[Standing]) -> dict[str, str]:
    """Give the digest of each done run. Take it before reading the runs, so that a change meanwhile is noticed."""
    return {each.run["name"]: each.result.digest for each in standings if each.result and each.isDone}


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
            files += [TABLE, HEAT_MAP] * (readTable(folder / TABLE).againstPool() == pool["runs"])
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


def readPool(folder: Path, study: Mapping[str, Any], standings: Sequence[Standing]) -> dict[str, Any] | None:
    """Give `pool.json` if it holds. One that is damaged is as none, and is made again."""
    if POOL in whatHolds(folder, study, standings):
        with suppress(BadInput):
            return pool if "runs" in (pool := readJson(folder / POOL, "pool")) else None
    return None


def readCrossPlay(folder: Path) -> CrossTable | None:
    """Give a study's cross-play, or None if it has none. One that does not hold is refused, with the remedy."""
    if not (folder / TABLE).exists():
        return None
    study = readStudy(folder)
    if TABLE not in whatHolds(folder, study, readStandings(folder, study)):
        raise BadInput(f"{folder / TABLE} is not known to be of the runs as they stand; run crossPlay again")
    return readTable(folder / TABLE)
