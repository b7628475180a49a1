"""What a round of the chase costs, and playing a hundred steps: `roundCost.py [key=value ...]`."""

import json
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import rlcompose as rl
from rlcompose.conditions import parseCondition
from rlcompose.exec.trainMADDPG import buildLearner, buildWorld, experiment
from rlcompose.run import Run, prepareProcess


def main(words: list[str]) -> None:
    prepareProcess()
    condition = experiment.check({"learningStart": 0, "bufferSize": 5000} | parseCondition(words))
    with tempfile.TemporaryDirectory() as folder:
        run = Run(Path(folder), condition, buildWorld)
    learner: Any = buildLearner(condition, run.world, run)
    play = partial(rl.buildLoop(run.world, learner.act, None, 1).runEpisode, learner.buffer, 0, 100)
    playing = min(timeit.repeat(play, number=1, repeat=2)) / condition.maxTimeStep
    rounds = timeit.repeat(
        lambda: learner.learn(learner.buffer, 0), number=1, repeat=max(6, 200 // condition.numWolves)
    )
    rowBytes = learner.learn.sample(learner.buffer).table[0].nbytes
    print(json.dumps({"playing": 1000 * playing, "round": 1000 * np.median(rounds[1:]), "rowBytes": rowBytes}))


if __name__ == "__main__":
    main(sys.argv[1:])
