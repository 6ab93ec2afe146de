"""Random recording channels for one waveform: reverberation, noise, microphone and codec."""

import numpy as np
from numpy.random import Generator

from training.noises import draw_impulse_response
from vqlive.audio import augmentation
from vqlive.features import bands
from vqlive.units import RATE_HZ, Floats

_REVERBERATION_PROBABILITY = 0.55
_NOISE_PROBABILITY = 0.6
_DENOISER_PROBABILITY = 0.12  # given that noise was added
_DEVICE_PROBABILITIES = {
    "wideband": 0.36,
    "low_pass": 0.15,
    "band_pass": 0.33,
    "narrowband": 0.12,
    "opus": 0.04,
}
# A frequency response is a cosine series over the mel axis, whose amplitudes decay with order.
_COSINE_COUNT = 24
_COSINE_STANDARD_DEVIATION = 0.7


def draw_frequency_responses(rng: Generator, response_count: int) -> np.ndarray:
    """Return log power gains of shape (response_count, BAND_COUNT): a tilt plus resonances."""
    orders = np.arange(1, _COSINE_COUNT + 1)
    basis = np.cos(np.pi * np.outer(orders, np.linspace(0, 1, bands.BAND_COUNT)))
    amplitudes = rng.normal(0, _COSINE_STANDARD_DEVIATION, (response_count, _COSINE_COUNT))
    amplitudes /= orders**0.9
    amplitudes *= rng.uniform(0, 1.5, (response_count, 1))
    return amplitudes @ basis


def apply_random_channel(rng: Generator, samples: Floats, noises: list[Floats]) -> Floats:
    """Return `samples` as if recorded in a random room, with one of `noises`, on a random device.

    The same state of `rng` gives the same channel.
    """
    if rng.random() < _REVERBERATION_PROBABILITY:
        samples = augmentation.convolve(samples, draw_impulse_response(rng))
    if rng.random() < _NOISE_PROBABILITY:
        noise = noises[rng.integers(len(noises))]
        samples = augmentation.add_noise(samples, noise, snr_db=rng.uniform(8, 30))
        if rng.random() < _DENOISER_PROBABILITY:
            samples = augmentation.denoise(samples)
    return _apply_random_device(rng, samples)


def _apply_random_device(rng: Generator, samples: Floats) -> Floats:
    device = rng.choice(list(_DEVICE_PROBABILITIES), p=list(_DEVICE_PROBABILITIES.values()))
    cutoff_hz = rng.uniform(3400, 7600) if device == "low_pass" else RATE_HZ
    samples = _apply_random_microphone(rng, samples, cutoff_hz)
    if device == "band_pass":
        band_hz = (rng.uniform(50, 350), rng.uniform(3500, 7800))
        return augmentation.apply_band_pass(samples, band_hz, order=int(rng.integers(1, 3)))
    if device == "narrowband":
        return augmentation.limit_to_narrowband(samples)
    if device == "opus":
        return augmentation.apply_opus_codec(samples, bit_rate=int(rng.integers(8000, 16000)))
    return samples


def _apply_random_microphone(rng: Generator, samples: Floats, cutoff_hz: float) -> Floats:
    """Filter by a random frequency response, and remove all frequencies from `cutoff_hz` up."""
    fft_size = 1 << len(samples).bit_length()
    frequencies_hz = np.fft.rfftfreq(fft_size, 1 / RATE_HZ)
    bin_mels = np.log1p(frequencies_hz / 700)
    band_mels = np.linspace(0, bin_mels[-1], bands.BAND_COUNT)
    (log_power_gains,) = draw_frequency_responses(rng, 1)
    gains = np.exp(np.interp(bin_mels, band_mels, log_power_gains) / 2)
    spectrum = np.fft.rfft(samples, fft_size) * gains
    spectrum[frequencies_hz >= cutoff_hz] = 0
    return np.fft.irfft(spectrum)[: len(samples)].astype(np.float32)
