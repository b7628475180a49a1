"""A run's folder: whose run it holds, and the lock that keeps a second process out."""

import itertools
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib import metadata
from pathlib import Path
from typing import Any

from rlcompose.conditions import SPLIT_DATA, RunCondition
from rlcompose.contracts import NamedGenerators, World
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.keys.training import BUDGET_KEYS, IN_STEPS
from rlcompose.process.console import isNotebook, say
from rlcompose.run.checkpoint import statePath
from rlcompose.run.copies import Copy, keptPlace
from rlcompose.run.extension import workFolder
from rlcompose.run.replaying import changedPieces
from rlcompose.run.result import readResult
from rlcompose.run.sources import editedSources, release
from rlcompose.run.stored import (
    begunExtension,
    begunRun,
    hasBegun,
    movedKeys,
    readCondition,
)
from rlcompose.storage.files import renameAside, stayingIn, writeJson
from rlcompose.storage.inputs import InputFiles
from rlcompose.storage.locks import locked
from rlcompose.storage.outputs import refuseOwned

LOCK = ".lock"
_FILES_NAMED = 3


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "rlcompose": release()}
    for package in ("tensorflow", "numpy", "mujoco", "gymnasium"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


@dataclass(frozen=True)
class RunFolder:
    """A folder and the run that wants it."""

    path: Path
    experiment: str
    condition: RunCondition
    script: Path | None
    """The user's own file, or None for a built-in experiment and for one that was put together in a notebook."""
    modules: Mapping[Path, Path] = field(default_factory=dict)
    """The user's modules that the script or the env rest on, by the names under which they import."""
    replaced: Mapping[str, str] = field(default_factory=dict)
    """A fingerprint of each part that was swapped into the experiment."""
    unreadable: Sequence[str] = ()
    """The types of the objects that those parts read, and whose contents no fingerprint covers."""
    sources: Mapping[str, str] = field(default_factory=dict)
    """A digest of each module of rlcompose that the run rests on."""
    buildWorld: Callable[[Any, NamedGenerators], World] | None = None
    """Builds the environment in which stored episodes are played again after an upgrade."""

    @property
    def _isOwn(self) -> bool:
        return bool(self.script or self.replaced)

    @cached_property
    def _inputs(self) -> dict[str, InputFiles]:
        return self.condition.inputFiles() | ({"script": InputFiles.of(self.script)} if self.script else {})

    def _moduleCopies(self) -> list[Copy]:
        places = {self.path / "inputs" / name: file for name, file in self.modules.items()}
        return [Copy(InputFiles.of(file), place, place) for place, file in places.items()]

    def _keptCopy(self, stored: Mapping[str, Any], key: str) -> Copy:
        top, inputs = keptPlace(self.path, stored, key), self.path / "inputs"
        return Copy(self._inputs[key], inputs / top.relative_to(inputs).parts[0], top)

    def checkIsOurs(self, acceptChanges: bool) -> None:
        """Refuse a folder that holds anything but this very run."""
        refuseOwned(self.path)
        for source in (each.path for each in self._inputs.values()):
            if self.path.resolve().is_relative_to(source.resolve()):
                raise BadInput(f"{self.path} lies within {source}, of which the run keeps a copy; choose another --out")
        if (self.path / "condition.json").exists():
            readCondition(self.path)  # it may be a file of the user's own
        elif self.path.is_file() or any(not entry.name.startswith(".") for entry in self.path.glob("*")):
            raise BadInput(f"{self.path} exists and holds no run; choose another --out")
        if stored := begunRun(self.path):
            self._checkCondition(stored)
            self._checkInputs(stored, acceptChanges)

    def _checkCondition(self, stored: Mapping[str, Any]) -> None:
        remedy = "Choose another --out, or add --fresh to set that run aside"
        if stored["experiment"] != self.experiment:
            raise BadInput(f"{self.path} holds a run of {stored['experiment']}, not of {self.experiment}. {remedy}")
        theirs, ours = self.condition.completeStored(stored["settings"]), self.condition.identity()
        copied = [key for key in self._inputs if theirs.get(key) and keptPlace(self.path, stored, key).exists()]
        if differing := [key for key in ours if theirs.get(key) != ours[key] and key not in copied]:  # those by content
            differences = "; ".join(f"{key}: {theirs.get(key)} there, {ours[key]} here" for key in differing)
            raise BadInput(f"{self.path} holds a run of another condition ({differences}). {remedy}")

    def _changedInputs(self, stored: Mapping[str, Any]) -> dict[str, list[Path]]:
        return {key: files for key in self._inputs if (files := self._keptCopy(stored, key).differences())}

    def _isUpgraded(self, stored: Mapping[str, Any]) -> bool:
        return stored.get("sources", {}).get("release") != release()

    def changes(self) -> list[str]:
        """Name the code and the files that are not as they were when the stored run was last trained or evaluated.

        An upgrade of rlcompose is no such change, unless the environment then plays the stored episodes otherwise.
        """
        if not (stored := begunRun(self.path)):
            return []
        copies = [*self._changedInputs(stored).values(), *(copy.differences() for copy in self._moduleCopies())]
        edits = [] if self._isUpgraded(stored) else editedSources(stored["sources"]["modules"], self.sources)
        files = [*itertools.chain(*copies), *edits]
        changed = [str(file) for file in files[:_FILES_NAMED]]
        changed += [f"{len(files) - _FILES_NAMED:,} more"] * (len(files) > _FILES_NAMED)
        if stored["ownScript"] != self._isOwn:
            changed.append(f"the script {self.experiment}")
        elif "replaced" in stored:
            changed += sorted({part for part, _ in stored["replaced"].items() ^ self.replaced.items()})
        if self._isUpgraded(stored) and self.buildWorld and not changed:
            return changedPieces(self.path, partial(self.buildWorld, self.condition))
        return changed

    def _checkInputs(self, stored: Mapping[str, Any], acceptChanges: bool) -> None:
        byKey, changed = self._changedInputs(stored), self.changes()
        fields = type(self.condition).model_fields
        split = [key for key in byKey if key in fields and SPLIT_DATA in fields[key].metadata]
        if not changed or (acceptChanges and not split):
            return
        theirs, ours = stored["settings"], self.condition.settings()
        renamed = "".join(f" with {key}={theirs[key]}" for key in byKey if theirs.get(key) != ours.get(key))
        remedy = "Add --continue to go on with the run as it stands, or --fresh to set it aside and start again"
        if isNotebook():
            remedy = remedy.replace("--continue", "acceptChanges=True").replace("--fresh", "fresh=True")
        if split:
            remedy = (
                "Going on could put what it has trained on into its test: "
                f"give {split[0]}={keptPlace(self.path, stored, split[0])}, or add --fresh to set the run aside"
            )
        raise BadInput(f"{' and '.join(changed)} changed after the run in {self.path} began{renamed}. {remedy}")

    def finishedSummary(self) -> dict[str, Any] | None:
        """Give the summary if the run has finished, and its scores are of the code and the episodes asked for."""
        if not (summary := self.trainedSummary()):
            return None
        scored = self.condition.completeStored(readCondition(self.path)["settings"])["evaluationEpisodes"]
        return summary if scored == self.condition.evaluationEpisodes and not self.changes() else None

    def trainedSummary(self) -> dict[str, Any] | None:
        """Give the summary if the run has trained for as long as is asked, or name what is damaged."""
        if not (result := readResult(self.path)) or not self.condition.budget.isMetBy(result.summary):
            return None
        if not (self.path / "policies.npz").exists() and statePath(self.path).exists():
            raise DamagedFile(
                f"{self.path / 'policies.npz'} is missing. Put back a copy, or delete {self.path / 'summary.json'} "
                "and repeat the command, which makes both again from the checkpoint"
            )
        return result.summary

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder and hold it. If it is moved meanwhile, the next write stops the run."""
        with locked(self.path / LOCK), stayingIn(self.path):
            yield

    def setAside(self) -> None:
        """Rename a stored run to NAME.old1, NAME.old2 and so on."""
        if not hasBegun(self.path):
            return
        for file in itertools.chain(self.modules.values(), *(each.files.values() for each in self._inputs.values())):
            if file.resolve().is_relative_to(self.path.resolve()):
                raise BadInput(f"--fresh would move {file}, which this run needs; copy it out of {self.path} first")
        with self.locked():  # refuses a live run; Windows cannot rename a folder while its lock is open
            pass
        say(f"set the earlier run aside as {renameAside(self.path)}")

    def _goesOnExactly(self, stored: Mapping[str, Any]) -> bool:
        """Tell whether training on will equal one uninterrupted run, as far as code and libraries decide that."""
        versions = _versions()
        earlier = {name: version for name, version in stored.get("versions", {}).items() if not name.endswith(".py")}
        if moved := [f"{name} {version}" for name, version in earlier.items() if versions.get(name) != version]:
            say(f"warning: this run began under {', '.join(moved)}, so it may not go on bit for bit")
        return not (moved or self._isUpgraded(stored) or self.unreadable)

    def record(self, trains: bool = True) -> bool:
        """Write `condition.json` and copy the user's files. Tell whether all training has had the same code."""
        stored, settings = begunRun(self.path), self.condition.settings()
        isExact = not stored or (stored.get("exact", True) and not self.changes())
        if stored and trains:
            isExact &= self._goesOnExactly(stored) and (begunExtension(self.path) or stored).get("exact", True)
        elif stored:  # the policies stay, and so does what they were trained under
            theirs = self.condition.completeStored(stored["settings"])
            settings |= {key: theirs[key] for key in (*BUDGET_KEYS, *IN_STEPS)}
            isExact &= not self._isUpgraded(stored)
        copies, defaults = {key: self._copyOf(key, stored) for key in self._inputs}, self.condition.defaults(settings)
        movedNow = [key for key in settings if settings[key] != defaults[key]]
        content = {
            "experiment": self.experiment,
            "ownScript": self._isOwn,
            "replaced": dict(self.replaced),
            "settings": settings,
            "moved": movedKeys(stored, type(self.condition)) if stored else movedNow,
            "inputs": {key: copy.top.relative_to(self.path / "inputs").as_posix() for key, copy in copies.items()},
            "versions": stored.get("versions", _versions()) if stored else _versions(),
            "sources": {"release": release(), "modules": dict(self.sources)},
            "exact": isExact,
        }
        writeJson(workFolder(self.path) / "condition.json", "condition", content)
        for copy in (*copies.values(), *self._moduleCopies()):
            if not copy.isWhole():
                copy.make()
        return isExact

    def _copyOf(self, key: str, stored: Mapping[str, Any] | None) -> Copy:
        if stored and (kept := self._keptCopy(stored, key)).isWhole():
            return kept
        isTaken = key.casefold() in {name.parts[0].partition(".")[0].casefold() for name in self.modules}
        return Copy.named(self._inputs[key], self.path / "inputs" / (f"{key}.input" if isTaken else key))
