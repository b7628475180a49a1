"""How long a day of dispatch takes, or a month of trip records: `dispatchSpeed.py day|trips`."""

import json
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import command, measure

NUM_ROWS = 3_000_000


def timeDays() -> None:
    """Play and learn from 20 days of the 10 × 10 preset. The first batch, which traces the graphs, is left out."""
    from rlcompose.buffers.rollouts import Rollout
    from rlcompose.exec.settings.dispatch import DispatchCondition
    from rlcompose.exec.trainDispatch import buildLearner, buildWorld
    from rlcompose.loop.episodes import buildLoop
    from rlcompose.run import prepareProcess
    from rlcompose.state import Generators

    prepareProcess()
    condition, generators = DispatchCondition(side=10, grouping="learned", maxEpisode=20), Generators(0)
    learner = buildLearner(condition, world := buildWorld(condition, generators), generators)
    hooks = {"beforeEpisode": learner.beforeEpisode, "afterEpisode": learner.afterEpisode}
    byStates = replace(world, observe=lambda state: state)
    loop = buildLoop(byStates, learner.act, None, condition.maxEpisode, condition.numWorlds, **hooks)
    clocks = np.array([(time.perf_counter(), time.process_time()) for _ in loop.batches(Rollout())])
    seconds, cpuSeconds = np.diff(clocks, axis=0).mean(axis=0) / condition.numWorlds
    print(f"a day on 10 × 10, played and learned from: {seconds:.2f} s ({cpuSeconds:.2f} s of CPU)")


def writeTrips(folder: str) -> None:
    """Make up a month of records in TLC's 18 columns, as CSV and as Parquet."""
    import pyarrow as pa
    from pyarrow import csv, parquet

    rng = np.random.default_rng(0)
    pickup = np.datetime64("2019-03-01", "s") + rng.integers(31 * 86_400, size=NUM_ROWS)
    origins, destinations = rng.geometric(0.03, (2, NUM_ROWS)).clip(max=265)
    seconds = rng.gamma(2, 400, NUM_ROWS).astype(int)
    columns = {"tpep_pickup_datetime": pickup, "tpep_dropoff_datetime": pickup + seconds}
    columns |= {"PULocationID": origins, "DOLocationID": destinations, "fare_amount": 2.5 + seconds // 40 / 2}
    table = pa.table(columns | {f"other{index}": rng.integers(99, size=NUM_ROWS) for index in range(13)})
    csv.write_csv(table, f"{folder}/trips.csv")
    parquet.write_table(table, f"{folder}/trips.parquet")
    print("{}")


def readTrips(path: str) -> None:
    from rlcompose.environment.city import readCity

    began = time.perf_counter()
    readCity(path)
    print(json.dumps({"seconds": time.perf_counter() - began, "cpuSeconds": time.process_time()}))


def timeTrips() -> None:
    """Read each file in a process of its own, for its peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        measure(command("benchmarks/dispatchSpeed.py", "write", folder))
        for name in ("trips.csv", "trips.parquet"):
            figures = measure(command("benchmarks/dispatchSpeed.py", "read", Path(folder, name)))
            took = f"{figures['seconds']:.1f} s ({figures['cpuSeconds']:.1f} s of CPU), {figures['peakGB']:.2f} GB"
            print(f"{NUM_ROWS:,} rows of {name}: {took}")


if __name__ == "__main__":
    {"day": timeDays, "trips": timeTrips, "write": writeTrips, "read": readTrips}[sys.argv[1]](*sys.argv[2:])
