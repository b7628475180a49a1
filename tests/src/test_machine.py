import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from rlcompose.process.machine import availableCores, prepareProcess
from rlcompose.process.memory import freeMemory


def layOut(root, groups, contents):
    files = {f"sys/fs/cgroup/{name}": content for name, content in contents.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


@pytest.mark.parametrize(
    ("groups", "limits", "free"),
    [
        (None, {}, 9000),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": 4000}, 4000),
        ("0::/job/step", {"job/step/memory.max": 20_000, "other/memory.max": 1}, 9000),
        ("0::/", {"memory.max": 500}, 500),
        ("4:memory:/job\n2:cpu,cpuacct:/x\n0::/", {"memory/job/memory.limit_in_bytes": 700, "x/memory.max": 1}, 700),
    ],
    ids=["no groups", "a parent's limit", "a limit above what is free", "a container", "version 1"],
)
def test_free_memory_is_the_least_of_the_machines_and_the_jobs_allowances(tmp_path, monkeypatch, groups, limits, free):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=9000))
    layOut(tmp_path, groups, limits)
    assert freeMemory(tmp_path) == free


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        (
            "0::/job",
            {"job/memory.max": 4000, "job/memory.current": 3500, "job/memory.stat": "anon 9\ninactive_file 700"},
        ),
        (
            "4:memory:/",
            {
                "memory/memory.limit_in_bytes": 4000,
                "memory/memory.usage_in_bytes": 3500,
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 500\ntotal_active_file 200",
            },
        ),
    ],
)
def test_what_a_job_already_uses_is_not_free_but_its_cached_files_are(tmp_path, groups, files):
    layOut(tmp_path, groups, files)
    assert freeMemory(tmp_path) == 1200


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("2:cpu,cpuacct:/", {"cpu,cpuacct/cpu.cfs_quota_us": 50_000, "cpu,cpuacct/cpu.cfs_period_us": 100_000}, 1),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100_000}, 64),
    ],
)
def test_a_quota_bounds_the_cores(tmp_path, monkeypatch, groups, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    layOut(tmp_path, groups, files)
    assert availableCores(tmp_path) == cores


@pytest.mark.parametrize(("wish", "visible"), [("", "-1"), ("1", "3")])
def test_a_gpu_that_slurm_offers_is_taken_only_when_asked_for(monkeypatch, wish, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    monkeypatch.setenv("RLCOMPOSE_GPU", wish)
    prepareProcess(1)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == visible


@pytest.mark.long
def test_tensorflow_loads_without_keras_which_still_serves():
    program = "import gc, sys; from rlcompose.learning import tf; tf.ones(1)\n"
    program += "assert 'keras' not in sys.modules and gc.isenabled()\n"
    subprocess.run([sys.executable, "-c", program + "assert tf.keras.optimizers.Adam().iterations == 0"], check=True)
