"""Everything that resuming needs, saved so that a kill at any moment leaves the last checkpoint whole.

`state.npz` is replaced in one step and names the segments that hold the replay. A segment never changes: it is
written before the state that first names it, and deleted after the state that last did has been replaced.
"""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from rlcompose.contracts import Array
from rlcompose.errors import BadInput, DamagedFile
from rlcompose.run.migrations import upgraded
from rlcompose.state import GrowingRows, packState, unpackState
from rlcompose.storage.files import PathLike, onceFree, readArchive, unlessInUse, writeArchive, writing

_STATE, _LAST = "state.npz", "last.npz"


def statePath(run: PathLike) -> Path:
    """Name the file that holds a run's latest models."""
    last = Path(run, "checkpoint", _LAST)
    return last if last.exists() else last.with_name(_STATE)


class Checkpoint:
    """The `checkpoint/` folder of a run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._segments: dict[str, list[list[int]]] = {}

    def _segmentPath(self, name: str, start: int, stop: int) -> Path:
        return self.folder / f"{name}-{start}-{stop}.npz"

    def save(self, state: Mapping[str, Any]) -> None:
        """Store a tree of state, writing only those `GrowingRows` that are not yet on disk."""
        segments: dict[str, list[list[int]]] = {}

        def stored(node: Any, name: str) -> Any:
            if isinstance(node, GrowingRows):
                segments[name] = self._appendSegments(name, node)
                return {"first": node.first, "stop": node.stop, "segments": segments[name]}
            if isinstance(node, Mapping):
                return {key: stored(child, f"{name}.{key}".lstrip(".")) for key, child in node.items()}
            return [stored(child, f"{name}.{i}") for i, child in enumerate(node)] if isinstance(node, list) else node

        writeArchive(self.folder / _STATE, "checkpoint", stored(packState(state), ""))
        self._segments = segments
        named = {self._segmentPath(name, *span) for name, spans in segments.items() for span in spans}
        for path in {*self.folder.glob("*.npz")} - named - {self.folder / _STATE}:
            with nullcontext() if path.name == _LAST else unlessInUse(), writing(path):  # a spare segment is harmless
                onceFree(path, path.unlink)

    def saveLast(self, state: Mapping[str, Any]) -> None:
        """Keep the models that a run ended with, where its checkpoint is from before the last batch."""
        writeArchive(self.folder / _LAST, "checkpoint", packState(state))

    def _appendSegments(self, name: str, rows: GrowingRows) -> list[list[int]]:
        spans = [span for span in self._segments.get(name, []) if span[1] > rows.first]
        start = spans[-1][1] if spans else rows.first
        for block in rows.read(start):
            spans.append([start, start + len(block)])
            writeArchive(self._segmentPath(name, *spans[-1]), "rows", {"start": start, "rows": block})
            start += len(block)
        return spans

    def load(self) -> dict[str, Any] | None:
        """Give the stored tree, or None if there is none. Every file is verified before anything is handed over."""

        def restored(node: Any, name: str) -> Any:
            if isinstance(node, dict) and node.keys() == {"first", "stop", "segments"}:
                spans = self._segments[name] = node["segments"]
                for span in spans:
                    self._readSegment(name, *span)
                return GrowingRows(node["first"], node["stop"], lambda start: self._readFrom(name, spans, start))
            if isinstance(node, dict):
                return {key: restored(child, f"{name}.{key}".lstrip(".")) for key, child in node.items()}
            return [restored(child, f"{name}.{i}") for i, child in enumerate(node)] if isinstance(node, list) else node

        path = self.folder / _STATE
        return upgraded(unpackState(restored(readArchive(path, "checkpoint"), ""))) if path.exists() else None

    def _readSegment(self, name: str, start: int, stop: int) -> Array:
        path = self._segmentPath(name, start, stop)
        if not path.exists():
            raise DamagedFile(f"{path} is missing")
        segment = readArchive(path, "rows")
        if (segment["start"], len(segment["rows"])) != (start, stop - start):
            raise DamagedFile(f"{path} is damaged: it holds other rows than its name says")
        return segment["rows"]

    def _readFrom(self, name: str, spans: list[list[int]], first: int) -> Iterator[Array]:
        for start, stop in spans:
            yield self._readSegment(name, start, stop)[max(first - start, 0) :]


def loadState(folder: PathLike) -> dict[str, Any]:
    """Give what a run's script named as its `state`, as it stood at the last checkpoint."""
    if not (path := statePath(folder)).exists():
        raise BadInput(f"{folder} has no checkpoint")
    return upgraded(unpackState(readArchive(path, "checkpoint")["script"]))


def dropReplay(folder: PathLike) -> int:
    """Take the replay out of a run's checkpoint, and give the bytes freed. An extension then has to refill it."""
    path = Path(folder, "checkpoint", _STATE)
    if segments := list(path.parent.glob("replay*.npz")):
        state = readArchive(path, "checkpoint")
        writeArchive(path, "checkpoint", {name: part for name, part in state.items() if name != "replay"})
    with writing(path.parent):
        numBytes = sum(segment.stat().st_size for segment in segments)
        for segment in segments:
            onceFree(segment, segment.unlink)
    return numBytes
