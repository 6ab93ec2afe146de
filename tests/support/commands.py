"""Runs the `vqlive` command in a child process."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager


def build_command(*arguments):
    return [sys.executable, "-m", "vqlive", *map(str, arguments)]


def run_vqlive(*arguments, status=0, prefix=(), **options):
    """Run the command to completion, and assert that its exit status is `status`.

    `prefix` is a wrapper command, and `options` are passed to `subprocess.run`.
    """
    options = {"capture_output": True, "text": True, "timeout": 300, **options}
    options["encoding"] = "utf-8" if options["text"] else None
    result = subprocess.run([*prefix, *build_command(*arguments)], **options)
    assert result.returncode == status, result.stderr
    return result


def run_for_json(*arguments, **options):
    """Run the command with `--json`, and return its parsed output lines."""
    output = run_vqlive(*arguments, "--json", **options).stdout
    return [json.loads(line) for line in output.splitlines()]


def run_for_error(*arguments, **options):
    """Assert that the command exits with status 2 and one line on stderr. Return that line."""
    (line,) = run_vqlive(*arguments, status=2, **options).stderr.splitlines()
    return line


@contextmanager
def start_process(command, timeout_s=120, **options):
    """Start a child process, and kill it when the block ends or after `timeout_s`.

    The kill also ends any read from its pipes.
    """
    with subprocess.Popen(command, **options) as process:
        watchdog = threading.Timer(timeout_s, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            has_timed_out = watchdog.finished.is_set()
            watchdog.cancel()
            process.kill()
            if has_timed_out:
                raise subprocess.TimeoutExpired(command, timeout_s)
