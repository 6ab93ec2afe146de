"""Draws a table of numbers in which each row has a name and a bar."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QFontMetricsF, QPainter

from vqlive.gui.common.appearance import create_font
from vqlive.gui.common.widgets import RIGHT, draw_text
from vqlive.gui.lesson.plot_painter import Style
from vqlive.viewmodel.lesson.figure import Table

_ENLARGED_FONT_RATIO = 1.2
# These are in text heights.
_MIN_ROW_HEIGHT = 1.3
_MAX_ROW_HEIGHT = 3.4


def paint_table(painter: QPainter, table: Table, rect: QRectF, style: Style) -> None:
    """Draw as many rows as fit in `rect`."""
    theme = style.appearance.theme
    font_px = style.font_px * (_ENLARGED_FONT_RATIO if style.is_enlarged else 1)
    painter.setFont(create_font(font_px))
    metrics = QFontMetricsF(painter.font())
    text_height = metrics.height()
    headers = table.headers if style.is_enlarged else table.short_headers
    column_gap = text_height * (1.2 if style.is_enlarged else 0.4)
    column_widths = [
        max(map(metrics.horizontalAdvance, column)) + column_gap
        for column in zip(headers, *(row.cells for row in table.rows), strict=True)
    ]
    name_width = rect.width() - sum(column_widths)

    def paint_cells(cells: list[str], top: float, color: str) -> None:
        left = rect.left() + name_width
        for cell, width in zip(cells, column_widths, strict=True):
            draw_text(painter, QRectF(left, top, width, text_height), cell, color, RIGHT)
            left += width

    paint_cells(list(headers), rect.top(), theme.muted)
    top = rect.top() + (1.5 if style.is_enlarged else 1.1) * text_height
    available_height = rect.bottom() - top
    rows = table.rows[: max(1, int(available_height / (_MIN_ROW_HEIGHT * text_height)))]
    row_height = min(available_height / len(rows), _MAX_ROW_HEIGHT * text_height)
    bar_height = 0.5 * (row_height - text_height)
    for row in rows:
        painter.setFont(create_font(font_px, bold=style.is_enlarged and row is rows[0]))
        draw_text(painter, QRectF(rect.left(), top, name_width, text_height), row.name, theme.text)
        paint_cells(list(row.cells), top, theme.text)
        bar = QRectF(
            rect.left(), top + 1.05 * text_height, row.bar_fraction * rect.width(), bar_height
        )
        painter.fillRect(bar, style.get_color(row.color))
        top += row_height
