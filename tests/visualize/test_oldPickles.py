import pickle
from collections import deque
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from rlcompose.environment.particle import Cast
from rlcompose.errors import BadInput
from rlcompose.visualize import showTrajectory
from rlcompose.visualize.scenes.oldPickles import loadOldChase

CAST = Cast(1, 1, 1)
STATES = np.array([[[step / 8, 0, 1, 0], [1, step / 4, 0, 2], [-0.5, 0.5, 0, 0]] for step in range(4)])


def stepsOf(states, form=np.array):
    actions, rewards = [np.ones(5, np.float32)] * 2, [np.float64(1), np.array(2.0)]
    return [(form(state), actions, rewards, form(nextState)) for state, nextState in pairwise(states)]


@pytest.fixture
def load(tmp_path):
    def load(content, cast=CAST):
        (tmp_path / "old.pickle").write_bytes(content if isinstance(content, bytes) else pickle.dumps(content))
        return loadOldChase(tmp_path / "old.pickle", cast).recording

    return load


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize(
    "form",
    [
        np.array,
        np.asfortranarray,
        np.ndarray.tolist,
        list,
        lambda state: state.astype(">f4"),
        lambda state: state.astype(object),
        lambda state: [list(row) for row in state],
    ],
    ids=["array", "fortran", "lists", "rows", "bigEndian", "objects", "scalars"],
)
def test_states_are_read_in_every_form_and_protocol(load, form, protocol):
    assert np.array_equal(load(pickle.dumps(stepsOf(STATES, form), protocol)).states, [STATES])


def test_the_module_names_of_numpy_1_are_read(load):
    data = pickle.dumps(stepsOf(STATES), 2).replace(b"numpy._core.", b"numpy.core.")
    assert b"numpy.core.multiarray" in data
    assert np.array_equal(load(data).states, [STATES])


@pytest.mark.parametrize("join", [lambda a, b: [a, b], lambda a, b: a + b, lambda a, b: deque(a + b, maxlen=9)])
def test_episodes_are_told_apart_whether_nested_or_joined(load, join):
    recording = load(join(stepsOf(STATES), stepsOf(STATES[:2])))
    assert recording.lengths.tolist() == [3, 1]
    assert np.array_equal(recording.states, [STATES, STATES[[0, 1, 1, 1]]])


def test_anything_else_is_refused_by_name_and_never_called(load, tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    with pytest.raises(BadInput, match=r"holds 'pathlib.*Path\.touch'"):
        load([Toucher()])
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("cast", "cause"), [(Cast(3, 1, 2), "states have 3 entities"), (Cast(2, 1, 0), "actions for 2 agents")]
)
def test_team_sizes_that_do_not_fit_are_refused(load, cast, cause):
    with pytest.raises(BadInput, match=f"numWolves={cast.numWolves} .*{cause}"):
        load(stepsOf(STATES), cast)


def test_a_block_that_moves_shows_that_the_team_sizes_are_wrong(load):
    with pytest.raises(BadInput, match="block moves"):
        load(stepsOf(STATES[:, ::-1]))


@pytest.mark.parametrize("content", [[], [[]], {"a": 1}, [1.5, 2.5], [([0.1, 0.2], 1, 0, [0.1, 0.2])], [[[]], 3]])
def test_other_contents_are_refused_with_what_is_expected(load, content):
    with pytest.raises(BadInput, match=r"must hold a list of \(state, action"):
        load(content)


def test_a_pickle_cut_short_anywhere_is_called_damaged(load):
    data = pickle.dumps(stepsOf(STATES))
    for length in range(1, len(data), 37):
        with pytest.raises(BadInput, match="damaged"):
            load(data[:length])


def test_the_script_takes_team_sizes_as_keys(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("old.pickle").write_bytes(pickle.dumps(stepsOf(STATES)))
    assert showTrajectory.main(["old.pickle", "numWolves=1", "--out", "a.csv", "numBlocks=1"]) == 0
    assert Path("a.csv").read_text().splitlines()[-2:] == ["0,3,0.3,sheep0,1.0,0.75", "0,3,0.3,block0,-0.5,0.5"]
    assert showTrajectory.main(["old.pickle", "numWolfs=1", "--out", "a.csv"]) == 2
    assert "nearest: numWolves" in capsys.readouterr().err
