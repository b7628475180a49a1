"""Train wolves to chase sheep, and sheep to escape, with MADDPG."""

import sys
from typing import Any

import rlcompose as rl
from rlcompose.conditions import MADDPGCondition
from rlcompose.contracts import Array, NamedGenerators, PerAgent, State
from rlcompose.environment import particle
from rlcompose.exec.experiment import Experiment
from rlcompose.exec.settings import ChaseCondition
from rlcompose.run import Run

__all__ = ["buildLearner", "buildWorld", "experiment", "train"]


def buildWorld(condition: ChaseCondition, generators: NamedGenerators) -> rl.World:
    cast = particle.Cast(condition.numWolves, condition.numSheeps, condition.numBlocks)
    wolves, sheep, getPos = cast.wolvesID, cast.sheepsID, particle.getPosFromAgentState
    isCollision = particle.IsCollision(getPos)

    RewardWolf = particle.RewardWolfIndividual if condition.individualRewardWolf else particle.RewardWolf
    rewardWolf = RewardWolf(wolves, sheep, cast.sizes, isCollision)
    rewardSheep = particle.RewardSheep(wolves, sheep, cast.sizes, getPos, isCollision, particle.PunishForOutOfBound())

    def reward(state: State, actions: PerAgent, nextState: State) -> list[Array]:
        return [*rewardWolf(state, actions, nextState), *rewardSheep(state, actions, nextState)]

    return rl.World(
        reset=particle.ResetMultiAgentChasing(cast.numAgents, cast.numBlocks, rng=generators("reset")),
        transit=particle.buildTransit(cast, condition.sheepSpeedMultiplier),
        reward=reward,
        observe=particle.buildObserve(cast),
        maxTimeStep=condition.maxTimeStep,
        actionSpaces=[rl.Choices((5,))] * cast.numAgents,
        teams={"wolves": wolves, "sheep": sheep},
        measures={"touches": particle.CountTouches(cast.findTouches)},
        matchups=particle.chaseMatchups(wolves, sheep),
        scene=particle.describeScene(cast.roles),
    )


def buildLearner(condition: MADDPGCondition, world: rl.World, run: Run) -> Any:
    from rlcompose import maddpg  # here, so that --help, bad input and evaluation do not wait for TensorFlow

    spaces, sizes, numCritics = world.actionSpaces, world.observationSizes, 2 if condition.twinCritics else 1
    buildModel = maddpg.BuildMADDPGModels(
        spaces, len(sizes), sizes, numCritics=numCritics, rng=run.generators("models")
    )
    local = [world.teams[team] for team in condition.localCritic]
    shared = [world.teams[team] for team in condition.shareWeights]
    models = maddpg.buildTeams(buildModel, condition.layerWidth, local, shared)

    actByTarget: Any = maddpg.actByPolicyTargetNoisyForNextState
    if condition.targetNoise:
        actByTarget = maddpg.SmoothTargetAction(actByTarget, condition.targetNoise, condition.targetNoiseClip)
    trainCritic = maddpg.TrainCritic(
        maddpg.TrainCriticBySASR(actByTarget, condition.learningRateCritic, condition.gamma)
    )
    trainActor: Any = maddpg.TrainActor(maddpg.TrainActorFromSA(condition.learningRateActor))
    if condition.actorDelay > 1:
        trainActor = maddpg.DelayActor(trainActor, condition.actorDelay)

    return maddpg.TrainMADDPGModelsWithBuffer(
        maddpg.UpdateParameters(condition.actorDelay, condition.tau),
        trainActor,
        trainCritic,
        rl.SampleFromMemory(condition.minibatchSize, rng=run.generators("replay")),
        rl.StartLearn(run.replayStart + condition.firstLearningStep(world.maxTimeStep), condition.learnInterval),
        models,
        sharedMinibatch=condition.sharedMinibatch,
        compile=condition.compile,
    )


def train(condition: MADDPGCondition, world: rl.World, run: Run) -> None:
    from rlcompose import maddpg

    learner = buildLearner(condition, world, run)
    models, actOneAgent = learner.getTrainedModels(), maddpg.ActOneStep(maddpg.actByPolicyTrainNoisy)

    def act(observations: PerAgent, runTime: int) -> list[Array]:
        return [actOneAgent(model, observations) for model in models]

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
