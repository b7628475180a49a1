"""n-step replay, masked epsilon-greedy and the DQN update, away from graphs."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

import rlcompose as rl
from rlcompose.buffers.miniBatch import asMiniBatch
from rlcompose.buffers.priorities import PrioritisedReplay
from rlcompose.contracts import Experience
from rlcompose.dqn import ActEpsilonGreedy, NStepReplay, QModel, TrainDQN, TrainQ, maskedTarget, pickBest
from rlcompose.errors import NonFinite
from rlcompose.learning import UpdateParameters, bellmanTarget


def counting(lengths, limit=50, reward=lambda state: -1 + 0 * state[..., 0]):
    """A state is [step, the episode's length]."""
    starts = np.array([[0.0, length] for length in lengths])
    return rl.World(
        reset=lambda numWorlds=None: starts if numWorlds else starts[0],
        transit=lambda state, actions: state + [1, 0],
        reward=lambda state, actions, nextState: [reward(state)],
        observe=lambda state: [state],
        isTerminal=lambda state: state[..., 0] >= state[..., 1],
        maxTimeStep=limit,
        actionSpaces=[rl.Picks()],
        teams={"counter": [0]},
    )


def replayOf(world, numWorlds, nStep, gamma, numBatches=1, action=0, **hooks):
    replay, act = NStepReplay(1000, nStep, gamma), lambda seen, runTime: [0 * seen[0][..., :1] + action]
    list(rl.buildLoop(world, act, None, numWorlds * numBatches, numWorlds, **hooks).batches(replay))
    return replay


def rowsOf(replay):
    return sorted((row[0][1], row[0][0], row[2], row[3][0], row.discounts[0]) for row in replay)


def test_four_actions_give_four_rows_and_the_terminal_ones_reach_the_replay():
    _, _, returns, later, discounts = zip(*rowsOf(replayOf(counting([4]), 1, nStep=3, gamma=1)), strict=True)
    assert (returns, later, discounts) == ((-3, -3, -2, -1), (3, 4, 4, 4), (1, 0, 0, 0))


def test_an_episode_shorter_than_n_stores_all_its_steps():
    assert rowsOf(replayOf(counting([2]), 1, nStep=5, gamma=0.5)) == [(2, 0, -1.5, 2, 0), (2, 1, -1, 2, 0)]


def test_neither_an_empty_replay_nor_a_step_without_an_action_teaches_anything():
    model, sample = QModel(linearQ, [np.ones((2, 2))]), rl.SampleFromMemory(4)
    train = TrainDQN(UpdateParameters(1), TrainQ(0.1), model, compile=False)
    train(sample(NStepReplay(10, 3, 1)))
    assert train.log.numRounds == 0
    train(sample(replayOf(counting([1]), 1, nStep=3, gamma=1, action=-1)))
    assert (train.log.numRounds, model.network.weights.numpy().tolist()) == (1, [1] * 4)


@pytest.mark.parametrize("action", [0.5, -0.5, -1])
def test_every_step_leaves_a_row_whatever_its_action(action):
    assert len(replayOf(counting([99] * 4, limit=10), 4, nStep=3, gamma=0.9, action=action)) == 40


@pytest.mark.parametrize(("length", "factors"), [(9, [0.81, 0.81, 0.9]), (3, [0.81, 0, 0])])
def test_gamma_counts_exactly_once_in_the_target_of_an_n_step_row(length, factors):
    world = counting([length], limit=3, reward=lambda state: 1 + state[..., 0])
    batch = replayOf(world, 1, nStep=2, gamma=0.9).take(np.arange(3))
    targets = bellmanTarget(batch.rewards[0], 0.9, [100] * 3, batch.discounts[0])
    assert targets.numpy()[:, 0] == pytest.approx(np.array([2.8, 4.7, 3]) + 100 * np.array(factors))


@pytest.mark.parametrize(("own", "rows"), [(None, None), (0.9, 0.5)])
def test_a_q_trainer_without_a_gamma_or_with_two_is_refused(own, rows):
    batch = asMiniBatch([([1.0, 0], [1], 5, [0.0, 1])])
    with pytest.raises(rl.BadInput, match="needs one gamma"):
        TrainQ(0.1, gamma=own)(QModel(linearQ, [np.ones((2, 2))]), batch.summedWith(rows))


def test_an_n_step_row_of_several_agents_ends_when_one_of_them_leaves():
    replay = NStepReplay(rl.getBuffer(10), 3, 0.5)
    for time, present in enumerate([[1, 1], [1, 1], [1, 0]]):
        seen, column = [np.full((1, 1), time)] * 2, np.array(present)[:, None]
        replay.add(Experience(seen, seen, 4.0 * column, [own + 1 for own in seen], np.ones((2, 1)), column > 0))
    _, _, rewards, later = replay[0]
    assert (rewards.tolist(), np.ravel(later).tolist(), replay[0].discounts.tolist()) == ([6, 6], [2, 2], [0.5, 0.5])


@pytest.mark.parametrize("seed", range(12))
def test_rows_of_staggered_and_time_limited_episodes_follow_the_definition(seed):
    rng, limit, gamma = np.random.default_rng(seed), 6, 0.9
    lengths, nStep = rng.integers(1, 9, size=5), int(rng.integers(1, 8))
    world = counting(lengths, limit, reward=lambda state: np.sin(state[..., 0] + state[..., 1]))
    expected = []
    for length in [*lengths, *lengths]:
        for time in range(played := min(length, limit)):
            span = min(nStep, played - time)
            earned = sum(gamma**k * np.sin(time + k + length) for k in range(span))
            expected.append((length, time, earned, time + span, gamma ** (span - 1) * (time + span < length)))
    replay = replayOf(world, 5, nStep, gamma, numBatches=2)
    np.testing.assert_allclose(rowsOf(replay), sorted(expected), atol=1e-6)


def test_a_tie_never_picks_an_illegal_action():
    legal = np.array([[False, False, True, True], [False, True, False, False], [False] * 4])
    for tie in (0.0, -3e38):
        assert pickBest(np.full((3, 4), tie), legal).tolist() == [[2], [1], [-1]]
    with pytest.raises(NonFinite):
        pickBest(np.full((3, 4), np.nan), legal)


def test_exploration_is_even_over_legal_actions_and_follows_the_clock():
    score = lambda seen: (np.tile([9.0, 1, 2, 0], (len(seen), 1)), np.tile([False, True, True, True], (len(seen), 1)))
    act = ActEpsilonGreedy(score, rl.LinearSchedule(1, 0, 100), rng=np.random.default_rng(0))
    for runTime, epsilon in [(0, 1), (40, 0.6), (100, 0), (10**6, 0)]:
        shares = np.bincount(act(np.zeros((6000, 1)), runTime)[:, 0], minlength=4) / 6000
        assert shares[0] == 0
        np.testing.assert_allclose(shares[1:], [epsilon / 3, 1 - 2 * epsilon / 3, epsilon / 3], atol=0.02)


def test_the_target_takes_the_best_legal_value_and_passes_no_gradient():
    values = tf.Variable([[9.0, -2, -4], [9, 9, 9], [1, 2, 3]])
    legal = tf.constant([[False, True, True], [False] * 3, [True] * 3])
    with tf.GradientTape() as tape:
        targets = maskedTarget(tf.constant([1.0, 2, 3]), tf.constant([0.5, 0.5, 0]), values, legal)
    assert targets.numpy().tolist() == [0, 2, 3]
    assert tape.gradient(targets, values) is None


def linearQ(parameters, observations):
    values = observations @ parameters[0]
    return values, tf.ones_like(values, tf.bool)


@pytest.mark.parametrize("compile", [True, False])
def test_the_loss_bootstraps_from_the_target_network_which_is_copied_every_interval(compile):
    model = QModel(linearQ, [np.array([[1.0, 2], [3, 4]])])
    model.network.target.assign([0, 0, 10, 20])
    train = TrainDQN(UpdateParameters(2), TrainQ(0.1, gamma=0.5), model, compile=compile)
    batch = asMiniBatch([(np.array([1.0, 0]), np.array([1]), 5, np.array([0.0, 1]))])
    train(batch)
    assert train.log.take() == {(0, "q"): (2 - (5 + 0.5 * 20)) ** 2}
    np.testing.assert_allclose(model.score(np.eye(2))[0], [[1, 2.1], [3, 4]], rtol=1e-5)  # Adam's first step
    assert model.network.target.numpy().tolist() == [0, 0, 10, 20]
    train(batch)
    assert np.array_equal(model.network.target, model.network.weights)


def test_a_prioritised_replay_hears_each_rows_error_and_its_weights_scale_the_loss():
    class Listening(PrioritisedReplay):
        def hear(self, places, errors):
            heard.update(zip(places.tolist(), errors.tolist(), strict=True))

    heard, model, prioritised = {}, QModel(linearQ, [np.ones((2, 2))]), Listening(10, 16, rng=np.random.default_rng(0))
    replay, train = NStepReplay(prioritised, 1, 0.5), TrainDQN(UpdateParameters(9), TrainQ(0.0), model)
    list(rl.buildLoop(counting([2]), lambda seen, runTime: [np.zeros(1)], None, 1).batches(replay))
    rl.LearnFromBuffer(0, prioritised.sample, train)(replay, 0)
    assert heard == {0: 2 - (-1 + 0.5 * 3), 1: 3 - -1}  # Q is the step plus the episode's length
    train.log.take()
    errors = train(replay.take(np.arange(2)).replace(weights=[np.array([2, 0.5])]))
    assert (errors.tolist(), train.log.take()) == ([1.5, 4], {(0, "q"): (2 * 1.5**2 + 0.5 * 4**2) / 2})


CODE = np.array([2, 0, 1, 2])


def lockQ(parameters, observations):
    """The last key is never legal."""
    values = observations @ parameters[0]
    return values, tf.ones_like(values, tf.bool) & [True, True, True, False]


def turnKey(state, actions):
    assert (actions[0] < 3).all()
    return np.where(actions[0] == CODE[state.clip(0, 3)], state + 1, -1)


LOCK = rl.World(
    reset=lambda numWorlds=None: np.zeros((numWorlds, 1) if numWorlds else 1, int),
    transit=turnKey,
    reward=lambda state, actions, nextState: [nextState[..., 0] == 4],
    observe=lambda state: [1.0 * (state == np.arange(4))],
    isTerminal=lambda state: (state[..., 0] == 4) | (state[..., 0] < 0),
    maxTimeStep=4,
    actionSpaces=[rl.Picks()],
    teams={"burglar": [0]},
)


@pytest.mark.parametrize("isPaid", [True, False])
def test_dqn_opens_a_combination_lock_only_if_that_is_paid(isPaid):
    world = LOCK if isPaid else replace(LOCK, reward=lambda state, actions, nextState: [0 * state[..., 0]])
    generators, model = rl.Generators(0), QModel(lockQ, [np.tile([0.02, 0.01, 0, 5], (4, 1))])
    train = TrainDQN(UpdateParameters(10), TrainQ(0.02), model)
    learn = rl.LearnFromBuffer(0, rl.SampleFromMemory(256, rng=generators("replay")), train, learnInterval=8)
    act = rl.ActEach([ActEpsilonGreedy(model.score, rl.LinearSchedule(1, 0.3, 1000), rng=generators("exploration"))])
    list(rl.buildLoop(world, act, learn, 1200, 50).batches(NStepReplay(1000, 2, 0.9)))
    values, legal = model.score(np.eye(4))
    assert train.runRounds.numTraces == 1
    if isPaid:
        assert pickBest(values, legal)[:, 0].tolist() == CODE.tolist()
        assert values[3, 2] == pytest.approx(1, abs=0.1)
        assert values[legal].max() < 1.2  # the illegal key's 5 never leaks in
    else:
        assert pickBest(values, legal)[:, 0].tolist() != CODE.tolist()
        assert np.abs(values[legal]).max() < 0.1
