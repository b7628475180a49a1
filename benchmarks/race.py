"""Minutes to a good policy: `rlcompose train env=ID maxSteps=N` on well-known worlds, raced against peers' SAC.

Every run has one core to itself. What has been measured is kept in --out, so the command resumes.
"""

import argparse
import json
import os
import queue
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from measuring import ROOT, command

from rlcompose.environment.external.layout import SEED
from rlcompose.exec.experiment.stored import StoredRun, loadRun
from rlcompose.loop.evaluation import VALIDATION_SEED, Evaluate


class Goal(NamedTuple):
    """A return to reach within some steps, on seeds that had no part in choosing the settings."""

    target: float
    maxSteps: int
    peers: tuple[str, ...] = ()
    seeds: range = range(5)


SBX = ("small", "zoo")
METRE = 130 / 30
"""What the multiwalker pays for carrying its package a metre. A drop or a fall costs 100."""
GOALS = {
    "CartPole-v1": Goal(490, 50_000),
    "Pendulum-v1": Goal(-160, 16_000, (*SBX, "rltools"), range(5, 10)),
    "LunarLander-v3": Goal(200, 200_000),
    "LunarLanderContinuous-v3": Goal(200, 160_000, SBX, range(5, 10)),
    "Hopper-v5": Goal(2500, 200_000, SBX, range(5, 10)),
    "HalfCheetah-v5": Goal(6000, 200_000, SBX),
    "mpe2/simple_spread-v4": Goal(-12, 120_000),
    "sisl/multiwalker-v10": Goal(METRE, 240_000, seeds=range(3)),
}
NAMES = {"ours": "rlcompose", "small": "SBX, 2 × 128", "zoo": "SBX, the zoo's settings", "rltools": "RLtools"}
COLOURS = dict(zip(NAMES, ("#0072b2", "#d55e00", "#e69f00", "#009e73"), strict=True))
Curve = Sequence[Sequence[float]]
"""(steps, seconds, mean return) for each validation."""

CORES: queue.Queue[int] = queue.Queue()


def onOneCore(words: Sequence[object]) -> str:
    core = CORES.get()
    try:
        done = subprocess.run(["taskset", "-c", str(core), *map(str, words)], capture_output=True, text=True)
    finally:
        CORES.put(core)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, words))} failed:\n{done.stderr}")
    return done.stdout


def trainOurs(env: str, out: Path, seed: int) -> StoredRun:
    folder = out / f"ours-{seed}"
    keys = [f"env={env}", f"maxSteps={GOALS[env].maxSteps}", f"seed={seed}", "pictures=false"]
    onOneCore(command("exec/train.py", *keys, "--out", folder))
    return loadRun(folder)


def columnOf(run: StoredRun) -> str:
    return next(iter(run.summary["evaluation"]["learned"]))


def curveOf(run: StoredRun) -> Curve:
    return run.metrics[["steps", "seconds", f"learned.{columnOf(run)}"]].dropna().to_numpy().tolist()


def secondsTo(target: float, curve: Curve) -> float:
    return next((seconds for _, seconds, earned in curve if earned >= target), np.inf)


def evaluationOf(run: StoredRun) -> Evaluate:
    return Evaluate(partial(run.experiment.buildWorld, run.condition), run.condition.evaluationEpisodes)


def validationSeeds(run: StoredRun) -> list[int]:
    """Give the seeds of the episodes that a run validates on, so that the peers meet the same."""
    closing = evaluationOf(run)
    validation = replace(closing, numEpisodes=closing.numEpisodes // 5, seed=VALIDATION_SEED, split="validation")
    return validation.record(run.policies, "random").recording.states[:, 0, SEED].astype(int).tolist()


def trainPeer(env: str, out: Path, flags: Sequence[object], peer: str, seed: int) -> Curve:
    if not (path := out / f"{peer}-{seed}.json").exists():
        python = ROOT / f".venv-{'rltools' if peer == 'rltools' else 'sbx'}/bin/python"
        printed = onOneCore([python, ROOT / "benchmarks/peers/raceSac.py", peer, env, "--seed", seed, *flags])
        path.write_text(printed.splitlines()[-1])
    return json.loads(path.read_text())


def spell(values: Sequence[float], digits: int = 0) -> str:
    return "; ".join(f"{value:,.{digits}f}" if np.isfinite(value) else "never" for value in values)


def describeOurs(env: str, runs: Sequence[StoredRun]) -> str:
    goal, returns = GOALS[env], [run.summary["evaluation"]["learned"][columnOf(run)] for run in runs]
    firsts, digits = [secondsTo(goal.target, curveOf(run)) for run in runs], int(abs(goal.target) < 100)
    cells = [env, f"{goal.maxSteps:,}", spell([goal.target], digits), spell(returns, digits)]
    cells += [spell([np.median(returns)], digits), spell([np.median([run.summary["seconds"] for run in runs])])]
    line = f"| {' | '.join(cells)} | {spell([np.median(firsts)])} ({spell(firsts)}) |"
    if goal.target == METRE:
        each = [evaluationOf(run).scores(run.policies)[columnOf(run)] for run in runs]
        line += f"\nEpisodes without a drop: {spell([100 * np.mean(own > -50) for own in each])}%. "
        line += f"With a metre gained as well: {spell([100 * np.mean(own >= METRE) for own in each])}%"
    return line


def describeRace(env: str, curves: dict[str, list[Curve]]) -> str:
    """A peer that was stopped counts with the seconds that it had, so its median is then a lower bound."""
    target, lines = GOALS[env].target, []
    ours = np.median([secondsTo(target, curve) for curve in curves["ours"]])
    for peer in filter(curves.get, GOALS[env].peers):
        firsts = [secondsTo(target, curve) for curve in curves[peer]]
        least = [min(first, curve[-1][1]) for first, curve in zip(firsts, curves[peer], strict=True)]
        each = "; ".join(f"{'over ' * (first > own)}{own:.0f}" for first, own in zip(firsts, least, strict=True))
        share = f"{'under ' * bool(np.median(firsts) > np.median(least))}{ours / np.median(least):.2f}"
        lines.append(f"| {env} | {NAMES[peer]} | {each} | {share} |")
    return "\n".join(lines)


def drawRace(races: dict[str, dict[str, list[Curve]]], path: Path) -> None:
    figure, lines = Figure((3.2 * len(races), 3.3), layout="constrained"), {}
    for axes, (env, curves) in zip(figure.subplots(1, len(races), squeeze=False)[0], races.items(), strict=True):
        for peer, each in curves.items():
            for _, seconds, returns in map(np.transpose, each):
                (lines[NAMES[peer]],) = axes.plot(seconds, returns, ".-", color=COLOURS[peer], lw=1, ms=3, alpha=0.8)
        axes.axhline(GOALS[env].target, color="grey", linestyle="--", linewidth=0.8)
        axes.set(title=env, xlabel="seconds of one core", xlim=0)
    figure.supylabel("return in validation", fontsize=10)
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=len(lines), frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", nargs="+", choices=GOALS, default=list(GOALS), metavar="ID")
    parser.add_argument("--peer-seeds", type=int, default=3, help="seeds for each peer (%(default)s)")
    parser.add_argument("--zoo-seeds", type=int, default=3, help="seeds for SBX's slow zoo settings (%(default)s)")
    parser.add_argument("--patience", type=float, default=5, help="stop a peer at this many times our seconds")
    parser.add_argument("--out", type=Path, default=Path("trainedModels/results/race"))
    arguments = parser.parse_args()
    for core in os.sched_getaffinity(0):
        CORES.put(core)
    rows, races = [], dict[str, dict[str, Any]]()
    with ThreadPoolExecutor(CORES.qsize()) as pool:
        for env in arguments.worlds:
            goal, out = GOALS[env], arguments.out / env.replace("/", "-")
            runs = list(pool.map(partial(trainOurs, env, out), goal.seeds))
            rows.append(describeOurs(env, runs))
            if goal.peers:
                curves = races[env] = {"ours": list(map(curveOf, runs))}
                ours = np.median([min(secondsTo(goal.target, own), own[-1][1]) for own in curves["ours"]])
                flags = ["--target", goal.target, "--seconds", arguments.patience * ours]
                flags += ["--every", runs[0].condition.evaluateSteps, "--episodes", *validationSeeds(runs[0])]
                seeds = {peer: range(arguments.zoo_seeds if peer == "zoo" else arguments.peer_seeds) for peer in NAMES}
                started = {
                    peer: pool.map(partial(trainPeer, env, out, flags, peer), seeds[peer]) for peer in goal.peers
                }
                curves |= {peer: list(each) for peer, each in started.items()}
    print("| World | Steps | Target | Returns | Median | Seconds | Seconds to the target |", "|---" * 7 + "|", sep="\n")
    print(*rows, sep="\n")
    if races:
        print("\n| World | Peer | Its seconds | Ours as a share |", "|---" * 4 + "|", sep="\n")
        print(*(describeRace(*race) for race in races.items()), sep="\n")
        drawRace(races, arguments.out / "race.png")
        print(f"\nWrote {arguments.out / 'race.png'}")


if __name__ == "__main__":
    main()
