"""Corrections that are combined with other corrections, with settings and with the database."""

import time

from support.audio import CONVERSATION, read_turn
from support.window_driver import JOHN_S, LINDA_S, UNENROLLED_S
from vqlive import Turn
from vqlive.audio.files import AudioFile
from vqlive.diarization.annotation import Annotation
from vqlive.diarization.labels import Identity
from vqlive.streaming.sources import FileSource
from vqlive.units import NO_SAMPLES, to_samples
from vqlive.viewmodel.project import Project, write_project
from vqlive.viewmodel.targets import Target
from vqlive.viewmodel.timeline import SelectedTurn

UNDO = "Ctrl+Z"
REDO = "Ctrl+Shift+Z"
UNENROLLED_RANGE = (18, 22.6)


class ReadLimit:
    """Stalls the reading of files once `limit_s` has been read, as a long file's analysis would."""

    def __init__(self, monkeypatch):
        self.limit_s = 0
        self._sample_count = 0
        self._read = FileSource.read
        monkeypatch.setattr(FileSource, "read", lambda source: self._read_block(source))

    def remove(self):
        self.limit_s = 3600

    def _read_block(self, source):
        if self._sample_count >= to_samples(self.limit_s):
            time.sleep(0.01)
            return NO_SAMPLES
        samples = self._read(source)
        self._sample_count += 0 if samples is None else len(samples)
        return samples


def list_voices(app):
    app.wait_for_edits()
    return [turn.voice for turn in app.get_offline_turns()]


def name_guest(app, title, name):
    app.click_row(title)
    app.type_line(name)
    app.wait_for_database()


def delete_turn(app, time_s):
    app.click_at("Offline", time_s)
    app.press("Del")


def write_conversation_project(directory, turns):
    path = directory / "conversation.vqproject"
    write_project(path, Project(AudioFile(CONVERSATION), Annotation(turns)))
    return path


def test_names_given_during_analysis_apply_to_whole_file(app, monkeypatch):
    read_limit = ReadLimit(monkeypatch)
    app.open(CONVERSATION)
    app.transport.set_running(False)
    for time_s, title, name in ((LINDA_S, "Guest 1", "Ann"), (JOHN_S, "Guest 2", "Bob")):
        read_limit.limit_s = time_s + 2
        app.wait_until(lambda time_s=time_s: app.transport.history.end_index > 10 * time_s + 10)
        app.transport.seek(time_s)
        name_guest(app, title, name)
    read_limit.remove()
    expected = ["Ann", "Bob", "guest-3", "guest-4", "Bob", "Ann", "guest-3"]
    assert list_voices(app) == expected
    app.controller.set_tuning(strictness=0.6)
    assert list_voices(app) == expected


def test_name_does_not_spread_through_paper_preset(app):
    window = app.open_zoomed_out(CONVERSATION)
    name_guest(app, "Guest 1", "Ann")
    voices = list_voices(app)
    app.select_item(window.settings.preset, "paper-mfcc")
    assert set(list_voices(app)) == {"Ann"}  # it has no threshold
    app.select_item(window.settings.preset, "robust")
    assert list_voices(app) == voices


def test_second_name_replaces_enrollment_under_first_name(app):
    app.open_zoomed_out(CONVERSATION)
    name_guest(app, "Guest 1", "Lnda")
    mistyped_voices = list_voices(app)
    app.seek(LINDA_S)
    app.press("F2")
    app.type_line("Linda")
    voices = [voice.replace("Lnda", "Linda") for voice in mistyped_voices]
    assert (list_voices(app), app.get_take_counts()) == (voices, {"Linda": 1})
    app.press(UNDO)
    assert (list_voices(app), app.get_take_counts()) == (mistyped_voices, {"Lnda": 1})
    app.press(REDO)
    assert (list_voices(app), app.get_take_counts()) == (voices, {"Linda": 1})
    app.press(UNDO, UNDO)
    assert (list_voices(app)[0], app.get_take_counts()) == ("guest-1", {})


def test_rejection_deletes_recording_that_correction_stored(scripted_mic, app):
    app.open()
    app.play_speech(scripted_mic, read_turn("Linda"), read_turn("Linda", 1))
    name_guest(app, "Guest 1", "Sam")
    assert app.get_take_counts() == {"Sam": 1}
    app.wait_until(lambda: app.headline.title == "Sam")
    app.press("0")
    app.wait_for_database()
    assert not app.get_take_counts()


def test_recording_omits_turn_that_was_given_to_somebody_else(database, scripted_mic, app):
    database.remove("Linda")
    app.open()
    for number in (0, 1):
        app.play_speech(scripted_mic, read_turn("Linda", number))
    last_turn = app.timeline.tracks["Live"].get_turns()[-1]
    app.timeline.select_turn(SelectedTurn("Live", last_turn))
    app.press("0")
    app.wait_until(lambda: "Guest 2" in app.get_guest_talk_times())
    talk_s = app.get_guest_talk_times()["Guest 1"]
    target = Target(Identity(guest=1), 3, "row")
    speech = target.find_speech(app.transport, app.transport.get_annotation(), "speaker")
    assert 0 < len(app.transport.read_speaker_audio(speech)) <= to_samples(talk_s)


def test_removed_speaker_becomes_guest_in_corrected_file(database, app):
    app.open_zoomed_out(CONVERSATION)
    delete_turn(app, JOHN_S)
    voices = list_voices(app)
    database.remove("Linda")
    app.wait_until(lambda: not app.controller.find_speaker("Linda"))
    assert list_voices(app) == [voice.replace("Linda", "guest-2") for voice in voices]
    app.seek(LINDA_S)
    assert app.headline.title == "Guest 2"


def test_undo_of_enrollment_from_selection_removes_name_from_corrected_file(database, app):
    app.open_zoomed_out(CONVERSATION)
    delete_turn(app, JOHN_S)
    voices = list_voices(app)
    turns = app.transport.session.annotation.turns
    app.timeline.select_range(UNENROLLED_RANGE)
    app.press("Shift+E")
    app.type_line("Sam")
    assert "Sam" in list_voices(app)
    app.press(UNDO)
    assert list_voices(app) == voices
    assert app.transport.session.annotation.turns is turns


def test_redo_after_enrollment_from_selection_does_not_decide_turns_again(database, app):
    app.open_zoomed_out(CONVERSATION)
    app.timeline.select_range(UNENROLLED_RANGE)
    app.press("Shift+E")
    app.type_line("Sam")
    app.wait_for_edits()
    delete_turn(app, JOHN_S)
    app.wait_for_edits()
    turns = app.transport.session.annotation.turns
    for key in (UNDO, UNDO, REDO, REDO):
        app.press(key)
        app.wait_for_edits()
    assert app.transport.session.annotation.turns is turns


def test_redo_follows_rename_of_speaker_who_was_enrolled_again(app):
    app.open_zoomed_out(CONVERSATION)
    name_guest(app, "Guest 1", "Ann")
    app.wait_for_edits()
    delete_turn(app, JOHN_S)
    voices = list_voices(app)
    app.press(UNDO, UNDO, REDO)
    app.wait_for_edits()
    app.controller.database.rename("Ann", "Anna")
    app.wait_until(lambda: app.controller.find_speaker("Anna"))
    app.press(REDO)
    assert list_voices(app) == [voice.replace("Ann", "Anna") for voice in voices]


def test_next_speaker_is_not_suggested_while_banner_lags(database, app):
    app.open_paused(CONVERSATION, 23.4)
    assert app.headline.title == "Guest 1"
    assert app.timeline.tracks["Offline"].get_turn(23.3).speaker == "John"
    assert app.snapshot.suggestion is None


def test_dismissing_name_of_offline_turn_gives_turn_to_guest(database, app, tmp_path):
    path = write_conversation_project(tmp_path, [Turn(*UNENROLLED_RANGE, "John")])
    app.open_paused(path, UNENROLLED_S)
    assert app.snapshot.suggestion == "John"
    app.press("0")
    assert list_voices(app) == ["guest-1"]
    assert (app.headline.title, app.snapshot.suggestion) == ("Guest 1", None)


def test_project_name_that_is_not_enrolled_is_on_banner(app, tmp_path):
    app.open_paused(write_conversation_project(tmp_path, [Turn(0, 5, "Linda")]), LINDA_S)
    assert app.headline.title == "Linda"


def test_limit_applies_to_project_that_is_still_being_analyzed(app, tmp_path, monkeypatch):
    path = write_conversation_project(tmp_path, [Turn(0, 5, None, 1)])
    read_limit = ReadLimit(monkeypatch)
    window = app.open(path)
    app.select_item(window.limits.speaker_count, "2")
    read_limit.remove()
    assert len(set(list_voices(app))) == 2
    assert app.timeline.has_unsaved_edits
    app.press(UNDO)
    assert list_voices(app) == ["guest-1"]
    assert not app.timeline.has_unsaved_edits


def test_merge_with_guest_who_has_no_offline_turn_is_refused(database, app):
    window = app.open_zoomed_out(CONVERSATION)
    window.editor.merge(Target(Identity("Linda"), LINDA_S, "row"), Identity(guest=9))
    assert "Guest 9 has no turns" in app.message
    assert not window.editor.can_undo()


def test_split_at_edge_of_turn_is_no_edit(app):
    window = app.open_zoomed_out(CONVERSATION)
    app.press(".", "S")
    assert app.timeline.selected_turn
    assert not window.editor.can_undo()


def test_edge_drag_stops_at_end_of_file(app):
    app.open_zoomed_out(CONVERSATION)
    last_turn = app.get_offline_turns()[-1]
    app.click_at("Offline", last_turn.start_s + 1)
    app.drag("Offline", last_turn.end_s, app.transport.duration_s + 5)
    app.wait_for_edits()
    assert app.get_offline_turns()[-1].end_s == app.transport.duration_s
