"""Draws a timeline: the plots of the audio, the annotation tracks and the score curves."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from PySide6.QtCore import QLineF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPaintEvent, QPen, QRegion
from PySide6.QtWidgets import QWidget

from vqlive.gui.common.appearance import Appearance, create_font
from vqlive.gui.common.widgets import RIGHT, draw_text, set_accessible_name
from vqlive.gui.views.axes import LABEL_FONT_PX, LABEL_PADDING_PX, AxisPainter, Tick
from vqlive.gui.views.error_lane import (
    ERROR_FONT_PX,
    ERROR_LANE_HEIGHT_PX,
    paint_error_titles,
    paint_errors,
)
from vqlive.gui.views.score_legend import LEGEND_FONT_PX, convert_score_to_y, paint_legend
from vqlive.gui.views.tiles import (
    PITCH_TICKS_HZ,
    PitchTiles,
    ScoreTiles,
    SpectrogramTiles,
    WaveformTiles,
    compute_pitch_fraction,
)
from vqlive.gui.views.track_blocks import TrackBlocks
from vqlive.units import RATE_HZ
from vqlive.viewmodel.error_text import ERROR_TITLES
from vqlive.viewmodel.reference import MIN_TURN_S
from vqlive.viewmodel.snapshot import Snapshot
from vqlive.viewmodel.timeline import TimelineModel
from vqlive.viewmodel.tracks import EDITABLE_TRACKS

# In pixels, at a scale of 1.
_MIN_LEFT_MARGIN = 70
_MIN_RIGHT_MARGIN = 92
_TOP_MARGIN = 10
_AXIS_HEIGHT = 22
_TRACK_HEIGHT = 22
_TRACK_GAP = 4

_MIN_HEIGHT_PX = 230
_MIN_OPTIONAL_PLOT_HEIGHT_PX = 45
_MAX_LEGEND_FRACTION = 0.25  # of the width; longer names are elided
# The plots divide the height in these proportions.
_WAVEFORM_WEIGHT = 5
_SPECTROGRAM_WEIGHT = 9
_PITCH_WEIGHT = 7
_CURVES_WEIGHT = 11
_SCORE_TITLES = ("Score (lower is a better match)", "Score (lower is better)", "Score")

_TRACK_OVERSCAN_PX = 64  # the tracks scroll this far before they are sampled again
_MAX_TURN_SEPARATORS = 300


@dataclass(frozen=True)
class TimelineLayout:
    """`waveform`, `pitch` and `errors` are null rectangles while they are hidden."""

    waveform: QRect
    spectrogram: QRect
    pitch: QRect
    tracks: dict[str, QRect]
    errors: QRect
    curves: QRect
    axis: QRect
    legend: QRect

    @property
    def audio_area(self) -> QRect:
        return self.spectrogram.united(self.waveform).united(self.pitch)

    @property
    def scrolling_area(self) -> QRect:
        return self.audio_area.united(self.axis)


class TimelineView(QWidget):
    """Repaints only the areas that a change affects."""

    model: TimelineModel

    def __init__(self, appearance: Appearance, model: TimelineModel, snapshot: Snapshot) -> None:
        super().__init__()
        set_accessible_name(self, "Timeline")
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(360, _MIN_HEIGHT_PX)
        self._appearance = appearance
        self._scale = 1.0
        self._spectrogram_tiles = SpectrogramTiles(appearance)
        self._score_tiles = ScoreTiles(appearance)
        self._waveform_tiles: WaveformTiles | None = None
        self._pitch_tiles: PitchTiles | None = None
        self._track_blocks: list[TrackBlocks] = []
        self._track_sampling: tuple[range, float] | None = None  # their pixels, and px per second
        self._snapshot = snapshot
        self.set_model(model)
        self.set_snapshot(snapshot)
        appearance.changed.connect(self._invalidate_all)

    def set_model(self, model: TimelineModel) -> None:
        self.model = model
        self._spectrogram_tiles.transport = model.transport
        self._score_tiles.transport = model.transport
        self.set_waveform_visible(self._waveform_tiles is not None)
        self.set_pitch_visible(self._pitch_tiles is not None)
        model.tracks_changed.connect(self._invalidate_all)
        model.transport.labels_changed.connect(self._invalidate_tracks)
        model.transport.audio_received.connect(self._update_scrolling_area)
        model.viewport.changed.connect(self._update_scrolling_area)
        model.selection_changed.connect(self._update_scrolling_area)
        self._invalidate_all()

    def set_snapshot(self, snapshot: Snapshot) -> None:
        previous = self._snapshot
        self._snapshot = snapshot
        self._score_tiles.snapshot = snapshot
        if (
            snapshot.score_range != previous.score_range
            or snapshot.plotted_labels != previous.plotted_labels
            or snapshot.threshold != previous.threshold
        ):
            self.update()
        elif self.isVisible():
            self.update(self.get_layout().legend)

    def set_scale(self, scale: float) -> None:
        self._scale = scale
        self._score_tiles.scale = scale
        self._invalidate_all()

    def set_waveform_visible(self, is_visible: bool) -> None:
        transport = self.model.transport
        self._waveform_tiles = WaveformTiles(self._appearance, transport) if is_visible else None
        self._update_minimum_height()

    def set_pitch_visible(self, is_visible: bool) -> None:
        transport = self.model.transport
        self._pitch_tiles = PitchTiles(self._appearance, transport) if is_visible else None
        self._update_minimum_height()

    def get_layout(self) -> TimelineLayout:
        left = self._left_margin
        width = self._get_plot_width()
        top = self._to_px(_TOP_MARGIN)
        axis_height = self._to_px(_AXIS_HEIGHT)
        track_height = self._to_px(_TRACK_HEIGHT)
        gap = self._to_px(_TRACK_GAP)
        waveform_weight = _WAVEFORM_WEIGHT if self._waveform_tiles else 0
        pitch_weight = _PITCH_WEIGHT if self._pitch_tiles else 0
        axis_top = self.height() - axis_height
        errors_height = ERROR_LANE_HEIGHT_PX if self.model.reference_score.rates else 0
        plots_height = (
            axis_top - top - errors_height - len(self.model.tracks) * (track_height + gap)
        )
        total_weight = waveform_weight + _SPECTROGRAM_WEIGHT + pitch_weight + _CURVES_WEIGHT

        def allocate_row(height: int) -> QRect:
            nonlocal top
            rect = QRect(left, top, width, height)
            top += height + gap
            return rect

        def allocate_plot(weight: int) -> QRect:
            return allocate_row(plots_height * weight // total_weight - gap) if weight else QRect()

        waveform = allocate_plot(waveform_weight)
        spectrogram = allocate_plot(_SPECTROGRAM_WEIGHT)
        pitch = allocate_plot(pitch_weight)
        tracks = {title: allocate_row(track_height) for title in self.model.tracks}
        errors = allocate_row(errors_height) if errors_height else QRect()
        curves = allocate_row(axis_top - top)
        axis = QRect(left, axis_top, width, axis_height)
        legend = QRect(left + width, curves.top(), self.width() - left - width, curves.height())
        return TimelineLayout(waveform, spectrogram, pitch, tracks, errors, curves, axis, legend)

    def time_to_x(self, time_s: float) -> float:
        offset_s = time_s - self.model.viewport.start_s
        return self._left_margin + offset_s * self._get_px_per_s()

    def x_to_time(self, x: float) -> float:
        return self.model.viewport.start_s + (x - self._left_margin) / self._get_px_per_s()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._waveform_tiles and self._waveform_tiles.fit_amplitude_limit():
            self.update()  # the waveform's axis may be outside this event's region
        theme = self._appearance.theme
        layout = self.get_layout()
        region = event.region()
        margins = QRegion(0, 0, self.width(), layout.axis.top()).subtracted(layout.legend)
        margins = margins.subtracted(
            QRect(layout.axis.left(), 0, layout.axis.width(), self.height())
        )
        with QPainter(self) as painter:
            painter.setClipRegion(region.subtracted(layout.spectrogram).subtracted(layout.curves))
            painter.fillRect(self.rect(), QColor(theme.card))
            painter.setClipping(False)
            if region.intersects(margins):
                self._paint_margins(painter, layout)
            if region.intersects(layout.legend):
                paint_legend(painter, layout.legend, self._snapshot, self._appearance, self._scale)
            if region.intersects(layout.scrolling_area):
                self._paint_scrolling_area(painter, layout)
            if region.boundingRect().bottom() >= layout.axis.top():
                axes = AxisPainter(painter, theme, self._scale)
                axes.draw_time_axis(layout.axis, self.model.viewport.start_s, self._get_px_per_s())

    def _to_px(self, unscaled_px: int) -> int:
        return round(unscaled_px * self._scale)

    def _get_plot_width(self) -> int:
        legend_width = min(self._names_width, round(_MAX_LEGEND_FRACTION * self.width()))
        return self.width() - self._left_margin - max(self._to_px(_MIN_RIGHT_MARGIN), legend_width)

    def _get_px_per_s(self) -> float:
        return self._get_plot_width() / self.model.viewport.span_s

    def _get_range_rect(self, row: QRect, start_s: float, end_s: float) -> QRectF:
        """Return the part of `row` between two times. Offscreen edges stay just offscreen."""
        left = max(self.time_to_x(start_s), -9)
        right = min(self.time_to_x(end_s), self.width())
        return QRectF(left, row.top(), max(1, right - left), row.height())

    def _update_minimum_height(self) -> None:
        plot_count = sum(tiles is not None for tiles in (self._waveform_tiles, self._pitch_tiles))
        self.setMinimumHeight(_MIN_HEIGHT_PX + plot_count * _MIN_OPTIONAL_PLOT_HEIGHT_PX)
        self.update()

    def _measure_margin(self, texts: Iterable[str], font: QFont) -> int:
        """Return the width in pixels that shows each of `texts` whole."""
        text_width = max(map(QFontMetrics(font).horizontalAdvance, texts), default=0)
        return text_width + 2 * self._to_px(LABEL_PADDING_PX)

    def _invalidate_all(self) -> None:
        title_font = create_font(LABEL_FONT_PX * self._scale)
        name_font = create_font(LEGEND_FONT_PX * self._scale, bold=True)
        names = self.model.transport.history.speaker_index.names
        titles_width = self._measure_margin(self.model.tracks, title_font)
        self._left_margin = max(self._to_px(_MIN_LEFT_MARGIN), titles_width)
        self._names_width = self._measure_margin(names, name_font)
        if self.model.reference:
            errors_width = self._measure_margin(ERROR_TITLES.values(), create_font(ERROR_FONT_PX))
            self._names_width = max(self._names_width, errors_width)
        self._track_sampling = None
        self.update()

    def _invalidate_tracks(self) -> None:
        self._track_sampling = None
        self._update_scrolling_area()

    def _update_scrolling_area(self) -> None:
        if self.isVisible():
            axis_top = self.height() - self._to_px(_AXIS_HEIGHT)
            self.update(self._left_margin, 0, self._get_plot_width(), axis_top)
            self.update(0, axis_top, self.width(), self.height() - axis_top)

    def _paint_scrolling_area(self, painter: QPainter, layout: TimelineLayout) -> None:
        start_s = self.model.viewport.start_s
        px_per_s = self._get_px_per_s()
        self._spectrogram_tiles.paint(painter, layout.spectrogram, start_s, px_per_s)
        self._score_tiles.paint(painter, layout.curves, start_s, px_per_s)
        if self._waveform_tiles:
            self._waveform_tiles.paint(painter, layout.waveform, start_s, px_per_s)
        if self._pitch_tiles:
            self._pitch_tiles.paint(painter, layout.pitch, start_s, px_per_s)
        painter.setClipRect(layout.scrolling_area)
        self._paint_tracks(painter, layout)
        self._paint_threshold(painter, layout.curves)
        for title in layout.tracks.keys() & EDITABLE_TRACKS:
            self._paint_separators(painter, title, layout.tracks[title])
        if not layout.errors.isNull():
            self._paint_errors(painter, layout.errors)
        if self.model.highlighted_ranges:
            self._paint_highlights(painter, layout)
        self._paint_selection_and_playhead(painter, layout)
        painter.setClipping(False)

    def _paint_tracks(self, painter: QPainter, layout: TimelineLayout) -> None:
        px_per_s = self._get_px_per_s()
        first_px = round(self.model.viewport.start_s * px_per_s)
        aligned_px = first_px - first_px % _TRACK_OVERSCAN_PX
        pixels = range(aligned_px, aligned_px + self._get_plot_width() + _TRACK_OVERSCAN_PX)
        if self._track_sampling != (pixels, px_per_s):
            self._track_sampling = (pixels, px_per_s)
            self._track_blocks = [
                TrackBlocks(track, pixels, px_per_s, self._appearance)
                for track in self.model.tracks.values()
            ]
        painter.setFont(create_font(12 * self._scale, bold=True))
        for blocks, rect in zip(self._track_blocks, layout.tracks.values(), strict=True):
            blocks.paint(painter, rect, first_px)

    def _paint_threshold(self, painter: QPainter, rect: QRect) -> None:
        threshold = self._snapshot.threshold
        if threshold:
            y = round(convert_score_to_y(threshold, self._snapshot, rect))
            painter.setPen(QPen(QColor(self._appearance.theme.text), 0, Qt.PenStyle.DashLine))
            painter.drawLine(rect.left(), y, rect.right(), y)

    def _paint_separators(self, painter: QPainter, title: str, rect: QRect) -> None:
        """Separate adjacent turns, which may be one speaker's."""
        viewport = self.model.viewport
        turns = self.model.tracks[title].get_turns()
        first, stop = (
            bisect_left(turns, time_s, key=lambda turn: turn.start_s)
            for time_s in (viewport.start_s, viewport.end_s)
        )
        if stop - first < _MAX_TURN_SEPARATORS:
            color = QColor(self._appearance.theme.card)
            for previous, turn in pairwise(turns[max(0, first - 1) : stop]):
                if abs(turn.start_s - previous.end_s) < MIN_TURN_S:
                    painter.fillRect(self._get_range_rect(rect, turn.start_s, turn.start_s), color)

    def _paint_errors(self, painter: QPainter, lane: QRect) -> None:
        viewport = self.model.viewport
        errors = (
            error
            for error in self.model.reference_score.errors
            if error.end_s > viewport.start_s and error.start_s < viewport.end_s
        )
        paint_errors(painter, lane, errors, self._get_range_rect, self._appearance.theme)

    def _paint_highlights(self, painter: QPainter, layout: TimelineLayout) -> None:
        """Mark the speech that a correction is about to change."""
        viewport = self.model.viewport
        track_rect = layout.tracks[self.model.best_track.title]
        color = QColor(self._appearance.theme.accent)
        painter.setPen(QPen(color, 2))
        color.setAlpha(70)
        for start_s, end_s in self.model.highlighted_ranges:
            if end_s > viewport.start_s and start_s < viewport.end_s:
                painter.fillRect(self._get_range_rect(layout.audio_area, start_s, end_s), color)
                painter.drawRect(self._get_range_rect(track_rect, start_s, end_s))

    def _paint_selection_and_playhead(self, painter: QPainter, layout: TimelineLayout) -> None:
        model = self.model
        theme = self._appearance.theme
        plots = layout.audio_area.united(layout.curves)
        if model.selection:
            color = QColor(theme.accent)
            color.setAlpha(60)
            painter.fillRect(self._get_range_rect(plots, *model.selection), color)
        painter.setPen(QPen(QColor(theme.text), 2))
        if model.selected_turn and model.selected_turn.track_title in layout.tracks:
            title, turn = model.selected_turn
            painter.drawRect(self._get_range_rect(layout.tracks[title], turn.start_s, turn.end_s))
        if model.has_playhead:
            x = round(self.time_to_x(model.position_s))
            painter.drawLine(QLineF(x, plots.top(), x, plots.bottom()))

    def _paint_margins(self, painter: QPainter, layout: TimelineLayout) -> None:
        """Draw the vertical axes, and the titles of the plots and the tracks."""
        theme = self._appearance.theme
        padding = self._to_px(LABEL_PADDING_PX)
        axes = AxisPainter(painter, theme, self._scale)
        axes.draw_linear_axis(layout.spectrogram, 0, RATE_HZ / 2000, "kHz")
        axes.draw_linear_axis(layout.curves, *self._snapshot.score_range)
        axes.draw_vertical_title(layout.curves, _SCORE_TITLES)
        plot_by_title = {"Spectrogram": layout.spectrogram}
        if self._waveform_tiles:
            plot_by_title["Waveform"] = layout.waveform
            limit = self._waveform_tiles.amplitude_limit
            ticks = [Tick(1, f"{limit:g}"), Tick(0, f"{-limit:g}"), Tick(0.5, "0")]
            axes.draw_vertical_axis(layout.waveform, ticks)
        if self._pitch_tiles:
            plot_by_title["Pitch"] = layout.pitch
            ticks = [Tick(compute_pitch_fraction(hz), f"{hz} Hz") for hz in PITCH_TICKS_HZ]
            axes.draw_vertical_axis(layout.pitch, ticks)

        left = layout.legend.left() + padding
        for title, rect in plot_by_title.items():
            title_rect = QRectF(left, rect.top(), self.width() - left, rect.height())
            draw_text(painter, title_rect, title, theme.muted)
        for title, rect in layout.tracks.items():
            title_rect = QRectF(0, rect.top(), rect.left() - padding, rect.height())
            draw_text(painter, title_rect, title, theme.muted, RIGHT)
            score = self.model.scores.get(title)
            if score and score.rates:
                rate_rect = QRectF(left, rect.top(), self.width() - left, rect.height())
                draw_text(
                    painter, rate_rect, f"{score.rates.diarization_error:.1%} error", theme.text
                )
        if not layout.errors.isNull():
            lane = layout.errors
            title_rect = QRectF(0, lane.top(), lane.left() - padding, lane.height())
            draw_text(painter, title_rect, "Errors", theme.muted, RIGHT)
            paint_error_titles(
                painter, QRect(left, lane.top(), self.width() - left, lane.height()), theme
            )
