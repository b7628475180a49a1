import base64
import csv
import io
import itertools
import re
from html import unescape

import numpy as np
import pytest
from PIL import Image
from reportSupport import NASTY, SCENE, makeStudy, pageOf, planStudy, rowsOf, storeCrossPlay
from scipy import stats
from support import contentsOf

from rlcompose.study.crossTable import CrossTable
from rlcompose.study.results import deriving
from rlcompose.visualize import handoverTradeoff, plotLearning, report, showTrajectory
from rlcompose.visualize.plots.bands import alignCurves, chooseColumns, drawBands
from rlcompose.visualize.plots.comparison import chooseMeasures, groupRuns, spread
from rlcompose.visualize.plots.factors import drawFactors


def test_the_page_holds_every_part_and_needs_no_other_file(tmp_path):
    makeStudy(tmp_path, {"size": [1, 2], "kind": [NASTY]}, [0, 1, 2], failed=[5])
    storeCrossPlay(tmp_path, CrossTable((NASTY, "sheep"), [NASTY], [NASTY], {"kills": np.ones((1, 1))}))
    page = pageOf(tmp_path)
    assert {  # the pair's ends are 12.71 √(1/3 + 1/4) away, and at 1 − √0.05
        f"runs/c1s2 failed it broke {NASTY}",
        f"1 {NASTY} 3 0 1.00 [−1.48, 3.48] 0: 0.00 1: 1.00 2: 2.00",  # 4.303 / √3
        f"2 {NASTY} 2 1 3.50 [−2.85, 9.85] 0: 3.00 1: 4.00 2: –",  # 12.71 / 2
        f"size = 1, kind = {NASTY} size = 2, kind = {NASTY} −2.50 [−12.20, 7.20] 0.00 [0.00, 0.78] "
        "undecided: 1 seed missing",
    } <= set(rowsOf(page))
    assert NASTY not in page
    assert re.findall('src="(.*?);', page) == ["data:image/png"] * 4
    assert [link for link in re.findall('href="(.*?)"', page) if not link.startswith(("#", "data:"))] == []
    assert page.count('class="player"') == 2
    for name, (kind, start) in itertools.product(
        ["factors-*", "learning-*", "crossPlay"], [("pdf", "PDF"), ("png", "PNG")]
    ):
        assert next(tmp_path.glob(f"report-figures/{name}.{kind}")).read_bytes()[1:4] == start.encode()


def test_one_seed_has_no_interval_and_missing_files_are_named(tmp_path, noPictures):
    makeStudy(tmp_path, {"layerWidth": [[8], [8, 8]]}, [7])
    for name in ("metrics.csv", "trajectories.npz", "condition.json"):
        (tmp_path / "runs/c0s7" / name).unlink()
    with deriving(tmp_path, [path := tmp_path / "crossPlay.csv"]):
        path.write_text("wolves")
    page = pageOf(tmp_path)
    assert "[8,8] 1 1.00 one seed: no interval 7: 1.00" in rowsOf(page)
    for words in ("It takes 3 seeds of each to test that", "No curve for runs/c0s7", "No animation", "csv is damaged"):
        assert words in page
    assert "No settings for 1 run: " in page
    assert "<b>cost</b>" in page


def test_a_study_without_factors_or_without_finished_runs_has_a_page(tmp_path, noPictures):
    page = pageOf(makeStudy(tmp_path / "a", {}, [0, 1, 2, 3, 4], failed=[3]))
    assert re.search(r"4 1 1\.75 \[.*\] 1\.50 \[", rowsOf(page)[-1])  # of 0, 1, 2 and 4
    assert re.findall('<h2 id="(.*?)"', page) == ["findings", "failed", "scores", "learning", "animations", "shared"]
    assert re.findall('<h2 id="(.*?)"', pageOf(makeStudy(tmp_path / "b", {"x": [1]}, [0], failed=[0]))) == ["failed"]


def test_the_page_lists_the_settings_besides_the_factors_and_the_seed(tmp_path, noPictures):
    page = pageOf(makeStudy(tmp_path, {"size": [1, 2]}, [0, 1]))
    listed = {key: unescape(value) for key, value in re.findall(r"<li><b>(\w+)</b> (.*?)</li>", page)}
    assert listed == {
        "label": NASTY,
        "layers": "[8,8]",
        "cost": "0",
        "fast": "true",
    }
    assert rowsOf(page)[1].startswith("logEvery 0 (size = 1); 1 (size = 2) ")


def test_the_page_names_the_worlds_own_teams(tmp_path, noPictures):
    runs = ["c0s0", "c0s1"]
    storeCrossPlay(makeStudy(tmp_path, {}, [0, 1]), CrossTable(("striker", "keeper"), runs, runs, {"goals": np.eye(2)}))
    page = unescape(pageOf(tmp_path))
    assert "Goals, each run's striker against the other runs" in page
    assert "Each run's striker played each run's keeper" in page


def scoring(scores, **more):
    return lambda at: (
        {"evaluation": {"randomSheep": {"kills": scores[at]}}} | {key: own[at] for key, own in more.items()}
    )


def verdictsIn(folder):
    with (folder / "report-figures/pairs-randomSheep-kills.csv").open() as file:
        return [row["The first is"] for row in csv.DictReader(file)]


def test_verdicts_are_corrected_for_their_table_and_say_when_every_seed_won(tmp_path, noPictures):
    scores = [1, 2, 3, 4, 5, 6, 40, 41, 42, 4.5, 4.6, 4.7]
    page = pageOf(makeStudy(tmp_path, {"x": [0, 1, 2, 3]}, [0, 1, 2], summaryOf=scoring(scores)))
    alone = stats.ttest_ind(scores[:3], scores[3:6], equal_var=False).pvalue  # 0.021, the fourth lowest of six
    assert verdictsIn(tmp_path)[:2] == [
        f"undecided: every seed is lower, but with 3 seeds that can be luck (p = {3 * alone:.2g})",
        "lower (p < 0.001)",
    ]
    assert [page.count(f'class="{verdict}"') for verdict in ("higher", "lower", "undecided")] == [1, 2, 3]


def test_runs_of_unequal_length_are_marked_in_every_table(tmp_path, noPictures):
    summaryOf = scoring([1, 2, 3, 4, 5, 6], episodes=[200, 200, 200, 200, 200, 9000])
    page = pageOf(makeStudy(tmp_path, {"x": [0, 1, 2]}, [0, 1], summaryOf=summaryOf))
    assert [text.partition("; ")[2] for text in verdictsIn(tmp_path)] == [""] + [
        "unequal training: 200 against 200 to 9,000 episodes"
    ] * 2
    assert any(row.startswith("2 2 200 to 9,000 5.50") for row in rowsOf(page))
    assert '2,2,"200 to 9,000",5.5' in (tmp_path / "report-figures/conditions-randomSheep-kills.csv").read_text()


def test_a_figure_marks_a_missing_seed_and_longer_training():
    study = planStudy({"x": [1, 2]}, [0, 1])
    outcomes = [{"m": 1, "episodes": 50}, {"status": "failed"}, {"m": 2, "episodes": 50}, {"m": 3, "episodes": 80}]
    rows = [{"run": run["name"]} | own for run, own in zip(study["runs"], outcomes, strict=True)]
    axes = drawFactors(groupRuns(study, rows, ["m"]), "m").axes[0]
    assert [(text.get_text(), text.xy) for text in axes.texts] == [("1/2", (0, 1)), ("†", (1, 2.5))]
    assert "more than 50 episodes" in axes.get_xlabel()


def test_conditions_are_picked_by_validation_and_not_by_the_test(tmp_path, noPictures):
    tested = [5, 9, 1, 2, 3, 4, 0, 6, 7, 8]  # in validation the runs score 0 to 9
    rows = rowsOf(pageOf(makeStudy(tmp_path, {"x": list(range(10))}, [0], summaryOf=scoring(tested))))
    assert [row.replace(" one seed: no interval", "") for row in rows[-2:]] == [
        "Highest x = 9 9.00 8.00",
        "Lowest x = 0 0.00 5.00",
    ]
    assert [row.split()[5] for row in rows if row.startswith("x = 0 x")] == list("1345689")


def test_a_cross_play_of_earlier_policies_is_not_shown(tmp_path, noPictures):
    table = CrossTable(("striker", "keeper"), ["c0s0"], ["c0s0"], {"goals": np.full((1, 1), np.inf)})
    storeCrossPlay(makeStudy(tmp_path, {}, [0]), table)
    assert "Run by run" in pageOf(tmp_path)
    assert "Run by run" not in pageOf(makeStudy(tmp_path, {}, [0], summaryOf=lambda score: {"steps": 400}))


def test_a_large_study_lists_every_condition_and_draws_a_few(tmp_path, noPictures):
    page = pageOf(makeStudy(tmp_path, {"x": [0, 1], "y": list(range(10))}, [0]))
    assert page.count('class="seeds"') == 20
    assert page.count('class="player"') == 8
    assert "Of 20 conditions, 8 are shown" in page
    assert spread(range(15), [*range(14), np.nan]) == [0, 2, 4, 6, 7, 9, 11, 13]


def test_default_measures_are_the_pools_then_scripted_then_self_play():
    row = dict.fromkeys(["learned.a", "learned.b", "x.a", "x.b", "y.a", "z.a", "pool.a", "pool.b"], 1)
    assert chooseMeasures([row], []) == ["pool.a", "pool.b"]
    assert chooseMeasures([row | {"pool.a": np.nan, "pool.b": np.nan}], []) == ["x.a", "y.a"]
    assert chooseMeasures([{"learned.a": 1, "learned.b": 2}], []) == ["learned.a", "learned.b"]
    unpooled = {"learned.a": 1, "random.a": 2, "x.a": 3}
    assert chooseMeasures([unpooled], [], logged=["episode", "learned.a"]) == ["learned.a"]
    assert chooseMeasures([unpooled, unpooled | {"x.a": 4}], []) == ["x.a"]  # no learner plays in random
    assert chooseMeasures([row | {"seconds": 3}], [], ["seconds", "z.a"]) == ["seconds", "z.a"]


def test_curves_are_those_of_the_measures_and_only_the_pool_has_stand_ins():
    runs = [dict.fromkeys(["episode", "steps", "a", "x.a", "x.b", "y.a", "z.a"], np.ones(1))]
    expected = {"pool.a": ["x.a", "y.a"], "z.a": ["z.a"], "learned.a": ["a"], "y.b": [], "steps": []}
    assert chooseColumns(runs, list(expected)) == expected


def test_rates_stay_within_0_and_1_and_infinite_scores_count(tmp_path, noPictures):
    def summaryOf(score):
        means = {"won": 0.7 + score / 10, "gap": 0.7 + score / 10, "wait": [1, 2, np.inf][score]}
        return {"evaluation": {"learned": means}, "rates": ["won"]}

    page = pageOf(makeStudy(tmp_path, {}, [0, 1, 2], summaryOf=summaryOf))
    means = [" ".join(row.split()[:4]) for row in rowsOf(page)[1::2]]
    assert means == ["3 0.800 [0.552, 1.000]", "3 0.800 [0.552, 1.048]", "3 ∞ no interval"]
    assert "learned.won</code> is not logged while runs train, and has no curve" in page


def test_runs_that_never_learned_or_were_not_exact_are_named(tmp_path, noPictures):
    page = pageOf(makeStudy(tmp_path, {}, [0, 1, 2], summaryOf=lambda at: {"updates": at, "exact": at < 1}))
    assert "1 run ended before learning began, and scored as untrained: runs/c0s0." in page
    assert re.search("2 runs did not resume exactly.*: runs/c0s1, runs/c0s2.", page)


def test_a_world_that_draws_itself_is_animated_at_the_pages_size(tmp_path, noPictures, monkeypatch):
    def renderEpisode(scene, recording, episode, trustedEnv=None, *, every=1):
        assert trustedEnv == "mine"
        return [np.zeros((350, 700, 3), np.uint8)]

    monkeypatch.setattr("rlcompose.environment.external.renderEpisode", renderEpisode)
    monkeypatch.setitem(SCENE, "kind", "external")
    assert report.main([str(makeStudy(tmp_path, {}, [0])), "--env", "mine"]) == 0
    (film,) = re.findall('image/jpeg;base64,(.*?)"', (tmp_path / "report.html").read_text("utf-8"))
    assert Image.open(io.BytesIO(base64.b64decode(film))).size == (320, 160)


def test_no_command_draws_over_a_runs_or_a_studys_own_files(tmp_path, capsys):
    run = makeStudy(tmp_path, {}, [0]) / "runs/c0s0"
    before = contentsOf(tmp_path)
    for script, source, out in [
        (showTrajectory, run, run / "../c0s0/metrics.csv"),
        (showTrajectory, run / "trajectories.npz", tmp_path / "results.csv"),
        (plotLearning, run, tmp_path / "crossPlay.png"),
        (handoverTradeoff, run, run / "inputs/map.png"),
        (report, tmp_path, run / "checkpoint/a.html"),
    ]:
        assert script.main([str(source), "--out", str(out)]) == 2
        assert "would overwrite" in capsys.readouterr().err
    assert contentsOf(tmp_path) == before


def test_runs_that_logged_at_other_episodes_are_interpolated_and_never_extrapolated():
    runs = [
        {"episode": np.array([10, 15, 20, 30]), "x.a": np.array([0, np.nan, 10, 30])},
        {"episode": np.array([10, 22, 40]), "x.a": np.array([2, 14, 32])},
    ]
    episodes, curves = alignCurves(runs, "x.a")
    assert (episodes.tolist(), curves.tolist()) == ([10, 20, 22, 30], [[0, 10, 14, 30], [2, 12, 14, 22]])
    axes = drawBands({"two": runs, "one": runs[:1]}, ["x.a"]).axes[0]
    assert (axes.lines[0].get_ydata().tolist(), len(axes.collections)) == ([1, 11, 14, 26], 2)
    assert "one seed" in axes.get_xlabel()


def test_an_interval_between_points_that_have_none_is_a_bar():
    runs = [{"episode": np.array([1.0, 2, 3]), "x.a": np.array([0.0, own, 5])} for own in (1, 3)]
    (bar,) = drawBands({"two": runs}, ["x.a"]).axes[0].collections[-1].get_segments()
    assert bar == pytest.approx(np.array([[2, 2 - 12.706], [2, 2 + 12.706]]), abs=1e-3)


@pytest.mark.parametrize("names", [["MADDPG, MADDPG", "MADDPG, DDPG", "DDPG, MADDPG", "DDPG, DDPG"], ["a b", "c"]])
def test_the_names_of_levels_never_run_into_each_other(names):
    study = planStudy({"x": names}, [0])
    rows = [{"run": run["name"], "m": 1} for run in study["runs"]]
    figure = drawFactors(groupRuns(study, rows, ["m"]), "m", {"pursuers on random": 2})
    figure.draw_without_rendering()
    labels = figure.axes[0].get_xticklabels()
    boxes = [label.get_window_extent() for label in labels]
    assert labels[0].get_rotation() == (35 if len(names) == 4 else 0)
    assert labels[0].get_rotation() or boxes[0].x1 < boxes[1].x0


def test_the_first_factor_is_the_axis_the_others_are_series_and_seeds_are_dots():
    study = planStudy({"x": [10, 2], "_y": ["a", "b"]}, [0, 1])
    rows = [{"run": run["name"], "m": score} for score, run in enumerate(study["runs"])]
    figure = drawFactors(groupRuns(study, rows, ["m"]), "m")
    axes = figure.axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["2", "10"]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["_y = a", "_y = b"]
    assert [list(line.get_ydata()) for line in axes.lines] == [[4.5, 0.5], [6.5, 2.5]]
    assert axes.collections[-1].get_offsets()[:, 1].tolist() == [6, 7, 2, 3]


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--measure", "randomSheep.kils"], "nearest are randomSheep.kills"), (["--out", "page.pdf"], "ends in .html")],
)
def test_bad_input_is_refused(tmp_path, capsys, flags, message):
    assert report.main([str(makeStudy(tmp_path, {}, [0])), *flags]) == 2
    assert message in capsys.readouterr().err
    assert report.main([str(tmp_path / "runs")]) == 2
