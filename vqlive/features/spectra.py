"""Magnitude spectra, mel filter banks, and the cepstra that are computed from them."""

from functools import cache
from typing import NamedTuple

import numpy as np

from vqlive.features.framing import get_hamming_window
from vqlive.units import RATE_HZ, Doubles, Floats

_MAGNITUDE_FLOOR = np.float32(1e-10)  # keeps the logarithm finite


class MelStages(NamedTuple):
    """Mel cepstra, with the intermediate results of their computation."""

    window: Floats  # (samples,)
    windowed_frames: Floats  # (frames, samples)
    spectra: Floats  # (frames, bins): magnitudes, or powers if `is_power`
    is_power: bool
    filters: Floats  # (bins, filters)
    energies: Floats  # (frames, filters)
    log_energies: Floats  # (frames, filters)
    basis: Floats  # (filters, coefficients)
    cepstra: Floats  # (frames, coefficients)


def _convert_hz_to_mel(frequencies_hz: Doubles) -> Doubles:
    return np.asarray(2595 * np.log10(1 + frequencies_hz / 700))


def compute_bin_frequencies_hz(fft_samples: int) -> Doubles:
    """Return the center frequency of each bin of a real FFT, shape (fft_samples // 2 + 1,)."""
    return np.arange(fft_samples // 2 + 1) * (RATE_HZ / fft_samples)


@cache
def create_mel_filters(
    fft_samples: int, filter_count: int, low_hz: float = 0.0, high_hz: float = RATE_HZ / 2
) -> Floats:
    """Return filters that are triangular on the mel axis with peak 1, shape (bins, filters)."""
    low_mel, high_mel = _convert_hz_to_mel(np.array([low_hz, high_hz]))
    bin_mels = _convert_hz_to_mel(compute_bin_frequencies_hz(fft_samples))
    # On this scale the filters peak at 1, 2, ..., filter_count.
    bin_positions = (bin_mels - low_mel) / (high_mel - low_mel) * (filter_count + 1)
    peak_distances = np.abs(bin_positions[:, None] - np.arange(1, filter_count + 1))
    return np.asarray(np.maximum(0, 1 - peak_distances), np.float32)


@cache
def create_dct_basis(band_count: int, coefficient_count: int) -> Floats:
    """Return the orthonormal DCT-II basis without c0, shape (band_count, coefficient_count)."""
    quefrencies = np.arange(1, coefficient_count + 1)
    angles = np.pi / band_count * np.outer(np.arange(band_count) + 0.5, quefrencies)
    return np.asarray(np.sqrt(2 / band_count) * np.cos(angles), np.float32)


def compute_magnitudes(windowed_frames: Floats, fft_samples: int | None = None) -> Floats:
    """Return the magnitude spectra divided by the FFT length, shape (..., bins)."""
    # With the default norm NumPy transforms float32 in double precision, which is slower.
    magnitudes: Floats = np.abs(np.fft.rfft(windowed_frames, fft_samples, norm="forward"))
    return magnitudes


def compute_mfcc_stages(frames: Floats, *, filter_count: int, coefficient_count: int) -> MelStages:
    """Compute mel cepstra from c1, as VOICEBOX's `melcepst` defines them.

    `frames` has shape (frames, samples).
    """
    frame_samples = frames.shape[1]
    window = get_hamming_window(frame_samples)
    windowed_frames = frames * window
    magnitudes = compute_magnitudes(windowed_frames)
    filters = create_mel_filters(frame_samples, filter_count)
    energies = magnitudes @ filters
    # In `melcepst` the filters peak at 2 and the FFT is unscaled. A common factor changes only
    # c0, which is dropped, so only the floor needs scaling.
    log_energies = np.log(np.maximum(energies, _MAGNITUDE_FLOOR / (2 * frame_samples)))
    basis = create_dct_basis(filter_count, coefficient_count)
    return MelStages(
        window=window,
        windowed_frames=windowed_frames,
        spectra=magnitudes,
        is_power=False,
        filters=filters,
        energies=energies,
        log_energies=log_energies,
        basis=basis,
        cepstra=log_energies @ basis,
    )


def compute_real_cepstrum(frames: Floats) -> Floats:
    """Return the inverse DFT of the log magnitude spectrum of Hamming-windowed `frames`.

    `frames` and the result have shape (..., samples).
    """
    frame_samples = frames.shape[-1]
    magnitudes = compute_magnitudes(frames * get_hamming_window(frame_samples)) * frame_samples
    return np.fft.irfft(np.log(np.maximum(magnitudes, _MAGNITUDE_FLOOR))).astype(np.float32)
