"""Normalisation keeps apart what differs."""

import numpy as np
from support import ROOT

import rlcompose as rl
from rlcompose.loop.resting import Resting
from rlcompose.loop.scaled import Units
from rlcompose.storage.policies import policyOf

SPACE = rl.Choices(2)


def test_near_values_stay_and_far_ones_grow_slowly_and_in_order():
    units = Units(np.array([4.0]), np.array([0.5]), SPACE)
    assert units.seen(np.array([[-16], [5], [24]])).ravel().tolist() == [-10, 0.5, 10]
    far = np.geomspace(1, 1e12, 300)
    seen = np.float32(units.seen(np.r_[-far[::-1], far][:, None])).ravel()
    assert (np.diff(seen) > 0).all()
    assert np.abs(seen).max() < 300


def test_a_number_that_never_varied_is_seen_once_it_does():
    units = Units(np.array([0.0, -200]), np.zeros(2), SPACE)
    assert units.seen(np.array([[0, -200], [3, -100]])).tolist() == [[0, 0], [3, 0.5]]


def test_a_policy_of_the_last_release_keeps_its_clip_when_it_is_stored_again():
    policy = policyOf(rl.loadPolicies(ROOT / "tests" / "fixtures" / "run-scaled-2")[0].asTree())
    assert policy.units.seen(np.array([1e4, -1e4, 1e4])).tolist() == [10, -10, 10]


def test_rare_values_are_scaled_to_about_one_and_common_ones_as_ever():
    rng, resting = np.random.default_rng(0), Resting(3)
    rows = np.c_[np.zeros(1000), np.full(1000, -7.0), rng.normal(size=1000)]
    rows[0::250, 0], rows[9::100, 1] = 30, -7.01
    for part in np.split(rows, [0, 1, 400]):
        resting.add(part)
    seen = (rows - rows.mean(axis=0)) / rows.std(axis=0) * resting.factor
    np.testing.assert_allclose(np.abs(seen[:, :2]).max(axis=0), 1, rtol=0.15)
    assert resting.factor[2] == 1
