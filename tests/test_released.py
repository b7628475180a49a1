"""The two promises: programs written against a release keep working, and what it stored keeps opening."""

import ast
import importlib
import json
import shutil
from types import ModuleType

import pytest
from publicSurface import publicSurface
from support import ROOT, metricsOf

from rlcompose.exec import cli
from rlcompose.exec.experiment import BUILT_IN, SCRIPTS, loadExperiment

FIXTURES = ROOT / "tests" / "fixtures"


def test_the_public_names_signatures_flags_and_keys_are_the_pinned_ones():
    pinned, present = set((FIXTURES / "public.txt").read_text(encoding="utf-8").splitlines()), set(publicSurface())
    assert sorted(pinned - present) == [], "these have gone or changed; see docs/contributing.md"
    assert sorted(present - pinned) == [], "these are new; pin them as docs/contributing.md says"


@pytest.mark.parametrize("script", BUILT_IN)
def test_a_script_uses_only_public_names_so_that_a_copy_of_it_keeps_working(script):
    nodes = list(ast.walk(ast.parse((SCRIPTS / f"{script}.py").read_text(encoding="utf-8"))))
    modules, used = {"rl": "rlcompose"}, []
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("rlcompose"):
            for alias in node.names:
                if isinstance(getattr(__import__(node.module, fromlist=[alias.name]), alias.name), ModuleType):
                    modules[alias.asname or alias.name] = f"{node.module}.{alias.name}"
                else:
                    used.append((node.module, alias.name))
    for node in nodes:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in modules:
            used.append((modules[node.value.id], node.attr))
    assert used
    assert [(module, name) for module, name in used if name not in importlib.import_module(module).__all__] == []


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
