import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

from rlcompose import BadInput
from rlcompose.conditions import MADDPGCondition, parseCondition
from rlcompose.exec.experiment import BUILT_IN, SCRIPTS, loadExperiment
from rlcompose.exec.settings import ChaseCondition
from rlcompose.exec.trainMADDPG import experiment
from rlcompose.run.stored import defaultName

EXPECTED = ChaseCondition(numWolves=4, individualRewardWolf=True, layerWidth=(64, 32), localCritic=("sheep",))


def read(*words):
    return experiment.check(parseCondition(words))


@pytest.mark.parametrize(
    "words",
    [
        ['{"numWolves":4,"individualRewardWolf":true,"layerWidth":[64,32],"localCritic":["sheep"]}'],
        ['<"numWolves":"4","individualRewardWolf":1,"layerWidth":"64,32","localCritic":"sheep">'],
        ["{'numWolves': 4.0, 'individualRewardWolf': True, 'layerWidth': (64, 32), 'localCritic': ('sheep',)}"],
        ["{numWolves:4,individualRewardWolf:1.0,layerWidth:[64,32],localCritic:[sheep],bufferSize:1e6}"],
        ["'{numWolves:4,", "individualRewardWolf:", "true,", "layerWidth:[64,", "32],", "localCritic:[sheep]}'"],
        ["numWolves=4", "individualRewardWolf=True", "layerWidth=[64,32]", "localCritic=sheep", "bufferSize=1e6"],
        ['{"numWolves":9,"individualRewardWolf":"1"}', "numWolves=4", "layerWidth=64,32", "localCritic=[sheep]"],
    ],
)
def test_every_spelling_gives_the_same_condition(words):
    assert read(*words) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    ("name", "text"), [("c.json", '{\r\n  "numWolves": 4\r\n}\r\n'), ("c.TOML", "# wölfe\r\nnumWolves = 4\r\n")]
)
def test_files_open_as_windows_and_editors_save_them(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read(str(tmp_path / name)).numWolves == 4


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\b\f\n\r\t"))  # those may be slips in a Windows path


@given(st.dictionaries(TEXT, st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | TEXT))
def test_real_json_is_read_as_json(settings):
    assert parseCondition([json.dumps(settings)]) == settings


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["numWolfs=3"], "unknown key 'numWolfs'.*numWolves"),
        (['{"seed":1,"seed":2}'], "seed is given twice"),
        (["seed=1", "seed=2"], "seed is given twice"),
        (["numWolves=2.5"], "numWolves=2.5.*fractional"),
        (["numWolves=-1"], "numWolves=-1.*greater than or equal to 1"),
        (["numWolves=101"], "less than or equal to 100"),
        (["numWolves=true"], "truth value"),
        (["individualRewardWolf=2"], "individualRewardWolf=2.*boolean"),
        (['{"gamma":NaN}'], "gamma=NaN.*finite"),
        (["sheepSpeedMultiplier=1e999"], "finite"),
        (["layerWidth=[]"], "layerWidth"),
        (["minibatchSize=64", "bufferSize=32"], "more than bufferSize"),
        (["killProbability=0.5"], "killProbability would do nothing"),
        (["selfishIndex=1", "individualRewardWolf=1"], "individualRewardWolf would do nothing"),
        (["selfishIndex=1", "numSheeps=2"], "numSheeps=1"),
        (["frozenTeam=sheep"], "go together"),
        (["shareWeights=wolfs"], "no team 'wolfs'"),
        (["bufferSize=1e11", "maxEpisode=1e10"], r"needs 62,400\.\d GB"),
        (['{"numWolves":3'], "not valid JSON"),
        (['{"numWolves" 3}'], "not valid JSON"),
        (["tau=0,05"], "tau=0,05: this has a decimal comma"),
        (["[1, 2]"], "keys with values"),
        (["[" * 100_000], "nested"),
        (['{"a":' * 20 + "1" + "}" * 20], "nested"),
        (["missing.json"], "'missing.json' is not JSON, key=value or a file"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(words, cause):
    with pytest.raises(BadInput, match=cause):
        read(*words)


def test_shipped_conditions_merge_in_order():
    merged = parseCondition(["fast", "pendulumClassic", "td3", "tau=1"], SCRIPTS / "conditions")
    assert [merged[key] for key in ("minibatchSize", "layerWidth", "twinCritics", "tau")] == [256, [30], True, "1"]


def test_a_users_own_keys_may_be_lists_and_paths():
    class Mine(ChaseCondition):
        weights: list[float] = Field(default_factory=lambda: [1, 1])
        notes: Path = Path("notes.txt")

    mine = Mine.fromSettings({"weights": "1,2", "layerWidth": 64})
    assert (mine.weights, mine.layerWidth) == ([1, 2], (64,))
    assert 'notes="notes.txt"' in Mine.describe()


def test_a_folder_does_not_hide_the_shipped_condition_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "td3").mkdir()
    assert parseCondition(["td3"], SCRIPTS / "conditions")["twinCritics"]


@pytest.mark.parametrize(("size", "cause"), [(1_000_001, "larger than"), (0, "is empty")])
def test_a_huge_or_empty_file_is_refused(tmp_path, size, cause):
    (tmp_path / "c.toml").write_text("#" * size)
    with pytest.raises(BadInput, match=cause):
        read(str(tmp_path / "c.toml"))


def test_a_run_too_short_to_learn_only_warns(capsys):
    assert read("maxEpisode=10").maxEpisode == 10
    assert "learning starts at step 25,600" in capsys.readouterr().err


@pytest.mark.parametrize("name", BUILT_IN)
def test_help_gives_every_key_a_default_and_a_meaning(name):
    Condition = loadExperiment(name).Condition
    listed = re.findall(r"^  (\w+)=\S+\s+\w", text := Condition.describe(), re.MULTILINE)
    assert sorted(listed) == sorted(Condition.model_fields.keys() - {"suggested", "creditLeavers"})
    assert text.index("Common settings:") < text.index("maxSteps=") < text.index("Length, validation and saving:")
    assert Condition.fromSettings(Condition.defaults()) == Condition()


def test_a_runs_name_holds_the_keys_that_were_moved_but_not_its_length():
    condition = ChaseCondition(seed=2, numWolves=4, layerWidth=(64, 32), maxEpisode=7, checkpointSeconds=1)
    assert defaultName("trainMADDPG", condition) == "trainMADDPG_numWolves=4_seed=2_layerWidth=64-32"


def test_text_that_a_file_name_cannot_hold_gives_safe_and_distinct_names():
    names = {defaultName("train", ChaseCondition(localCritic=(text,))) for text in ("../a", "..\\a", "..:a", "é" * 300)}
    assert len(names) == 4
    assert all(len(name) < 140 and not set(name) & set("/\\:é") for name in names)


def test_a_key_whose_default_is_moved_keeps_its_bounds_its_mark_and_its_meaning():
    class Short(MADDPGCondition):
        maxEpisode: int = 500

    assert Short().maxEpisode == 500
    assert "maxEpisode" not in Short().identity()
    assert "A larger number extends" in Short.describe()
    with pytest.raises(BadInput, match="maxEpisode=0"):
        Short.fromSettings({"maxEpisode": 0})


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '```json\n{"seed": 1}\n```', "line 1 has a Markdown fence"),
        ("a.json", '{"seed": 1,\n "gamma": 0.5 // quick\n}', "line 2 has a comment"),
        ("a.toml", "# mine\nseed =\xa01", "line 2 has a no-break space"),
    ],
)
def test_what_pasting_leaves_in_a_file_is_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text, encoding="utf-16")
    with pytest.raises(ValueError, match=cause):
        parseCondition([str(tmp_path / name)])


def test_a_default_of_your_own_class_stands_under_every_learner():
    class Own(MADDPGCondition):
        maxEpisode: int = 600

    condition = Own(learner="mappo")
    assert (condition.maxEpisode, condition.minibatchSize) == (600, 500)
    assert Own.defaults({"learner": "mappo"})["maxEpisode"] == 600
    assert "40000" not in Own.describe()


@pytest.mark.parametrize("script", ["trainMADDPG", "trainIterSheep", "trainWalls", "trainLeash"])
def test_a_shipped_script_gives_each_learner_its_own_defaults(script):
    condition = loadExperiment(script).Condition(learner="mappo")
    assert (condition.maxEpisode, condition.learnInterval) == (40_000, 2500)
