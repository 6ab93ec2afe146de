"""Exporting results, audio and screenshots from the window."""

import re

import numpy as np
import pytest
from PySide6.QtGui import QImage

from support.audio import (
    CONVERSATION,
    get_name_sequence,
    read_cached_audio,
    read_turn,
    write_audio,
)
from support.commands import run_vqlive
from support.files import is_private

DECIMAL_PATTERN = re.compile(r"\d+\.\d+")


def parse_decimals(text):
    return [float(decimal) for decimal in DECIMAL_PATTERN.findall(text)]


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize(
    ("action_text", "output_format"),
    [
        ("Scores as CSV…", "csv"),
        ("Scores as JSON lines…", "json"),
        ("Turns as RTTM…", "rttm"),
        ("Turns as Audacity labels…", "audacity"),
        ("Subtitles as SRT…", "srt"),
        ("Subtitles as WebVTT…", "vtt"),
        ("Talk time summary…", "summary"),
    ],
)
def test_results_export_equals_track_command(database, app, tmp_path, action_text, output_format):
    path = tmp_path / "output.txt"
    app.open(CONVERSATION)
    app.export(action_text, path)
    actual = path.read_text()
    expected = run_vqlive("track", CONVERSATION, "--format", output_format).stdout
    assert DECIMAL_PATTERN.sub("", actual) == DECIMAL_PATTERN.sub("", expected)
    assert parse_decimals(actual) == pytest.approx(parse_decimals(expected), abs=1e-4)


def test_speaker_audio_export_equals_split_command(database, app, tmp_path):
    window_directory = tmp_path / "window"
    command_directory = tmp_path / "command"
    window_directory.mkdir()
    app.open_zoomed_out(CONVERSATION)
    app.export("Audio of each speaker…", window_directory)
    run_vqlive("split", CONVERSATION, "--out", command_directory)
    assert len(read_directory(window_directory)) == 4
    assert read_directory(window_directory) == read_directory(command_directory)


@pytest.mark.os_specific
def test_screenshot_export_has_size_of_window(database, app, tmp_path):
    window = app.open(CONVERSATION)
    app.trigger_action("Screenshot as PNG…")
    app.select_file(tmp_path / "view")
    path = tmp_path / "view.png"
    app.wait_until(path.exists)
    assert QImage(str(path)).size() == window.size()


@pytest.mark.os_specific
def test_recent_audio_export_writes_one_private_replayable_file(database, mic, app, home, tmp_path):
    original_bytes = database.path.read_bytes()
    window = app.open()
    mic.play(np.tile(read_turn("John", 1), 5))
    app.wait_until(lambda: app.get_talk_s("John") > 1.5)

    path = tmp_path / "recent.flac"
    app.export("Save the last 30 seconds…", path)
    assert is_private(path)
    file_names = {file.name for file in home.rglob("*") if file.is_file()}
    assert file_names <= {"speakers.db", "window.ini"}
    assert database.path.read_bytes() == original_bytes

    app.drop(window, path)
    app.wait_until(lambda: "recent.flac" in window.windowTitle())
    app.wait_until(lambda: app.transport.session.is_finished)
    _, updates = app.transport.get_updates()
    assert get_name_sequence(updates) == ["John"]


def test_closing_window_waits_for_export(database, app, tmp_path):
    repeat_count = 15
    samples = np.tile(read_cached_audio(CONVERSATION), repeat_count)
    app.open(write_audio(tmp_path / "long.wav", samples))
    path = tmp_path / "output.jsonl"
    app.trigger_action("Scores as JSON lines…")
    app.select_file(path)
    app.close()
    # The conversation has just over 400 updates.
    assert len(path.read_text().splitlines()) > repeat_count * 400
