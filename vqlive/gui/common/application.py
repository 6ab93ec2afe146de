"""The `QApplication`, which on macOS receives the files that are dropped on the program's icon."""

from PySide6.QtCore import QEvent, Signal
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication


class Application(QApplication):
    # A file that launches the program arrives in the same way, once the event loop runs.
    file_dropped = Signal(str)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent) and event.file():
            self.file_dropped.emit(event.file())
            return True
        return super().event(event)
