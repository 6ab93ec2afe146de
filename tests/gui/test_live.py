"""The main window on the microphone, including failures of the device."""

import numpy as np
import pytest

from support.audio import CONVERSATION, read_turn
from support.commands import run_vqlive
from support.waiting import TIMEOUT_S

# For each fault of the sound server, the function that causes it and the one that ends it.
FAULTS = {
    "unplugged": (lambda mic: mic.unplug(), lambda mic: mic.plug_in()),
    "suspended": (lambda mic: mic.suspend(), lambda mic: mic.suspend(False)),
    "frozen": (lambda mic: mic.freeze(), lambda mic: mic.freeze(False)),
}


@pytest.mark.os_specific
def test_window_identifies_speaker_and_can_stop_reset_and_resume(database, mic, app):
    window = app.open()
    mic.play(np.tile(read_turn("Linda"), 5))
    app.wait_until(
        lambda: app.headline.title == "Linda" and window.level_meter.lit_segment_count > 5
    )
    assert min(app.snapshot.speakers, key=lambda row: row.score or np.inf).name == "Linda"

    app.press("Space")
    app.wait_until(lambda: app.headline.title == "Stopped")
    assert app.get_talk_s("Linda") > 0
    app.press("R")
    app.wait_until(lambda: not any(row.talk_s for row in app.snapshot.speakers))
    app.press("Space")
    app.wait_until(lambda: app.headline.title == "Linda")


@pytest.mark.os_specific
def test_window_reloads_database_that_another_process_changes(database, mic, app):
    app.open()
    mic.play(np.tile(read_turn("Linda"), 8))
    app.wait_until(lambda: app.headline.title == "Linda" and app.get_talk_s("Linda") > 1)

    run_vqlive("speakers", "rename", "John", "Jack")
    app.wait_until(lambda: "Jack" in app.snapshot.result.speaker_index.names)
    assert app.get_talk_s("Linda") > 1

    run_vqlive("speakers", "remove", "Linda")
    app.wait_until(lambda: app.headline.kind == "unknown" and not app.headline.is_dimmed)


@pytest.mark.linux("a microphone that can be unplugged")
def test_window_without_device_replays_and_listens_once_one_is_added(
    database, sound_server, app, request
):
    window = app.open()
    app.wait_until(lambda: "No microphone was found" in app.message)
    app.drop(window, CONVERSATION)
    app.wait_until(lambda: app.headline.title == "Linda")

    app.click(window, "Use the microphone")
    app.wait_until(lambda: "No microphone was found" in app.message)
    mic = request.getfixturevalue("mic")
    mic.play(np.tile(read_turn("John", 1), 6))
    app.wait_until(lambda: app.headline.title == "John" and not app.message)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.linux("a microphone that can be unplugged")
def test_window_resumes_listening_after_device_fault(database, mic, app, fault):
    start_fault, end_fault = FAULTS[fault]
    app.open()
    mic.play(np.tile(read_turn("John", 1), 6))
    app.wait_until(lambda: app.headline.title == "John")

    start_fault(mic)
    app.wait_until(lambda: "stopped sending audio" in app.message and app.headline.is_dimmed)
    app.wait(2.5)
    mic.stop_playback()

    end_fault(mic)
    mic.play(np.tile(read_turn("Linda"), 6))
    app.wait_until(lambda: app.headline.title == "Linda" and not app.message)


@pytest.mark.linux("a microphone that can be unplugged")
def test_window_follows_selected_device_to_new_card_number(database, mic, sound_cards, app):
    old_name = "USB Mic: Audio (hw:1,0)"
    new_name = "USB Mic: Audio (hw:2,0)"
    sound_cards.connect("Built-in")
    sound_cards.connect(old_name)
    combo_box = app.open().input_selector.device
    app.controller.select_input(old_name, None)
    app.wait_until(lambda: app.transport.session.source.has_delivered)

    sound_cards.disconnect(old_name)
    app.wait_until(lambda: "stopped sending audio" in app.message)
    sound_cards.connect(new_name)
    mic.play(np.tile(read_turn("Linda"), 6))
    app.wait_until(lambda: f'The microphone is now "{new_name}"' in app.message)
    app.wait_until(lambda: app.headline.title == "Linda" and combo_box.currentText() == new_name)
    assert combo_box.findText(old_name) == -1


def test_window_warns_of_muted_microphone(database, mic, app):
    app.open()
    app.wait_until(lambda: "Unmute it" in app.message)


@pytest.mark.os_specific
def test_window_loses_no_audio_while_gui_thread_is_blocked(database, mic, app):
    app.open()
    app.wait_until(app.transport.get_position)
    mic.play(read_turn("Linda")).wait(TIMEOUT_S)  # blocks without running the event loop
    app.wait_until(lambda: app.get_talk_s("Linda") > 3.5)
