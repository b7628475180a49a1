"""What a report gives a paper: names, tables, cross-play by condition, and studies in parts."""

import csv
import json
import re

import numpy as np
import pytest
from PIL import Image
from studySupport import inProcess, workInScratch, writeStudy  # noqa: F401

from rlcompose.exec import cli
from rlcompose.study.crossTable import CrossTable
from rlcompose.study.pairings import pairConditions
from rlcompose.study.results import loadResults
from rlcompose.study.statistics import Estimate, mean
from rlcompose.visualize.pages.exports import Figures, Table, inCsv, inLatex
from rlcompose.visualize.pages.shelf import nameOf
from rlcompose.visualize.plots.comparison import Group, baseSettings
from rlcompose.visualize.plots.labels import Labels

RUNS = {f"{condition}{seed}": (condition, seed) for condition in "ab" for seed in range(3)}


def test_names_are_words_unless_the_study_has_its_own():
    plain, own = Labels(), Labels({"touches": "Bites", "numWolves=3": "A pack", "learned.x": "Ex"})
    assert [plain.column(name) for name in ("randomSheep.touches", "learned.finalDistance", "pool.kills")] == [
        "Touches, random sheep",
        "Final distance",
        "Kills, against all other runs",
    ]
    assert [own.column(name) for name in ("randomSheep.touches", "learned.x")] == ["Bites, random sheep", "Ex"]
    levels = {"learner": "mappo", "numWolves": "3"}
    assert [labels.condition(levels) for labels in (plain, own)] == ["MAPPO, number of wolves = 3", "MAPPO, A pack"]


def test_users_text_stays_text_in_csv_and_latex():
    rows = [[r"=\input{x} 5% & [a]_b", Figures(Estimate(-1.234, (-2.0, 0.5), 3), 1)], ["c", Figures(mean([]), 1)]]
    lines = inLatex(table := Table(["#", "m"], rows)).splitlines()
    assert lines[2:7:2][:2] == [
        r"\# & m \\",
        r"\begin{tabular}[t]{@{}l@{}}=\textbackslash{}input\{x\} 5\%\\\& {[}a{]}\_b\end{tabular} & "
        r"\begin{tabular}[t]{@{}r@{}}$-1.2$\\[-3pt]\scriptsize$[-2.0, 0.5]$\end{tabular} \\",
    ]
    assert list(csv.reader(inCsv(table).splitlines())) == [
        ["#", "m", "m low", "m high"],
        [f"'{rows[0][0]}", "-1.234", "-2.0", "0.5"],
        ["c", "", "", ""],
    ]


def test_conditions_meet_as_strangers_and_a_script_meets_each_seed():
    values = np.add.outer([1.0, 2, 6, 10, 20, 30], [0, 0, 0, 0, 0, 0, 0]) + 100 * np.eye(6, 7)
    table, estimates = pairConditions(CrossTable(("x", "y"), list(RUNS), [*RUNS, "s (scripted)"], {"m": values}), RUNS)
    assert (table.rowSides, table.columnSides) == (["a", "b"], ["a", "b", "s (scripted)"])
    np.testing.assert_allclose(table.measures["m"], [[3] * 3, [20] * 3])
    for cell in estimates["m"][0]:
        assert cell.interval == pytest.approx(mean([1, 2, 6]).interval)


def test_the_interval_of_a_rate_stays_a_rate_in_cross_play():
    values = np.repeat([[0.1], [0.5], [0.9]], 3, axis=1)
    table = CrossTable(("x", "y"), list(RUNS)[:3], list(RUNS)[3:], {"won": values, "gap": values})
    estimates = pairConditions(table, RUNS, ["won"]).estimates
    assert estimates["won"][0][0].interval == (0, 1)
    assert estimates["gap"][0][0].interval == pytest.approx([0.5 - 0.9937, 0.5 + 0.9937], abs=1e-4)  # 4.303 × 0.4 / √3


def test_files_are_named_after_their_measure_and_stay_in_their_folder():
    assert nameOf("pairs", "randomSheep.touches") == "pairs-randomSheep-touches"
    names = {nameOf("pairs", measure) for measure in ("a.../b", "a.b/..", "a.b c", "a.b-c", "a.b.c")}
    assert len(names) == 5
    assert all(re.fullmatch(r"[\w-]+", name) for name in names)


def test_settings_say_which_arm_had_which_value():
    runs = [
        (Group({"size": size, "arm": arm}, [], {}, {}, Labels()), {"gamma": gamma, "tau": 1, "both": size + arm})
        for size in "12"
        for arm, gamma in zip("ABC", [0.9, 0.5, 0.9], strict=True)
    ]
    both = "1A or 1B or 1C or 2A or 2B or 2C (runs differ)"
    assert baseSettings(runs) == {"gamma": "0.9 (A / C); 0.5 (B)", "tau": "1", "both": both}


def test_the_interval_of_a_pairing_covers_its_truth_when_both_sides_vary():
    rng, runs = np.random.default_rng(0), {f"{side}{seed}": (side, seed) for side in "ab" for seed in range(5)}

    def covers():
        values = rng.normal(size=(5, 1)) + 2 * rng.normal(size=5) + 0.5 * rng.normal(size=(5, 5))
        table = CrossTable(("x", "y"), list(runs)[:5], list(runs)[5:], {"m": values})
        low, high = pairConditions(table, runs).estimates["m"][0][0].interval
        return low < 0 < high

    assert 0.92 < np.mean([covers() for _ in range(400)]) < 0.99


@pytest.mark.usefixtures("inProcess")
def test_a_study_in_parts_is_swept_in_shards_and_reported(tmp_path, capsys):
    study = {"base": {"maxEpisode": 4}, "labels": {"two": "<Second>"}}
    study["parts"] = {"one": {}, "two": {"base": {"maxEpisode": 6}, "arms": {"x": {}}, "labels": {"x": "Ex"}}}
    sweep = ["sweep", writeStudy(**study), "--out", str(out := tmp_path / "out")]
    assert cli.main([*sweep, "--shard", "2/2"]) == 0
    assert loadResults(out).status.tolist() == ["pending", "done"]
    assert cli.main(sweep) == cli.main(["report", str(out)]) == 0
    rows = csv.DictReader((out / "results.csv").read_text().splitlines())
    assert [(row["part"], row["episodes"], (out / row["run"]).is_dir()) for row in rows] == [
        ("one", "4", True),
        ("two", "6", True),
    ]
    assert "&lt;Second&gt;" in (out / "report.html").read_text()
    assert "Ex scores " in (out / "report.html").read_text()
    figure = min(out.glob("two/report-figures/factors-*.png"))
    assert Image.open(figure).width == 3.3 * 300
    assert "Ex & 1 &" in figure.with_name(f"{figure.stem.replace('factors', 'conditions')}.tex").read_text()
    writeStudy(parts={"../up": {}})
    assert cli.main(sweep) == 2
    assert "needs a folder's name" in capsys.readouterr().err


@pytest.mark.usefixtures("inProcess")
@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
def test_parts_with_many_unlike_metrics_join_without_a_warning(tmp_path):
    study, out = writeStudy(base={"maxEpisode": 4}, parts={"one": {}, "two": {}}), tmp_path / "out"
    assert cli.main(["sweep", study, "--out", str(out)]) == 0
    for part in ("one", "two"):
        (path,) = out.glob(f"{part}/runs/*/summary.json")
        summary = json.loads(path.read_text())
        summary["evaluation"][part] = {f"metric{number}": float(number) for number in range(120)}
        path.write_text(json.dumps(summary))
    results = loadResults(out).set_index("part")
    assert results["one.metric7"].dropna().to_dict() == {"one": 7}
    assert results["two.metric119"].dropna().to_dict() == {"two": 119}
