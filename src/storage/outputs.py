"""Whether a command may write where its user tells it to."""

import filecmp
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from rlcompose.errors import BadInput
from rlcompose.storage.files import PathLike, filesOf, readJson

_RUN_FILES = "condition.json summary.json metrics.csv policies.npz trajectories.npz checkpoint snapshots inputs"
_STUDY_FILES = "study.json results.csv pool.json crossPlay.csv crossPlay.png logs outdated"
_OWNERS = {
    "condition.json": ("run", {*_RUN_FILES.casefold().split(), "extension", "tensorboard", ".lock"}),
    "study.json": ("study", {*_STUDY_FILES.casefold().split(), ".lock"}),
    "participant.json": ("participant", {"participant.json", "trial*.csv", "trial-*.npz", "answer-*", "begun-*"}),
    "parts.json": ("study", {"parts.json", "results.csv", ".lock"}),
}
"""By the file that marks a folder: what it is, and the names in it that are its own. Pictures can be redrawn."""


def _isStored(marker: Path) -> bool:
    """Tell our file from a condition or a study that a user has saved under the same name."""
    return marker.is_file() and b'"formatVersion"' in marker.read_bytes()


def _places(path: Path) -> set[Path]:
    """Give the entry that writing would replace, and where that leads if it is a link."""
    return {path.parent.resolve() / path.name, path.resolve()} if path.name != ".." else {path.resolve()}


def refuseOwned(path: Path) -> None:
    """Refuse a file or a folder that is, or lies in, one of a run's or a study's own."""
    for place in _places(path):
        for folder in place.parents:
            name = place.relative_to(folder).parts[0]
            for marker, (owner, names) in _OWNERS.items():
                if any(fnmatchcase(name.casefold(), own) for own in names) and _isStored(folder / marker):
                    raise BadInput(f"{path} would overwrite the {name} of the {owner} in {folder}; choose another name")


def _isWithin(path: Path, source: Path) -> bool:
    around = (each for place in _places(path) for each in (place, *place.parents))
    return source.exists() and any(each.exists() and each.samefile(source) for each in around)


def _originals(run: Path, path: Path) -> Iterator[Path]:
    """Give the user's files that a run was made from: where its keys name them, and `path` if it equals a copy."""
    with suppress(BadInput):  # whoever reads the run reports that
        settings = readJson(run / "condition.json", "condition")["settings"]
        keys = {copy.name.partition(".")[0] for copy in run.glob("inputs/*")}
        yield from (Path(settings[key]) for key in keys if isinstance(settings.get(key), str) and settings[key])
    copies = filesOf(run / "inputs").values() if path.is_file() and (run / "inputs").is_dir() else ()
    if any(filecmp.cmp(path, copy, shallow=False) for copy in copies):
        yield path


def _sources(source: Path, path: Path) -> Iterable[Path]:
    if not any(_isStored(source / marker) for marker in _OWNERS):
        return [source]
    return {
        file for run in (source, *source.glob("runs/*"), *source.glob("*/runs/*")) for file in _originals(run, path)
    }


def checkWritable(folder: Path) -> None:
    """Refuse a folder in which no file can be made, or which cannot be made itself. Only trying tells on every disk."""
    try:
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.is_symlink() or place.exists())
        (probe := nearest / f".probe-{uuid.uuid4().hex}").touch()
        probe.unlink()
    except OSError as error:
        raise BadInput(f"cannot write in {folder}: {error.strerror or error}; choose another folder") from error


def checkOutputs(*outputs: PathLike | None, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work, to write a file over a run's or a study's own, an input or another output.

    A folder that cannot be written to is refused too.

    `inputs` are the files and folders that the command reads. A run or a study among them stands for the user's files
    that it was made from. None is skipped, as for a flag that was not given.
    """
    sources, taken = [Path(source) for source in inputs if source], set[str]()
    for path in (Path(output) for output in outputs if output):
        try:
            refuseOwned(path)
            if path.is_dir():
                raise BadInput(f"{path} is a folder; name a file")
            for source in (each for given in sources for each in _sources(given, path)):
                if _isWithin(path, source):
                    harm = "add to or alter" if source.is_dir() else "overwrite"
                    raise BadInput(f"{path} would {harm} the input {source}; choose another name")
        except (OSError, RuntimeError) as error:  # a name that is too long, or a circle of links
            raise BadInput(f"cannot write {path}: {getattr(error, 'strerror', error)}") from error
        if (name := str(path.resolve()).casefold()) in taken:
            raise BadInput(f"{path} is named for two outputs; give each a name of its own")
        taken.add(name)
        checkWritable(path.parent)
