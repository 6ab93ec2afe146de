"""The timeline: score curves, zoom, navigation, selection and the context menu."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint

from support.audio import (
    CONVERSATION,
    CONVERSATION_TURNS,
    read_cached_audio,
    read_enrollment,
    read_turn,
)
from support.window_driver import JOHN_S, LINDA_S
from vqlive import read_audio
from vqlive.formats.text import format_time
from vqlive.units import UPDATE_S, to_samples

TURN_MENU_ITEMS = [
    "Give this turn to Cori\t1",
    "Give this turn to John\t2",
    "Give this turn to Linda\t3",
    "Rename the turn or speaker…",
    "Merge with another speaker…",
    "This is somebody else",
    "Split the turn at the playhead",
    "Start the turn at the playhead",
    "End the turn at the playhead",
    "Delete the turn",
]
SELECTION_MENU_ITEMS = [
    "Add the selection as a turn…",
    "Loop the selection",
    "Save the selection…",
    "Enroll from the selection…",
]
EXPLAIN_MENU_ITEM = "Explain this moment"


def get_result_at(app, time_s):
    """Return the update of the chunk that ends at `time_s`."""
    return app.transport.history.get_result(round(time_s / UPDATE_S) - 1)


def list_context_menu_items(app, area, time_s):
    menu = app.open_context_menu(area, time_s)
    texts = [action.text() for action in menu.actions() if not action.isSeparator()]
    menu.close()
    return texts


def test_curves_are_drawn_at_scores_and_thicker_for_identified_speaker(database, app):
    view = app.open_paused(CONVERSATION, LINDA_S).timeline_view
    image = view.grab().toImage()
    plot = view.get_layout().curves
    background_color = image.pixel(plot.topLeft() - QPoint(2, 0))
    low, high = app.snapshot.score_range
    x = round(view.time_to_x(3))

    thicknesses_px = {}
    for name, score in get_result_at(app, 3).scores.items():
        y = round(plot.top() + (high - score) / (high - low) * plot.height())
        colors = [image.pixel(x, y + offset) for offset in range(-3, 4)]
        thicknesses_px[name] = sum(color != background_color for color in colors)
    assert thicknesses_px["Linda"] >= 4
    assert min(thicknesses_px.values()) >= 1


def test_curves_show_guests_while_nobody_is_enrolled(app):
    view = app.open_paused(CONVERSATION, 32).timeline_view  # in Linda's second turn
    guests = app.snapshot.guests
    assert min(guests, key=lambda row: row.score).name == app.headline.title == "Guest 1"

    image = view.grab().toImage()
    plot = view.get_layout().curves
    low, high = app.snapshot.score_range
    for row in guests:
        score = app.transport.history.get_guest_scores_at(309)[row.label]
        y = round(plot.top() + (high - score) / (high - low) * plot.height())
        colors = {image.pixel(round(view.time_to_x(31)), y + offset) for offset in range(-3, 4)}
        assert colors != {image.pixel(plot.topLeft() - QPoint(2, 0))}


def test_curves_are_limited_to_best_six_of_many_speakers(database, app):
    window = app.open_paused(CONVERSATION, JOHN_S)
    john_id = app.controller.find_speaker("John").id
    original_color = window.appearance.get_speaker_color(john_id)

    samples = read_enrollment("Cori")[: to_samples(12.5)]
    for speed in np.linspace(1.2, 1.5, 9):
        resampled = np.interp(np.arange(0, len(samples), speed), np.arange(len(samples)), samples)
        database.enroll(f"A{speed:.2f}", resampled, force=True)
    app.wait_until(lambda: len(app.transport.history.speaker_index.names) == 12)
    app.seek(JOHN_S)
    assert len(app.snapshot.plotted_ids) == 6
    assert john_id in app.snapshot.plotted_ids
    assert window.appearance.get_speaker_color(john_id) == original_color


def test_hover_shows_scores_of_time_that_click_seeks_to(database, app):
    view = app.open_paused(CONVERSATION, 15).timeline_view
    position = app.get_point("curves", 10)
    # Two moves, since there is no event if the pointer is at `position` already.
    app.qtbot.mouseMove(view, position + QPoint(1, 1))
    app.qtbot.mouseMove(view, position)
    app.wait_until(view.readout.isVisible)
    app.wait(0.2)
    readout_text = view.readout.text()

    app.click_at("curves", 10)
    result = get_result_at(app, app.get_position_s())
    assert result.time_s == pytest.approx(10)
    assert readout_text.startswith(format_time(result.time_s))
    assert f"{result.scores['John']:.3f}   John" in readout_text


def test_viewport_zooms_and_pans_by_wheel_drag_and_keys(database, app):
    view = app.open_zoomed_out(CONVERSATION).timeline_view
    viewport = app.timeline.viewport
    assert (viewport.start_s, viewport.span_s) == (0, app.transport.duration_s)

    anchor = app.get_point("spectrogram", 30)
    app.scroll_wheel(view, anchor, 5)
    assert viewport.span_s < 10
    assert view.x_to_time(anchor.x()) == pytest.approx(30, abs=0.1)

    start_s = viewport.start_s
    app.drag("curves", 28, 30)
    assert viewport.start_s == pytest.approx(start_s - 2, abs=0.1)
    app.press("Ctrl+Right")
    assert viewport.start_s == pytest.approx(start_s - 2 + viewport.span_s / 4, abs=0.1)

    app.press(*["+"] * 5)
    assert viewport.span_s == 1
    assert app.transport.get_position() == 0


def test_live_viewport_stops_following_after_pan_until_resumed(database, mic, app):
    window = app.open()
    mic.play(np.tile(read_turn("Linda"), 3))
    app.wait_until(lambda: app.timeline.position_s > 4)
    app.press("+", "+", "+", "Ctrl+Left", "Ctrl+Left")
    start_s = app.timeline.viewport.start_s
    later_s = app.timeline.position_s + 0.5
    app.wait_until(lambda: app.timeline.position_s > later_s)
    assert app.timeline.viewport.start_s == start_s

    app.click(window, "Back to now")
    app.wait_until(lambda: app.timeline.viewport.end_s > later_s)


def test_keys_and_turn_list_navigate_between_turns(database, app):
    window = app.open_paused(CONVERSATION, 7)  # in turn 1
    window.side_tabs.setCurrentWidget(window.turn_list)
    for key, turn_index in ((".", 2), (".", 3), (",", 2)):
        app.press(key)
        expected_s = CONVERSATION_TURNS[turn_index].start_s
        assert app.get_position_s() == pytest.approx(expected_s, abs=0.15)

    app.wait_until(lambda: window.turn_list.currentIndex().row() == 2)
    window.turn_list.setFocus()
    app.press("Down", "Down")
    assert app.get_position_s() == pytest.approx(CONVERSATION_TURNS[4].start_s, abs=0.15)


def test_selection_can_be_saved_enrolled_and_looped(database, app, tmp_path):
    database.remove("Linda")
    app.open_zoomed_out(CONVERSATION)
    app.drag("spectrogram", 0.1, 5.4)
    start_s, end_s = app.timeline.selection
    assert (start_s, end_s) == pytest.approx((0.1, 5.4), abs=0.1)

    path = tmp_path / "selection.wav"
    app.export("Save the selection…", path)
    expected = read_cached_audio(CONVERSATION)[to_samples(start_s) : to_samples(end_s)]
    assert read_audio(path) == pytest.approx(expected.clip(-1, 1), abs=1e-4)

    app.press("Shift+E")
    app.type_line("Linda")
    app.wait_until(lambda: len(app.controller.speakers) == 3)
    assert database.identify(read_turn("Linda", 1)).speaker == "Linda"

    app.press("L")
    app.transport.seek(5.2)
    app.wait_until(lambda: app.transport.is_running and app.get_position_s() < 1)


def test_context_menu_lists_only_applicable_actions(database, app):
    app.open_zoomed_out(CONVERSATION)
    assert list_context_menu_items(app, "curves", 3) == [EXPLAIN_MENU_ITEM]

    app.drag("spectrogram", 1, 3)
    assert list_context_menu_items(app, "curves", 3) == [*SELECTION_MENU_ITEMS, EXPLAIN_MENU_ITEM]

    common_items = [*TURN_MENU_ITEMS, *SELECTION_MENU_ITEMS]
    assert list_context_menu_items(app, "Offline", 3) == [*common_items, EXPLAIN_MENU_ITEM]


def test_context_menu_assigns_clicked_turn_without_seeking(database, app):
    database.rename("Cori", "Al & Co")  # Qt would take a single "&" for a mnemonic
    app.open_zoomed_out(CONVERSATION)
    app.click_menu_item(app.open_context_menu("Offline", 20), "Give this turn to Al && Co\t1")
    app.wait_for_edits()
    assert app.timeline.tracks["Offline"].get_turn(20).speaker == "Al & Co"
    assert app.transport.get_position() == 0


def test_context_menu_rejects_name_of_clicked_turn(database, app):
    app.open_zoomed_out(CONVERSATION)
    app.click_menu_item(app.open_context_menu("Offline", JOHN_S), "This is somebody else")
    app.wait_for_edits()
    assert app.timeline.tracks["Offline"].get_turn(JOHN_S).guest
    assert app.timeline.tracks["Offline"].get_turn(25).speaker == "John"  # his other turn


def test_context_menu_freezes_lesson_at_clicked_time(database, app):
    window = app.open_zoomed_out(CONVERSATION)
    app.click_menu_item(app.open_context_menu("curves", JOHN_S), EXPLAIN_MENU_ITEM)
    app.wait_until(lambda: window.lesson.analysis)
    assert window.lesson_panel.isVisible()
    assert window.lesson.is_frozen
    assert window.lesson.analysis.speaker_matches[0].name == "John"
