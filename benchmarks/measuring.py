"""What the benchmarks share: running a command and measuring it, and the machine's limit."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rlcompose.process.machine import availableCores

ROOT = Path(__file__).resolve().parent.parent
BARE = ["evaluateEvery=0", "evaluationEpisodes=10", "pictures=false", "saveAllmodels=false"]
"""Switches off what the peers do not do either."""


def command(script: str, *words: object) -> list[str]:
    """Spell the command that runs one of our scripts."""
    return [sys.executable, str(ROOT / script), *map(str, words)]


def _hasLearned(metrics: Path) -> bool:
    lines = metrics.read_text().splitlines() if metrics.exists() else []
    return len(lines) > 1 and any(
        "Loss" in name and cell for name, cell in zip(lines[0].split(","), lines[-1].split(","), strict=False)
    )


def measure(words: Sequence[str], metrics: Path | None = None) -> dict[str, Any]:
    """Run a command that prints JSON, and add its peak memory and the seconds until its first learning round.

    That moment is the command's own `firstRoundAt`, or when a loss first shows in `metrics`.
    """
    began, firstRoundAt = time.time(), None
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(words, stdout=out, stderr=errors)
        while (
            metrics
            and not firstRoundAt
            and not (metrics.parent / "summary.json").exists()
            and time.time() < began + 120
        ):
            time.sleep(0.05)
            firstRoundAt = time.time() if _hasLearned(metrics) else None
        _, status, usage = os.wait4(process.pid, 0)
        out.seek(0), errors.seek(0)
        if status:
            raise SystemExit(f"{' '.join(words)} failed:\n{errors.read()}")
        text = out.read()
    result = json.loads(text if metrics else text.splitlines()[-1])
    peakBytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return result | {"startUp": result.get("firstRoundAt", firstRoundAt or np.nan) - began, "peakGB": peakBytes / 1e9}


def train(script: str, *words: object, top: str = "exec") -> dict[str, Any]:
    """Train in a scratch folder, and give the summary as `measure` does."""
    with tempfile.TemporaryDirectory() as folder:
        return measure(command(f"{top}/{script}.py", *words, "--out", folder, "--json"), Path(folder, "metrics.csv"))


def peakRate() -> float:
    """Measure the processor's peak in GFLOP a second: `peak.c` on all cores at once, at its best vector width."""
    with tempfile.TemporaryDirectory() as folder:
        rates, program = [], f"{folder}/peak"
        for width in (16, 32, 64):
            options = ["-O2", "-march=native", "-ffp-contract=fast", f"-DBYTES={width}"]
            subprocess.run(["cc", *options, ROOT / "benchmarks/peak.c", "-o", program], check=True)
            cores = [subprocess.Popen(program, stdout=subprocess.PIPE) for _ in range(availableCores())]
            rates.append(sum(float(core.communicate()[0].split()[0]) for core in cores))
    return max(rates)


def roundArithmetic(observationSizes: Sequence[int], widths: Sequence[int] = (128, 128), rows: int = 1024) -> float:
    """Count the GFLOP in the matrix products that one MADDPG round needs, with five numbers in an action."""
    total = 0
    for size in observationSizes:
        actor = [a * b for a, b in itertools.pairwise([size, *widths, 5])]
        critic = [a * b for a, b in itertools.pairwise([sum(observationSizes) + 5 * len(observationSizes), *widths, 1])]
        for layers in (actor, critic):  # the target, the trained network, its kernels' gradients, and back through it
            total += 3 * sum(layers) + sum(layers[1:])
        total += sum(critic) + sum(critic[1:]) + 5 * widths[0]  # Q for the actor's loss, and back to its own action
    return 2 * rows * total / 1e9


def spread(values: Sequence[float], digits: int = 0) -> str:
    """Give the median with the lowest and the highest."""
    return f"{np.median(values):,.{digits}f} ({min(values):,.{digits}f} to {max(values):,.{digits}f})"
