"""Where a hundred steps of the chase go, for one size of pack: `roundCost.py NUMWOLVES`."""

import json
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from measuring import roundArithmetic

import rlcompose as rl
from rlcompose.exec.settings import ChaseCondition
from rlcompose.exec.trainMADDPG import buildLearner, buildWorld
from rlcompose.run import Run, prepareProcess

BUFFER_SIZE = 50_000


def main(numWolves: int) -> None:
    prepareProcess()
    from rlcompose import maddpg

    condition = ChaseCondition(numWolves=numWolves, learningStart=0)
    with tempfile.TemporaryDirectory() as folder:
        run = Run(Path(folder), condition, buildWorld)
    learner, buffer = buildLearner(condition, run.world, run), rl.getBuffer(BUFFER_SIZE)
    act = maddpg.ActAll(maddpg.ActOneStep(maddpg.actByPolicyTrainNoisy), learner.getTrainedModels())
    play = partial(rl.buildLoop(run.world, act, None, 1).runEpisode, buffer, 0, 100)
    playing = timeit.repeat(play, number=1, repeat=BUFFER_SIZE // 2500)
    learner(buffer, 0)
    batch = learner.sampleFromBuffer(buffer)
    rounds = timeit.repeat(lambda: learner.runRounds([[batch]]), number=1, repeat=max(7, 300 // numWolves))
    sampling = timeit.repeat(lambda: learner.sampleFromBuffer(buffer), number=1, repeat=20)
    milliseconds = {"playing": np.median(playing) / 25, "sampling": np.median(sampling), "round": np.median(rounds)}
    sizes = {
        "GFLOP": roundArithmetic(run.world.observationSizes),
        "replayGB": BUFFER_SIZE * batch.table[0].nbytes / 1e9,
    }
    print(json.dumps({name: 1000 * seconds for name, seconds in milliseconds.items()} | sizes))


if __name__ == "__main__":
    main(int(sys.argv[1]))
