import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from rlcompose.errors import BadInput
from rlcompose.storage.files import writeJson
from rlcompose.visualize import plotLearning, showTrajectory
from rlcompose.visualize.plots.curves import drawCurves
from rlcompose.visualize.plots.metrics import readMetrics, readYardsticks
from rlcompose.visualize.plots.panels import planPanels
from rlcompose.visualize.plots.repeats import dropRepeats

CHASE = """\
episode,steps,seconds,wolvesReturn,sheepReturn,touches,wolvesCriticLoss,randomSheep.touches,pursuingWolves.touches
100,2500,1.0,3,-30,0.3,,0.5,14
200,5000,2.0,6,-20,0.6,1.5,,
300,7500,3.0,9,-10,0.9,2.5,8,1
"""
ONE_ROW = "episode,steps,seconds,agentReturn,agentCriticLoss,learned.agentReturn\n10,2000,1,-1200,,-1100\n"


@pytest.fixture
def makeRun(tmp_path):
    def makeRun(text, name="run", encoding="utf-8"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "metrics.csv").write_bytes(text.encode(encoding))
        return tmp_path / name

    return makeRun


def curvesOf(figure):
    return {axes.get_title("left"): [line.get_xydata().tolist() for line in axes.lines] for axes in figure.axes}


def test_skill_comes_first_and_largest_and_says_which_way_is_better(makeRun):
    figure = drawCurves({"run": readMetrics(makeRun(CHASE))})
    assert list(curvesOf(figure).items()) == [
        ("Wolves' skill: higher is better", [[[100, 0.5], [300, 8]]]),
        ("Sheep's skill: lower is better", [[[100, 14], [300, 1]]]),
        ("Returns in training", [[[100, 3], [200, 6], [300, 9]], [[100, -30], [200, -20], [300, -10]]]),
        ("Touches in training", [[[100, 0.3], [200, 0.6], [300, 0.9]]]),
        ("Critic loss", [[[200, 1.5], [300, 2.5]]]),
    ]
    figure.draw_without_rendering()
    areas = [axes.bbox.width * axes.bbox.height for axes in figure.axes]
    assert min(areas[:2]) > 2 * max(areas[2:])
    assert all(axes.get_legend().get_window_extent().y0 >= axes.bbox.y1 for axes in figure.axes[:3])


def test_another_matchup_does_not_look_like_validation(makeRun):
    text = "episode,steps,seconds,learned.gmv,untrained.gmv\n20,100,1,5,1\n40,200,2,9,2\n"
    (axes,) = drawCurves({"run": readMetrics(makeRun(text))}).axes
    validation, untrained = axes.lines
    assert validation.get_color() != untrained.get_color()


def test_one_row_shows_as_points_and_blank_columns_get_no_panel(makeRun):
    figure = drawCurves({"run": readMetrics(makeRun(ONE_ROW))})
    assert list(curvesOf(figure)) == ["Agent return"]
    assert [line.get_marker() for axes in figure.axes for line in axes.lines] == ["o", "o"]


def test_unknown_measures_are_drawn_without_claiming_a_direction(makeRun):
    figure = drawCurves({"run": readMetrics(makeRun("episode,entropy,randomSheep.chasingSubtlety\n1,2,3\n"))})
    assert list(curvesOf(figure)) == ["Chasing subtlety", "Entropy in training"]


def test_a_measure_that_is_named_skill_keeps_its_negative_values_in_view(makeRun):
    (axes,) = drawCurves({"run": readMetrics(makeRun("episode,learned.skill\n1,-5\n2,3\n"))}).axes
    assert axes.get_ylim()[0] < -5


def linesAndLabels(run, summary):
    (axes,) = drawCurves({"run": readMetrics(run)}, *readYardsticks(run, summary)).axes
    assert axes.get_ylim() == pytest.approx((10, 13), abs=0.3)
    assert np.diff([text.get_position()[1] for text in axes.texts]).min() > 0.05
    starts = [line.get_xydata()[0].tolist() for line in axes.lines if line.get_linestyle() == "--"]
    return starts, [text.get_text() for text in axes.texts]


def test_only_yardsticks_of_the_curves_own_episodes_cross_it_and_a_far_one_does_not_flatten_it(makeRun):
    levels = {"learned": 11, "rule": 13, "twin": 13, "awful": -500, "silent": None}
    run = makeRun("episode,learned.gain\n1,10\n2,12\n3,11\n")
    summary = {"evaluation": {name: {"gain": level} for name, level in levels.items()}}
    labels = [
        "↓ awful \N{MINUS SIGN}500",
        "this run 11",
        "rule 13",
        "twin 13",
        "final evaluation,\non other episodes",
    ]
    assert linesAndLabels(run, summary) == ([], labels)
    summary["validation"] = {"since": 2, "evaluation": {"rule": {"gain": 12.9}, "free": {"gain": np.inf}}}
    assert linesAndLabels(run, summary) == ([[2, 12.9]], ["rule 12.9", "↑ free inf", "on validation's\nown episodes"])


def test_infinite_values_are_marked_at_the_edge(makeRun):
    figure = drawCurves({"run": readMetrics(makeRun("episode,wait,debt\n1,5,-inf\n2,inf,-inf\n3,5,-inf\n"))})
    marks = [(line.get_marker(), line.get_xdata().tolist()) for axes in figure.axes for line in axes.lines[1:]]
    assert marks == [("^", [2]), ("v", [1, 2, 3])]


def test_measures_may_be_many_and_have_dots_and_quotes_in_their_names(makeRun, monkeypatch):
    monkeypatch.setattr("rlcompose.visualize.plots.curves.MAX_PANELS", 2)
    figure = drawCurves({"run": readMetrics(makeRun("episode,arm.reach,learned.arm.reach,'=x,b,c\n1,2,3,4,5,6\n"))})
    assert curvesOf(figure) == {"Arm.reach": [[[1, 3]], [[1, 2]]], "=x in training": [[[1, 4]]]}
    assert figure.get_supxlabel() == "Not drawn: 2 more panels, from B in training on."


def test_overlaid_runs_get_the_yardsticks_that_they_agree_on_and_a_summary_stands_for_one(makeRun, monkeypatch):
    drawn, runs = [], [makeRun(ONE_ROW, name) for name in "ab"]
    monkeypatch.setattr("rlcompose.visualize.plots.curves.drawCurves", lambda runs, levels, *_: drawn.append(levels))
    monkeypatch.setattr("rlcompose.visualize.plots.figures.saveFigure", lambda *figure, dpi: None)
    for own, run in enumerate(runs):
        evaluation = {"learned": {"x": own}, "rule": {"x": 5}}
        writeJson(run / "summary.json", "summary", {"episodes": 1, "steps": 1, "evaluation": evaluation})
    plotLearning.plotLearning([runs[0], runs[1] / "metrics.csv"], "a.png")
    plotLearning.plotLearning(runs[0], "a.png", summary={"evaluation": {"rule": {"x": 7}}})
    assert drawn == [{"rule.x": 5}, {"rule.x": 7}]
    with pytest.raises(BadInput, match="one run"):
        plotLearning.plotLearning(runs, "a.png", summary={})
    with pytest.raises(BadInput, match="needs an evaluation"):
        plotLearning.plotLearning(runs[0], "a.png", summary={"evaluation": {"rule": {"x": "7"}}})


def test_what_is_constant_or_rescaled_is_left_out_unless_a_yardstick_differs():
    x = np.array([1.0, 2, 4, 3])
    columns = {"ratio": x, "gap": 100 - 100 * x, "square": x**2, "proven": x**0, "stuck": 0 * x}
    run = {f"learned.{name}": column for name, column in columns.items()}
    panels, remarks = dropRepeats(planPanels(run, {"rule.proven": 1, "rule.stuck": 3}), {"run": run})
    assert [panel.title for panel in panels] == ["Ratio", "Square", "Stuck"]
    assert remarks == ["Gap is Ratio rescaled", "Proven stays at 1"]


def test_two_packs_are_named_and_share_their_panels():
    skill, training = planPanels(
        ["sharedTouches", "individualTouches", "individualOnRandom.touches", "randomSheep.touches"]
    )
    assert [curve.label for curve in skill.curves] == [
        "individual pack on a random sheep",
        "shared pack on a random sheep",
    ]
    assert [curve.team for curve in training.curves] == ["shared", "individual"]


def test_subtlety_is_in_degrees_and_has_one_panel():
    assert [panel.unit for panel in planPanels(["subtlety", "randomSheep.subtlety"])] == ["degrees"]


def test_overlaid_runs_keep_their_names_as_text_and_may_differ_in_columns(makeRun, tmp_path):
    runs = [makeRun(CHASE, "_a $x^$/seed0"), makeRun(ONE_ROW, "b & c/seed0")]
    assert plotLearning.main([*map(str, runs), "--out", str(tmp_path / "a.svg")]) == 0
    assert {"_a $x^$/seed0", "b & c/seed0"} <= set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF")])
def test_the_extension_chooses_the_format(makeRun, name, start, tmp_path):
    plotLearning.plotLearning([makeRun(ONE_ROW)], tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_table_saved_on_windows_with_a_column_of_remarks_is_read(makeRun, encoding):
    metrics = readMetrics(makeRun("episode, touches,remarks\r\n1, 2,fine\r\n\r\n2\r\n", encoding=encoding))
    np.testing.assert_equal(metrics, {"episode": [1, 2], "touches": [2, np.nan]})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must start with a header"),
        ("episode;touches\n1;2\n", "between commas"),
        ("episode,touches\n", "nothing to plot"),
        ("episode,touches\n1,2\n2,n/a\n", "line 3, touches is 'n/a'"),
        ("episode,touches\n1,2,5\n", "2 fields in line 2, saw 3"),
        ("episode,touches,touches\n1,2,5\n", "same name"),
    ],
)
def test_a_bad_table_ends_with_status_2_and_the_cause(makeRun, text, cause, tmp_path, capsys):
    assert plotLearning.main([str(makeRun(text)), "--out", str(tmp_path / "a.png")]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "a.png").exists()


@pytest.mark.parametrize("script", [plotLearning, showTrajectory])
def test_help_loads_nothing_heavy(script):
    command = [sys.executable, "-X", "importtime", script.__file__, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--out" in done.stdout
    assert not any(name in done.stderr for name in ("tensorflow", "matplotlib", "pandas"))
