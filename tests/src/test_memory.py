from types import SimpleNamespace

import psutil
import pytest

from rlcompose.process.memory import freeMemory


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
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert freeMemory(tmp_path) == free
