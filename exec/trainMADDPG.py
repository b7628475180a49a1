"""Train wolves to chase sheep, and sheep to escape, with MADDPG."""

import sys
from typing import Any

import rlcompose as rl
from rlcompose.conditions import ActorCriticCondition, MADDPGCondition
from rlcompose.contracts import NamedGenerators, Reward
from rlcompose.environment import particle
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.settings import ChaseCondition
from rlcompose.run import Run

__all__ = ["buildLearner", "buildTrainers", "buildWorld", "experiment", "train"]


def buildWolfReward(condition: ChaseCondition, cast: particle.Cast) -> Reward:
    touching = (cast.wolvesID, cast.sheepsID, cast.sizes, cast.isCollision)
    if condition.selfishIndex is not None:
        return particle.RewardKill(cast.wolvesID, cast.sheepsID[0], condition.selfishIndex)
    if condition.sharingWeight is not None:
        return particle.ShareLinearly(particle.RewardWolfIndividual(*touching), condition.sharingWeight)
    return (particle.RewardWolfIndividual if condition.individualRewardWolf else particle.RewardWolf)(*touching)


def buildWorld(condition: ChaseCondition, generators: NamedGenerators) -> rl.World:
    cast = particle.Cast(condition.numWolves, condition.numSheeps, condition.numBlocks)
    wolves, sheep, getPos = cast.wolvesID, cast.sheepsID, particle.getPosFromAgentState
    rewardWolf = buildWolfReward(condition, cast)
    if condition.costActionRatio:
        rewardWolf = particle.PayForEffort(rewardWolf, wolves, condition.costActionRatio)
    punish = particle.PunishForOutOfBound()
    rewardSheep = particle.RewardSheep(wolves, sheep, cast.sizes, getPos, cast.isCollision, punish)

    world = rl.World(
        reset=particle.ResetMultiAgentChasing(cast.numAgents, cast.numBlocks, rng=generators("reset")),
        transit=particle.buildTransit(cast, condition.sheepSpeedMultiplier),
        reward=particle.JoinRewards([rewardWolf, rewardSheep]),
        observe=particle.buildObserve(cast),
        maxTimeStep=condition.maxTimeStep,
        actionSpaces=[rl.Choices((5,))] * cast.numAgents,
        teams={"wolves": wolves, "sheep": sheep},
        measures={"touches": particle.CountTouches(cast.findTouches)},
        matchups=particle.chaseMatchups(wolves, sheep),
        scene=particle.describeScene(cast.roles),
    )
    if condition.selfishIndex is None:
        return world
    return particle.withKills(world, cast.findTouches, condition.killProbability, generators("kills"))


def buildTrainers(condition: ActorCriticCondition) -> tuple[Any, Any, Any]:
    """Give the pieces that update targets, an actor and a critic."""
    from rlcompose import maddpg  # here, so that --help, bad input and evaluation do not wait for TensorFlow

    actByTarget = maddpg.SmoothTargetAction(
        maddpg.actByPolicyTargetNoisyForNextState, condition.targetNoise, condition.targetNoiseClip
    )
    trainCritic = maddpg.TrainCritic(
        maddpg.TrainCriticBySASR(actByTarget, condition.learningRateCritic, condition.gamma)
    )
    trainActor = maddpg.TrainActor(maddpg.TrainActorFromSA(condition.learningRateActor))
    updateParameters = maddpg.UpdateParameters(condition.actorDelay, condition.tau)
    return updateParameters, maddpg.DelayActor(trainActor, condition.actorDelay), trainCritic


def buildLearner(condition: MADDPGCondition, world: rl.World, run: Run) -> Any:
    from rlcompose import maddpg

    return maddpg.TrainMADDPGModelsWithBuffer(
        *buildTrainers(condition),
        rl.SampleFromMemory(condition.minibatchSize, rng=run.generators("replay")),
        rl.StartLearn(run.replayStart + condition.firstLearningStep(world.maxTimeStep), condition.learnInterval),
        maddpg.buildModels(condition, world, run.generators("models")),
        sharedMinibatch=condition.sharedMinibatch,
        compile=condition.compile,
    )


def train(condition: MADDPGCondition, world: rl.World, run: Run) -> None:
    from rlcompose import maddpg

    learner = buildLearner(condition, world, run)
    models = learner.getTrainedModels()
    act = maddpg.ActAll(maddpg.ActOneStep(maddpg.actByPolicyTrainNoisy), models)
    run.train(
        rl.buildLoop(world, act, learner, condition.maxEpisode, condition.numWorlds),
        rl.getBuffer(condition.bufferSize),
        getPolicies=lambda: [model.policy for model in models],
        losses=learner.log,
        state={"models": models},
    )


experiment = Experiment(__file__, ChaseCondition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
