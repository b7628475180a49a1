"""Train wolves to chase sheep, and sheep to escape, with MADDPG, MASAC or MAPPO."""

import sys
from dataclasses import replace
from typing import Any

import rlcompose as rl
from rlcompose.conditions import ActorCriticCondition, MADDPGCondition
from rlcompose.contracts import NamedGenerators, Reward
from rlcompose.environment import particle
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.experiment.learners import buildReplay, learnerAround, learnOnPolicy, withPool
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
    """Wire the chase."""
    cast = particle.Cast(condition.numWolves, condition.numSheeps, condition.numBlocks)
    wolves, sheep, getPos = cast.wolvesID, cast.sheepsID, particle.getPosFromAgentState
    rewardWolf = buildWolfReward(condition, cast)
    if condition.costActionRatio:
        rewardWolf = particle.PayForEffort(rewardWolf, wolves, condition.costActionRatio)
    punish = particle.PunishForOutOfBound()
    rewardSheep = particle.RewardSheep(wolves, sheep, cast.sizes, getPos, cast.isCollision, punish)

    world = rl.World(
        reset=particle.ResetMultiAgentChasing(cast.numAgents, cast.numBlocks, rng=generators("reset")),
        transit=particle.buildTransit(cast, condition.sheepSpeedMultiplier, scaleSheepForce=condition.scaleSheepForce),
        reward=particle.JoinRewards([rewardWolf, rewardSheep]),
        observe=particle.buildObserve(cast, condition.sightRadius, condition.numNeighbours),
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


def buildActByTarget(condition: ActorCriticCondition) -> Any:
    from rlcompose import maddpg, sac  # here, so that --help, bad input and evaluation do not wait for TensorFlow

    if condition.family == "sac":
        return sac.actByCurrentActor
    sample = maddpg.actByPolicyTargetNoisyForNextState
    return maddpg.SmoothTargetAction(sample, condition.targetNoise, condition.targetNoiseClip)


def buildTrainers(condition: ActorCriticCondition) -> tuple[Any, Any, Any]:
    """Give the pieces that update targets, an actor and a critic."""
    from rlcompose import maddpg, ppo, sac

    if condition.family == "ppo":
        objective = {"clipRatio": condition.clipRatio, "entropyWeight": condition.entropyWeight}
        clipped = ppo.TrainClippedActor(condition.learningRateActor, **objective)
        return None, clipped, ppo.TrainValue(condition.learningRateCritic)

    bySASR = maddpg.TrainCriticBySASR(buildActByTarget(condition), condition.learningRateCritic, condition.gamma)
    fromSA: Any = maddpg.TrainActorFromSA(condition.learningRateActor, outputPenalty=condition.outputPenalty)
    if condition.family == "sac":
        bySASR = replace(bySASR, nextValue=sac.softValue, clipNorm=None)
        fromSA = sac.TrainSoftActor(condition.learningRateActor, targetEntropy=condition.targetEntropy)
    trainCritic = maddpg.TrainCritic(bySASR)
    trainActor = maddpg.TrainActor(fromSA)
    updateParameters = maddpg.UpdateParameters(condition.actorDelay, condition.tau)
    return updateParameters, maddpg.DelayActor(trainActor, condition.actorDelay), trainCritic


def buildLearner(
    condition: Any, world: rl.World, run: Run, models: Any = None, trainers: Any = None, startLearn: Any = None
) -> rl.LearnerOf:
    """Wire the condition's learner. Every script's comes from here, with any of the last three pieces swapped."""
    from rlcompose import maddpg

    models = models or maddpg.buildModels(condition, world, run.generators("models"))
    trainers = trainers or buildTrainers(condition)
    if condition.family == "ppo":
        return learnOnPolicy(condition, world, run, models, trainers)
    updateParameters, trainActor, trainCritic = trainers
    buffer, sample = buildReplay(condition, world, run)
    actByTarget, state = buildActByTarget(condition), {}
    if inferring := [agent for team in getattr(condition, "inferPolicies", ()) for agent in world.teams[team]]:
        guesses = {
            "layerWidth": condition.layerWidth,
            "learningRate": condition.learningRateActor,
            "rng": run.generators("guesses"),
        }
        trainCritic = maddpg.InferPolicies(trainCritic, actByTarget, updateParameters, models, inferring, **guesses)
        sample, state = maddpg.WithLatest(sample), {"own": trainCritic}
    Round = maddpg.TrainSwarms if getattr(condition, "pooledCritic", False) else maddpg.TrainMADDPGModelsWithBuffer
    learn = Round(
        updateParameters,
        trainActor,
        trainCritic,
        sample,
        startLearn or rl.StartLearn(condition.firstLearningStep(world.maxTimeStep), condition.learnInterval),
        models,
        sharedMinibatch=condition.sharedMinibatch,
        compile=condition.compile,
        actByTarget=actByTarget,
    )
    return learnerAround(condition, run, models, learn=learn, buffer=buffer, log=learn.log, state=state)


def train(condition: MADDPGCondition, world: rl.World, run: Run) -> None:
    """Train the learner, against any pool of opponents."""
    run.train(withPool(condition, world, run, buildLearner(condition, world, run)), world)


experiment = Experiment(__file__, ChaseCondition, buildWorld, train, __doc__)
"""This script, to run from Python or to swap a part of."""

if __name__ == "__main__":
    sys.exit(experiment.main())
