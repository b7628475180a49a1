"""Normalisation keeps apart what differs."""

import numpy as np
from support import ROOT

import rlcompose as rl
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
