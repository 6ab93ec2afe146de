"""Replaces the built-in network's speech and overlap detection by the segmentation model's."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vqlive.models.network import STEP_S
from vqlive.models.segmentation import WINDOW_SAMPLES, SegmentationModel
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.units import UPDATE_SAMPLES, to_samples

_WINDOW_CHUNKS = WINDOW_SAMPLES // UPDATE_SAMPLES
# The model is less accurate near the edges of a window, so windows overlap by twice this.
_CONTEXT_CHUNKS = 10


class ActivityRefiner:
    """Replaces `speech_s` and `overlap_probabilities` in the consecutive chunks of one recording.

    The output lags the input by up to one window. `flush` yields the remainder.
    """

    def __init__(self, model: SegmentationModel) -> None:
        self._model = model
        self._buffer: list[ChunkFeatures] = []
        self._context_chunk_count = 0  # at the start of the buffer, already yielded

    def push(self, chunks: ChunkFeatures) -> Iterator[ChunkFeatures]:
        self._buffer.append(chunks)
        if sum(map(len, self._buffer)) < _WINDOW_CHUNKS:
            return
        buffered = ChunkFeatures.concatenate(self._buffer)
        while len(buffered) >= _WINDOW_CHUNKS:
            window = self._refine_window(buffered[:_WINDOW_CHUNKS])
            yield window[self._context_chunk_count : -_CONTEXT_CHUNKS]
            buffered = buffered[_WINDOW_CHUNKS - 2 * _CONTEXT_CHUNKS :]
            self._context_chunk_count = _CONTEXT_CHUNKS
        self._buffer = [buffered]

    def flush(self) -> Iterator[ChunkFeatures]:
        if self._buffer:
            window = self._refine_window(ChunkFeatures.concatenate(self._buffer))
            yield window[self._context_chunk_count :]

    def _refine_window(self, window: ChunkFeatures) -> ChunkFeatures:
        posteriors = self._model.count_speakers(window.get_samples(), to_samples(STEP_S))
        posteriors = posteriors.reshape(len(window), -1, 3)
        silence_posteriors, _, overlap_posteriors = np.moveaxis(posteriors, -1, 0)
        speech_step_counts = (silence_posteriors < 0.5).sum(axis=1)
        # The front end's delay puts silent chunks before the start of the recording.
        speech_step_counts[window.indices < 0] = 0
        return replace(
            window,
            speech_s=(speech_step_counts * STEP_S).astype(np.float32),
            overlap_probabilities=overlap_posteriors.mean(axis=1),
        )
