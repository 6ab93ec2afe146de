"""Runs slow work off the GUI thread."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Literal, TypeVar

from PySide6.QtCore import QObject, Qt, Signal, Slot
from shiboken6 import isValid

from vqlive.errors import VqliveError

TaskResult = TypeVar("TaskResult")
QueueName = Literal["database", "export", "detached"]
ErrorCallback = Callable[[Exception], object]

_logger = logging.getLogger(__name__)


class TaskRunner(QObject):
    _task_finished = Signal(object)  # the owner and the callback

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.is_closed = False
        self._executors = {
            name: ThreadPoolExecutor(1, f"vqlive-{name}") for name in ("database", "export")
        }
        self._task_finished.connect(self._run_callback, Qt.ConnectionType.QueuedConnection)

    def run(
        self,
        owner: QObject,
        task: Callable[[], TaskResult],
        on_success: Callable[[TaskResult], object],
        on_error: ErrorCallback,
        *,
        queue: QueueName = "database",
    ) -> None:
        """Run `task` on another thread, and then one callback on the GUI thread.

        No callback runs if `owner` has been deleted. The tasks of a queue run in order, and
        `close` waits for them, except that each "detached" task gets a daemon thread.
        """

        def run_task() -> None:
            callback: Callable[[], object]
            try:
                callback = partial(on_success, task())
            except Exception as error:
                callback = partial(_report_error, on_error, error)
                if self.is_closed and queue == "export":  # no window is left to show the error
                    _logger.error("vqlive: %s", error)
            if not self.is_closed:
                self._task_finished.emit((owner, callback))

        if self.is_closed:
            return
        if queue == "detached":
            threading.Thread(target=run_task, name="vqlive-task", daemon=True).start()
        else:
            self._executors[queue].submit(run_task)

    def close(self) -> None:
        self.is_closed = True
        for executor in self._executors.values():
            executor.shutdown()

    @Slot(object)
    def _run_callback(self, owner_and_callback: tuple[QObject, Callable[[], object]]) -> None:
        owner, callback = owner_and_callback
        if isValid(owner) and not self.is_closed:
            callback()


def _report_error(on_error: ErrorCallback, error: Exception) -> None:
    on_error(error)
    if not isinstance(error, VqliveError):  # a bug: let Qt print the traceback
        raise error
