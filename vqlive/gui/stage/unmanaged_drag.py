"""Drags a translucent window that the window manager does not manage."""

from PySide6.QtCore import QPoint, QRect
from PySide6.QtWidgets import QLabel, QWidget


class UnmanagedDrag:
    """Extends `window` over all screens, where an image of it follows the pointer.

    XWayland reports wrong pointer positions over a window that is moving, and under sway it
    releases the button once the pointer enters another window. `window` must not paint meanwhile.
    """

    def __init__(self, window: QWidget, press_position: QPoint) -> None:
        """`press_position` is relative to `window`."""
        self._window = window
        self._press_position = press_position
        self._geometry = window.geometry()
        self._image_label = QLabel(window, pixmap=window.grab())
        self._set_window_geometry(window.screen().virtualGeometry())

    def follow_pointer(self, screen_position: QPoint) -> None:
        self._geometry.moveTopLeft(screen_position - self._press_position)
        self._image_label.move(self._geometry.topLeft() - self._window.pos())
        self._image_label.show()

    def finish(self) -> None:
        self._image_label.hide()
        self._image_label.deleteLater()
        self._set_window_geometry(self._geometry)

    def _set_window_geometry(self, geometry: QRect) -> None:
        self._window.move(geometry.topLeft())
        self._window.setFixedSize(geometry.size())
