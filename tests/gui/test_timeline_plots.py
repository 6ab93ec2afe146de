"""The timeline's waveform, pitch track and axis labels."""

import numpy as np
import pytest
from PySide6.QtCore import QRect
from PySide6.QtGui import QColor

from support.audio import CONVERSATION, create_silence, write_audio
from vqlive.units import RATE_HZ


def create_tone(frequency_hz, amplitude):
    """Return 2 s of a sine wave."""
    return amplitude * np.sin(2 * np.pi * frequency_hz * np.arange(2 * RATE_HZ) / RATE_HZ)


TONES = np.concatenate((create_tone(100, 0.19), create_silence(2), create_tone(400, 0.05)))


def find_rows(view, plot, time_s, color):
    """Return the rows of `plot` that have `color` at `time_s`, as fractions from the bottom."""
    image = view.grab().toImage()
    x = round(view.time_to_x(time_s))
    rows = [y for y in range(plot.top(), plot.bottom() + 1) if image.pixelColor(x, y) == color]
    return (plot.bottom() - np.array(rows)) / (plot.height() - 1)


def show_both_plots(view):
    view.set_waveform_visible(True)
    view.set_pitch_visible(True)


def assert_tones_are_plotted(window, start_s=0):
    view = window.timeline_view
    theme = window.appearance.theme
    layout = view.get_layout()
    for time_s, expected_height in ((1, 0.19 / 0.2), (3, 0), (5, 0.05 / 0.2)):
        rows = find_rows(view, layout.waveform, start_s + time_s, QColor(theme.muted))
        assert np.ptp(rows) == pytest.approx(expected_height, abs=0.04)

    low, silent, high = (
        find_rows(view, layout.pitch, start_s + time_s, QColor(theme.text)) for time_s in (1, 3, 5)
    )
    assert not len(silent)
    for rows, expected_hz in ((low, 100), (high, 400)):
        assert 60 * (500 / 60) ** rows.mean() == pytest.approx(expected_hz, rel=0.05)


def test_waveform_and_pitch_take_no_space_unless_visible(app):
    view = app.open_paused(CONVERSATION, 0).timeline_view
    original_layout = view.get_layout()
    assert original_layout.audio_area == original_layout.spectrogram

    show_both_plots(view)
    layout = view.get_layout()
    rows = [layout.waveform, layout.spectrogram, layout.pitch, *layout.tracks.values()]
    for upper, lower in zip(rows, [*rows[1:], layout.curves], strict=True):
        assert upper.top() < upper.bottom() < lower.top()

    view.set_waveform_visible(False)
    view.set_pitch_visible(False)
    assert view.get_layout() == original_layout


def test_waveform_and_pitch_follow_newly_opened_file(app, tmp_path):
    window = app.open_paused(CONVERSATION, 0)
    show_both_plots(window.timeline_view)
    previous_transport = app.transport
    window.open_file(str(write_audio(tmp_path / "tones.wav", TONES)))
    app.wait_until(lambda: app.transport is not previous_transport)
    app.transport.set_running(False)
    app.seek(0)
    assert_tones_are_plotted(window)


def test_waveform_and_pitch_follow_microphone(scripted_mic, app):
    window = app.open()
    show_both_plots(window.timeline_view)
    for block in np.split(TONES.astype(np.float32), 3):
        end_s = app.transport.duration_s + 1.9
        scripted_mic.play(block)
        app.wait_until(lambda end_s=end_s: app.timeline.position_s > end_s)
        window.timeline_view.grab()
    assert_tones_are_plotted(window)


def test_time_labels_at_both_edges_extend_into_margins(app):
    view = app.open_paused(CONVERSATION, 0).timeline_view
    app.timeline.viewport.set_range(10, 10)
    axis = view.get_layout().axis
    image = view.grab().toImage()
    for x in (axis.left(), axis.right() + 1):
        for left in (x - 12, x + 2):  # each half of the label
            area = image.copy(QRect(left, axis.top() + 5, 10, axis.height() - 5))
            colors = {area.pixel(i, j) for i in range(area.width()) for j in range(area.height())}
            assert len(colors) > 1
