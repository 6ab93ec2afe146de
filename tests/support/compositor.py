"""A private, headless Wayland compositor."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from PySide6.QtGui import QImage

from support.commands import start_process
from support.waiting import TIMEOUT_S, wait_until

_PROGRAMS = ("sway", "swaymsg", "Xwayland", "xhost", "grim")
_DISPLAY_VARIABLES = ("DISPLAY", "WAYLAND_DISPLAY", "SWAYSOCK", "QT_QPA_PLATFORM")
_NOBODY_ID = 65534
_CONFIG = """
output * resolution 1280x800
xwayland {xwayland_mode}
exec "{access_command} env -0 > partial; mv partial environment"
"""


class Compositor:
    """`environment` connects a child process to the compositor, and to no other display."""

    def __init__(self, environment):
        self.environment = environment

    def take_screenshot(self):
        return QImage.fromData(self._run("grim", "-t", "ppm", "-"))

    def find_window(self, title):
        """Return sway's description of the managed window called `title`, or None."""
        nodes = [json.loads(self._run("swaymsg", "-t", "get_tree"))]
        while nodes:
            node = nodes.pop()
            if node["name"] == title:
                return node
            nodes += node["nodes"] + node["floating_nodes"]
        return None

    def _run(self, *command):
        return subprocess.check_output(command, env=self.environment, timeout=TIMEOUT_S)


@contextmanager
def start_compositor(*, has_xwayland):
    """Yield a `Compositor` that runs sway. Skip the test if a program is missing."""
    missing_programs = [program for program in _PROGRAMS if not shutil.which(program)]
    if missing_programs:
        pytest.skip(f"the Wayland compositor needs {', '.join(missing_programs)}")

    with tempfile.TemporaryDirectory(prefix="vqlive-wayland-") as directory_name:
        directory = Path(directory_name)
        user_options = []
        access_command = ""
        if os.geteuid() == 0:  # sway does not run as root, but its clients still do
            os.chown(directory, _NOBODY_ID, _NOBODY_ID)
            user_options = [f"--reuid={_NOBODY_ID}", f"--regid={_NOBODY_ID}", "--clear-groups"]
            access_command = "xhost +si:localuser:root;" if has_xwayland else ""
        xwayland_mode = "force" if has_xwayland else "disable"
        config = _CONFIG.format(xwayland_mode=xwayland_mode, access_command=access_command)
        (directory / "config").write_text(config)
        environment = {
            name: value for name, value in os.environ.items() if name not in _DISPLAY_VARIABLES
        }
        environment["XDG_RUNTIME_DIR"] = directory_name
        with start_process(
            ["setpriv", *user_options, "--pdeathsig", "TERM", "sway", "--config", "config"],
            cwd=directory,
            env=environment | {"WLR_BACKENDS": "headless", "WLR_RENDERER": "pixman"},
            stdout=subprocess.DEVNULL,
        ) as process:
            wait_until(lambda: (directory / "environment").exists() or process.poll() is not None)
            for entry in (directory / "environment").read_bytes().split(b"\0"):
                name, _, value = os.fsdecode(entry).partition("=")
                if name in _DISPLAY_VARIABLES:
                    environment[name] = value
            try:
                yield Compositor(environment)
            finally:
                process.terminate()  # so that it removes XWayland's socket and lock file
                process.wait(TIMEOUT_S)
