"""Process setup and shutdown: termination signals, exit statuses and the standard streams."""

import errno
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Windows has no SIGHUP.
TERMINATION_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def get_exit_status(signal_number: int) -> int:
    """Return the exit status that a shell reports for a process killed by this signal."""
    return 128 + signal_number


def _raise_system_exit(signal_number: int, _frame: object) -> None:
    raise SystemExit(get_exit_status(signal_number))


@contextmanager
def exit_on_termination_signals() -> Iterator[None]:
    """Convert `TERMINATION_SIGNALS` to `SystemExit` within the block, so that cleanup code runs.

    A signal that is ignored or already has a handler is unaffected. Outside the main thread, which
    alone can install handlers, this does nothing.
    """
    handled_signals = []
    if threading.current_thread() is threading.main_thread():
        handled_signals = [
            number for number in TERMINATION_SIGNALS if signal.getsignal(number) == signal.SIG_DFL
        ]
    try:
        for number in handled_signals:
            signal.signal(number, _raise_system_exit)
        yield
    finally:
        for number in handled_signals:
            signal.signal(number, signal.SIG_DFL)


def prepare_streams() -> None:
    """Ensure that stdout and stderr exist and accept any text.

    On Windows, redirected streams also get UTF-8 and LF line endings, as on other platforms.
    """
    for name in ("stdout", "stderr"):
        # The stream is None in a process that was started without a console.
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115  # open until exit
        stream.reconfigure(errors="backslashreplace")
        if sys.platform == "win32" and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
        setattr(sys, name, stream)


def use_utf8_if_redirected() -> None:
    """Write a redirected stdout in UTF-8, since the locale's encoding may lack some characters."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def flush_streams() -> None:
    """Flush stdout and stderr, and redirect a stream that fails to the null device.

    Otherwise its flush would fail again at interpreter exit, and change the exit status.
    """
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def is_closed_pipe(error: OSError | None) -> bool:
    """Return whether `error` is a write to a closed pipe, which Windows reports as EINVAL."""
    is_einval = error is not None and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (is_einval and sys.platform == "win32")
