"""The waveform's envelope."""

from itertools import pairwise

import numpy as np
import pytest

from support.audio import create_noise
from vqlive.audio.buffers import RingBuffer, SpooledBuffer
from vqlive.viewmodel.waveform import BLOCK_SAMPLES, WaveformEnvelope


@pytest.mark.parametrize("column_samples", [7, BLOCK_SAMPLES - 1, BLOCK_SAMPLES, 9 * BLOCK_SAMPLES])
def test_envelope_has_extremes_of_each_column_as_audio_grows(column_samples):
    samples = create_noise(12)
    audio = SpooledBuffer()
    envelope = WaveformEnvelope(audio)
    for block in np.array_split(samples, [100, 150_001]):
        audio.write(block)
        envelope.update()

    edges = np.arange(0, len(samples), column_samples)
    columns = [samples[start:stop] for start, stop in pairwise(edges)]
    expected = [[column.min() for column in columns], [column.max() for column in columns]]
    np.testing.assert_array_equal(envelope.compute_columns(edges), expected)
    assert envelope.peak == np.abs(samples).max()


@pytest.mark.parametrize("column_samples", [10, BLOCK_SAMPLES])
def test_envelope_is_zero_outside_buffered_audio(column_samples):
    audio = RingBuffer(2 * column_samples)
    envelope = WaveformEnvelope(audio)
    edges = np.arange(-1, 5) * column_samples
    assert not envelope.compute_columns(edges).any()
    audio.write(np.ones(3 * column_samples, np.float32))
    np.testing.assert_array_equal(envelope.compute_columns(edges), [[0, 0, 1, 1, 0]] * 2)
