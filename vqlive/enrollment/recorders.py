"""Collects microphone audio for enrollment: free speech, or prompted digits or a phrase.

The microphone's worker pushes samples into a recorder, and a dialog reads its state. A chunk is
100 ms of audio.
"""

from collections import Counter, deque

import numpy as np

from vqlive.enrollment.quality import QualityMonitor, format_fault_hint
from vqlive.results import WordKind
from vqlive.scoring.pipeline import load_calibrated_pipeline, load_pipeline
from vqlive.system.paths import get_resource_path
from vqlive.units import NO_SAMPLES, Floats
from vqlive.verification.utterances import Utterance
from vqlive.verification.vocabulary import (
    DEFAULT_REPETITIONS,
    WORD_COUNTS,
    WordOutlier,
    find_word_outliers,
)

TARGET_SPEECH_S = 15.0
RECOMMENDED_SPEECH_S = 8.0
# Shortening the pauses shifts the frames, so enrollment may detect less speech than the recorder.
_SPEECH_MARGIN_S = 1
_PAUSE_MARGIN_CHUNKS = 5  # retained at each end of a long pause

NO_SPEECH_HINT = "No speech yet. Read the passage aloud."
SPEECH_STOPPED_HINT = "The microphone hears no more speech. Keep reading."
SHORT_PHRASE_HINT = "That was too short. Choose a longer pass phrase, of about two seconds."
LONG_WORD_HINTS = {
    "digits": "That was too long for one digit. Pause after each digit.",
    "phrase": "That was too long. Choose a shorter pass phrase, and pause after it.",
}

_PRE_ROLL_CHUNKS = 4  # retained before each word
_MAX_CLICK_S = 0.12  # a sound that is detected as no more speech than this is ignored
_MIN_PHRASE_SPEECH_S = 0.68
_END_OF_WORD_PAUSE_CHUNKS = {"digits": 4, "phrase": 10}
_MAX_WORD_CHUNKS = {"digits": 30, "phrase": 120}
_MAX_WORD_RETRIES = 2  # after that, an outlier is accepted as the speaker's pronunciation


def load_passages() -> list[str]:
    """Return the texts that the user is asked to read aloud."""
    return get_resource_path("passages.txt").read_text("utf-8").strip().split("\n\n")


class TakeRecorder:
    """Records free speech until it has `TARGET_SPEECH_S` of it, and shortens long pauses.

    Attributes:
        speech_s: The duration of the speech so far.
        quality: The level and noise of the recent audio.
    """

    def __init__(self) -> None:
        # Always this preset, because its voice activity detector tells speech from noise.
        pipeline = load_pipeline("robust")
        self._front_end = pipeline.create_front_end()
        self._min_speech_s = pipeline.min_enrollment_speech_s + _SPEECH_MARGIN_S
        self._recorded_chunks: list[Floats] = []
        self._pending_chunks: deque[Floats] = deque(maxlen=_PAUSE_MARGIN_CHUNKS)
        self._pause_chunk_count = _PAUSE_MARGIN_CHUNKS  # leading silence counts as a long pause
        self.speech_s = 0.0
        self.quality = QualityMonitor()

    @property
    def hint(self) -> str:
        """Advice for the user about the recent audio, or an empty string."""
        fault = self.quality.fault
        if fault:
            return format_fault_hint(fault)
        if self.quality.is_silent:
            return SPEECH_STOPPED_HINT if self.speech_s else NO_SPEECH_HINT
        return ""

    @property
    def is_complete(self) -> bool:
        return self.speech_s >= TARGET_SPEECH_S

    @property
    def has_recommended_speech(self) -> bool:
        return self.speech_s >= RECOMMENDED_SPEECH_S

    @property
    def has_minimum_speech(self) -> bool:
        return self.speech_s >= self._min_speech_s

    @property
    def samples(self) -> Floats:
        return np.concatenate([NO_SAMPLES, *self._recorded_chunks])

    def push(self, samples: Floats) -> None:
        if self.is_complete:
            return
        for chunks in self._front_end.push(samples):
            for audio, speech_s in zip(chunks.audio, chunks.speech_s.tolist(), strict=True):
                self._record_chunk(audio, speech_s)
            self.quality.push(chunks)

    def _record_chunk(self, audio: Floats, speech_s: float) -> None:
        self.speech_s += speech_s
        self._pause_chunk_count = 0 if speech_s else self._pause_chunk_count + 1
        self._pending_chunks.append(audio)
        if self._pause_chunk_count <= _PAUSE_MARGIN_CHUNKS:
            self._recorded_chunks += self._pending_chunks
            self._pending_chunks.clear()


class WordRecorder:
    """Records prompted words, which it separates at pauses. A phrase counts as one word.

    Attributes:
        pending_words: The (repetition, word) indices still to record. The first is the prompt.
        recorded_words: The audio of each word, by (repetition, word).
        quality: The level and noise of the recent audio.
        rejection_hint: Why the latest word was not recorded, or an empty string if it was.
    """

    def __init__(self, kind: WordKind) -> None:
        self.kind = kind
        self._words = range(WORD_COUNTS[kind])
        self.pending_words = deque(
            (repetition, word) for repetition in range(DEFAULT_REPETITIONS) for word in self._words
        )
        self.recorded_words: dict[tuple[int, int], Floats] = {}
        self._retry_counts = Counter[tuple[int, int]]()
        self._front_end = load_calibrated_pipeline().create_front_end()
        self._word_chunks: list[Floats] = []
        self._word_speech_s = 0.0
        self._is_word_too_long = False
        self._pause_chunk_count = 0
        self.quality = QualityMonitor()
        self.rejection_hint = ""

    def push(self, samples: Floats) -> None:
        for chunks in self._front_end.push(samples):
            for audio, speech_s in zip(chunks.audio, chunks.speech_s.tolist(), strict=True):
                self._record_chunk(audio, speech_s)
            self.quality.push(chunks)

    def get_repetitions(self) -> list[Floats]:
        """Return the audio of each repetition. Every word must have been recorded."""
        return [
            np.concatenate([self.recorded_words[repetition, word] for word in self._words])
            for repetition in range(DEFAULT_REPETITIONS)
        ]

    def find_outliers(self) -> list[WordOutlier]:
        """Return the words that do not match their other repetitions."""
        utterances = [Utterance.from_samples(samples) for samples in self.get_repetitions()]
        return find_word_outliers(utterances, self.kind)

    def request_again(self, outliers: list[WordOutlier]) -> None:
        """Add these words to `pending_words`, except those that have no retries left."""
        for outlier in outliers:
            words = self._words if outlier.word is None else [outlier.word]
            for word in words:
                key = (outlier.repetition, word)
                self._retry_counts[key] += 1
                if self._retry_counts[key] <= _MAX_WORD_RETRIES:
                    self.pending_words.append(key)

    def _record_chunk(self, audio: Floats, speech_s: float) -> None:
        self._word_chunks.append(audio)
        self._word_speech_s += speech_s
        self._pause_chunk_count = 0 if speech_s else self._pause_chunk_count + 1
        if self._pause_chunk_count >= _END_OF_WORD_PAUSE_CHUNKS[self.kind]:
            if not self._is_word_too_long:
                self._store_word()
            self._is_word_too_long = False
            self._start_next_word()
        elif len(self._word_chunks) > _MAX_WORD_CHUNKS[self.kind]:
            self._is_word_too_long = True  # its remainder is discarded too
            self.rejection_hint = LONG_WORD_HINTS[self.kind]
            self._start_next_word()

    def _store_word(self) -> None:
        if self._word_speech_s <= _MAX_CLICK_S or not self.pending_words:
            return
        if self.kind == "phrase" and self._word_speech_s < _MIN_PHRASE_SPEECH_S:
            self.rejection_hint = SHORT_PHRASE_HINT
            return
        self.rejection_hint = ""
        # Stored before it is dequeued, so that the dialog never finds it in neither.
        self.recorded_words[self.pending_words[0]] = np.concatenate(self._word_chunks)
        self.pending_words.popleft()

    def _start_next_word(self) -> None:
        self._word_chunks = self._word_chunks[-_PRE_ROLL_CHUNKS:]
        self._word_speech_s = 0.0
