import numpy as np
import pytest

import rlcompose as rl


@pytest.mark.parametrize(("runTime", "deviation"), [(0, 3), (10, 3), (12, 0.75), (1000, 0.1)])
def test_the_standard_deviation_decays_from_the_start_step_to_its_floor(runTime, deviation):
    getNoise = rl.GetExponentialDecayGaussNoise(3, 0.5, 10, 0.1, rng=np.random.default_rng(0))
    assert getNoise(runTime, (20_000,)).std() == pytest.approx(deviation, rel=0.02)


def test_each_dimension_has_its_own_draw_and_noisy_actions_stay_inside_their_bounds():
    getNoise = rl.GetExponentialDecayGaussNoise(5, 1, 0, rng=np.random.default_rng(0))
    actions = rl.ActDDPGOneStep([0, -3], [1, 7], lambda model, seen: seen, None, getNoise)(np.ones((5000, 2)), 0)
    assert (actions.min(axis=0).tolist(), actions.max(axis=0).tolist()) == ([0, -3], [1, 7])
    assert abs(np.corrcoef(actions.T)[0, 1]) < 0.05


def test_noise_may_be_absent_or_an_old_lambda_of_the_step_alone():
    assert rl.ActDDPGOneStep(-2, 2, lambda model, seen: seen, None)(np.array([0.5]), 0) == 0.5
    assert rl.ActDDPGOneStep(-2, 2, lambda model, seen: seen, None, lambda time: time / 4)(np.array([0.5]), 3) == 1.25


def test_ornstein_uhlenbeck_noise_has_the_variance_and_memory_of_its_recurrence():
    draws = rl.GetExponentialDecayGaussNoise(0.2, 1, 0, rng=np.random.default_rng(0))
    getNoise = rl.GetOrnsteinUhlenbeckNoise(draws)
    *_, before, after = [getNoise(time, (20_000,)) for time in range(50)]
    assert after.var() == pytest.approx(0.04 / (1 - 0.85**2), rel=0.03)
    assert np.corrcoef(before, after)[0, 1] == pytest.approx(0.85, abs=0.01)
