"""Seconds of training until wolves make 8 touches on a random sheep and pursuers at most 1 on the trained sheep."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import command, measure

SEEDS = range(5)
"""Settings were searched on seeds from 100 up."""


def main(words: list[str]) -> None:
    times = []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            metrics = Path(folder, "metrics.csv")
            settings = [*words, f"seed={seed}", "pictures=false", "--out", folder, "--json"]
            final = measure(command("exec/trainMADDPG.py", *settings), metrics)["evaluation"]
            rows = pd.read_csv(metrics).query("`randomSheep.touches` >= 8 and `pursuingWolves.touches` <= 1")
        times.append(rows.seconds.min() if len(rows) else np.inf)
        ending = [round(final[matchup]["touches"], 2) for matchup in ("randomSheep", "pursuingWolves")]
        print(f"seed {seed}: {times[-1]:.1f} s, episode {rows.episode.min()}; at the end {ending}", flush=True)
    print(f"median: {np.median(times):.1f} s")


if __name__ == "__main__":
    main(sys.argv[1:] or ["fast", "maxEpisode=6000"])
