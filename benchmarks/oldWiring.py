"""The default chase as old scripts wire it: one world, plain lambdas, a minibatch for each agent, default threads."""

import json
import time

import rlcompose as rl
from rlcompose import maddpg
from rlcompose.environment import particle

WARM_UP_EPISODES, TIMED_EPISODES = 48, 500


def main() -> None:
    cast, getPos = particle.Cast(3, 1, 2), particle.getPosFromAgentState
    rewardWolf = particle.RewardWolf(cast.wolvesID, cast.sheepsID, cast.sizes, cast.isCollision)
    punish = particle.PunishForOutOfBound()
    rewardSheep = particle.RewardSheep(cast.wolvesID, cast.sheepsID, cast.sizes, getPos, cast.isCollision, punish)
    observers = particle.buildObserve(cast).observers

    models = [maddpg.BuildMADDPGModels(5, 4, [16, 16, 16, 14])([128, 128], agent) for agent in range(4)]
    trainCritic = maddpg.TrainCritic(maddpg.TrainCriticBySASR(maddpg.actByPolicyTargetNoisyForNextState, 0.01, 0.95))
    trainActor, update = maddpg.TrainActor(maddpg.TrainActorFromSA(0.01)), maddpg.UpdateParameters(1, 0.01)
    learner = maddpg.TrainMADDPGModelsWithBuffer(
        update, trainActor, trainCritic, rl.SampleFromMemory(1024), rl.StartLearn(1100, 100), models
    )
    actOneModel = maddpg.ActOneStep(maddpg.actByPolicyTrainNoisy)
    runTimeStep = rl.RunTimeStep(
        lambda states, runTime: [actOneModel(model, states) for model in models],
        rl.SampleOneStep(particle.buildTransit(cast), lambda *step: list(rewardWolf(*step)) + list(rewardSheep(*step))),
        learner,
        lambda state: [observe(state) for observe in observers],
    )
    runEpisode = rl.RunEpisode(particle.ResetMultiAgentChasing(4, 2), runTimeStep, 25, lambda state: [False] * 4)
    endings: list[float] = []
    savers = [lambda: endings.append(time.time())]
    rl.RunAlgorithm(runEpisode, WARM_UP_EPISODES + TIMED_EPISODES, savers, 4)(rl.getBuffer(1e6))
    began = endings[WARM_UP_EPISODES - 1]
    print(json.dumps({"stepsPerSecond": 25 * TIMED_EPISODES / (endings[-1] - began), "firstRoundAt": began}))


if __name__ == "__main__":
    main()
