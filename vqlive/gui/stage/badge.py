"""A small window with the current name, which stays on top of slides."""

from PySide6.QtCore import QByteArray, QPoint, Qt, QTimer
from PySide6.QtGui import (
    QGuiApplication,
    QHideEvent,
    QMouseEvent,
    QPaintEvent,
    QShowEvent,
    QWheelEvent,
)

from vqlive.gui.common.appearance import Appearance
from vqlive.gui.stage.unmanaged_drag import UnmanagedDrag
from vqlive.gui.views.banner import Banner
from vqlive.system.desktop import is_wayland_session, join_all_spaces

_DEFAULT_WIDTH_PX = 300
_MIN_WIDTH_PX = 140
_MAX_WIDTH_PX = 1200
_ASPECT_RATIO = 4
_SCREEN_MARGIN_PX = 24
_RAISE_INTERVAL_MS = 1000
_WAYLAND_MESSAGE = (
    "Wayland does not let the badge keep itself above other windows. Give it your desktop’s "
    "“Always on top” setting, or run vqlive through XWayland."
)


class Badge(Banner):
    """It is a normal window, which OBS can capture, except where none can stay above slides.

    On macOS it is a panel. Under XWayland it bypasses the window manager, since compositors may
    ignore the stay-on-top hint.

    Attributes:
        warning_message: Why it cannot stay on top, or an empty string.
    """

    def __init__(self, appearance: Appearance, saved_geometry: QByteArray) -> None:
        super().__init__(appearance, has_caption=False)
        platform_name = QGuiApplication.platformName()
        self.warning_message = _WAYLAND_MESSAGE if platform_name.startswith("wayland") else ""
        self._is_panel = platform_name == "cocoa"
        self._is_unmanaged = platform_name == "xcb" and is_wayland_session()
        self._press_position = QPoint()
        self._drag: UnmanagedDrag | None = None
        # sway restacks a focused X11 window above an unmanaged one, and it then gets the clicks.
        self._raise_timer = QTimer(self, interval=_RAISE_INTERVAL_MS)
        self._raise_timer.timeout.connect(self.raise_)

        flags = Qt.WindowType
        self.setWindowFlags(flags.Tool if self._is_panel else flags.Window)
        self.setWindowFlag(flags.FramelessWindowHint)
        self.setWindowFlag(flags.WindowStaysOnTopHint)
        self.setWindowFlag(flags.BypassWindowManagerHint, self._is_unmanaged)
        self.setWindowTitle("vqlive badge")
        self.setAttribute(Qt.WidgetAttribute.WA_MacAlwaysShowToolWindow)
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.setAttribute(Qt.WidgetAttribute.WA_TranslucentBackground)
        self.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)
        self.setToolTip("Drag to move, scroll to resize, and double-click to close")

        if self.restoreGeometry(saved_geometry):
            self._set_width(self.width())
        else:
            self._set_width(_DEFAULT_WIDTH_PX)
            margin = QPoint(_SCREEN_MARGIN_PX, _SCREEN_MARGIN_PX)
            screen_corner = self.screen().availableGeometry().bottomRight()
            self.move(screen_corner - self.rect().bottomRight() - margin)

    def showEvent(self, event: QShowEvent) -> None:
        if self._is_panel and not event.spontaneous():  # after `close`, the panel is a new one
            join_all_spaces(self.winId())
        if self._is_unmanaged:
            self._raise_timer.start()

    def hideEvent(self, _event: QHideEvent) -> None:
        self._raise_timer.stop()
        self._finish_drag()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._drag:
            super().paintEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press_position = event.position().toPoint()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self._is_unmanaged:
            self.windowHandle().startSystemMove()
            return
        distance_px = (event.position().toPoint() - self._press_position).manhattanLength()
        if not self._drag and distance_px >= QGuiApplication.styleHints().startDragDistance():
            self._drag = UnmanagedDrag(self, self._press_position)
        if self._drag:
            self._drag.follow_pointer(event.globalPosition().toPoint())

    def mouseReleaseEvent(self, _event: QMouseEvent) -> None:
        self._finish_drag()

    def mouseDoubleClickEvent(self, _event: QMouseEvent) -> None:
        self.close()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if not self._drag:
            self._set_width(self.width() + event.angleDelta().y() // 6)

    def _finish_drag(self) -> None:
        if self._drag:
            self._drag.finish()
            self._drag = None

    def _set_width(self, width: int) -> None:
        width = min(max(width, _MIN_WIDTH_PX), _MAX_WIDTH_PX)
        # A tiling window manager would stretch a resizable window.
        self.setFixedSize(width, width // _ASPECT_RATIO)
