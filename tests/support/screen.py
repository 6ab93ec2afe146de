"""A private X server."""

import os
import select
import subprocess

from support.waiting import TIMEOUT_S


def start_screen(size: str = "1920x1200") -> None:
    """Start Xvfb as the display of this process and its children. It exits when this process does.

    Stopping Xvfb any earlier would make Qt terminate this process with an error.
    """
    xvfb_command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", f"{size}x24"]
    server = subprocess.Popen(
        ["setpriv", "--pdeathsig", "TERM", *xvfb_command],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    with server.stdout:
        readable_pipes, _, _ = select.select([server.stdout], [], [], TIMEOUT_S)
        if not readable_pipes:
            raise TimeoutError(f"timed out after {TIMEOUT_S} s waiting for Xvfb to start")
        display_number = int(server.stdout.readline())
    os.environ |= {"DISPLAY": f":{display_number}", "QT_QPA_PLATFORM": "xcb"}
    os.environ.pop("WAYLAND_DISPLAY", None)
    server.returncode = 0  # suppresses Popen's ResourceWarning about a running process
