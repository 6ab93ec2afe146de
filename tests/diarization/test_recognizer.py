"""Live and whole-recording recognition of the demo's speech, through the public API."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.audio import (
    CONVERSATION,
    CONVERSATION_TURNS,
    NAMES,
    create_noise,
    create_silence,
    get_name_sequence,
    read_cached_audio,
    read_enrollment,
    read_turn,
)
from vqlive import Database, Tuning, turns
from vqlive.config import MEASURES
from vqlive.errors import SettingsError, SpeakerError
from vqlive.units import RATE_HZ, UPDATE_SAMPLES

BUILTIN_PRESETS = ["robust", "paper-mfcc", "paper-lpcc"]
MAX_LATENCY_S = 1.5
NON_SPEECH_SIGNALS = {
    "silence": create_silence(10),
    "quiet noise": create_noise(10, 0.001),
    "loud noise": create_noise(10, 0.2),
    "mains hum": 0.2 * np.sin(np.arange(10 * RATE_HZ) / RATE_HZ * 314),
}


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("preset", BUILTIN_PRESETS)
def test_identify_recognizes_every_enrolled_speaker(database, preset, measure):
    database = Database(database.path, preset=preset, tuning=Tuning(measure=measure))
    assert [database.identify(read_turn(name)).speaker for name in NAMES] == list(NAMES)


@pytest.mark.parametrize("preset", [*BUILTIN_PRESETS, "neural"])
def test_recognizer_updates_do_not_depend_on_block_boundaries(database, preset, request):
    if preset == "neural":
        request.getfixturevalue("encoder")
    database = Database(database.path, preset=preset)
    audio = np.concatenate((read_turn("John")[:30000], read_turn("Linda")[:30123]))
    expected_updates = database.recognizer().push(audio, last=True)
    assert get_name_sequence(expected_updates) == ["John", "Linda"]
    # These add an empty block, and a block of one sample that completes a chunk.
    fixed_offsets = [UPDATE_SAMPLES - 1, UPDATE_SAMPLES - 1, UPDATE_SAMPLES]

    @settings(max_examples=12)
    @given(st.lists(st.integers(0, len(audio)), max_size=30))
    def assert_same_updates(split_offsets):
        blocks = np.split(audio, sorted(split_offsets + fixed_offsets))
        actual_updates = database.recognizer().run(blocks)
        for actual, expected in zip(actual_updates, expected_updates, strict=True):
            assert actual.time_s == expected.time_s
            assert actual.state == expected.state
            assert actual.speaker == expected.speaker
            assert actual.scores == pytest.approx(expected.scores, rel=1e-3)

    assert_same_updates()


def test_track_identifies_each_turn_of_conversation(database):
    updates = list(database.track(CONVERSATION))
    assert [update.time_s for update in updates[:3]] == [0.1, 0.2, 0.3]
    assert updates[-1].time_s == len(read_cached_audio(CONVERSATION)) / RATE_HZ
    for start_s, end_s, name in CONVERSATION_TURNS:
        reported_names = {
            update.speaker for update in updates if start_s + MAX_LATENCY_S < update.time_s < end_s
        }
        assert reported_names - {None} == {name} - {"Unenrolled"}


def test_offline_turns_match_reference_of_conversation(database):
    expected_starts_s, _, expected_names = zip(*CONVERSATION_TURNS, strict=True)
    actual_turns = database.turns(CONVERSATION)
    assert [turn.speaker or "Unenrolled" for turn in actual_turns] == list(expected_names)
    assert [turn.start_s for turn in actual_turns] == pytest.approx(expected_starts_s, abs=0.15)


def test_live_turn_times_include_silence(database):
    audio = np.concatenate(
        (create_silence(3), read_turn("Cori")[:40000], create_silence(4), read_turn("Linda"))
    )
    first_turn, second_turn = turns(database.track(audio))
    assert (first_turn.speaker, second_turn.speaker) == ("Cori", "Linda")
    assert first_turn.start_s == pytest.approx(3, abs=0.3)
    assert second_turn.start_s == pytest.approx(9.5, abs=0.3)


@pytest.mark.parametrize("preset", BUILTIN_PRESETS)
@pytest.mark.parametrize("audio", NON_SPEECH_SIGNALS.values(), ids=NON_SPEECH_SIGNALS)
def test_track_identifies_no_speaker_in_non_speech(database, preset, audio):
    updates = list(Database(database.path, preset=preset).track(audio))
    assert len(updates) == 100
    assert not get_name_sequence(updates)
    assert (updates[-1].state, updates[-1].best, updates[-1].scores) == ("silence", None, {})


@pytest.mark.parametrize("gain", [0.002, 10])
def test_identify_scores_do_not_depend_on_gain(database, gain):
    expected = database.identify(read_turn("Cori")).scores
    assert database.identify(read_turn("Cori") * gain).scores == pytest.approx(expected, rel=1e-3)


def test_identify_detects_speech_from_first_sample(database):
    assert database.identify(read_turn("Cori")[32000:48000]).speaker == "Cori"


def test_identify_reports_unenrolled_speaker_as_unknown_with_best_match(database):
    result = database.identify(read_turn("Unenrolled"))
    assert (result.state, result.speaker) == ("unknown", None)
    assert result.best == next(iter(result.scores))


def test_identify_reports_listening_for_200_ms_of_speech(database):
    assert database.identify(read_turn("John")[32000:35200]).state == "listening"


def test_verify_accepts_only_claimed_speaker(database):
    assert database.verify("Cori", read_turn("Cori")).accepted
    assert not database.verify("Cori", read_turn("Linda")).accepted
    assert not database.verify("Cori", read_turn("Unenrolled")).accepted


def test_verify_requires_threshold_under_paper_preset(database):
    with pytest.raises(SettingsError, match="would accept any speaker"):
        Database(database.path, preset="paper-mfcc").verify("Cori", read_turn("Cori"))


def test_strictness_lowers_distortion_threshold(database):
    def get_threshold(strictness):
        tuning = Tuning(strictness=strictness)
        return Database(database.path, tuning=tuning).identify(read_turn("John")).threshold

    assert get_threshold(0) > get_threshold(0.5) > get_threshold(1)


def test_identify_scores_do_not_depend_on_enrollment_order(database, tmp_path):
    reversed_database = Database(tmp_path / "reversed.db")
    for name in reversed(NAMES):
        reversed_database.enroll(name, read_enrollment(name))
    expected = database.identify(read_turn("Cori")).scores
    assert reversed_database.identify(read_turn("Cori")).scores == pytest.approx(expected, abs=1e-5)


def test_longer_enrollment_does_not_lower_nontarget_distortion(database):
    initial_distortion = database.identify(read_turn("Unenrolled")).scores["John"]
    database.enroll("John", *[read_enrollment("John")] * 4, add=True)
    assert database.identify(read_turn("Unenrolled")).scores["John"] > initial_distortion - 0.03


def test_overall_matches_identify_until_reset(database):
    database.tuning = Tuning(window_s=math.inf)
    expected = database.identify(read_turn("John")).scores
    recognizer = database.recognizer()
    recognizer.push(read_turn("John"), last=True)
    assert recognizer.overall().scores == pytest.approx(expected, rel=1e-4)
    recognizer.reset()
    assert recognizer.overall().state == "silence"


def test_enroll_rejects_too_little_speech_and_reports_duration(tmp_path):
    database = Database(tmp_path / "new.db")
    with pytest.raises(SpeakerError, match=r"only [12]\.\d s, and the minimum is 4 s"):
        database.enroll("John", np.concatenate((create_noise(15), read_turn("John")[:32000])))
    assert not database.path.exists()
