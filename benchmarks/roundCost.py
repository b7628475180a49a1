"""Where a hundred steps of the chase go, for one size of pack: `roundCost.py NUMWOLVES`."""

import json
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from measuring import roundArithmetic

import rlcompose as rl
from rlcompose.exec.settings import ChaseCondition
from rlcompose.exec.trainMADDPG import buildLearner, buildWorld
from rlcompose.run import Run, prepareProcess

BUFFER_SIZE = 50_000


def main(numWolves: int) -> None:
    prepareProcess()
    condition = ChaseCondition(numWolves=numWolves, learningStart=0)
    with tempfile.TemporaryDirectory() as folder:
        run = Run(Path(folder), condition, buildWorld)
    learner, buffer = buildLearner(condition, run.world, run), rl.getBuffer(BUFFER_SIZE)
    learn: Any = learner.learn
    play = partial(rl.buildLoop(run.world, learner.act, None, 1).runEpisode, buffer, 0, 100)
    playing = timeit.repeat(play, number=1, repeat=BUFFER_SIZE // 2500)
    learn(buffer, 0)
    batch = learn.sampleFromBuffer(buffer)
    rounds = timeit.repeat(lambda: learn.runRounds([[batch]]), number=1, repeat=max(7, 300 // numWolves))
    sampling = timeit.repeat(lambda: learn.sampleFromBuffer(buffer), number=1, repeat=20)
    milliseconds = {"playing": np.median(playing) / 25, "sampling": np.median(sampling), "round": np.median(rounds)}
    sizes = {
        "GFLOP": roundArithmetic(run.world.observationSizes),
        "replayGB": BUFFER_SIZE * batch.table[0].nbytes / 1e9,
    }
    print(json.dumps({name: 1000 * seconds for name, seconds in milliseconds.items()} | sizes))


if __name__ == "__main__":
    main(int(sys.argv[1]))
