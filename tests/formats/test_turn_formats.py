"""Turns as subtitles, checked with two independent readers, and as a summary table."""

import io

import av
import pysubs2
import pytest

from support.audio import CONVERSATION
from support.commands import run_vqlive
from vqlive import Turn
from vqlive.formats.turns import format_turns

WORD_JOINER = "\u2060"  # invisible
ASS_FIELDS_BEFORE_TEXT = 8


@pytest.mark.parametrize("output_format", ["srt", "vtt"])
@pytest.mark.parametrize("name", ["<b>Al</b>", "R&D &amp; co", "a --> b", "<font color=red>"])
def test_subtitles_preserve_markup_in_name_for_ffmpeg(output_format, name):
    turns = [Turn(3600.5, 3602, name), Turn(3603, 3604, None, guest=1)]
    text = "".join(f"{line}\n" for line in format_turns(turns, output_format, [name], "a.wav"))
    with av.open(io.BytesIO(text.encode())) as container:
        packets = [packet for packet in container.demux() if packet.size]
        ass_events = [cue.ass.decode() for packet in packets for cue in packet.decode()]
        assert float(packets[0].pts * packets[0].time_base) == 3600.5
    cue_texts = [event.split(",", ASS_FIELDS_BEFORE_TEXT)[-1] for event in ass_events]
    assert [cue_text.replace(WORD_JOINER, "") for cue_text in cue_texts] == [name, "Guest 1"]


@pytest.mark.parametrize("output_format", ["srt", "vtt"])
def test_subtitles_label_unenrolled_speakers_for_pysubs2(output_format):
    turns = [Turn(0, 1, None, guest=1), Turn(1, 2, None), Turn(2, 3, "Guest 1")]
    text = "\n".join(format_turns(turns, output_format, ["Guest 1"], "a.wav"))
    cues = pysubs2.SSAFile.from_string(text, output_format)
    assert [cue.plaintext for cue in cues] == ["Guest 1", "Unknown", "Guest 1_"]


def test_summary_reports_talk_time_of_guest(database):
    summary = run_vqlive("track", CONVERSATION, "--format", "summary").stdout
    assert "| <guest-1> | 0:04" in summary
