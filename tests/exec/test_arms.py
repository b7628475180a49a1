"""Studies whose conditions are named, and may have scripts of their own."""

import json
from pathlib import Path

import pytest
from studySupport import OUT, inProcess, workInScratch, writeStudy  # noqa: F401

from rlcompose.exec import cli, sweep
from rlcompose.study.results import loadResults

pytestmark = pytest.mark.usefixtures("inProcess", "noPictures")

SHORT = {"maxEpisode": 4, "pay": 3}
ARMS = {"plain": {}, "rich <b>": {"pay": 5}, "tipped": {"script": "tipped.py", "tip": 10}}


@pytest.fixture(autouse=True)
def _secondScript(workInScratch):  # noqa: F811
    script = Path("mine/tiny.py").read_text().replace("    pay: float = 1", "    pay: float = 1\n    tip: float = 0")
    Path("mine/tipped.py").write_text(script.replace("condition.pay + bonus", "condition.pay + condition.tip"))


def test_each_arm_is_crossed_with_the_grid_and_the_seeds_under_its_own_script_and_is_reported_by_name():
    assert sweep.main([writeStudy(SHORT, arms=ARMS, grid={"rate": [0, 1]}, seeds=[0, 1])]) == 0
    table = loadResults(OUT)
    assert list(table)[:4] == ["run", "arm", "rate", "seed"]
    earned = table.groupby("arm", sort=False)["learned.walkersReturn"].agg(list).to_dict()
    assert earned == {"plain": [6] * 4, "rich <b>": [10] * 4, "tipped": [26] * 4}
    assert cli.main(["report", str(OUT)]) == 0
    page = (OUT / "report.html").read_text()
    assert ("rich &lt;b&gt;, rate = 1" in page, "tiny.py, tipped.py" in page, "rich <b>" in page) == (True, True, False)


def test_arms_of_different_scripts_are_cross_played_added_and_extended(capsys):
    arms = {"plain": {"rate": 0}, "tipped": {"script": "tipped.py", "tip": 0.0}}
    assert sweep.main([writeStudy(SHORT, arms={"plain": arms["plain"]})]) == 0
    assert sweep.main([study := writeStudy(SHORT, arms=arms, crossPlay=True)]) == 0
    assert "1 done, 1 to train" in capsys.readouterr().err
    assert sweep.main([study, "maxEpisode=8"]) == 0
    table = loadResults(OUT)
    assert table.episodes.tolist() == [8, 8]
    # The plain arm never moves, so the two pools add up to the other's self-play.
    assert table["pool.watchersReturn"].sum() == pytest.approx(table["learned.watchersReturn"][1]) != 0


def test_an_arm_that_has_changed_is_refused(capsys):
    assert sweep.main([writeStudy(SHORT, arms=ARMS)]) == 0
    for changed, cause in [({"pay": 7}, "pay: 3.0 there, 7.0 here"), (ARMS["tipped"], "arm plain of tiny.py, not of")]:
        assert sweep.main([writeStudy(SHORT, arms=ARMS | {"plain": changed})]) == 2
        assert cause in capsys.readouterr().err


def test_each_arm_keeps_the_defaults_that_it_began_under():
    assert sweep.main([writeStudy(SHORT, arms={"old": {}})]) == 0
    script = Path("mine/tiny.py")
    script.write_text(script.read_text().replace("rate: float = 0.01", "rate: float = 0.25"))
    assert sweep.main([writeStudy(SHORT, arms={"old": {}, "new": {}}, seeds=[0, 1]), "--continue"]) == 0
    stored = [json.loads((OUT / run / "condition.json").read_text()) for run in loadResults(OUT).run]
    assert [own["settings"]["rate"] for own in stored] == [0.01, 0.01, 0.25, 0.25]


@pytest.mark.parametrize(
    ("keys", "words", "cause"),
    [
        ({"arms": {"a": {"tip": 1}}}, [], "with arm=\"a\": unknown key 'tip'"),
        ({"arms": {"a": {"pay": 1}}, "grid": {"pay": [2]}}, [], "the arm a cannot set pay"),
        ({"arms": {"a": {"seed": 1}}}, [], "the arm a cannot set seed"),
        ({"arms": {"a": {"pay": 1}}}, ["pay=2"], "pay is set by the arm a"),
        ({"arms": {"a": {}, "A": {"pay": 2}}}, [], 'arm="A" twice'),
        ({"arms": {" ": {}}}, [], "an arm needs a name"),
        ({"arms": {"a": 1}}, [], "arms=1"),
        ({"arms": {"a": {}}, "grid": {"arm": [1]}}, [], "arm cannot be in the grid"),
        ({"arms": {"a": {}, "b": {"script": "tiny.py"}}, "script": ""}, [], "script is missing"),
    ],
)
def test_arms_that_do_not_fit_are_refused_before_any_run(keys, words, cause, capsys):
    assert sweep.main([writeStudy(**keys), *words]) == 2
    assert cause in capsys.readouterr().err
    assert not OUT.exists()
