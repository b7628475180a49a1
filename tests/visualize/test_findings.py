"""What a report says in words, and that a stranger can read it: on a phone, by itself, and in a paper's column."""

import re
import shutil
import subprocess
from dataclasses import asdict, replace
from html import unescape

import numpy as np
import pytest
from reportSupport import makeStudy, pageOf, planStudy, rowsOf
from scipy import stats

import rlcompose as rl
from rlcompose.exec import trainMADDPG
from rlcompose.loop.legend import Legend
from rlcompose.loop.summaries import formatEvaluation, summarise, withLegend
from rlcompose.storage.files import readJson, writeJson, writeText
from rlcompose.study.statistics import Estimate
from rlcompose.visualize import report
from rlcompose.visualize.pages.exports import PRINTABLE, Figures, Table, Verdict, inLatex
from rlcompose.visualize.pages.overall import drawProfiles
from rlcompose.visualize.plots.bands import alignCurves
from rlcompose.visualize.plots.comparison import groupRuns
from rlcompose.visualize.plots.factors import drawFactors
from rlcompose.visualize.plots.figures import keptApart, shorten
from rlcompose.visualize.plots.numbers import decimalsOf, spell

CHASE = trainMADDPG.buildWorld(trainMADDPG.experiment.Condition(), rl.Generators(0))
SCORES = [1.0, 1.1, 1.2, 5.0, 5.1, 5.2, 4.0, 5.5, 7.0]


def chaseStudy(folder, hasLegend=True):
    """Three arms of three seeds, which make as many touches with their wolves as they allow with their sheep."""

    def summaryOf(at):
        means = {"touches": SCORES[at], "wolvesReturn": 1, "sheepReturn": -1}
        scores = {"evaluation": dict.fromkeys(["learned", "randomSheep", "pursuingWolves"], means), "updates": at + 1}
        return scores | ({"legend": asdict(Legend.of(CHASE))} if hasLegend else {})

    return makeStudy(folder, {"arm": ["A", "B", "C"]}, [0, 1, 2], summaryOf=summaryOf)


def headlines(folder, capsys, *measures):
    assert report.main([str(folder), *(["--measure", *measures] if measures else [])]) == 0
    return [line.strip() for line in capsys.readouterr().out.splitlines()[:-1] if line[:3] != "   "]


@pytest.mark.parametrize(
    ("column", "who", "better"),
    [
        ("randomSheep.touches", "trained wolves against scripted random sheep", "higher"),
        ("pursuingWolves.touches", "trained sheep against scripted pursuing wolves", "lower"),
        ("pursuingWolves.sheepReturn", "trained sheep against scripted pursuing wolves", "higher"),
        ("pursuingWolves.wolvesReturn", "trained sheep against scripted pursuing wolves", None),
        ("learned.touches", "in self-play", None),
        ("learned.wolvesReturn", "in self-play", None),
        ("randomOnRandom.touches", "baseline: random on random", None),
        ("pool.touches", "each run's sheep against the other runs", "lower"),
    ],
)
def test_the_direction_follows_the_side_that_trained(column, who, better):
    assert Legend.of(CHASE).withPool("sheep").meaning(column)[1:3] == (who, better)


def test_teams_that_are_paid_alike_can_be_ranked_in_self_play():
    paid = [Legend.of(CHASE, [{"wolvesReturn": 2, "sheepReturn": own}]) for own in (2, 3)]
    assert [legend.meaning("learned.sheepReturn").better for legend in paid] == ["higher", None]
    with pytest.raises(rl.BadInput, match="'higher', 'lower' or None"):
        replace(CHASE.measures["touches"], better="more")


def test_the_terminal_explains_its_table_and_keeps_intervals_possible():
    scores = {"touches": np.array([0.0, 0, 9]), "sheepReturn": np.array([0.0, 0, 9])}
    results = withLegend(summarise({"pursuingWolves": scores}), CHASE)
    high = stats.t.interval(0.95, 2, 3, 3)[1]
    assert results["intervals"]["pursuingWolves"] == {
        "touches": [0, pytest.approx(high)],
        "sheepReturn": pytest.approx([6 - high, high]),
    }
    assert formatEvaluation(results).endswith("scripted pursuing wolves (for touches, lower is better)")


@pytest.mark.parametrize("hasLegend", [True, False])
def test_the_best_arm_is_named_in_the_direction_that_is_better(tmp_path, capsys, noPictures, hasLegend):
    said = headlines(chaseStudy(tmp_path, hasLegend), capsys, "pursuingWolves.touches", "randomSheep.touches")
    alone = stats.ttest_ind(SCORES[:3], SCORES[6:], equal_var=False).pvalue  # 0.036, and twice that after Holm
    assert said[0].endswith("trained sheep against scripted pursuing wolves (lower is better)")
    assert said[1] == "A leads. It beats B, but is not yet shown to differ from C."
    assert said[3] == "No condition is shown to be best yet. C leads, but that may be luck."
    page = unescape((tmp_path / "report.html").read_text())
    assert (
        "B scores 5.10, which is worse by 4.00 (95% interval 3.77 to 4.23). That is statistically significant" in page
    )
    assert f"Their seeds do not overlap, but with so few that could be luck (p = {2 * alone:.2g})" in page
    assert "The p-values have Holm's correction for 3 pairs" in page
    assert "C 3 5.50 [1.77, 9.23] 0: 4.00 1: 5.50 2: 7.00" in rowsOf(page)
    assert page.index("Findings") < page.index("<table")


def test_a_report_shows_what_there_is_and_leaves_no_stale_file(tmp_path, capsys, noPictures):
    chaseStudy(tmp_path)
    writeJson(
        tmp_path / "study.json", "study", readJson(tmp_path / "study.json", "study") | {"measures": ["pool.touches"]}
    )
    assert "No run has pool.touches yet" in pageOf(tmp_path)
    writeText(tmp_path / "report-figures/mine.png", "mine")
    assert headlines(tmp_path, capsys, "updates")[-1] == "C is highest: it scores higher than B and A."
    assert "A 3 2.00 [0.00, 4.48] 0: 1.00 1: 2.00 2: 3.00" in rowsOf((tmp_path / "report.html").read_text())
    stems = {path.stem for path in tmp_path.glob("report-figures/*")}
    assert stems == {"mine", "factors-updates", "conditions-updates", "pairs-updates"}


def test_several_environments_are_compared_apart_and_then_together(tmp_path, capsys, noPictures):
    returns = [0, 1, 2, 8, 9, 10, -300, -280, -290, -100, -120, -140]
    study = {"env": ["Near", "Far"], "arm": ["A", "B"]}
    makeStudy(
        tmp_path, study, [0, 1, 2], summaryOf=lambda at: {"evaluation": {"learned": {"agentReturn": returns[at]}}}
    )
    for path in tmp_path.glob("runs/*/metrics.csv"):
        path.write_text("episode,steps,seconds,learned.agentReturn\n1,25,0.5,0\n2,50,1.5,1\n")
    said = headlines(tmp_path, capsys)
    assert [line.split()[0] for line in said[::2]] == ["Normalised", "Near:", "Far:"]
    assert said[1::2] == ["B is best: it beats A."] * 3
    rows = rowsOf((tmp_path / "report.html").read_text())  # B has 0.8, 0.9, 1 in one and 1, 0.9, 0.8 in the other
    assert "B 3 0.900 no interval 0: 0.900 1: 0.900 2: 0.900" in rows
    names = {path.stem for path in tmp_path.glob("report-figures/*.pdf")}
    assert {"profile-overall", *(f"learningBy{unit}-Far-learned-agentReturn" for unit in ("Steps", "Seconds"))} <= names


def test_runs_of_different_speed_are_averaged_step_by_step_at_their_mean_time():
    runs = [
        {"steps": np.array([10.0, 20]), "seconds": np.array([1.0, 2]) * pace, "m": np.array([0.0, pace])}
        for pace in (1, 5)
    ]
    assert [own.tolist() for own in alignCurves(runs, "m", "seconds")] == [[3, 6], [[0, 1], [0, 5]]]


def test_a_profile_gives_the_share_of_runs_that_reach_each_score():
    (line,) = drawProfiles({"A": np.array([0.2, 0.5, 0.5, 0.9, np.nan])}).axes[0].lines
    assert line.get_xydata().tolist() == [[0, 1], [0.2, 1], [0.5, 0.75], [0.9, 0.25], [1, 0]]


@pytest.mark.parametrize(
    ("scores", "spelled"),
    [
        ([0.52, 0.54, 0.61, 30], ["0.52", "0.54", "0.61", "30.00"]),
        ([-1e-5, 1234], ["0.00", "1,234.00"]),
        ([-150.2, -150.4], ["−150.2", "−150.4"]),
        ([0, 0], ["0", "0"]),
    ],
)
def test_numbers_keep_the_digits_that_tell_them_apart(scores, spelled):
    assert [spell(own, decimalsOf(scores)) for own in scores] == spelled


def test_long_names_stay_distinct_and_leave_the_axes_their_height():
    names = [f"a very long name of an arm with {own} and the same long ending too" for own in ("tanh", "relu", "elu")]
    assert keptApart(names, lambda name: shorten(name, 20)) == ["…tanh…", "…relu…", "…elu…"]
    rng = np.random.default_rng(0)
    for _ in range(200):
        drawn = list({"".join(rng.choice(list("ab "), 14)) for _ in range(6)})
        assert len(set(keptApart(drawn, lambda name: shorten(name, 5)))) == len(drawn)
    study = planStudy({"arm": names}, [0])
    figure = drawFactors(groupRuns(study, [{"run": run["name"], "m": 1} for run in study["runs"]], ["m"]), "m")
    figure.draw_without_rendering()
    assert len({label.get_text() for label in figure.axes[0].get_xticklabels()}) == 3
    assert figure.axes[0].get_position().height * figure.get_figheight() > 1.7


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on the PATH")
def test_latex_compiles_within_a_column_whatever_the_labels(tmp_path):
    labels = [PRINTABLE, "γ ≥ 0.9 狼 \x07 ą", r"\input{x} 5% & [a]_b ~^#$", "x" * 90]
    figures = [Figures(Estimate(own, (-12345.0, np.inf), 3), 2) for own in (-1234.5, np.nan, np.inf)]
    rows = [[label, label, *figures, Verdict("", "undecided, p<0.001", "")] for label in labels]
    table = inLatex(Table([*labels, "a", "b"], rows, " ".join(labels)))
    assert r"\gamma" in table
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\textwidth=3.3in\textheight=40in\begin{document}"
    (tmp_path / "a.tex").write_text(f"{preamble}\n{table}\\end{{document}}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "a"], cwd=tmp_path, capture_output=True, text=True, errors="replace"
    )
    assert (done.returncode, re.findall("Overfull.*", done.stdout)) == (0, []), done.stdout


def test_on_a_phone_nothing_is_cut_and_an_animation_can_be_stepped(tmp_path, browser):
    pageOf(chaseStudy(tmp_path / "study"))
    shutil.copy(tmp_path / "study/report.html", tmp_path)
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto((tmp_path / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(own => own.open = true)")
    assert page.evaluate(
        "[...document.querySelectorAll('td, img, button')].every(own => own.getBoundingClientRect().right <= 360)"
    )
    player = page.locator(".player").first
    player.locator("input").fill("1")
    player.locator(".forward").click()
    player.locator("output:text('3 / 3')").wait_for()
    assert player.locator(".toggle").inner_text() == "Play"
    with page.expect_download() as download:
        page.locator("a:text('CSV')").first.click()
    assert download.value.path().read_text().startswith("Arm,Seeds,")


def test_a_matchup_with_several_scripted_teams_names_them():
    legend = Legend(matchups={"randomOnRandom": {"trained": ["master"], "scripted": ["wolves", "sheep"]}})
    assert legend.who("randomOnRandom") == "trained master against scripted wolves and sheep (random on random)"


def test_a_baseline_against_other_opponents_is_unlike_a_matchup():
    legend, baselines = Legend.of(CHASE).withPool("wolves"), {"randomOnRandom", "pursuersOnRandom"}
    like = {name: set(legend.baselinesFor(name, baselines)) for name in legend.matchups}
    assert (like["pursuingWolves"], like["randomWolves"]) == ({"pursuersOnRandom"}, {"randomOnRandom"})
    assert (like["learned"], like["randomSheep"], like["fleeingSheep"]) == (baselines, baselines, set())
    assert like["pool"] == set()
    assert Legend(cooperative=True).withPool("agents").baselinesFor("pool", ["random"]) == ["random"]
