"""A run's folder: its name, whose run it holds, and the lock that keeps a second process out."""

import hashlib
import itertools
import platform
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from rlcompose.conditions import MADDPGCondition, RunCondition
from rlcompose.errors import BadInput
from rlcompose.process.console import say
from rlcompose.run.imports import ownModules
from rlcompose.storage.files import filesOf, readJson, replacing, writeJson, writing
from rlcompose.storage.text import nameAfter

LOCK = ".lock"


def defaultName(experiment: str, condition: RunCondition) -> str:
    """Name a run after the keys that differ from their defaults. The learner's come last, where a long name is cut."""
    defaults, identity = condition.defaults(), condition.identity()
    keys = sorted(identity, key=lambda key: (key != "seed" and key in MADDPGCondition.model_fields, key))
    moved = nameAfter({key: identity[key] for key in keys if identity[key] != defaults[key]})
    return f"{experiment}_{moved}" if moved else experiment


def inputCopy(folder: Path, key: str, original: str | Path) -> Path:
    """Name the copy that a run keeps of a user's file or folder."""
    return folder / "inputs" / f"{key}{Path(original).suffix}"


def _isCopyOf(copy: Path, source: Path) -> bool:
    copies, originals = filesOf(copy), filesOf(source)
    hasSameNames = copy.exists() and copies.keys() == originals.keys()
    return hasSameNames and all(copies[name].read_bytes() == originals[name].read_bytes() for name in copies)


def _keepCopy(copy: Path, source: Path) -> None:
    """Copy a file or a folder, whole or not at all. An earlier copy is kept under a number."""
    partial = copy.with_name(f".incoming-{copy.name}")
    with writing(copy):
        shutil.rmtree(partial, ignore_errors=True)
        for name, file in filesOf(source).items():
            with replacing(partial / name) as scratch:
                scratch.write_bytes(file.read_bytes())
        if copy.exists():
            copy.rename(copy.with_name(f"{copy.stem}.old{_numCopies(copy)}{copy.suffix}"))
        partial.rename(copy)


def _numCopies(copy: Path) -> int:
    return sum(path.name.partition(".")[0] == copy.stem for path in copy.parent.iterdir())


def readCondition(folder: Path) -> dict[str, Any]:
    """Read a run's `condition.json`."""
    if not (folder / "condition.json").is_file():
        raise BadInput(f"{folder} is not a run folder: it has no condition.json")
    return readJson(folder / "condition.json", "condition")


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in ("rlcompose", "tensorflow", "numpy", "mujoco", "gymnasium"):
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


@dataclass(frozen=True)
class RunFolder:
    """A folder and the run that wants it. `script` is the user's own file, or None for a built-in experiment."""

    path: Path
    experiment: str
    condition: RunCondition
    script: Path | None

    @property
    def _inputs(self) -> Mapping[Path, Path]:
        """The user's files that the run rests on, by the paths of their copies."""
        named = {key: getattr(self.condition, key) for key in self.condition.inputFileKeys()} | {"script": self.script}
        modules = ownModules(self.script) if self.script else {}
        copies = {self.path / "inputs" / name: file for name, file in modules.items()}
        return copies | {inputCopy(self.path, key, file): Path(file) for key, file in named.items() if file}

    def _changedInputs(self) -> dict[Path, Path]:
        return {copy: file for copy, file in self._inputs.items() if not _isCopyOf(copy, file)}

    def checkIsOurs(self, acceptChanges: bool) -> None:
        """Refuse a folder that holds anything but this very run."""
        for source in self._inputs.values():
            if self.path.resolve().is_relative_to(source.resolve()):
                raise BadInput(f"{self.path} lies within {source}, of which the run keeps a copy; choose another --out")
        if not (self.path / "condition.json").exists():
            if self.path.is_file() or any(not entry.name.startswith(".") for entry in self.path.glob("*")):
                raise BadInput(f"{self.path} exists and holds no run; choose another --out")
            return
        stored, remedy = readCondition(self.path), "Choose another --out, or add --fresh to set that run aside"
        if stored["experiment"] != self.experiment:
            raise BadInput(f"{self.path} holds a run of {stored['experiment']}, not of {self.experiment}. {remedy}")
        theirs, ours = self.condition.completeStored(stored["settings"]), self.condition.identity()
        theirs |= {key: ours[key] for key in self.condition.inputFileKeys() if theirs[key] and ours[key]}  # by content
        if differences := [f"{key}: {theirs[key]} there, {ours[key]} here" for key in ours if theirs[key] != ours[key]]:
            raise BadInput(f"{self.path} holds a run of another condition ({'; '.join(differences)}). {remedy}")
        changed = [str(file) for copy, file in self._changedInputs().items() if copy.exists()]
        changed += [f"the script {self.experiment}"] * (stored["ownScript"] != bool(self.script))
        if changed and not acceptChanges and any(self.path.glob("**/checkpoint")):
            raise BadInput(
                f"{' and '.join(changed)} changed after the run in {self.path} began. "
                "Add --continue to go on with the run as it stands, or --fresh to set it aside and start again"
            )

    def finishedSummary(self) -> dict[str, Any] | None:
        """Give the summary if the run has already played all the episodes that are asked for."""
        path = self.path / "summary.json"
        summary = readJson(path, "summary") if path.exists() else None
        return summary if summary and summary["episodes"] >= self.condition.maxEpisode else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder and hold it. The system frees the lock when a process dies."""
        import filelock  # late, to keep --help quick

        lock = filelock.FileLock(self.path / LOCK, blocking=False)
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except filelock.Timeout:
                raise BadInput(f"another process is training in {self.path}") from None
        try:
            yield
        finally:
            lock.release()

    def setAside(self) -> None:
        """Rename a stored run to NAME.old1, NAME.old2 and so on."""
        if not (self.path / "condition.json").exists():
            return
        for file in self._inputs.values():
            if file.resolve().is_relative_to(self.path.resolve()):
                raise BadInput(f"--fresh would move {file}, which this run needs; copy it out of {self.path} first")
        with self.locked():  # refuses a live run; Windows cannot rename a folder while its lock is open
            names = (Path(f"{self.path.resolve()}.old{number}") for number in itertools.count(1))
            aside = next(name for name in names if not name.exists())
        with writing(aside):
            self.path.rename(aside)
        say(f"set the earlier run aside as {aside}")

    def record(self, script: Path) -> None:
        """Write `condition.json` and copy the user's files."""
        path = self.path / "condition.json"
        versions = _versions() | {script.name: hashlib.sha256(script.read_bytes()).hexdigest()[:12]}
        earlier = readCondition(self.path).get("versions", versions) if path.exists() else versions
        if earlier.items() - versions.items():
            moved = ", ".join(f"{name} {version}" for name, version in earlier.items() if versions.get(name) != version)
            say(f"warning: this run began under {moved}, so it may not go on bit for bit")
        content = {"experiment": self.experiment, "ownScript": self.script is not None}
        writeJson(path, "condition", {**content, "settings": self.condition.settings(), "versions": earlier})
        for copy, file in self._changedInputs().items():
            _keepCopy(copy, file)
