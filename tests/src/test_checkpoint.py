import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import contentsOf

import rlcompose as rl
from rlcompose.errors import DamagedFile
from rlcompose.run import checkpoint
from rlcompose.run.checkpoint import Checkpoint


def fill(buffer, numbers):
    for number in numbers:
        buffer.append(([number], [0], number, [number + 1]))
    return buffer


def restore(folder, size):
    buffer, saved = rl.getBuffer(size), Checkpoint(folder)
    buffer.setState(saved.load()["replay"])
    return buffer, saved


def places(buffer):
    return buffer.take(np.arange(len(buffer))).table.tolist()


@given(st.integers(1, 10), st.lists(st.integers(0, 15), min_size=1, max_size=4))
def test_a_ring_comes_back_row_for_row_however_it_wrapped_between_saves(tmp_path_factory, size, additions):
    folder, count = tmp_path_factory.mktemp("checkpoint"), 0
    buffer, saved = rl.getBuffer(size), Checkpoint(folder)
    for addition in additions:
        saved.save({"replay": fill(buffer, range(count, count + addition)).getState()})
        count += addition
        buffer, saved = restore(folder, size)
    assert places(buffer) == places(fill(rl.getBuffer(size), range(count)))


def test_rows_are_written_once_and_deleted_once_overwritten(tmp_path):
    buffer, saved = rl.getBuffer(20), Checkpoint(tmp_path)
    saved.save({"replay": fill(buffer, range(10)).getState()})
    first = tmp_path / "replay.rows-0-10.npz"
    written = first.stat()
    saved.save({"replay": fill(buffer, range(10)).getState()})
    assert (first.stat().st_ino, first.stat().st_mtime_ns) == (written.st_ino, written.st_mtime_ns)
    saved.save({"replay": fill(buffer, range(10)).getState()})
    assert set(contentsOf(tmp_path)) == {"state.npz", "replay.rows-10-20.npz", "replay.rows-20-30.npz"}


@pytest.mark.parametrize("numWrites", [0, 1, 2])
def test_a_save_that_dies_at_any_file_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch, numWrites):
    buffer, saved = rl.getBuffer(10), Checkpoint(tmp_path)
    saved.save({"replay": fill(buffer, range(7)).getState()})
    expected, writes = places(buffer), iter([checkpoint.writeArchive] * numWrites)
    monkeypatch.setattr(checkpoint, "writeArchive", lambda *arguments: next(writes)(*arguments))
    with pytest.raises(StopIteration):
        saved.save({"replay": fill(buffer, range(7, 19)).getState()})
    assert places(restore(tmp_path, 10)[0]) == expected


@pytest.mark.parametrize("harm", ["delete", "cut", "swap"])
def test_a_harmed_segment_is_named_before_anything_is_handed_over(tmp_path, harm):
    buffer, saved = rl.getBuffer(20), Checkpoint(tmp_path)
    for _ in range(2):
        saved.save({"replay": fill(buffer, range(5)).getState()})
    first, second = tmp_path / "replay.rows-0-5.npz", tmp_path / "replay.rows-5-10.npz"
    second.write_bytes(first.read_bytes() if harm == "swap" else second.read_bytes()[:-30])
    if harm == "delete":
        second.unlink()
    with pytest.raises(DamagedFile, match=second.name):
        Checkpoint(tmp_path).load()
