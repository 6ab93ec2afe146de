"""Draws a plot. Its margins are measured from its text, so that no label is cut off or on data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPen, QPolygonF

from vqlive.gui.common.appearance import Appearance, blend_colors, create_font
from vqlive.gui.common.plot_items import compute_tick_step, create_heatmap
from vqlive.gui.common.widgets import CENTER, RIGHT, draw_text
from vqlive.units import Doubles
from vqlive.viewmodel.lesson.figure import (
    Axis,
    Bars,
    Color,
    Heatmap,
    Lines,
    Plot,
    Points,
    Series,
    Symbol,
)

_BAR_WIDTH = 0.76
_FAINT_OPACITY = 0.65
_MAX_TICK_COUNT = 10
# These are in text heights.
_Y_TICK_SPACING = 1.7
_X_TICK_SPACING = 2.6
_MIN_LABELED_HEIGHT = 9
_LEGEND_KEY_WIDTH = 1.5
_MAX_LEGEND_LABEL_WIDTH = 9


@dataclass(frozen=True)
class Style:
    """The colors and sizes of one figure.

    Attributes:
        mark_scale: Multiplies the widths of lines and the sizes of points.
        is_enlarged: Whether there is room for headings and legends.
    """

    appearance: Appearance
    font_px: float
    mark_scale: float
    is_enlarged: bool

    def get_color(self, color: Color) -> QColor:
        if isinstance(color, int):
            return self.appearance.get_speaker_color(color)
        theme = self.appearance.theme
        if color == "faint":
            return blend_colors(theme.card, theme.muted, _FAINT_OPACITY)
        return QColor(getattr(theme, color))


class PlotLayout:
    """The rectangles of a plot's parts within `rect`, and its ticks.

    Attributes:
        legend: The heatmap and each labeled series, with the rectangle of its key and label.
        data_rect: The area inside the axes.
    """

    def __init__(self, plot: Plot, rect: QRectF, style: Style, min_top: float = 0) -> None:
        """`min_top` aligns `data_rect` with that of a neighboring plot."""
        self.plot = plot
        self.rect = rect
        self._metrics = QFontMetricsF(create_font(style.font_px))
        self.text_height = text_height = self._metrics.height()
        self.has_axis_labels = (
            style.is_enlarged or rect.height() > _MIN_LABELED_HEIGHT * text_height
        )
        label_size = 1.1 * text_height if self.has_axis_labels else 0

        self.heading_rect = QRectF()
        self.legend: list[tuple[Series | Heatmap, QRectF]] = []
        top = self._lay_out_legend(style) if style.is_enlarged else rect.top()
        top = max(min_top, top + text_height / 2)
        bottom = rect.bottom() - 1.2 * text_height - label_size
        self.y_ticks = _create_ticks(plot.y_axis, (bottom - top) / (_Y_TICK_SPACING * text_height))
        # A minimum width keeps the axes still while the ticks change.
        tick_width = max(map(self.measure_text, ["-0.0", *self.y_ticks.values()]))
        left = rect.left() + label_size + tick_width + 0.4 * text_height
        right = rect.right() - 0.7 * text_height
        self.x_ticks = _create_ticks(plot.x_axis, (right - left) / (_X_TICK_SPACING * text_height))
        self.data_rect = QRectF(left, top, max(1, right - left), max(1, bottom - top))
        self.y_label_length = self.data_rect.height() + text_height

    def measure_text(self, text: str) -> float:
        return self._metrics.horizontalAdvance(text) + 2

    def map_x(self, x: Doubles | float) -> Doubles:
        _, low, high, _ = self.plot.x_axis
        return np.asarray(self.data_rect.left() + (x - low) / (high - low) * self.data_rect.width())

    def map_y(self, y: Doubles | float) -> Doubles:
        _, low, high, _ = self.plot.y_axis
        rect = self.data_rect
        return np.asarray(rect.bottom() - (y - low) / (high - low) * rect.height())

    def unmap_x(self, x_px: float) -> float:
        _, low, high, _ = self.plot.x_axis
        return low + (x_px - self.data_rect.left()) / self.data_rect.width() * (high - low)

    def _lay_out_legend(self, style: Style) -> float:
        """Lay out the heading and the legend in rows, and return the bottom of the last row."""
        rect = self.rect
        height = self.text_height
        x = rect.left()
        y = rect.top()
        if self.plot.heading:
            bold_metrics = QFontMetricsF(create_font(style.font_px, bold=True))
            width = min(rect.width(), bold_metrics.horizontalAdvance(self.plot.heading) + 2)
            self.heading_rect = QRectF(x, y, width, height)
            x += width + height
        for series in (self.plot.heatmap, *self.plot.series):
            if not (series and series.label):
                continue
            label_width = min(self.measure_text(series.label), _MAX_LEGEND_LABEL_WIDTH * height)
            width = _LEGEND_KEY_WIDTH * height + label_width
            if x + width > rect.right() and x > rect.left():
                x = rect.left()
                y += height
            self.legend.append((series, QRectF(x, y, width, height)))
            x += width + height
        return y + height if x > rect.left() else y


def _create_ticks(axis: Axis, max_count: float) -> dict[float, str]:
    """Return about `max_count` round values within `axis` or fewer, each with its text."""
    step = compute_tick_step((axis.high - axis.low) / min(max(max_count, 3), _MAX_TICK_COUNT))
    if axis.is_integer:
        step = max(1, step)
    multiples = range(math.ceil(axis.low / step), math.floor(axis.high / step) + 1)
    return {multiple * step: f"{multiple * step:g}" for multiple in multiples}


def paint_plot(painter: QPainter, layout: PlotLayout, style: Style) -> None:
    plot = layout.plot
    if plot.heatmap:
        image = create_heatmap(plot.heatmap.levels, style.appearance.theme.spectrogram)
        painter.drawImage(layout.data_rect, image)
    _paint_axes(painter, layout, style)

    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    _paint_legend(painter, layout, style)
    margin = 3 * style.mark_scale
    painter.setClipRect(layout.data_rect.adjusted(-margin, -margin, margin, margin).toRect())
    for series in plot.series:
        x = layout.map_x(series.x)
        y = layout.map_y(series.y)
        if isinstance(series, Bars):
            _paint_bars(painter, layout, x, y, style.get_color(series.color))
        else:
            _paint_marks(painter, series, x, y, style)
    painter.restore()


def _paint_axes(painter: QPainter, layout: PlotLayout, style: Style) -> None:
    theme = style.appearance.theme
    area = layout.data_rect
    height = layout.text_height
    tick_length = 0.2 * height
    lines = [
        QLineF(area.topLeft(), area.bottomLeft()),
        QLineF(area.bottomLeft(), area.bottomRight()),
    ]
    painter.setFont(create_font(style.font_px))
    for value, text in layout.x_ticks.items():
        x = float(layout.map_x(value))
        width = layout.measure_text(text)
        left = min(x - width / 2, layout.rect.right() - width)
        text_rect = QRectF(left, area.bottom() + tick_length, width, height)
        draw_text(painter, text_rect, text, theme.muted, CENTER)
        lines.append(QLineF(x, area.bottom(), x, area.bottom() + tick_length))
    for value, text in layout.y_ticks.items():
        y = float(layout.map_y(value))
        width = layout.measure_text(text)
        text_rect = QRectF(area.left() - 2 * tick_length - width, y - height / 2, width, height)
        draw_text(painter, text_rect, text, theme.muted, RIGHT)
        lines.append(QLineF(area.left() - tick_length, y, area.left(), y))
    painter.setPen(QPen(QColor(theme.muted), max(1, round(style.mark_scale / 2))))
    painter.drawLines(lines)

    if layout.has_axis_labels:
        label_rect = QRectF(area.left(), layout.rect.bottom() - height, area.width(), height)
        draw_text(painter, label_rect, layout.plot.x_axis.label, theme.muted, CENTER)
        painter.save()
        painter.translate(layout.rect.left(), area.center().y())
        painter.rotate(-90)
        length = layout.y_label_length
        label_rect = QRectF(-length / 2, 0, length, height)
        draw_text(painter, label_rect, layout.plot.y_axis.label, theme.muted, CENTER)
        painter.restore()


def _paint_legend(painter: QPainter, layout: PlotLayout, style: Style) -> None:
    theme = style.appearance.theme
    key_width = _LEGEND_KEY_WIDTH * layout.text_height
    for series, rect in layout.legend:
        if isinstance(series, Heatmap):
            key_rect = QRectF(rect.left(), rect.center().y(), 0.85 * key_width, 0)
            key_rect.adjust(0, -rect.height() / 4, 0, rect.height() / 4)
            gradient = np.arange(256, dtype=np.uint8)[None]
            painter.drawImage(key_rect, create_heatmap(gradient, theme.spectrogram))
        else:
            fractions = np.array([0.1, 0.75] if isinstance(series, Lines) else [0.5])
            x = rect.left() + fractions * key_width
            _paint_marks(painter, series, x, np.full(len(x), rect.center().y()), style)
        draw_text(painter, rect.adjusted(key_width, 0, 0, 0), series.label, theme.text)
    if layout.heading_rect.isValid():
        painter.setFont(create_font(style.font_px, bold=True))
        draw_text(painter, layout.heading_rect, layout.plot.heading, theme.text)


def _paint_bars(
    painter: QPainter, layout: PlotLayout, x: Doubles, y: Doubles, color: QColor
) -> None:
    width = _BAR_WIDTH * float(layout.map_x(1) - layout.map_x(0))
    baseline = float(layout.map_y(0))
    for center, end in zip(x.tolist(), y.tolist(), strict=True):
        height = max(1, abs(end - baseline))  # so that a tiny value is visible
        painter.fillRect(QRectF(center - width / 2, min(end, baseline), width, height), color)


def _paint_marks(painter: QPainter, series: Series, x: Doubles, y: Doubles, style: Style) -> None:
    """Draw the lines or points of `series` at `x` and `y`, which are in pixels."""
    color = style.get_color(series.color)
    if isinstance(series, Lines):
        width = max(1, series.width * style.mark_scale)
        painter.setPen(QPen(color, width, c=Qt.PenCapStyle.RoundCap))
        # Qt fills separate wide segments far faster than it strokes a wide path.
        painter.drawLines(_create_segments(x, y))
    elif isinstance(series, Points):
        radius = series.size * style.mark_scale / 2
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(color)
        for center in map(QPointF, x.tolist(), y.tolist()):
            _paint_symbol(painter, series.symbol, center, radius)


def _create_segments(x: Doubles, y: Doubles) -> Sequence[QLineF]:
    """Return the segments between neighbors along the last axis, except those that touch NaN."""
    x, y = np.broadcast_arrays(x, y)
    segments = np.stack((x[..., :-1], y[..., :-1], x[..., 1:], y[..., 1:]), axis=-1).reshape(-1, 4)
    return [QLineF(*segment) for segment in segments[np.isfinite(segments).all(axis=1)].tolist()]


def _paint_symbol(painter: QPainter, symbol: Symbol, center: QPointF, radius: float) -> None:
    def paint_box(half_width: float, half_height: float) -> None:
        corner = QPointF(half_width, half_height)
        painter.drawRect(QRectF(center - corner, center + corner))

    if symbol == "circle":
        painter.drawEllipse(center, radius, radius)
    elif symbol == "square":
        paint_box(radius, radius)
    elif symbol == "cross":
        paint_box(radius, radius / 4)
        paint_box(radius / 4, radius)
    else:
        right = QPointF(1.2 * radius, 0)
        down = QPointF(0, 1.2 * radius)
        painter.drawPolygon(
            QPolygonF([center - right, center - down, center + right, center + down])
        )
