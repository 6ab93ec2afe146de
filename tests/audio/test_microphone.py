"""Tests of device listing and microphone capture, on the virtual device of the `mic` fixture."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from support.audio import read_turn
from support.commands import build_command, run_for_error, run_for_json, run_vqlive, start_process
from vqlive import input_devices
from vqlive.audio import microphone, monitoring
from vqlive.audio.devices import Device, merge_windows_devices
from vqlive.evaluation.conditions import NARROWBAND
from vqlive.units import RATE_HZ

pytestmark = pytest.mark.os_specific
READ_TIMEOUT_S = 20


def read_until(source, condition):
    """Read from `source` until `condition`, which receives each block, is true."""
    deadline_s = time.monotonic() + READ_TIMEOUT_S
    while not condition(source.read()):
        assert time.monotonic() < deadline_s, (
            f"timed out reading the microphone: {source.warning_message}"
        )


def sleep_holding_gil(duration_s):
    if sys.platform == "win32":
        ctypes.PyDLL("kernel32").Sleep(round(duration_s * 1e3))
    else:
        ctypes.PyDLL(None).usleep(round(duration_s * 1e6))


def test_listen_identifies_speaker(database, mic):
    mic.play(np.tile(read_turn("John", 1), 6))
    updates = run_for_json("listen", "--seconds", 4)
    assert [update["time"] for update in updates] == pytest.approx(np.arange(1, 41) / 10)
    assert {update["speaker"] for update in updates} == {None, "John"}


@pytest.mark.posix("a signal for another process")
def test_listen_exits_cleanly_on_sigint(database, mic):
    with start_process(
        build_command("listen"), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert b"silence" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=20)[1]
    assert process.returncode == 130


def test_devices_lists_inputs_with_native_rate(mic):
    records = run_for_json("devices")
    assert len(records) == (1 if sys.platform == "linux" else 3)  # Wine has three inputs
    assert records[0]["rate_hz"] != RATE_HZ
    assert [device.name for device in input_devices()] == [record["name"] for record in records]


@pytest.mark.parametrize(
    ("channel", "expected_names"), [(None, {"Linda"}), (2, {"Linda"}), (1, set())]
)
@pytest.mark.filterwarnings("ignore::vqlive.errors.DeviceWarning")
def test_listen_captures_selected_channel(database, mic, channel, expected_names):
    mic.play(np.outer(np.tile(read_turn("Linda"), 3), [0, 1]))
    names = {update.speaker for update in database.listen(3, channel=channel)} - {None}
    assert names == expected_names


@pytest.mark.linux("ALSA")
def test_non_utf8_device_name_does_not_affect_other_devices(database, mic):
    config_path = Path(os.environ["ALSA_CONFIG_PATH"])
    original_config = config_path.read_bytes()
    config_path.write_bytes(original_config + 'pcm."Micró" { type pulse }\n'.encode("latin-1"))
    try:
        assert "is not UTF-8" in run_vqlive("devices").stderr
        assert len(run_for_json("listen", "--seconds", 1)) == 10
    finally:
        config_path.write_bytes(original_config)


@pytest.mark.slow
@pytest.mark.linux("a microphone that can be unplugged")
def test_listen_reports_missing_and_unknown_device(database, sound_server):
    assert "no microphone" in run_for_error("listen")
    sound_server.plug_in()
    try:
        assert '"Zoom" is not connected' in run_for_error("listen", "--device", "Zoom")
    finally:
        sound_server.unplug()


def test_missing_portaudio_affects_only_device_commands(database, tmp_path, monkeypatch):
    (tmp_path / "sounddevice.py").write_text("raise OSError('PortAudio library not found')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    message = run_for_error("listen")
    assert "audio devices are unavailable (PortAudio library not found)" in message
    assert ("install libportaudio2" in message) == (sys.platform == "linux")
    assert run_for_json("speakers", "list")


def test_microphone_warns_of_muted_and_narrowband_input(mic):
    with closing(microphone.Microphone()) as source:
        read_until(source, lambda _: source.warning_message == monitoring.MUTED_MESSAGE)
        mic.play(np.tile(NARROWBAND.apply(read_turn("Linda")), 5))
        read_until(source, lambda _: source.warning_message == monitoring.NARROWBAND_MESSAGE)
        mic.stop_playback()
        mic.play(np.tile(read_turn("Linda"), 5))
        read_until(source, lambda _: not source.warning_message)


def test_microphone_reports_overrun_and_inserts_silence(mic, monkeypatch):
    monkeypatch.setattr(microphone, "BUFFER_DURATION_S", 0.3)
    with closing(microphone.Microphone()) as source:
        read_until(source, len)
        time.sleep(1.5)
        assert len(source.read()) > RATE_HZ
        assert "some audio was lost" in source.warning_message


def test_microphone_captures_while_gil_is_held(mic):
    with closing(microphone.Microphone()) as source:
        read_until(source, len)
        start_s = time.monotonic()
        sample_count = 0
        for _ in range(8):
            sleep_holding_gil(0.5)
            time.sleep(0.05)
            sample_count += len(source.read())
        # A Python callback captures only a sixth of the audio under Wine. The 20% tolerance is for
        # a machine under load.
        assert sample_count / RATE_HZ > 0.8 * (time.monotonic() - start_s)


def test_merge_windows_devices_lists_each_once_with_full_name():
    def create_devices(*names):
        return [Device(index, name, 2, 44100, index == 1) for index, name in enumerate(names)]

    full_names = [f"Microphone Array (Intel® Smart Sound {suffix})" for suffix in "AB"] + [
        "Headset"
    ]
    mme_devices = create_devices(
        "Microsoft Soundmapper - Input", *(name[:31] for name in full_names)
    )
    directsound_devices = create_devices("Primärer Soundaufnahmetreiber", *full_names)
    assert merge_windows_devices(mme_devices, directsound_devices) == directsound_devices[1:]


@pytest.mark.windows("its privacy settings")
def test_microphone_reports_windows_privacy_denial(mic, monkeypatch):
    from sounddevice import PortAudioError

    def raise_host_error(**_options):
        raise PortAudioError("Unanticipated host error", -9999, (0, 1, "Undefined external error"))

    monkeypatch.setattr("rtmixer.Recorder", raise_host_error)
    with closing(microphone.Microphone()) as source:
        read_until(source, lambda _: "Settings > Privacy" in source.warning_message)
