"""The chase with Keras copies of the shipped networks, to be timed beside them."""

import sys
from typing import Any

import rlcompose as rl
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.settings import ChaseCondition
from rlcompose.exec.trainMADDPG import buildLearner, buildWorld
from rlcompose.run import Run


def train(condition: ChaseCondition, world: rl.World, run: Run) -> None:
    from keras import Sequential, layers

    from rlcompose import maddpg

    def dense(inputSize: int, outputSize: int) -> Any:
        return Sequential([*(layers.Dense(width, "relu") for width in condition.layerWidth), layers.Dense(outputSize)])

    models = maddpg.buildModels(condition, world, run.generators("models"), actorNetwork=dense, criticNetwork=dense)
    run.train(buildLearner(condition, world, run, models), world)


experiment = Experiment(__file__, ChaseCondition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
