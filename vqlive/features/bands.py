"""Gain-normalized log-mel bands, the input features of the `robust` preset."""

import numpy as np

from vqlive.features.framing import Framer, MovingSum
from vqlive.features.spectra import MelStages, compute_magnitudes, create_mel_filters
from vqlive.units import Floats

FRAME_SAMPLES = 512
HOP_SAMPLES = 200
BAND_COUNT = 64
LOW_HZ = 40.0
HIGH_HZ = 7600.0
LEVEL_FRAMES = 32  # length of the moving average of the level: 0.4 s
# Band power this far below the recent level characterizes the recording, not the speaker.
RELATIVE_FLOOR = 1e-5
SILENT_POWER = 1e-20
# A Hamming window's sidelobes would leak the low frequencies of speech into the weak high bands.
WINDOW = np.hanning(FRAME_SAMPLES).astype(np.float32)


def _apply_window(frames: Floats) -> Floats:
    windowed_frames: Floats = frames - frames.sum(axis=1, keepdims=True) / FRAME_SAMPLES
    windowed_frames *= WINDOW
    return windowed_frames


def _compute_bin_powers(windowed_frames: Floats) -> Floats:
    magnitudes = compute_magnitudes(windowed_frames)
    return np.square(magnitudes, out=magnitudes)


def _get_filters() -> Floats:
    return create_mel_filters(FRAME_SAMPLES, BAND_COUNT, LOW_HZ, HIGH_HZ)


def compute_band_powers(frames: Floats) -> Floats:
    """Return the power in each mel band, shape (frames, BAND_COUNT), with DC offset removed."""
    return _compute_bin_powers(_apply_window(frames)) @ _get_filters()


class LevelNormalizer:
    """Divides band powers by the mean power of the last `LEVEL_FRAMES`, so that gain cancels."""

    def __init__(self) -> None:
        self._moving_sum = MovingSum(LEVEL_FRAMES)
        self._frame_count = 0

    def push(self, band_powers: Floats) -> Floats:
        """Return the log of the normalized `band_powers`, shape (frames, BAND_COUNT)."""
        if not len(band_powers):
            return band_powers
        frame_counts = self._frame_count + np.arange(1, len(band_powers) + 1)
        self._frame_count += len(band_powers)
        power_sums = self._moving_sum.push(band_powers.sum(axis=1) / BAND_COUNT)
        levels = power_sums / np.minimum(frame_counts, LEVEL_FRAMES)
        normalized: Floats = band_powers / (levels + SILENT_POWER).astype(np.float32)[:, None]
        normalized += np.float32(RELATIVE_FLOOR)
        np.log(normalized, out=normalized)
        return normalized


class BandExtractor:
    """Extracts normalized log-mel bands from a stream, and projects them on a cepstral basis."""

    frame_samples = FRAME_SAMPLES
    hop_samples = HOP_SAMPLES

    def __init__(self, basis: Floats) -> None:
        """`basis` has shape (BAND_COUNT, coefficients)."""
        self._basis = basis
        self._framer = Framer(FRAME_SAMPLES, HOP_SAMPLES)
        self._normalizer = LevelNormalizer()

    def push(self, samples: Floats, *, last: bool = False) -> Floats:
        """Return shape (frames, coefficients). `last` has no effect, since no frame is delayed."""
        return self.compute_stages(self._framer.push(samples)).cepstra

    def compute_stages(self, frames: Floats) -> MelStages:
        """Process the stream's next `frames`, of shape (frames, FRAME_SAMPLES)."""
        windowed_frames = _apply_window(frames)
        bin_powers = _compute_bin_powers(windowed_frames)
        filters = _get_filters()
        band_powers = bin_powers @ filters
        log_bands = self._normalizer.push(band_powers)
        return MelStages(
            window=WINDOW,
            windowed_frames=windowed_frames,
            spectra=bin_powers,
            is_power=True,
            filters=filters,
            energies=band_powers,
            log_energies=log_bands,
            basis=self._basis,
            cepstra=log_bands @ self._basis,
        )
