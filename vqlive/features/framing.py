"""Sliding windows over a stream: short-time framing, a moving sum and the Hamming window."""

from functools import cache

import numpy as np

from vqlive.units import NO_SAMPLES, Doubles, Floats


class Framer:
    """Splits a stream into overlapping frames, and buffers the samples of an incomplete one."""

    def __init__(self, frame_samples: int, hop_samples: int) -> None:
        self._frame_samples = frame_samples
        self._hop_samples = hop_samples
        # Invariant: starts at the first sample of the next frame.
        self._pending_samples = NO_SAMPLES

    def push(self, samples: Floats) -> Floats:
        """Return the frames that `samples` completes, as a view of shape (n, frame_samples)."""
        audio = np.concatenate((self._pending_samples, samples), dtype=np.float32)
        frame_count = max(0, (len(audio) - self._frame_samples) // self._hop_samples + 1)
        self._pending_samples = audio[frame_count * self._hop_samples :]
        strides = (self._hop_samples * audio.itemsize, audio.itemsize)
        return np.ndarray((frame_count, self._frame_samples), np.float32, audio, strides=strides)


class MovingSum:
    """Sums the last `window_length` values of a stream, which is padded with leading zeros."""

    def __init__(self, window_length: int) -> None:
        self._window = np.ones(window_length)
        self._previous_values = np.zeros(window_length - 1)

    def push(self, values: Floats) -> Doubles:
        """Return the sum that ends at each of `values`, which must not be empty."""
        history = np.concatenate((self._previous_values, values), dtype=np.float64)
        self._previous_values = history[len(values) :]
        return np.correlate(history, self._window)


@cache
def get_hamming_window(frame_samples: int) -> Floats:
    """Return the symmetric Hamming window. The array is cached, so do not modify it."""
    return np.hamming(frame_samples).astype(np.float32)
