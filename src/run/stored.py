"""A run's stored condition: the name that it gives the folder, and the defaults that the run keeps."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlcompose.conditions import BOOKKEEPING, MADDPGCondition, RunCondition
from rlcompose.errors import BadInput
from rlcompose.run.extension import EXTENSION
from rlcompose.storage.files import readJson
from rlcompose.storage.names import nameAfter

_RESULTS = ("checkpoint/[!.]*", "*/checkpoint/[!.]*", "snapshots/*", "policies.npz", "summary.json", "metrics.csv")


def defaultName(experiment: str, condition: RunCondition, defaults: Mapping[str, Any] | None = None) -> str:
    """Name a run after the keys that differ from their defaults. The learner's come last, where a long name is cut."""
    defaults, identity = defaults or condition.defaults(condition.settings()), condition.identity()
    keys = sorted(identity, key=lambda key: (key != "seed" and key in MADDPGCondition.model_fields, key))
    moved = nameAfter({key: identity[key] for key in keys if identity[key] != defaults[key]})
    return f"{experiment}_{moved}" if moved else experiment


def readCondition(folder: Path) -> dict[str, Any]:
    """Read a run's `condition.json`."""
    if not (folder / "condition.json").is_file():
        cause = "it has no condition.json" if folder.exists() else "it does not exist"
        raise BadInput(f"{folder} is not a run folder: {cause}")
    return readJson(folder / "condition.json", "condition")


def hasBegun(folder: Path) -> bool:
    """Tell whether a folder has a checkpoint or any result."""
    results = (file for pattern in _RESULTS for file in folder.glob(pattern))
    return (folder / "condition.json").exists() and any(results)


def withdraw(folder: Path) -> None:
    """Free the folder of a run that was refused at its start, by removing what its first episodes wrote."""
    for name in ("checkpoint", "snapshots", "tensorboard"):
        shutil.rmtree(folder / name, ignore_errors=True)
    for name in ("metrics.csv", "policies.npz", "networks.npz", "trajectories.npz", "spaces.json"):
        (folder / name).unlink(missing_ok=True)


def begunRun(folder: Path) -> dict[str, Any] | None:
    """Give the `condition.json` of a run that has a checkpoint or any result. Until then its folder is free."""
    return readCondition(folder) if hasBegun(folder) else None


def begunExtension(folder: Path) -> dict[str, Any] | None:
    """Give the `condition.json` of an extension that has not ended."""
    return readCondition(folder / EXTENSION) if (folder / EXTENSION / "condition.json").exists() else None


def movedKeys(stored: Mapping[str, Any], Condition: type[RunCondition]) -> list[str]:
    """List the keys that differed from their defaults when a run began. Version 1 does not list them."""
    former = Condition.formerDefaults(stored["settings"])
    return stored.get("moved", [key for key, value in stored["settings"].items() if value != former.get(key)])


def keptDefaults(folder: Path, Condition: type[RunCondition], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Give the former defaults that a folder's run keeps: it was not given those keys, and `settings` lack them too."""
    if not (stored := begunRun(folder)):
        return {}
    theirs, given = Condition.completeStored(stored["settings"]), {*settings, *movedKeys(stored, Condition)}
    defaults, former, fields = Condition.defaults(theirs), Condition.formerDefaults(theirs), Condition.model_fields
    keys = [key for key in fields if BOOKKEEPING not in fields[key].metadata or theirs.get(key) == former[key]]
    return {key: theirs[key] for key in keys if key not in given and theirs.get(key) != defaults[key]}


def describeKept(whose: object, kept: Mapping[str, Any]) -> str:
    """Tell the user of former defaults that stay."""
    spelt = " ".join(f"{key}={json.dumps(value, separators=(',', ':'))}" for key, value in kept.items())
    return f"{whose} keeps the defaults that it began under: {spelt}; --fresh starts again under today's"
