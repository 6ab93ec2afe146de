"""Scoring a recording against a reference, and detecting a reference of another recording."""

from dataclasses import asdict

import pytest

from support.audio import CONVERSATION, CONVERSATION_TURNS, read_cached_audio
from support.commands import run_for_error, run_for_json, run_vqlive
from vqlive import AudioFile, LabelsError

CONVERSATION_REFERENCE = CONVERSATION.with_suffix(".txt")
UNRELATED_TURNS = [(2.5 * index, 2.5 * index + 2, "AB"[index % 2]) for index in range(15)]
MILLISECOND_TURNS = [
    (1000 * start_s, 1000 * end_s, name) for start_s, end_s, name in CONVERSATION_TURNS
]


@pytest.fixture
def write_rttm(tmp_path):
    """A function that writes turns of (start_s, end_s, name) as RTTM, and returns the path."""

    def write_turns(turns, recording_id="conversation", extra_lines=""):
        lines = (
            f"SPEAKER {recording_id} 1 {start_s} {end_s - start_s} <NA> <NA> {name} <NA> <NA>\n"
            for start_s, end_s, name in turns
        )
        path = tmp_path / "reference.rttm"
        path.write_text("".join(lines) + extra_lines)
        return path

    return write_turns


def test_score_of_exported_rttm_is_zero(database, tmp_path):
    database.rename("Linda", "Linda B.")
    rttm_path = tmp_path / "exported.rttm"
    rttm_path.write_text(run_vqlive("track", CONVERSATION, "--format", "rttm").stdout)
    (rates,) = run_for_json("score", CONVERSATION, "--reference", rttm_path)
    assert list(rates.values()) == pytest.approx([0] * 6, abs=1e-4)


def test_score_counts_wrong_name_only_as_identification_error(database):
    database.rename("Linda", "Linda B.")
    rates = database.score(CONVERSATION, CONVERSATION_REFERENCE)
    assert rates.diarization_error < 0.1 < rates.identification_error


def test_score_reports_missing_reference(database, tmp_path):
    message = run_for_error("score", CONVERSATION, "--reference", tmp_path / "missing")
    assert "No such file" in message


def test_score_accepts_reference_of_renamed_recording(database, write_rttm):
    expected = database.score(CONVERSATION, CONVERSATION_REFERENCE)
    reference_path = write_rttm(CONVERSATION_TURNS, "team meeting 3")
    for audio in (CONVERSATION, read_cached_audio(CONVERSATION)):
        assert asdict(database.score(audio, reference_path)) == pytest.approx(asdict(expected))


def test_score_excludes_noscore_ranges(database, write_rttm):
    (start_s, end_s, _), *remaining_turns = CONVERSATION_TURNS
    assert database.score(CONVERSATION, write_rttm(remaining_turns)).false_alarm > 0.1

    noscore_line = f"NOSCORE conversation 1 {start_s} {end_s - start_s} <NA> <NA> <NA> <NA>\n"
    reference_path = write_rttm(remaining_turns, extra_lines=noscore_line)
    assert database.score(CONVERSATION, reference_path).diarization_error < 0.08


def test_score_rejects_reference_with_no_scored_speech(database, write_rttm):
    reference_path = write_rttm(CONVERSATION_TURNS, extra_lines="NOSCORE conversation 1 0 99\n")
    with pytest.raises(LabelsError, match="no speech in the time range"):
        database.score(CONVERSATION, reference_path)


@pytest.mark.parametrize(
    "time_range", [{"start_s": 10}, {"end_s": 24}, {"start_s": 10, "end_s": 30}]
)
def test_score_crops_reference_with_audio(database, time_range):
    rates = database.score(AudioFile(CONVERSATION, **time_range), CONVERSATION_REFERENCE)
    assert rates.diarization_error < 0.1


@pytest.mark.parametrize(
    ("turns", "recording_id", "expected_message"),
    [
        (MILLISECOND_TURNS, "conversation", "milliseconds"),
        ([*CONVERSATION_TURNS, (100, 110, "Al")], "conversation", "ends at 110.0 s, but the audio"),
        (UNRELATED_TURNS, "other", 'another recording: it is named "other"'),
        (UNRELATED_TURNS[:6], "other", 'another recording: it is named "other"'),
    ],
    ids=["milliseconds", "longer", "same duration", "shorter"],
)
@pytest.mark.parametrize(
    "audio", [CONVERSATION, AudioFile(CONVERSATION, end_s=35)], ids=["whole", "cropped"]
)
def test_score_rejects_mismatched_reference(
    database, write_rttm, audio, turns, recording_id, expected_message
):
    with pytest.raises(LabelsError, match=expected_message):
        database.score(audio, write_rttm(turns, recording_id))


def test_score_accepts_any_turns_under_matching_recording_id(database, write_rttm):
    assert database.score(CONVERSATION, write_rttm(UNRELATED_TURNS)).diarization_error > 0.5
