"""The chase with attention in its actors and layer norm in its critics."""

from rlcompose.exec.experiment import Experiment
from rlcompose.exec.settings import ChaseCondition
from rlcompose.exec.trainMADDPG import buildLearner, buildWorld


def attending(inputSize, outputSize):
    from keras import Input, Model, layers

    seen = Input([inputSize])
    pairs = layers.Reshape([inputSize // 2, 2])(seen)
    hidden = layers.LayerNormalization()(layers.Flatten()(layers.MultiHeadAttention(2, 4)(pairs, pairs)))
    return Model(seen, layers.Dense(outputSize)(layers.Dense(16, "gelu")(hidden)))


def normed(inputSize, outputSize):
    from keras import Sequential, layers

    return Sequential([layers.Dense(16), layers.LayerNormalization(), layers.ReLU(), layers.Dense(outputSize)])


def train(condition, world, run):
    from rlcompose import maddpg

    models = maddpg.buildModels(
        condition, world, run.generators("models"), actorNetwork=attending, criticNetwork=normed
    )
    run.train(buildLearner(condition, world, run, models), world)


experiment = Experiment(__file__, ChaseCondition, buildWorld, train)

if __name__ == "__main__":
    raise SystemExit(experiment.main())
