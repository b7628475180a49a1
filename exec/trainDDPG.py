"""Train one agent with DDPG or TD3: on the pendulum, or on any Gymnasium world with continuous actions."""

import sys
from typing import Any, Literal, Self

from pydantic import model_validator

import rlcompose as rl
from rlcompose.conditions import ActorCriticCondition
from rlcompose.contracts import NamedGenerators
from rlcompose.environment.pendulum import buildPendulum
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.settings import EnvCondition
from rlcompose.loop.exploration import buildNoise, statefulOf
from rlcompose.loop.policy import centreAndHalfRange
from rlcompose.run import Run

__all__ = ["experiment"]


class Condition(EnvCondition, ActorCriticCondition):
    env: str | None = None
    """A Gymnasium id, such as MountainCarContinuous-v0; null for our own pendulum."""
    wiring: Literal["separate", "joint"] = "joint"
    """separate: two models, the action joining the critic's last hidden layer. joint: one model, joining its input."""
    maxEpisode: int = 100
    numWorlds: int = 1
    logEvery: int = 5
    evaluateEvery: int = 20
    saveEvery: int = 20
    threads: int = 1
    layerWidth: tuple[int, ...] = (64, 64)
    learningRateActor: float = 0.001
    learningRateCritic: float = 0.001
    gamma: float = 0.98
    bufferSize: int = 200_000
    minibatchSize: int = 128
    learnInterval: int = 1
    noiseScale: float = 0.1

    @model_validator(mode="after")
    def _checkEnv(self) -> Self:
        if self.env is None:
            self.refuseUnused(["envArguments"], "without an env")
        return self

    def firstLearningStep(self, maxTimeStep: int) -> int:
        return self.minibatchSize if self.learningStart is None else self.learningStart


def buildWorld(condition: Condition, generators: NamedGenerators) -> rl.World:
    if condition.env is None:
        return buildPendulum(generators("reset"), condition.maxTimeStep or 200)
    from rlcompose.environment.external import buildGymnasiumWorld

    return buildGymnasiumWorld(condition.env, condition.envArguments, generators("reset"), condition.maxTimeStep)


def buildLearner(condition: Condition, world: rl.World, run: Run) -> tuple[Any, list[Any]]:
    """Give the trainer and its models, the one that acts first."""
    from rlcompose import learning
    from rlcompose.ddpg import joint, separate

    centre, halfRange = centreAndHalfRange(world.actionSpaces[0])
    sizes, widths, rng = (world.observationSizes[0], len(centre)), condition.layerWidth, run.generators("models")
    numCritics, gamma = 2 if condition.twinCritics else 1, condition.gamma
    actByTarget = learning.SmoothTargetAction(joint.actByPolicyTarget, condition.targetNoise, condition.targetNoiseClip)

    trainCritic: Any
    trainActor: Any
    if condition.wiring == "joint":
        build = joint.BuildDDPGModels(*sizes, None, halfRange, centre=centre, numCritics=numCritics, rng=rng)
        models: list[Any] = [build(widths)[1]]
        bySASR = joint.TrainCriticBySASR(condition.learningRateCritic, gamma, None, actByPolicyTarget=actByTarget)
        trainCritic = joint.TrainCritic(joint.reshapeBatchToGetSASR, bySASR)
        fromState = joint.TrainActorFromState(condition.learningRateActor, None)
        trainActor = joint.TrainActor(joint.reshapeBatchToGetSASR, fromState)
    else:
        buildActor = separate.BuildActorModel(*sizes, halfRange, centre=centre, rng=rng)
        models = [buildActor(widths)[1], separate.BuildCriticModel(*sizes, numCritics=numCritics, rng=rng)(widths)[1]]
        bySASRQ = separate.TrainCriticBySASRQ(condition.learningRateCritic, gamma, None)
        trainCritic = separate.TrainCritic(actByTarget, separate.evaluateCriticTarget, bySASRQ)
        fromGradients = separate.TrainActorFromGradients(condition.learningRateActor, None)
        oneStep = separate.TrainActorOneStep(separate.actByPolicyTrain, fromGradients, separate.getActionGradients)
        trainActor = separate.TrainActor(oneStep)

    trainActor = learning.DelayActor(trainActor, condition.actorDelay)
    TrainModels: Any = joint.TrainDDPGModels if condition.wiring == "joint" else separate.TrainDDPGModels
    updateParameters = learning.UpdateParameters(condition.actorDelay, condition.tau)
    return TrainModels(updateParameters, trainActor, trainCritic, *models, compile=condition.compile), models


def train(condition: Condition, world: rl.World, run: Run) -> None:
    from rlcompose.ddpg.joint import actByPolicyTrain

    trainModels, models = buildLearner(condition, world, run)
    sample = rl.SampleFromMemory(condition.minibatchSize, rng=run.generators("replay"))
    start = run.replayStart + condition.firstLearningStep(world.maxTimeStep)
    learn = rl.LearnFromBuffer(start, sample, trainModels, condition.learnInterval)

    space = world.actionSpaces[0]
    getNoise = buildNoise(condition, space, run.generators("noise"))
    act = rl.ActEach([rl.ActDDPGOneStep(space.low, space.high, actByPolicyTrain, models[0], getNoise)])
    run.train(
        rl.buildLoop(world, act, learn, condition.maxEpisode, condition.numWorlds),
        rl.getBuffer(condition.bufferSize),
        getPolicies=lambda: [models[0].policy],
        losses=trainModels.log,
        state={"models": models, "noise": statefulOf([getNoise])},
    )


experiment = Experiment(__file__, Condition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
