"""Measurements on audio: clipping, muting, bandwidth, activity and the power of each channel."""

import warnings
from collections import deque
from typing import NamedTuple

import numpy as np

from vqlive.errors import AudioWarning
from vqlive.features.framing import Framer
from vqlive.features.spectra import compute_bin_frequencies_hz, compute_magnitudes
from vqlive.units import RATE_HZ, UPDATE_S, UPDATE_SAMPLES, Floats, compute_rms, to_samples

MUTED_MESSAGE = (
    "the microphone delivers pure silence. Unmute it, or allow this program to use it "
    "in your system's privacy settings."
)
NARROWBAND_MESSAGE = (
    "this microphone has telephone quality, as Bluetooth headsets do, so recognition is less "
    "reliable. Use a wired or built-in one."
)
CLIPPED_MESSAGE = "the audio is clipped, so recognition is less reliable. Lower the input level."
_MIN_SEGMENT_RELATIVE_RMS = 10 ** (-10 / 20)
_PAUSE_SEGMENT_COUNT = 10
_MAX_PAUSE_RELATIVE_RMS = 2


class ClippingDetector:
    """Detects speech that is clipped at full scale, also after resampling or a lossy codec.

    Those smooth the flat peaks, so the test is on the power of 100 ms frames: undistorted speech
    has a crest factor of about 10 dB, and cannot come within 8 dB of full scale.
    """

    _MAX_UNCLIPPED_POWER = 10 ** (-8 / 10)
    _MAX_OVERSHOOT = 2.5  # a float stream with a higher peak has no full scale
    _WINDOW_FRAMES = 30
    _MIN_CLIPPED_FRAMES = 5  # within one window

    def __init__(self) -> None:
        self._framer = Framer(UPDATE_SAMPLES, UPDATE_SAMPLES)
        self._clipped_frame_indices: deque[int] = deque(maxlen=self._MIN_CLIPPED_FRAMES)
        self._frame_count = 0
        self._last_detection_frame = -self._WINDOW_FRAMES
        self._peak = 0.0
        self.has_clipped = False

    @property
    def is_clipping(self) -> bool:
        """Whether clipping was detected within the last 3 s."""
        return self._frame_count - self._last_detection_frame < self._WINDOW_FRAMES

    def push(self, samples: Floats) -> None:
        frames = self._framer.push(samples)
        indices = self._clipped_frame_indices
        for offset in np.flatnonzero(frames.var(axis=1) > self._MAX_UNCLIPPED_POWER).tolist():
            self._peak = max(self._peak, float(np.abs(frames[offset]).max()))
            indices.append(self._frame_count + offset)
            is_sustained = (
                len(indices) == indices.maxlen and indices[-1] - indices[0] < self._WINDOW_FRAMES
            )
            if is_sustained and self._peak < self._MAX_OVERSHOOT:
                self._last_detection_frame = indices[-1]
                self.has_clipped = True
        self._frame_count += len(frames)


class ClippingWarner:
    """Issues one `AudioWarning` for a stream that clips."""

    def __init__(self, source_name: str) -> None:
        self._source_name = source_name
        self._detector = ClippingDetector()

    def push(self, samples: Floats) -> Floats:
        """Return `samples` unchanged."""
        if not self._detector.has_clipped:
            self._detector.push(samples)
            if self._detector.has_clipped:
                warnings.warn(f"{self._source_name}: {CLIPPED_MESSAGE}", AudioWarning, stacklevel=2)
        return samples


class NarrowbandDetector:
    """Detects telephone-bandwidth audio, which has no energy above 4 kHz.

    A frame is wideband if enough of its power is above 4.4 kHz. The stream is narrowband if few of
    its active (not silent) frames are wideband.
    """

    _FFT_SAMPLES = 512
    _HOP_SAMPLES = 4 * _FFT_SAMPLES  # only a quarter of the audio is analyzed
    _WINDOW = np.blackman(_FFT_SAMPLES).astype(np.float32)  # has lower sidelobes than Hamming
    # Shape (bins, 2): selects the high band, and everything except DC and hum.
    _BAND_MASKS = np.array(
        compute_bin_frequencies_hz(_FFT_SAMPLES)[:, None] > [4400, 100], np.float32
    )
    _MIN_ACTIVE_POWER = 1e-6
    _MIN_HIGH_BAND_POWER_FRACTION = 1e-6
    _MIN_WIDEBAND_FRAME_FRACTION = 0.25
    _ACTIVE_FRAMES_PER_DECISION = 20

    def __init__(self) -> None:
        self._framer = Framer(self._HOP_SAMPLES, self._HOP_SAMPLES)
        self._active_frame_count = 0
        self._wideband_frame_count = 0
        self.is_narrowband = False

    def push(self, samples: Floats) -> None:
        frames = self._framer.push(samples)
        if not len(frames):
            return
        bin_powers = np.square(compute_magnitudes(frames[:, : self._FFT_SAMPLES] * self._WINDOW))
        high_band_powers, total_powers = (bin_powers @ self._BAND_MASKS).T
        is_active = total_powers > self._MIN_ACTIVE_POWER
        is_wideband = high_band_powers > total_powers * self._MIN_HIGH_BAND_POWER_FRACTION
        self._active_frame_count += int(is_active.sum())
        self._wideband_frame_count += int(is_wideband[is_active].sum())
        if self._active_frame_count >= self._ACTIVE_FRAMES_PER_DECISION:
            min_wideband_count = self._active_frame_count * self._MIN_WIDEBAND_FRAME_FRACTION
            self.is_narrowband = self._wideband_frame_count < min_wideband_count
            self._active_frame_count = 0
            self._wideband_frame_count = 0


class SignalMonitor:
    """Detects a muted, clipping or narrowband microphone."""

    _MUTE_TIMEOUT_S = 3

    def __init__(self) -> None:
        self._clipping_detector = ClippingDetector()
        self._narrowband_detector = NarrowbandDetector()
        self._consecutive_zero_count = 0

    @property
    def warning_message(self) -> str:
        """The most severe current fault and how to resolve it, or an empty string."""
        if self._consecutive_zero_count > self._MUTE_TIMEOUT_S * RATE_HZ:
            return MUTED_MESSAGE
        if self._clipping_detector.is_clipping:
            return CLIPPED_MESSAGE
        return NARROWBAND_MESSAGE if self._narrowband_detector.is_narrowband else ""

    def push(self, samples: Floats) -> None:
        if samples.any():
            self._consecutive_zero_count = 0
        else:
            self._consecutive_zero_count += len(samples)
        self._clipping_detector.push(samples)
        self._narrowband_detector.push(samples)


class _PowerBlock(NamedTuple):
    first_chunk_index: int
    powers: Floats  # shape (chunks, channels)


class ChannelMeter:
    """Accumulates the power of each channel of a file, before downmixing, in chunks of `UPDATE_S`.

    The decoder thread calls `push`. Call `get_powers` after the stream has ended.
    """

    def __init__(self, start_s: float = 0.0) -> None:
        """`start_s` is the time in the file at which chunk 0 starts."""
        self.start_s = start_s
        self._blocks: list[_PowerBlock] = []

    def push(self, time_s: float, samples: Floats, rate_hz: float) -> None:
        """Add `samples` of shape (samples, channels), which start at `time_s` in the file."""
        times_s = time_s - self.start_s + np.arange(1, len(samples)) / rate_hz
        chunk_indices = (times_s / UPDATE_S).astype(np.intp)[times_s >= 0]
        if not len(chunk_indices):
            return
        # The first difference removes DC offset and hum.
        energies = np.square(np.diff(samples, axis=0)[-len(chunk_indices) :])
        chunk_starts = np.flatnonzero(np.diff(chunk_indices, prepend=-1))
        powers = np.asarray(np.add.reduceat(energies, chunk_starts) / rate_hz, np.float32)
        self._blocks.append(_PowerBlock(int(chunk_indices[0]), powers))

    def get_powers(self) -> Floats:
        """Return shape (chunks, channels), on an arbitrary scale. It is empty for a mono file."""
        chunk_count = max(
            (block.first_chunk_index + len(block.powers) for block in self._blocks), default=0
        )
        channel_count = max((block.powers.shape[1] for block in self._blocks), default=0)
        total_powers = np.zeros((chunk_count, channel_count), np.float32)
        for start, powers in self._blocks:
            total_powers[start : start + len(powers), : powers.shape[1]] += powers
        return total_powers


def ends_in_pause(samples: Floats) -> bool:
    """Return whether the last tenth of `samples` is within 6 dB of the quietest tenth."""
    levels = [compute_rms(segment) for segment in np.array_split(samples, _PAUSE_SEGMENT_COUNT)]
    return levels[-1] <= _MAX_PAUSE_RELATIVE_RMS * min(levels)


def find_active_segments(samples: Floats, segment_s: float) -> list[slice]:
    """Return consecutive segments, except those more than 10 dB below the RMS of `samples`."""
    segment_length = to_samples(segment_s)
    min_rms = compute_rms(samples) * _MIN_SEGMENT_RELATIVE_RMS
    starts = range(0, len(samples) - segment_length + 1, segment_length)
    segments = (slice(start, start + segment_length) for start in starts)
    return [segment for segment in segments if compute_rms(samples[segment]) >= min_rms]
