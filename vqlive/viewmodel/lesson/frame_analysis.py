"""The intermediate results of feature extraction on an excerpt, with one frame selected."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqlive.features.bands import LEVEL_FRAMES
from vqlive.features.framing import Framer
from vqlive.features.lpc import LpcStages
from vqlive.features.pitch import PITCH_FRAME_SAMPLES, estimate_pitch
from vqlive.features.spectra import MelStages, compute_real_cepstrum
from vqlive.scoring.pipeline import Pipeline
from vqlive.units import RATE_HZ, Floats, Indices
from vqlive.viewmodel import spectrogram
from vqlive.viewmodel.lesson.excerpt import DISPLAYED_SAMPLES, Excerpt

# Twice the paper's frame length, so that a low voice's pitch period fits in the cepstrum.
CEPSTRUM_SAMPLES = 512
_PITCH_LAG_TOLERANCE = 0.04  # relative, between the pitch period and its cepstral peak
_SPECTROGRAM_HOP_SAMPLES = 80

_CANDIDATE_STRIDE = 2  # in frames
# The default frame reaches these fractions of the highest power and the highest cepstral peak.
_MIN_RELATIVE_POWER = 0.1
_MIN_RELATIVE_PEAK = 0.8


class FrameGrid(NamedTuple):
    """The positions of the frames that lie within the displayed audio."""

    starts: Indices
    frame_samples: int
    hop_samples: int

    @property
    def centers(self) -> Indices:
        return self.starts + self.frame_samples // 2


@dataclass(frozen=True, eq=False)
class FrameAnalysis:
    """Each result is computed on first access, so that a hidden step costs nothing.

    Attributes:
        front_end_position: Where the session's front end started, in session samples.
        selected_position: Selects the frame whose center is nearest. None selects a voiced frame.
    """

    excerpt: Excerpt
    pipeline: Pipeline
    front_end_position: int
    selected_position: int | None = None

    @cached_property
    def grid(self) -> FrameGrid:
        extractor = self.pipeline.create_extractor()
        frame_samples = extractor.frame_samples
        hop_samples = extractor.hop_samples
        # The paper presets' frames start at a multiple of the hop, and the others' end at one.
        origin = self.front_end_position - (0 if self.pipeline.preset.is_classic else frame_samples)
        end_position = self.excerpt.end_position
        first_start = end_position - DISPLAYED_SAMPLES
        first_start += (origin - first_start) % hop_samples
        starts = np.arange(first_start, end_position - frame_samples + 1, hop_samples)
        return FrameGrid(starts, frame_samples, hop_samples)

    @cached_property
    def stages(self) -> MelStages | LpcStages:
        """The extractor's results. `LEVEL_FRAMES` of context precede the frames of `grid`."""
        starts, frame_samples, hop_samples = self.grid
        context_start = int(starts[0]) - LEVEL_FRAMES * hop_samples
        samples = self.excerpt.read(context_start, self.excerpt.end_position)
        frames = Framer(frame_samples, hop_samples).push(samples)
        return self.pipeline.create_extractor().compute_stages(frames)

    @property
    def displayed_cepstra(self) -> Floats:
        """The cepstra of the frames of `grid`, of shape (frames, coefficients)."""
        return self.stages.cepstra[LEVEL_FRAMES:]

    @cached_property
    def frame_index(self) -> int:
        """The selected frame's index in the arrays of `stages`."""
        position = self.selected_position
        if position is None:
            position = self._find_voiced_position()
        return LEVEL_FRAMES + int(np.abs(self.grid.centers - position).argmin())

    @property
    def frame_start(self) -> int:
        return int(self.grid.starts[self.frame_index - LEVEL_FRAMES])

    @property
    def frame_center(self) -> int:
        return self.frame_start + self.grid.frame_samples // 2

    @property
    def frame(self) -> Floats:
        return self.excerpt.read(self.frame_start, self.frame_start + self.grid.frame_samples)

    @cached_property
    def spectrogram_levels(self) -> NDArray[np.uint8]:
        """Levels from 0 to 255, of shape (frequencies, frames), highest frequency first."""
        margin = (spectrogram.FRAME_SAMPLES - _SPECTROGRAM_HOP_SAMPLES) // 2
        end_position = self.excerpt.end_position
        samples = self.excerpt.read(
            end_position - DISPLAYED_SAMPLES - margin, end_position + margin
        )
        framer = Framer(spectrogram.FRAME_SAMPLES, _SPECTROGRAM_HOP_SAMPLES)
        return spectrogram.compute_levels(framer.push(samples))

    @cached_property
    def real_cepstrum(self) -> Floats:
        """The real cepstrum of `CEPSTRUM_SAMPLES` around the selected frame's center."""
        return compute_real_cepstrum(self._read_around(self.frame_center, CEPSTRUM_SAMPLES))

    @cached_property
    def pitch_lag(self) -> int | None:
        """The index of the pitch's peak in `real_cepstrum`, or None if the frame is unvoiced."""
        frame = self._read_around(self.frame_center, PITCH_FRAME_SAMPLES)
        (pitch_hz,) = estimate_pitch(frame[None])
        return _find_pitch_peak(self.real_cepstrum, pitch_hz)

    def _read_around(self, position: int, sample_count: int) -> Floats:
        return self.excerpt.read(position - sample_count // 2, position + sample_count // 2)

    def _find_voiced_position(self) -> int:
        """Return the center of the last frame that is loud and has a clear pitch.

        If no loud frame is voiced, this is the last loud one.
        """
        centers = self.grid.centers[::_CANDIDATE_STRIDE].tolist()
        frames = np.stack([self._read_around(center, PITCH_FRAME_SAMPLES) for center in centers])
        powers = frames.var(axis=1)
        loud_indices = np.flatnonzero(powers >= _MIN_RELATIVE_POWER * powers.max())
        frames = frames[loud_indices]

        margin = (PITCH_FRAME_SAMPLES - CEPSTRUM_SAMPLES) // 2
        cepstra = compute_real_cepstrum(frames[:, margin:-margin])
        peaks = np.zeros(len(frames))
        for index, pitch_hz in enumerate(estimate_pitch(frames).tolist()):
            lag = _find_pitch_peak(cepstra[index], pitch_hz)
            if lag:
                peaks[index] = max(0, cepstra[index, lag])
        return int(centers[loud_indices[peaks >= _MIN_RELATIVE_PEAK * peaks.max()][-1]])


def _find_pitch_peak(cepstrum: Floats, pitch_hz: float) -> int | None:
    """Return the index of the peak near the period of `pitch_hz`, which is NaN if unvoiced.

    The highest peak of all is sometimes at a multiple of the period, or is noise.
    """
    if math.isnan(pitch_hz):
        return None
    period = RATE_HZ / pitch_hz
    start = math.floor(period * (1 - _PITCH_LAG_TOLERANCE))
    stop = min(math.ceil(period * (1 + _PITCH_LAG_TOLERANCE)), len(cepstrum) // 2)
    return start + int(cepstrum[start:stop].argmax()) if start < stop else None
