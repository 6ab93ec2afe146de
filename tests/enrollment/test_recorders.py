"""The recorders measure speech, shorten pauses, and give hints about the audio."""

import numpy as np
import pytest

from support.audio import create_noise, read_enrollment, read_turn
from vqlive.enrollment.quality import find_audio_fault, format_fault_hint
from vqlive.enrollment.recorders import (
    LONG_WORD_HINTS,
    NO_SPEECH_HINT,
    SHORT_PHRASE_HINT,
    SPEECH_STOPPED_HINT,
    TakeRecorder,
    WordRecorder,
)
from vqlive.units import to_samples

BLOCK_SAMPLES = 800


def record_audio(audio):
    """Push `audio` in blocks, and return the recorder and every hint that it gave."""
    recorder = TakeRecorder()
    hints = set()
    for block in np.array_split(audio.astype(np.float32), len(audio) // BLOCK_SAMPLES):
        recorder.push(block)
        hints.add(recorder.hint)
    return recorder, hints - {""}


def add_noise(speech):
    return speech / 2 + np.resize(create_noise(9, speech.std() / 4), len(speech))


def test_recorder_does_not_count_silence_as_speech():
    audio = np.concatenate((create_noise(15, 0.001), read_turn("John")[: to_samples(2)]))
    recorder, hints = record_audio(audio)
    assert 1 < recorder.speech_s <= 2.1
    assert not recorder.has_minimum_speech
    assert len(recorder.samples) < to_samples(4)
    assert hints == {NO_SPEECH_HINT}


@pytest.mark.parametrize(
    ("transform", "expected_fault"),
    [
        pytest.param(lambda speech: speech / 2, None, id="clean"),
        pytest.param(lambda speech: speech / 300, "quiet", id="quiet"),
        pytest.param(lambda speech: np.clip(speech * 9, -1, 1), "clipped", id="clipped"),
        pytest.param(add_noise, "noisy", id="noisy"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*the audio is clipped")
def test_recorder_hints_agree_with_fault_of_recording(transform, expected_fault):
    recorder, hints = record_audio(transform(read_enrollment("Linda")))
    assert hints == ({format_fault_hint(expected_fault)} if expected_fault else set())
    assert find_audio_fault(recorder.samples) == expected_fault


def test_find_audio_fault_reports_fault_that_ends_before_recording():
    speech = read_enrollment("Linda") / 2
    speech[: to_samples(8)] /= 150
    recorder, _ = record_audio(speech)
    assert recorder.hint == ""
    assert find_audio_fault(recorder.samples) == "quiet"


@pytest.mark.parametrize(
    ("speech_s", "noise_level", "expected_hint"),
    [
        (0, 0.1, format_fault_hint("noisy")),
        (3, 0.1, format_fault_hint("noisy")),
        (3, 0.001, SPEECH_STOPPED_HINT),
    ],
)
def test_recorder_distinguishes_noise_from_silence(speech_s, noise_level, expected_hint):
    speech = read_enrollment("Linda")[: to_samples(speech_s)] / 2
    recorder, hints = record_audio(np.concatenate((speech, create_noise(6, noise_level))))
    assert recorder.hint == expected_hint
    assert NO_SPEECH_HINT not in hints


@pytest.mark.parametrize(
    ("duration_s", "expected_hint"), [(0.5, SHORT_PHRASE_HINT), (15, LONG_WORD_HINTS["phrase"])]
)
def test_word_recorder_explains_rejected_phrase(duration_s, expected_hint):
    speech = read_enrollment("Linda")[to_samples(1) :]
    pause = create_noise(1.5, 1e-4)
    recorder = WordRecorder("phrase")
    recorder.push(np.concatenate((pause, speech[: to_samples(duration_s)], pause)))
    assert recorder.rejection_hint == expected_hint
    assert not recorder.recorded_words

    recorder.push(np.concatenate((speech[: to_samples(2)], pause)))
    assert recorder.rejection_hint == ""
    assert list(recorder.recorded_words) == [(0, 0)]
