from functools import partial

import numpy as np
import pytest
from scipy import stats

from rlcompose.exec.settings import ChaseCondition
from rlcompose.exec.trainMADDPG import buildWorld
from rlcompose.loop.evaluation import Evaluate
from rlcompose.loop.summaries import intervalOf, meanOf

CHASE = partial(buildWorld, ChaseCondition())


def pushing(index):
    return lambda observations, rng=None: np.eye(5)[[index] * len(observations)]


def test_intervals_are_students_and_skip_undefined_episodes():
    values = np.array([1.0, 4.0, np.nan, 2.0, 9.0])
    assert meanOf(values) == 4
    assert intervalOf(values) == pytest.approx(stats.t.interval(0.95, 3, 4, stats.sem([1, 4, 2, 9])))
    assert (intervalOf(values[:1]), meanOf(values[2:3])) == (None, None)


def test_all_policies_and_matchups_get_the_same_starts():
    evaluate = Evaluate(CHASE, 5)
    first, second = evaluate.record([pushing(1)] * 4), evaluate.record([pushing(2)] * 4, "randomSheep")
    np.testing.assert_array_equal(first.recording.states[:, 0], second.recording.states[:, 0])
    assert (first.recording.states[:, -1] != second.recording.states[:, -1]).any()


def test_a_matchup_replaces_only_its_own_agents():
    actions = Evaluate(CHASE, 3).record([pushing(1)] * 4, "randomSheep").recording.actions
    assert [bool((own[..., 1] == 1).all()) for own in actions] == [True, True, True, False]


def test_recorded_episodes_are_the_scored_ones_even_over_several_batches_of_unequal_length():
    build = partial(buildWorld, ChaseCondition(selfishIndex=0, killProbability=1, maxTimeStep=20_000))
    evaluate = Evaluate(build, 5)  # measured two at a time
    recording = evaluate.record([None] * 4, "pursuersOnRandom").recording
    assert recording.lengths.tolist() == evaluate.scores([None] * 4, "pursuersOnRandom")["length"].tolist()
    assert recording.rewards[..., :3].sum(axis=(1, 2)) == pytest.approx([10] * 5)
    assert recording.states[:, -1, -1, 0].all()


def test_the_yardsticks_have_their_known_strength():
    results = Evaluate(CHASE, 1500)([pushing(0)] * 4, ["randomOnRandom", "pursuersOnRandom"])["evaluation"]
    assert results["randomOnRandom"]["touches"] == pytest.approx(0.3, abs=0.08)
    assert results["pursuersOnRandom"]["touches"] == pytest.approx(14, abs=0.6)
    assert results["pursuersOnRandom"]["wolvesReturn"] == pytest.approx(10 * results["pursuersOnRandom"]["touches"])


def test_long_episodes_are_played_as_many_at_a_time_as_short_ones_within_a_bound_on_memory(monkeypatch):
    def widthsAt(length):
        widths = []

        def policy(observations, rng=None):
            widths.append(len(observations))
            return pushing(0)(observations)

        condition = ChaseCondition(numWolves=1, numBlocks=0, maxTimeStep=length)
        scores = Evaluate(partial(buildWorld, condition), 20, split="validation").scores([policy, pushing(0)])
        return widths, scores["sheepReturn"]

    monkeypatch.setattr("rlcompose.loop.evaluation.BATCH_STEPS", 1000)  # two episodes of 250 steps
    (short, _), (long, returns) = widthsAt(25), widthsAt(250)
    assert (short, long) == ([20] * 25, [20] * 250)
    monkeypatch.setattr("rlcompose.loop.evaluation.PLAYED_BYTES", 500_000)
    narrow, again = widthsAt(250)
    assert max(narrow) == 10
    np.testing.assert_allclose(again, returns)
