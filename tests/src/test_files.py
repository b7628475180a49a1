import json

import numpy as np
import pytest

import rlcompose as rl
from rlcompose.errors import DamagedFile
from rlcompose.storage import files

TREE = {"weights": [np.arange(6.0).reshape(2, 3)], "count": 2**100, "nothing": None}


def test_an_archive_round_trips_and_opens_in_plain_numpy(tmp_path):
    files.writeArchive(tmp_path / "new" / "a.npz", "model", TREE)
    np.testing.assert_equal(files.readArchive(tmp_path / "new" / "a.npz", "model"), TREE)
    with np.load(tmp_path / "new" / "a.npz", allow_pickle=False) as archive:
        assert archive["weights/0"][1, 2] == 5


def test_no_flipped_byte_and_no_cut_gives_other_content(tmp_path):
    path = tmp_path / "a.npz"
    files.writeArchive(path, "model", TREE)
    whole, numRefused = path.read_bytes(), 0
    flipped = [whole[:at] + bytes([whole[at] ^ 0x15]) + whole[at + 1 :] for at in range(len(whole))]
    for damaged in flipped + [whole[:at] for at in range(0, len(whole), 7)]:
        path.write_bytes(damaged)
        try:
            np.testing.assert_equal(files.readArchive(path, "model"), TREE)  # the byte was a date or the like
        except DamagedFile as error:
            numRefused += str(path) in str(error)
    assert numRefused > 0.7 * len(whole)


def test_a_newer_format_is_refused_by_name(tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setitem(files.FORMAT_VERSIONS, "policies", 7)
        files.writeArchive(tmp_path / "policies.npz", "policies", {})
    with pytest.raises(rl.BadInput, match="version 7 of the policies format"):
        rl.loadPolicies(tmp_path)
    (tmp_path / "c.json").write_text(json.dumps({"format": "condition", "formatVersion": 9}))
    with pytest.raises(rl.BadInput, match="version 9 of the condition format"):
        files.readJson(tmp_path / "c.json", "condition")


def test_a_write_that_fails_half_way_leaves_the_old_file_and_no_litter(tmp_path):
    files.writeText(tmp_path / "a", "old")
    with pytest.raises(ValueError, match="pickle"):
        files.writeArchive(tmp_path / "a", "model", [np.ones(3), np.array([object()])])
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}
