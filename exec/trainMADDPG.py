"""Train wolves to chase sheep, and sheep to escape, with MADDPG or any other algorithm for teams."""

import sys

import rlcompose as rl
from rlcompose.conditions import MADDPGCondition
from rlcompose.contracts import NamedGenerators, Reward
from rlcompose.environment import particle
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.experiment.learners import buildLearner, buildTrainers, withPool
from rlcompose.exec.settings import ChaseCondition
from rlcompose.run import Run

__all__ = ["buildLearner", "buildTrainers", "buildWorld", "experiment", "train"]


def buildWolfReward(condition: ChaseCondition, cast: particle.Cast) -> Reward:
    touching = (cast.wolvesID, cast.sheepsID, cast.sizes, cast.isCollision)
    if condition.selfishIndex is not None:
        reach = cast.wolfRadius + cast.sheepRadius
        return particle.RewardKill(cast.wolvesID, cast.sheepsID[0], condition.selfishIndex, touchingDistance=reach)
    if condition.sharingWeight is not None:
        return particle.ShareLinearly(particle.RewardWolfIndividual(*touching), condition.sharingWeight)
    return (particle.RewardWolfIndividual if condition.individualRewardWolf else particle.RewardWolf)(*touching)


def buildWorld(condition: ChaseCondition, generators: NamedGenerators) -> rl.World:
    """Wire the chase."""
    radii = {key: getattr(condition, key) for key in ("wolfRadius", "sheepRadius", "blockRadius")}
    cast = particle.Cast(condition.numWolves, condition.numSheeps, condition.numBlocks, **radii)
    transit = particle.buildTransit(
        cast,
        condition.sheepSpeedMultiplier,
        scaleSheepForce=condition.scaleSheepForce,
        wolfSpeedMultiplier=condition.wolfSpeedMultiplier,
        wolfForceMultiplier=condition.wolfForceMultiplier,
        sheepForceMultiplier=condition.sheepForceMultiplier,
    )
    wolves, sheep, getPos = cast.wolvesID, cast.sheepsID, particle.getPosFromAgentState
    rewardWolf = buildWolfReward(condition, cast)
    if condition.costActionRatio:
        rewardWolf = particle.PayForEffort(rewardWolf, wolves, condition.costActionRatio)
    punish = particle.PunishForOutOfBound()
    rewardSheep = particle.RewardSheep(wolves, sheep, cast.sizes, getPos, cast.isCollision, punish)

    world = rl.World(
        reset=particle.ResetMultiAgentChasing(cast.numAgents, cast.numBlocks, rng=generators("reset")),
        transit=transit,
        reward=particle.JoinRewards([rewardWolf, rewardSheep]),
        observe=particle.buildObserve(cast, condition.sightRadius, condition.numNeighbours),
        maxTimeStep=condition.maxTimeStep,
        actionSpaces=[rl.Choices((5,))] * cast.numAgents,
        teams={"wolves": wolves, "sheep": sheep},
        measures={"touches": particle.measureTouches(cast.findTouches)},
        matchups=particle.chaseMatchups(wolves, sheep),
        scene=particle.describeScene(
            cast.roles, radii=cast.radii, aims=particle.CHASE_AIMS, sight=condition.sightRadius
        ),
    )
    world = particle.withPushes(world, particle.gainsOf(transit, cast))
    if condition.selfishIndex is None:
        return world
    return particle.withKills(world, cast.findTouches, condition.killProbability, generators("kills"))


def train(condition: MADDPGCondition, world: rl.World, run: Run) -> None:
    """Train the learner, against any pool of opponents."""
    run.train(withPool(condition, world, run, buildLearner(condition, world, run)), world)


experiment = Experiment(__file__, ChaseCondition, buildWorld, train, __doc__)
"""This script, to run from Python or to swap a part of."""

if __name__ == "__main__":
    sys.exit(experiment.main())
