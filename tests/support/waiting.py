"""Polling with a timeout, whose error message quotes the condition."""

import inspect
import time
from collections.abc import Callable

TIMEOUT_S = 60


def wait_until(
    condition: Callable[[], object], sleep: Callable[[float], object] = time.sleep
) -> None:
    """Poll `condition` until it is true, calling `sleep` between polls.

    Raises:
        TimeoutError: If `condition` is still false after `TIMEOUT_S`.
    """
    deadline_s = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline_s:
            is_function = inspect.isfunction(condition)
            description = inspect.getsource(condition).strip() if is_function else repr(condition)
            raise TimeoutError(f"timed out after {TIMEOUT_S} s waiting for: {description}")
        sleep(0.02)


def run_event_loop(seconds: float) -> None:
    """Run Qt's event loop. `QTest.qWait` would hold the GIL and starve the worker threads."""
    from PySide6.QtCore import QEventLoop, QTimer

    loop = QEventLoop()
    QTimer.singleShot(round(seconds * 1000), loop.quit)
    loop.exec()


def run_event_loop_until(condition: Callable[[], object]) -> None:
    """Run Qt's event loop until `condition` is true."""
    wait_until(condition, run_event_loop)
