"""pyannote's segmentation 3.0 (Plaquet and Bredin, 2023), which counts the active speakers."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vqlive.errors import ModelError
from vqlive.models.loading import describe_error, open_session
from vqlive.units import RATE_HZ, Floats

WINDOW_SAMPLES = 10 * RATE_HZ
_HOP_SAMPLES = 270
_RECEPTIVE_FIELD_SAMPLES = 991
# The classes are non-speech, each of three speakers, and each of their three pairs.
_CLASS_SPEAKER_COUNTS = np.array([0, 1, 1, 1, 2, 2, 2])
_CLASS_TO_COUNT = np.eye(3, dtype=np.float32)[_CLASS_SPEAKER_COUNTS]


class SegmentationModel:
    """The ONNX model at `path`, loaded on first use since only offline diarization needs it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def validate(self) -> None:
        """Raise `ModelError` unless the file is a usable model."""
        self._session  # noqa: B018

    def count_speakers(self, samples: Floats, step_samples: int) -> Floats:
        """Return posteriors for 0, 1 and 2 active speakers, of shape (steps, 3).

        The length of `samples` must be a multiple of `step_samples`, and at most `WINDOW_SAMPLES`.
        """
        posteriors = _run_window(self._session, samples) @ _CLASS_TO_COUNT
        frame_centers = np.arange(len(posteriors)) * _HOP_SAMPLES + _RECEPTIVE_FIELD_SAMPLES / 2
        step_centers = np.arange(step_samples / 2, len(samples), step_samples)
        columns = [np.interp(step_centers, frame_centers, column) for column in posteriors.T]
        return np.column_stack(columns).astype(np.float32)

    @cached_property
    def _session(self) -> Any:
        try:
            session = open_session(self.path.read_bytes())
            output_shape = _run_window(session, np.zeros(0, np.float32)).shape
            class_count = len(_CLASS_SPEAKER_COUNTS)
            if output_shape[1:] != (class_count,):
                raise ValueError(
                    f"expected an output of shape (frames, {class_count}), got {output_shape}"
                )
        except ModelError:
            raise
        except Exception as error:  # onnxruntime's exceptions share no base class
            raise ModelError(
                f"{self.path}: not a usable ONNX segmentation model ({describe_error(error)})"
            ) from error
        return session


def _run_window(session: Any, samples: Floats) -> Floats:
    """Return class posteriors of shape (frames, classes)."""
    window = np.pad(samples, (0, WINDOW_SAMPLES - len(samples)))
    log_posteriors = session.run(None, {session.get_inputs()[0].name: window[None, None]})[0][0]
    posteriors: Floats = np.exp(log_posteriors)
    return posteriors
