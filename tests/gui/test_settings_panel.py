"""Changing the recognition settings in the window, and restoring them at the next start."""

import math

import pytest

from support.audio import CONVERSATION, read_turn
from support.window_driver import JOHN_S, LINDA_S, UNENROLLED_S
from vqlive.gui.common.appearance import DARK
from vqlive.system.paths import get_settings_path

INVALID_SETTINGS = """\
[General]
window_s=soon
strictness=9
channel=left
geometry=big
tab=7
theme=pink
preset_over_robust=x
"""


def test_advanced_section_starts_collapsed_and_remembers_its_state(app):
    def get_visibilities():
        settings = app.window.settings
        controls = (settings.measure, settings.window_length, settings.channel)
        return [control.isVisible() for control in controls]

    app.open()
    assert get_visibilities() == [False, False, False]
    app.click(app.window.settings, "Advanced")
    assert get_visibilities() == [True, True, True]
    app.open(CONVERSATION)
    assert get_visibilities() == [True, True, False]  # a file has no input channel
    app.click(app.window.settings, "Advanced")
    app.open()
    assert get_visibilities() == [False, False, False]


@pytest.mark.parametrize("setting", ["measure=squared", "window_s=5.0", "channel=2"])
def test_advanced_section_starts_expanded_if_it_has_non_default_value(app, setting):
    get_settings_path().parent.mkdir(parents=True, exist_ok=True)
    get_settings_path().write_text(f"[General]\nadvanced_expanded=false\n{setting}\n")
    assert app.open().settings.measure.isVisible()


def test_channel_selector_lists_channels_of_microphone(mic, app):
    settings = app.open().settings
    app.click(settings, "Advanced")
    app.wait_until(settings.channel.isEnabled)
    app.select_item(settings.channel, "Channel 2")
    assert app.controller.audio_input == (None, 2)


@pytest.mark.os_specific
def test_settings_apply_to_open_replay_and_persist(database, app):
    window = app.open_paused(CONVERSATION, JOHN_S)
    settings = window.settings
    results = [app.snapshot.result]
    for change_setting in (
        lambda: settings.strictness.setValue(8),
        lambda: app.select_item(settings.measure, "squared"),
        lambda: app.select_item(settings.preset, "paper-lpcc"),
        lambda: app.select_item(settings.window_length, "0.5 s"),
    ):
        change_setting()
        app.seek(JOHN_S)
        results.append(app.snapshot.result)
    assert len({(result.threshold, result.scores["John"]) for result in results}) == 5

    app.trigger_action("Dark theme")
    window.resize(1100, 700)
    app.controller.select_input("Podium", 2)
    expected_tuning = app.controller.tuning

    window = app.open()
    assert app.controller.tuning == expected_tuning
    assert window.settings.preset.currentText() == "paper-lpcc"
    assert window.appearance.theme == DARK
    assert window.width() == 1100
    assert window.input_selector.device.currentText() == "Podium"
    assert window.settings.channel.currentText() == "Channel 2"


def test_invalid_stored_settings_are_ignored(database, app):
    get_settings_path().parent.mkdir(parents=True, exist_ok=True)
    get_settings_path().write_text(INVALID_SETTINGS)
    app.open(CONVERSATION)
    app.wait_until(lambda: app.headline.title == "Linda")


def test_preset_change_rescores_buffered_microphone_audio(database, scripted_mic, app):
    def get_result():
        return app.transport.history.get_result(chunk_index)

    window = app.open()
    scripted_mic.play(read_turn("Linda"))
    app.wait_until(lambda: app.get_talk_s("Linda") > 3 and app.timeline.position_s > 5)
    app.press("Space")
    chunk_index = app.snapshot.current.last_chunk_index - 20

    app.select_item(window.settings.preset, "paper-mfcc")
    app.wait_until(lambda: get_result().scores.get("Linda", 0) > 2)
    paper_result = get_result()
    assert paper_result.speaker == "Linda"

    window.settings.parameters["codebook_size"].setValue(64)
    app.wait_until(
        lambda: get_result().scores.get("Linda", math.inf) < paper_result.scores["Linda"]
    )
    window.settings.deltas.click()
    app.wait_until(
        lambda: app.controller.enrolled and app.controller.enrolled.pipeline.preset.classic.deltas
    )
    assert app.open().settings.parameters["codebook_size"].value() == 64


def test_neural_preset_installs_encoder_file_and_retains_speakers(database, encoder_file, app):
    window = app.open_paused(CONVERSATION, JOHN_S)
    app.select_item(window.settings.preset, "neural")
    app.click(window.encoder_offer, "Use a file…")
    app.select_file(CONVERSATION)
    app.wait_until(lambda: "not a usable ONNX" in window.encoder_offer.label.text())

    app.click(window.encoder_offer, "Use a file…")
    app.select_file(encoder_file)
    app.wait_until(window.encoder_offer.isHidden)
    for time_s, expected_title in ((LINDA_S, "Linda"), (JOHN_S, "John"), (UNENROLLED_S, "Guest")):
        app.seek(time_s)
        assert app.headline.title.split()[0] == expected_title
    assert app.controller.enrolled.pipeline.encoder_size
