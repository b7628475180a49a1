"""Turning a study file into the runs that it asks for, each checked before any starts."""

import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from rlcompose.conditions import parseCondition
from rlcompose.conditions.parsing import findFile
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.exec.experiment import BUILT_IN, SCRIPTS, Experiment, loadExperiment
from rlcompose.process.console import say
from rlcompose.run.folder import RunFolder, keptDefaults
from rlcompose.state import Generators
from rlcompose.storage.outputs import refuseOwned
from rlcompose.study.entrants import Entrant, checkFit
from rlcompose.study.folder import isStudy, readStudy
from rlcompose.study.plan import Study, nameRun
from rlcompose.study.userFiles import digestsOf

SHIPPED = SCRIPTS / "conditions"


@dataclass(frozen=True)
class PlannedRun:
    """One condition with one seed, the bytes that it needs in memory and on disk, and the digests of its files."""

    factors: Mapping[str, Any]
    settings: Mapping[str, Any]
    folder: RunFolder
    memory: float
    replayBytes: float
    digests: Mapping[str, str]

    @property
    def name(self) -> str:
        return f"runs/{self.folder.path.name}"

    @property
    def identity(self) -> dict[str, Any]:
        """The settings that decide what it learns, but for the files, which count by their content."""
        condition = self.folder.condition
        fileKeys = condition.inputFileKeys()
        return {key: value for key, value in condition.identity().items() if key not in fileKeys}


@dataclass(frozen=True)
class Plan:
    """A checked study with its folder and its runs. `script` is a built-in script's name or a user's absolute path."""

    study: Study
    script: str
    out: Path
    runs: Sequence[PlannedRun]
    keptDefaults: Mapping[str, Any]

    def record(self) -> dict[str, Any]:
        """Give the content of `study.json`. Settings that all runs share stand once."""
        study, identities = self.study, [run.identity for run in self.runs]
        shared = {key: value for key, value in identities[0].items() if all(own[key] == value for own in identities)}
        runs = [
            {"name": run.name, "seed": run.settings["seed"], "factors": run.factors}
            | {"maxEpisode": run.folder.condition.maxEpisode, "settings": {k: own[k] for k in own if k not in shared}}
            for run, own in zip(self.runs, identities, strict=True)
        ]
        content = {"script": study.script, "factors": list(study.grid), "seeds": study.seeds, "sides": study.sides}
        return content | {"settings": shared, "keptDefaults": self.keptDefaults, "runs": runs}

    def digest(self) -> str:
        """Give what two sweeps have in common only if they ask for the same runs."""
        files = [run.digests for run in self.runs[:: len(self.study.seeds)]]
        return hashlib.sha256(json.dumps([self.record(), files], sort_keys=True).encode()).hexdigest()[:16]


def _listRuns(
    study: Study, script: str, experiment: Experiment[Any], shared: Mapping[str, Any], beside: Path, out: Path
) -> list[PlannedRun]:
    """Check each condition once, and give its runs."""
    runs: dict[str, PlannedRun] = {}
    inputKeys = experiment.Condition.inputFileKeys()
    for point in study.points():
        settings = {**shared, **point, "seed": study.seeds[0]}
        for key in inputKeys:
            if isinstance(settings.get(key), str) and settings[key] and (beside / settings[key]).exists():
                settings[key] = str((beside / settings[key]).resolve())
        where = ", ".join(f"{key}={json.dumps(value)[:80]}" for key, value in point.items())
        try:
            condition = experiment.check(settings)
        except BadInput as error:
            raise BadInput(f"with {where}: {error}" if where else str(error)) from None
        world, checked = experiment.buildWorld(condition, Generators(0)), condition.settings()
        settings |= {key: checked[key] for key in inputKeys if checked[key]}
        factors = {key: point[key] if key in inputKeys else checked[key] for key in point}
        first = experiment.folderFor(condition, out)
        needs = (condition.memoryNeeded(world), condition.replayBytes(world), digestsOf(first, script))
        for seed in study.seeds:
            name, seeded = nameRun(factors, seed), settings | {"seed": seed}
            if name.lower() in runs:  # some disks ignore case
                raise BadInput(f"the grid gives the condition {where} twice")
            folder = replace(first, path=out / "runs" / name, condition=condition.fromSettings(seeded))
            runs[name.lower()] = PlannedRun(factors, seeded, folder, *needs)
    return list(runs.values())


def _asEntrant(experiment: Experiment[Any], folder: RunFolder) -> Entrant:
    return Entrant(folder.path.name, partial(experiment.buildWorld, folder.condition), (), folder.condition.settings())


def _checkOut(out: Path) -> None:
    refuseOwned(out)
    lacksOnlyItsList = (out / "runs").is_dir() and (out / "logs").is_dir()
    isTaken = out.is_file() or any(not entry.name.startswith(".") for entry in out.glob("*"))
    if isTaken and not (isStudy(out) or lacksOnlyItsList):
        raise BadInput(f"{out} exists and holds no study; choose another --out")


def _keptDefaults(out: Path, study: Study, experiment: Experiment[Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Give the former defaults that a stored study began under. Its new runs need them too, to be comparable."""
    if Path((stored := readStudy(out))["script"]).stem != Path(study.script).stem:
        raise BadInput(f"{out} holds a study of {stored['script']}, not of {study.script}; choose another --out")
    kept = dict(stored.get("keptDefaults", {}))
    for run in stored["runs"]:
        with suppress(DamagedFile):
            kept |= keptDefaults(out / run["name"], experiment.Condition, {**given, **run["factors"]})
    return {key: value for key, value in kept.items() if key not in given}


def planStudy(name: str, overrides: Sequence[str], out: Path | None, fresh: bool) -> Plan:
    """Read a study by its file or its shipped name, and list its runs or refuse it. Nothing is written."""
    try:
        path = findFile(name, SHIPPED)
    except BadInput:
        raise BadInput(f"{name[:200]!r} is neither a study file nor the name of a shipped one") from None
    study, out = Study.read(path), out or Path("trainedModels", path.stem)
    script = study.script if study.script in BUILT_IN else str((path.parent / study.script).resolve())
    experiment = loadExperiment(script)
    if (out / "study.json").exists() and (out / "study.json").samefile(path):
        raise BadInput(f"the sweep would overwrite {path} with its list of runs; choose another --out")
    _checkOut(out)
    shared = study.sharedSettings(path.parent, SHIPPED, parseCondition(overrides, SHIPPED))
    given = {**shared, **study.grid, "seed": None}
    kept = _keptDefaults(out, study, experiment, given) if isStudy(out) and not fresh else {}
    with redirect_stderr(io.StringIO()) as warnings:
        runs = _listRuns(study, script, experiment, kept | shared, path.parent, out)
    if study.crossPlay or study.sides:
        checkFit([_asEntrant(experiment, run.folder) for run in runs[:: len(study.seeds)]], study.sides)
    for warning in dict.fromkeys(warnings.getvalue().splitlines()):  # conditions often share theirs
        say(warning)
    if kept:
        spelt = " ".join(f"{key}={json.dumps(value, separators=(',', ':'))}" for key, value in kept.items())
        say(f"{out} keeps the defaults that it began under: {spelt}; --fresh starts again under today's")
    return Plan(study, script, out, runs, kept)
