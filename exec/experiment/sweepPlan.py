"""Turning a study file into the runs that it asks for, each checked before any starts."""

import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rlcompose.conditions import parseCondition
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.exec.experiment import BUILT_IN, SCRIPTS, Experiment, loadExperiment
from rlcompose.exec.experiment.cells import Cell, PlannedRun, spellFactors
from rlcompose.exec.experiment.picks import PICKER
from rlcompose.keys.parsing import findFile
from rlcompose.process.console import say
from rlcompose.run.folder import RunFolder
from rlcompose.run.stored import describeKept, keptDefaults
from rlcompose.storage.outputs import refuseOwned
from rlcompose.study.entrants import Entrant, checkFit
from rlcompose.study.folder import isStudy, readStudy
from rlcompose.study.parts import readParts
from rlcompose.study.plan import MAX_RUNS, Arm, Study
from rlcompose.study.search import SEARCH, Tried
from rlcompose.study.worldKeys import Recipe

SHIPPED = SCRIPTS / "conditions"


@dataclass(frozen=True)
class Plan:
    """A checked study with its folder and its runs. `keptDefaults` go by the arm's name.

    Until a study that searches has been tuned, its runs are only examples.
    """

    study: Study
    out: Path
    cells: Sequence[Cell]
    runs: Sequence[PlannedRun]
    keptDefaults: Mapping[str, Any]

    def record(self) -> dict[str, Any]:
        """Give the content of `study.json`. Settings that all runs share stand once."""
        study, identities = self.study, [run.identity for run in self.runs]
        shared = dict(pair for pair in identities[0].items() if all(pair in own.items() for own in identities))
        runs = [
            {"name": run.name, "seed": run.settings["seed"], "factors": run.factors}
            | {key: value for key, value in run.folder.condition.budget._asdict().items() if value is not None}
            | {"settings": {key: own[key] for key in own if key not in shared}}
            for run, own in zip(self.runs, identities, strict=True)
        ]
        arms = {arm.name: arm.script for arm in study.listArms()}
        content: dict[str, Any] = {"script": ", ".join(dict.fromkeys(arms.values())), "arms": arms}
        content |= {"factors": list(self.runs[0].factors), "seeds": study.seeds, "sides": study.sides}
        content |= {"measures": study.measures, "labels": study.labels}
        return content | {"settings": shared, "keptDefaults": self.keptDefaults, "runs": runs}

    def digest(self) -> str:
        """Give what two sweeps have in common only if they ask for the same runs."""
        files = [run.digests for run in self.runs[:: len(self.study.seeds)]]
        return hashlib.sha256(
            json.dumps([self.record(), files, [cell.search for cell in self.cells]], sort_keys=True).encode()
        ).hexdigest()[:16]


def _locate(script: str, beside: Path) -> str:
    return script if script in (PICKER, *BUILT_IN) else str((beside / script).resolve())


def _refuseRepeats(runs: Sequence[PlannedRun]) -> None:
    names: dict[str, PlannedRun] = {}
    for run in runs:
        if names.setdefault(run.name.lower(), run) is not run:  # some disks ignore case
            raise BadInput(f"the study gives the condition {spellFactors(run.factors)} twice, if case is ignored")


def _asEntrant(experiment: Experiment[Any], folder: RunFolder) -> Entrant:
    return Entrant(folder.path.name, Recipe(experiment.buildWorld, folder.condition), (), folder.condition.settings())


def _checkOut(out: Path) -> None:
    refuseOwned(out)
    lacksOnlyItsList = (out / "runs").is_dir() and (out / "logs").is_dir()
    isTaken = out.is_file() or any(not entry.name.startswith(".") for entry in out.glob("*"))
    if isTaken and not (isStudy(out) or lacksOnlyItsList or Tried.hasBegun(out / SEARCH)):
        raise BadInput(f"{out} exists and holds no study; choose another --out")


def _keptDefaults(out: Path, arm: Arm, experiment: Experiment[Any] | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """Give the former defaults that a stored arm began under. Its new runs need them too, to be comparable.

    An arm whose settings are picked has no one `experiment`, and each of its conditions keeps its own.
    """
    scripts = (stored := readStudy(out)).get("arms", {"": stored["script"]})
    if arm.name not in scripts:
        return {}
    if Path(scripts[arm.name]).stem != Path(arm.script).stem:
        whose = f"the arm {arm.name}" if arm.name else "a study"
        raise BadInput(f"{out} holds {whose} of {scripts[arm.name]}, not of {arm.script}; choose another --out")
    if not experiment:
        return {}
    kept = dict(stored.get("keptDefaults", {}).get(arm.name, {}))
    for run in (run for run in stored["runs"] if arm.factors.items() <= run["factors"].items()):
        factors = {key: value for key, value in run["factors"].items() if key not in arm.factors}
        with suppress(DamagedFile):
            kept |= keptDefaults(out / run["name"], experiment.Condition, {**given, **factors})
    return {key: value for key, value in kept.items() if key not in given}


def planParts(name: str, overrides: Sequence[str], out: Path | None, fresh: bool) -> tuple[Path, list[Plan]]:
    """Read a study by its file or its shipped name, and give its folder and its plan, or a plan for each of its parts.

    Nothing is written.
    """
    try:
        path = findFile(name, SHIPPED)
    except BadInput:
        raise BadInput(f"{name[:200]!r} is neither a study file nor the name of a shipped one") from None
    study, out = Study.read(path), out or Path("trainedModels", path.stem)
    if not study.parts:
        return out, [_plan(study, path, overrides, out, fresh)]
    if not readParts(out):
        _checkOut(out)
        if isStudy(out):
            raise BadInput(f"{out} holds a study that has no parts; choose another --out")
    plans = []
    for part, own in study.listParts().items():
        try:
            plans.append(_plan(own, path, overrides, out / part, fresh))
        except BadInput as error:
            raise BadInput(f"in the part {part}: {error}") from None
        if sum(len(plan.runs) for plan in plans) > MAX_RUNS:
            raise BadInput(f"this study has more than {MAX_RUNS:,} runs, which is the limit")
    return out, plans


def _plan(study: Study, path: Path, overrides: Sequence[str], out: Path, fresh: bool) -> Plan:
    load = cache(loadExperiment)
    scripts = {arm.name: _locate(arm.script, path.parent) for arm in study.listArms()}
    experiments = {script: None if script == PICKER else load(script) for script in scripts.values()}
    if (out / "study.json").exists() and (out / "study.json").samefile(path):
        raise BadInput(f"the sweep would overwrite {path} with its list of runs; choose another --out")
    _checkOut(out)
    shared = study.sharedSettings(path.parent, SHIPPED, parseCondition(overrides, SHIPPED))
    cells, kept = list[Cell](), dict[str, dict[str, Any]]()
    with redirect_stderr(io.StringIO()) as warnings:
        for arm in study.listArms():
            script, own = scripts[arm.name], {**shared, **arm.settings}
            given = {**own, **study.grid, **arm.search, "seed": None}
            stored = next((each for each in (out, out / SEARCH) if isStudy(each) and not fresh), None)
            kept[arm.name] = _keptDefaults(stored, arm, experiments[script], given) if stored else {}
            cells += [Cell(arm, at, kept[arm.name] | own, script, path.parent, load, fresh) for at in study.points()]
        runs = [run for cell in cells for run in cell.plannedRuns(study.seeds, out)]
    _refuseRepeats(runs)
    if study.crossPlay or study.sides:
        checkFit([_asEntrant(load(run.script), run.folder) for run in runs[:: len(study.seeds)]], study.sides)
    for warning in dict.fromkeys(warnings.getvalue().splitlines()):  # conditions often share theirs
        say(warning)
    for name, defaults in kept.items():
        if defaults:
            say(describeKept(f"the arm {name}" if name else out, defaults))
    return Plan(study, out, cells, runs, kept)


def rehearse(runs: Sequence[PlannedRun]) -> None:
    """Let the scripts wire their learners, once for each choice of keys that are set, and refuse what they would."""
    kinds = {}
    for run in runs:
        given = run.folder.condition.settings()
        defaults = run.folder.condition.defaults(given)
        moved = [key for key in given if key != "seed" and given[key] != defaults[key]]
        kinds[run.script, repr([moved, given.get("learner"), given.get("startFrom")])] = run
    experiments = {script: loadExperiment(script) for script, _ in kinds}
    for run in kinds.values():
        try:
            experiments[run.script].rehearse(run.folder.condition)
        except BadInput as error:
            where = spellFactors(run.factors)
            raise BadInput(f"with {where}: {error}" if where else str(error)) from None
