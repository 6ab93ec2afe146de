"""Starts and ends the application. Qt is imported only after `start_qt` has checked it."""

import ctypes
import os
import signal
import sys
import threading
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vqlive.config import PresetName
from vqlive.errors import AudioWarning, ModelWarning, VqliveError
from vqlive.system.desktop import build_qt_arguments
from vqlive.system.paths import FilePath
from vqlive.system.process import TERMINATION_SIGNALS, get_exit_status

if TYPE_CHECKING:
    from vqlive.gui.common.application import Application

_LIBRARY_HINT = "install the system libraries that `scripts/run` lists"


def run_application(
    database_path: Path | None,
    preset_name: PresetName | None,
    *,
    demo: bool = False,
    file: FilePath | None = None,
    dropped_path: str | None = None,
    tuning_overrides: Mapping[str, Any] | None = None,
    as_json: bool = False,
    changes: bool = False,
    name_file: Path | None = None,
) -> None:
    """Open the main window on the microphone, the demo or `file`, and return once it is closed.

    `dropped_path` is a file that was dropped on the program's icon. Unlike `file`, it leaves the
    microphone in use if it cannot be read. `as_json`, `changes` and `name_file` are the
    command-line options of those names.
    """
    application = start_qt()
    from PySide6.QtCore import QTimer

    from vqlive.gui.common.messages import format_error
    from vqlive.gui.controller import Controller
    from vqlive.gui.main.window import MainWindow
    from vqlive.viewmodel.outputs import JsonOutput

    exit_status = 0

    def show_warning(message: Warning | str, *_location: object, **_details: object) -> None:
        controller.message_posted.emit(format_error(message), "warning")

    def handle_signal(signal_number: int, _frame: object) -> None:
        nonlocal exit_status
        exit_status = get_exit_status(signal_number)
        QTimer.singleShot(0, window.close_without_asking)  # the signal may interrupt a paint

    def open_dropped_file(path: str) -> None:
        if application.activeModalWidget():  # which may be recording from the current source
            controller.post_error("close the dialog before opening another file")
        else:
            window.open_file(path)

    controller = Controller(database_path, preset_name)
    controller.tuning = replace(controller.tuning, **(tuning_overrides or {}))
    name_output = controller.create_name_file(name_file) if name_file else None
    warnings.simplefilter("always", AudioWarning)
    warnings.simplefilter("ignore", ModelWarning)  # the status bar shows it permanently
    warnings.showwarning = show_warning
    controller.start(demo=demo, file=file)

    window = MainWindow(controller)
    window.presentation.set_name_file(name_output)
    if as_json or changes:
        window.presentation.set_json_output(JsonOutput(sys.stdout.fileno(), changes_only=changes))
    application.file_dropped.connect(open_dropped_file)
    window.show()
    if dropped_path:
        window.open_file(dropped_path)

    for signal_number in (signal.SIGINT, *TERMINATION_SIGNALS):
        signal.signal(signal_number, handle_signal)
    application.exec()
    controller.close()
    # A thread that is still alive is stuck on a pipe or the sound server, and has nothing to save.
    if threading.active_count() > 1:
        sys.stderr.flush()
        os._exit(exit_status)
    if exit_status:
        sys.exit(exit_status)


def start_qt() -> "Application":
    """Create the `QApplication`. If it has no display, print why and exit, before Qt aborts.

    Raises:
        VqliveError: If Qt's libraries cannot be loaded.
    """
    try:
        from PySide6 import QtCore

        from vqlive.gui.common.application import Application
    except ImportError as error:
        raise VqliveError(f"Qt cannot load ({error}); {_LIBRARY_HINT}") from error

    def handle_message(message_type: QtCore.QtMsgType, _context: object, _text: str) -> None:
        if message_type == QtCore.QtMsgType.QtFatalMsg:
            plugins = QtCore.QLibraryInfo.path(QtCore.QLibraryInfo.LibraryPath.PluginsPath)
            print(
                f"vqlive: {_diagnose_startup_failure(Path(plugins))}", file=sys.stderr, flush=True
            )
            os._exit(2)

    QtCore.qInstallMessageHandler(handle_message)
    application = Application(build_qt_arguments())
    QtCore.qInstallMessageHandler(None)
    return application


def _diagnose_startup_failure(plugin_directory: Path) -> str:
    if os.environ.get("DISPLAY"):
        try:
            ctypes.CDLL(str(plugin_directory / "platforms" / "libqxcb.so"))
        except OSError as error:
            return f"Qt cannot load ({error}); {_LIBRARY_HINT}"
    return "no display to open the window on; `vqlive listen` and `vqlive track` need none"
