"""The dialog that selects the range of a take to retain."""

from collections.abc import Callable

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QDialog, QDoubleSpinBox, QVBoxLayout, QWidget

from vqlive.gui.common.appearance import Appearance, Theme, blend_colors
from vqlive.gui.common.play_button import PlayButton
from vqlive.gui.common.widgets import create_button, create_label, create_row, set_accessible_name
from vqlive.results import TimeRange
from vqlive.units import RATE_HZ, Floats, to_samples

_WAVEFORM_BIN_COUNT = 1200


class TrimDialog(QDialog):
    """When accepted, it calls `on_trim` with the start and the end of the range, in seconds."""

    def __init__(
        self,
        parent: QWidget,
        appearance: Appearance,
        samples: Floats,
        on_trim: Callable[[float, float], object],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Trim recording")
        self.resize(680, 300)
        self._samples = samples
        duration_s = len(samples) / RATE_HZ

        plot = _create_waveform_plot(samples, appearance.theme)
        self._region = _create_region(duration_s, appearance.theme)
        plot.addItem(self._region)
        self.start_spin_box = self._create_spin_box("From", 0, duration_s)
        self.end_spin_box = self._create_spin_box("To", duration_s, duration_s)
        self._play_button = PlayButton("Play", self._play_range)
        control_row = create_row(
            create_label("From"),
            self.start_spin_box,
            create_label("to"),
            self.end_spin_box,
            self._play_button,
            None,
            create_button("Cancel", self.reject),
            create_button("Trim", self.accept, primary=True),
        )
        layout = QVBoxLayout(self)
        layout.addWidget(
            create_label("Drag the edges around the part to keep. The rest is erased permanently.")
        )
        layout.addWidget(plot)
        layout.addLayout(control_row)

        self._region.sigRegionChangeFinished.connect(self._update_spin_boxes)
        self.accepted.connect(lambda: on_trim(*self._get_range()))

    def _create_spin_box(self, name: str, value_s: float, max_s: float) -> QDoubleSpinBox:
        spin_box = QDoubleSpinBox(suffix=" s", singleStep=0.1, maximum=max_s, value=value_s)
        spin_box.setKeyboardTracking(False)
        spin_box.valueChanged.connect(lambda: self._region.setRegion(self._get_range()))
        return set_accessible_name(spin_box, name)

    def _get_range(self) -> TimeRange:
        start_s, end_s = sorted((self.start_spin_box.value(), self.end_spin_box.value()))
        return start_s, end_s

    def _update_spin_boxes(self) -> None:
        start_s, end_s = self._region.getRegion()
        with QSignalBlocker(self.start_spin_box), QSignalBlocker(self.end_spin_box):
            self.start_spin_box.setValue(start_s)
            self.end_spin_box.setValue(end_s)

    def _play_range(self) -> None:
        start_s, end_s = self._get_range()
        self._play_button.play(self._samples[to_samples(start_s) : to_samples(end_s)])


def _create_waveform_plot(samples: Floats, theme: Theme) -> pg.PlotWidget:
    plot = pg.PlotWidget(background=theme.card, enableMenu=False)
    set_accessible_name(plot, "Waveform")
    plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    plot.setMouseEnabled(x=False, y=False)
    plot.hideButtons()
    plot.hideAxis("left")
    plot.getAxis("bottom").setTextPen(theme.muted)
    # One vertical line for each bin, from its peak amplitude to the negative of that.
    bin_starts = np.linspace(0, len(samples), _WAVEFORM_BIN_COUNT, endpoint=False).astype(np.intp)
    peaks = np.maximum.reduceat(np.abs(samples), bin_starts)
    amplitudes = np.column_stack((peaks, -peaks)).ravel()
    plot.plot(bin_starts.repeat(2) / RATE_HZ, amplitudes, pen=theme.muted)
    return plot


def _create_region(duration_s: float, theme: Theme) -> pg.LinearRegionItem:
    fill_color = blend_colors(theme.accent, theme.card, 0.2)
    fill_color.setAlpha(50)
    bounds = (0, duration_s)
    pen = pg.mkPen(theme.accent, width=3)
    return pg.LinearRegionItem(bounds, brush=fill_color, pen=pen, bounds=bounds)
