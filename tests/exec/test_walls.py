import json
import shutil

import pytest

from rlcompose.conditions import parseCondition
from rlcompose.environment.mujoco import buildWallsXml
from rlcompose.exec import cli
from rlcompose.exec.experiment import SCRIPTS
from rlcompose.exec.trainWalls import Condition


def named(*words):
    return Condition.fromSettings(parseCondition(words, SCRIPTS / "conditions") | {"suggested": {}})


def test_the_default_is_fast_walls_and_the_classic_condition_has_the_former_defaults():
    assert named() == named("fast", "walls")
    assert named("wallsClassic", "clearStarts=false", "creditLeavers=false").settings() == Condition.formerDefaults()


def test_a_frozen_team_leaves_the_default_sharing_of_weights(tmp_path):
    (tmp_path / "policies.npz").touch()
    frozen = ["frozenTeam=sheep", f"frozenPolicies={tmp_path / 'policies.npz'}"]
    assert named(*frozen).shareWeights == ("wolves",)
    assert named(*frozen, "shareWeights=[]").shareWeights == ()


def test_a_run_keeps_what_its_xml_includes_and_notices_a_change(tmp_path, capsys):
    (models := tmp_path / "models").mkdir()
    text = buildWallsXml(1, 1, 0, 1.0, 0.02).replace("<worldbody>", '<include file="air.xml"/><worldbody>')
    (models / "arena.xml").write_text(text)
    (models / "air.xml").write_text('<mujoco><option viscosity="2"/></mujoco>')
    words = ["numWolves=1", "numSheeps=1", "numBlocks=0", "maxTimeStep=3", "evaluationEpisodes=4", "pictures=false"]
    command = ["trainWalls", *words, f"xmlFile={models / 'arena.xml'}", "--out", str(tmp_path / "run"), "--json"]
    assert cli.main([command[0], "maxEpisode=2", *command[1:]]) == 0
    trained = json.loads(capsys.readouterr().out)["evaluation"]
    (models / "air.xml").write_text('<mujoco><option viscosity="9"/></mujoco>')
    assert cli.main([command[0], "maxEpisode=4", *command[1:]]) == 2
    assert "air.xml" in capsys.readouterr().err
    shutil.rmtree(models)
    assert cli.main(["evaluate", str(tmp_path / "run"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["evaluation"]["learned"] == pytest.approx(trained["learned"])
