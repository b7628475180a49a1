"""Studies that tune ranges of keys. The tiny script's walkers earn twice their `pay`, so the best value is known."""

import json
import math
from pathlib import Path

import numpy as np
import pandas
import pytest
from studySupport import OUT, inProcess, workInScratch, writeStudy  # noqa: F401
from support import contentsOf

from rlcompose.exec import cli, sweep
from rlcompose.study.results import loadResults
from rlcompose.study.search import FIRST_SEED, Span, propose

pytestmark = pytest.mark.usefixtures("inProcess", "noPictures")

SHORT, PAY = {"maxEpisode": 2, "evaluateEvery": 2}, {"pay": {"low": 1, "high": 9}}
TUNED = {"search": PAY, "numTrials": 3, "trialsAtOnce": 2, "maximise": "learned.walkersReturn", "seeds": [0, 1]}


def tried():
    return pandas.read_csv(OUT / "search.csv")


def test_the_winner_of_validation_is_trained_on_seeds_that_no_trial_had():
    assert sweep.main([writeStudy(SHORT, **TUNED, seedsPerTrial=2)]) == 0
    table, results = tried(), loadResults(OUT)
    assert list(table) == ["trial", "pay", "validation.learned.walkersReturn", "best"]
    assert (table.pay.nunique(), table.pay.between(1, 9).all(), (table.pay % 1).any()) == (3, True, True)
    np.testing.assert_allclose(table["validation.learned.walkersReturn"], 2 * table.pay)
    assert table.pay[table.best].tolist() == [table.pay.max()]
    assert results["learned.walkersReturn"].tolist() == [2 * table.pay.max()] * 2
    assert (results.seed.tolist(), {*loadResults(OUT / "search").seed}) == ([0, 1], {FIRST_SEED, FIRST_SEED + 1})
    assert cli.main(["report", str(OUT)]) == 0
    assert "pay from 1 to 9, in 3 trials" in (OUT / "report.html").read_text()


def test_the_test_episodes_have_no_say(monkeypatch):
    script = Path("mine/tiny.py").read_text()
    heldOut = "maxTimeStep=2, heldOut={'test': lambda numWorlds: np.full((numWorlds, SIZE), -1e6)},"
    script = script.replace("maxTimeStep=2,", heldOut)
    Path("mine/tiny.py").write_text(script.replace("+ condition.pay", "+ condition.pay * np.sign(state[..., 0] + 1e3)"))
    assert sweep.main([writeStudy(SHORT, **TUNED)]) == 0
    assert loadResults(OUT)["learned.walkersReturn"].tolist() == [-2 * tried().pay.max()] * 2


def test_each_arm_and_point_is_tuned_by_itself_and_lower_can_be_better():
    arms = {"wide": {"search": {"pay": [3, 4]}}, "fixed": {"pay": 5}}
    keys = {"arms": arms, "grid": {"rate": [0, 1]}, "numTrials": 4, "minimise": "learned.walkersReturn"}
    assert sweep.main([writeStudy(SHORT, **keys)]) == 0
    assert tried().groupby(["arm", "rate"]).pay.agg(set).to_dict() == {("wide", 0): {3, 4}, ("wide", 1): {3, 4}}
    assert loadResults(OUT)["learned.walkersReturn"].tolist() == [6, 6, 10, 10]


def test_a_search_that_is_stopped_or_extended_equals_one_that_ran_through(monkeypatch, capsys):
    longer = TUNED | {"numTrials": 4}
    assert sweep.main([writeStudy(SHORT, **longer), "--out=whole"]) == 0
    monkeypatch.setenv("TINY_END", "stop 1")
    assert sweep.main([writeStudy(SHORT, **TUNED | {"numTrials": 2})]) == 130
    monkeypatch.delenv("TINY_END")
    assert sweep.main(["mine/study.json"]) == sweep.main([writeStudy(SHORT, **longer)]) == 0
    assert (OUT / "search.csv").read_text() == Path("whole/search.csv").read_text()
    assert loadResults(OUT).run.tolist() == loadResults("whole").run.tolist()
    before = contentsOf(OUT / "search" / "runs") | contentsOf(OUT / "runs")
    assert sweep.main(["mine/study.json"]) == 0
    assert contentsOf(OUT / "search" / "runs") | contentsOf(OUT / "runs") == before
    other = writeStudy(SHORT, **TUNED | {"search": {"pay": [1, 2]}})
    assert sweep.main([other]) == 2
    assert "holds a search of other ranges" in capsys.readouterr().err
    assert sweep.main([other, "--fresh"]) == 0
    assert ((OUT / "search.old1/search.json").exists(), {*tried().pay} <= {1, 2}) == (True, True)


def test_a_failed_trial_is_named_and_never_wins(capsys):
    script = Path("mine/tiny.py").read_text().replace('condition.label == "raises"', "1 / (condition.pay < 5) < 0")
    Path("mine/tiny.py").write_text(script)
    assert sweep.main([writeStudy(SHORT, **TUNED | {"search": {"pay": [1, 9]}, "numTrials": 4})]) == 0
    assert "the search goes on without these trials" in capsys.readouterr().err
    assert tried().groupby("pay")["validation.learned.walkersReturn"].count().astype(bool).to_dict() == {
        1: True,
        9: False,
    }
    assert loadResults(OUT)["learned.walkersReturn"].tolist() == [2, 2]
    assert sweep.main([writeStudy(SHORT, **TUNED | {"search": {"pay": [8, 9]}}), "--out=none"]) == 1
    assert "no trial has a score of learned.walkersReturn" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changed", "words", "cause"),
    [
        ({"maximise": ""}, [], "there are several teams; set maximise or minimise to one of learned.walkersReturn"),
        ({"maximise": "touches"}, [], "validation has no column touches"),
        ({"minimise": "learned.walkersReturn"}, [], "either maximise or minimise"),
        ({"search": {}}, [], "would do nothing without search"),
        ({"search": {"pay": 3}}, [], "pay needs a list of two or more different values"),
        ({"search": {"pay": {"low": 2, "high": 1}}}, [], "low below high"),
        ({"search": {"pay": {"low": 0, "high": 1, "log": True}}}, [], "a low above 0"),
        ({"search": {"pai": [1, 2]}}, [], "nearest: pay"),
        ({"search": {"numWorlds": {"low": 0, "high": 4}}}, [], "with numWorlds=0"),
        ({"search": {"logEvery": [1, 2]}}, [], "logEvery does not change what is learned"),
        ({"grid": {"pay": [1, 2]}}, [], "pay is already set"),
        ({"seeds": [FIRST_SEED]}, [], "test on others"),
        ({"numTrials": 1000, "seedsPerTrial": 11}, [], "the limit is 10,000"),
        ({}, ["pay=2"], "pay is searched"),
        ({}, ["evaluateEvery=0"], "picks by validation"),
        ({}, ["--shard=1/2"], "cannot run in shards"),
    ],
)
def test_a_search_that_cannot_work_is_refused_before_any_work(changed, words, cause, capsys):
    assert sweep.main([writeStudy(SHORT, **TUNED | changed), *words]) == 2
    assert cause in capsys.readouterr().err
    assert not OUT.exists()


def test_a_dry_run_counts_the_trials_and_writes_nothing(capsys):
    assert sweep.main([writeStudy(SHORT, **TUNED), "--dry-run"]) == 0
    assert ("3 trials, and then 2 runs" in capsys.readouterr().err, OUT.exists()) == (True, False)


def test_scores_guide_the_proposals_to_the_optimum_and_shuffled_scores_do_not():
    ranges = {"rate": Span(1e-5, 1.0, log=True), "steps": Span(1, 5), "widths": [[8], [8, 8]]}

    def distanceAfter(mislead):
        trials, distances = [], []
        for _ in range(10):
            scores = [-own for own in (np.random.default_rng(0).permutation(distances) if mislead else distances)]
            trials += propose(ranges, trials, scores, 4)
            distances = [abs(math.log10(own["rate"]) + 4) for own in trials]
        assert {(type(own["steps"]), json.dumps(own["widths"])) for own in trials} == {(int, "[8]"), (int, "[8, 8]")}
        return np.median(distances[-16:])

    ofRandomDraws = 1.5
    assert distanceAfter(mislead=False) < ofRandomDraws / 2 < distanceAfter(mislead=True)
