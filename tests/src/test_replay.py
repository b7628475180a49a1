from collections import deque

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlcompose import BadInput, SampleFromMemory, getBuffer
from rlcompose.buffers.miniBatch import asMiniBatch
from rlcompose.buffers.replay import asBuffer
from rlcompose.contracts import Experience
from rlcompose.errors import NonFinite


def numbered(numbers):
    """Two agents of unequal sizes; every entry tells which row it belongs to."""
    column = np.array(numbers, float)[:, None]
    observations, ones = [column.repeat(3, 1), column.repeat(2, 1) + 0.5], np.ones((2, len(numbers)))
    rewards = np.array([column[:, 0], -column[:, 0]])
    return Experience(observations, [column, column], rewards, [seen + 1 for seen in observations], ones, ones)


@given(st.integers(1, 12), st.lists(st.integers(1, 30), min_size=1, max_size=6))
def test_the_ring_holds_what_a_deque_would(size, batchSizes):
    ring, reference, count = getBuffer(size), deque(maxlen=size), 0
    for batchSize in batchSizes:
        ring.add(numbered(range(count, count + batchSize)))
        reference.extend(range(count, count + batchSize))
        count += batchSize
    assert [reward[0] for _, _, reward, _ in ring] == list(reference)
    assert ring[-1][2][0] == reference[-1]


@pytest.mark.parametrize("buffer", [getBuffer(1e6), deque(maxlen=50)], ids=["ring", "deque"])
def test_a_minibatch_keeps_the_fields_of_a_row_together(buffer):
    asBuffer(buffer).add(numbered(range(20)))
    batch = SampleFromMemory(64)(buffer)
    number = batch.rewards[0]
    assert [seen.shape for seen in batch.observations] == [(64, 3), (64, 2)]
    assert (batch.observations[1] == number + 0.5).all()
    assert (batch.nextObservations[0] == number + 1).all()
    assert (batch.rewards[1] == -number).all()


def test_sampling_is_uniform_over_the_filled_rows_and_with_replacement():
    buffer = getBuffer(100)
    buffer.add(numbered(range(5)))
    drawn = SampleFromMemory(20_000, rng=np.random.default_rng(0))(buffer).rewards[0]
    np.testing.assert_allclose(np.bincount(drawn[:, 0].astype(int)) / 20_000, [0.2] * 5, atol=0.01)


def test_plain_tuples_of_one_agent_pack_and_unpack():
    batch = asMiniBatch([([1, 2], [0.5], -1.0, [3, 4]), ([5, 6], 0.25, -2.0, [7, 8])])
    observation, action, reward, nextObservation = list(batch)[1]
    assert (list(observation), list(action), reward, list(nextObservation)) == ([5, 6], [0.25], -2, [7, 8])
    assert batch.discounts[0].tolist() == [[1], [1]]


def test_a_buffer_beyond_the_machines_memory_is_refused_with_the_figure():
    with pytest.raises(BadInput, match="needs 72,000.0 GB"):  # 10¹² rows of 18 float32
        getBuffer(1e12).add(numbered([0]))


@pytest.mark.parametrize("size", [0, -1, 2.5])
def test_a_size_that_is_no_count_is_refused(size):
    with pytest.raises(BadInput, match="bufferSize"):
        getBuffer(size)


def test_a_field_that_is_not_finite_is_named():
    experience = numbered([1])
    with pytest.raises(NonFinite, match="nextObservations"):
        getBuffer(5).add(experience._replace(nextObservations=[np.nan * seen for seen in experience.observations]))
