"""What a sweep hands to a process, here or on a cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rlcompose.errors import BadInput
from rlcompose.run.folder import RunFolder
from rlcompose.study.userFiles import digestsOf


class Command(NamedTuple):
    """`entry` is Python code that takes the script, the run's folder, the settings as JSON and the flags."""

    entry: str
    script: str
    settings: Mapping[str, Any]
    flags: Sequence[str]
    budget: Sequence[Any]
    """The fields of a `Budget`."""


@dataclass(frozen=True)
class Job:
    """A run to be trained. `memory` is the bytes that it needs besides its libraries."""

    command: Command
    run: RunFolder
    log: Path
    memory: float
    digests: Mapping[str, str]
    """Of the user's files, as they were when the sweep began."""

    @property
    def folder(self) -> Path:
        return self.run.path

    def whyNotStart(self) -> str | None:
        """Say if a user's file has changed, after which this run would not be of the same condition as the others."""
        try:
            changed = sorted(digestsOf(self.run, self.command.script).items() ^ self.digests.items())
        except BadInput as error:
            return str(error)
        remedy = "put it back and repeat the command, or add --fresh to start all runs again"
        return f"{Path(changed[0][0]).name} changed while the sweep ran; {remedy}" if changed else None
