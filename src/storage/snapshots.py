"""Where a run folder keeps its policies and trajectories, and their snapshots."""

from pathlib import Path

from rlcompose.errors import BadInput
from rlcompose.storage.files import PathLike


def snapshotPath(folder: PathLike, episode: int, kind: str = "policies") -> Path:
    """Name the file that holds a run's policies, or episodes that they played, as they stood after an episode.

    A run with `maxSteps` numbers them by their steps.
    """
    return Path(folder, "snapshots", f"{kind}-{episode}.npz")


def snapshotsOf(folder: PathLike, kind: str = "policies") -> list[int]:
    """List the numbers of a run's snapshots, in order."""
    return sorted(int(file.stem.split("-")[1]) for file in Path(folder, "snapshots").glob(f"{kind}-[0-9]*.npz"))


def splitSnapshot(source: PathLike) -> tuple[Path, int | None]:
    """Read RUN@N as a run folder and the number of a snapshot, unless a file or a folder has that very name."""
    folder, _, number = str(source).rpartition("@")
    if folder and number.isdecimal() and not Path(source).exists():
        return Path(folder), int(number)
    return Path(source), None


def withAllSnapshots(source: Path) -> list[Path]:
    """Read RUN@all as each of a run's snapshots. Any other path stands for itself."""
    if not str(source).endswith("@all") or source.exists():
        return [source]
    if not (numbers := snapshotsOf(folder := str(source).removesuffix("@all"))):
        raise BadInput(f"{folder} has no snapshots; train with saveAllmodels=true to keep some")
    return [Path(f"{Path(folder)}@{number}") for number in numbers]


def findInRun(source: PathLike, kind: str, snapshot: int | None) -> Path:
    """Find the policies or trajectories of a run folder or of one of its snapshots. A file stands for itself."""
    source, snapshot = splitSnapshot(source) if snapshot is None else (source, snapshot)
    if snapshot is None:
        return Path(source, f"{kind}.npz") if Path(source).is_dir() else Path(source)
    if not (path := snapshotPath(source, snapshot, kind)).exists():
        episodes = snapshotsOf(source, kind)
        held = f"it has {', '.join(map(str, episodes))}" if episodes else "train with saveAllmodels=true to keep some"
        raise BadInput(f"{source} has no snapshot {snapshot}; {held}")
    return path
