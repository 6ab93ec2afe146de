"""The controls for what the user knows about who is speaking."""

from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QFrame

from vqlive.gui.common.widgets import set_accessible_name
from vqlive.gui.controller import Controller, SpeakerLimits
from vqlive.gui.editor import Editor

_MAX_LISTED_COUNT = 30


class LimitsPanel(QFrame):
    def __init__(self, controller: Controller, editor: Editor) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._controller = controller
        self._editor = editor
        self.speaker_count = set_accessible_name(
            QComboBox(),
            "Number of speakers",
            "How many people speak. The paper presets cannot use it",
        )
        self.speaker_count.addItem("Automatic", None)
        for count in range(1, _MAX_LISTED_COUNT + 1):
            self.speaker_count.addItem(str(count), count)
        text = "Everybody here is enrolled"
        self.closed_set = set_accessible_name(
            QCheckBox(text), text, "Gives all speech to the enrolled speaker who matches best"
        )
        form = QFormLayout(self)
        form.setContentsMargins(10, 8, 10, 8)
        form.setVerticalSpacing(4)
        form.addRow("Speakers", self.speaker_count)
        form.addRow(self.closed_set)

        self.speaker_count.activated.connect(self._apply_limits)
        self.closed_set.clicked.connect(self._apply_limits)
        controller.settings_changed.connect(self._show_limits)
        self._show_limits()

    def _apply_limits(self) -> None:
        self._editor.set_speaker_limits(
            SpeakerLimits(self.speaker_count.currentData(), self.closed_set.isChecked())
        )

    def _show_limits(self) -> None:
        count, is_closed_set = self._controller.speaker_limits
        if count and self.speaker_count.findData(count) < 0:  # from the command line
            self.speaker_count.addItem(str(count), count)
        self.speaker_count.setCurrentIndex(self.speaker_count.findData(count) if count else 0)
        self.speaker_count.setEnabled(self._controller.is_calibrated)
        self.closed_set.setChecked(is_closed_set)
        self.closed_set.setEnabled(is_closed_set or bool(self._controller.speakers))
