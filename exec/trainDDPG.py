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
from rlcompose.exec.trainMADDPG import buildReplay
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
            self.refuseUnused(["envArguments", "strictEnv"], "without an env")
        return self

    def firstLearningStep(self, maxTimeStep: int) -> int:
        return self.minibatchSize if self.learningStart is None else self.learningStart


def buildWorld(condition: Condition, generators: NamedGenerators) -> rl.World:
    if condition.env is None:
        return buildPendulum(generators("reset"), condition.maxTimeStep or 200)
    from rlcompose.environment.external import buildGymnasiumWorld

    return buildGymnasiumWorld(
        condition.env, condition.envArguments, generators("reset"), condition.maxTimeStep, strict=condition.strictEnv
    )


def buildTrainModels(condition: Condition, model: Any) -> Any:
    """Give the piece that learns from a minibatch."""
    from rlcompose import learning
    from rlcompose.ddpg import joint, separate

    actByTarget = learning.SmoothTargetAction(joint.actByPolicyTarget, condition.targetNoise, condition.targetNoiseClip)
    rate, gamma, delay = condition.learningRateCritic, condition.gamma, condition.actorDelay
    updateParameters = learning.UpdateParameters(delay, condition.tau)
    if condition.wiring == "joint":
        bySASR = joint.TrainCriticBySASR(rate, gamma, None, actByPolicyTarget=actByTarget)
        fromState = joint.TrainActorFromState(condition.learningRateActor, None)
        trainActor = learning.DelayActor(joint.TrainActor(joint.reshapeBatchToGetSASR, fromState), delay)
        trainCritic: Any = joint.TrainCritic(joint.reshapeBatchToGetSASR, bySASR)
        return joint.TrainDDPGModels(updateParameters, trainActor, trainCritic, model, compile=condition.compile)

    bySASRQ = separate.TrainCriticBySASRQ(rate, gamma, None)
    fromGradients = separate.TrainActorFromGradients(condition.learningRateActor, None)
    oneStep = separate.TrainActorOneStep(separate.actByPolicyTrain, fromGradients, separate.getActionGradients)
    trainActor = learning.DelayActor(separate.TrainActor(oneStep), delay)
    trainCritic = separate.TrainCritic(actByTarget, separate.evaluateCriticTarget, bySASRQ)
    pieces = updateParameters, trainActor, trainCritic, model.actor, model.critic
    return separate.TrainDDPGModels(*pieces, compile=condition.compile)


def buildLearner(condition: Condition, world: rl.World, run: Run, models: Any = None) -> rl.LearnerOf:
    from rlcompose import ddpg

    models = models or ddpg.buildModels(condition, world, run.generators("models"))
    act, noises = ddpg.buildExploration(condition, models, run.generators("noise"))
    trainModels, start = buildTrainModels(condition, models[0]), condition.firstLearningStep(world.maxTimeStep)
    buffer, sample = buildReplay(condition, world, run)
    return rl.LearnerOf(
        act=act,
        learn=rl.LearnFromBuffer(start, sample, trainModels, condition.learnInterval),
        buffer=buffer,
        log=trainModels.log,
        getPolicies=lambda: [models[0].policy],
        state={"models": trainModels.log.models, "noise": noises},
    )


def train(condition: Condition, world: rl.World, run: Run) -> None:
    if condition.normalise is False or not (condition.normalise or condition.env):
        return run.train(buildLearner(condition, world, run), world)
    normalise = rl.Normalise(world, condition.gamma)
    run.train(normalise(buildLearner(condition, normalise.world, run)), world)


experiment = Experiment(__file__, Condition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
