"""Where a run folder keeps its policies and trajectories, and their snapshots."""

from pathlib import Path

from rlcompose.errors import BadInput
from rlcompose.storage.files import PathLike


def snapshotPath(folder: PathLike, episode: int, kind: str = "policies") -> Path:
    """Name the file that holds a run's policies, or episodes that they played, as they stood after an episode.

    A run with `maxSteps` numbers them by their steps.
    """
    return Path(folder, "snapshots", f"{kind}-{episode}.npz")


def findInRun(source: PathLike, kind: str, snapshot: int | None) -> Path:
    """Find the policies or trajectories of a run folder or of one of its snapshots. A file stands for itself."""
    if snapshot is None:
        return Path(source, f"{kind}.npz") if Path(source).is_dir() else Path(source)
    if not (path := snapshotPath(source, snapshot, kind)).exists():
        episodes = sorted(int(file.stem.split("-")[1]) for file in path.parent.glob(f"{kind}-[0-9]*.npz"))
        held = f"it has {', '.join(map(str, episodes))}" if episodes else "train with saveAllmodels=true to keep some"
        raise BadInput(f"{source} has no snapshot {snapshot}; {held}")
    return path
