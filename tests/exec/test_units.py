"""Learning in any units."""

import numpy as np
import pytest
from support import TINY, resultOf

import rlcompose as rl
from rlcompose.contracts import Experience
from rlcompose.exec.experiment import loadExperiment
from rlcompose.loop.units import Moments

CANAL = {"env": "worlds.reaching:Canal-v0", "pictures": False, "evaluateEvery": 0, "evaluationEpisodes": 50}
QUICK = CANAL | {"maxEpisode": 80, "numWorlds": 8, "layerWidth": [16], "minibatchSize": 32, "learningRateActor": 0.005}
QUICK |= {"learningRateCritic": 0.01, "gamma": 0.8, "tau": 0.05, "noiseScale": 0.5}
ALL_AT_ONCE = {"metre": 1000, "shift": 10_000, "rudder": 0.001, "coin": 1000}


def returnsIn(units, settings, folder):
    played = loadExperiment("trainDDPG").run(settings | {"envArguments": units}, folder)["evaluation"]
    return [played[name]["agentReturn"] / units.get("coin", 1) for name in ("learned", "random")]


def test_running_moments_equal_numpys_also_far_from_zero():
    rows, moments = np.random.default_rng(0).normal([0, 1e4, 5], [1e-3, 1, 0], (100, 3)), Moments(3)
    for part in np.split(rows, [1, 1, 40]):
        moments.add(part)
    np.testing.assert_allclose([moments.mean, moments.deviation], [rows.mean(axis=0), rows.std(axis=0)], atol=1e-9)


@pytest.mark.parametrize("offset", [0, 1.7e12])
def test_a_replay_gives_its_rows_in_unit_range_as_worked_by_hand(offset):
    pieces = {"reset": lambda: 0, "transit": None, "reward": None, "observe": lambda state: [np.zeros(2)]}
    world = rl.World(**pieces, maxTimeStep=2, actionSpaces=[rl.Bounded(0, 8)], teams={"one": [0]})
    raw, normalise = rl.getBuffer(9), rl.Normalise(world, 0.5)
    learner = normalise(rl.LearnerOf(act=lambda seen, time: [seen[0][:1]], buffer=raw, log=None, getPolicies=list))
    for seen, reward in ((100.0, 4.0), (300.0, 6.0)):  # the returns are 4 and 8
        row, one = np.array([[offset + seen, 7]]), np.ones((1, 1))
        learner.buffer.add(Experience([row], [6 * one], reward * one, [row + 5000], one, one))
    assert raw.take(np.arange(2)).table[0].tolist() == [0, 0, 6, 4, 5000, 5000, 1, 1]
    far = 10 + 10 * np.log(np.array([49, 51, 5000 / 7]) / 10)  # the number that never varied is measured by its 7
    expected = [[-1, 0, 0.5, 2, far[0], far[2], 1, 1], [1, 0, 0.5, 3, far[1], far[2], 1, 1]]
    np.testing.assert_allclose(learner.buffer.take(np.arange(2)).table, expected, rtol=1e-6)
    assert (normalise.world.actionSpaces, learner.act([np.array([offset + 250.0, 7])], 0)) == ([rl.Bounded(-1, 1)], [6])


@pytest.mark.parametrize("normalise", [None, False])
def test_a_task_in_awkward_units_is_learned_by_default_and_not_without_normalising(tmp_path, normalise):
    learned, random = returnsIn(ALL_AT_ONCE, QUICK | {"normalise": normalise}, tmp_path)
    assert (learned > random / 4) == (normalise is None)
    if normalise is None:
        steer = rl.loadPolicies(tmp_path)[0]
        assert steer([[9200, 10_800], [10_800, 9200]])[:, 0] == pytest.approx([0.001, -0.001], rel=0.2)


@pytest.mark.parametrize(
    ("script", "settings"),
    [("trainDDPG", CANAL | {"envArguments": ALL_AT_ONCE}), ("trainPettingZoo", {"shareWeights": ["agent"]})],
)
def test_the_statistics_resume_exactly(tmp_path, script, settings):
    run, settings = loadExperiment(script).run, TINY | settings | {"maxEpisode": 16, "compile": False}
    run(settings, tmp_path / "whole")
    run(settings | {"maxEpisode": 10}, tmp_path / "parts")
    run(settings, tmp_path / "parts")
    assert resultOf(tmp_path / "whole")[0] == resultOf(tmp_path / "parts")[0]


@pytest.mark.parametrize(("first", "second"), [(True, True), (True, False), (False, True)])
def test_a_frozen_team_keeps_the_units_that_it_was_trained_in(tmp_path, first, second):
    settings = TINY | {"env": "mpe2.simple_push_v3", "envArguments": {"continuous_actions": True}, "maxEpisode": 12}
    run, seen = loadExperiment("trainPettingZoo").run, np.random.default_rng(0).normal(size=(5, 8))
    run(settings | {"normalise": first, "compile": False}, tmp_path / "a")
    frozen = {"frozenTeam": "adversary", "frozenPolicies": str(tmp_path / "a"), "seed": 1, "compile": False}
    assert run(settings | frozen | {"normalise": second}, tmp_path / "b")["updates"]
    np.testing.assert_array_equal(*(rl.loadPolicies(tmp_path / name)[0](seen) for name in "ab"))


@pytest.mark.long
def test_the_default_run_ends_within_a_tenth_of_the_gap_in_any_units(tmp_path):
    unit, random = returnsIn({}, CANAL, tmp_path / "unit")
    assert unit > random / 4
    scaled = [{key: factor} for key in ("metre", "rudder", "coin") for factor in (0.001, 1000)]
    for index, units in enumerate([*scaled, {"shift": 10_000}]):
        learned, _ = returnsIn(units, CANAL, tmp_path / str(index))
        print(units, learned, unit, random)
        assert abs(learned - unit) < 0.1 * (unit - random), units
