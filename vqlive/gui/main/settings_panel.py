"""The panel of recognition settings, which apply while the source is running."""

import math
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QFrame,
    QSlider,
    QSpinBox,
    QToolButton,
    QWidget,
)

from vqlive.config import MAX_CODEBOOK_SIZE, MEASURES, PRESET_NAMES, Classic, Tuning
from vqlive.gui.common.widgets import set_accessible_name
from vqlive.gui.controller import Controller
from vqlive.gui.views.input_selector import ChannelSelector
from vqlive.scoring.pipeline import get_default_preset


class _IntegerParameter(NamedTuple):
    title: str
    tooltip: str
    minimum: int
    maximum: int


_WINDOW_LENGTHS_S = (0.5, 1.0, 2.0, 3.0, 5.0, 10.0, math.inf)
_STRICTNESS_STEP_COUNT = 10
_ADVANCED_KEY = "advanced_expanded"
# By their field names in `Classic`.
_CLASSIC_PARAMETERS = {
    "codebook_size": _IntegerParameter(
        "Codewords", "The number of codewords in each speaker's codebook", 1, MAX_CODEBOOK_SIZE
    ),
    "filters": _IntegerParameter(
        "Filters", "The number of mel filters", Classic.coefficients + 1, Classic.frame_samples // 2
    ),
    "lp_order": _IntegerParameter("LP order", "The order of the linear prediction", 1, 128),
}


class SettingsPanel(QFrame):
    encoder_requested = Signal()  # the user selected `neural`, which is not installed

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._controller = controller
        self._create_controls()
        self._create_form()
        was_expanded = controller.preferences.get(_ADVANCED_KEY, False)
        self.advanced_button.setChecked(was_expanded or self._has_advanced_changes())
        self._show_advanced_rows()
        self._show_settings()
        self._connect_signals()

    def _create_controls(self) -> None:
        self.preset = set_accessible_name(
            QComboBox(), "Preset", "The method used to recognize speakers"
        )
        self.preset.addItems(PRESET_NAMES)

        self.parameters = {
            name: set_accessible_name(QSpinBox(minimum=minimum, maximum=maximum), title, tooltip)
            for name, (title, tooltip, minimum, maximum) in _CLASSIC_PARAMETERS.items()
        }
        self.deltas = set_accessible_name(
            QCheckBox(), "Deltas", "Also compare how the features change over time"
        )

        self.measure = QComboBox()
        set_accessible_name(self.measure, "Measure", "How distances are combined into a score")
        self.measure.addItems(MEASURES)

        self.window_length = QComboBox()
        set_accessible_name(
            self.window_length, "Window", "How much recent speech is used to find a match"
        )
        for length_s in sorted({*_WINDOW_LENGTHS_S, self._controller.tuning.window_s}):
            text = f"{length_s:g} s" if length_s < math.inf else "Since reset"
            self.window_length.addItem(text, length_s)

        self.strictness = QSlider(Qt.Orientation.Horizontal)
        tooltip = (
            "Stricter gives fewer wrong names, but shows enrolled speakers as guests more often"
        )
        set_accessible_name(self.strictness, "Strictness", tooltip)
        self.strictness.setMaximum(_STRICTNESS_STEP_COUNT)
        self.strictness.setPageStep(1)

        self.threshold = QDoubleSpinBox(maximum=1e4, singleStep=0.1)
        set_accessible_name(self.threshold, "Threshold", "The highest score that counts as a match")
        self.threshold.setSpecialValueText("Off")

        self.channel = ChannelSelector(self._controller)

        self.advanced_button = set_accessible_name(QToolButton(), "Advanced")
        self.advanced_button.setText("Advanced")
        self.advanced_button.setCheckable(True)
        self.advanced_button.setProperty("role", "disclosure")
        self.advanced_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)

    def _create_form(self) -> None:
        self._form = QFormLayout(self)
        self._form.setContentsMargins(10, 8, 10, 8)
        self._form.setVerticalSpacing(4)
        self._add_rows(
            self.preset, *self.parameters.values(), self.deltas, self.strictness, self.threshold
        )
        self._form.addRow(self.advanced_button)
        self._add_rows(self.measure, self.window_length, self.channel)
        for spin_box in (self.threshold, *self.parameters.values()):
            spin_box.setKeyboardTracking(False)
            spin_box.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def _add_rows(self, *controls: QWidget) -> None:
        for control in controls:
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            self._form.addRow(control.accessibleName(), control)

    def _connect_signals(self) -> None:
        controller = self._controller
        set_tuning = controller.set_tuning
        self.preset.activated.connect(self._select_preset)
        self.measure.activated.connect(lambda index: set_tuning(measure=MEASURES[index]))
        self.window_length.activated.connect(
            lambda: set_tuning(window_s=self.window_length.currentData())
        )
        self.strictness.valueChanged.connect(
            lambda step: set_tuning(strictness=step / _STRICTNESS_STEP_COUNT)
        )
        self.threshold.valueChanged.connect(lambda value: set_tuning(threshold=value or None))
        for name, spin_box in self.parameters.items():
            spin_box.valueChanged.connect(partial(self._set_classic_parameter, name))
        self.deltas.clicked.connect(
            lambda is_checked: self._set_classic_parameter("deltas", is_checked)
        )
        self.advanced_button.toggled.connect(self._handle_advanced_toggle)
        controller.source_changed.connect(self._show_advanced_rows)
        controller.settings_changed.connect(self._show_settings)

    def _set_classic_parameter(self, name: str, value: int) -> None:
        self._controller.set_classic_parameters(**{name: value})

    def _select_preset(self, index: int) -> None:
        name = PRESET_NAMES[index]
        if name == "neural" and get_default_preset() != "neural":
            self._show_settings()  # reverts the combo box
            self.encoder_requested.emit()
        else:
            self._controller.select_preset(name)

    def _has_advanced_changes(self) -> bool:
        """Return whether any setting under Advanced differs from its default."""
        tuning = self._controller.tuning
        _, channel = self._controller.audio_input
        return (tuning.measure, tuning.window_s, channel) != (Tuning.measure, Tuning.window_s, None)

    def _handle_advanced_toggle(self, is_expanded: bool) -> None:
        self._controller.preferences.set(_ADVANCED_KEY, is_expanded)
        self._show_advanced_rows()

    def _show_advanced_rows(self) -> None:
        is_expanded = self.advanced_button.isChecked()
        is_live = self._controller.transport.microphone is not None
        arrow = Qt.ArrowType.DownArrow if is_expanded else Qt.ArrowType.RightArrow
        self.advanced_button.setArrowType(arrow)
        self._form.setRowVisible(self.measure, is_expanded)
        self._form.setRowVisible(self.window_length, is_expanded)
        self._form.setRowVisible(self.channel, is_expanded and is_live)

    def _show_settings(self) -> None:
        controller = self._controller
        tuning = controller.tuning
        self.preset.setCurrentText(controller.preset_name)
        self.measure.setCurrentText(tuning.measure)
        self.window_length.setCurrentIndex(self.window_length.findData(tuning.window_s))
        self.deltas.setChecked(controller.classic.deltas)
        for name, spin_box in self.parameters.items():
            with QSignalBlocker(spin_box):
                spin_box.setValue(getattr(controller.classic, name))
        with QSignalBlocker(self.strictness), QSignalBlocker(self.threshold):
            self.strictness.setValue(round(tuning.strictness * _STRICTNESS_STEP_COUNT))
            self.threshold.setValue(tuning.threshold or 0)

        self._form.setRowVisible(self.strictness, controller.is_calibrated)
        for control in (self.threshold, self.deltas, self.parameters["codebook_size"]):
            self._form.setRowVisible(control, not controller.is_calibrated)
        self._form.setRowVisible(self.parameters["filters"], controller.preset_name == "paper-mfcc")
        self._form.setRowVisible(
            self.parameters["lp_order"], controller.preset_name == "paper-lpcc"
        )
