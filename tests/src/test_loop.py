from collections import deque

import numpy as np
import pytest

import rlcompose as rl
from rlcompose.contracts import Status
from rlcompose.errors import NonFinite


def counting(limits, learn=None, maxTimeStep=6, reward=None, **options):
    """A world whose state is [steps taken, steps until its terminal]."""

    def reset(numWorlds=None):
        states = np.array([[0.0, limit] for limit in limits])
        return states[0] if numWorlds is None else states[:numWorlds]

    reward = reward or (lambda state, action, nextState: [nextState[..., 0], -1])
    sampleOneStep = rl.SampleOneStep(lambda state, action: state + np.array([1, 0]), reward)
    step = rl.RunTimeStep(lambda seen, runTime: seen, sampleOneStep, learn, lambda state: [state[..., :1], state])
    return rl.RunEpisode(reset, step, maxTimeStep, lambda state: [False, state[..., 0] >= state[..., 1]], **options)


def test_sample_one_step_hands_the_reward_both_states():
    assert rl.SampleOneStep(lambda state, action: state + action, lambda *step: step)(1, 2) == ((1, 2, 3), 3)


def test_rounds_are_due_from_the_start_at_multiples_of_the_interval():
    assert [time for time in range(13) if rl.StartLearn(5, 4)(time)] == [8, 12]
    assert [time for time in range(7) if rl.StartLearn(4, 2)(time)] == [4, 6]


def test_an_episode_has_at_most_maxTimeStep_steps_and_its_time_limit_is_bootstrapped():
    buffer = deque()
    counting([99])(buffer)
    assert [row.discounts.tolist() for row in buffer] == [[1, 1]] * 6


def test_one_true_entry_ends_the_episode_and_that_step_is_not_bootstrapped():
    buffer = deque()
    counting([3])(buffer)
    assert [row.discounts.tolist() for row in buffer] == [[1, 1], [1, 1], [0, 0]]


def test_with_staggered_endings_every_row_has_next_equal_to_observation_plus_one():
    buffer = rl.getBuffer(100)
    for _ in range(2):
        episodes = counting([2, 99, 4])(buffer, 0, 3)
    assert episodes.lengths.tolist() == [2, 6, 4]
    assert episodes.rewards.sum(axis=1).tolist() == [[3, -2], [21, -6], [10, -4]]
    assert episodes.recording().states[:, -1, 0].tolist() == [2, 6, 4]
    assert len(buffer) == 24
    assert all(nextSeen[0] == seen[0] + 1 for seen, _, _, nextSeen in buffer)


def test_the_learner_hears_of_every_step_of_every_world_once_across_batches():
    heard = []
    runEpisode = counting([2, 99, 4], lambda buffer, runTime: heard.append(runTime))
    rl.RunAlgorithm(runEpisode, 5, numWorlds=3)(rl.getBuffer(100))
    assert heard == list(range(12 + 8))  # the second batch narrows to the first two worlds


@pytest.mark.parametrize("numWorlds", [None, 2, 4])
def test_a_batch_keeps_the_ratio_of_updates_to_steps(numWorlds):
    batches = []
    learn = rl.LearnFromBuffer(10, rl.SampleFromMemory(7), batches.append, learnInterval=3)
    rl.RunAlgorithm(counting([99] * 4, learn), 8, numWorlds=numWorlds)(rl.getBuffer(100))
    assert [len(batch) for batch in batches] == [7] * len(range(12, 48, 3))


@pytest.mark.parametrize(("leaving", "discount"), [(Status.TERMINATED, 0), (Status.TRUNCATED, 1)])
def test_an_agent_that_leaves_keeps_its_rewards_and_is_masked_while_its_world_goes_on(leaving, discount):
    buffer = rl.getBuffer(100)
    status = lambda state: [np.where(state[..., 0] >= 2, leaving, Status.PLAYING), Status.PLAYING]
    counting([99], maxTimeStep=4, agentStatus=status)(buffer)
    rows = buffer.take(np.arange(4))
    assert rows.rewards[0].ravel().tolist() == [1, 2, 3, 4]
    assert rows.present[0].ravel().tolist() == [1, 1, 0, 0]
    assert rows.discounts[0].ravel().tolist()[:2] == [1, discount]
    assert rows.present[1].all()
    assert rows.discounts[1].all()


@pytest.mark.parametrize("numWorlds", [None, 2])
def test_the_run_gives_running_means_and_the_latest_episodes_and_ticks_savers_per_episode(numWorlds):
    ticks = []
    run = rl.RunAlgorithm(counting([2, 2]), 5, [lambda: ticks.append(1)], numWorlds=numWorlds, keepEpisodes=3)
    meanRewards, trajectory = run(deque())
    assert (meanRewards, len(ticks)) == ([1.0] * 5, 5)  # (1 + 2) + (−1 − 1)
    assert [(state[0], reward[0], nextState[0]) for state, _, reward, nextState in trajectory] == [
        (0, 1, 1),
        (1, 2, 2),
    ] * 3


def test_the_running_mean_covers_all_episodes_so_far():
    earned = iter([3.0, 1.0, 8.0])
    step = rl.RunTimeStep(lambda seen, time: 0.0, rl.SampleOneStep(lambda s, a: s, lambda *step: next(earned)), None)
    run = rl.RunAlgorithm(rl.RunEpisode(lambda: [0.0], step, 1, lambda state: False), 3, [])
    assert run(deque())[0] == [3, 2, 4]


def test_a_reward_that_is_not_finite_is_named_with_its_step():
    reward = lambda state, action, nextState: [np.inf if nextState[0] == 4 else 0, 0]
    with pytest.raises(NonFinite, match="the reward is not finite at step 103"):
        counting([99], reward=reward)(deque(), 100)
