"""The minimum and maximum sample in each column of a waveform plot."""

import numpy as np

from vqlive.audio.buffers import RingBuffer, SpooledBuffer
from vqlive.units import Floats, Indices

BLOCK_SAMPLES = 800
_BLOCKS_PER_READ = 100


class WaveformEnvelope:
    """Caches the extremes of each block of `audio`, so that wide columns need not read it again.

    Attributes:
        peak: The largest magnitude in the blocks that have been read.
    """

    def __init__(self, audio: RingBuffer | SpooledBuffer) -> None:
        self._audio = audio
        self._block_extremes = np.zeros((2, 0), np.float32)
        self.peak = 0.0

    def update(self) -> None:
        """Read the blocks that have been completed since the last call."""
        first_block = self._block_extremes.shape[1]
        stop_block = self._audio.end // BLOCK_SAMPLES
        if stop_block <= first_block:
            return
        batches = []
        for block in range(first_block, stop_block, _BLOCKS_PER_READ):
            edges = np.arange(block, min(block + _BLOCKS_PER_READ, stop_block) + 1) * BLOCK_SAMPLES
            batches.append(self._read_extremes(edges))
        self.peak = max(self.peak, *(float(np.abs(batch).max()) for batch in batches))
        self._block_extremes = np.concatenate((self._block_extremes, *batches), axis=1)

    def compute_columns(self, edges: Indices) -> Floats:
        """Return the minimum and the maximum between consecutive `edges`, shape (2, columns).

        `edges` are evenly spaced sample indices. They are rounded down to blocks if they are at
        least a block apart. Samples that are not in the audio count as zero.
        """
        if np.diff(edges).min() < BLOCK_SAMPLES:
            return self._read_extremes(edges)
        self.update()
        block_edges = edges // BLOCK_SAMPLES
        minima, maxima = self._block_extremes
        return _reduce_columns(minima, maxima, block_edges)

    def _read_extremes(self, edges: Indices) -> Floats:
        start, samples = self._audio.read(int(edges[0]), int(edges[-1]))
        return _reduce_columns(samples, samples, edges - start)


def _reduce_columns(minima: Floats, maxima: Floats, edges: Indices) -> Floats:
    """Reduce both arrays between consecutive `edges`. A column that is outside them is zero."""
    edges = np.clip(edges, 0, len(minima))
    has_values = np.diff(edges) > 0
    starts = edges[:-1][has_values]
    extremes = np.zeros((2, len(has_values)), np.float32)
    extremes[0, has_values] = np.minimum.reduceat(minima[: edges[-1]], starts)
    extremes[1, has_values] = np.maximum.reduceat(maxima[: edges[-1]], starts)
    return extremes
