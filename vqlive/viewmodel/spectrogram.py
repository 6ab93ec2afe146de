"""Spectrogram columns as 8-bit levels, for any positions in a session's audio."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vqlive.audio.buffers import RingBuffer, SpooledBuffer
from vqlive.features.framing import get_hamming_window
from vqlive.features.spectra import compute_magnitudes
from vqlive.units import Floats, Indices

FRAME_SAMPLES = 400
_MIN_LEVEL_DB = -105
_LEVEL_RANGE_DB = 70
_MAX_HOP_SAMPLES = 4000  # frames that are further apart are faster to read one by one


def compute_levels(frames: Floats) -> NDArray[np.uint8]:
    """Return levels from 0 to 255, of shape (frequencies, frames), highest frequency first."""
    magnitudes = compute_magnitudes(frames * get_hamming_window(FRAME_SAMPLES))
    levels_db = 20 * np.log10(magnitudes[:, :0:-1] + 1e-9)
    levels = np.clip((levels_db.T - _MIN_LEVEL_DB) * (255 / _LEVEL_RANGE_DB), 0, 255)
    return np.ascontiguousarray(levels, np.uint8)


def compute_columns(audio: RingBuffer | SpooledBuffer, frame_ends: Indices) -> NDArray[np.uint8]:
    """Return the levels of the frames that end at `frame_ends`, which are ascending samples."""
    return compute_levels(read_frames(audio, frame_ends, FRAME_SAMPLES))


def read_frames(
    audio: RingBuffer | SpooledBuffer, frame_ends: Indices, frame_samples: int
) -> Floats:
    """Return the frames that end at `frame_ends`. A frame that is not in `audio` is silent."""
    frames = np.zeros((len(frame_ends), frame_samples), np.float32)
    boundaries = np.flatnonzero(np.diff(frame_ends) > _MAX_HOP_SAMPLES) + 1
    for first, stop in pairwise([0, *boundaries.tolist(), len(frame_ends)]):
        start, samples = audio.read(
            int(frame_ends[first]) - frame_samples, int(frame_ends[stop - 1])
        )
        if stop - first == 1 and len(samples) == frame_samples:
            frames[first] = samples
        elif len(samples) >= frame_samples:
            offsets = frame_ends[first:stop] - frame_samples - start
            is_available = (offsets >= 0) & (offsets <= len(samples) - frame_samples)
            windows = sliding_window_view(samples, frame_samples)
            frames[first:stop][is_available] = windows[offsets[is_available]]
    return frames
