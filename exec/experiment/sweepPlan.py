"""Turning a study file into the runs that it asks for, each checked before any starts."""

import io
import json
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rlcompose.conditions import parseCondition
from rlcompose.conditions.parsing import findFile
from rlcompose.errors import BadInput
from rlcompose.exec.experiment import BUILT_IN, SCRIPTS, Experiment, loadExperiment
from rlcompose.process.console import say
from rlcompose.run.folder import RunFolder
from rlcompose.state import Generators
from rlcompose.study.entrants import Entrant, checkFit
from rlcompose.study.plan import Study, nameRun
from rlcompose.study.results import isStudy, readStudy

SHIPPED = SCRIPTS / "conditions"


@dataclass(frozen=True)
class PlannedRun:
    """One condition with one seed. `memory` is the bytes that it needs besides its libraries."""

    factors: Mapping[str, Any]
    settings: Mapping[str, Any]
    folder: RunFolder
    memory: float

    @property
    def name(self) -> str:
        return f"runs/{self.folder.path.name}"


@dataclass(frozen=True)
class Plan:
    """A checked study with its folder and its runs. `script` is a built-in script's name or a user's absolute path."""

    study: Study
    script: str
    out: Path
    runs: Sequence[PlannedRun]


def _listRuns(
    study: Study, experiment: Experiment[Any], shared: Mapping[str, Any], beside: Path, out: Path
) -> list[PlannedRun]:
    """Check each condition once, and give its runs."""
    runs: dict[str, PlannedRun] = {}
    ownScript, inputKeys = experiment.ownScript, experiment.Condition.inputFileKeys()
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
        memory, checked = condition.memoryNeeded(experiment.buildWorld(condition, Generators(0))), condition.settings()
        factors = {key: point[key] if key in inputKeys else checked[key] for key in point}
        for seed in study.seeds:
            name, seeded = nameRun(factors, seed), settings | {"seed": seed}
            if name.lower() in runs:  # some disks ignore case
                raise BadInput(f"the grid gives the condition {where} twice")
            folder = RunFolder(out / "runs" / name, experiment.name, condition.fromSettings(seeded), ownScript)
            runs[name.lower()] = PlannedRun(factors, seeded, folder, memory)
    return list(runs.values())


def _asEntrant(experiment: Experiment[Any], folder: RunFolder) -> Entrant:
    return Entrant(folder.path.name, partial(experiment.buildWorld, folder.condition), (), folder.condition.settings())


def planStudy(name: str, overrides: Sequence[str], out: Path | None, fresh: bool) -> Plan:
    """Read a study by its file or its shipped name, and list its runs or refuse it. Nothing is written."""
    try:
        path = findFile(name, SHIPPED)
    except BadInput:
        raise BadInput(f"{name[:200]!r} is neither a study file nor the name of a shipped one") from None
    study, out = Study.read(path), out or Path("trainedModels", path.stem)
    script = study.script if study.script in BUILT_IN else str((path.parent / study.script).resolve())
    experiment = loadExperiment(script)
    if out.is_file() or (any(not entry.name.startswith(".") for entry in out.glob("*")) and not isStudy(out)):
        raise BadInput(f"{out} exists and holds no study; choose another --out")
    if isStudy(out) and not fresh and Path(earlier := readStudy(out)["script"]).stem != experiment.name:
        raise BadInput(f"{out} holds a study of {earlier}, not of {study.script}; choose another --out")
    shared = study.sharedSettings(path.parent, SHIPPED, parseCondition(overrides, SHIPPED))
    with redirect_stderr(io.StringIO()) as warnings:
        runs = _listRuns(study, experiment, shared, path.parent, out)
    if study.crossPlay:
        checkFit([_asEntrant(experiment, run.folder) for run in runs[:: len(study.seeds)]])
    for warning in dict.fromkeys(warnings.getvalue().splitlines()):  # conditions often share theirs
        say(warning)
    return Plan(study, script, out, runs)
