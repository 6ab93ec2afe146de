"""A PyInstaller runtime hook for Linux, which makes sounddevice load the bundled PortAudio.

sounddevice calls `ctypes.util.find_library`, which on Linux searches only the system's libraries.
"""

import ctypes.util
import sys
from pathlib import Path


def _patch_find_library() -> None:
    find_system_library = ctypes.util.find_library

    def find_library(name: str) -> str | None:
        if name == "portaudio":
            return str(Path(sys._MEIPASS, "libportaudio.so.2"))
        return find_system_library(name)

    ctypes.util.find_library = find_library


_patch_find_library()
