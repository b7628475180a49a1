"""Train wolves and sheep with MADDPG in a MuJoCo arena with walls."""

import sys
from typing import Annotated

from pydantic import Field

import rlcompose as rl
from rlcompose.conditions import Positive
from rlcompose.contracts import NamedGenerators
from rlcompose.environment import particle
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.settings import CastCondition, TeamSize, XmlFile
from rlcompose.exec.trainMADDPG import train

__all__ = ["experiment"]


class Condition(CastCondition):
    numWolves: TeamSize = 2
    numSheeps: TeamSize = 4
    sheepSpeedMultiplier: Annotated[float, Field(ge=0, le=100)] = 1.0
    """Scales the sheep's force."""
    individualRewardWolf: bool = False
    """Pay only the wolf that touches a sheep, not the whole pack."""
    hasWalls: Annotated[float, Field(ge=0, le=100)] = 1.0
    """The distance from the centre to each wall; 0 for none."""
    dt: Positive = 0.02
    """Seconds in a physics frame. It must divide the step of 0.1 s."""
    xmlFile: XmlFile = None
    """A MuJoCo model of your own, which the other keys must describe."""
    saveAllmodels: bool = True


def buildWorld(condition: Condition, generators: NamedGenerators) -> rl.World:
    from rlcompose.environment import mujoco  # here, to keep --help quick

    cast = particle.Cast(condition.numWolves, condition.numSheeps, condition.numBlocks)
    wolves, sheep, getPos = cast.wolvesID, cast.sheepsID, particle.getPosFromAgentState
    simulation = mujoco.buildWallsSimulation(cast, condition.hasWalls, condition.dt, condition.xmlFile)
    transit = mujoco.buildWallsTransit(simulation, cast, condition.sheepSpeedMultiplier)
    RewardWolf = particle.RewardWolfIndividual if condition.individualRewardWolf else particle.RewardWolf
    rewardWolf = RewardWolf(wolves, sheep, cast.sizes, cast.isCollision)
    rewardSheep = particle.RewardSheep(wolves, sheep, cast.sizes, getPos, cast.isCollision, lambda position: 0)
    return rl.World(
        reset=mujoco.buildWallsReset(simulation, cast, condition.hasWalls, rng=generators("reset")),
        transit=transit,
        reward=particle.JoinRewards([rewardWolf, rewardSheep]),
        observe=particle.buildObserve(cast),
        maxTimeStep=condition.maxTimeStep,
        actionSpaces=[rl.Choices((5,))] * cast.numAgents,
        teams={"wolves": wolves, "sheep": sheep},
        measures={
            "touches": particle.CountTouches(cast.findTouches),
            "subtlety": mujoco.ChasingSubtlety(wolves, sheep),
        },
        matchups=particle.chaseMatchups(wolves, sheep, condition.hasWalls or 1.0),
        scene=particle.describeScene(cast.roles, stepSeconds=0.1, walls=condition.hasWalls),
        physicsFrames=transit.frames,
    )


experiment = Experiment(__file__, Condition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
