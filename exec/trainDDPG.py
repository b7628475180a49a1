"""Train one agent with DDPG, TD3, SAC or PPO: on the pendulum, or on any Gymnasium world."""

import sys
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

import rlcompose as rl
from rlcompose.conditions import ActorCriticCondition
from rlcompose.conditions.base import Presets
from rlcompose.contracts import NamedGenerators
from rlcompose.environment.pendulum import buildPendulum
from rlcompose.exec import trainMADDPG
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.experiment.learners import buildReplay, learnerAround
from rlcompose.exec.settings import EnvCondition
from rlcompose.run import Run

__all__ = ["experiment"]

SAC = {"twinCritics": True}
PPO = {"maxEpisode": 500, "numWorlds": 5, "learnInterval": 1000, "minibatchSize": 125, "numPasses": 10, "gamma": 0.9}
PPO |= {"learningRateCritic": 0.003, "evaluateEvery": 100, "logEvery": 25, "saveEvery": 100}


class Condition(EnvCondition, ActorCriticCondition):
    presets: ClassVar[Presets] = {"learner": {"sac": SAC, "ppo": PPO}}
    sharedMinibatch: ClassVar[bool] = True

    learner: Literal["ddpg", "sac", "ppo"] = "ddpg"  # type: ignore[assignment]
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
            self.refuseUnused(["envArguments", "strictEnv", "envProcesses", "formerEnvRules"], "without an env")
        if self.isPlain:
            self.refuseUnused(["outputPenalty"], "in DDPG's own wirings")
        else:
            self.refuseUnused(["wiring"], "with memory=true" if self.memory else f"with learner={self.learner}")
        return self

    @property
    def isPlain(self) -> bool:
        """Whether DDPG's own two wirings serve. Any other learner is a team of one."""
        return self.learner == "ddpg" and not self.memory

    def checkAgainst(self, world: rl.World) -> None:
        if self.env and self.learner == "ddpg" and not isinstance(world.actionSpaces[0], rl.Bounded):
            raise rl.BadInput(
                f"{self.env} has discrete actions, and DDPG needs a continuous Box; add learner=ppo or sac"
            )
        self.restartsAtOnce(world)
        super().checkAgainst(world)

    def firstLearningStep(self, maxTimeStep: int) -> int:
        return super().firstLearningStep(1)


def buildWorld(condition: Condition, generators: NamedGenerators) -> rl.World:
    if condition.env is None:
        return buildPendulum(generators("reset"), condition.maxTimeStep or 200)
    from rlcompose.environment.external import buildGymnasiumWorld

    return buildGymnasiumWorld(
        condition.env, condition.envArguments, generators("reset"), condition.maxTimeStep, **condition.envOptions()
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
    if not condition.isPlain:
        return trainMADDPG.buildLearner(condition, world, run, models)
    trainModels, start = buildTrainModels(condition, models[0]), condition.firstLearningStep(world.maxTimeStep)
    buffer, sample = buildReplay(condition, world, run)
    learn = rl.LearnFromBuffer(start, sample, trainModels, condition.learnInterval)
    return learnerAround(condition, run, models, learn=learn, buffer=buffer, log=trainModels.log)


def train(condition: Condition, world: rl.World, run: Run) -> None:
    if condition.normalise is False or not (condition.normalise or condition.env):
        learner = buildLearner(condition, world, run)
    else:
        normalise = rl.Normalise(world, condition.gamma)
        learner = normalise(buildLearner(condition, normalise.world, run))
    run.train(learner, world, restarts=condition.restartsAtOnce(world))


experiment = Experiment(__file__, Condition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
