"""The plot that aligns a spoken answer with a speaker's enrolled words."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt

from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.plot_items import create_color_table
from vqlive.gui.common.widgets import set_accessible_name
from vqlive.verification.matching import WordAlignment
from vqlive.verification.utterances import FRAME_S

_MIN_PLOT_DURATION_S = 4
_LEFT_AXIS_WIDTH_PX = 44
_MARGIN_PX = 8


class AlignmentPlot(pg.PlotWidget):
    """The distance of each frame from each template state, and the best path through them."""

    def __init__(self, appearance: Appearance) -> None:
        theme = appearance.theme
        super().__init__(background=theme.card, enableMenu=False)
        set_accessible_name(self, "Alignment of the answer with the enrolled words")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMouseEnabled(x=False, y=False)
        self.hideButtons()
        self.getPlotItem().setContentsMargins(*[_MARGIN_PX] * 4)
        for side, label in (("bottom", "Your answer, in seconds"), ("left", "Enrolled words")):
            axis = self.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setTextPen(theme.muted)
            axis.setLabel(label, color=theme.muted)
        self.getAxis("left").setWidth(_LEFT_AXIS_WIDTH_PX)
        self._distance_image = pg.ImageItem(lut=create_color_table((theme.muted, theme.card)))
        self.path_curve = pg.PlotCurveItem(pen=pg.mkPen(theme.accent, width=3), antialias=True)
        self.addItem(self._distance_image)
        self.addItem(self.path_curve)
        self._alignment: WordAlignment | None = None
        self._clear_plot()

    def set_alignment(self, alignment: WordAlignment | None, prompt: str = "") -> None:
        if alignment is self._alignment:
            return
        self._alignment = alignment
        if alignment is None:
            self._clear_plot()
            return

        self._distance_image.show()
        frame_count, state_count = alignment.distances.shape
        duration_s = frame_count * FRAME_S
        low, high = np.quantile(alignment.distances, (0.01, 0.5))
        # The margin prevents an empty range when the distances are equal.
        self._distance_image.setImage(alignment.distances, levels=(low, high + 1e-3))
        self._distance_image.setRect(QRectF(0, 0, duration_s, state_count))
        state_centers = np.maximum(alignment.path.states, 0) + 0.5
        self.path_curve.setData(np.arange(frame_count) * FRAME_S, state_centers)
        max_time_s = max(_MIN_PLOT_DURATION_S, duration_s)
        self.setRange(xRange=(0, max_time_s), yRange=(0, state_count), padding=0)
        digit_ticks = [
            (np.flatnonzero(alignment.word_positions == position).mean(), digit)
            for position, digit in enumerate(prompt)
        ]
        self.getAxis("left").setTicks([digit_ticks])

    def _clear_plot(self) -> None:
        self._distance_image.hide()
        self.path_curve.setData([], [])
        self.getAxis("left").setTicks([[]])
        self.setRange(xRange=(0, _MIN_PLOT_DURATION_S), yRange=(0, 1), padding=0)
