"""Undo and Redo of each kind of edit."""

from typing import NamedTuple

import pytest

from support.audio import CONVERSATION, create_silence, read_turn
from support.window_driver import LINDA_S, UNENROLLED_S
from vqlive.system.paths import get_resource_path

UNDO = "Ctrl+Z"
REDO = "Ctrl+Shift+Z"
ORIGINAL_TAKE_COUNTS = {"Cori": 1, "John": 1, "Linda": 1}


class EditState(NamedTuple):
    """Who speaks at the playhead in each track, and what the database contains."""

    live_speaker: str | None
    offline_speaker: str | None
    take_counts: dict[str, int]


LINDA_STATE = EditState("Linda", "Linda", ORIGINAL_TAKE_COUNTS)
UNNAMED_STATE = EditState(None, None, ORIGINAL_TAKE_COUNTS)
NAMED_STATE = EditState("Sam", "Sam", ORIGINAL_TAKE_COUNTS | {"Sam": 1})


def get_edit_state(app):
    """Return the state of a paused replay, once all edits have taken effect."""
    app.wait_for_edits()
    offline_turn = app.timeline.tracks["Offline"].get_turn(app.get_position_s())
    return EditState(app.snapshot.result.speaker, offline_turn.speaker, app.get_take_counts())


def name_guest(app, name):
    """Open the conversation in the turn of its unenrolled speaker, and enroll them as `name`."""
    app.open_paused(CONVERSATION, UNENROLLED_S)
    app.press("Return")
    app.type_line(name)
    app.wait_until(lambda: f"is now {name}" in app.message)


def test_redo_enrolls_new_name_again_each_time(database, app):
    name_guest(app, "Sam")
    assert get_edit_state(app) == NAMED_STATE
    for redo_key in (REDO, "Ctrl+Y"):
        app.press(UNDO)
        assert get_edit_state(app) == UNNAMED_STATE
        app.press(redo_key)
        assert get_edit_state(app) == NAMED_STATE
    assert database.identify(read_turn("Unenrolled")).speaker == "Sam"


@pytest.mark.parametrize(
    ("keys", "expected_state"),
    [
        pytest.param((UNDO, REDO), NAMED_STATE, id="undo-redo"),
        pytest.param((UNDO, REDO, UNDO), UNNAMED_STATE, id="undo-redo-undo"),
        pytest.param((UNDO, REDO, UNDO, REDO), NAMED_STATE, id="undo-redo-undo-redo"),
    ],
)
def test_undo_and_redo_need_not_wait_for_database(database, app, keys, expected_state):
    name_guest(app, "Sam")
    app.wait_for_edits()
    app.press(*keys)
    assert get_edit_state(app) == expected_state


def test_redo_restores_assignment_with_forced_take_without_asking_again(database, app):
    window = app.open_paused(CONVERSATION, LINDA_S)
    app.press("2")  # John
    app.click(window.status_bar, "Save anyway")
    assigned_state = EditState("John", "John", ORIGINAL_TAKE_COUNTS | {"John": 2})
    assert get_edit_state(app) == assigned_state

    app.press(UNDO)
    assert get_edit_state(app) == LINDA_STATE
    app.press(REDO)
    assert get_edit_state(app) == assigned_state
    assert window.editor.take_saver.confirmation is None


def test_redo_of_assignment_does_not_store_declined_take(database, app):
    window = app.open_paused(CONVERSATION, LINDA_S)
    app.press("2")  # John
    app.click(window.status_bar, "Don’t save")
    app.press(UNDO)
    assert get_edit_state(app) == LINDA_STATE
    app.press(REDO)
    assert get_edit_state(app) == EditState("John", "John", ORIGINAL_TAKE_COUNTS)


def test_redo_of_assignment_uses_speakers_current_name(database, app):
    window = app.open_paused(CONVERSATION, LINDA_S)
    app.press("2")  # John
    app.click(window.status_bar, "Save anyway")
    app.wait_for_edits()
    app.press(UNDO)
    app.wait_for_edits()

    database.rename("John", "Zed")
    app.wait_until(lambda: app.controller.find_speaker("Zed"))
    app.press(REDO)
    assert get_edit_state(app) == EditState("Zed", "Zed", {"Cori": 1, "Linda": 1, "Zed": 2})


def test_redo_restores_rejection(database, app):
    app.open_paused(CONVERSATION, LINDA_S)
    app.press("0")
    assert get_edit_state(app) == UNNAMED_STATE
    guest_title = app.headline.title

    app.press(UNDO)
    assert get_edit_state(app) == LINDA_STATE
    app.press(REDO)
    assert get_edit_state(app) == UNNAMED_STATE
    assert app.headline.title == guest_title


def test_redo_restores_rejection_of_name_that_was_enrolled_again(database, app):
    name_guest(app, "Sam")
    app.wait_for_edits()
    app.press("0")
    assert get_edit_state(app) == UNNAMED_STATE

    for key, state in zip((UNDO, UNDO, REDO, REDO), (NAMED_STATE, UNNAMED_STATE) * 2, strict=True):
        app.press(key)
        assert get_edit_state(app) == state


def test_redo_after_reset_does_not_relabel_new_speech(database, scripted_mic, app):
    speech = read_turn("Linda")
    window = app.open()
    app.select_item(window.settings.preset, "paper-mfcc")
    app.wait_until(lambda: app.controller.enrolled)
    app.play_speech(scripted_mic, speech)
    app.press("0")
    app.wait_until(lambda: app.headline.kind == "unknown")
    app.press(UNDO, "R")
    app.wait_until(lambda: app.transport.history.end_index == 0)

    app.play_speech(scripted_mic, speech)
    assert app.headline.title == "Linda"
    app.press(REDO)
    app.play_speech(scripted_mic, create_silence(0.1))  # the session applies requests first
    assert app.headline.title == "Linda"


def test_redo_enrolls_selection_again(database, app):
    database.remove("Linda")
    app.open_zoomed_out(CONVERSATION)
    app.drag("spectrogram", 0.1, 5.4)
    app.press("Shift+E")
    app.type_line("Linda")
    app.wait_until(lambda: "as a recording of Linda" in app.message)
    (original_take,) = app.controller.find_speaker("Linda").takes

    app.press(UNDO)
    app.wait_for_edits()
    assert app.get_take_counts() == {"Cori": 1, "John": 1}
    app.drag("spectrogram", 6, 8)  # Redo must not use the new selection
    app.press(REDO)
    app.wait_for_edits()
    (take,) = app.controller.find_speaker("Linda").takes
    assert take.duration_s == original_take.duration_s
    assert database.identify(read_turn("Linda", 1)).speaker == "Linda"


def open_with_reference(app):
    window = app.open_zoomed_out(CONVERSATION)
    app.drop(window, get_resource_path("demo/conversation.txt"))
    app.wait_until(lambda: app.timeline.reference)
    return window


def get_turns(app, track_title):
    app.wait_for_edits()
    return app.timeline.tracks[track_title].get_turns()


@pytest.mark.parametrize("track_title", ["Offline", "Reference"])
def test_redo_restores_each_edit_of_turn(database, app, track_title):
    open_with_reference(app)
    original_turns = get_turns(app, track_title)
    for key in ("S", "[", "]", "Del", "1"):
        app.click_at(track_title, 3)
        app.press(key)
        edited_turns = get_turns(app, track_title)
        assert edited_turns != original_turns

        app.press(UNDO, REDO)
        assert get_turns(app, track_title) == edited_turns
        assert app.timeline.has_unsaved_edits
        app.press(UNDO)
        assert get_turns(app, track_title) == original_turns
        assert not app.timeline.has_unsaved_edits


@pytest.mark.parametrize("track_title", ["Offline", "Reference"])
def test_edge_drag_is_one_undo_step(database, app, track_title):
    window = open_with_reference(app)
    original_turns = get_turns(app, track_title)
    step_count = window.editor.undo_stack.count()

    app.click_at(track_title, 37)
    app.drag(track_title, original_turns[-1].start_s + 0.05, 34.2, 33.9, 33.5)
    dragged_turns = get_turns(app, track_title)
    assert dragged_turns[-1].start_s == pytest.approx(33.5, abs=0.1)
    assert window.editor.undo_stack.count() == step_count + 1

    app.press(UNDO)
    assert get_turns(app, track_title) == original_turns
    app.press(REDO)
    assert get_turns(app, track_title) == dragged_turns


def test_new_edit_discards_redo(database, app):
    window = app.open_paused(CONVERSATION, LINDA_S)
    app.press("0", UNDO)
    assert window.editor.undo_stack.canRedo()
    app.press("S", REDO)
    assert get_edit_state(app) == LINDA_STATE


def test_source_change_discards_undo_and_redo(database, app):
    window = app.open_paused(CONVERSATION, LINDA_S)
    app.press("S", "0", UNDO)
    app.click(window, "Use the microphone")
    app.answer_question("Don’t save")
    app.wait_until(lambda: app.transport.microphone)
    assert not window.editor.undo_stack.canUndo()
    assert not window.editor.undo_stack.canRedo()
