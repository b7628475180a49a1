import numpy as np
import pytest

import rlcompose as rl
from rlcompose.state import getState, setState


@pytest.mark.parametrize(("keepAll", "names"), [(False, ["wolf1"] * 3), (True, ["wolf1-2", "wolf1-4", "wolf1-5"])])
def test_a_saver_saves_at_its_rate_and_at_the_end_and_makes_its_folder(tmp_path, keepAll, names):
    saved = []
    save = rl.SaveModel(2, lambda model, path: saved.append(path), lambda: None, tmp_path / "new" / "wolf1", keepAll)
    for _ in range(5):
        save()
    save.finish()
    assert saved == [str(tmp_path / "new" / name) for name in names]
    assert (tmp_path / "new").is_dir()


def test_a_pickle_round_trips_through_a_new_folder(tmp_path):
    rl.saveToPickle([(1, "a")], tmp_path / "new" / "data.pickle")
    assert rl.loadFromPickle(tmp_path / "new" / "data.pickle") == [(1, "a")]


def test_named_streams_are_independent_of_each_other_and_of_their_order():
    first, second = rl.Generators(3), rl.Generators(3)
    a, b = first("a").random(), first("b").random()
    assert (second("b").random(), second("a").random()) == (b, a)
    assert len({a, b, rl.Generators(4)("a").random()}) == 3


def test_state_is_taken_back_into_the_generators_that_pieces_already_hold():
    generators = rl.Generators(0)
    held = generators("a")
    state, expected = getState([generators]), held.random(3)
    setState([generators], state)
    np.testing.assert_array_equal(held.random(3), expected)


def test_an_object_without_the_protocol_is_refused_by_name():
    with pytest.raises(ValueError, match="set cannot be checkpointed"):
        getState({"seen": set()})
