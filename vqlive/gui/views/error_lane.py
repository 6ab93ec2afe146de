"""Draws the errors against the reference. Each kind has a row and a color of its own."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QColor, QPainter

from vqlive.diarization.metrics import ERROR_KINDS, ErrorKind, ErrorSegment
from vqlive.gui.common.appearance import Theme, create_font
from vqlive.gui.common.widgets import draw_text
from vqlive.viewmodel.error_text import ERROR_TITLES

ERROR_LANE_HEIGHT_PX = 52
ERROR_FONT_PX = 11


def paint_errors(
    painter: QPainter,
    lane: QRect,
    errors: Iterable[ErrorSegment],
    get_range_rect: Callable[[QRect, float, float], QRectF],
    theme: Theme,
) -> None:
    rows = _divide_lane(lane)
    colors = dict(zip(ERROR_KINDS, map(QColor, theme.error_kinds), strict=True))
    for row in rows.values():
        painter.fillRect(row, QColor(theme.window))
    for start_s, end_s, kind in errors:
        painter.fillRect(get_range_rect(rows[kind], start_s, end_s), colors[kind])


def paint_error_titles(painter: QPainter, margin: QRect, theme: Theme) -> None:
    """Name each row in `margin`, which is as high as the lane."""
    painter.setFont(create_font(ERROR_FONT_PX))
    for (kind, row), color in zip(_divide_lane(margin).items(), theme.error_kinds, strict=True):
        draw_text(painter, QRectF(row), ERROR_TITLES[kind], color)


def _divide_lane(lane: QRect) -> dict[ErrorKind, QRect]:
    pitch = lane.height() // len(ERROR_KINDS)
    return {
        kind: QRect(lane.left(), lane.top() + index * pitch, lane.width(), pitch - 2)
        for index, kind in enumerate(ERROR_KINDS)
    }
