"""Tests of `RingBuffer`."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vqlive.audio.buffers import RingBuffer


@given(
    capacity=st.integers(1, 20),
    operations=st.lists(
        st.tuples(st.integers(0, 50), st.integers(-5, 200), st.integers(0, 60)), max_size=12
    ),
)
def test_ring_buffer_reads_newest_rows_by_absolute_index(capacity, operations):
    buffer = RingBuffer(capacity)
    end = 0
    for write_count, read_start, read_count in operations:
        buffer.write(np.arange(end, end + write_count, dtype=np.float32))
        end += write_count
        actual_start, rows = buffer.read(read_start, read_start + read_count)
        assert actual_start == max(read_start, end - capacity, 0)
        assert rows.tolist() == list(range(actual_start, min(end, read_start + read_count)))


def test_ring_buffer_omits_rows_overwritten_during_read(monkeypatch):
    buffer = RingBuffer(8)
    buffer.write(np.arange(8, dtype=np.float32))
    concatenate = np.concatenate

    def write_then_concatenate(arrays):
        """Simulate a writer thread that runs just before the reader copies the rows."""
        buffer.write(np.arange(8, 11, dtype=np.float32))
        return concatenate(arrays)

    with monkeypatch.context() as patch:
        patch.setattr(np, "concatenate", write_then_concatenate)
        actual_start, rows = buffer.read(0)
    assert actual_start == 3
    assert rows.tolist() == [3, 4, 5, 6, 7]
