"""What people type into files of settings by mistake is read as they meant it, or named."""

import pytest

from rlcompose.conditions import parseCondition
from rlcompose.errors import BadInput


@pytest.fixture
def read(tmp_path):
    (tmp_path / "results").mkdir()

    def read(kind, text):
        (path := tmp_path / f"settings.{kind}").write_text(text, encoding="utf-8")
        return parseCondition([str(path)])

    return read


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("toml", 'seed = 1\nruns = ["old\\best"]', "line 2 has a backslash"),
        ("toml", 'runs = ["a", "D:\\Users\\kim"]', "line 1 has a backslash"),
        ("toml", 'runs = ["results\\new"]', "line 1 has a backslash"),
        ("toml", 'runs = ["D:\\temp\\run"]', "line 1 has a backslash"),
        ("toml", 'graphs = "data\\"\nseed = 1', "line 1 has a backslash"),
        ("json", '{"seed": 1,\n"trips": "data\\may.csv"}', "line 2 has a backslash"),
        ("json", '{"trips": "data\\february.csv"}', "line 1 has a backslash"),
        ("toml", '# it’s mine\ntitle = "“a”"\nlearner = “sac”', "line 3 has a curly quote"),
        ("json", '{"seed": 1,\n“tau": 0.5}', "line 2 has a curly quote"),
        ("toml", "seeds = [0,1]\ntau = 0,05", "line 2 has a decimal comma"),
        ("json", '{"layerWidth": [8,8],\n"tau": 0,05, "seed": 1}', "line 2 has a decimal comma"),
        ("toml", "[grid]\ntau = [0,01, 0,05]", "line 2 has a decimal comma"),
        ("toml", "[grid]\ngamma = [0,9, 0,95]", "line 2 has a decimal comma"),
    ],
)
def test_the_slip_is_named_with_its_line(read, kind, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(kind, text)


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("toml", "a = 'results\\best'", "results\\best"),
        ("toml", 'a = "results\\\\best" # not "x\\b"', "results\\best"),
        ("toml", 'a = "Welcome.\\nPress\\tany key"', "Welcome.\nPress\tany key"),
        ("toml", 'a = "“Go” [0,9, 0,95]"', "“Go” [0,9, 0,95]"),
        ("toml", "a = [0,1, 2]", [0, 1, 2]),
        ("json", '{"a": “two words”}', "two words"),
        ("json", "{„a“: ‘b’}", "b"),
    ],
)
def test_what_is_clear_is_read(read, kind, text, value):
    assert read(kind, text) == {"a": value}


def test_curly_quotes_on_the_command_line_go_as_plain_ones_do():
    assert parseCondition(["learner=“sac”"]) == {"learner": "sac"}
