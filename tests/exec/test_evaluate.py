"""What `evaluate` writes, and where it will not."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from support import ROOT, contentsOf

from rlcompose.contracts import Recording
from rlcompose.exec import cli
from rlcompose.storage.trajectories import Trajectories, exportCsv, loadTrajectories


@pytest.mark.parametrize(
    "flags",
    [
        ["--out", "run/policies.npz"],
        ["--rows", "link/../run/metrics.csv"],
        ["--out", "link/snapshots/policies-16.npz"],
        ["--out", "run/a.csv", "--rows", "link/a.csv"],
    ],
)
def test_a_runs_own_files_are_refused_as_outputs(tmp_path, monkeypatch, capsys, flags):
    monkeypatch.chdir(tmp_path)
    before = contentsOf(run := shutil.copytree(ROOT / "tests/fixtures/run-chase-1", tmp_path / "run"))
    (tmp_path / "link").symlink_to(run)
    assert cli.main(["evaluate", "run", *flags]) == 2
    (said,) = capsys.readouterr().err.splitlines()
    assert ("named for two outputs" if len(flags) > 2 else "would overwrite") in said
    assert contentsOf(run) == before


@pytest.mark.parametrize(
    ("shape", "columns", "names"),
    [
        ((3, 2), None, "wolf0.x wolf0.y '=cat0.x '=cat0.y wolf1.x wolf1.y"),
        ((4, 3), None, "wolf0.x wolf0.y wolf0.column2 '=cat0.x"),
        ((3, 6), ["x", "y", "vx", "vy"], "wolf0.x wolf0.y wolf0.column2 wolf0.column3 wolf0.column4"),
        ((3, 3), ["x", "y", "fuel"], "wolf0.x wolf0.y wolf0.fuel '=cat0.x"),
        ((5,), None, "state0 state1 state2 state3 state4"),
        ((), None, "state0"),
    ],
)
def test_any_state_is_exported_under_true_names(tmp_path, shape, columns, names):
    size = int(np.prod(shape))
    states = np.arange(2.0 * size).reshape(1, 2, *shape)
    recording = Recording(states, [np.ones((1, 1, 2))], np.ones((1, 1, 1)), np.array([1]))
    scene = {"bodies": [{"role": role} for role in ("wolf", "=cat", "wolf")]} | (
        {"columns": columns} if columns else {}
    )
    exportCsv(Trajectories(recording, scene), tmp_path / "a.csv")
    row = pd.read_csv(tmp_path / "a.csv").iloc[0]
    for index, name in enumerate(names.split()):
        assert (row[name], row["next." + name.lstrip("'")]) == (index, size + index)
    assert len(row) == 2 + 2 * size + 3


def test_changed_keys_stand_beside_the_scores(tmp_path, capsys):
    words = ["evaluate", str(ROOT / "tests/fixtures/run-chase-1"), "maxTimeStep=3", "individualRewardWolf=true"]
    assert cli.main([*words, "--json", "--rows", str(tmp_path / "rows.csv")]) == 0
    changed = {"maxTimeStep": 3, "individualRewardWolf": True}
    assert json.loads(capsys.readouterr().out)["settings"] == changed
    assert pd.read_csv(tmp_path / "rows.csv")[list(changed)].drop_duplicates().to_dict("records") == [changed]


@pytest.mark.parametrize(("stored", "asked", "speed"), [(1, 3, 3), (1, 10, 10), (1, 0.5, 0.5), (3, 3, 1), (3, 4, 4)])
def test_a_sheep_is_as_much_faster_as_is_asked_and_a_stored_run_keeps_its_physics(tmp_path, stored, asked, speed):
    run = shutil.copytree(ROOT / "tests/fixtures/run-chase-1", tmp_path / "run")
    text = (run / "condition.json").read_text()
    (run / "condition.json").write_text(text.replace('SpeedMultiplier": 1.0', f'SpeedMultiplier": {stored}'))
    flags = ["--matchup", "randomSheep", "--episodes", "40", "--out", str(tmp_path / "a.npz")]
    assert cli.main(["evaluate", str(run), f"sheepSpeedMultiplier={asked}", *flags]) == 0
    recording = loadTrajectories(tmp_path / "a.npz").recording
    sheep, weights = len(recording.actions) - 1, recording.actions[-1][:, 0]
    ratios = recording.states[:, 1, sheep, 2] / (0.1 * 5 * (weights[:, 1] - weights[:, 2]))  # from rest, v = F·dt
    assert np.median(ratios) == pytest.approx(speed)
