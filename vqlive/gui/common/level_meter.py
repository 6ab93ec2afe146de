"""The input level meter."""

import numpy as np
from PySide6.QtCore import QRect
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.widgets import set_accessible_name
from vqlive.units import UPDATE_SAMPLES, to_decibels
from vqlive.viewmodel.transport import Transport

_SEGMENT_COUNT = 15
_RANGE_DB = 60
_SEGMENT_WIDTH_PX = 5
_SEGMENT_PITCH_PX = 7
_HEIGHT_PX = 22


class LevelMeter(QWidget):
    """Shows the peak level. The last segment is taller, and lights up near clipping."""

    def __init__(self, appearance: Appearance) -> None:
        super().__init__()
        set_accessible_name(self, "Input level", "Input level")
        self.setFixedSize(_SEGMENT_COUNT * _SEGMENT_PITCH_PX, _HEIGHT_PX)
        self._appearance = appearance
        self.lit_segment_count = 0

    def update_level(self, transport: Transport) -> None:
        peak = 0.0
        if transport.is_running:
            peak = float(np.abs(transport.read_recent_audio(UPDATE_SAMPLES)).max(initial=0))
        fraction = 1 + to_decibels(peak) / _RANGE_DB
        lit_segment_count = int(np.clip(_SEGMENT_COUNT * fraction + 0.25, 0, _SEGMENT_COUNT))
        if lit_segment_count != self.lit_segment_count:
            self.lit_segment_count = lit_segment_count
            self.update()

    def paintEvent(self, _event: QPaintEvent) -> None:
        theme = self._appearance.theme
        with QPainter(self) as painter:
            for index in range(_SEGMENT_COUNT):
                is_last = index == _SEGMENT_COUNT - 1
                lit_color = theme.error if is_last else theme.accent
                color = lit_color if index < self.lit_segment_count else theme.line
                margin = 1 if is_last else 5
                rect = QRect(
                    index * _SEGMENT_PITCH_PX, margin, _SEGMENT_WIDTH_PX, _HEIGHT_PX - 2 * margin
                )
                painter.fillRect(rect, QColor(color))
