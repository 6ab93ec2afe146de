"""A private PulseAudio server with a virtual microphone and a virtual output device."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from support.waiting import TIMEOUT_S, wait_until

RAW_FLOAT_OPTIONS = ("--raw", "--format=float32le")  # for pacat and parec
_STREAM_OPTIONS = (*RAW_FLOAT_OPTIONS, "--rate=16000")
_DAEMON_OPTIONS = (
    "-n",
    "--exit-idle-time=-1",
    "--use-pid-file=no",
    "--realtime=no",
    "--high-priority=no",
    "--disable-shm=yes",
)
_DAEMON_DIRECTORY_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "PULSE_RUNTIME_PATH", "PULSE_STATE_PATH")


class SoundServer:
    """Hides the real audio devices from this process and its children.

    Create it before PortAudio is loaded. No device exists until `plug_in` is called.
    """

    def __init__(self) -> None:
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="vqlive-sound-")
        directory = Path(self._temporary_directory.name)
        (directory / "alsa").write_text("pcm.default { type pulse }\nctl.default { type pulse }\n")
        (directory / "client").write_text("autospawn = no\n")
        os.environ |= {
            "ALSA_CONFIG_PATH": str(directory / "alsa"),
            "PULSE_CLIENTCONFIG": str(directory / "client"),
            "PULSE_COOKIE": str(directory / "cookie"),
            "PULSE_SERVER": f"unix:{directory / 'socket'}",
            "PULSE_SOURCE": "mic.monitor",
            "PULSE_SINK": "loudspeaker",
        }
        self._daemon: subprocess.Popen | None = None
        self._clients: list[subprocess.Popen] = []

    def plug_in(self) -> None:
        """Start PulseAudio, and wait until it accepts connections."""
        directory = self._temporary_directory.name
        modules = [
            "module-null-sink sink_name=mic rate=48000 channels=2 norewinds=1",
            "module-null-sink sink_name=loudspeaker rate=48000 channels=2 norewinds=1",
            f"module-native-protocol-unix socket={directory}/socket auth-cookie={directory}/cookie",
        ]
        load_options = [f"--load={module}" for module in modules]
        self._daemon = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", "pulseaudio", *_DAEMON_OPTIONS, *load_options],
            env={
                **os.environ,
                **dict.fromkeys(_DAEMON_DIRECTORY_VARIABLES, directory),
                "DBUS_SESSION_BUS_ADDRESS": "disabled:",
            },
            stderr=subprocess.DEVNULL,
        )
        wait_until(self._is_daemon_ready)

    def _is_daemon_ready(self) -> bool:
        result = subprocess.run(["pactl", "info"], capture_output=True, timeout=TIMEOUT_S)
        return result.returncode == 0

    def unplug(self) -> None:
        """Kill PulseAudio and its clients, which simulates disconnecting the devices."""
        self.stop_playback()
        if self._daemon:
            _kill_process(self._daemon)
            self._daemon = None

    def freeze(self, is_frozen: bool = True) -> None:
        """Stop or continue the PulseAudio process, which simulates a hung driver."""
        self._daemon.send_signal(signal.SIGSTOP if is_frozen else signal.SIGCONT)

    def suspend(self, is_suspended: bool = True) -> None:
        """Suspend or resume the microphone. While suspended, it delivers no samples."""
        run_pactl("suspend-sink", "mic", str(int(is_suspended)))

    def play(self, samples: np.ndarray) -> subprocess.Popen:
        """Start playing 16 kHz audio, of shape (samples,) or (samples, 2), into the microphone."""
        options = (f"--channels={samples.ndim}", "--device=mic", "--latency-msec=200")
        with tempfile.TemporaryFile() as file:
            samples.astype("<f4").tofile(file)
            file.seek(0)
            player = subprocess.Popen(
                ["pacat", *_STREAM_OPTIONS, *options], stdin=file, stderr=subprocess.DEVNULL
            )
        self._clients.append(player)
        return player

    def record_output(self, path: Path) -> None:
        """Start recording the output device to `path`, as raw 16 kHz mono float32."""
        options = ("--channels=1", "--device=loudspeaker.monitor", "--latency-msec=50")
        self._clients.append(subprocess.Popen(["parec", *_STREAM_OPTIONS, *options, path]))

    def stop_playback(self) -> None:
        """Kill every process that `play` or `record_output` started."""
        for client in self._clients:
            _kill_process(client)
        self._clients = []

    def close(self) -> None:
        self.unplug()
        self._temporary_directory.cleanup()


def run_pactl(*arguments: str) -> str:
    """Send a command to the `SoundServer`, and return its output."""
    return subprocess.check_output(["pactl", *arguments], text=True, timeout=TIMEOUT_S).strip()


def _kill_process(process: subprocess.Popen) -> None:
    process.kill()
    process.wait(TIMEOUT_S)
