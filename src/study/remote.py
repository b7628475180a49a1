"""A job on a Dask worker, in a scratch folder, with nothing but what was sent along."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from rlcompose.storage.files import filesOf, readJson, writeJson
from rlcompose.study.parcels import pack, unpack
from rlcompose.study.process import Job, RunProcess, stopAll


class Reply(NamedTuple):
    """What comes back. A run that was stopped has no error, and its folder holds its checkpoint."""

    folder: bytes
    log: bytes
    error: str | None
    wasStopped: bool


def _pointInputs(folder: Path, paths: Mapping[str, str]) -> None:
    """Make a stored condition name its input files as one machine does."""
    if paths and (path := folder / "condition.json").exists():
        stored = readJson(path, "condition")
        writeJson(path, "condition", stored | {"settings": stored["settings"] | paths})


@dataclass(frozen=True)
class Errand:
    """A job with its run folder so far and the user's files. Setting the Dask event `stopName` stops it."""

    job: Job
    folder: bytes
    files: Mapping[str, bytes]
    inputs: Mapping[str, str]
    """Where among `files` each input file is."""
    stopName: str

    @classmethod
    def of(cls, job: Job, stopName: str) -> Self:
        """Gather what a job needs. A user's script may import its neighbours, so they go too."""
        inputs = {key: f"inputs/{key}/{Path(job.settings[key]).name}" for key in job.inputKeys}
        files = {
            Path(name, within).as_posix(): file.read_bytes()
            for key, name in inputs.items()
            for within, file in filesOf(Path(job.settings[key])).items()
        }
        if (script := Path(job.script)).is_absolute():
            paths = [path for path in {script, *script.parent.glob("*.py")} if path.is_file()]
            files |= {f"script/{path.name}": path.read_bytes() for path in paths}
            job = replace(job, script=f"script/{script.name}")
        return cls(job, pack(job.folder), files, inputs, stopName)

    @property
    def size(self) -> int:
        return len(self.folder) + sum(map(len, self.files.values()))

    def __call__(self) -> Reply | None:
        """Train on this worker. Gives None if the sweep was stopped before its turn."""
        import distributed

        worker, stop = distributed.get_worker(), distributed.Event(self.stopName)
        task = worker.state.tasks[worker.get_current_task()]

        def isAbandoned() -> bool:  # Dask cannot interrupt a task, so the task has to look
            return task.state == "cancelled" or worker.status.name.startswith("clos")

        if stop.is_set():
            return None
        with tempfile.TemporaryDirectory(dir=worker.local_directory, ignore_cleanup_errors=True) as scratch:
            job = self._settleIn(Path(scratch))
            process = RunProcess(job, Path(scratch))
            try:
                while not (process.hasEnded(0.5) or isAbandoned() or stop.is_set()):
                    pass
                wasStopped = not process.hasEnded()
            finally:
                stopAll([process])
            if isAbandoned():
                raise distributed.Reschedule
            _pointInputs(job.folder, {key: self.job.settings[key] for key in self.inputs})
            return Reply(pack(job.folder), job.log.read_bytes(), None if wasStopped else process.error(), wasStopped)

    def _settleIn(self, scratch: Path) -> Job:
        for name, data in self.files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(data)
        unpack(self.folder, scratch / "run")
        _pointInputs(scratch / "run", self.inputs)
        return replace(
            self.job, settings={**self.job.settings, **self.inputs}, folder=scratch / "run", log=scratch / "log"
        )
