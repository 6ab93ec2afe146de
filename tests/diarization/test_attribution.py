"""Putting speakers on a transcript, from its cues to the subtitles that other programs read."""

import io
import json

import av
import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.audio import CONVERSATION, CONVERSATION_TURNS, TRANSCRIPT
from support.commands import run_for_error, run_for_json, run_vqlive
from vqlive import Cue, Turn
from vqlive.diarization.attribution import attribute_cues
from vqlive.formats.cues import Word
from vqlive.formats.subtitles import format_subtitles
from vqlive.formats.transcripts import read_transcript

TURNS = [Turn(0, 2, "Ann"), Turn(2, 4, None, guest=1)]


def create_cue(text, times_s):
    """Return a cue whose words are separated by spaces, and lie between consecutive `times_s`."""
    offsets = [0, *(index + 1 for index, character in enumerate(text) if character == " ")]
    words = tuple(map(Word, offsets, times_s, times_s[1:]))
    return Cue(min(times_s), max(times_s), None, text=text, words=words)


def summarize_cues(cues):
    return [(cue.start_s, cue.end_s, cue.voice, cue.text) for cue in cues]


def format_as_text(cues, output_format):
    return "".join(f"{line}\n" for line in format_subtitles(cues, output_format))


@pytest.mark.parametrize(
    ("start_s", "end_s", "expected_voice"),
    [(0.5, 3, "Ann"), (1.5, 3, "guest-1"), (1, 1, "Ann"), (4.2, 5, "guest-1"), (6, 7, None)],
)
def test_cue_without_word_times_gets_its_main_speaker(start_s, end_s, expected_voice):
    actual = attribute_cues([Cue(start_s, end_s, None, text="a b")], TURNS)
    assert summarize_cues(actual) == [(start_s, end_s, expected_voice, "a b")]


def test_cue_is_split_for_a_short_reply():
    actual = attribute_cues([create_cue("All clear? Yes.", [1, 1.5, 2, 2.25])], TURNS)
    assert summarize_cues(actual) == [(1, 2, "Ann", "All clear?"), (2, 2.25, "guest-1", "Yes.")]


def test_split_prefers_sentence_end_to_inexact_word_times():
    cue = create_cue("Go ahead. I agree entirely.", [1, 1.4, 1.75, 2, 2.5, 3])
    assert [part.text for part in attribute_cues([cue], TURNS)] == [
        "Go ahead.",
        "I agree entirely.",
    ]


def test_cue_is_not_split_by_an_overlapping_speaker():
    turns = [Turn(0, 4, "Ann"), Turn(1, 3, "Bob")]
    (cue,) = attribute_cues([create_cue("One. Two. Three.", [0, 1, 3, 4])], turns)
    assert cue.speaker == "Ann"


@given(st.lists(st.integers(0, 50).map(lambda tenths: tenths / 10), min_size=2, max_size=12))
def test_split_preserves_text_and_time_range_for_any_word_times(times_s):
    cue = create_cue(" ".join(f"w{index}." for index in range(len(times_s) - 1)), times_s)
    parts = attribute_cues([cue], TURNS)
    assert " ".join(part.text for part in parts) == cue.text
    assert all(cue.start_s <= part.start_s <= part.end_s <= cue.end_s for part in parts)


@pytest.mark.parametrize("output_format", ["srt", "vtt"])
def test_styles_survive_a_split_and_names_are_not_repeated(tmp_path, output_format):
    path = tmp_path / "styled.vtt"
    path.write_text("WEBVTT\n\n00:01.000 --> 00:03.000\nSay <i>it. <00:02.000>No</i> way\n")
    text = format_as_text(attribute_cues(read_transcript(path).cues, TURNS), output_format)
    assert "\nAnn: Say <i>it.</i>\n" in text
    assert "\nGuest 1: <i>No</i> way\n" in text
    path.write_text(text)
    assert format_as_text(attribute_cues(read_transcript(path).cues, TURNS), output_format) == text


@pytest.mark.parametrize("output_format", ["srt", "vtt"])
@pytest.mark.parametrize("text", ["<b>x</b> &amp; AT&T", "a --> b", "one\n\ntwo", "<unk>"])
def test_subtitles_preserve_cue_text_for_ffmpeg(output_format, text):
    subtitles = format_as_text([Cue(1, 2, "Ann", text=text)], output_format)
    with av.open(io.BytesIO(subtitles.encode())) as container:
        (packet,) = [packet for packet in container.demux() if packet.size]
        (event,) = packet.decode()
    expected = "Ann: " + text.replace("\n\n", "\\N")
    assert event.dialogue.decode().replace("\u2060", "").replace("\n", "\\N") == expected


def test_track_splits_one_long_cue_at_every_change_of_speaker(database, tmp_path):
    document = json.loads(TRANSCRIPT.read_text("utf-8"))
    words = [word for segment in document["segments"] for word in segment["words"]]
    segment = {"start": 0, "end": 40, "text": document["text"], "words": words}
    path = tmp_path / "one-cue.json"
    path.write_text(json.dumps([segment]))
    records = run_for_json("track", CONVERSATION, "--transcript", path)
    expected = [turn.speaker.replace("Unenrolled", "guest-1") for turn in CONVERSATION_TURNS]
    assert [record["voice"] for record in records] == expected
    first_words = [record["text"].split()[0] for record in records]
    assert first_words == ["Welcome", "Watch", "The", "I", "Quite", "When", "Now"]


def test_track_and_python_give_the_same_cues(database):
    output = run_vqlive("track", CONVERSATION, "--transcript", TRANSCRIPT, "--format", "vtt").stdout
    expected = [
        (round(1000 * cue.start_s), f"{cue.speaker or 'Guest 1'}: {cue.text}")
        for cue in database.label_transcript(CONVERSATION, TRANSCRIPT)
    ]
    actual = [(cue.start, cue.plaintext) for cue in pysubs2.SSAFile.from_string(output)]
    assert actual == expected


def test_track_writes_subtitles_in_utf8_under_any_locale(database, tmp_path, monkeypatch):
    path = tmp_path / "chinese.srt"
    path.write_text("1\n00:00:01,000 --> 00:00:02,000\n你好\n", "utf-8")
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    output = run_vqlive("track", CONVERSATION, "--transcript", path, "--format", "srt").stdout
    assert "Linda: 你好" in output


def test_track_rejects_transcript_that_starts_after_the_audio(database, tmp_path):
    path = tmp_path / "shifted.srt"
    path.write_text("1\n01:00:01,000 --> 01:00:02,000\nWelcome\n")
    assert "start after the audio ends" in run_for_error(
        "track", CONVERSATION, "--transcript", path
    )


def test_track_rejects_transcript_with_a_format_that_has_no_text(database):
    message = run_for_error("track", CONVERSATION, "--transcript", TRANSCRIPT, "--format", "rttm")
    assert "--transcript needs --format" in message
