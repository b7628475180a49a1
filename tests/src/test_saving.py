import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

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


class Holder:
    def __init__(self, state=None):
        self.state = state

    def getState(self):
        return self.state

    def setState(self, state):
        self.state = state


KEYS = st.integers() | st.tuples(st.integers()) | st.sampled_from(["array", "packed", "parts", "a/b", "a", ""])
LEAVES = st.none() | st.integers() | st.text() | st.floats(width=32).map(np.float32) | st.just(np.arange(2))
STATES = st.recursive(LEAVES, lambda own: st.lists(own) | st.tuples(own) | st.dictionaries(KEYS, own), max_leaves=8)


@given(STATES)
def test_a_state_comes_back_as_it_was_given(tmp_path_factory, state):
    rl.saveVariables(Holder(state), path := tmp_path_factory.getbasetemp() / "state.npz")
    assert repr(rl.restoreVariables(Holder(), path).state) == repr(state)


def test_a_state_that_could_not_come_back_is_refused(tmp_path):
    with pytest.raises(ValueError, match="a getState gave a set"):
        rl.saveVariables(Holder({"seen": {1}}), tmp_path / "state.npz")


def test_a_generator_that_spawns_goes_on_with_the_same_children(tmp_path):
    whole, resumed = np.random.default_rng(0), np.random.default_rng(0)
    whole.spawn(2)
    rl.saveVariables(whole, tmp_path / "rng")
    assert rl.restoreVariables(resumed, tmp_path / "rng").spawn(1)[0].random() == whole.spawn(1)[0].random()
