"""Streaming conversion to 16 kHz mono. The output does not depend on the input's block size."""

from numbers import Real

import numpy as np
import soxr

from vqlive.errors import AudioError, SettingsError, validate_type
from vqlive.units import RATE_HZ, Floats

_MIN_RATE_HZ = 1000
_MAX_RATE_HZ = 768_000
_MAX_SAMPLE_MAGNITUDE = 2.0**31  # float files are sometimes saved at integer scale
_DOWNMIX_FRAME_SAMPLES = 256
_MIN_ACTIVE_POWER_RATIO = 1e-6  # relative to the loudest channel
_MIN_REFERENCE_POWER_RATIO = 0.25  # relative to the loudest channel
_INVERSION_CORRELATION_THRESHOLD = -0.5


def validate_sample_rate(rate_hz: float) -> None:
    """Raise `SettingsError` unless `rate_hz` is a number in the supported range."""
    validate_type("the sample rate", rate_hz, Real, "a number")
    if not _MIN_RATE_HZ <= rate_hz <= _MAX_RATE_HZ:
        raise SettingsError(
            f"the sample rate must be between {_MIN_RATE_HZ} and {_MAX_RATE_HZ} Hz, not {rate_hz:g}"
        )


def validate_samples(samples: Floats, source_name: str) -> None:
    """Raise `AudioError` for NaN, infinite or huge samples, which corrupt all later scores."""
    # The comparison is negated so that NaN fails it.
    if samples.size and not float(np.abs(samples).max()) <= _MAX_SAMPLE_MAGNITUDE:
        raise AudioError(
            f"{source_name}: contains samples that are NaN or exceed the maximum magnitude of 2^31"
        )


class Downmixer:
    """Averages the channels that are not silent, after correcting any inverted polarity.

    The weights are updated once per frame, from the channel covariance of the stream so far.
    """

    def __init__(self, channel_count: int) -> None:
        self._pending_samples = np.zeros((0, channel_count), np.float32)
        self._covariance = np.zeros((channel_count, channel_count))

    def push(self, block: Floats, *, last: bool = False) -> Floats:
        """Mix a block of shape (samples, channels). `last` flushes the incomplete frame."""
        audio = np.concatenate((self._pending_samples, block))
        sample_count, channel_count = audio.shape
        if not last:
            sample_count -= sample_count % _DOWNMIX_FRAME_SAMPLES
        self._pending_samples = audio[sample_count:]
        if not sample_count:
            return audio[:0, 0]
        frame_count = (sample_count + _DOWNMIX_FRAME_SAMPLES - 1) // _DOWNMIX_FRAME_SAMPLES
        frames = np.zeros((frame_count, _DOWNMIX_FRAME_SAMPLES, channel_count), np.float32)
        frames.reshape(-1, channel_count)[:sample_count] = audio[:sample_count]
        mono: Floats = (frames @ self._update_weights(frames)[:, :, None]).ravel()[:sample_count]
        return mono

    def _update_weights(self, frames: Floats) -> Floats:
        """Add `frames` to the covariance, and return the weights, shape (frames, channels)."""
        # Use first differences, so that a DC offset does not appear as correlation.
        differences = np.diff(frames, axis=1)
        covariances = self._covariance + np.cumsum(
            differences.mT @ differences, axis=0, dtype=np.float64
        )
        self._covariance = covariances[-1]
        powers = np.diagonal(covariances, axis1=1, axis2=2)
        max_powers = powers.max(axis=1, keepdims=True)
        # The polarity reference is the first strong channel. The loudest one would alternate
        # between channels of equal power, and flip the sign of the output.
        reference_channels = np.argmax(powers >= max_powers * _MIN_REFERENCE_POWER_RATIO, axis=1)
        frame_indices = np.arange(len(frames))
        norms = np.sqrt(powers * powers[frame_indices, reference_channels, None])
        reference_covariances = covariances[frame_indices, reference_channels]
        signs = np.where(reference_covariances < _INVERSION_CORRELATION_THRESHOLD * norms, -1, 1)
        is_active = powers >= max_powers * _MIN_ACTIVE_POWER_RATIO
        active_counts = np.sum(is_active, axis=1, keepdims=True)
        weights: Floats = (signs / np.maximum(active_counts, 1)).astype(np.float32)
        return weights


class MonoResampler:
    """Downmixes one stream to mono, and resamples it from `rate_hz` to 16 kHz."""

    def __init__(self, rate_hz: float, channel_count: int) -> None:
        self._downmixer = Downmixer(channel_count) if channel_count > 1 else None
        self._resampler = soxr.ResampleStream(rate_hz, RATE_HZ, 1) if rate_hz != RATE_HZ else None

    def push(self, block: Floats, *, last: bool = False) -> Floats:
        """Convert a block of shape (samples, channels). `last` flushes the buffered samples."""
        mono = self._downmixer.push(block, last=last) if self._downmixer else block[:, 0]
        if self._resampler:
            mono = self._resampler.resample_chunk(np.ascontiguousarray(mono), last=last)
        return mono
