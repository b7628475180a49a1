import gc
import sys
from dataclasses import replace

import numpy as np
import pytest

import rlcompose as rl
from rlcompose import maddpg
from rlcompose.buffers.miniBatch import asMiniBatch
from rlcompose.exec.settings import ChaseCondition
from rlcompose.exec.trainMADDPG import buildWorld

UNIT = rl.Bounded((-1.0,), (1.0,))
TARGET = maddpg.actByPolicyTargetNoisyForNextState


def linearPair():
    """Two agents with a = tanh(0), and Q = 1·o₀ + 2·o₁ + 3·a₀ + 4·a₁."""
    models = [maddpg.BuildMADDPGModels([UNIT] * 2, 2, [1, 1])([], agent) for agent in range(2)]
    for model in models:
        model.actor.network.weights.assign([0, 0])
        model.critic.networks[0].weights.assign([1, 2, 3, 4, 0])
    return maddpg.resetTargetParamToTrainParam(models)


def weightsOf(models):
    return [network.weights.numpy().tolist() for model in models for network in model.networks]


def learnerOf(models, rate=0.01, delay=1, start=0, **options):
    trainActor = maddpg.DelayActor(maddpg.TrainActor(maddpg.TrainActorFromSA(rate)), delay)
    trainCritic = maddpg.TrainCritic(maddpg.TrainCriticBySASR(TARGET, 0.01, 0.9))
    sample, update = rl.SampleFromMemory(32, rng=np.random.default_rng(0)), maddpg.UpdateParameters(delay, 0.1)
    gate = rl.StartLearn(start, 1)
    return maddpg.TrainMADDPGModelsWithBuffer(update, trainActor, trainCritic, sample, gate, models, **options)


def chase(**settings):
    condition = ChaseCondition(layerWidth=(8,), maxTimeStep=4, **settings)
    world, buffer = buildWorld(condition, rl.Generators(0)), rl.getBuffer(100)
    models = maddpg.buildModels(condition, world, np.random.default_rng(0))
    act = maddpg.ActAll(maddpg.ActOneStep(maddpg.actByPolicyTrainNoisy), models)
    rl.buildLoop(world, act, None, 5, 5)(buffer)
    return models, buffer


def test_an_actor_sees_its_own_observation_and_a_critic_everything():
    model = maddpg.BuildMADDPGModels(5, 4, [16, 16, 16, 14])([128, 64], 3)
    assert model.actor.network.shapes[::2] == [(14, 128), (128, 64), (64, 5)]
    assert model.critic.networks[0].shapes[::2] == [(62 + 20, 128), (128, 64), (64, 1)]


@pytest.mark.parametrize(("discount", "loss"), [(1, 4.5**2), (0, 9**2)])
def test_the_critics_loss_is_the_squared_bellman_error_worked_by_hand(discount, loss):
    # Q = 1 + 2 + 3 + 4 = 10; the targets act 0, so Q′ = 3 + 2·3 = 9; y = 1 + 0.5·discount·9
    one, three, train = [[1.0]], [[3.0]], maddpg.TrainCriticBySASR(TARGET, 0.1, 0.5)
    steps = ([one, one], [one, one], [three, three], [[99.0], [1.0]])
    train(1, models := linearPair(), *steps, discounts=[[1], [discount]])
    assert models[1].critic.networks[0].loss.numpy() == pytest.approx(loss)


def test_on_a_linear_critic_the_actors_gradient_is_the_one_worked_by_hand_and_nothing_else_moves():
    models = linearPair()
    before = weightsOf(models)
    maddpg.TrainActorFromSA(0.1, clipNorm=None)(1, models[1], [[[5.0], [5.0]], [[1.0], [3.0]]], [[[0.0]] * 2] * 2)
    # ∂(−Q)/∂(w, b) = −4·(mean o₁, 1), and Adam's first moment is a tenth of it
    assert models[1].actor.network.firstMoment.numpy() == pytest.approx([-0.8, -0.4])
    assert [old == new for old, new in zip(before, weightsOf(models), strict=True)] == [True, True, False, True]


def test_the_actors_loss_takes_the_others_actions_from_the_batch_and_penalises_its_outputs():
    models = linearPair()
    models[1].actor.network.weights.assign([0, 20])
    maddpg.TrainActorFromSA(0.1)(1, models[1], [[[0.0]], [[0.0]]], [[[0.5]], [[-9.0]]])
    assert models[1].actor.network.loss.numpy() == pytest.approx(-(3 * 0.5 + 4 * 1) + 0.001 * 20**2)


def test_gradients_are_clipped_to_a_half_by_default():
    models = linearPair()
    maddpg.TrainActorFromSA(0.1)(1, models[1], [[[5.0]], [[2.0]]], [[[0.0]]] * 2)
    assert models[1].actor.network.firstMoment.numpy() == pytest.approx([-0.05, -0.05])


def test_the_rows_after_an_agent_has_left_teach_it_nothing():
    def afterTraining(rows):
        models, batch = linearPair(), asMiniBatch(rows)
        batch = batch.replace(present=[np.arange(len(rows)) == 0, batch.present[1]])
        maddpg.TrainCritic(maddpg.TrainCriticBySASR(TARGET, 0.1, 0.9, clipNorm=None))(0, models, batch)
        maddpg.TrainActor(maddpg.TrainActorFromSA(0.1, clipNorm=None))(0, models[0], batch)
        return [network.firstMoment.numpy() for network in models[0].networks]

    real, ghost = ([[1.0], [2.0]], [[0.1], [0.2]], [1, 1], [[0.0], [1.0]]), ([[7.0]] * 2,) * 2 + ([50, 0], [[7.0]] * 2)
    np.testing.assert_allclose(*(np.concatenate(afterTraining(rows)) for rows in ([real], [real, ghost])), rtol=1e-6)


@pytest.mark.parametrize("sharedMinibatch", [False, True])
@pytest.mark.usefixtures("plainGraphs")
def test_a_compiled_round_equals_an_eager_one_is_traced_once_and_refreshes_the_actors(sharedMinibatch):
    actions = []
    for compile in (True, False):
        models, buffer = chase()
        untrained = models[0].policy(np.ones(16))
        learner = learnerOf(models, start=2, sharedMinibatch=sharedMinibatch, compile=compile)
        for runTime in range(5):
            learner(buffer, runTime)
        actions.append(models[0].policy(np.ones(16)))
        assert (learner.log.numRounds, learner.runRounds.numTraces) == (3, compile)
        assert np.abs(actions[-1] - untrained).max() > 1e-3
    np.testing.assert_allclose(*actions, atol=1e-4)


def test_shared_weights_take_a_step_for_each_member_and_one_target_update():
    models, buffer = chase(shareWeights=("wolves",))
    network = models[0].actor.network
    before = network.target.numpy()
    learnerOf(models, compile=False)(buffer, 0)
    assert models[2].actor is models[0].actor is not models[3].actor
    assert (models[2].view.agentsID, network.numSteps) == ([2, 1, 0, 3], 3)
    np.testing.assert_allclose(network.target.numpy(), 0.9 * before + 0.1 * network.weights.numpy(), atol=1e-6)


@pytest.mark.parametrize("part", ["actor", "critic"])
def test_every_target_moves_once_where_agents_share_only_an_actor_or_only_a_critic(part):
    models, buffer = chase(numWolves=2)
    models[1] = replace(models[1], **{part: getattr(models[0], part)})
    networks = [network for model in models for network in model.networks]
    before = [network.target.numpy() for network in networks]
    learnerOf(models, compile=False)(buffer, 0)
    for network, old in zip(networks, before, strict=True):
        np.testing.assert_allclose(network.target.numpy(), 0.9 * old + 0.1 * network.weights.numpy(), atol=1e-6)


@pytest.mark.parametrize("order", [[1, 0], [0, 0]])
def test_models_that_are_not_listed_in_the_agents_order_are_refused(order):
    models = linearPair()
    with pytest.raises(rl.BadInput, match=r"built for agents \[., 0\]"):
        learnerOf([models[agent] for agent in order])


def test_a_list_of_trainers_needs_one_for_each_agent():
    with pytest.raises(rl.BadInput, match="3 trainers for 2 agents"):
        maddpg.TrainMADDPGModelsWithIterSheep(print, [print] * 3, [print] * 2, print, print, linearPair())


def test_unequal_agents_cannot_share_weights():
    build = maddpg.BuildMADDPGModels(5, 2, [16, 14])
    with pytest.raises(rl.BadInput, match="agents 0 and 1 cannot share"):
        build([8], 1, shareWith=build([8], 0))


def test_a_local_critic_sees_only_its_agent():
    models, _ = chase(localCritic=("sheep",))
    assert [model.critic.networks[0].shapes[0][0] for model in models] == [82, 82, 82, 14 + 5]


def test_a_delayed_actor_steps_once_for_every_two_steps_of_both_critics():
    models, buffer = chase(twinCritics=True, numWolves=1)
    learner = learnerOf(models, delay=2, sharedMinibatch=True)
    for runTime in range(5):
        learner(buffer, runTime)
    assert [int(network.numSteps) for network in models[0].networks] == [2, 5, 5]


def test_with_shared_weights_the_delay_counts_rounds_and_every_member_steps():
    models, buffer = chase(shareWeights=("wolves",), numWolves=2)
    learner, steps = learnerOf(models, delay=2, compile=False), []
    for runTime in range(4):
        learner(buffer, runTime)
        steps.append(int(models[0].actor.network.numSteps))
    assert steps == [0, 2, 2, 4]


def test_a_trainer_in_plain_python_is_told_to_switch_compiling_off_and_then_works():
    (models, buffer), seen = chase(numWolves=1), []
    pieces = (lambda model: model, lambda agent, model, batch: seen.append(len(next(zip(*batch, strict=True)))))
    wiring = (*pieces, lambda *arguments: None, rl.SampleFromMemory(3), rl.StartLearn(0, 1), models)
    with pytest.raises(rl.BadInput, match="compile=False"):
        maddpg.TrainMADDPGModelsWithBuffer(*wiring)(buffer, 0)
    maddpg.TrainMADDPGModelsWithBuffer(*wiring, compile=False)(buffer, 0)
    assert seen == [3, 3]


@pytest.mark.usefixtures("plainGraphs")
@pytest.mark.long
def test_memory_is_flat_over_ten_times_as_many_steps_as_the_buffer_holds():
    models, buffer = chase(numWolves=1)[0], rl.getBuffer(200)
    world = buildWorld(ChaseCondition(numWolves=1, maxTimeStep=5), rl.Generators(0))
    act, learner = maddpg.ActAll(maddpg.ActOneStep(maddpg.actByPolicyTrainNoisy), models), learnerOf(models)
    learner.startLearn, held = rl.StartLearn(0, 10), []
    for _ in rl.buildLoop(world, act, learner, 12 * 40, 40).batches(buffer):  # each batch fills the buffer once
        gc.collect()
        held.append(sys.getallocatedblocks())
    assert held[-1] - held[1] < 200  # of 2,000 steps and 200 rounds, none left an object behind
    assert learner.runRounds.numTraces == 1


@pytest.mark.parametrize(("rate", "learns"), [(0.01, True), (0.0, False)])
@pytest.mark.usefixtures("plainGraphs")
def test_two_agents_learn_to_pick_what_each_is_shown_but_not_at_rate_zero(rate, learns):
    rng = np.random.default_rng(0)
    models = [maddpg.BuildMADDPGModels(3, 2, [3, 3], rng=rng)([32], agent) for agent in range(2)]
    earn = lambda state, actions, nextState: [sum((state[..., i, :] * actions[i]).sum(-1) for i in range(2))] * 2
    act = maddpg.ActAll(maddpg.ActOneStep(maddpg.actByPolicyTrainNoisy), models)
    sampleOneStep, learner = rl.SampleOneStep(lambda state, actions: state, earn), learnerOf(models, rate, start=50)
    step = rl.RunTimeStep(act, sampleOneStep, learner, lambda state: [state[..., 0, :], state[..., 1, :]])
    runEpisode = rl.RunEpisode(lambda count: np.eye(3)[rng.integers(3, size=(count, 2))], step, 1, lambda state: True)
    rl.RunAlgorithm(runEpisode, 500, numWorlds=10)(rl.getBuffer(1000))
    assert (min(model.policy(np.eye(3)).diagonal().min() for model in models) > 0.8) == learns
