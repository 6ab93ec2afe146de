"""Progress appears on a terminal, and nowhere else."""

import os
import subprocess
import threading
import time

import pytest

from support.audio import CONVERSATION, get_enrollment_path
from support.commands import build_command, start_process

pytestmark = pytest.mark.posix("a pseudo-terminal and named pipes")

STALL_S = 2  # longer than the delay of a progress bar
REFERENCE = CONVERSATION.with_suffix(".txt")


def run_on_stalling_input(arguments, audio_path, pipe_path, stderr):
    """Run the command on a named pipe that stalls halfway, and return its standard output."""

    def write_slowly():
        content = audio_path.read_bytes()
        with pipe_path.open("wb", buffering=0) as pipe:
            pipe.write(content[: len(content) // 2])
            time.sleep(STALL_S)
            pipe.write(content[len(content) // 2 :])

    os.mkfifo(pipe_path)
    writer = threading.Thread(target=write_slowly, daemon=True)
    writer.start()
    command = build_command(*arguments, pipe_path)
    with start_process(command, stdout=subprocess.PIPE, stderr=stderr) as process:
        output, _ = process.communicate()
        assert process.returncode == 0
    writer.join()
    return output


@pytest.mark.parametrize(
    ("arguments", "audio_path"),
    [
        (["track"], CONVERSATION),
        (["score", "--reference", REFERENCE], CONVERSATION),
        (["enroll", "Linda", "--add"], get_enrollment_path("Linda")),
    ],
    ids=["track", "score", "enroll"],
)
def test_slow_command_shows_progress_on_terminal(database, tmp_path, arguments, audio_path):
    import termios

    reader, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 200))
    output = run_on_stalling_input(arguments, audio_path, tmp_path / "conversation", terminal)
    shown = os.read(reader, 2**16).decode(errors="replace")
    os.close(reader)
    os.close(terminal)
    assert f"{arguments[0]}: 00:0" in shown
    assert "conversation: " in shown
    assert b"\r" not in output


def test_slow_command_writes_no_progress_to_file(database, tmp_path):
    log_path = tmp_path / "stderr.log"
    with log_path.open("wb") as log:
        assert run_on_stalling_input(["track"], CONVERSATION, tmp_path / "pipe", log)
    assert log_path.read_bytes() == b""
