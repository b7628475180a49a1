"""Time a sweep on two cores against the same sweep on one, and the listing and summarising of 1,000 runs.

Run: python benchmarks/sweepScaling.py [cores] [listing]
The first part takes about two minutes and needs Linux and two idle cores.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from rlcompose.storage.files import readJson, writeJson
from rlcompose.study.results import loadResults

NUM_RUNS = 1000


def timeSweep(study: dict[str, Any], out: Path, *flags: str, cores: list[int] | None = None) -> float:
    """Give the seconds that the whole command takes, start-up included."""
    path = out.with_suffix(".json")
    path.write_text(json.dumps({"script": "trainMADDPG"} | study))
    command = [sys.executable, "-m", "rlcompose.exec.sweep", str(path), "--out", str(out), *flags]
    pin = (lambda: os.sched_setaffinity(0, cores)) if cores else None
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, preexec_fn=pin)
    return round(time.perf_counter() - start, 2)


def compareCores(scratch: Path) -> dict[str, float]:
    """Train four short runs with the default networks, pinned to one core and then to two."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("this needs two cores")
    study = {"base": {"maxEpisode": 1700, "evaluationEpisodes": 200}, "seeds": [0, 1, 2, 3]}
    subprocess.run([sys.executable, "-c", "import tensorflow"], check=True, capture_output=True)  # warms the disk cache
    one, two = timeSweep(study, scratch / "one", cores=cores[:1]), timeSweep(study, scratch / "two", cores=cores)
    return {"oneCoreSeconds": one, "twoCoresSeconds": two, "speedUp": round(one / two, 2)}


def timeListing(scratch: Path) -> dict[str, float]:
    """Train one tiny run, let copies of it stand for 100 conditions with 10 seeds, and time the sweep over them."""
    base, gammas = {"maxEpisode": 1, "evaluationEpisodes": 2}, [step / 100 for step in range(NUM_RUNS // 10)]
    study, out = {"base": base, "grid": {"gamma": gammas}, "seeds": list(range(10))}, scratch / "many"
    listing = timeSweep(study, out, "--dry-run")
    timeSweep(study, out, "--shard", f"1/{NUM_RUNS}")
    first, *others = readJson(out / "study.json", "study")["runs"]
    stored = readJson(out / first["name"] / "condition.json", "condition")
    for run in others:
        settings = stored["settings"] | run["factors"] | {"seed": run["seed"]}
        writeJson(out / run["name"] / "condition.json", "condition", stored | {"settings": settings})
        for name in ("summary.json", "policies.npz"):
            shutil.copy(out / first["name"] / name, out / run["name"])
    summarising = timeSweep(study, out)
    start = time.perf_counter()
    assert (loadResults(out).status == "done").sum() == NUM_RUNS
    loading = round(time.perf_counter() - start, 2)
    return {"dryRunSeconds": listing, "summariseSeconds": summarising, "loadResultsSeconds": loading}


if __name__ == "__main__":
    parts = {"cores": compareCores, "listing": timeListing}
    if not {*sys.argv[1:]} <= parts.keys():
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps({name: parts[name](Path(folder)) for name in sys.argv[1:] or parts}, indent=2))
