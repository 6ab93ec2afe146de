"""The dialogs that enroll, manage and audit speakers."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QInputDialog, QLabel, QMessageBox

from support.audio import (
    CONVERSATION,
    NAMES,
    create_silence,
    get_enrollment_path,
    read_enrollment,
    read_turn,
    write_audio,
)
from vqlive import Database
from vqlive.gui.speakers.audit_dialog import AuditDialog
from vqlive.gui.speakers.enrollment_dialog import EnrollmentDialog
from vqlive.gui.speakers.speakers_dialog import SpeakersDialog
from vqlive.gui.speakers.trim_dialog import TrimDialog
from vqlive.units import to_samples

NAME_COLUMN = 0
CHECK_COLUMN = 3  # of the speakers dialog
PROBLEM_COLUMN = 3  # of the audit dialog


def get_take_counts(database):
    return {speaker.name: len(speaker.takes) for speaker in database.speakers()}


def open_enrollment_dialog(app):
    app.trigger_action("Enroll…")
    return app.wait_for_dialog(EnrollmentDialog)


def record_complete_take(app, name):
    """Open the dialog and fill its recorder while the Record button has the keyboard focus."""
    app.open()
    dialog = open_enrollment_dialog(app)
    app.activate(dialog)
    dialog.record_button.setFocus()
    dialog.recorder.push(read_enrollment(name))
    app.wait_until(lambda: not dialog.record_button.isEnabled())
    return dialog


def save_dropped_file(app, name, path):
    dialog = open_enrollment_dialog(app)
    dialog.name_edit.setText(name)
    app.drop(dialog, path)
    app.click(dialog, "Save")
    return dialog


def open_speakers_dialog(app, selected_name):
    app.open()
    app.press("P")
    dialog = app.wait_for_dialog(SpeakersDialog)
    dialog.tree.setCurrentItem(dialog.tree.findItems(selected_name, Qt.MatchFlag.MatchExactly)[0])
    return dialog


def submit_input_dialog(app, text):
    input_dialog = app.wait_for_dialog(QInputDialog)
    input_dialog.setTextValue(text)
    input_dialog.accept()


def test_enrollment_from_microphone_makes_speaker_recognizable(database, mic, app):
    database.remove("Linda")
    app.open()
    mic.play(np.tile(read_enrollment("Linda"), 3))
    app.press("E")
    dialog = app.wait_for_dialog(EnrollmentDialog)
    assert any(str(database.path) in label.text() for label in dialog.findChildren(QLabel))
    assert dialog.input_selector.device.currentText().startswith("Default microphone")

    dialog.name_edit.setText("José María")
    app.click(dialog, "Record")
    app.wait_until(lambda: "enough to save" in dialog.hint_label.text())
    assert dialog.progress_bar.value() < 0.7 * dialog.progress_bar.maximum()
    assert get_take_counts(database) == {"Cori": 1, "John": 1}

    app.click(dialog, "Save")
    app.wait_until(dialog.preview.isVisible)
    mic.stop_playback()
    mic.play(np.tile(read_turn("Linda"), 3))
    app.wait_until(lambda: dialog.preview.verdict_card.content.title == "Recognized")
    app.click(dialog, "Done")
    app.wait_until(lambda: app.headline.title == "José María")


def test_enrollment_during_replay_uses_private_microphone(scripted_mic, app):
    app.open(CONVERSATION)
    dialog = open_enrollment_dialog(app)
    assert not app.transport.is_running
    dialog.name_edit.setText("John")
    app.click(dialog, "Record")
    scripted_mic.play(read_enrollment("John"))
    app.wait_until(lambda: dialog.hint_label.text() == "That is enough. Press Save.")

    app.click(dialog, "Save")
    app.wait_until(dialog.preview.isVisible)
    scripted_mic.play(np.tile(read_turn("John"), 3))
    app.wait_until(lambda: dialog.preview.verdict_card.content.title == "Recognized")
    app.click(dialog, "Done")


def test_enrollment_checks_each_consecutive_speaker(mic, app):
    dialog = record_complete_take(app, "John")
    app.wait_until(lambda: dialog.check_label.text() == "✓ One speaker, clearly recorded.")
    dialog.name_edit.setText("John")
    app.click(dialog, "Save and enroll next")
    app.wait_until(lambda: not dialog.name_edit.text())
    assert get_take_counts(Database()) == {"John": 1}

    dialog.recorder.push(read_enrollment("John"))
    app.wait_until(lambda: dialog.check_label.text() == "⚠ The recording sounds like “John”.")


def test_enrollment_input_selection_applies_to_main_window(mic, app):
    window = app.open()
    app.press("E")
    device_selector = app.wait_for_dialog(EnrollmentDialog).input_selector.device
    app.wait_until(lambda: device_selector.itemData(1))
    device_name = device_selector.itemData(1)
    app.select_item(device_selector, device_name)
    assert app.controller.audio_input == (device_name, None)
    assert window.input_selector.device.currentText() == device_name


@pytest.mark.os_specific
def test_enrollment_playback_and_restart_store_no_audio(mic, app, home, tmp_path):
    window = app.open()
    app.click(window, "Enroll")
    dialog = app.wait_for_dialog(EnrollmentDialog)
    app.click(dialog, "Record")
    mic.play(read_enrollment("John"))
    app.wait_until(lambda: dialog.recorder.speech_s > 1.5)
    app.click(dialog, "Pause")
    assert not dialog.save_button.isEnabled()

    output_path = tmp_path / "output.raw"
    mic.record_output(output_path)
    app.click(dialog, "Play")
    app.wait_until(output_path.exists)
    app.wait_until(lambda: np.fromfile(output_path, np.float32).max(initial=0) > 0.1)
    mic.stop_playback()

    first_recorder = dialog.recorder
    app.click(dialog, "Start over")
    assert dialog.recorder.speech_s < first_recorder.speech_s
    app.click(dialog, "Pause")
    app.close()
    assert [path.name for path in home.rglob("*") if path.is_file()] == ["window.ini"]


def test_enrollment_retains_complete_take_while_name_is_typed(mic, app):
    dialog = record_complete_take(app, "John")
    app.qtbot.keyClicks(QApplication.focusWidget(), "Sam Lee")
    app.press("Return")
    app.click(dialog, "Done")
    assert get_take_counts(Database()) == {"Sam Lee": 1}


def test_enrollment_enter_key_adds_take_to_existing_name(database, mic, app):
    dialog = record_complete_take(app, "John")
    dialog.name_edit.setText("John")
    app.press("Return")
    app.activate(app.wait_for_dialog(QMessageBox))
    app.press("Return")
    app.click(dialog, "Done")
    assert get_take_counts(database)["John"] == 2


@pytest.mark.parametrize("action", ["escape", "restart", "quit"])
def test_enrollment_asks_before_discarding_take(mic, app, action):
    dialog = record_complete_take(app, "John")
    original_recorder = dialog.recorder
    request_discard = {
        "escape": lambda: app.qtbot.keyClick(dialog, Qt.Key.Key_Escape),
        "restart": lambda: app.click(dialog, "Start over"),
        "quit": app.window.close,
    }[action]

    request_discard()
    assert "Discard" in app.answer_question("Cancel")
    assert dialog.isVisible()
    assert dialog.recorder is original_recorder

    request_discard()
    app.answer_question("Discard")
    if action == "restart":
        assert dialog.recorder is not original_recorder
    else:
        app.wait_until_closed()
    app.wait_until(lambda: app.window.isVisible() == (action != "quit"))


def test_enrollment_during_demo_writes_to_user_database(app):
    app.open(demo=True)
    dialog = save_dropped_file(app, "李明", get_enrollment_path("John"))
    app.click(dialog, "Done")
    assert get_take_counts(Database()) == {"李明": 1}


def test_enrollment_never_overwrites_duplicate_name(database, app):
    app.open()
    dialog = save_dropped_file(app, " John ", get_enrollment_path("John"))
    assert "already enrolled" in app.answer_question("Cancel")
    assert get_take_counts(database)["John"] == 1

    app.click(dialog, "Save")
    app.answer_question("Add recording")
    app.click(dialog, "Done")
    assert get_take_counts(database)["John"] == 2


def test_enrollment_warns_of_duplicate_speaker(database, app):
    app.open()
    dialog = save_dropped_file(app, "Johnny", get_enrollment_path("John"))
    assert "sounds like “John”" in app.answer_question("Save anyway")
    app.click(dialog, "Done")
    assert "Johnny" in get_take_counts(database)


def test_enrollment_reports_silent_file_and_stays_open(database, app, tmp_path):
    app.open()
    silent_path = write_audio(tmp_path / "silent.wav", create_silence(9))
    dialog = save_dropped_file(app, "Al", silent_path)
    app.wait_until(lambda: "too little speech" in dialog.hint_label.text())
    assert dialog.isVisible()
    assert list(get_take_counts(database)) == list(NAMES)


def test_enrollment_warns_of_quiet_file_before_and_after_saving(app, tmp_path):
    app.open()
    quiet_path = write_audio(tmp_path / "far.wav", read_enrollment("John") / 100)
    dialog = save_dropped_file(app, "John", quiet_path)
    assert "“far.wav” is too quiet" in app.answer_question("Save anyway")
    app.wait_until(dialog.preview.isVisible)
    assert "too quiet" in dialog.preview.saved_label.text()
    assert dialog.preview.saved_label.property("role") == "warning"


def test_preview_explains_mismatch_and_adds_recording(scripted_mic, app):
    app.open()
    dialog = open_enrollment_dialog(app)
    dialog.name_edit.setText("John")
    dialog.recorder.push(read_enrollment("John")[: to_samples(10)])
    app.click(dialog, "Save")
    app.wait_until(dialog.preview.isVisible)
    app.play_speech(scripted_mic, read_turn("Linda"))
    verdict_card = dialog.preview.verdict_card
    app.wait_until(lambda: verdict_card.content.title == "Not recognized")
    assert "may be too little" in verdict_card.content.caption

    app.click(dialog, "Add a recording")
    dialog.recorder.push(read_enrollment("John")[to_samples(10) :])
    app.click(dialog, "Save")
    app.click(dialog, "Done")
    assert get_take_counts(Database()) == {"John": 2}


def test_speakers_dialog_adds_plays_and_deletes_take(database, app, tmp_path):
    dialog = open_speakers_dialog(app, "John")
    app.click(dialog, "Add recording…")
    enrollment_dialog = app.wait_for_dialog(EnrollmentDialog)
    app.click(enrollment_dialog, "Use files…")
    app.select_file(write_audio(tmp_path / "hall.wav", read_turn("John")))
    app.click(enrollment_dialog, "Save")
    app.click(enrollment_dialog, "Done")
    take_item = dialog.tree.currentItem().child(1)
    assert take_item.text(NAME_COLUMN) == "hall.wav"

    dialog.tree.setCurrentItem(take_item)
    app.click(dialog, "Play")
    app.click(dialog, "Stop playing")
    app.click(dialog, "Delete recording…")
    app.answer_question("Delete")
    app.wait_until(lambda: [take.label for take in database.speakers()[1].takes] == ["John.opus"])


def test_speakers_dialog_renames_and_removes_speaker(database, app):
    markup_name = "<b>Al</b>"
    dialog = open_speakers_dialog(app, "Cori")
    app.click(dialog, "Rename speaker…")
    submit_input_dialog(app, "John")
    assert "already enrolled" in app.answer_question("OK")
    app.click(dialog, "Rename speaker…")
    submit_input_dialog(app, markup_name)
    app.wait_until(lambda: dialog.tree.currentItem().text(NAME_COLUMN) == markup_name)

    app.click(dialog, "Remove speaker…")
    assert markup_name in app.answer_question("Cancel")
    assert len(get_take_counts(database)) == 3
    app.click(dialog, "Remove speaker…")
    app.answer_question("Remove")
    app.wait_until(lambda: dialog.tree.topLevelItemCount() == 2)
    assert list(get_take_counts(database)) == ["John", "Linda"]


def test_speakers_dialog_exports_and_imports_with_name_conflict(database, app, tmp_path):
    archive_path = tmp_path / "all.vqlive"
    dialog = open_speakers_dialog(app, "Cori")
    app.click(dialog, "Export…")
    app.select_file(archive_path)
    app.wait_until(lambda: "Exported 3" in dialog.status_label.text())

    database.remove("John", "Linda")
    app.click(dialog, "Import…")
    app.select_file(archive_path)
    assert "Cori" in app.answer_question("Keep both")
    app.wait_until(lambda: "Imported 3 of 3" in dialog.status_label.text())
    assert list(get_take_counts(database)) == ["Cori", "Cori (2)", "John", "Linda"]


def test_speakers_dialog_checks_moves_and_trims_take(database, app):
    database.enroll("Cori", read_turn("Linda"), add=True, force=True)
    dialog = open_speakers_dialog(app, "Cori")
    take_item = dialog.tree.currentItem().child(1)
    app.wait_until(lambda: "⚠ Sounds like “Linda”" in take_item.text(CHECK_COLUMN))

    dialog.tree.setCurrentItem(take_item)
    app.click(dialog, "Move recording…")
    submit_input_dialog(app, "Linda")
    app.wait_until(lambda: dialog.tree.currentItem().childCount() == 1)
    assert get_take_counts(database) == {"Cori": 1, "John": 1, "Linda": 2}

    dialog.tree.setCurrentItem(dialog.tree.currentItem().child(0))
    app.click(dialog, "Trim recording…")
    trim_dialog = app.wait_for_dialog(TrimDialog)
    trim_dialog.start_spin_box.setValue(2)
    trim_dialog.end_spin_box.setValue(12)
    app.click(trim_dialog, "Trim")
    app.wait_until(lambda: database.speakers()[0].takes[0].duration_s == 10)


def test_audit_dialog_reports_problems_and_applies_suggested_action(database, app):
    database.enroll("Cori", read_enrollment("Cori")[: to_samples(6.875)], replace=True)
    database.enroll("John", read_turn("Linda"), add=True, force=True)
    app.click(open_speakers_dialog(app, "Cori"), "Check speakers")
    table = app.wait_for_dialog(AuditDialog).table

    def get_problems_by_name():
        rows = map(table.topLevelItem, range(table.topLevelItemCount()))
        return {row.text(NAME_COLUMN): row.text(PROBLEM_COLUMN) for row in rows}

    app.wait_until(get_problems_by_name)
    assert get_problems_by_name() == {
        "Cori": "Needs more speech",
        "John": "A recording sounds like “Linda”",
        "Linda": "None",
    }
    app.click(table, "Move recording…")
    app.wait_for_dialog(QInputDialog).accept()
    app.wait_until(lambda: get_problems_by_name().get("John") == "None")
