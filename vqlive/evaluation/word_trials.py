"""Target and nontarget trials for text-dependent verification, spliced from isolated digits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import numpy as np

from vqlive.audio.augmentation import add_noise, convolve
from vqlive.audio.directories import list_audio_files
from vqlive.audio.files import read_audio
from vqlive.config import Tuning
from vqlive.evaluation.conditions import read_impulse_response
from vqlive.results import WordKind
from vqlive.scoring.pipeline import load_calibrated_pipeline
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.units import RATE_HZ, Floats, to_samples
from vqlive.verification.challenge import PROMPT_DIGIT_COUNT
from vqlive.verification.claims import WordVerifier
from vqlive.verification.utterances import Utterance
from vqlive.verification.vocabulary import Vocabulary

ENROLLMENT_ROUND_COUNT = 3
PHRASE_DIGIT_COUNT = 4
# Clean speech, additive café noise, and office reverberation with the same noise.
CONDITIONS = ("quiet", "café", "room")

_CAFE_SNR_DB = 15
_TRIAL_SETS_PER_PHRASE = 3
_NONTARGET_TRIALS_PER_SET = 2
_MIN_OTHER_WORDS_DISTANCE = 3  # a Hamming distance, in digits
_INSERTED_DIGIT_COUNT = 3

# Trimming of the silence around each spliced digit.
_TRIM_FRAME_SAMPLES = 160
_TRIM_THRESHOLD = 10 ** (-25 / 20)  # relative to the digit's peak amplitude
_MAX_INNER_MARGIN_S = 0.2
_OUTER_MARGIN_SAMPLES = to_samples(0.3)


class TrialKind(StrEnum):
    """Who says what. Only `TARGET_CORRECT` should be accepted."""

    TARGET_CORRECT = "target, correct words"
    TARGET_OTHER_WORDS = "target, other words"
    TARGET_SUBSTITUTION = "target, one substitution"
    TARGET_TRANSPOSITION = "target, one transposition"
    TARGET_MALFORMED = "target, deletion, insertion or reversal"
    NONTARGET_CORRECT = "nontarget, correct words"


@dataclass(frozen=True, eq=False)
class WordTrial:
    """An answer to `prompt`, and in `claim` the verifier of the target speaker."""

    verifier: WordVerifier
    kind: TrialKind
    condition: str
    samples: Floats
    prompt: str


@dataclass(frozen=True, eq=False)
class DigitSpeaker:
    """A speaker of the digit corpus.

    Attributes:
        rounds: Repetitions of the digits 0 to 9, one digit per second. The first
            `ENROLLMENT_ROUND_COUNT` are for enrollment, and the others for trials.
    """

    name: str
    rounds: list[Floats]

    @classmethod
    def from_directory(cls, directory: Path) -> "DigitSpeaker":
        rounds = [np.resize(read_audio(path), 10 * RATE_HZ) for path in list_audio_files(directory)]
        return cls(directory.name, rounds)

    def splice_digits(
        self, digits: Sequence[int], rng: np.random.Generator, round_indices: Sequence[int] = ()
    ) -> Floats:
        """Concatenate `digits`, each from a random one of `round_indices` or of the trial rounds.

        With probability 0.5 there are no pauses. Otherwise part of each pause is retained.
        """
        has_pauses = rng.random() < 0.5
        inner_margin = to_samples(_MAX_INNER_MARGIN_S * rng.random()) if has_pauses else 0
        round_indices = round_indices or range(ENROLLMENT_ROUND_COUNT, len(self.rounds))
        segments = []
        for position, digit in enumerate(digits):
            round_samples = self.rounds[rng.choice(round_indices)]
            samples = round_samples[digit * RATE_HZ : (digit + 1) * RATE_HZ]
            amplitudes = samples.reshape(-1, _TRIM_FRAME_SAMPLES).std(axis=1)
            active_frames = np.flatnonzero(amplitudes > amplitudes.max() * _TRIM_THRESHOLD)
            start_margin = _OUTER_MARGIN_SAMPLES if position == 0 else inner_margin
            end_margin = _OUTER_MARGIN_SAMPLES if position == len(digits) - 1 else inner_margin
            start = max(0, active_frames[0] * _TRIM_FRAME_SAMPLES - start_margin)
            stop = (active_frames[-1] + 1) * _TRIM_FRAME_SAMPLES + end_margin
            segments.append(samples[start:stop])
        return np.concatenate(segments)


def read_digit_speakers(speech_directory: Path, *, is_evaluation: bool) -> list[DigitSpeaker]:
    """Read alternate speakers, who form either the evaluation half or the training half."""
    directories = sorted((speech_directory / "digits").iterdir())
    first_index = 1 if is_evaluation else 0
    return [DigitSpeaker.from_directory(directory) for directory in directories[first_index::2]]


def create_verifier(name: str, repetitions: Sequence[Floats], kind: WordKind) -> WordVerifier:
    """Enroll one speaker in memory, with no enrollment checks."""
    pipeline = load_calibrated_pipeline()
    model = pipeline.train_model([pipeline.analyze(samples) for samples in repetitions])
    speakers = EnrolledSpeakers.from_named_models(pipeline, {name: model})
    utterances = [Utterance.from_samples(samples) for samples in repetitions]
    vocabulary = Vocabulary.train(utterances, kind)
    assert vocabulary is not None
    return WordVerifier(speakers, Tuning(), name, kind, vocabulary)


def generate_trials(
    speech_directory: Path,
    speakers: Sequence[DigitSpeaker],
    target: DigitSpeaker,
    kind: WordKind,
    set_count: int,
) -> Iterator[WordTrial]:
    """Yield `set_count` sets of trials against `target`, seeded by its name.

    A set has every `TrialKind` in each of `CONDITIONS`. In the "room" condition, the enrollment
    and all speakers share one impulse response. A pass phrase is `PHRASE_DIGIT_COUNT` digits, and
    each of its enrollment repetitions is spliced from one round.
    """
    rng = np.random.default_rng(list(target.name.encode()))
    cafe_noise = read_audio(speech_directory / "noise/test/cafe.flac")
    impulse_response = read_impulse_response(speech_directory / "rooms/office.flac")
    nontargets = [speaker for speaker in speakers if speaker is not target]

    def apply_condition(samples: Floats, condition: str) -> Floats:
        noise_offset = rng.integers(len(cafe_noise))  # always drawn: later trials depend on it
        if condition == "quiet":
            return samples
        if condition == "room":
            samples = convolve(samples, impulse_response)
        return add_noise(samples, np.roll(cafe_noise, noise_offset), snr_db=_CAFE_SNR_DB)

    def create_verifiers(repetitions: Sequence[Floats]) -> dict[str, WordVerifier]:
        verifiers = dict.fromkeys(CONDITIONS, create_verifier(target.name, repetitions, kind))
        room_repetitions = [apply_condition(samples, "room") for samples in repetitions]
        verifiers["room"] = create_verifier(target.name, room_repetitions, kind)
        return verifiers

    for set_index in range(set_count):
        if kind == "digits":
            digits = rng.permutation(10)[:PROMPT_DIGIT_COUNT].tolist()
            if set_index == 0:
                verifiers = create_verifiers(target.rounds[:ENROLLMENT_ROUND_COUNT])
        elif set_index % _TRIAL_SETS_PER_PHRASE == 0:
            digits = rng.permutation(10)[:PHRASE_DIGIT_COUNT].tolist()
            round_indices = range(ENROLLMENT_ROUND_COUNT)
            repetitions = [target.splice_digits(digits, rng, [index]) for index in round_indices]
            verifiers = create_verifiers(repetitions)
        prompt = "".join(map(str, digits)) if kind == "digits" else ""
        for condition, verifier in verifiers.items():
            for trial_kind, clean_samples in _splice_answers(
                target, nontargets, digits, set_index, rng
            ):
                samples = apply_condition(clean_samples, condition)
                yield WordTrial(verifier, trial_kind, condition, samples, prompt)


def _splice_answers(
    target: DigitSpeaker,
    nontargets: Sequence[DigitSpeaker],
    digits: list[int],
    set_index: int,
    rng: np.random.Generator,
) -> list[tuple[TrialKind, Floats]]:
    """Return the clean answers of one trial set, for the expected `digits`."""
    answers = [(TrialKind.TARGET_CORRECT, target.splice_digits(digits, rng))]
    for trial_kind, incorrect_digits in _draw_incorrect_digits(digits, rng).items():
        answers.append((trial_kind, target.splice_digits(incorrect_digits, rng)))
    for index in rng.choice(len(nontargets), _NONTARGET_TRIALS_PER_SET, replace=False):
        answers.append((TrialKind.NONTARGET_CORRECT, nontargets[index].splice_digits(digits, rng)))

    # Successive sets cycle through a deletion, an insertion and a time reversal.
    inserted_digits = rng.integers(10, size=_INSERTED_DIGIT_COUNT)
    if set_index % 3 == 0:
        samples = target.splice_digits(digits[1:], rng)
    elif set_index % 3 == 1:
        samples = target.splice_digits([*digits[:2], *inserted_digits, *digits[2:]], rng)
    else:
        samples = target.splice_digits(digits, rng)[::-1].copy()
    answers.append((TrialKind.TARGET_MALFORMED, samples))
    return answers


def _draw_incorrect_digits(
    digits: Sequence[int], rng: np.random.Generator
) -> dict[TrialKind, list[int]]:
    """Return incorrect sequences of the same length as `digits`, which must be distinct."""
    substituted_digits = list(digits)
    position = rng.integers(len(digits))
    unused_digits = [digit for digit in range(10) if digit not in digits]
    substituted_digits[position] = int(rng.choice(unused_digits))

    transposed_digits = list(digits)
    first_position, second_position = rng.choice(len(digits), 2, replace=False)
    transposed_digits[first_position] = digits[second_position]
    transposed_digits[second_position] = digits[first_position]

    other_digits = list(digits)
    while np.not_equal(other_digits, digits).sum() < _MIN_OTHER_WORDS_DISTANCE:
        other_digits = rng.integers(10, size=len(digits)).tolist()

    return {
        TrialKind.TARGET_OTHER_WORDS: other_digits,
        TrialKind.TARGET_SUBSTITUTION: substituted_digits,
        TrialKind.TARGET_TRANSPOSITION: transposed_digits,
    }
