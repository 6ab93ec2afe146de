"""Detects speech that is too quiet, clipped or noisy to enroll from.

One rule classifies a window of 3 s. `QualityMonitor` applies it to the latest window of a stream,
and `find_recording_fault` to the windows of a whole recording. A chunk is 100 ms of audio.
"""

from collections import Counter
from typing import Literal

import numpy as np

from vqlive.audio.files import crop_blocks
from vqlive.audio.inputs import Audio, get_source_name, open_stream
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.pipeline import load_pipeline
from vqlive.units import UPDATE_SAMPLES, Flags, Floats, to_decibels

QualityFault = Literal["quiet", "clipped", "noisy"]

# Each completes the phrase "the recording is".
FAULT_DESCRIPTIONS: dict[QualityFault, str] = {
    "quiet": "too quiet",
    "clipped": "too loud",
    "noisy": "too noisy",
}
_FAULT_REMEDIES: dict[QualityFault, str] = {
    "quiet": "Move closer to the microphone, or turn it up.",
    "clipped": "Move back a little, or turn the microphone down.",
    "noisy": "Move closer to the microphone, or find a quieter place.",
}

_WINDOW_CHUNKS = 30
_HOP_CHUNKS = 10
_MIN_SPEECH_CHUNKS = 10  # in a window, to measure the speech level
_MAX_CHECKED_S = 120  # from the start of a file
_MIN_FAULTY_WINDOW_FRACTION = 0.25

_FRAMES_PER_CHUNK = 4
_SPEECH_PERCENTILE = 75  # of the speech chunks' highest frame levels
_NOISE_PERCENTILE = 10  # of all frame levels; the minimum would miss babble and music
_MIN_SPEECH_LEVEL_DB = -45
_MIN_SNR_DB = 12
_MAX_NOISE_LEVEL_DB = -38  # where there is no speech level to compare with
_CLIPPING_AMPLITUDE = 0.98
_MAX_CLIPPED_FRACTION = 0.002


class QualityMonitor:
    """Classifies the latest window of a stream.

    Attributes:
        fault: The window's fault, if any. Noise that masks all speech counts as "noisy".
        is_silent: Whether a full window contains neither speech nor loud noise.
    """

    def __init__(self) -> None:
        self._audio: Floats = np.zeros((0, UPDATE_SAMPLES), np.float32)
        self._is_speech: Flags = np.zeros(0, bool)
        self._speech_level_db = np.inf  # of the latest window that had enough speech
        self.fault: QualityFault | None = None
        self.is_silent = False

    def push(self, chunks: ChunkFeatures) -> None:
        audio = self._audio = np.concatenate((self._audio, chunks.audio))[-_WINDOW_CHUNKS:]
        is_speech = np.concatenate((self._is_speech, chunks.speech_s > 0))[-_WINDOW_CHUNKS:]
        self._is_speech = is_speech
        is_window_full = len(audio) == _WINDOW_CHUNKS
        if is_speech.sum() >= _MIN_SPEECH_CHUNKS:
            self._speech_level_db = _compute_speech_level_db(audio[is_speech])
            self.fault = _classify_window(audio, is_speech)
        else:
            max_noise_db = min(_MAX_NOISE_LEVEL_DB, self._speech_level_db - _MIN_SNR_DB)
            is_noisy = is_window_full and _compute_noise_level_db(audio) > max_noise_db
            self.fault = "noisy" if is_noisy else None
        self.is_silent = is_window_full and not (self.fault or is_speech.any())


def find_recording_fault(recording: ChunkFeatures) -> QualityFault | None:
    """Return the most frequent fault, if enough of the windows with speech have one.

    `recording` must include its pauses, in which the noise is measured.
    """
    is_speech = recording.speech_s > 0
    starts = range(0, max(1, len(recording) - _WINDOW_CHUNKS + 1), _HOP_CHUNKS)
    windows = [slice(start, start + _WINDOW_CHUNKS) for start in starts]
    window_faults = [
        _classify_window(recording.audio[window], is_speech[window])
        for window in windows
        if is_speech[window].sum() >= _MIN_SPEECH_CHUNKS
    ]
    fault_counts = Counter(fault for fault in window_faults if fault)
    if fault_counts.total() < max(1, _MIN_FAULTY_WINDOW_FRACTION * len(window_faults)):
        return None
    return max(fault_counts, key=fault_counts.__getitem__)


def find_audio_fault(audio: Audio) -> QualityFault | None:
    """Apply `find_recording_fault` to the first two minutes of `audio`, which must not be empty."""
    blocks = crop_blocks(open_stream(audio), 0, _MAX_CHECKED_S, get_source_name(audio))
    front_end = load_pipeline("robust").create_front_end()
    return find_recording_fault(ChunkFeatures.concatenate(list(front_end.run(blocks))))


def format_fault_hint(fault: QualityFault) -> str:
    """Return advice for a user who is still recording."""
    return f"{FAULT_DESCRIPTIONS[fault].capitalize()}. {_FAULT_REMEDIES[fault]}"


def format_recording_fault(fault: QualityFault) -> str:
    """Return the verdict on a finished recording, with the remedy."""
    return f"The recording is {FAULT_DESCRIPTIONS[fault]}. {_FAULT_REMEDIES[fault]}"


def _classify_window(audio: Floats, is_speech: Flags) -> QualityFault | None:
    """`audio` has shape (chunks, UPDATE_SAMPLES), and at least one chunk must be speech."""
    if np.mean(np.abs(audio) > _CLIPPING_AMPLITUDE) > _MAX_CLIPPED_FRACTION:
        return "clipped"
    speech_level_db = _compute_speech_level_db(audio[is_speech])
    if speech_level_db < _MIN_SPEECH_LEVEL_DB:
        return "quiet"
    # A shorter window may contain no pause.
    is_window_full = len(audio) == _WINDOW_CHUNKS
    if is_window_full and speech_level_db - _compute_noise_level_db(audio) < _MIN_SNR_DB:
        return "noisy"
    return None


def _compute_frame_amplitudes(audio: Floats) -> Floats:
    """Return the RMS without DC of each 25 ms frame, in shape (chunks, frames)."""
    amplitudes: Floats = audio.reshape(len(audio), _FRAMES_PER_CHUNK, -1).std(axis=2)
    return amplitudes


def _compute_speech_level_db(speech: Floats) -> float:
    peak_amplitudes = _compute_frame_amplitudes(speech).max(axis=1)
    return to_decibels(float(np.percentile(peak_amplitudes, _SPEECH_PERCENTILE)))


def _compute_noise_level_db(audio: Floats) -> float:
    return to_decibels(float(np.percentile(_compute_frame_amplitudes(audio), _NOISE_PERCENTILE)))
