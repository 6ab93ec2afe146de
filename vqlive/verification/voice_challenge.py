"""Text-independent verification of a live answer, which may be any speech."""

import time

from vqlive.config import Tuning
from vqlive.results import Verdict
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.units import UPDATE_S, Floats
from vqlive.verification.challenge import PROMPT_TIMEOUT_S
from vqlive.verification.claims import verify_voice

_TARGET_SPEECH_S = 5.0
_MIN_SPEECH_S = 1.5  # before which a pause does not end the answer
_END_PAUSE_CHUNKS = round(1.5 / UPDATE_S)


class VoiceChallenge:
    """One attempt, with the decision rule of `Database.verify` and the timeout of a `Challenge`.

    The answer ends after `_TARGET_SPEECH_S` of speech, at a long pause, or at the timeout. Under
    a paper preset, `tuning` must have a threshold.

    Attributes:
        name: The claimed speaker.
        verdict: None until the answer has ended.
    """

    def __init__(self, speakers: EnrolledSpeakers, tuning: Tuning, name: str) -> None:
        self.name = name
        self.verdict: Verdict | None = None
        self._speakers = speakers
        self._tuning = tuning
        self._front_end = speakers.pipeline.create_front_end()
        self._deadline_s = time.monotonic() + PROMPT_TIMEOUT_S
        self._answer: list[ChunkFeatures] = []
        self._speech_s = 0.0
        self._pause_chunk_count = 0

    @property
    def seconds_left(self) -> float:
        return max(0, self._deadline_s - time.monotonic())

    def push(self, samples: Floats) -> None:
        """Append 16 kHz samples to the answer, and set `verdict` if it has ended."""
        for chunks in self._front_end.push(samples):
            for speech_s in chunks.speech_s.tolist():
                self._speech_s += speech_s
                self._pause_chunk_count = 0 if speech_s else self._pause_chunk_count + 1
            if self._speech_s:  # the paper presets would score leading silence too
                self._answer.append(chunks)
        has_paused = (
            self._speech_s >= _MIN_SPEECH_S and self._pause_chunk_count >= _END_PAUSE_CHUNKS
        )
        if has_paused or self._speech_s >= _TARGET_SPEECH_S or self.seconds_left == 0:
            self.verdict = verify_voice(self._speakers, self._tuning, self.name, self._answer)
