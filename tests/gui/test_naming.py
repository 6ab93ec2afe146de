"""Naming guests and correcting speaker labels in the window."""

import pytest

from support.audio import (
    CONVERSATION,
    CONVERSATION_TURNS,
    NAMES,
    create_silence,
    read_enrollment,
    read_turn,
)
from support.window_driver import LINDA_S
from vqlive import Database
from vqlive.gui.demo import GUEST_NAME
from vqlive.units import UPDATE_S, to_samples

# The number keys of the speakers in the `database` fixture.
CORI_KEY = "1"
JOHN_KEY = "2"
LINDA_KEY = "3"
REJECT_KEY = "0"


def name_offline_turn(app, turn, name):
    """Double-click a guest's offline turn, type `name`, and wait for the enrollment."""
    app.double_click_at("Offline", (turn.start_s + turn.end_s) / 2)
    app.type_line(name)
    app.wait_until(lambda: f"is now {name}" in app.message)
    app.wait_for_edits()


@pytest.mark.parametrize("input_method", ["keyboard", "speaker_list", "timeline"])
def test_naming_enrolls_guest_from_their_speech(database, scripted_mic, app, home, input_method):
    database.remove("Cori")
    original_bytes = database.path.read_bytes()
    window = app.open()
    app.play_speech(
        scripted_mic,
        read_enrollment("Cori")[: to_samples(7)],
        create_silence(0.4),
        read_turn("Linda")[: to_samples(2)],
    )
    guest = max(app.snapshot.guests, key=lambda row: row.talk_s)
    next_guest_label = guest.label._replace(guest=guest.label.guest + 1)
    get_color = window.appearance.get_label_color
    assert get_color(guest.label) != get_color(next_guest_label)
    # Nothing about a guest is stored before they are named.
    assert database.path.read_bytes() == original_bytes
    file_names = {path.name for path in home.rglob("*") if path.is_file()}
    assert file_names <= {"speakers.db", "window.ini"}

    if input_method == "keyboard":
        app.press("Return")
    elif input_method == "speaker_list":
        app.click_row(guest.name)
    else:
        app.double_click_at("Live", guest.last_chunk_index * UPDATE_S - 2)
    app.type_line("Ana 2 Lee")  # contains shortcut keys
    app.wait_until(
        lambda: app.get_talk_s("Ana 2 Lee") > 4 and guest.name not in app.get_guest_talk_times()
    )
    assert app.get_take_counts() == {"Ana 2 Lee": 1, "John": 1, "Linda": 1}
    assert database.identify(read_turn("Cori")).speaker == "Ana 2 Lee"

    if input_method == "keyboard":
        app.press("Ctrl+Z")
    else:
        app.click(window.status_bar, "Undo")
    app.wait_until(
        lambda: (
            guest.name in app.get_guest_talk_times()
            and app.get_take_counts() == {"John": 1, "Linda": 1}
        )
    )


def test_naming_reports_invalid_name_and_enrolls_once_there_is_enough_speech(scripted_mic, app):
    app.open()
    app.play_speech(scripted_mic, read_turn("Linda")[: to_samples(2.5)])
    app.press("Return")
    app.type_line("guest-7")
    app.wait_until(lambda: "cannot be a name" in app.message)
    app.press("Return")
    app.type_line("Linda")
    app.wait_until(lambda: "once they have said more" in app.message)
    app.wait_until(lambda: app.headline.title == "Linda")
    assert not Database().path.exists()

    app.play_speech(scripted_mic, read_enrollment("Linda")[: to_samples(10)])
    app.wait_until(lambda: app.get_take_counts() == {"Linda": 1})
    assert Database().identify(read_turn("Linda", 1)).speaker == "Linda"


@pytest.mark.parametrize("input_method", ["stage", "speaker_list"])
def test_assignment_applies_to_past_and_future_speech(database, scripted_mic, app, input_method):
    window = app.open()
    app.play_speech(scripted_mic, read_turn("Unenrolled"))
    if input_method == "stage":
        app.press("F")
        app.activate(window.presentation.stage)
        app.press(CORI_KEY)
    else:
        app.click_row("Cori", double=True)
    app.click(window.status_bar, "Save anyway")
    app.wait_until(
        lambda: (
            app.headline.title == "Cori"
            and app.get_talk_s("Cori") > 3
            and app.get_take_counts()["Cori"] == 2
        )
    )
    assert not app.get_guest_talk_times()

    app.play_speech(scripted_mic, read_turn("Unenrolled"))
    assert app.get_talk_s("Cori") > 7
    app.press("Ctrl+Z")
    app.wait_until(lambda: app.get_take_counts()["Cori"] == 1 and app.get_guest_talk_times())


def test_assignment_of_earlier_turn_works_by_keyboard(database, scripted_mic, app):
    def select_previous_turn():
        """Return whether the selected turn is then the guest's, which is the first."""
        app.press(",")
        return app.timeline.selected_turn and app.timeline.selected_turn.turn.start_s < 3

    app.open()
    app.play_speech(
        scripted_mic,
        read_turn("Unenrolled"),
        create_silence(1),
        read_turn("Linda")[: to_samples(2.5)],
    )
    app.wait_until(select_previous_turn)
    app.press(CORI_KEY)
    app.wait_until(lambda: app.get_talk_s("Cori") > 3)
    assert app.get_take_counts()["Cori"] == 1  # a single turn is not stored
    assert app.headline.title == "Linda"


@pytest.mark.parametrize(
    ("button_text", "expected_title"), [("Don’t save", "John"), ("Undo", "Linda")]
)
def test_assignment_of_mismatched_speech_relabels_without_storing_take(
    database, app, button_text, expected_title
):
    window = app.open_paused(CONVERSATION, LINDA_S)
    app.press(JOHN_KEY)
    app.wait_until(lambda: app.headline.title == "John" and "No recording was saved" in app.message)
    assert 'the voice of "Linda", not "John"' in app.message

    app.click(window.status_bar, button_text)
    app.wait_until(lambda: "No recording was saved" not in app.message)
    app.wait_until(lambda: app.headline.title == expected_title)
    assert app.get_take_counts()["John"] == 1
    assert not database.verify("John", read_turn("Linda", 1))


def test_assignment_of_matching_speech_stores_take(database, app):
    app.open_paused(CONVERSATION, LINDA_S)
    app.press(REJECT_KEY)
    app.wait_until(lambda: app.headline.kind == "unknown")
    app.press(LINDA_KEY)
    app.wait_until(lambda: "as a recording of Linda" in app.message)
    assert app.get_take_counts()["Linda"] == 2


def test_rejection_applies_to_past_and_future_speech(database, scripted_mic, app):
    app.open()
    app.play_speech(scripted_mic, read_turn("Linda"))
    app.press(REJECT_KEY)
    app.wait_until(lambda: app.headline.kind == "unknown" and not app.get_talk_s("Linda"))
    app.play_speech(scripted_mic, read_turn("Linda", 1))
    assert max(app.get_guest_talk_times().values()) > 7

    app.press("Ctrl+Z")
    app.wait_until(lambda: app.get_talk_s("Linda") > 3)
    assert set(app.get_take_counts().values()) == {1}


def test_rejection_survives_reanalysis_of_replay(database, app):
    window = app.open_paused(CONVERSATION, LINDA_S)
    app.press(REJECT_KEY)
    window.settings.strictness.setValue(3)
    app.seek(32)  # in Linda's second turn
    assert app.headline.kind == "unknown"
    _, turns = app.transport.get_turns()
    assert "Linda" not in {turn.speaker for turn in turns}


def test_demo_names_its_guest_and_undoes_that_at_restart(app):
    app.open(demo=True)
    app.seek(20)
    app.wait_until(lambda: app.headline.kind == "unknown")
    app.wait_until(lambda: app.get_talk_s(GUEST_NAME) > 3 and GUEST_NAME in app.message)
    app.seek(0)
    app.wait_until(lambda: len(app.controller.speakers) == 3)


def test_naming_guests_in_demo_conversation_gives_named_subtitles(app, tmp_path):
    """This is the worked example of the user docs."""
    app.open_zoomed_out(CONVERSATION)
    assert len({turn.guest for turn in app.timeline.best_track.get_turns()}) == 4
    for speaker_count, turn in enumerate(CONVERSATION_TURNS[:3], 1):
        name_offline_turn(app, turn, turn.speaker)
        assert len(app.controller.speakers) == speaker_count

    subtitle_path = tmp_path / "demo.srt"
    app.export("Subtitles as SRT…", subtitle_path)
    names = [line for line in subtitle_path.read_text().splitlines() if line in NAMES]
    assert names == [turn.speaker for turn in CONVERSATION_TURNS if turn.speaker in NAMES]
