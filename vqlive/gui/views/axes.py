"""The timeline's axes. Every label is drawn whole, or not at all."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QColor, QPainter

from vqlive.formats.text import format_time
from vqlive.gui.common.appearance import Theme, create_font
from vqlive.gui.common.plot_items import compute_tick_step
from vqlive.gui.common.widgets import CENTER, RIGHT, draw_text

# In pixels, at a scale of 1.
LABEL_FONT_PX = 12
LABEL_PADDING_PX = 6
LINE_HEIGHT_PX = 16
_TICK_LENGTH_PX = 4
_TIME_LABEL_WIDTH_PX = 76

_MIN_TICK_SPACING_LINES = 1.8
_TIME_STEPS_S = (
    0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400,
)  # fmt: skip


class Tick(NamedTuple):
    fraction: float  # 0 is the bottom of the plot, and 1 is the top
    text: str


class AxisPainter:
    """Draws around a plot, whose margins must have room for the labels."""

    def __init__(self, painter: QPainter, theme: Theme, scale: float) -> None:
        self._painter = painter
        self._theme = theme
        self._scale = scale
        self._line_height = LINE_HEIGHT_PX * scale
        self._tick_length = round(_TICK_LENGTH_PX * scale)
        painter.setFont(create_font(LABEL_FONT_PX * scale))

    def draw_time_axis(self, rect: QRect, start_s: float, px_per_s: float) -> None:
        """Draw the ticks that are in `rect`. Their labels can extend beyond its sides."""
        painter = self._painter
        color = QColor(self._theme.muted)
        label_width = _TIME_LABEL_WIDTH_PX * self._scale
        min_step_s = label_width / px_per_s
        step_s = next((step_s for step_s in _TIME_STEPS_S if step_s >= min_step_s), min_step_s)
        end_s = start_s + rect.width() / px_per_s
        painter.fillRect(rect.left(), rect.top(), rect.width(), 1, QColor(self._theme.line))
        painter.setPen(color)
        for index in range(max(0, math.ceil(start_s / step_s)), math.floor(end_s / step_s) + 1):
            x = rect.left() + round(index * step_s * px_per_s) - round(start_s * px_per_s)
            painter.fillRect(x, rect.top(), 1, self._tick_length, color)
            text = format_time(index * step_s, show_tenths=step_s < 1)
            label_rect = QRectF(x - label_width / 2, rect.top() + 2, label_width, rect.height() - 2)
            painter.drawText(label_rect, CENTER, text)  # eliding is too slow for every frame

    def draw_linear_axis(self, plot: QRect, low: float, high: float, unit: str = "") -> None:
        min_spacing = _MIN_TICK_SPACING_LINES * self._line_height
        step = compute_tick_step((high - low) * min_spacing / max(1, plot.height()))
        values = [
            index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)
        ]
        ticks = [
            Tick((value - low) / (high - low), f"{value:g} {unit}".strip()) for value in values
        ]
        self.draw_vertical_axis(plot, ticks)

    def draw_vertical_axis(self, plot: QRect, ticks: Sequence[Tick]) -> None:
        """Draw `ticks` left of `plot`, except any whose label would overlap an earlier one's."""
        color = QColor(self._theme.muted)
        line_height = self._line_height
        label_width = plot.left() - LABEL_PADDING_PX * self._scale
        label_tops: list[float] = []
        for fraction, text in ticks:
            y = plot.bottom() - round(fraction * (plot.height() - 1))
            top = min(max(y - line_height / 2, plot.top()), plot.bottom() + 1 - line_height)
            if any(abs(top - other_top) < line_height for other_top in label_tops):
                continue
            label_tops.append(top)
            self._painter.fillRect(plot.left() - self._tick_length, y, self._tick_length, 1, color)
            draw_text(self._painter, QRectF(0, top, label_width, line_height), text, color, RIGHT)

    def draw_vertical_title(self, plot: QRect, titles: Sequence[str]) -> None:
        """Draw the first of `titles` that fits along the height of `plot`, at the left edge."""
        painter = self._painter
        metrics = painter.fontMetrics()
        title = next(
            (text for text in titles if metrics.horizontalAdvance(text) < plot.height()), ""
        )
        painter.save()
        painter.translate(self._line_height / 2, plot.bottom())
        painter.rotate(-90)
        rect = QRectF(0, 0, plot.height(), self._line_height)
        draw_text(painter, rect, title, self._theme.muted, CENTER)
        painter.restore()
