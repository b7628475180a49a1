"""Train the agents of a PettingZoo parallel environment, or of a Gymnasium environment with a Tuple of agents."""

import sys
from typing import Annotated, ClassVar

import rlcompose as rl
from rlcompose.algorithms import ppo
from rlcompose.conditions import CountOrZero, Formerly, MADDPGCondition
from rlcompose.contracts import NamedGenerators
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.experiment.learners import buildLearner, buildModels, withPool
from rlcompose.exec.settings.env import ParallelEnvCondition
from rlcompose.keys.base import Presets
from rlcompose.keys.training import Layers
from rlcompose.run import Run

__all__ = ["experiment"]


class Condition(ParallelEnvCondition, MADDPGCondition):
    presets: ClassVar[Presets] = {
        "learner": {"masac": {}}
        | dict.fromkeys(["mappo", "happo"], ppo.STEPS | {"learnInterval": 2000})
        | {name: {"learningRateCritic": 0.001, "tau": 0.02, "nStep": 3} for name in ("iql", "vdn", "qmix")}
    }

    env: str = "mpe2.simple_spread_v4"
    """An id, such as sisl/multiwalker-v10, or a module with a parallel_env."""
    maxEpisode: int = 10_000
    numWorlds: int = 20
    evaluationEpisodes: int = 200
    layerWidth: Annotated[Layers, Formerly((128, 128))] = (64, 64)
    learningRateActor: Annotated[float, Formerly(0.01)] = 0.002
    learningRateCritic: Annotated[float, Formerly(0.01)] = 0.005
    gamma: Annotated[float, Formerly(0.95)] = 0.98
    tau: Annotated[float, Formerly(0.01)] = 0.05
    minibatchSize: Annotated[int, Formerly(1024)] = 256
    learnInterval: Annotated[int, Formerly(100)] = 20
    learningStart: Annotated[CountOrZero | None, Formerly(None)] = 6400
    twinCritics: Annotated[bool, Formerly(False)] = True
    noiseScale: Annotated[float, Formerly(0.1)] = 0.3

    def checkAgainst(self, world: rl.World) -> None:
        self.restartsAtOnce(world)
        super().checkAgainst(world)


def buildWorld(condition: Condition, generators: NamedGenerators) -> rl.World:
    from rlcompose.environment.external import buildPettingZooWorld

    world = buildPettingZooWorld(
        condition.env, condition.envArguments, generators("reset"), condition.maxTimeStep, **condition.envOptions()
    )
    return condition.asEvaluated(world)


def train(condition: Condition, world: rl.World, run: Run) -> None:
    if condition.normalise is False:
        learner = buildLearner(condition, world, run)
    else:
        sharing = [
            members for team, members in world.teams.items() if team in condition.shareWeights or condition.pooledCritic
        ]
        normalise = rl.Normalise(world, condition.gamma, sharing, condition.loadFrozen(world))
        models = buildModels(condition, normalise.world, run.generators("models"), frozen=normalise.frozen)
        learner = normalise(buildLearner(condition, normalise.world, run, models))
    learner = withPool(condition, world, run, learner)
    run.train(learner, world, restarts=condition.restartsAtOnce(world), keepBest=condition.rating(world))


experiment = Experiment(__file__, Condition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
