"""Challenge-response verification with a random, single-use prompt that expires."""

import secrets
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from itertools import chain, takewhile

import numpy as np

from vqlive.audio.files import validate_duration
from vqlive.audio.inputs import Audio, open_stream
from vqlive.audio.microphone import Microphone
from vqlive.errors import DeviceError, SettingsError, validate_type
from vqlive.results import Verdict
from vqlive.system.threads import limit_blas_threads
from vqlive.units import NO_SAMPLES, RATE_HZ, UPDATE_SAMPLES, Floats, to_samples
from vqlive.verification.claims import WordVerifier
from vqlive.verification.matching import WordAlignment
from vqlive.verification.utterances import FRAME_S

PROMPT_DIGIT_COUNT = 5
PROMPT_TIMEOUT_S = 20.0
MAX_ANSWER_DURATION_S = 120
_MAX_PROMPT_DIGIT_COUNT = 20

# Endpointing of a live answer.
_LEADING_SILENCE_SAMPLES = to_samples(1.5)  # retained for noise estimation
_SILENCE_THRESHOLD_DB = -30  # relative to the speech level
_MIN_WORD_PROGRESS = 0.7  # the fraction of a template at which its word counts as recognized
_MIN_ONSET_FRAMES = round(0.2 / FRAME_S)
_TRAILING_PAUSE_FRAMES = round(0.2 / FRAME_S)  # after the last word
_SILENCE_TIMEOUT_FRAMES = round(2.5 / FRAME_S)  # if the last word is not recognized


def draw_prompt() -> str:
    """Return random digits, all distinct, since a speaker may merge two equal ones into one."""
    return "".join(secrets.SystemRandom().sample("0123456789", PROMPT_DIGIT_COUNT))


def validate_prompt(prompt: str | None, is_phrase: bool) -> str:
    """Return the digits of `prompt` without whitespace, or an empty string if `is_phrase`.

    Raises:
        SettingsError: If both are given, or `prompt` is not 1 to 20 digits.
    """
    if is_phrase:
        if prompt is not None:
            raise SettingsError(f"prompt ({prompt!r}) and phrase are mutually exclusive")
        return ""
    validate_type("prompt", prompt, str | None, "a string")
    digits = "".join((prompt or "").split())
    if not digits.isdecimal() or len(digits) > _MAX_PROMPT_DIGIT_COUNT:
        raise SettingsError(f"prompt must be 1 to {_MAX_PROMPT_DIGIT_COUNT} digits, not {prompt!r}")
    return digits


class Challenge:
    """One verification attempt. Create it with `Database.challenge`, and display its `prompt`.

    `answer`, `push` and `listen` raise `SettingsError` if there is already a verdict.

    Attributes:
        name: The claimed speaker.
        prompt: The digits to say, or an empty string for the pass phrase.
        heard: The number of words recognized so far in a live answer.
        alignment: The latest alignment of the answer with the prompt's templates, or None.
        verdict: None until the answer has been accepted or rejected.
    """

    def __init__(self, verifier: WordVerifier, prompt: str) -> None:
        self.name = verifier.name
        self.prompt = prompt
        self.heard = 0
        self.alignment: WordAlignment | None = None
        self.verdict: Verdict | None = None
        self._verifier = verifier
        self._deadline_s = time.monotonic() + PROMPT_TIMEOUT_S
        self._samples = NO_SAMPLES
        self._pending_sample_count = 0  # received since the last alignment
        self._has_speech_started = False

    @property
    def seconds_left(self) -> float:
        """The time until the prompt expires, or 0 if it has expired."""
        return max(0, self._deadline_s - time.monotonic())

    @limit_blas_threads()
    def answer(self, audio: Audio, *, rate: float = RATE_HZ) -> Verdict:
        """Verify a complete recording, which must end before the prompt expires."""
        self._require_unanswered()
        blocks = takewhile(lambda _: self.seconds_left > 0, open_stream(audio, rate))
        samples = read_answer(blocks)
        return self._finalize_verdict(samples, is_expired=self.seconds_left == 0)

    @limit_blas_threads()
    def push(self, samples: Floats) -> Verdict | None:
        """Append 16 kHz samples to a live answer. Return None until it ends or the prompt expires.

        Test the return value with `is not None`, since a rejected `Verdict` is false.
        """
        self._require_unanswered()
        self._samples = np.concatenate((self._samples, *open_stream(samples)))
        self._pending_sample_count += len(samples)
        if self.seconds_left == 0 or len(self._samples) > to_samples(PROMPT_TIMEOUT_S):
            return self._finalize_verdict(self._samples, is_expired=True)
        if self._pending_sample_count < UPDATE_SAMPLES:
            return None
        self._pending_sample_count = 0
        self.alignment = self._verifier.align_answer(self._samples, self.prompt, is_complete=False)
        self._update_progress(self.alignment)
        if self._has_answer_ended(self.alignment):
            return self._finalize_verdict(self._samples, is_expired=False)
        return None

    def listen(self, *, device: str | None = None, channel: int | None = None) -> Verdict:
        """Record the answer from the microphone, and verify it.

        Raises:
            DeviceError: If the microphone fails before it delivers any audio.
        """
        with closing(Microphone(device, channel)) as microphone:
            while True:
                samples = microphone.read()
                if microphone.warning_message and not microphone.has_delivered:
                    raise DeviceError(microphone.warning_message)
                verdict = self.push(samples)
                if verdict is not None:
                    return verdict

    def _require_unanswered(self) -> None:
        if self.verdict is not None:
            raise SettingsError("a challenge can be answered only once; create a new challenge")

    def _update_progress(self, alignment: WordAlignment) -> None:
        """Detect the speech onset and count the recognized words, or trim the leading silence."""
        speech_frame_count = alignment.utterance.is_speech.sum()
        if speech_frame_count > _MIN_ONSET_FRAMES and alignment.progress_in_words > 0:
            self._has_speech_started = True
        if self._has_speech_started:
            self.heard = int(alignment.progress_in_words + 1 - _MIN_WORD_PROGRESS)
        elif speech_frame_count == 0:
            self._samples = self._samples[-_LEADING_SILENCE_SAMPLES:]

    def _has_answer_ended(self, alignment: WordAlignment) -> bool:
        utterance = alignment.utterance
        is_silent = ~utterance.is_speech | (utterance.level_db < _SILENCE_THRESHOLD_DB)
        is_pause = is_silent | alignment.path.is_pause
        expected_word_count = max(1, len(self.prompt))  # a pass phrase is one word
        if self.heard == expected_word_count and is_pause[-_TRAILING_PAUSE_FRAMES:].all():
            return True
        return self._has_speech_started and bool(is_silent[-_SILENCE_TIMEOUT_FRAMES:].all())

    def _finalize_verdict(self, samples: Floats, *, is_expired: bool) -> Verdict:
        padded_samples = np.pad(samples, (0, 1))  # `samples` may be empty
        verdict, self.alignment = self._verifier.verify(padded_samples, self.prompt)
        self.verdict = replace(verdict, failed=("time",)) if is_expired else verdict
        self._samples = NO_SAMPLES
        return self.verdict


def read_answer(blocks: Iterable[Floats]) -> Floats:
    """Concatenate all of `blocks`, since extra words anywhere must cause a rejection.

    Raises:
        AudioError: If their duration exceeds `MAX_ANSWER_DURATION_S`.
    """
    # With one sample of padding, an empty answer is rejected as silence instead of raising.
    padded_blocks = chain(blocks, [np.zeros(1, np.float32)])
    return np.concatenate(
        list(validate_duration(padded_blocks, "the answer", MAX_ANSWER_DURATION_S))
    )
