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

__all__ = ["buildLearner", "buildReplay", "buildTrainers", "buildWorld", "experiment", "train"]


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


def buildActByTarget(condition: ActorCriticCondition) -> Any:
    from rlcompose import maddpg  # here, so that --help, bad input and evaluation do not wait for TensorFlow

    sample = maddpg.actByPolicyTargetNoisyForNextState
    return maddpg.SmoothTargetAction(sample, condition.targetNoise, condition.targetNoiseClip)


def buildTrainers(condition: ActorCriticCondition) -> tuple[Any, Any, Any]:
    """Give the pieces that update targets, an actor and a critic."""
    from rlcompose import maddpg

    bySASR = maddpg.TrainCriticBySASR(buildActByTarget(condition), condition.learningRateCritic, condition.gamma)
    trainCritic = maddpg.TrainCritic(bySASR)
    trainActor = maddpg.TrainActor(maddpg.TrainActorFromSA(condition.learningRateActor))
    updateParameters = maddpg.UpdateParameters(condition.actorDelay, condition.tau)
    return updateParameters, maddpg.DelayActor(trainActor, condition.actorDelay), trainCritic


def buildReplay(condition: ActorCriticCondition, world: rl.World, run: Run) -> tuple[Any, Any]:
    """Give the buffer, and the piece that draws minibatches from it."""
    size, rng = condition.replayRows(world), run.generators("replay")
    buffer: Any = rl.getBuffer(size)
    sample: Any = rl.SampleFromMemory(condition.minibatchSize, rng=rng)
    if condition.prioritised:
        buffer = rl.PrioritisedReplay(size, condition.minibatchSize, rng=rng)
        sample = buffer.sample
    return rl.NStepReplay(buffer, condition.nStep, condition.gamma) if condition.nStep > 1 else buffer, sample


def buildLearner(
    condition: Any, world: rl.World, run: Run, models: Any = None, trainers: Any = None, startLearn: Any = None
) -> rl.LearnerOf:
    """Wire MADDPG. Every script's learner comes from here, with any of the last three pieces swapped."""
    from rlcompose import maddpg

    models = models or maddpg.buildModels(condition, world, run.generators("models"))
    act, noises = maddpg.buildExploration(condition, models, run.generators("noise"))
    updateParameters, trainActor, trainCritic = trainers or buildTrainers(condition)
    buffer, sample = buildReplay(condition, world, run)
    learn = maddpg.TrainMADDPGModelsWithBuffer(
        updateParameters,
        trainActor,
        trainCritic,
        sample,
        startLearn or rl.StartLearn(condition.firstLearningStep(world.maxTimeStep), condition.learnInterval),
        models,
        sharedMinibatch=condition.sharedMinibatch,
        compile=condition.compile,
        actByTarget=buildActByTarget(condition),
    )
    return rl.LearnerOf(
        act=act,
        learn=learn,
        buffer=buffer,
        log=learn.log,
        getPolicies=lambda: [model.policy for model in models],
        state={"models": models, "noise": noises},
    )


def train(condition: MADDPGCondition, world: rl.World, run: Run) -> None:
    run.train(buildLearner(condition, world, run), world)


experiment = Experiment(__file__, ChaseCondition, buildWorld, train, __doc__)

if __name__ == "__main__":
    sys.exit(experiment.main())
