"""Train the agents of one of the six environments of Lowe et al. (2017)."""

import sys
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

import rlcompose as rl
from rlcompose.algorithms import ppo
from rlcompose.conditions import CountOrZero, MADDPGCondition, Steps
from rlcompose.contracts import NamedGenerators
from rlcompose.environment import scenarios
from rlcompose.exec import trainMADDPG
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.settings import TeamSize
from rlcompose.keys.base import Presets
from rlcompose.run import Run

__all__ = ["experiment"]

SCENARIOS: dict[str, tuple[Any, list[str]]] = {
    "communication": (scenarios.buildCommunication, []),
    "navigation": (scenarios.buildNavigation, ["numAgents", "numNeighbours"]),
    "keepAway": (scenarios.buildKeepAway, []),
    "deception": (scenarios.buildDeception, ["numAgents"]),
    "covert": (scenarios.buildCovert, []),
    "predatorPrey": (scenarios.buildPredatorPrey, ["numAgents", "numBlocks", "preySpeed"]),
}
"""What builds each environment, and the keys that it takes."""
OWN_DEFAULTS: dict[str, dict[str, Any]] = {
    "communication": {"gamma": 0.6, "minibatchSize": 512},
    "deception": {"numAgents": 2},
    "predatorPrey": {"gamma": 0.85},
}


class Condition(MADDPGCondition):
    presets: ClassVar[Presets] = {
        "scenario": OWN_DEFAULTS,
        "learner": {"masac": {"twinCritics": True}, "mappo": ppo.STEPS},
    }

    scenario: Literal["communication", "navigation", "keepAway", "deception", "covert", "predatorPrey"] = (
        "communication"
    )
    """communication, navigation, keepAway, deception, covert or predatorPrey."""
    numAgents: TeamSize = 3
    """The navigators, the deceivers or the predators, at most 100. The first two have as many landmarks."""
    numNeighbours: TeamSize | None = None
    """navigation: an agent observes only so many of the nearest agents, and one more of the nearest landmarks."""
    practiceAgents: TeamSize = 10
    """With pooledCritic and numNeighbours: the most navigators that training plays. A larger team is only measured."""
    numBlocks: Annotated[int, Field(ge=0, le=100)] = 2
    """predatorPrey: fixed obstacles."""
    preySpeed: Annotated[float, Field(gt=0, le=100)] = 1.3
    """predatorPrey: the prey's top speed. A predator's is 1."""
    maxTimeStep: Steps = 25
    """Steps in an episode."""
    maxEpisode: int = 30_000
    layerWidth: tuple[int, ...] = (64, 64)
    learningRateActor: float = 0.003
    learningRateCritic: float = 0.005
    gamma: float = 0.7
    tau: float = 0.05
    minibatchSize: int = 256
    learnInterval: int = 50
    learningStart: CountOrZero | None = 2500
    decaySteps: int = 750_000

    @model_validator(mode="after")
    def _checkScenario(self) -> Self:
        unused = [
            key
            for key in ("numAgents", "numNeighbours", "numBlocks", "preySpeed")
            if key not in SCENARIOS[self.scenario][1]
        ]
        self.refuseUnused(unused, f"with scenario={self.scenario}")
        if not (self.pooledCritic and self.numNeighbours):
            self.refuseUnused(["practiceAgents"], "without pooledCritic and numNeighbours")
        elif self.numNeighbours >= self.practiceAgents:
            raise ValueError(f"{self.numNeighbours} neighbours need more than {self.practiceAgents} practiceAgents")
        return self

    @property
    def practice(self) -> Self | None:
        """The condition of a smaller team. All share one reward, so one among many can hardly tell its part."""
        isLarger = self.pooledCritic and self.numNeighbours and self.numAgents > self.practiceAgents
        return self.model_copy(update={"numAgents": self.practiceAgents}) if isLarger else None

    def memoryNeeded(self, world: rl.World) -> int:
        return super().memoryNeeded(buildWorld(self.practice, rl.Generators(0)) if self.practice else world)


def buildWorld(condition: Condition, generators: NamedGenerators) -> rl.World:
    build, keys = SCENARIOS[condition.scenario]
    return build(generators, condition.maxTimeStep, **{key: getattr(condition, key) for key in keys})


def train(condition: Condition, world: rl.World, run: Run) -> None:
    if practice := condition.practice:
        rl.say(f"practising with {practice.numAgents} agents, and measuring {condition.numAgents}")
        world = buildWorld(practice, run.generators)
    trainMADDPG.train(condition, world, run)


experiment = Experiment(__file__, Condition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
