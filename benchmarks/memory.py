"""Follow a training's resident memory over eleven times as many steps as its replay holds."""

import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from measuring import command

BUFFER_SIZE = 50_000
SETTINGS = f"bufferSize={BUFFER_SIZE} layerWidth=64,64 minibatchSize=256 checkpointSeconds=2 pictures=false"


def main() -> None:
    episodesInBuffer = BUFFER_SIZE // 25
    with tempfile.TemporaryDirectory() as folder:
        lengths = [f"maxEpisode={11 * episodesInBuffer + 500}", f"logEvery={episodesInBuffer}", "evaluateEvery=0"]
        words = command("exec/trainMADDPG.py", *SETTINGS.split(), *lengths, "--out", folder)
        process, metrics = subprocess.Popen(words, stdout=subprocess.DEVNULL), Path(folder, "metrics.csv")
        for fills in range(1, 12):
            while not metrics.exists() or len(metrics.read_text().splitlines()) <= fills:
                if process.poll() is not None:
                    raise SystemExit("the run ended early")
                time.sleep(0.05)
            print(
                f"{fills * BUFFER_SIZE:9,} steps: {psutil.Process(process.pid).memory_info().rss / 1e6:.0f} MB",
                flush=True,
            )
        process.wait()


if __name__ == "__main__":
    main()
