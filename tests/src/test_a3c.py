"""The pieces of A3C, against NumPy, values worked by hand, and a task that needs memory."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit

import rlcompose as rl
from rlcompose import a3c
from rlcompose.a3c.clusters import calinskiHarabasz
from rlcompose.a3c.losses import Segment
from rlcompose.a3c.policy import readPolicy
from rlcompose.a3c.runners import joinEpisodes
from rlcompose.buffers.rollouts import Rollout
from rlcompose.errors import DamagedFile
from rlcompose.learning import Costs, Network, Update
from rlcompose.loop.episodes import buildEpisode
from rlcompose.loop.evaluation import playEpisodes

MODEL = a3c.RecurrentActorCritic(2, (0.5, 0.5), (0.5, 0.5), 8, 8)
SIDES = a3c.Clusters(np.array([[-1.0], [1]]), np.ones(1))


def recall(rng, maxTimeStep=3):
    """The first step shows a cue, and each later step pays for naming it. A state is [cue, time, side]."""

    def observe(state):
        shown = (state[..., :1] == [0, 1]) * (state[..., 1:2] == 0)
        return [np.concatenate([shown, state[..., 2:]], axis=-1)]

    return rl.World(
        reset=lambda count: np.stack([rng.integers(2, size=count), np.zeros(count), np.resize([-1, 1], count)], -1),
        transit=lambda state, actions: state + np.array([0, 1, 0]),
        reward=lambda state, actions, nextState: [1.0 * (actions[0][..., 0] == state[..., 0]) * (state[..., 1] > 0)],
        observe=observe,
        maxTimeStep=maxTimeStep,
        actionSpaces=[rl.Picks()],
        teams={"user": [0]},
    )


@pytest.fixture(scope="module")
def traced():
    policy = a3c.randomPolicy(MODEL, np.random.default_rng(0), SIDES)
    networks = a3c.buildNetworks(policy, a3c.SharedRMSProp())
    update = Update(a3c.ActorCriticLoss(), 0.015, clipNorm=40)
    learner = a3c.Learner(MODEL, networks, update, a3c.DiscountReturns(0.9), clusters=SIDES)
    return learner, learner.getState()


@pytest.fixture
def learner(traced):
    traced[0].setState(traced[1])
    return traced[0]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def skill(policy, rng):
    return playEpisodes(recall(rng), [policy], {}, 100, rng, sample=False).rewards[:, 1:].mean()


def test_the_network_equals_an_lstm_written_out_and_forbids_what_is_negative(rng):
    parameters = [rng.normal(size=shape).astype(np.float32) for shape in MODEL.shapes]
    seen, memory = rng.uniform(-0.3, 1, (4, 3, 2)).astype(np.float32), rng.normal(size=(2, 3, 8)).astype(np.float32)
    logits, values, memories = MODEL(parameters, tf.constant(seen), tf.constant(memory))
    cell, output = memory
    for step in range(4):
        dense = np.maximum((seen[step] - 0.5) / 0.5 @ parameters[0] + parameters[1], 0)
        write, candidate, forget, read = np.split(np.hstack([dense, output]) @ parameters[2] + parameters[3], 4, axis=1)
        cell = expit(forget + 1) * cell + expit(write) * np.tanh(candidate)
        output = expit(read) * np.tanh(cell)
        expected = np.where(seen[step] < 0, -1e9, output @ parameters[4] + parameters[5])
        np.testing.assert_allclose(logits[step], expected, atol=1e-4)
        np.testing.assert_allclose(values[step], (output @ parameters[6] + parameters[7])[:, 0], atol=1e-4)
    np.testing.assert_allclose(memories[-1], [cell, output], atol=1e-5)


def test_the_loss_and_its_gradient_equal_those_worked_by_hand():
    logits, values = tf.constant([[0.0, np.log(3), -1e9]]), tf.constant([1.0])
    with tf.GradientTape() as tape:
        tape.watch(values)
        costs = a3c.ActorCriticLoss()(logits, values, tf.constant([0]), tf.constant([3.0]))
    total, actor, critic = costs.rows, costs.figures["actor"][0], costs.figures["critic"][0]
    entropy = 0.25 * np.log(4) + 0.75 * np.log(4 / 3)
    np.testing.assert_allclose([actor[0], critic[0]], [2 * np.log(4) - 0.01 * entropy, 0.25 * 4], rtol=1e-6)
    assert tape.gradient(total, values).numpy() == pytest.approx([-0.25 * 2 * 2])  # nothing through the advantage


def test_returns_bootstrap_at_a_limit_stop_at_a_terminal_and_count_from_the_baseline():
    played = Segment(np.arange(3.0).repeat(2).reshape(3, 2), None, np.ones((2, 2)), np.array([[1, 1], [1, 0]]), None)
    values = np.array([[7.0, 7], [7, 7], [10, 10]])
    np.testing.assert_allclose(a3c.DiscountReturns(0.5)(played, values), [[4, 1.5], [6, 1]])
    relative = a3c.DiscountReturns(0.5, scale=2, baseline=lambda seen: seen)(played, values)
    np.testing.assert_allclose(relative, [[1.5, -1], [3, -2]])


def test_rmsprop_starts_its_accumulator_at_one_and_the_rate_falls_to_zero():
    network, weight, accumulator = Network([np.array([1.0])], a3c.SharedRMSProp()), 1.0, 1.0
    for _ in range(2):
        network.descend(lambda parameters: 100 * parameters[0][0], 0.1, clipNorm=40)
        accumulator = 0.99 * accumulator + 0.01 * 40**2
        weight -= 0.1 * 40 / np.sqrt(accumulator + 0.1)
    assert network.arrays()[0] == pytest.approx([weight], rel=1e-5)
    assert list(map(rl.LinearSchedule(2, 0, 10), (0, 5, 10, 20))) == [2, 1, 0, 0]


def test_a_gradient_is_taken_at_the_workers_copy_and_applied_to_the_shared_weights(learner, rng):
    played = Segment(rng.random((4, 2, 3)), np.ones((3, 2)), rng.random((3, 2)), np.ones((3, 2)), np.ones((3, 2)))
    start, (copy, other), memory = learner.getState(), learner.copyWeights(), MODEL.emptyMemory(2)
    move = learner(0, copy, memory, played) - copy
    np.testing.assert_array_equal(copy, start["networks"][0]["weights"])
    np.testing.assert_array_equal(learner.copyWeights()[1], other)
    learner.setState(start)
    learner.networks[0].weights.assign_add(tf.ones(MODEL.size))  # another worker's update
    np.testing.assert_allclose(learner(0, copy, memory, played) - (copy + 1), move, atol=1e-6)
    assert np.abs(move).max() > 0.01


def test_costs_are_summed_over_present_rows_logged_as_means_and_stepped_at_the_scheduled_rate(rng):
    def loss(logits, values, actions, returns):
        return Costs(values, actor=returns, critic=2 * returns)

    policy = a3c.randomPolicy(MODEL, rng)
    networks = a3c.buildNetworks(policy, a3c.SharedRMSProp(decay=1, epsilon=0))  # plain gradient descent
    learner = a3c.Learner(MODEL, networks, Update(loss, 0.1), lambda played, values: played.rewards, lambda n: 1 + n)
    present = np.array([[1, 1], [1, 0]])
    played = Segment(rng.random((3, 2, 2)), np.zeros((2, 2)), np.array([[1, 2], [3, 99]]), present, present)
    biases = [float(learner(0, policy.weights[0], MODEL.emptyMemory(2), played)[-1]) for _ in range(2)]
    assert biases == pytest.approx([-0.1 * 3, -0.1 * 3 - 0.4 * 3])  # the value's bias, which starts at 0
    assert learner.log.take() == pytest.approx({(0, "actor"): 2, (0, "critic"): 4})


def test_memory_carries_over_rounds_resets_with_the_episode_and_is_not_advanced_by_the_bootstrap(learner, rng):
    class Spy:
        model, clusters, copyWeights = MODEL, SIDES, learner.copyWeights

        def __call__(self, cluster, weights, memory, played):
            rounds.extend([(memory.numpy(), played)] * (cluster == 0))
            return weights

    rounds = []
    runEpisode = a3c.Worker(Spy(), 2, rng).episodeIn(recall(rng, 5))
    for _ in range(2):
        runEpisode(Rollout(), 0, 4)
    assert [len(played.rewards) for _, played in rounds] == [2, 2, 1] * 2
    seen = np.concatenate([played.observations[:-1] for _, played in rounds[:3]]).astype(np.float32)
    memories = MODEL(learner.networks[0].parameters(), tf.constant(seen), MODEL.emptyMemory(2))[2].numpy()
    np.testing.assert_allclose([own for own, _ in rounds[1:3]], memories[[1, 3]], atol=1e-6)
    assert not rounds[3][0].any()


@pytest.mark.parametrize("numWorkers", [1, 3])
def test_both_runners_learn_to_remember_and_cannot_without_a_memory(learner, rng, numWorkers):
    workers = [a3c.Worker(learner, 20, own).episodeIn(recall(own)) for own in rng.spawn(numWorkers)]
    runEpisode = a3c.RunOnThreads(workers) if numWorkers > 1 else workers[0]
    assert skill(learner.policy, rng) < 0.9
    loop = rl.RunAlgorithm(runEpisode, 100_000, numWorlds=100 * numWorkers)
    for _ in loop.batches(Rollout()):  # threads need more batches on one day than on another
        if loop.episode % 600 == 0 and skill(learner.policy, rng) == 1:
            break
    assert learner.numSteps == loop.runTime == 3 * loop.episode
    assert skill(learner.policy, rng) == 1
    assert skill(learner.policy.__call__, rng) < 0.7


def test_imitation_learns_a_teachers_choices(learner, rng):
    pupil, world = replace(learner, update=Update(a3c.ImitationLoss(), 0.05, clipNorm=40)), recall(rng)
    for _ in range(20):
        a3c.imitate(pupil, world, playEpisodes(world, [], {0: lambda state, rng: 1 - state[:, :1]}, 16, rng), 2)
    assert (skill(learner.policy, rng), learner.numSteps) == (0, 0)  # this teacher is always wrong


def test_imitation_takes_pieces_for_one_world_and_a_terminal_for_each_agent(learner, rng):
    world, pupil = recall(rng), replace(learner, update=Update(a3c.ImitationLoss(), 0.05, clipNorm=40))
    world = replace(world, isTerminal=rl.ForEachWorld(lambda state: [state[1] == 2], stateRank=1))
    a3c.imitate(pupil, world, playEpisodes(world, [], {0: lambda state, rng: state[:, :1]}, 4, rng), 2)
    assert pupil.numSteps == 4 * 2


def test_online_repetitions_each_start_from_the_same_weights_and_learn(learner, rng):
    world, weightsSeen = recall(rng, 4), []
    offline = playEpisodes(world, [learner.policy], {}, 3, rng)

    def onTraces(world, states):
        def transit(state, actions):
            weightsSeen.append(learner.policy.weights)
            return world.transit(state, actions)

        return replace(world, reset=lambda count: states[:, 0], transit=transit)

    before = learner.policy.weights
    online = a3c.LearnOnline(learner, 2, onTraces)(world, offline, rng)
    np.testing.assert_array_equal(online.states, offline.states)
    assert [np.array_equal(weights, before) for weights in weightsSeen] == [True, True, False, False] * 3


def test_joined_batches_keep_each_episode_also_when_one_ends_early(rng):
    act = lambda seen, runTime: [np.ones((len(seen[0]), 1))]
    batches = [buildEpisode(recall(rng, steps), act, None)(None, 0, steps) for steps in (2, 3)]
    joined, (short, long) = joinEpisodes(batches).recording(), (batch.recording() for batch in batches)
    np.testing.assert_array_equal(joined.states, np.concatenate([short.states[:, [0, 1, 2, 2]], long.states]))
    np.testing.assert_array_equal(joined.rewards.sum(axis=1), np.vstack([short.rewards.sum(1), long.rewards.sum(1)]))
    assert joined.lengths.tolist() == [2, 2, 3, 3, 3]


def test_a_policy_samples_its_softmax_serves_each_user_by_its_cluster_and_survives_storage(rng):
    weights = np.zeros((2, MODEL.size), np.float32)
    weights[:, -11:-9] = [[np.log(3), 0], [0, 5]]  # the logits' bias
    policy = readPolicy(replace(a3c.randomPolicy(MODEL, rng, SIDES), weights=weights).asTree())
    assert policy(np.array([[0, 0, -1], [0, 0, 1], [0, -1, 1]])).tolist() == [[0], [1], [0]]
    assert policy(np.array([0, 0, 1])).tolist() == [1]
    assert policy(np.tile([0, 0, -1], (4000, 1)), rng).mean() == pytest.approx(0.25, abs=0.02)
    with pytest.raises(rl.BadInput, match="observes 3"):
        policy(np.zeros(4))
    with pytest.raises(DamagedFile):
        readPolicy(policy.asTree() | {"weights": weights[:, 1:]})


def test_the_index_is_as_worked_by_hand_and_picks_the_number_of_blobs(rng):
    assert calinskiHarabasz(np.array([[0.0], [2], [10], [12]]), np.array([0, 0, 1, 1])) == pytest.approx(100 / (4 / 2))
    centres = np.array([[0, 0, 1], [500, 0, 1], [0, 3, 1]])
    traits = centres.repeat(30, axis=0) + rng.normal(size=(90, 3)) * [10, 0.1, 0]
    clusters = a3c.findClusters(traits, 4, rng)
    np.testing.assert_array_equal(clusters(traits), clusters(centres).repeat(30))
    assert (len(clusters), len(a3c.findClusters(np.ones((9, 3)), 4, rng))) == (3, 1)
