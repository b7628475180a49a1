"""Kill one training at 30 random moments, and compare its result with that of a run that was left in peace."""

import random
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd
from measuring import command

NUM_KILLS = 30
SETTINGS = "layerWidth=32,32 minibatchSize=256 bufferSize=20000 learningStart=500 numWorlds=20 maxEpisode=9000"
SAVING = "checkpointSeconds=0 logEvery=100 saveEvery=100 pictures=false"
"""A checkpoint after every batch, so that many kills fall in mid-save."""


def start(folder: Path) -> subprocess.Popen[str]:
    words = command("exec/trainMADDPG.py", *SETTINGS.split(), *SAVING.split(), "--out", folder)
    return subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def stamp(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0


def main() -> None:
    rng, numMidWrite = random.Random(0), 0
    with tempfile.TemporaryDirectory() as scratch:
        whole, killed = Path(scratch, "whole"), Path(scratch, "killed")
        start(whole).communicate()
        for kill in range(NUM_KILLS):
            state, process = killed / "checkpoint" / "state.npz", start(killed)
            earlier, inStartUp = stamp(state), rng.random() < 0.2
            while not inStartUp and stamp(state) == earlier and process.poll() is None:
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 8 if inStartUp else 0.8))
            if process.poll() is not None:
                raise SystemExit(f"the run ended before kill {kill + 1}: {process.communicate()[1]}")
            process.kill()
            process.communicate()
            numMidWrite += any(stamp(path) > earlier for path in killed.rglob(".partial-*"))
        print(start(killed).communicate()[1].strip())
        samePolicies = (whole / "policies.npz").read_bytes() == (killed / "policies.npz").read_bytes()
        first, second = (pd.read_csv(folder / "metrics.csv").drop(columns="seconds") for folder in (whole, killed))
    print(
        f"{NUM_KILLS} kills, {numMidWrite} in mid-write. Same policies: {samePolicies}; metrics: {first.equals(second)}"
    )
    raise SystemExit(not (samePolicies and first.equals(second)))


if __name__ == "__main__":
    main()
