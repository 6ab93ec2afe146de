"""A smoke test of a built app, in an environment that has no Python."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from support.audio import read_enrollment
from support.sound import SoundServer
from vqlive.system.paths import get_resource_path

_INHERITED_VARIABLES = (
    "DISPLAY",
    "XAUTHORITY",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "TMPDIR",
    "ALSA_CONFIG_PATH",
    "PULSE_CLIENTCONFIG",
    "PULSE_COOKIE",
    "PULSE_SERVER",
    "PULSE_SOURCE",
)
_HOME_VARIABLES = (
    "HOME",
    "USERPROFILE",
    "WIN_PD_OVERRIDE_APPDATA",
    "WIN_PD_OVERRIDE_LOCAL_APPDATA",
)
_DEMO_TIMEOUT_S = 120
_LISTEN_TIMEOUT_S = 60
# Runs its arguments in a private mount namespace, in which the system's PortAudio is hidden. So is
# the linker's cache, whose entry for that library would lead sounddevice to the bundled copy.
_HIDE_PORTAUDIO_SCRIPT = """
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
for path in $(ldconfig -p | sed -n 's/.*libportaudio.* => //p') /etc/ld.so.cache; do
    mount --bind /dev/null "$path"
done
PATH=$HOME exec "$@"
"""


def run_smoke_test(executable_directory: Path, home_directory: Path) -> None:
    """Run the commands, the demo and, on Linux, the microphone, and raise if any fails.

    `home_directory` must be empty.
    """
    _check_commands(executable_directory / "vqlive", home_directory)
    _check_demo(executable_directory / "vqlive-app", home_directory)
    if sys.platform == "linux":
        _check_microphone(executable_directory / "vqlive", home_directory)


def _create_environment(home_directory: Path) -> dict[str, str]:
    environment = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    environment |= dict.fromkeys((*_HOME_VARIABLES, "PATH"), str(home_directory))
    if sys.platform == "linux" and "DISPLAY" not in environment:
        environment["QT_QPA_PLATFORM"] = "offscreen"
    return environment


def _check_commands(executable: Path, home_directory: Path) -> None:
    def run_command(*arguments: str | Path) -> str:
        return subprocess.check_output(
            [executable, *arguments],
            env=_create_environment(home_directory),
            cwd=home_directory,
            encoding="utf-8",
        )

    speakers_directory = get_resource_path("demo/voices")
    run_command("enroll", "--from-folder", speakers_directory)
    output = run_command("identify", speakers_directory / "Cori.opus")
    if ": Cori" not in output:
        raise RuntimeError(f"identify printed {output!r}; expected the speaker Cori")
    audio_path = get_resource_path("demo/conversation.opus")
    transcript_path = audio_path.with_suffix(".json")
    output = run_command("track", audio_path, "--transcript", transcript_path, "--format", "srt")
    if "Linda" not in output:
        raise RuntimeError(f"track printed {output!r}; expected the speaker Linda")
    report_directory = home_directory / "sweep"
    run_command("sweep", speakers_directory, "--out", report_directory.name, "--seeds", "1")
    if not any(report_directory.glob("*.png")):
        raise RuntimeError(f"sweep wrote no PNG file to {report_directory}")


def _check_microphone(executable: Path, home_directory: Path) -> None:
    """Identify an enrolled speaker at a virtual microphone, without the system's PortAudio."""
    namespace_command = (shutil.which("unshare"), "--map-root-user", "--mount")
    shell_command = ("/bin/sh", "-ec", _HIDE_PORTAUDIO_SCRIPT, "sh")
    with closing(SoundServer()) as sound_server:
        sound_server.plug_in()
        sound_server.play(read_enrollment("Linda"))
        output = subprocess.check_output(
            [*namespace_command, *shell_command, executable, "listen", "--seconds", "5"],
            env=_create_environment(home_directory),
            encoding="utf-8",
            timeout=_LISTEN_TIMEOUT_S,
        )
    if "Linda" not in output:
        raise RuntimeError(f"listen printed {output!r}; expected the speaker Linda")


def _check_demo(executable: Path, home_directory: Path) -> None:
    name_path = home_directory / "name.txt"
    with subprocess.Popen(
        [executable, "--demo", "--name-file", name_path], env=_create_environment(home_directory)
    ) as process:
        try:
            _wait_for_name(name_path, "Linda")
        finally:
            process.terminate()


def _wait_for_name(name_path: Path, expected_name: str) -> None:
    deadline_s = time.monotonic() + _DEMO_TIMEOUT_S
    while time.monotonic() < deadline_s:
        with suppress(OSError):
            if name_path.read_text("utf-8") == expected_name:
                return
        time.sleep(0.1)
    raise TimeoutError(
        f"the demo did not write {expected_name!r} to {name_path} within {_DEMO_TIMEOUT_S} s"
    )
