"""Remote procedure calls to a `SoundServer`, since tests under Wine cannot manage Linux processes.

The Linux launcher calls `export_sound_server`, and the tests use `RemoteSoundServer`.
"""

import os
import secrets
import threading
from multiprocessing.managers import BaseManager, BaseProxy
from pathlib import Path

import numpy as np

from support.sound import SoundServer

ADDRESS_VARIABLE = "VQLIVE_TEST_SOUND"  # holds the port and the authentication key
_HOST = "127.0.0.1"
# `play` returns a `Popen`, which cannot be pickled, so the client gets a proxy for it.
_PROXY_TYPES_BY_METHOD = {"play": "playback_process"}


class _SoundManager(BaseManager):
    pass


_SoundManager.register("playback_process", exposed=("poll", "wait"), create_method=False)


def export_sound_server(sound_server: SoundServer) -> None:
    """Serve `sound_server` to this process's children, on the loopback interface."""
    auth_key = secrets.token_hex(16)
    _SoundManager.register(
        "get_sound_server", lambda: sound_server, method_to_typeid=_PROXY_TYPES_BY_METHOD
    )
    rpc_server = _SoundManager((_HOST, 0), auth_key.encode()).get_server()
    threading.Thread(target=rpc_server.serve_forever, daemon=True).start()
    _, port = rpc_server.address
    os.environ[ADDRESS_VARIABLE] = f"{port} {auth_key}"


class RemoteSoundServer:
    """A client of the exported `SoundServer`.

    PulseAudio keeps running between tests, since Wine connects to it only when a program starts.
    """

    def __init__(self) -> None:
        port, auth_key = os.environ[ADDRESS_VARIABLE].split()
        _SoundManager.register("get_sound_server", method_to_typeid=_PROXY_TYPES_BY_METHOD)
        manager = _SoundManager((_HOST, int(port)), auth_key.encode())
        manager.connect()
        self._server = manager.get_sound_server()

    def play(self, samples: np.ndarray) -> BaseProxy:
        return self._server.play(samples)

    def stop_playback(self) -> None:
        self._server.stop_playback()

    plug_in = unplug = close = stop_playback

    def record_output(self, path: Path) -> None:
        """Start recording the output device to the Windows path `path`."""
        drive_directory = f"{os.environ['WINEPREFIX']}/dosdevices/{path.drive.lower()}"
        self._server.record_output("/".join((drive_directory, *path.parts[1:])))
