import json
import shutil

import pytest
from support import ROOT

from rlcompose.visualize import handoverTradeoff

RUN = ROOT / "tests" / "fixtures" / "run-handover-1"


@pytest.mark.parametrize(
    ("changes", "status"), [({"saveAllmodels": True, "keepReplay": True, "tensorboard": True}, 0), ({"gamma": 0.5}, 2)]
)
def test_runs_may_differ_in_beta_and_in_what_they_keep_but_not_in_how_they_learn(changes, status, tmp_path):
    shutil.copy(RUN / "summary.json", tmp_path)
    condition = json.loads((RUN / "condition.json").read_text())
    condition["settings"] |= {"beta": 9, **changes}
    (tmp_path / "condition.json").write_text(json.dumps(condition))
    assert handoverTradeoff.main([str(RUN), str(tmp_path), "--out", str(tmp_path / "beta.svg")]) == status
