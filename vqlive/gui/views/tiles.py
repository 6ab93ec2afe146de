"""The timeline's waveform, spectrogram, pitch and score curves, rendered into cached tiles."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRect, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPixmap

from vqlive.diarization.labels import Label
from vqlive.features.pitch import MAX_PITCH_HZ, MIN_PITCH_HZ, PITCH_FRAME_SAMPLES, estimate_pitch
from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.plot_items import compute_tick_step, create_heatmap, create_image
from vqlive.units import RATE_HZ, UPDATE_S, Doubles, Floats, Indices, to_samples
from vqlive.viewmodel.snapshot import Snapshot
from vqlive.viewmodel.spectrogram import compute_columns, read_frames
from vqlive.viewmodel.transport import Transport
from vqlive.viewmodel.waveform import BLOCK_SAMPLES, WaveformEnvelope

PITCH_TICKS_HZ = (100, 400, 200)  # a short plot has room to label only the first ones

# Tiles are narrow, since the newest is redrawn as it fills. Zoomed out, wide ones are faster.
_NARROW_TILE_PX = 96
_WIDE_TILE_PX = 384
_MIN_NARROW_PX_PER_S = 10

_MAX_COLUMNS_PER_TILE = 192
_MIN_COLUMN_S = 0.005
_MIN_POINT_SPACING_PX = 4
_MARGIN_POINT_COUNT = 3  # on each side of a tile, so that its curves join those of the next
_MIN_AMPLITUDE_LIMIT = 0.05  # so that background noise does not fill the waveform plot
_PITCH_DOT_PX = 2


class TileCache(ABC):
    """A horizontally scrolling plot. Each tile is rendered once, and again only if it changes.

    The tiles are slots in one circular pixmap, so that painting a frame takes two copies.
    """

    _narrow_tile_px = _NARROW_TILE_PX

    def __init__(self, appearance: Appearance) -> None:
        self._appearance = appearance
        self._style_key: Hashable = None
        self._validated_key: Hashable = None
        self._tile_px = _NARROW_TILE_PX
        self._slot_count = 0
        self._pixmap = QPixmap()
        self._key_by_slot: dict[int, Hashable] = {}

    def paint(self, painter: QPainter, rect: QRect, start_s: float, px_per_s: float) -> None:
        pixel_ratio = painter.device().devicePixelRatioF()
        style_key = (
            rect.size(), px_per_s, pixel_ratio, self._appearance.revision, self._get_style_key(),
        )  # fmt: skip
        if style_key != self._style_key:
            self._style_key = style_key
            self._allocate(rect, px_per_s, pixel_ratio)

        first_px = round(start_s * px_per_s)
        last_px = first_px + rect.width()
        visible_indices = range(first_px // self._tile_px, last_px // self._tile_px + 1)
        validated_key = (visible_indices, self._get_revision())
        if validated_key != self._validated_key:
            self._validated_key = validated_key
            for index in visible_indices:
                self._render_if_stale(index, px_per_s, rect.height())

        painter.setClipRect(rect)
        pixmap_px = self._slot_count * self._tile_px
        for left in range(rect.left() - first_px % pixmap_px, rect.right() + 1, pixmap_px):
            painter.drawPixmap(left, rect.top(), self._pixmap)
        painter.setClipping(False)

    def _allocate(self, rect: QRect, px_per_s: float, pixel_ratio: float) -> None:
        self._validated_key = None
        self._key_by_slot = {}
        self._tile_px = _WIDE_TILE_PX if px_per_s < _MIN_NARROW_PX_PER_S else self._narrow_tile_px
        self._slot_count = rect.width() // self._tile_px + 2
        size = QSizeF(self._slot_count * self._tile_px, rect.height()) * pixel_ratio
        self._pixmap = QPixmap(math.ceil(size.width()), math.ceil(size.height()))
        self._pixmap.setDevicePixelRatio(pixel_ratio)

    def _render_if_stale(self, index: int, px_per_s: float, height: int) -> None:
        width = self._tile_px
        slot = index % self._slot_count
        start_s = index * width / px_per_s
        end_s = (index + 1) * width / px_per_s
        key = (index, self._get_tile_key(start_s, end_s))
        if key == self._key_by_slot.get(slot):
            return
        self._key_by_slot[slot] = key
        with QPainter(self._pixmap) as painter:
            painter.translate(slot * width, 0)
            painter.setClipRect(0, 0, width, height)
            painter.fillRect(0, 0, width, height, QColor(self._appearance.theme.card))
            self._render(painter, start_s, end_s, height)

    def _get_revision(self) -> Hashable:
        """Return a value that changes whenever any tile's key may have."""
        return None

    def _get_tile_key(self, start_s: float, end_s: float) -> Hashable:
        """Return the cache key of the data in one tile."""
        return None

    @abstractmethod
    def _get_style_key(self) -> Hashable:
        """Return the cache key of everything that all tiles depend on."""

    @abstractmethod
    def _render(self, painter: QPainter, start_s: float, end_s: float, height: int) -> None: ...


class AudioTiles(TileCache):
    """A plot of a transport's audio."""

    transport: Transport
    _narrow_tile_px = _NARROW_TILE_PX // 2  # audio arrives more often than scores do

    def _get_revision(self) -> Hashable:
        return self.transport.session.audio.end

    def _get_style_key(self) -> Hashable:
        return self.transport

    def _get_tile_key(self, start_s: float, end_s: float) -> Hashable:
        audio_end = self.transport.session.audio.end
        # No plot reads more than a block beyond the end of its tile.
        return min(max(audio_end, to_samples(start_s)), to_samples(end_s) + BLOCK_SAMPLES)


class SpectrogramTiles(AudioTiles):
    def _render(self, painter: QPainter, start_s: float, end_s: float, height: int) -> None:
        column_count = math.ceil((end_s - start_s) / _MIN_COLUMN_S)
        column_count = min(column_count, self._tile_px, _MAX_COLUMNS_PER_TILE)
        frame_ends = np.linspace(start_s, end_s, column_count + 1)[1:] * RATE_HZ
        levels = compute_columns(self.transport.session.audio, frame_ends.astype(np.intp))
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        image = create_heatmap(levels, self._appearance.theme.spectrogram)
        painter.drawImage(QRectF(0, 0, self._tile_px, height), image)


class WaveformTiles(AudioTiles):
    """The plot spans from `-amplitude_limit` to `amplitude_limit`, where 1 is full scale."""

    def __init__(self, appearance: Appearance, transport: Transport) -> None:
        super().__init__(appearance)
        self.transport = transport
        self.amplitude_limit = _MIN_AMPLITUDE_LIMIT
        self._envelope = WaveformEnvelope(transport.session.audio)

    def fit_amplitude_limit(self) -> bool:
        """Raise `amplitude_limit` to cover the audio so far, and return whether it changed."""
        self._envelope.update()
        peak = min(self._envelope.peak, 1)
        if peak <= self.amplitude_limit:
            return False
        self.amplitude_limit = compute_tick_step(peak)
        return True

    def _get_style_key(self) -> Hashable:
        return self.amplitude_limit

    def _render(self, painter: QPainter, start_s: float, end_s: float, height: int) -> None:
        edges = np.linspace(start_s, end_s, self._tile_px + 1) * RATE_HZ
        extremes = self._envelope.compute_columns(edges.astype(np.intp))
        fractions = np.clip(extremes / self.amplitude_limit, -1, 1)
        bottoms, tops = np.rint((1 - fractions) / 2 * (height - 1))
        rows = np.arange(height)[:, None]
        theme = self._appearance.theme
        colors = np.array([QColor(theme.window).rgba(), QColor(theme.muted).rgba()], np.uint32)
        painter.drawImage(0, 0, create_image(colors.take((rows >= tops) & (rows <= bottoms))))


class PitchTiles(AudioTiles):
    """A dot for each voiced frame, on a logarithmic frequency axis."""

    def __init__(self, appearance: Appearance, transport: Transport) -> None:
        super().__init__(appearance)
        self.transport = transport

    def _render(self, painter: QPainter, start_s: float, end_s: float, height: int) -> None:
        theme = self._appearance.theme
        painter.fillRect(0, 0, self._tile_px, height, QColor(theme.window))
        for frequency_hz in PITCH_TICKS_HZ:
            y = round((1 - compute_pitch_fraction(frequency_hz)) * (height - 1))
            painter.fillRect(0, y, self._tile_px, 1, QColor(theme.line))

        lefts = np.arange(0, self._tile_px, _PITCH_DOT_PX)
        centers_s = start_s + (lefts + _PITCH_DOT_PX / 2) / self._tile_px * (end_s - start_s)
        frame_ends = (centers_s * RATE_HZ).astype(np.intp) + PITCH_FRAME_SAMPLES // 2
        frames = read_frames(self.transport.session.audio, frame_ends, PITCH_FRAME_SAMPLES)
        color = QColor(theme.text)
        for left, pitch_hz in zip(lefts.tolist(), estimate_pitch(frames).tolist(), strict=True):
            if not math.isnan(pitch_hz):
                top = round((1 - compute_pitch_fraction(pitch_hz)) * height - _PITCH_DOT_PX / 2)
                painter.fillRect(left, top, _PITCH_DOT_PX, _PITCH_DOT_PX, color)


class ScoreTiles(TileCache):
    """One curve for each plotted speaker, which is thick wherever that speaker is identified."""

    transport: Transport
    snapshot: Snapshot
    scale = 1.0

    def _get_revision(self) -> Hashable:
        return self.transport.history.labels.revision

    def _get_style_key(self) -> Hashable:
        history = self.transport.history
        snapshot = self.snapshot
        speaker_ids = history.speaker_index.ids
        return history, speaker_ids, snapshot.plotted_labels, snapshot.score_range, self.scale

    def _get_tile_key(self, start_s: float, end_s: float) -> Hashable:
        chunk_indices = self._select_chunks(start_s, end_s)
        return int(self.transport.history.labels.get_revisions(chunk_indices).max())

    def _select_chunks(self, start_s: float, end_s: float) -> Indices:
        """Return the evenly spaced chunks that a tile plots."""
        step = math.ceil((end_s - start_s) / UPDATE_S * _MIN_POINT_SPACING_PX / self._tile_px)
        first_point = int(start_s / UPDATE_S // step) - _MARGIN_POINT_COUNT
        stop_point = int(end_s / UPDATE_S // step) + _MARGIN_POINT_COUNT
        return np.arange(first_point, stop_point) * step

    def _render(self, painter: QPainter, start_s: float, end_s: float, height: int) -> None:
        history = self.transport.history
        chunk_indices = self._select_chunks(start_s, end_s)
        scores_by_label = history.get_curves(self.snapshot.plotted_labels, chunk_indices)
        if not scores_by_label:
            return
        scores = np.column_stack(list(scores_by_label.values()))
        low, high = self.snapshot.score_range
        times_s = (chunk_indices + 1) * UPDATE_S
        x = _smooth_polyline((times_s - start_s) / (end_s - start_s) * self._tile_px)
        curves = _smooth_polyline(np.clip((high - scores) / (high - low), 0.01, 0.99) * height).T

        has_every_chunk = chunk_indices[1] - chunk_indices[0] == 1
        # A width of 0 is a one-pixel pen, which is many times faster than any other.
        thin_width = 1.5 * self.scale if has_every_chunk and self.scale > 1 else 0
        thick_width = (3.5 if has_every_chunk else 2) * self.scale
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for label, y in zip(scores_by_label, curves, strict=True):
            self._draw_curve(painter, x, y, label, thin_width)

        chunk_labels = history.labels.get_labels(chunk_indices)
        for label, y in zip(scores_by_label, curves, strict=True):
            if label in chunk_labels:
                is_identified = [chunk_label == label for chunk_label in chunk_labels]
                is_thick = np.repeat(is_identified, 4)[3:-3]  # to match the smoothed points
                self._draw_curve(painter, x, np.where(is_thick, y, np.nan), label, thick_width)

    def _draw_curve(
        self, painter: QPainter, x: Doubles, y: Doubles, label: Label, width: float
    ) -> None:
        if np.isfinite(y).any():
            pen = QPen(self._appearance.get_line_color(label), width)
            pen.setCapStyle(Qt.PenCapStyle.RoundCap)
            painter.strokePath(pg.arrayToQPath(x, y, connect="finite"), pen)


def compute_pitch_fraction(frequency_hz: float) -> float:
    """Return the position of `frequency_hz` in the pitch plot: 0 at the bottom, 1 at the top."""
    return math.log(frequency_hz / MIN_PITCH_HZ, MAX_PITCH_HZ / MIN_PITCH_HZ)


def _smooth_polyline(points: Doubles | Floats) -> Doubles:
    """Apply Chaikin's corner cutting twice along the first axis: n points become 4n - 6."""
    for _ in range(2):
        quarter_steps = np.diff(points, axis=0) / 4
        pairs = np.stack((points[:-1] + quarter_steps, points[1:] - quarter_steps), axis=1)
        points = pairs.reshape(2 * len(quarter_steps), *points.shape[1:])
    return points
