"""Train the agents of any PettingZoo parallel world with MADDPG."""

import sys

import rlcompose as rl
from rlcompose.conditions import MADDPGCondition, NoiseCondition
from rlcompose.contracts import NamedGenerators
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.settings import EnvCondition
from rlcompose.exec.trainMADDPG import buildLearner
from rlcompose.run import Run

__all__ = ["experiment"]


class Condition(EnvCondition, MADDPGCondition):
    env: str = "mpe2.simple_spread_v4"
    """An id, such as sisl/multiwalker-v10, or a module with a parallel_env."""
    maxEpisode: int = 10_000
    numWorlds: int = 20
    evaluationEpisodes: int = 200

    def firstLearningStep(self, maxTimeStep: int) -> int:
        return super().firstLearningStep(min(maxTimeStep, 25))

    def checkAgainst(self, world: rl.World) -> None:
        if not any(isinstance(space, rl.Bounded) for space in world.actionSpaces):
            self.refuseUnused(list(NoiseCondition.model_fields), f"in {self.env}, whose actions are all discrete")
        super().checkAgainst(world)


def buildWorld(condition: Condition, generators: NamedGenerators) -> rl.World:
    from rlcompose.environment.external import buildPettingZooWorld

    return buildPettingZooWorld(
        condition.env, condition.envArguments, generators("reset"), condition.maxTimeStep, strict=condition.strictEnv
    )


def train(condition: Condition, world: rl.World, run: Run) -> None:
    from rlcompose import maddpg

    if condition.normalise is False:
        return run.train(buildLearner(condition, world, run), world)
    sharing = [world.teams[team] for team in condition.shareWeights]
    normalise = rl.Normalise(world, condition.gamma, sharing, condition.loadFrozen(world))
    models = maddpg.buildModels(condition, normalise.world, run.generators("models"), frozen=normalise.frozen)
    run.train(normalise(buildLearner(condition, normalise.world, run, models)), world)


experiment = Experiment(__file__, Condition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
