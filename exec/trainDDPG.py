"""Train one agent with DDPG, TD3, SAC, PPO or DQN: on the pendulum, or on any Gymnasium environment."""

import sys
from typing import Self

from pydantic import model_validator

import rlcompose as rl
from rlcompose.conditions import OneAgentCondition
from rlcompose.contracts import NamedGenerators
from rlcompose.environment.pendulum import buildPendulum
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.experiment.learners import buildLearner
from rlcompose.exec.settings import EnvCondition
from rlcompose.run import Run

__all__ = ["buildLearner", "experiment"]


class Condition(EnvCondition, OneAgentCondition):
    presets = OneAgentCondition.presets  # the defaults below are DDPG's

    env: str | None = None
    """A Gymnasium id, such as MountainCarContinuous-v0; null for our own pendulum."""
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
        return self

    def checkAgainst(self, world: rl.World) -> None:
        self.restartsAtOnce(world)
        super().checkAgainst(world)

    def firstLearningStep(self, maxTimeStep: int) -> int:
        return super().firstLearningStep(1)


def buildWorld(condition: Condition, generators: NamedGenerators) -> rl.World:
    if condition.env is None:
        return buildPendulum(generators("reset"), condition.maxTimeStep or 200)
    from rlcompose.environment.external import buildGymnasiumWorld

    world = buildGymnasiumWorld(
        condition.env, condition.envArguments, generators("reset"), condition.maxTimeStep, **condition.envOptions()
    )
    return condition.asEvaluated(world)


def train(condition: Condition, world: rl.World, run: Run) -> None:
    if condition.normalise is False or not (condition.normalise or condition.env):
        learner = buildLearner(condition, world, run)
    else:
        normalise = rl.Normalise(world, condition.gamma)
        learner = normalise(buildLearner(condition, normalise.world, run))
    run.train(learner, world, restarts=condition.restartsAtOnce(world), keepBest=condition.rating(world))


experiment = Experiment(__file__, Condition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
