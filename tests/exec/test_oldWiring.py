"""Each experiment as TensorFlow 1 scripts wire it: positional arguments, plain lambdas, one world."""

from collections import deque

import numpy as np
import pytest
import tensorflow as tf
import xmltodict

from rlcompose import (
    ActDDPGOneStep,
    GetExponentialDecayGaussNoise,
    LearnFromBuffer,
    RunAlgorithm,
    RunEpisode,
    RunTimeStep,
    SampleFromMemory,
    SampleOneStep,
    SaveModel,
    StartLearn,
    getBuffer,
    maddpg,
    restoreVariables,
    saveToPickle,
    saveVariables,
)
from rlcompose.ddpg import joint, separate
from rlcompose.environment import mujoco, particle, pendulum
from rlcompose.environment.particle import getPosFromAgentState as getPos
from rlcompose.environment.particle import getVelFromAgentState as getVel
from rlcompose.visualize import VisualizeGymPendulum, showTrajectory

WOLVES, SHEEP, BLOCKS, SIZES = [0, 1], [2], [3], [0.075, 0.075, 0.05, 0.2]
NEVER = lambda state: [False] * 3


def chaseReward(RewardWolf, punish, wolves=WOLVES, sheep=SHEEP, sizes=SIZES):
    isCollision = particle.IsCollision(getPos)
    rewardWolf = RewardWolf(wolves, sheep, sizes, isCollision)
    rewardSheep = particle.RewardSheep(wolves, sheep, sizes, getPos, isCollision, punish)
    return lambda state, action, nextState: (
        list(rewardWolf(state, action, nextState)) + list(rewardSheep(state, action, nextState))
    )


def chaseObserve(wolves=WOLVES, sheep=SHEEP, blocks=BLOCKS):
    return lambda state: [particle.Observe(agent, wolves, sheep, blocks, getPos, getVel)(state) for agent in range(3)]


def chaseTransit():
    movable = [True, True, True, False]
    applyActionForce = particle.ApplyActionForce(WOLVES, SHEEP, movable)
    applyEnvironForce = particle.ApplyEnvironForce(4, movable, SIZES, particle.GetCollisionForce(), getPos)
    integrateState = particle.IntegrateState(4, movable, [1.0] * 4, [1.0, 1.0, 1.3, None], getVel, getPos)
    reshapeAction = particle.ReshapeAction()
    return particle.TransitMultiAgentChasing(4, reshapeAction, applyActionForce, applyEnvironForce, integrateState)


def buildModels(observations):
    build = maddpg.BuildMADDPGModels(5, 3, [len(observation) for observation in observations])
    return maddpg.resetTargetParamToTrainParam([build([8, 8], agentID) for agentID in range(3)])


def trainers(rate):
    trainCriticBySASR = maddpg.TrainCriticBySASR(maddpg.actByPolicyTargetNoisyForNextState, rate, 0.95)
    return maddpg.TrainActor(maddpg.TrainActorFromSA(rate)), maddpg.TrainCritic(trainCriticBySASR)


def episodeOf(reset, transit, reward, observe, learner):
    actOneStepOneModel = maddpg.ActOneStep(maddpg.actByPolicyTrainNoisy)
    actOneStep = lambda states, runTime: [actOneStepOneModel(model, states) for model in learner.getTrainedModels()]
    return RunEpisode(reset, RunTimeStep(actOneStep, SampleOneStep(transit, reward), learner, observe), 5, NEVER)


def trainAndRestore(reset, transit, reward, observe, folder):
    observations = observe(reset())
    models = buildModels(observations)
    untrained = [model.policy(seen) for model, seen in zip(models, observations, strict=True)]
    learner = maddpg.TrainMADDPGModelsWithBuffer(
        maddpg.UpdateParameters(1, 0.01), *trainers(0.01), SampleFromMemory(8), StartLearn(10, 4), models
    )
    getAgentModel = lambda agentID: lambda: learner.getTrainedModels()[agentID]
    savers = [SaveModel(4, saveVariables, getAgentModel(i), str(folder / "new" / f"agent{i}")) for i in range(3)]
    runAlgorithm = RunAlgorithm(episodeOf(reset, transit, reward, observe, learner), 6, savers, 3)
    meanRewardList, trajectory = runAlgorithm(getBuffer(1e6))
    assert (len(meanRewardList), len(trajectory), learner.log.numRounds) == (6, 30, 5)
    assert meanRewardList[-1] == pytest.approx(sum(sum(reward) for _, _, reward, _ in trajectory) / 6)

    act = maddpg.ActOneStep(maddpg.actByPolicyTrainNoisy)
    for agent, fresh in enumerate(buildModels(observations)):
        assert (act(fresh, observations) != models[agent].policy(observations[agent])).any()
        restored = restoreVariables(fresh, str(folder / "new" / f"agent{agent}"))
        np.testing.assert_array_equal(act(restored, observations), act(models[agent], observations))
        assert (restored.policy(observations[agent]) != untrained[agent]).any()
    return trajectory


def test_the_chase(tmp_path):
    reward = chaseReward(particle.RewardWolf, particle.PunishForOutOfBound())
    trajectory = trainAndRestore(
        particle.ResetMultiAgentChasing(3, 1), chaseTransit(), reward, chaseObserve(), tmp_path
    )
    saveToPickle(trajectory, tmp_path / "old.pickle")
    words = [str(tmp_path / "old.pickle"), "numWolves=2", "numBlocks=1", "--out", str(tmp_path / "old.png")]
    assert showTrajectory.main(words) == 0


def test_a_scripts_own_pickers_may_be_written_for_one_row():
    state, pickers = np.arange(16.0).reshape(4, 4), (lambda row: np.array([row[0], row[1]]), lambda row: row[2:])
    np.testing.assert_array_equal(particle.Observe(0, WOLVES, SHEEP, BLOCKS, *pickers)(state), chaseObserve()(state)[0])


@pytest.mark.usefixtures("plainGraphs")
def test_the_walls(tmp_path):
    simulation = mujoco.MjSim(mujoco.load_model_from_xml(mujoco.buildWallsXml(2, 1, 1, 1.0, 0.02)))
    atRest, anywhere = lambda: np.zeros(2), lambda: np.random.uniform(-0.7, 0.7, 2)
    sampleBlockState = mujoco.SampleBlockState(1, anywhere, atRest, mujoco.IsOverlap(0.6))
    reset = mujoco.ResetUniformWithoutXPos(simulation, 3, 1, anywhere, atRest, sampleBlockState)
    transit = mujoco.TransitionFunction(simulation, 3, 5, False, NEVER, particle.ReshapeAction())
    trainAndRestore(reset, transit, chaseReward(particle.RewardWolf, lambda pos: 0), chaseObserve(), tmp_path)


@pytest.mark.usefixtures("plainGraphs")
def test_the_leash(tmp_path):
    makePropertyList = mujoco.MakePropertyList(mujoco.transferNumberListToStr)
    dampings = makePropertyList([1, 2, 3], [0, 1], [[0.5, 0.5]] * 3)
    tree = mujoco.changeJointProperty(xmltodict.parse(mujoco.buildLeashXml()), dampings, "@damping")
    simulation = mujoco.MjSim(mujoco.load_model_from_xml(xmltodict.unparse(tree)))
    assert simulation.model.dof_damping[:7].tolist() == [0.5] * 6 + [0]
    reset = mujoco.ResetUniformWithoutXPosForLeashed(
        simulation, (0,) * 24, (0,) * 24, 3, [0, 2], list(range(3, 12)), 0.06, 0.6, 0
    )
    reshapeActionList = [particle.ReshapeAction(gain) for gain in (5, 5, 1)]
    transit = mujoco.TransitionFunctionWithoutXPos(simulation, 10, False, NEVER, reshapeActionList)
    both = chaseReward(particle.RewardWolf, particle.PunishForOutOfBound(), [0], [1], [0.075, 0.05, 0.075])
    reward = lambda *step: [*both(*step), -both(*step)[0]]
    trainAndRestore(reset, transit, reward, chaseObserve([0], [1], [2]), tmp_path)


@pytest.mark.usefixtures("plainGraphs")
def test_the_iterated_sheep():
    reset, observe = particle.ResetMultiAgentChasing(3, 1), chaseObserve()
    shared = buildModels(observe(reset()))
    individual = buildModels(observe(reset()))[:2] + shared[2:]
    actors, critics = zip(trainers(0.01), trainers(0.01), trainers(0.005), strict=True)

    def runEpisode(models, RewardWolf):
        learner = maddpg.TrainMADDPGModelsWithIterSheep(
            maddpg.UpdateParameters(1, 0.01), list(actors), list(critics), SampleFromMemory(8), StartLearn(5, 5), models
        )
        return episodeOf(reset, chaseTransit(), chaseReward(RewardWolf, lambda pos: 0), observe, learner)

    episodes = runEpisode(individual, particle.RewardWolfIndividual), runEpisode(shared, particle.RewardWolf)
    buffers = getBuffer(1e6), getBuffer(1e6)
    meanRewardList, _ = maddpg.RunAlgorithmWithIterSheep(*episodes, 8, [], [], "3", 3)(*buffers)
    assert (len(meanRewardList), len(buffers[0]), len(buffers[1])) == (8, 25, 15)
    assert [int(model.actor.network.numSteps) for model in (shared[0], individual[0], shared[2])] == [4, 3, 7]


def swing(trainModels, actByPolicyTrain, model):
    getNoise = GetExponentialDecayGaussNoise(3, 0.9995, 10_000)
    actOneStep = ActDDPGOneStep(np.array([-2.0]), np.array([2.0]), actByPolicyTrain, model, getNoise)
    sampleOneStep = SampleOneStep(pendulum.TransitGymPendulum(), pendulum.RewardGymPendulum(pendulum.angle_normalize))
    learnFromBuffer = LearnFromBuffer(8, SampleFromMemory(8), trainModels)
    runTimeStep = RunTimeStep(actOneStep, sampleOneStep, learnFromBuffer, pendulum.observe)
    runEpisode = RunEpisode(pendulum.ResetGymPendulum(1), runTimeStep, 10, pendulum.isTerminalGymPendulum)
    before, buffer = actByPolicyTrain(model, [[1, 0, 0]]), deque(maxlen=25)
    meanRewardList, trajectory = RunAlgorithm(runEpisode, 3, [])(buffer)
    assert (len(meanRewardList), len(buffer), trainModels.log.numRounds) == (3, 25, 22)
    assert actByPolicyTrain(model, [[1, 0, 0]]) != before
    observation, _, reward, _ = buffer[-1]
    assert [*observation, reward] == pytest.approx([*pendulum.observe(trajectory[-1][0]), trajectory[-1][2]], abs=1e-5)
    return trajectory


def test_the_pendulum_with_separate_models(tmp_path, monkeypatch):
    actorWriter, actorModel = separate.BuildActorModel(3, 1, 2.0)([30])
    criticWriter, criticModel = separate.BuildCriticModel(3, 1)([30])
    bySASRQ = separate.TrainCriticBySASRQ(0.001, 0.9, criticWriter)
    trainCritic = separate.TrainCritic(separate.actByPolicyTarget, separate.evaluateCriticTarget, bySASRQ)
    fromGradients = separate.TrainActorFromGradients(0.001, actorWriter)
    oneStep = separate.TrainActorOneStep(separate.actByPolicyTrain, fromGradients, separate.getActionGradients)
    actorModel, criticModel = separate.resetTargetParamToTrainParam([actorModel, criticModel])
    trainModels = separate.TrainDDPGModels(
        separate.UpdateParameters(1, 0.01), separate.TrainActor(oneStep), trainCritic, actorModel, criticModel
    )
    monkeypatch.chdir(tmp_path)
    VisualizeGymPendulum()(swing(trainModels, separate.actByPolicyTrain, trainModels.actorModel))
    assert [path.name for path in tmp_path.iterdir()] == ["pendulum.gif"]


def test_the_pendulum_with_a_joint_model():
    initialisers = [tf.random_normal_initializer(0, 0.03), tf.constant_initializer(0.01)] * 2
    writer, model = joint.BuildDDPGModels(3, 1, initialisers, 2.0)([30])
    trainCritic = joint.TrainCritic(joint.reshapeBatchToGetSASR, joint.TrainCriticBySASR(0.001, 0.9, writer))
    trainActor = joint.TrainActor(joint.reshapeBatchToGetSASR, joint.TrainActorFromState(0.001, writer))
    trainModels = joint.TrainDDPGModels(joint.UpdateParameters(1, 0.01), trainActor, trainCritic, model)
    assert len(swing(trainModels, joint.actByPolicyTrain, trainModels.getTrainedModels())) == 30
