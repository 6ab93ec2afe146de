"""Tests of selecting an input device, and of following it when it is reconnected."""

import time
import warnings
from contextlib import closing

import numpy as np
import pytest

from support.audio import read_turn
from support.sound import run_pactl
from support.waiting import wait_until
from vqlive import DeviceError, DeviceWarning
from vqlive.audio import device_changes, device_selection, microphone
from vqlive.audio.device_selection import DeviceSelector, find_device
from vqlive.audio.devices import Device
from vqlive.audio.monitoring import ends_in_pause
from vqlive.units import RATE_HZ, compute_rms

BUILT_IN = "HDA Intel PCH: ALC257 Analog (hw:0,0)"
WEBCAM = "Webcam C920: USB Audio (hw:2,0)"
USB_CARD_1 = "USB Mic: Audio (hw:1,0)"
USB_CARD_3 = "USB Mic: Audio (hw:3,0)"
SILENT_SOURCE = "loudspeaker.monitor"


def create_devices(*names):
    return [Device(index, name, 2, 48000, index == 0) for index, name in enumerate(names)]


def read_until_audible(source):
    wait_until(lambda: compute_rms(source.read()) > 0.01, sleep=lambda _: None)


def read_until_warning(source, text):
    def has_warning():
        source.read()
        return text in source.warning_message

    wait_until(has_warning)


@pytest.fixture
def open_among(monkeypatch):
    """A function that makes `selector` open a device among `names`, and returns its name."""

    def open_first_candidate(selector, *names):
        monkeypatch.setattr(device_selection, "input_devices", lambda: create_devices(*names))
        device = selector.list_candidates()[0]
        selector.mark_opened(device)
        return device.name

    return open_first_candidate


@pytest.fixture
def short_intervals(monkeypatch):
    monkeypatch.setattr(microphone, "_MIN_RESCAN_INTERVAL_S", 0.5)
    monkeypatch.setattr(microphone, "_PULSEAUDIO_POLL_INTERVAL_S", 0.1)


@pytest.mark.parametrize(
    ("query", "expected_name"),
    [
        (None, BUILT_IN),
        ("1", WEBCAM),
        ("2", None),
        ("920", None),
        (" 2", None),
        ("c920", WEBCAM),
        ("hw:2", WEBCAM),
        ("Webcam C920: USB Audio (hw:11,0)", WEBCAM),
        ("HDA Intel PCH: ALC257 Analog (hw:0,2)", None),  # another input of the same card
    ],
)
def test_find_device_matches_index_name_or_partial_name(query, expected_name):
    device = find_device(create_devices(BUILT_IN, WEBCAM), query)
    assert (device and device.name) == expected_name


@pytest.mark.parametrize(
    "names", [(USB_CARD_1, USB_CARD_3), ("Microphone (USB Mic)", "Microphone (2- USB Mic)")]
)
def test_find_device_ignores_card_number_only_without_exact_match(names):
    for name, other_name in (names, names[::-1]):
        assert find_device(create_devices(other_name), name).name == other_name
        assert find_device(create_devices(other_name, name), name).name == name


@pytest.mark.parametrize("query", ["1", "usb", USB_CARD_1])
def test_selector_waits_for_selected_device(open_among, query):
    selector = DeviceSelector(query)
    assert open_among(selector, BUILT_IN, USB_CARD_1, WEBCAM) == USB_CARD_1
    with pytest.raises(DeviceError, match="not connected"):
        open_among(selector, BUILT_IN, WEBCAM)
    assert open_among(selector, BUILT_IN, WEBCAM, USB_CARD_3) == USB_CARD_3


def test_selector_does_not_substitute_second_device_of_same_model(open_among):
    selector = DeviceSelector(USB_CARD_3)
    open_among(selector, BUILT_IN, USB_CARD_1, USB_CARD_3)
    with pytest.raises(DeviceError, match="not connected"):
        open_among(selector, BUILT_IN, USB_CARD_1)
    with pytest.raises(DeviceError, match="not connected"):
        open_among(selector, BUILT_IN)
    assert open_among(selector, BUILT_IN, USB_CARD_1) == USB_CARD_1


def test_selector_returns_to_first_default_device(open_among):
    selector = DeviceSelector(None)
    open_among(selector, USB_CARD_1, BUILT_IN)
    assert open_among(selector, BUILT_IN) == BUILT_IN
    assert open_among(selector, BUILT_IN, USB_CARD_3) == USB_CARD_3


def test_ends_in_pause_distinguishes_speech_from_background_noise():
    speech = read_turn("Linda")[: 3 * RATE_HZ]
    noise = np.random.default_rng(0).normal(0, 0.002, RATE_HZ).astype(np.float32)
    assert ends_in_pause(noise)
    assert ends_in_pause(np.concatenate((speech, noise)))
    assert not ends_in_pause(np.concatenate((noise, speech)))


@pytest.mark.linux("a microphone that can be unplugged")
def test_default_microphone_falls_back_and_returns(mic, sound_cards, short_intervals, monkeypatch):
    monkeypatch.setattr(device_changes, "_CHANGE_WARNING_DURATION_S", 1)
    sound_cards.connect(BUILT_IN)
    sound_cards.connect(USB_CARD_1)
    speech = np.tile(read_turn("Linda"), 10)
    mic.play(speech)
    with closing(microphone.Microphone()) as source:
        read_until_audible(source)
        assert not source.warning_message

        sound_cards.disconnect(USB_CARD_1)
        mic.play(speech)
        expected_text = f'"{USB_CARD_1}" is not available, so "{BUILT_IN}" is used'
        read_until_warning(source, expected_text)
        read_until_audible(source)
        start_s = time.monotonic()
        sample_count = 0
        while time.monotonic() - start_s < 3:  # spans several rescans
            sample_count += len(source.read())
            assert expected_text in source.warning_message
        assert sample_count / RATE_HZ == pytest.approx(time.monotonic() - start_s, abs=0.4)

        sound_cards.connect(USB_CARD_3, SILENT_SOURCE)
        read_until_warning(source, f'the microphone is now "{USB_CARD_3}"')
        read_until_warning(source, "pure silence")


@pytest.mark.linux("PulseAudio")
def test_listen_warns_when_sound_server_moves_stream(database, mic, short_intervals, monkeypatch):
    def connect_source():
        return run_pactl("load-module", "module-null-source", "source_name=usb description=Micró")

    def listen_until_warning(text):
        records.clear()
        wait_until(lambda: next(updates) and any(text in str(item.message) for item in records))
        assert {record.category for record in records} == {DeviceWarning}

    monkeypatch.delenv("PULSE_SOURCE")
    module_index = connect_source()
    run_pactl("set-default-source", "usb")
    with (
        warnings.catch_warnings(record=True, action="default") as records,
        closing(database.listen()) as updates,
    ):
        wait_until(lambda: next(updates).time_s > 1)
        for _ in range(2):  # the default filter must not hide the second change
            run_pactl("unload-module", module_index)
            listen_until_warning('"Micró" is not available, so "Monitor of Null Output" is used')
            module_index = connect_source()
            listen_until_warning('the microphone is now "Micró"')
