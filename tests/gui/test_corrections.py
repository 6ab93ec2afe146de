"""The scope of a correction, merging, limits on the speakers, and one label for each person."""

import json

import numpy as np
import pytest
from PySide6.QtCore import Qt

from support.audio import CONVERSATION, create_silence, read_enrollment, read_turn
from support.window_driver import JOHN_S, LINDA_S, UNENROLLED_S
from vqlive import read_audio
from vqlive.diarization.labels import UNKNOWN
from vqlive.formats.references import read_reference
from vqlive.units import to_samples

UNDO = "Ctrl+Z"
REDO = "Ctrl+Shift+Z"
LINDA_SECOND_TURN_S = 31


def list_voices(app):
    app.wait_for_edits()
    return [turn.voice for turn in app.get_offline_turns()]


def play_turns(app, scripted_mic, *names):
    for name in names:
        app.play_speech(scripted_mic, read_turn(name))


def test_name_field_previews_each_scope_and_changes_only_the_selected_one(database, app):
    field = app.open_zoomed_out(CONVERSATION).status_bar.name_field
    voices = list_voices(app)
    app.double_click_at("Offline", LINDA_S)
    assert field.scope_buttons["turn"].isChecked()
    assert len(app.timeline.highlighted_ranges) == 1

    assert "2 turns" in field.scope_buttons["speaker"].text()
    app.qtbot.keyClick(field.line_edit, "p", Qt.KeyboardModifier.AltModifier)
    app.wait_until(lambda: len(app.timeline.highlighted_ranges) == 2)
    field.scope_buttons["turn"].click()
    app.type_line("Sam")
    assert list_voices(app) == ["Sam", *voices[1:]]
    assert not app.timeline.highlighted_ranges
    assert "Sam" not in app.get_take_counts()


def test_corrected_turn_reaches_banner_and_every_export(database, app, tmp_path):
    app.open_zoomed_out(CONVERSATION)
    app.double_click_at("Offline", LINDA_S)
    app.type_line("Sam Lee")
    app.wait_for_edits()
    assert app.headline.title == "Sam Lee"

    for action_text in ("Subtitles as SRT…", "Subtitles as WebVTT…", "Talk time summary…"):
        path = tmp_path / f"{len(action_text)}.txt"
        app.export(action_text, path)
        assert path.read_text().count("Sam Lee") == path.read_text().count("Linda") == 1
    app.export("Turns as RTTM…", tmp_path / "turns.rttm")
    assert read_reference(tmp_path / "turns.rttm").turns[0].speaker == "Sam_Lee"
    app.export("Scores as JSON lines…", tmp_path / "scores.jsonl")
    updates = list(map(json.loads, (tmp_path / "scores.jsonl").read_text().splitlines()))
    assert updates[10 * LINDA_S]["speaker"] == "Sam Lee"
    assert updates[10 * LINDA_SECOND_TURN_S]["speaker"] == "Linda"
    app.export("Audio of each speaker…", tmp_path)
    assert (tmp_path / "Sam Lee.wav").exists()


def test_corrections_survive_change_of_preset(database, app):
    window = app.open_zoomed_out(CONVERSATION)
    app.double_click_at("Offline", UNENROLLED_S - 1)
    app.type_line("Sam")
    app.wait_for_edits()
    app.click_at("Offline", LINDA_S)
    app.press("2")
    voices = list_voices(app)
    for preset in ("paper-mfcc", "robust"):
        app.select_item(window.settings.preset, preset)
        app.wait_for_edits()
        get_turn = app.timeline.tracks["Offline"].get_turn
        assert (get_turn(LINDA_S).speaker, get_turn(UNENROLLED_S - 1).speaker) == ("John", "Sam")
    assert list(dict.fromkeys(list_voices(app))) == list(dict.fromkeys(voices))


@pytest.mark.parametrize("input_method", ["drag", "key"])
def test_merge_joins_two_guests_of_file(app, input_method):
    app.open_zoomed_out(CONVERSATION)
    voices = list_voices(app)
    if input_method == "drag":
        app.drag_row("Guest 2", "Guest 1")
    else:
        app.click_at("Offline", JOHN_S)
        app.press("M")
        app.type_line("Guest 1")
    merged_voices = [voice.replace("guest-2", "guest-1") for voice in voices]
    assert list_voices(app) == merged_voices != voices
    app.seek(JOHN_S)
    assert app.headline.title == "Guest 1"
    assert "Guest 2" not in app.get_guest_talk_times()

    app.press(UNDO)
    assert list_voices(app) == voices
    app.press(REDO)
    assert list_voices(app) == merged_voices


def test_merge_retains_name_in_either_direction(database, app):
    app.open_zoomed_out(CONVERSATION)
    voices = list_voices(app)
    app.drag_row("Linda", "Guest 1")
    assert list_voices(app) == [voice.replace("guest-1", "Linda") for voice in voices]
    assert app.get_take_counts()["Linda"] == 1


def test_merge_holds_when_number_of_speakers_is_set(app):
    window = app.open_zoomed_out(CONVERSATION)
    voices = list_voices(app)
    app.select_item(window.limits.speaker_count, "3")
    assert len(set(list_voices(app))) == 3

    app.press(UNDO)
    assert list_voices(app) == voices
    assert window.limits.speaker_count.currentText() == "Automatic"

    # Merging two of the three leaves one to be found, who had been joined with somebody else.
    app.press(REDO)
    first_voice, *other_voices = list_voices(app)
    index, other_voice = next(item for item in enumerate(other_voices, 1) if item[1] != first_voice)
    app.drag_row(*(voice.replace("guest-", "Guest ") for voice in (other_voice, first_voice)))
    new_voices = list_voices(app)
    assert len(set(new_voices)) == 3
    assert new_voices[0] == new_voices[index] == first_voice


def test_merge_applies_to_later_speech_from_microphone(scripted_mic, app):
    app.open()
    play_turns(app, scripted_mic, "Linda", "John")
    app.drag_row("Guest 2", "Guest 1")
    app.play_speech(scripted_mic, read_turn("John", 1))
    assert app.headline.title == "Guest 1"
    assert list(app.get_guest_talk_times()) == ["Guest 1"]
    app.press(UNDO)
    app.wait_until(lambda: app.headline.title == "Guest 2")


def test_closed_set_names_every_turn_until_undone(database, app):
    window = app.open_zoomed_out(CONVERSATION)
    voices = list_voices(app)
    window.limits.closed_set.click()
    assert set(list_voices(app)) == {"Cori", "John", "Linda"}
    app.press(UNDO)
    assert list_voices(app) == voices
    assert not window.limits.closed_set.isChecked()

    app.press(REDO)
    assert "guest-1" not in list_voices(app)
    app.click(window, "Use the microphone")
    assert not window.limits.closed_set.isChecked()


def test_limits_apply_to_guests_whom_microphone_has_heard(database, scripted_mic, app):
    database.remove("Cori")
    window = app.open()
    play_turns(app, scripted_mic, "Linda", "Cori", "Unenrolled")
    guest_titles = set(app.get_guest_talk_times())
    assert len(guest_titles) == 2

    app.select_item(window.limits.speaker_count, "2")
    app.wait_until(lambda: len(app.get_guest_talk_times()) == 1)
    app.press(UNDO)
    app.wait_until(lambda: set(app.get_guest_talk_times()) == guest_titles)
    window.limits.closed_set.click()
    app.wait_until(lambda: not app.get_guest_talk_times())
    app.press(UNDO)
    app.wait_until(lambda: set(app.get_guest_talk_times()) == guest_titles)


def test_guest_who_enrolls_is_listed_only_by_name(database, scripted_mic, app):
    database.remove("Cori")
    app.open()
    app.play_speech(scripted_mic, read_enrollment("Cori"))
    talk_s = sum(app.get_guest_talk_times().values())
    database.enroll("Cori", read_enrollment("Cori"))
    app.wait_until(lambda: app.headline.title == "Cori")
    assert not app.get_guest_talk_times()
    assert app.get_talk_s("Cori") == pytest.approx(talk_s)


def test_guests_retain_their_numbers_after_preset_change(encoder, scripted_mic, app):
    window = app.open()
    app.play_speech(scripted_mic, read_turn("Cori"), create_silence(61))  # too old to be rescored
    play_turns(app, scripted_mic, "Linda", "John")
    app.select_item(window.settings.preset, "robust")
    app.wait_until(lambda: app.controller.enrolled is not None)
    app.play_speech(scripted_mic, read_turn("Linda", 1))
    assert app.headline.title == "Guest 2"
    assert list(app.get_guest_talk_times()) == ["Guest 1", "Guest 2", "Guest 3"]


def test_guest_of_real_meeting_has_one_number_on_banner_and_in_every_track(shared, encoder, app):
    meeting = shared / "conversations/dev/meeting-close/IS1008d/audio.opus"
    window = app.open(meeting)
    app.select_item(window.settings.preset, "robust")
    app.transport.set_running(False)
    app.trigger_action("neural")
    app.wait_until(lambda: app.timeline.compared_preset.turns)
    tracks = app.timeline.tracks
    long_turns = [turn for turn in app.get_offline_turns() if turn.end_s - turn.start_s > 4]
    agreements = []
    for turn in long_turns:
        time_s = (turn.start_s + turn.end_s) / 2 + 1
        app.seek(time_s)
        turns = [tracks[title].get_turn(time_s) for title in ("Live", "neural")]
        guests = [app.snapshot.current.label.guest, *(other and other.guest for other in turns)]
        agreements.append([guest == turn.guest for guest in guests])
    # The tracks are separate decisions, so they may truly disagree now and then.
    assert len({turn.guest for turn in long_turns}) >= 3
    assert (np.mean(agreements, axis=0) >= (0.95, 0.75, 0.75)).all()


def test_overlap_is_shown_in_live_track_and_on_stage(shared, scripted_mic, app):
    stage = app.open().presentation.stage
    captions = set()
    app.controller.snapshot_changed.connect(lambda: captions.add(stage.banner.headline.caption))
    first, second = (
        np.concatenate(
            list(map(read_audio, sorted((shared / "speech/known" / reader).glob("*/*"))))
        )[: to_samples(7)]
        for reader in ("19", "1320")
    )
    app.play_speech(scripted_mic, first, first + second)
    track = app.timeline.tracks["Live"]
    upper_indices, lower_indices = track.sample_labels(np.arange(0.05, 14, 0.1))
    is_overlap = upper_indices != lower_indices
    assert is_overlap[70:].sum() > 10 > is_overlap[:70].sum()
    assert {track.palette[index] for index in upper_indices[is_overlap]} == {UNKNOWN}
    assert "Several people are speaking" in captions
