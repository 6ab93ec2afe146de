"""Converts a batch of waveforms to band powers, simulating random recording devices."""

import numpy as np
import torch
from scipy import fft
from torch import Tensor
from torch.nn import functional

from training.channels import draw_frequency_responses
from training.recipe import Recipe
from vqlive.features import bands
from vqlive.features.spectra import compute_bin_frequencies_hz, create_mel_filters

_FILTERS = create_mel_filters(bands.FRAME_SAMPLES, bands.BAND_COUNT, bands.LOW_HZ, bands.HIGH_HZ)
_MICROPHONE_COUNT = 20_000
_PITCH_SHIFT_COUNT = 12
_CLIPPING_PROBABILITY = 0.07
_DENOISER_PROBABILITY = 0.12
_CODEC_PROBABILITY = 0.2
_ENVELOPE_QUEFRENCY = 30  # in samples: shorter than any speaker's pitch period


def draw_uniform(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape)


def draw_flags(probability: float | Tensor, *shape: int) -> Tensor:
    return torch.rand(shape) < probability


def _create_microphone_gains(rng: np.random.Generator, count: int) -> np.ndarray:
    """Return power gains of shape (count, bins): a coloration, and sometimes a narrow pass band."""
    frequencies_hz = np.maximum(compute_bin_frequencies_hz(bands.FRAME_SAMPLES), 1)

    def draw_roll_off(
        low_hz: float, high_hz: float, probability: float, orders: list[int]
    ) -> np.ndarray:
        """Return the log attenuation of a Butterworth filter. A negative order is a high-pass."""
        is_applied = rng.random((count, 1)) < probability
        corner_hz = rng.uniform(low_hz, high_hz, (count, 1))
        exponents = 2 * rng.choice(orders, (count, 1)) * np.log(frequencies_hz / corner_hz)
        return np.where(is_applied, np.logaddexp(0, exponents), 0)

    attenuation = draw_roll_off(40, 350, 0.4, [-1, -2, -2, -4])
    attenuation += draw_roll_off(3300, 8000, 0.2, [1, 2, 4])
    # Resamplers and codecs have a steep cutoff.
    attenuation += draw_roll_off(3400, 4000, 0.18, [20, 100, 100])
    attenuation += draw_roll_off(4500, 7600, 0.15, [30, 200])
    interpolation = _FILTERS / np.maximum(_FILTERS.sum(axis=1, keepdims=True), 1e-6)
    return np.exp(draw_frequency_responses(rng, count) @ interpolation.T - attenuation)


def _create_pitch_shifter(log_shift: float) -> np.ndarray:
    """Return the matrix that moves a log spectrum's harmonics and preserves its envelope."""
    quefrency = np.arange(bands.FRAME_SAMPLES // 2 + 1)
    cepstra = fft.idct(np.eye(len(quefrency)), 1)
    cepstra[:, 1:-1] *= 2
    scaled = np.where(quefrency < _ENVELOPE_QUEFRENCY, quefrency, quefrency / np.exp(log_shift))
    return cepstra @ np.cos(np.pi / quefrency[-1] * np.outer(scaled, quefrency))


class DeviceSimulator:
    """Applies clipping, pitch shifts, microphones, denoising, codec noise and band masks.

    Its tensors are created on PyTorch's default device.
    """

    def __init__(self, recipe: Recipe, rng: np.random.Generator) -> None:
        self._recipe = recipe
        self._window = torch.tensor(bands.WINDOW)
        self._filters = torch.tensor(_FILTERS)
        self._microphone_gains = torch.tensor(
            _create_microphone_gains(rng, _MICROPHONE_COUNT)
        ).float()
        log_shifts = np.linspace(-1, 1, _PITCH_SHIFT_COUNT) * recipe.max_log_pitch_shift
        self._pitch_shifters = torch.tensor(
            np.array([*map(_create_pitch_shifter, log_shifts)])
        ).float()

    def compute_band_powers(self, samples: Tensor) -> Tensor:
        """Map (scenes, rows, samples) to (scenes, rows, frames, bands), with a device per scene."""
        scene_count = len(samples)
        spectra = self._shift_pitch(self._compute_power_spectra(self._clip(samples)))
        gains = self._microphone_gains[torch.randint(_MICROPHONE_COUNT, (scene_count, 1, 1))]
        band_powers = self._denoise((spectra * gains) @ self._filters)
        return self._mask_bands(self._add_codec_noise(band_powers))

    def _clip(self, samples: Tensor) -> Tensor:
        shape = (len(samples), 1, 1)
        overdrive_db = draw_uniform(6, 36, *shape)
        overdrive_db = overdrive_db.where(draw_flags(_CLIPPING_PROBABILITY, *shape), 0)
        limits = samples.abs().amax(dim=(1, 2), keepdim=True) * 10 ** (-overdrive_db / 20)
        return samples.clamp(-limits, limits)

    def _compute_power_spectra(self, samples: Tensor) -> Tensor:
        """Pad as the front end does, so that frame n ends at sample (n + 1) * HOP_SAMPLES."""
        padded = functional.pad(samples, (bands.FRAME_SAMPLES - bands.HOP_SAMPLES, 0))
        frames = padded.unfold(2, bands.FRAME_SAMPLES, bands.HOP_SAMPLES)
        windowed = (frames - frames.mean(dim=3, keepdim=True)) * self._window
        spectra = torch.fft.rfft(windowed, norm="forward")
        return spectra.real.square() + spectra.imag.square()

    def _shift_pitch(self, spectra: Tensor) -> Tensor:
        """Shift pitch but not the envelope, since a speaker's pitch varies between utterances."""
        shape = spectra.shape[:2]
        log_spectra = (spectra + 1e-24).log()
        mean = log_spectra.mean(dim=3, keepdim=True)
        shifters = self._pitch_shifters[torch.randint(_PITCH_SHIFT_COUNT, shape)]
        shifted = ((log_spectra - mean) @ shifters + mean).exp()
        is_shifted = draw_flags(self._recipe.pitch_shift_probability, *shape, 1, 1)
        return torch.where(is_shifted, shifted, spectra)

    def _denoise(self, band_powers: Tensor) -> Tensor:
        """Apply spectral subtraction, as conferencing software and audio editors do."""
        shape = (len(band_powers), 1, 1, 1)
        subsampled = band_powers[:, :, ::8]
        noise = 4 * subsampled.kthvalue(subsampled.shape[2] // 5, dim=2, keepdim=True).values
        noise = noise.where(draw_flags(_DENOISER_PROBABILITY, *shape), 0)
        min_gains = 10 ** draw_uniform(-1.3, -0.3, *shape)
        gains = (1 - noise / (band_powers + 1e-24)).clamp(min=min_gains)
        return band_powers * gains.square()

    def _add_codec_noise(self, band_powers: Tensor) -> Tensor:
        """Multiply by log-normal noise, which imitates a codec's quantization error."""
        shape = (len(band_powers), 1, 1, 1)
        has_codec = draw_flags(_CODEC_PROBABILITY, *shape)
        standard_deviations = draw_uniform(0, 0.6, *shape).where(has_codec, 0)
        return band_powers * (standard_deviations * torch.randn_like(band_powers)).exp()

    def _mask_bands(self, band_powers: Tensor) -> Tensor:
        """Replace a few adjacent bands by their mean over time, as SpecAugment does."""
        shape = (*band_powers.shape[:2], 1, 1)
        center_bands = draw_uniform(0, bands.BAND_COUNT, *shape)
        half_widths = draw_uniform(0, 5, *shape)
        has_mask = draw_flags(self._recipe.band_mask_probability, *shape)
        distances = (torch.arange(bands.BAND_COUNT) - center_bands).abs()
        is_masked = has_mask & (distances < half_widths)
        geometric_mean = (band_powers + 1e-24).log().mean(dim=2, keepdim=True).exp()
        return torch.where(is_masked, geometric_mean, band_powers)
