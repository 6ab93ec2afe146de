"""Streaming MFCC and LPCC extraction for the `paper-mfcc` and `paper-lpcc` presets."""

from collections.abc import Callable
from functools import partial

import numpy as np

from vqlive.config import Preset
from vqlive.features.framing import Framer
from vqlive.features.lpc import LpcStages, compute_lpcc_stages
from vqlive.features.spectra import MelStages, compute_mfcc_stages
from vqlive.units import Floats


class DeltaAppender:
    """Appends the deltas (c[m+1] - c[m-1]) / 2 to each frame c[m], with a delay of one frame.

    The stream is padded by repeating its first and last frames.
    """

    def __init__(self, coefficient_count: int) -> None:
        self._previous_frames = np.zeros((0, coefficient_count), np.float32)

    def push(self, frames: Floats, *, last: bool = False) -> Floats:
        """Return shape (frames, 2 * coefficient_count). `last` flushes the delayed frame."""
        left_context = self._previous_frames if len(self._previous_frames) else frames[:1]
        padded = np.concatenate((left_context, frames))
        if last:
            padded = np.concatenate((padded, padded[-1:]))
        self._previous_frames = padded[-2:]
        deltas = (padded[2:] - padded[:-2]) / np.float32(2)
        return np.hstack((padded[1:-1], deltas))


class ClassicExtractor:
    """Extracts the MFCC or LPCC frames of a paper preset from a stream.

    Frame k is complete once `k * hop_samples + delay_samples` samples have been pushed.

    Attributes:
        compute_stages: Converts shape (frames, frame_samples) to cepstra, without deltas.
    """

    compute_stages: Callable[[Floats], MelStages | LpcStages]

    def __init__(self, preset: Preset) -> None:
        settings = preset.classic
        self._framer = Framer(settings.frame_samples, settings.hop_samples)
        if preset.name == "paper-mfcc":
            self.compute_stages = partial(
                compute_mfcc_stages,
                filter_count=settings.filters,
                coefficient_count=settings.coefficients,
            )
        else:
            self.compute_stages = partial(
                compute_lpcc_stages,
                order=settings.lp_order,
                coefficient_count=settings.coefficients,
            )
        self.frame_samples = settings.frame_samples
        self.hop_samples = settings.hop_samples
        self.delay_samples = settings.frame_samples
        self._delta_appender: DeltaAppender | None = None
        if settings.deltas:
            self._delta_appender = DeltaAppender(settings.coefficients)
            self.delay_samples += settings.hop_samples

    def push(self, samples: Floats, *, last: bool = False) -> Floats:
        """Return shape (frames, coefficients), or twice as wide with deltas.

        `last` marks the end of the stream.
        """
        cepstra = self.compute_stages(self._framer.push(samples)).cepstra
        if self._delta_appender:
            return self._delta_appender.push(cepstra, last=last)
        return cepstra
