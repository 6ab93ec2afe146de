"""The overview of the whole session under the timeline, with the playback controls."""

import numpy as np
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QRegion, QResizeEvent
from PySide6.QtWidgets import QAbstractSlider, QCheckBox, QComboBox, QWidget

from vqlive.formats.text import format_time
from vqlive.gui.common.appearance import Appearance, blend_colors, create_font
from vqlive.gui.common.widgets import (
    RIGHT,
    Throttle,
    create_button,
    create_label,
    create_row,
    set_accessible_name,
)
from vqlive.gui.controller import Controller
from vqlive.gui.views.track_blocks import TrackBlocks
from vqlive.units import UPDATE_S
from vqlive.viewmodel.label_history import find_runs
from vqlive.viewmodel.tracks import AnnotationTrack
from vqlive.viewmodel.transport import MAX_SPEED

_SPEED_BY_TEXT = {f"{speed:g}×": speed for speed in (0.25, 0.5, 1, 2, 4, 16)} | {
    "Fastest": MAX_SPEED
}
_HEIGHT_PX = 28
_TURN_MARGIN_PX = 5
_GROOVE_PX = 6
_VIEWPORT_BAR_PX = 4
_HANDLE_WIDTH_PX = 10
_FAST_REFRESH_MS = 100  # for a playhead
_SLOW_REFRESH_MS = 500


class Overview(QAbstractSlider):
    """A slider over the chunks. It draws the turns on its groove, and underlines the viewport."""

    def __init__(self, controller: Controller, appearance: Appearance) -> None:
        super().__init__(singleStep=10, pageStep=100, orientation=Qt.Orientation.Horizontal)
        set_accessible_name(self, "Position", "Click or drag to go to another time")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedHeight(_HEIGHT_PX)
        self._controller = controller
        self._appearance = appearance
        self._blocks: TrackBlocks | None = None
        self._turn_region = QRegion()
        self.actionTriggered.connect(self._go_to_slider_position)
        appearance.changed.connect(self.invalidate_track)
        controller.tracks_changed.connect(self.invalidate_track)

    def update_position(self) -> None:
        self.setMaximum(round(self._controller.transport.duration_s / UPDATE_S))
        self.setValue(round(self._get_position_s() / UPDATE_S))
        self.update()

    def invalidate_track(self) -> None:
        self._blocks = None
        self.update()

    def resizeEvent(self, _event: QResizeEvent) -> None:
        self.invalidate_track()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.update_position()  # the range may be out of date, since updates are throttled
        self.setSliderPosition(round(event.position().x() / self.width() * self.maximum()))

    def paintEvent(self, _event: QPaintEvent) -> None:
        theme = self._appearance.theme
        timeline = self._controller.timeline
        duration_s = timeline.transport.duration_s
        with QPainter(self) as painter:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(blend_colors(theme.line, theme.muted, 0.2))
            groove = QRectF(0, (self.height() - _GROOVE_PX) / 2, self.width(), _GROOVE_PX)
            _draw_rounded_bar(painter, groove)
            position_fraction = 1.0
            if duration_s > 0:
                self._paint_turns(painter, duration_s)
                self._paint_viewport(painter, duration_s)
                position_fraction = self._get_position_s() / duration_s
            self._paint_handle(painter, position_fraction * self.width())

    def _get_position_s(self) -> float:
        timeline = self._controller.timeline
        if timeline.has_playhead:
            return timeline.position_s
        return (
            timeline.transport.duration_s
            if timeline.viewport.is_following
            else timeline.viewport.end_s
        )

    def _paint_turns(self, painter: QPainter, duration_s: float) -> None:
        if self._blocks is None:
            track = self._controller.timeline.best_track
            px_per_s = self.width() / duration_s
            self._blocks = TrackBlocks(track, range(self.width()), px_per_s, self._appearance)
            self._turn_region = _compute_turn_region(track, self.rect(), px_per_s)
        painter.setFont(create_font(11, bold=True))
        painter.setClipRegion(self._turn_region)  # so that the groove shows between the turns
        self._blocks.paint(
            painter, self.rect().adjusted(0, _TURN_MARGIN_PX, 0, -_TURN_MARGIN_PX), 0
        )
        painter.setClipping(False)

    def _paint_viewport(self, painter: QPainter, duration_s: float) -> None:
        """Underline the range that the timeline shows, unless that is everything."""
        viewport = self._controller.timeline.viewport
        if viewport.span_s >= duration_s:
            return
        px_per_s = self.width() / duration_s
        width = max(viewport.span_s * px_per_s, _VIEWPORT_BAR_PX)
        top = self.height() - _VIEWPORT_BAR_PX
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(self._appearance.theme.accent))
        _draw_rounded_bar(
            painter, QRectF(viewport.start_s * px_per_s, top, width, _VIEWPORT_BAR_PX)
        )

    def _paint_handle(self, painter: QPainter, x: float) -> None:
        theme = self._appearance.theme
        left = min(max(x - _HANDLE_WIDTH_PX / 2, 1), self.width() - _HANDLE_WIDTH_PX - 1)
        painter.setPen(QPen(QColor(theme.text if self.hasFocus() else theme.window), 2))
        painter.setBrush(QColor(theme.accent))
        _draw_rounded_bar(painter, QRectF(round(left), 1, _HANDLE_WIDTH_PX, self.height() - 2))

    def _go_to_slider_position(self) -> None:
        timeline = self._controller.timeline
        viewport = timeline.viewport
        time_s = self.sliderPosition() * UPDATE_S
        if timeline.has_playhead:
            timeline.go_to(time_s)
        elif self.sliderPosition() == self.maximum():
            viewport.follow_position()
        else:
            viewport.set_range(time_s - viewport.span_s, viewport.span_s)


class OverviewBar(QWidget):
    def __init__(self, controller: Controller, appearance: Appearance) -> None:
        super().__init__()
        self._controller = controller
        self.overview = Overview(controller, appearance)
        self.speed = set_accessible_name(QComboBox(), "Playback speed", "Playback speed")
        self.speed.addItems(list(_SPEED_BY_TEXT))
        self.loop = set_accessible_name(QCheckBox("Loop"), "Loop")
        self._follow_button = create_button(
            "Back to now", lambda: controller.timeline.viewport.follow_position()
        )
        self._time_label = create_label()
        self._time_label.setAlignment(RIGHT)
        layout = create_row(
            self.overview, self._time_label, self.speed, self.loop, self._follow_button
        )
        layout.setStretch(0, 1)
        self.setLayout(layout)

        self._position_throttle = Throttle(self, _FAST_REFRESH_MS, self._show_position)
        self._track_throttle = Throttle(self, _SLOW_REFRESH_MS, self.overview.invalidate_track)
        self.speed.activated.connect(self._apply_playback_settings)
        self.loop.clicked.connect(self._apply_playback_settings)
        controller.source_changed.connect(self._attach_source)
        self._attach_source()

    def _attach_source(self) -> None:
        transport = self._controller.transport
        replay = transport.replay
        self._position_throttle.set_interval(_FAST_REFRESH_MS if replay else _SLOW_REFRESH_MS)
        self.speed.setCurrentText("1×")
        self.speed.setHidden(replay is None)
        self.loop.setChecked(replay is not None and replay.loop)
        self.loop.setHidden(replay is None)
        self._follow_button.setHidden(replay is not None)
        self._controller.timeline.viewport.changed.connect(self._position_throttle.trigger)
        transport.labels_changed.connect(self._track_throttle.trigger)
        self.overview.invalidate_track()
        self._show_position()

    def _show_position(self) -> None:
        timeline = self._controller.timeline
        self._follow_button.setEnabled(not timeline.viewport.is_following)
        self.overview.update_position()
        duration = format_time(timeline.transport.duration_s, show_tenths=timeline.has_playhead)
        if timeline.has_playhead:
            text = f"{format_time(timeline.position_s)} / {duration}"
            widest_text = f"  {duration} / {duration}"
        else:
            text = duration
            widest_text = "  00:00:00"
        # A fixed size keeps a change of text from laying out the window again.
        self._time_label.setFixedSize(self.fontMetrics().horizontalAdvance(widest_text), _HEIGHT_PX)
        self._time_label.setText(text)

    def _apply_playback_settings(self) -> None:
        replay = self._controller.replay_timeline.transport
        replay.set_speed(_SPEED_BY_TEXT[self.speed.currentText()])
        replay.loop = self.loop.isChecked()


def _compute_turn_region(track: AnnotationTrack, rect: QRect, px_per_s: float) -> QRegion:
    """Return the columns of `rect` in which `track` has a turn."""
    palette_indices = track.sample_labels((np.arange(rect.width()) + 0.5) / px_per_s)[0]
    is_attributed = np.array([label.is_attributed for label in track.palette], np.intp)
    region = QRegion()
    for start, stop, has_turn in find_runs(is_attributed[palette_indices]):
        if has_turn:
            region = region.united(QRect(start, 0, stop - start, rect.height()))
    return region


def _draw_rounded_bar(painter: QPainter, rect: QRectF) -> None:
    radius = min(rect.width(), rect.height()) / 2
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.drawRoundedRect(rect, radius, radius)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
