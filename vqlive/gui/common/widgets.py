"""Factories for small widgets and layouts. Text is always plain, since Qt would render markup."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QEvent, QObject, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

Widget = TypeVar("Widget", bound=QWidget)

LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
CENTER = Qt.AlignmentFlag.AlignCenter
_DONT_CLIP = Qt.TextFlag.TextDontClip.value


class Throttle(QObject):
    """Limits calls of `callback` to one per interval, without losing the last `trigger`."""

    def __init__(self, parent: QObject, interval_ms: int, callback: Callable[[], object]) -> None:
        super().__init__(parent)
        self._callback = callback
        self._is_pending = False
        self._timer = QTimer(self, singleShot=True, interval=interval_ms)
        self._timer.timeout.connect(self._run_if_pending)

    def set_interval(self, interval_ms: int) -> None:
        self._timer.setInterval(interval_ms)

    def trigger(self) -> None:
        self._is_pending = True
        if not self._timer.isActive():
            self._run_if_pending()

    def _run_if_pending(self) -> None:
        if self._is_pending:
            self._is_pending = False
            self._timer.start()
            self._callback()


def set_accessible_name(widget: Widget, name: str, tooltip: str = "") -> Widget:
    """Name `widget` for screen readers, and return it.

    A button then takes the focus only by Tab, so that a click leaves the shortcuts working.
    """
    widget.setAccessibleName(name)
    widget.setToolTip(tooltip)
    if isinstance(widget, QAbstractButton):
        widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return widget


def set_role(widget: QWidget, role: str) -> None:
    """Select a `[role]` rule of the style sheet. Qt does not restyle on a property change."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().polish(widget)
        QApplication.sendEvent(widget, QEvent(QEvent.Type.StyleChange))  # updates the padding


def create_label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    label = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    label.setText(text)
    label.setProperty("role", role)
    return label


def create_button(
    text: str, on_clicked: Callable[[], object], *, primary: bool = False
) -> QPushButton:
    button = set_accessible_name(QPushButton(text, autoDefault=False), text.rstrip("…"))
    button.setProperty("primary", primary)
    button.clicked.connect(lambda: on_clicked())
    return button


def create_row(*widgets: QWidget | None) -> QHBoxLayout:
    """Return a horizontal layout without margins. None adds stretchable space."""
    layout = QHBoxLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        if widget is None:
            layout.addStretch()
        else:
            layout.addWidget(widget)
    return layout


def create_column(
    *items: QWidget | QLayout, stretched: QWidget | QLayout | None = None
) -> QVBoxLayout:
    """Return a vertical layout without margins, in which `stretched` takes the spare height."""
    layout = QVBoxLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    for item in items:
        stretch = 1 if item is stretched else 0
        if isinstance(item, QLayout):
            layout.addLayout(item, stretch)
        else:
            layout.addWidget(item, stretch)
    return layout


def draw_text(
    painter: QPainter,
    rect: QRectF,
    text: str,
    color: QColor | str,
    alignment: Qt.AlignmentFlag = LEFT,
) -> None:
    """Draw one line of `text`, elided to the width of `rect`."""
    painter.setPen(QColor(color))
    elided = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(rect.width()))
    painter.drawText(rect, alignment.value | _DONT_CLIP, elided)
