"""Prepares the takes for text-dependent verification: repetitions of 0 to 9, or of a phrase."""

from collections.abc import Sequence

from vqlive.audio.inputs import Audio, get_source_name, open_stream
from vqlive.enrollment.checks import ScreenedTake, sample_speech
from vqlive.enrollment.enroller import (
    Enroller,
    EnrollmentMode,
    Enrolment,
    create_wrong_speaker_error,
)
from vqlive.enrollment.takes import NewTake
from vqlive.errors import SpeakerError, WordsError
from vqlive.results import WordKind
from vqlive.scoring.pipeline import Pipeline, load_calibrated_pipeline
from vqlive.units import Floats
from vqlive.verification.utterances import Utterance
from vqlive.verification.vocabulary import MIN_REPETITIONS, WordOutlier, find_word_outliers

_MAX_REPETITION_S = {"digits": 60, "phrase": 15}
_MIN_SPEECH_S = {"digits": 1.5, "phrase": 0.6}


def prepare_words(
    enroller: Enroller,
    name: str,
    mode: EnrollmentMode,
    kind: WordKind,
    recordings: Sequence[Audio],
    rate_hz: float,
    stored_repetitions: Sequence[Floats],
) -> Enrolment:
    """Read and check one repetition from each of `recordings`. No audio is removed from them.

    `stored_repetitions` are those that the new ones are added to.

    Raises:
        SpeakerError: If there are too few repetitions, or one has too little speech.
        WordsError: If a word is missing, or differs from its other repetitions.
        TakeError: If `name` is enrolled, and the voice is certainly another speaker's.
    """
    pipeline = enroller.checker or load_calibrated_pipeline()
    takes = [
        _read_repetition(pipeline, kind, audio, rate_hz, number)
        for number, audio in enumerate(recordings, len(stored_repetitions) + 1)
    ]
    if not takes or len(takes) + len(stored_repetitions) < MIN_REPETITIONS:
        text = "0 to 9" if kind == "digits" else "the phrase"
        raise SpeakerError(f"give three repetitions of {text}, each in a separate recording")
    if enroller.checker:
        _validate_words(kind, takes, stored_repetitions)
        _validate_speaker(enroller, name, takes)
    return Enrolment(name, mode, kind, takes=[take.encode(kind) for take in takes])


def _read_repetition(
    pipeline: Pipeline, kind: WordKind, audio: Audio, rate_hz: float, number: int
) -> NewTake:
    source_name = get_source_name(audio)
    if source_name == "recording":  # an array, which has no file name
        source_name = f"{kind} {number}"
    blocks = open_stream(audio, rate_hz)
    take = NewTake.from_blocks(source_name, blocks, pipeline, _MAX_REPETITION_S[kind])
    if take.speech_s < _MIN_SPEECH_S[kind]:
        raise SpeakerError(
            f"{source_name}: {take.speech_s:.1f} s of speech is too little for the {kind}; "
            f"the minimum is {_MIN_SPEECH_S[kind]:g} s"
        )
    return take


def _validate_words(
    kind: WordKind, takes: Sequence[NewTake], stored_repetitions: Sequence[Floats]
) -> None:
    """Raise `WordsError` for the outliers in `takes`. Those in stored repetitions are ignored."""
    utterances = []
    for take in takes:
        _, samples = take.audio.read(0)
        utterances.append(Utterance.from_samples(samples))
    utterances += map(Utterance.from_samples, stored_repetitions)
    outliers = [
        outlier
        for outlier in find_word_outliers(utterances, kind)
        if outlier.repetition < len(takes)
    ]
    if outliers:
        positions = [(outlier.repetition, outlier.word) for outlier in outliers]
        raise WordsError(_format_outliers(outliers, takes, kind), positions)


def _format_outliers(
    outliers: Sequence[WordOutlier], takes: Sequence[NewTake], kind: WordKind
) -> str:
    descriptions = []
    for repetition in dict.fromkeys(outlier.repetition for outlier in outliers):
        digits = " and ".join(
            str(outlier.word)
            for outlier in outliers
            if outlier.repetition == repetition and outlier.word is not None
        )
        if kind == "phrase":
            fault = "does not match the other repetitions of the phrase"
        elif digits:
            fault = f"the digit {digits} is missing, or does not match its other repetitions"
        else:
            fault = "does not contain ten digits with pauses between them"
        descriptions.append(f"{takes[repetition].source_name}: {fault}")
    return f"{'; '.join(descriptions)}. Record only that again"


def _validate_speaker(enroller: Enroller, name: str, takes: Sequence[NewTake]) -> None:
    """Check the takes as one recording against the speaker's model, if `name` is enrolled."""
    assert enroller.checker
    target_model = enroller.enrolled_models.get(name)
    if target_model is None:
        return
    speech_sample = [window for take in takes for window in sample_speech(take.chunks)]
    combined_take = ScreenedTake(enroller.checker, speech_sample)
    if combined_take.check(target_model, enroller.get_other_models(name)).fault:
        raise create_wrong_speaker_error(takes[0].source_name, name)
