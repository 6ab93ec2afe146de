"""Draws an annotation track as a row of colored blocks."""

import numpy as np
from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QImage, QPainter

from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.plot_items import create_image
from vqlive.gui.common.widgets import CENTER, draw_text
from vqlive.viewmodel.label_history import find_runs
from vqlive.viewmodel.tracks import AnnotationTrack

_MAX_RECTANGLE_COUNT = 60  # beyond this, an image is faster to draw
_MIN_TITLED_WIDTH_PX = 30
_MIN_ELIDED_ASPECT_RATIO = 4  # a narrower block shows its whole title, or none
_TITLE_PADDING_PX = 3
_OVERLAP = -1


class TrackBlocks:
    """A track sampled at the x coordinates `pixels`, where 0 is time 0.

    In overlapped speech, each of two speakers gets half of the height.
    """

    def __init__(
        self, track: AnnotationTrack, pixels: range, px_per_s: float, appearance: Appearance
    ) -> None:
        self._pixels = pixels
        palette_index_rows = track.sample_labels(
            (np.arange(pixels.start, pixels.stop) + 0.5) / px_per_s
        )
        palette_indices, inverse = np.unique(palette_index_rows, return_inverse=True)
        labels = [track.palette[index] for index in palette_indices.tolist()]
        colors = [appearance.get_label_color(label) for label in labels]
        label_indices = inverse.reshape(2, -1)
        upper_indices, lower_indices = label_indices
        is_overlap = upper_indices != lower_indices
        runs = find_runs(np.where(is_overlap, _OVERLAP, lower_indices))

        self._image: QImage | None = None
        self._rectangles = []
        if len(runs) > _MAX_RECTANGLE_COUNT or is_overlap.any():
            argb_values = np.array([color.rgba() for color in colors], np.uint32)
            self._image = create_image(argb_values[label_indices])
        else:
            self._rectangles = [(start, stop, colors[index]) for start, stop, index in runs]
        self._titles = [
            (start, stop, track.get_title(labels[index]), appearance.get_text_color(labels[index]))
            for start, stop, index in runs
            if index != _OVERLAP
            and labels[index].is_attributed
            and stop - start > _MIN_TITLED_WIDTH_PX
        ]

    def paint(self, painter: QPainter, rect: QRect, first_px: int) -> None:
        """Paint with `first_px` at the left edge. The caller must clip to the width of `rect`."""
        left = rect.left() + self._pixels.start - first_px
        top = rect.top()
        height = rect.height()
        if self._image:
            painter.drawImage(QRect(left, top, len(self._pixels), height), self._image)
        for start, stop, color in self._rectangles:
            painter.fillRect(left + start, top, stop - start, height, color)
        for start, stop, title, color in self._titles:
            visible_left = max(left + start, rect.left())
            visible_width = min(left + stop, rect.right()) - visible_left
            title_width = painter.fontMetrics().horizontalAdvance(title) + 2 * _TITLE_PADDING_PX
            if visible_width > min(title_width, _MIN_ELIDED_ASPECT_RATIO * height):
                title_rect = QRectF(visible_left, top, visible_width, height)
                title_rect.adjust(_TITLE_PADDING_PX, 0, -_TITLE_PADDING_PX, 0)
                draw_text(painter, title_rect, title, color, CENTER)
