"""The package works away from its checkout. It borrows this environment's libraries, so nothing is fetched."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, TINY

PIP = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("route", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_the_command_trains_once_installed(tmp_path, route):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "trainedModels", "build", "*.egg-info", "__py*"))
    if route == "wheel":
        call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source)  # by way of the sdist
        call(*PIP, "--target", site, *tmp_path.glob("*.whl"))
    else:
        for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "all"]):
            call("git", *words, cwd=source)
        call(*PIP, "--target", site, f"git+{source.as_uri()}")
    shutil.rmtree(source)
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"bin", "rlcompose"}
    assert (site / "rlcompose" / "visualize" / "scenes" / "player.html").exists()

    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert call(sys.executable, "-c", "import rlcompose.exec.cli as c; print(c.__file__)", **options).startswith(
        str(site)
    )
    words = [f"{key}={json.dumps(value)}" for key, value in (TINY | {"numWolves": 1, "compile": False}).items()]
    summary = json.loads(call(site / "bin" / "rlcompose", "trainMADDPG", "fast", *words, "--json", **options))
    assert (tmp_path / summary["folder"] / "policies.npz").exists()
