"""Linear predictive coding (LPC), its cepstrum and its spectral envelope.

The recursions run in double precision, because they are ill-conditioned for speech. Their arrays
have shape (order, frames), so that each step is one vectorized operation on all frames.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vqlive.features.framing import get_hamming_window
from vqlive.units import Doubles, Floats

# Regularization keeps silence and pure tones finite. Unlike dither, it is deterministic.
_RELATIVE_RIDGE = 1e-12
_ENERGY_FLOOR = 1e-30


class LpcModel(NamedTuple):
    """The all-pole model of each frame."""

    coefficients: Doubles  # the predictor coefficients a_1 to a_p, shape (order, frames)
    residual_energy: Doubles  # shape (frames,)
    autocorrelation: Doubles  # at the lags 0 to p, shape (order + 1, frames)
    window: Floats  # shape (samples,)
    windowed_frames: Doubles  # shape (frames, samples)


class LpcStages(NamedTuple):
    """LPC cepstra, with the intermediate results of their computation."""

    model: LpcModel
    lifter: Doubles  # shape (coefficients,)
    cepstra: Floats  # after the lifter, shape (frames, coefficients)


def compute_lpc(frames: Floats, *, order: int) -> LpcModel:
    """Fit Hamming-windowed `frames`, shape (frames, samples), by the Levinson-Durbin recursion."""
    frame_count, frame_samples = frames.shape
    padded = np.zeros((frame_count, frame_samples + order))
    window = get_hamming_window(frame_samples)
    padded[:, :frame_samples] = frames * window
    shifted = sliding_window_view(padded, frame_samples, axis=1)
    autocorrelation = np.vecdot(shifted, padded[:, None, :frame_samples]).T.copy()
    residual_energy = autocorrelation[0] * (1 + _RELATIVE_RIDGE) + _ENERGY_FLOOR
    coefficients = np.zeros((order, frame_count))
    for step in range(order):
        prediction = (coefficients[:step] * autocorrelation[step:0:-1]).sum(axis=0)
        reflection = (autocorrelation[step + 1] - prediction) / residual_energy
        coefficients[:step] -= reflection * coefficients[:step][::-1]
        coefficients[step] = reflection
        residual_energy *= 1 - reflection**2
    return LpcModel(
        coefficients, residual_energy, autocorrelation, window, padded[:, :frame_samples]
    )


def compute_lpcc_stages(frames: Floats, *, order: int, coefficient_count: int) -> LpcStages:
    """Compute the liftered LPC cepstra from c1. `frames` has shape (frames, samples)."""
    model = compute_lpc(frames, order=order)
    predictors = np.zeros((max(order, coefficient_count), len(frames)))
    predictors[:order] = model.coefficients
    quefrencies = np.arange(1, coefficient_count + 1)[:, None]
    # The recursion computes n * c_n, which needs no division in the loop.
    scaled_cepstra = quefrencies * predictors[:coefficient_count]
    for index in range(1, coefficient_count):
        scaled_cepstra[index] += (scaled_cepstra[:index] * predictors[:index][::-1]).sum(axis=0)
    lifter = 1 + coefficient_count / 2 * np.sin(np.pi * quefrencies / coefficient_count)
    cepstra = np.ascontiguousarray((scaled_cepstra * (lifter / quefrencies)).T, np.float32)
    return LpcStages(model, lifter[:, 0], cepstra)


def compute_lpc_envelope(model: LpcModel, frame_index: int) -> Doubles:
    """Return the magnitude response of one frame's all-pole model at the frame's FFT bins.

    Its scale is that of `compute_magnitudes`.
    """
    frame_samples = len(model.window)
    inverse_response = np.fft.rfft(np.r_[1, -model.coefficients[:, frame_index]], frame_samples)
    gain = np.sqrt(model.residual_energy[frame_index]) / frame_samples
    envelope: Doubles = gain / np.abs(inverse_response)
    return envelope
