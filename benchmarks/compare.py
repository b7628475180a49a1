"""Run the peers and rlcompose in turn on the same work, and print the tables of docs/performance.md."""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mujocoStepping
import numpy as np
from measuring import BARE, ROOT, command, matrixRate, measure, roundArithmetic, spread, train

from rlcompose.buffers.miniBatch import Layout, MiniBatch
from rlcompose.buffers.replay import ReplayBuffer
from rlcompose.run.checkpoint import Checkpoint


def peer(script: str, *words: str) -> dict[str, Any]:
    return measure([str(ROOT / ".venv-peers/bin/python"), str(ROOT / "benchmarks/peers" / script), *words])


CLASSIC = ("trainDDPG", "pendulumClassic", *BARE)
WORK: dict[str, tuple[Callable[[], dict[str, Any]], str | None]] = {
    "BenchMARL, 1,000 worlds": (lambda: peer("runBenchmarl.py"), None),
    "Default chase": (
        lambda: train("trainMADDPG", "maxEpisode=3100", "logEvery=100", *BARE),
        "BenchMARL, 1,000 worlds",
    ),
    "Chase, old wiring": (lambda: measure(command("benchmarks/oldWiring.py")), "BenchMARL, 1,000 worlds"),
    "Stable-Baselines3, 1 world": (lambda: peer("runStableBaselines.py", "--worlds", "1", "--steps", "3000"), None),
    "Pendulum, 1 world": (lambda: train(*CLASSIC, "maxEpisode=75"), "Stable-Baselines3, 1 world"),
    "Pendulum, 16 worlds": (lambda: train(*CLASSIC, "maxEpisode=240", "numWorlds=16"), "Stable-Baselines3, 1 world"),
    "Stable-Baselines3, 16 worlds": (lambda: peer("runStableBaselines.py", "--steps", "3200"), None),
}


def peers(repeats: int) -> None:
    rates, results = [], {name: list[dict[str, Any]]() for name in WORK}
    for _ in range(repeats):
        for name, (run, _) in WORK.items():
            if name == "Default chase":
                rates.append(matrixRate())
            results[name].append(run())
    speeds = {name: np.array([result["stepsPerSecond"] for result in results[name]]) for name in WORK}
    print("| Work | Steps a second | Times the peer | First round, s | Peak GB |\n|---|---|---|---|---|")
    for name, (_, rival) in WORK.items():
        startUp, peak = (np.median([result[key] for result in results[name]]) for key in ("startUp", "peakGB"))
        ratio = spread(speeds[name] / speeds[rival], 1) if rival else ""
        print(f"| {name} | {spread(speeds[name])} | {ratio} | {startUp:.1f} | {peak:.2f} |")
    arithmetic = roundArithmetic([16, 16, 16, 14])
    limits = 100 * np.array(rates) / arithmetic
    print(
        f"\nMatrix rate {spread(rates)} GFLOP/s; a round needs {arithmetic:.2f} GFLOP; limit {spread(limits)} steps/s"
    )
    print(f"The default chase reaches {spread(100 * speeds['Default chase'] / limits)}% of the limit\n")


def keras(repeats: int) -> None:
    words, ratios = ("maxEpisode=3100", "logEvery=100", *BARE), []
    for _ in range(repeats):
        shipped, own = train("trainMADDPG", *words), train("kerasChase", *words, top="benchmarks")
        ratios.append(own["stepsPerSecond"] / shipped["stepsPerSecond"])
    print(f"Keras copies of the default chase's networks run at {spread(ratios, 2)} times the shipped speed")


def packs(repeats: int) -> None:
    print("| Wolves | GFLOP a round | Round, ms | ms per GFLOP | Playing, ms | Sampling, ms | Replay GB | Peak GB |")
    print("|---|---|---|---|---|---|---|---|")
    for numWolves in (3, 6, 12, 30):
        cost = measure(command("benchmarks/roundCost.py", numWolves))
        cells = [cost["GFLOP"], cost["round"], cost["round"] / cost["GFLOP"], cost["playing"], cost["sampling"]]
        print("|", numWolves, *(f"| {cell:.2f}" for cell in [*cells, cost["replayGB"], cost["peakGB"]]), "|")


def waits(repeats: int) -> None:
    commands = {
        "--help": command("exec/trainMADDPG.py", "--help"),
        "A refused condition": command("exec/trainMADDPG.py", "numWolfs=3"),
        "Evaluating 1,000 episodes in each matchup": command(
            "exec/evaluate.py", ROOT / "trainedModels/pretrained/chase"
        ),
    }
    for name, words in commands.items():
        seconds = []
        for _ in range(repeats):
            began = time.perf_counter()
            subprocess.run(words, capture_output=True, check=name != "A refused condition")
            seconds.append(time.perf_counter() - began)
        print(f"{name}: {spread(seconds, 2)} s")


def checkpoints(repeats: int) -> None:
    """Time the saving of a minute's rows, at 4,500 steps a second, and of an array as large as the default models."""
    layout, buffer, seconds = Layout((16, 16, 16, 14), (5,) * 4), ReplayBuffer(1_000_000), []
    rows, models = np.random.default_rng(0).random((60 * 4500, layout.width), np.float32), np.ones(750_000, np.float32)
    with tempfile.TemporaryDirectory(dir=ROOT) as folder:
        checkpoint = Checkpoint(Path(folder))
        for _ in range(repeats + 2):
            buffer._write(MiniBatch(rows, layout))
            began = time.perf_counter()
            checkpoint.save({"replay": buffer.getState(), "models": models})
            seconds.append(time.perf_counter() - began)
    print(f"A checkpoint takes {spread(seconds, 2)} s, which is {100 * np.median(seconds) / 60:.1f}% of a default run")


def mujoco(repeats: int) -> None:
    mujocoStepping.main()
    for script in ("trainWalls", "trainLeash"):
        summary = train(script, "learningStart=1024", "maxEpisode=900", *BARE)
        print(f"{script}: {summary['stepsPerSecond']:,.0f} steps a second while learning")


def main() -> None:
    parts = {part.__name__: part for part in (peers, keras, packs, waits, checkpoints, mujoco)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.repeats)
        print(flush=True)


if __name__ == "__main__":
    main()
