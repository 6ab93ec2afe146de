"""Buffers of float32 rows, addressed by each row's absolute index in its stream.

`RingBuffer` keeps the most recent rows in memory. `SpooledBuffer` keeps all rows, and moves them
to disk when they are many. Both have `end`, `write`, `write_at` and `read`. For mono audio a row
is one sample.
"""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from platformdirs import user_cache_dir

from vqlive.errors import StoreError
from vqlive.system.threads import raise_if_canceled
from vqlive.units import Floats

_MAX_BYTES_IN_MEMORY = 8_000_000  # two minutes of audio
_DEFAULT_BLOCK_ROWS = 64_000


class RingBuffer:
    """Keeps the newest `capacity` rows. One thread may write while others read, with no lock."""

    def __init__(self, capacity: int, *row_shape: int) -> None:
        self._rows = np.zeros((capacity, *row_shape), np.float32)
        self.capacity = capacity
        self.end = 0  # the total number of rows written
        # Advances before the rows are copied, so that a reader can detect a torn read.
        self._reserved_end = 0

    def write(self, rows: Floats) -> None:
        """Append `rows`, overwriting the oldest."""
        end = self.end + len(rows)
        self._reserved_end = end
        rows = rows[-self.capacity :]
        offset = (end - len(rows)) % self.capacity
        count_before_wrap = min(len(rows), self.capacity - offset)
        self._rows[offset : offset + count_before_wrap] = rows[:count_before_wrap]
        self._rows[: len(rows) - count_before_wrap] = rows[count_before_wrap:]
        self.end = end

    def write_at(self, start: int, rows: Floats) -> None:
        """Write `rows` from index `start`, which must not exceed `end`.

        Rows whose indices have already left the buffer are discarded.
        """
        indices = np.arange(start, min(self.end, start + len(rows)))
        is_buffered = indices >= self.end - self.capacity
        self._rows[indices[is_buffered] % self.capacity] = rows[: len(indices)][is_buffered]
        self.write(rows[len(indices) :])

    def read(self, start: int, stop: int | None = None) -> tuple[int, Floats]:
        """Return the first row's index and a copy of the rows from `start` to `stop`.

        That index exceeds `start` if the earlier rows have been overwritten.
        """
        end = self.end
        stop = end if stop is None else min(stop, end)
        start = max(start, end - self.capacity, 0)
        row_count = max(0, stop - start)
        offset = start % self.capacity
        rows_before_wrap = self._rows[offset : offset + row_count]
        rows = np.concatenate((rows_before_wrap, self._rows[: row_count - len(rows_before_wrap)]))
        torn_count = min(row_count, max(0, self._reserved_end - self.capacity - start))
        return start + torn_count, rows[torn_count:]


class SpooledBuffer:
    """Keeps all rows in a private, anonymous temporary file, so memory use is bounded.

    It is thread-safe.
    """

    def __init__(self, *row_shape: int) -> None:
        self._row_shape = row_shape
        # The system's temporary directory is often RAM-backed, so use the cache directory.
        self._directory = user_cache_dir("vqlive", appauthor=False)
        with suppress(OSError):  # a buffer that stays in memory needs no directory
            os.makedirs(self._directory, exist_ok=True)
        self._file = tempfile.SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY, dir=self._directory)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._row_bytes = np.dtype(np.float32).itemsize * int(np.prod(row_shape))
        self._lock = threading.RLock()
        self.end = 0  # the number of rows

    @classmethod
    def from_blocks(cls, blocks: Iterable[Floats]) -> "SpooledBuffer":
        buffer = cls()
        for block in blocks:
            buffer.write(block)
        return buffer

    def write(self, rows: Floats) -> "BufferSlice":
        """Append `rows`, and return the slice that they occupy."""
        with self._lock:
            start = self.end
            self.write_at(start, rows)
            return BufferSlice(self, start, self.end)

    def write_at(self, start: int, rows: Floats) -> None:
        """Write `rows` from index `start`, which must not exceed `end`.

        Raises:
            StoreError: If the temporary file cannot be written.
        """
        with self._lock:
            try:
                self._file.seek(start * self._row_bytes)
                self._file.write(rows.tobytes())
            except OSError as error:
                raise StoreError(
                    f"{self._directory}: cannot write a temporary audio file ({error.strerror})"
                ) from error
            self.end = max(self.end, start + len(rows))

    def read(self, start: int, stop: int | None = None) -> tuple[int, Floats]:
        """Return the first row's index and a copy of the rows from `start` to `stop`."""
        with self._lock:
            start = max(0, start)
            stop = self.end if stop is None else min(stop, self.end)
            rows = np.empty((max(0, stop - start), *self._row_shape), np.float32)
            if len(rows):
                self._file.seek(start * self._row_bytes)
                self._file.readinto(rows.data)
        return start, rows

    def iter_blocks(self, block_rows: int = _DEFAULT_BLOCK_ROWS) -> Iterator[Floats]:
        """Yield all rows in blocks of `block_rows`. The last block may be shorter."""
        for start in range(0, self.end, block_rows):
            raise_if_canceled()
            _, rows = self.read(start, start + block_rows)
            yield rows

    def close(self) -> None:
        """Delete the temporary file. Later reads return no rows."""
        with self._lock:
            self._file.close()
            self.end = 0


@dataclass(frozen=True, eq=False)
class BufferSlice:
    """A lazy view of a range of rows. It can be sliced like an array, and `np.asarray` reads it."""

    buffer: SpooledBuffer
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, selection: slice) -> "BufferSlice":
        start, stop, _ = selection.indices(len(self))
        return BufferSlice(self.buffer, self.start + start, self.start + max(start, stop))

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Floats:
        _, rows = self.buffer.read(self.start, self.stop)
        return rows
