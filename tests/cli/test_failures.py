"""A command that fails reports the cause, exits with the right status, and loses no data."""

import os
import signal
import subprocess
import sys

import pytest

from support.audio import NAMES, get_enrollment_path, read_enrollment, read_turn, write_audio
from support.commands import build_command, run_for_error, run_for_json, run_vqlive, start_process
from vqlive.storage.store import Store

SIGINT_STATUS = 130
SIGTERM_STATUS = 143


@pytest.fixture
def john_clip(tmp_path):
    return write_audio(tmp_path / "john.wav", read_turn("John"))


@pytest.mark.parametrize(
    "arguments",
    [
        ("enroll", "John", "-", "--replace"),
        ("identify", "-"),
        ("identify", "-", get_enrollment_path("John")),  # a batch is read on other threads
        ("verify", "John", "-"),
    ],
)
@pytest.mark.parametrize("close_stdin", [False, True])
@pytest.mark.posix("a signal for another process")
def test_sigint_while_reading_leaves_database_unchanged(database, tmp_path, arguments, close_stdin):
    original_bytes = database.path.read_bytes()
    wav_path = write_audio(tmp_path / "a.wav", read_enrollment("Cori"), rate_hz=22050)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with start_process(build_command(*arguments), **pipes) as process:
        # This blocks until the command has read most of the data.
        process.stdin.write(wav_path.read_bytes()[:400_000])
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        if close_stdin:
            process.stdin.close()
        assert process.wait(60) == SIGINT_STATUS
        assert process.stderr.read().strip() == b"vqlive: interrupted"
    assert database.path.read_bytes() == original_bytes


@pytest.mark.posix("a signal for another process")
def test_sigint_during_directory_enrollment_leaves_database_unchanged(database, tmp_path):
    wav_path = write_audio(tmp_path / "Cori.wav", read_enrollment("Cori")[:160_000])
    (tmp_path / "John.wav").symlink_to("/dev/stdin")
    original_bytes = database.path.read_bytes()
    command = build_command("enroll", "--from-folder", tmp_path, "--replace")
    with start_process(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(wav_path.read_bytes()[:300_000])
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == SIGINT_STATUS
    assert database.path.read_bytes() == original_bytes


@pytest.mark.posix("a signal for another process")
def test_sigterm_during_export_leaves_no_file(database, tmp_path):
    program = f"""
import os, signal, vqlive
from vqlive.storage.transaction import Transaction

add_takes = Transaction.add_takes

def add_takes_and_terminate(*arguments):
    add_takes(*arguments)
    os.kill(os.getpid(), signal.SIGTERM)

Transaction.add_takes = add_takes_and_terminate
vqlive.Database().export_speakers({str(tmp_path / "team.vqlive")!r})
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == SIGTERM_STATUS
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "arguments", [("--help",), ("verify", "John", "CLIP"), ("features", "CLIP")]
)
@pytest.mark.os_specific
def test_closed_stdout_exits_with_error_status(database, john_clip, arguments):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    arguments = [john_clip if argument == "CLIP" else argument for argument in arguments]
    process = subprocess.run(
        build_command(*arguments), stdout=write_fd, stderr=subprocess.PIPE, text=True, timeout=60
    )
    os.close(write_fd)
    assert process.returncode == 2  # not 1, which means a rejected claim
    assert process.stderr == "vqlive: standard output was closed before the results were written\n"


@pytest.mark.posix("a child with no standard input")
def test_identify_reports_closed_stdin(database):
    message = run_for_error("identify", "-", preexec_fn=lambda: os.close(0))
    assert "standard input is closed" in message


def test_numeric_options_reject_nan(database, tmp_path):
    assert "nan is not a number" in run_for_error("evaluate", tmp_path, "--shot", "nan")
    assert "nan is not a number" in run_for_error("listen", "--seconds", "nan")


def test_import_error_is_reported_in_one_line(database, john_clip, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('DLL load failed')")
    assert "onnxruntime cannot load (DLL load failed)" in run_for_error("model", "use", john_clip)


def test_unexpected_exception_prints_traceback(database, john_clip, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "soxr.py").write_text("1 / 0")
    assert "ZeroDivisionError" in run_vqlive("verify", "John", john_clip, status=2).stderr


@pytest.mark.os_specific
def test_export_reports_missing_directory(database, tmp_path):
    message = run_for_error("speakers", "export", tmp_path / "typo" / "team.vqlive")
    assert message.endswith(f"typo{os.sep}team.vqlive: its directory does not exist")


@pytest.mark.posix("a named pipe")
def test_export_overwrite_refuses_special_file(database, tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    assert "not a regular file" in run_for_error("speakers", "export", path, "--overwrite")
    assert path.is_fifo()


def test_reserved_name_in_old_database_is_escaped_and_renamable(database, john_clip):
    with Store(database.path).begin_write() as transaction:
        transaction.rename_speaker(transaction.get_speaker_id("John"), "<unknown>")
    rttm_fields = run_vqlive("track", john_clip, "--format", "rttm").stdout.split()
    assert rttm_fields[7] == "<unknown>_"
    database.rename("<unknown>", "John")


def test_enroll_from_directory_reports_skipped_speakers(tmp_path):
    write_audio(tmp_path / "Cori.ts", read_enrollment("Cori"), "mp2", 48000, "mpegts")
    write_audio(tmp_path / "John.ac3", read_enrollment("John"), "ac3", 48000)
    write_audio(tmp_path / "Linda.sound", read_enrollment("Linda"), "flac", 16000, "flac")
    (tmp_path / "Al").mkdir()
    (tmp_path / "Bo.docx").write_text("not audio")
    stderr = run_vqlive("enroll", "--from-folder", tmp_path).stderr
    assert [record["name"] for record in run_for_json("speakers", "list")] == list(NAMES)
    assert '"Al" is left out' in stderr
    assert "Bo.docx contains no readable audio" in stderr
