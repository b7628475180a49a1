import numpy as np
import pytest

import rlcompose as rl
from rlcompose.buffers.rollouts import Rollout, estimateAdvantages
from rlcompose.contracts import Experience
from rlcompose.storage.files import readArchive, writeArchive


def test_returns_are_summed_backwards_from_the_last_value_and_stop_at_a_terminal():
    rewards, values = np.array([1.0, 2, 3]), np.array([10.0, 20, 30, 8])
    returns = lambda discounts: estimateAdvantages(rewards, values, np.array(discounts), 0.5) + values[:-1]
    assert returns([1, 1, 1]).tolist() == [1 + 5.5 / 2, 2 + 7 / 2, 3 + 8 / 2]
    assert returns([1, 0, 0]).tolist() == [2, 2, 3]


@pytest.mark.parametrize("lambda_", [0, 0.7, 1])
def test_advantages_equal_the_papers_sum_of_errors(lambda_):
    rewards, values = np.random.default_rng(0).normal(size=(2, 7, 3))
    errors = rewards[:6] + 0.9 * values[1:] - values[:-1]
    expected = [sum((0.9 * lambda_) ** lag * errors[t + lag] for lag in range(6 - t)) for t in range(6)]
    assert np.allclose(estimateAdvantages(rewards[:6], values, np.ones((6, 3)), 0.9, lambda_), expected)


def test_hooks_frame_an_episode_whose_steps_a_rollout_keeps_in_order_through_a_checkpoint(tmp_path):
    heard, rollout = [], Rollout()
    step = rl.RunTimeStep(lambda seen, time: seen, rl.SampleOneStep(lambda s, a: s + 1, lambda s, a, n: n[:, 0]), None)
    hooks = {"beforeEpisode": heard.append, "afterEpisode": lambda buffer, time: heard.append((len(buffer), time))}
    runEpisode = rl.RunEpisode(lambda count: np.zeros((count, 1)), step, 3, lambda state: False, **hooks)
    runEpisode(rollout, 10, 2)
    runEpisode(None, 10, 4)
    assert heard == [2, (3, 16), 4]

    writeArchive(tmp_path / "state.npz", "checkpoint", rollout.getState())
    (copy := Rollout()).setState(readArchive(tmp_path / "state.npz", "checkpoint"))
    steps = copy.take()
    assert steps.observations[0][..., 0].tolist() == [[0, 0], [1, 1], [2, 2]]
    assert steps.rewards[:, 0].tolist() == [[1, 1], [2, 2], [3, 3]]
    assert len(copy) == 0


def test_the_padding_after_an_agent_was_truncated_passes_no_error_back():
    rollout, seen = Rollout(), [np.zeros((1, 1))]
    for present in (1, 1, 0):
        rollout.add(Experience(seen, seen, np.full((1, 1), present), seen, np.ones((1, 1)), np.full((1, 1), present)))
    steps = rollout.take()
    advantages = estimateAdvantages(steps.rewards[:, 0, 0], np.array([0.5, 0.5, 2, 99]), steps.discounts[:, 0, 0], 0.9)
    assert advantages.tolist() == pytest.approx([3.02, 2.3, 0])
