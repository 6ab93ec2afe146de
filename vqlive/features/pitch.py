"""Fundamental frequency by YIN.

A. de Cheveigné and H. Kawahara, "YIN, a fundamental frequency estimator for speech and music",
Journal of the Acoustical Society of America 111(4), 2002. This omits its last step, a search of
the neighboring frames.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vqlive.units import RATE_HZ, Doubles, Floats

MIN_PITCH_HZ = 60
MAX_PITCH_HZ = 500
PITCH_FRAME_SAMPLES = 640

_MIN_LAG = RATE_HZ // MAX_PITCH_HZ
_LAG_COUNT = math.ceil(RATE_HZ / MIN_PITCH_HZ) + 2  # the longest period needs a right neighbor
_LOW_PASS_SAMPLES = 8
_WINDOW_SAMPLES = PITCH_FRAME_SAMPLES - (_LOW_PASS_SAMPLES - 1) - _LAG_COUNT
_MAX_APERIODICITY = 0.2
_MIN_RMS = 1e-4


def estimate_pitch(frames: Floats) -> Doubles:
    """Return each frame's fundamental frequency in Hz, or NaN if it is unvoiced or out of range.

    `frames` has shape (frames, `PITCH_FRAME_SAMPLES`).
    """
    # A moving average attenuates the high harmonics, which are the least periodic.
    windows = sliding_window_view(frames, PITCH_FRAME_SAMPLES - _LOW_PASS_SAMPLES + 1, axis=1)
    frames = windows.mean(axis=1)
    frames -= frames.mean(axis=1, keepdims=True)
    differences = _compute_differences(frames)
    cumulative_means = np.cumsum(differences, axis=1) / np.maximum(np.arange(_LAG_COUNT), 1)
    aperiodicities = differences / np.maximum(cumulative_means, np.finfo(np.float32).tiny)

    # The period is the first local minimum under the threshold. Searching from lag 2 rejects a
    # tone above the range, which would otherwise be reported at a multiple of its period.
    inner = aperiodicities[:, 2:-1]
    is_trough = (inner < _MAX_APERIODICITY) & (inner < aperiodicities[:, 3:])
    lags = is_trough.argmax(axis=1) + 2
    is_audible = frames[:, :_WINDOW_SAMPLES].std(axis=1) > _MIN_RMS
    is_voiced = is_trough.any(axis=1) & (lags >= _MIN_LAG) & is_audible

    left, center, right = np.take_along_axis(differences, lags[:, None] + (-1, 0, 1), axis=1).T
    curvatures = np.maximum(left - 2 * center + right, 1e-12)
    parabola_offsets = np.clip((left - right) / (2 * curvatures), -1, 1)
    return np.where(is_voiced, RATE_HZ / (lags + parabola_offsets), np.nan)


def _compute_differences(frames: Floats) -> Floats:
    """Return the squared distance from each frame's first window to the window at each lag."""
    spectra = np.fft.rfft(frames, PITCH_FRAME_SAMPLES, norm="forward")
    window_spectra = np.fft.rfft(frames[:, :_WINDOW_SAMPLES], PITCH_FRAME_SAMPLES, norm="forward")
    correlations = np.fft.irfft(spectra * window_spectra.conj())[:, :_LAG_COUNT]
    correlations *= PITCH_FRAME_SAMPLES**2  # undoes the scaling of both forward transforms

    cumulative_energies = np.pad(np.cumsum(np.square(frames), axis=1), ((0, 0), (1, 0)))
    energies = cumulative_energies[:, _WINDOW_SAMPLES:-1] - cumulative_energies[:, :_LAG_COUNT]
    differences: Floats = np.maximum(energies[:, :1] + energies - 2 * correlations, 0)
    return differences
