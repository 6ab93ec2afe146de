"""The GUI as a process: its startup, its exit, and its outputs for other programs."""

import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from support.audio import CONVERSATION, read_turn
from support.commands import build_command, run_for_error, run_for_json, start_process
from support.files import ROOT
from support.waiting import TIMEOUT_S, wait_until

# Runs the real command, and prints the first name on the banner and the path of the package. It
# then closes the window: in the demo at once, and otherwise if it reads "c" from standard input.
INSTRUMENTED_COMMAND = """
import sys
from PySide6.QtCore import QTimer
from vqlive import cli
from vqlive.gui.main.window import MainWindow

def initialize_with_timer(window, *arguments, initialize=MainWindow.__init__):
    def report_first_name():
        if window.banner.headline.kind == "named":
            print(window.banner.headline.title, cli.__file__, flush=True)
            timer.stop()
            if "--demo" in sys.argv or sys.stdin.read(1) == "c":
                window.close()

    initialize(window, *arguments)
    timer = QTimer(window, interval=20, timeout=report_first_name)
    timer.start()

MainWindow.__init__ = initialize_with_timer
cli.main()
"""
SIGINT_EXIT_STATUS = 130


def read_name_file(path):
    """Return the file's text, or None if Windows denies access while it is being replaced."""
    try:
        return path.read_text()
    except PermissionError:
        if sys.platform != "win32":
            raise
        return None


@pytest.mark.parametrize("display", [None, ":987"])
@pytest.mark.linux("X11")
def test_startup_reports_missing_display_in_one_line(display):
    environment = {
        name: value
        for name, value in os.environ.items()
        if "DISPLAY" not in name and name != "QT_QPA_PLATFORM"
    }
    if display:
        environment["DISPLAY"] = display
    assert "no display" in run_for_error(env=environment)


@pytest.mark.parametrize("library", ["libxcb-cursor.so.0", "libEGL.so.1"])
@pytest.mark.linux("X11")
def test_startup_reports_unloadable_qt_library_in_one_line(screen, tmp_path, monkeypatch, library):
    (tmp_path / library).touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert library in run_for_error()


@pytest.mark.os_specific
def test_application_exits_cleanly_while_streaming(screen, database, mic):
    """Races at exit are intermittent, so this repeats with several sources and ways of exiting."""
    mic.play(np.tile(read_turn("John", 1), 100))
    attempt_count = 20 if sys.platform == "linux" else 4  # startup is slow under Wine
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    for attempt in range(attempt_count):
        arguments = ["replay", CONVERSATION] if attempt % 4 == 3 else []
        is_interrupted = attempt % 5 == 0 and os.name == "posix"
        is_server_frozen = attempt == 18 and sys.platform == "linux"
        command = [sys.executable, "-c", INSTRUMENTED_COMMAND, *arguments]
        with start_process(command, text=True, **pipes) as process:
            assert process.stdout.readline()
            if is_server_frozen:
                mic.freeze()
            if is_interrupted:
                process.send_signal(signal.SIGINT)
            _, stderr = process.communicate("i" if is_interrupted else "c", timeout=TIMEOUT_S)
            if is_server_frozen:
                mic.freeze(False)
        expected_status = SIGINT_EXIT_STATUS if is_interrupted else 0
        assert (process.returncode, stderr) == (expected_status, "")


def test_installed_wheel_runs_demo_without_source_tree(screen, tmp_path):
    ignore = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "tests", "docs")
    source_directory = shutil.copytree(ROOT, tmp_path / "source", ignore=ignore)
    pip_command = [sys.executable, "-m", "pip", "install", "--target", tmp_path / "site"]
    pip_options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip_command, *pip_options, source_directory], check=True, timeout=120)
    shutil.rmtree(source_directory)

    output = subprocess.check_output(
        [sys.executable, "-c", INSTRUMENTED_COMMAND, "--demo"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": "site"},
        text=True,
        timeout=120,
    )
    name, module_path = output.split()
    assert name == "Linda"
    assert module_path.startswith(str(tmp_path))


@pytest.mark.os_specific
def test_replay_command_writes_json_lines_and_name_file(screen, database, tmp_path):
    name_path = tmp_path / "name.txt"
    expected_updates = run_for_json("track", CONVERSATION, "--changes")[:2]
    command = build_command("replay", CONVERSATION, "--json", "--changes", "--name-file", name_path)
    with start_process(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        for expected in expected_updates:
            actual = json.loads(process.stdout.readline())
            assert actual.pop("scores") == pytest.approx(expected.pop("scores"), abs=1e-4)
            assert actual == pytest.approx(expected, abs=1e-4)
        wait_until(lambda: read_name_file(name_path) == "Linda")
        process.stdout.close()
        wait_until(lambda: read_name_file(name_path) == "John")
        process.terminate()
        assert not process.stderr.read()
    if os.name == "posix":  # on Windows, `terminate` kills the process before it can clean up
        assert name_path.read_text() == ""
