"""Opening a file in the window, and controlling its playback."""

import os
import sys

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

from support.audio import CONVERSATION, read_cached_audio, read_turn, write_audio
from vqlive import input_devices
from vqlive.units import UPDATE_S
from vqlive.viewmodel.outputs import JsonOutput


def test_overview_seeks_to_scores_equal_to_track(database, app):
    expected_updates = list(database.track(CONVERSATION))
    overview = app.open_paused(CONVERSATION, 0).overview_bar.overview
    for fraction in (0.75, 0.1, 0.5):
        position = QPoint(round(overview.width() * fraction), overview.height() // 2)
        app.qtbot.mouseClick(overview, Qt.MouseButton.LeftButton, pos=position)
        app.transport.poll()
        result = app.snapshot.result
        expected = expected_updates[round(result.time_s / UPDATE_S) - 1]
        assert result.time_s == pytest.approx(fraction * app.transport.duration_s, abs=0.25)
        assert result.scores == pytest.approx(expected.scores, rel=1e-4)

    overview.setFocus()
    app.press("Left")
    app.transport.poll()
    assert app.snapshot.result.time_s == pytest.approx(result.time_s - 1)


def test_replay_stops_at_end_unless_looping(database, app):
    overview_bar = app.open(CONVERSATION).overview_bar
    app.select_item(overview_bar.speed, "Fastest")
    app.wait_until(lambda: not app.transport.is_running)
    assert app.transport.get_position() == len(read_cached_audio(CONVERSATION))

    app.select_item(overview_bar.speed, "1×")
    overview_bar.loop.click()
    app.transport.seek(app.transport.duration_s - 0.3)
    app.press("Space")
    app.wait_until(lambda: app.transport.is_running and 0 < app.get_position_s() < 5)


@pytest.mark.linux("a loudspeaker that can be unplugged")
def test_replay_plays_on_device_added_after_start(database, app, tmp_path, request):
    assert not input_devices()
    app.open_paused(CONVERSATION, 6)  # at the start of John's turn
    app.wait(0.5)
    output_path = tmp_path / "output.raw"
    request.getfixturevalue("mic").record_output(output_path)
    app.press("Space")
    app.wait_until(lambda: app.get_position_s() > 11)
    assert database.identify(np.fromfile(output_path, np.float32)).best == "John"


@pytest.mark.os_specific
def test_replay_is_not_blocked_by_full_json_pipe(database, app):
    read_descriptor, write_descriptor = os.pipe()
    nearly_full_byte_count = 60_000 if sys.platform == "linux" else 4000
    os.write(write_descriptor, bytes(nearly_full_byte_count))
    window = app.open(CONVERSATION)
    window.presentation.set_json_output(JsonOutput(write_descriptor, changes_only=False))
    app.select_item(window.overview_bar.speed, "16×")
    app.wait_until(lambda: not app.transport.is_running)
    os.close(read_descriptor)
    app.close()
    os.close(write_descriptor)


def test_dropping_unreadable_file_leaves_current_file_open(database, app, tmp_path):
    path = tmp_path / "notes.wav"
    path.write_text("not audio")
    window = app.open(CONVERSATION)
    original_transport = app.transport
    app.drop(window, path)
    app.wait_until(lambda: "notes.wav: contains no readable audio" in app.message)
    assert app.transport is original_transport


def test_window_reports_unreadable_file_and_can_open_another(database, app, tmp_path):
    path = tmp_path / "notes.wav"
    path.write_text("not audio")
    window = app.open(path)
    app.wait_until(lambda: "notes.wav: contains no readable audio" in app.message)
    app.click(window, "Open")
    app.select_file(write_audio(tmp_path / "memo.m4a", read_turn("Cori"), "aac", 44100))
    app.wait_until(lambda: app.headline.title == "Cori")
