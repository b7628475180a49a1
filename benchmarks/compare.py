"""Run the peers and rlcompose in turn on the same work, and print the tables of docs/performance.md."""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import mujocoStepping
import numpy as np
from measuring import BARE, ROOT, command, measure, peakRate, roundArithmetic, spread, train

from rlcompose.buffers.miniBatch import Layout, MiniBatch
from rlcompose.buffers.replay import ReplayBuffer
from rlcompose.run.checkpoint import Checkpoint


def peer(environment: str, script: str, *words: object) -> dict[str, Any]:
    python = ROOT / f".venv-{environment}/bin/python"
    return measure([str(python), str(ROOT / "benchmarks/peers" / script), *map(str, words)])


CHASE = ("trainMADDPG", "maxEpisode=2600", "logEvery=100", *BARE)
CLASSIC = ("trainDDPG", "pendulumClassic", *BARE)
IPPO = ("trainParticle", "scenario=navigation", "learner=mappo", "localCritic=agents", "shareWeights=agents", *BARE)
IPPO += ("numWorlds=82", "learnInterval=2048", "minibatchSize=512", "maxEpisode=8200")
SBX = ("sbx", "runStableBaselines.py", "--library", "sbx")
WORK: dict[str, tuple[Callable[[], dict[str, Any]], list[str]]] = {
    "BenchMARL": (partial(peer, "torch", "runBenchmarl.py", "--steps", 8000), []),
    "Default chase": (partial(train, *CHASE), ["BenchMARL"]),
    "Chase, old wiring": (lambda: measure(command("benchmarks/oldWiring.py")), ["BenchMARL"]),
    "Stable-Baselines3": (partial(peer, "torch", "runStableBaselines.py", "--worlds", 1, "--steps", 1500), []),
    "SBX": (partial(peer, *SBX, "--worlds", 1, "--steps", 4000), []),
    "Pendulum": (partial(train, *CLASSIC, "maxEpisode=60", "logEvery=1"), ["SBX", "Stable-Baselines3"]),
    "SBX, 16 worlds": (partial(peer, *SBX, "--steps", 16_000, "--dispatch", "async"), []),
    "Pendulum, 16 worlds": (partial(train, *CLASSIC, "maxEpisode=240", "numWorlds=16"), ["SBX, 16 worlds"]),
    "JaxMARL": (partial(peer, "jaxmarl", "runJaxmarl.py"), []),
    "Independent PPO": (partial(train, *IPPO), ["JaxMARL"]),
}


def peers(repeats: int) -> None:
    peaks, results = [], {name: list[dict[str, Any]]() for name in WORK}
    for _ in range(repeats):
        peaks.append(peakRate())
        for name, (run, _) in WORK.items():
            results[name].append(run())
    speeds = {name: np.array([result["stepsPerSecond"] for result in results[name]]) for name in WORK}
    print("| Work | Steps a second | Times | First round, s | Peak GB |\n|---|---|---|---|---|")
    for name, (_, rivals) in WORK.items():
        startUp, peak = ([result[key] for result in results[name]] for key in ("startUp", "peakGB"))
        ratios = "; ".join(f"{spread(speeds[name] / speeds[rival], 2)} {rival}" for rival in rivals)
        print(f"| {name} | {spread(speeds[name])} | {ratios} | {spread(startUp, 1)} | {np.median(peak):.2f} |")
    arithmetic = roundArithmetic([16, 16, 16, 14])
    print(f"\nThe processor's peak is {spread(peaks)} GFLOP a second, and a round needs {arithmetic:.2f} GFLOP")
    print(f"The default chase reaches {spread(speeds['Default chase'] * arithmetic / peaks)}% of the peak")


def collecting(repeats: int) -> None:
    """Play without learning, with two or more cores."""
    for script, *words in (
        ("trainDDPG", "env=Hopper-v5", "numWorlds=20", "maxEpisode=2500"),
        ("trainPettingZoo", "env=pettingzoo.sisl.multiwalker_v10", "numWorlds=20", "maxEpisode=160"),
    ):
        words += ["learningStart=1000000", "logEvery=1000", *BARE]
        turns = [[train(script, *words, *more) for more in ([], ["envProcesses=1"])] for _ in range(repeats)]
        ours, theirs = np.array([[result["stepsPerSecond"] for result in turn] for turn in turns]).T
        print(f"{words[0]}: {spread(ours)} steps a second, {spread(ours / theirs, 2)} times one core")


def keras(repeats: int) -> None:
    words, ratios = CHASE[1:], []
    for _ in range(repeats):
        shipped, own = train("trainMADDPG", *words), train("kerasChase", *words, top="benchmarks")
        ratios.append(own["stepsPerSecond"] / shipped["stepsPerSecond"])
    print(f"Keras copies of the default chase's networks run at {spread(ratios, 2)} times the shipped speed")


def packs(repeats: int) -> None:
    """Time rounds of the default chase, and of pooled critics with the same widths and minibatch."""
    sizes = [(3, False), (10, False), (30, False), (10, True), (30, True), (100, True)]
    pooled, costs = ["pooledCritic=true", "numNeighbours=5"], {size: list[dict[str, Any]]() for size in sizes}
    for _ in range(repeats):
        for numWolves, isPooled in sizes:
            words = command("benchmarks/roundCost.py", f"numWolves={numWolves}", *pooled * isPooled)
            costs[numWolves, isPooled].append(measure(words))
    rounds = {size: np.array([cost["round"] for cost in costs[size]]) for size in sizes}
    print("| Wolves | Pooled | Round, ms | Playing 100 steps, ms | A replayed step, bytes |\n|---|---|---|---|---|")
    for size in sizes:
        playing, rowBytes = (np.median([cost[key] for cost in costs[size]]) for key in ("playing", "rowBytes"))
        print(f"| {size[0]} | {size[1]} | {spread(rounds[size])} | {playing:.1f} | {rowBytes:,.0f} |")
    print(f"\nWith 30 wolves, a pooled round is {spread(rounds[30, False] / rounds[30, True], 1)} times as fast")
    print(f"From 10 to 100 wolves, it grows {spread(rounds[100, True] / rounds[10, True], 1)} times")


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
    parts = {part.__name__: part for part in (peers, collecting, keras, packs, waits, checkpoints, mujoco)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.repeats)
        print(flush=True)


if __name__ == "__main__":
    main()
