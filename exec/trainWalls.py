"""Train wolves and sheep with MADDPG in a MuJoCo arena with walls."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, model_validator

import rlcompose as rl
from rlcompose.conditions import CountOrZero, Formerly, Positive
from rlcompose.contracts import NamedGenerators
from rlcompose.environment import particle
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.settings import CastCondition, TeamSize, XmlFile
from rlcompose.exec.trainMADDPG import train
from rlcompose.keys.training import Layers

__all__ = ["experiment"]

TEAMS = ("wolves", "sheep")


class Condition(CastCondition):
    presets = CastCondition.presets  # the defaults below are MADDPG's

    numWolves: TeamSize = 2
    numSheeps: TeamSize = 4
    sheepSpeedMultiplier: Annotated[float, Field(ge=0, le=100)] = 1.0
    """Scales the sheep's force."""
    individualRewardWolf: Annotated[bool, Formerly(False)] = True
    """Pay only the wolf that touches a sheep, not the whole pack."""
    hasWalls: Annotated[float, Field(ge=0, le=100)] = 1.0
    """The distance from the centre to each wall; 0 for none."""
    dt: Positive = 0.02
    """Seconds in a physics frame. It must divide the step of 0.1 s."""
    xmlFile: XmlFile = None
    """A MuJoCo model of your own, which the other keys must describe."""
    clearStarts: Annotated[bool, Formerly(False)] = True
    """Start no agent within a block."""
    maxEpisode: Annotated[int, Formerly(60_000)] = 12_000
    evaluateEvery: Annotated[int, Formerly(1000)] = 500
    saveAllmodels: bool = True
    layerWidth: Annotated[Layers, Formerly((128, 128))] = (64, 64)
    learningRateActor: Annotated[float, Formerly(0.01)] = 0.002
    learningRateCritic: Annotated[float, Formerly(0.01)] = 0.005
    gamma: Annotated[float, Formerly(0.95)] = 0.9
    tau: Annotated[float, Formerly(0.01)] = 0.05
    minibatchSize: Annotated[int, Formerly(1024)] = 256
    learnInterval: Annotated[int, Formerly(100)] = 50
    learningStart: Annotated[CountOrZero | None, Formerly(None)] = 2500
    shareWeights: Annotated[tuple[str, ...], Formerly(())] = TEAMS
    """Teams whose members share one actor and one critic. Unless it is set, all but a frozenTeam."""

    @model_validator(mode="before")
    @classmethod
    def _leaveOutFrozenTeam(cls, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        if (frozen := settings.get("frozenTeam")) and str(settings.get("pooledCritic")).lower() not in ("true", "1"):
            return {"shareWeights": tuple(team for team in TEAMS if team != frozen), **settings}
        return settings


def buildWorld(condition: Condition, generators: NamedGenerators) -> rl.World:
    from rlcompose.environment import mujoco  # here, to keep --help quick

    cast = particle.Cast(condition.numWolves, condition.numSheeps, condition.numBlocks)
    wolves, sheep, getPos = cast.wolvesID, cast.sheepsID, particle.getPosFromAgentState
    simulation = mujoco.buildWallsSimulation(cast, condition.hasWalls, condition.dt, condition.xmlFile)
    transit = mujoco.buildWallsTransit(simulation, cast, condition.sheepSpeedMultiplier)
    RewardWolf = particle.RewardWolfIndividual if condition.individualRewardWolf else particle.RewardWolf
    rewardWolf = RewardWolf(wolves, sheep, cast.sizes, cast.isCollision)
    rewardSheep = particle.RewardSheep(wolves, sheep, cast.sizes, getPos, cast.isCollision, lambda position: 0)
    world = rl.World(
        reset=mujoco.buildWallsReset(
            simulation, cast, condition.hasWalls, rng=generators("reset"), clearStarts=condition.clearStarts
        ),
        transit=transit,
        reward=particle.JoinRewards([rewardWolf, rewardSheep]),
        observe=particle.buildObserve(cast, condition.sightRadius, condition.numNeighbours),
        maxTimeStep=condition.maxTimeStep,
        actionSpaces=[rl.Choices((5,))] * cast.numAgents,
        teams={"wolves": wolves, "sheep": sheep},
        measures={
            "touches": particle.measureTouches(cast.findTouches),
            "subtlety": mujoco.measureSubtlety(wolves, sheep),
        },
        matchups=particle.chaseMatchups(wolves, sheep, condition.hasWalls or 1.0),
        scene=particle.describeScene(
            cast.roles, stepSeconds=0.1, walls=condition.hasWalls, sight=condition.sightRadius
        ),
        physicsFrames=transit.frames,
    )
    return particle.withPushes(world, [5] * cast.numWolves + [5 * condition.sheepSpeedMultiplier] * cast.numSheeps)


experiment = Experiment(__file__, Condition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
