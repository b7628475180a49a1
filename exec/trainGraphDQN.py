"""Learn to find small vertex covers or large cuts by n-step DQN, on random graphs or a folder of your own."""

import sys

import rlcompose as rl
from rlcompose.contracts import NamedGenerators
from rlcompose.dqn import ActEpsilonGreedy, GraphPolicy, GraphQ, NStepReplay, QModel, TrainDQN, TrainQ
from rlcompose.environment.graphs import EMBEDDINGS, PROBLEMS, buildGraphWorld
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.settings.graphs import GraphCondition
from rlcompose.learning import UpdateParameters
from rlcompose.run import Run

__all__ = ["experiment"]


def buildWorld(condition: GraphCondition, generators: NamedGenerators) -> rl.World:
    problem, embed = PROBLEMS[condition.problem], EMBEDDINGS.get(condition.model)
    return buildGraphWorld(problem, condition.source(), generators, embed, condition.exactSeconds, warn=rl.say)


def train(condition: GraphCondition, world: rl.World, run: Run) -> None:
    design = condition.design()
    model = QModel(GraphQ(design), condition.savedParameters() or design.drawParameters(run.generators("models")))
    copyToTarget = UpdateParameters(condition.targetInterval)
    trainModel = TrainDQN(copyToTarget, TrainQ(condition.learningRate), model, compile=condition.compile)
    sample = rl.SampleFromMemory(condition.minibatchSize, rng=run.generators("replay"))
    learn = rl.LearnFromBuffer(condition.learningStart, sample, trainModel, condition.learnInterval)

    getEpsilon = rl.LinearSchedule(condition.epsilonStart, condition.epsilonEnd, condition.epsilonSteps)
    act = rl.ActEach([ActEpsilonGreedy(model.score, getEpsilon, rng=run.generators("exploration"))])
    learner = rl.LearnerOf(
        act=act,
        learn=learn,
        buffer=NStepReplay(min(condition.bufferSize, condition.mostSteps(world)), *condition.horizon()),
        log=trainModel.log,
        getPolicies=lambda: [GraphPolicy(design, model.network.arrays())],
        state={"model": model},
    )
    run.train(learner, world, keepBest=lambda measures: -measures.get("ratioLowerBound", measures["ratio"]))


experiment = Experiment(__file__, GraphCondition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
