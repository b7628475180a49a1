"""The two promises: programs written against a release keep working, and what it stored keeps opening."""

import json
import shutil

import pytest
from support import ROOT, metricsOf

from rlcompose.exec import cli
from rlcompose.exec.experiment import loadExperiment

FIXTURES = ROOT / "tests" / "fixtures"


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.glob("run-*")))
def test_a_stored_run_opens_evaluates_draws_and_goes_on(tmp_path, capsys, name):
    folder, rows = shutil.copytree(FIXTURES / name, tmp_path / "run"), metricsOf(FIXTURES / name)
    stored, summary = (json.loads((folder / f"{file}.json").read_text()) for file in ("condition", "summary"))
    assert cli.main(["evaluate", str(folder), "--matchup", "learned", "--json"]) == 0
    measured = json.loads(capsys.readouterr().out)["evaluation"]["learned"]
    assert measured == pytest.approx(summary["evaluation"]["learned"], abs=1e-4)
    assert cli.main(["showTrajectory", str(folder), "--snapshot", "16", "--out", str(tmp_path / "a.png")]) == 0
    longer = loadExperiment(stored["experiment"]).run(stored["settings"] | {"maxEpisode": 20}, folder)
    assert (longer["episodes"], longer["steps"] > summary["steps"]) == (20, True)
    assert "will not equal" not in capsys.readouterr().err
    assert metricsOf(folder)[:-1] == rows
