"""The dialog that shows a held-out test of the enrolled speakers, with a fix for each problem."""

from functools import partial

from PySide6.QtWidgets import (
    QDialog,
    QHeaderView,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from vqlive.enrollment.audit import SpeakerAudit, audit_speakers
from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.messages import format_error, format_sentence
from vqlive.gui.common.widgets import create_button, create_label, create_row, set_accessible_name
from vqlive.gui.controller import Controller
from vqlive.gui.speakers.take_actions import TakeActions

_METHOD_DESCRIPTION = (
    "Each speaker was enrolled from half of each recording and tested on two-second clips of the "
    "other half, and then the halves were swapped. Expect lower results on another day or with "
    "another microphone."
)
_BUTTON_TEXT_BY_ACTION = {
    "record": "Add recording…",
    "move": "Move recording…",
    "trim": "Trim recording…",
    "delete": "Delete recording…",
}
_COLUMN_TITLES = ("Speaker", "Speech", "Clips recognized", "Problem", "Suggested fix")
_PROBLEM_COLUMN = 3
_ACTION_COLUMN = 4


class AuditDialog(QDialog):
    """The audit runs again whenever the speakers change."""

    def __init__(self, parent: QWidget, controller: Controller, appearance: Appearance) -> None:
        super().__init__(parent)
        self.setWindowTitle("Check speakers")
        self.resize(900, 400)
        self._controller = controller
        self._take_actions = TakeActions(self, controller, appearance)

        self.table = set_accessible_name(QTreeWidget(), "Results")
        self.table.setRootIsDecorated(False)
        self.table.setHeaderLabels(_COLUMN_TITLES)
        self.table.header().setStretchLastSection(False)
        self.table.header().setSectionResizeMode(_PROBLEM_COLUMN, QHeaderView.ResizeMode.Stretch)
        self.table.setColumnWidth(_ACTION_COLUMN, 160)
        self._status_label = create_label(role="muted", wrap=True)
        layout = QVBoxLayout(self)
        layout.addWidget(self.table)
        layout.addWidget(self._status_label)
        layout.addLayout(create_row(None, create_button("Close", self.accept)))

        controller.speakers_changed.connect(self._start_audit)
        self._start_audit()

    def _start_audit(self) -> None:
        controller = self._controller
        audited_speakers = controller.speakers

        def show_if_current(audits: list[SpeakerAudit]) -> None:
            if audited_speakers is controller.speakers:
                self._show_audits(audits)

        self.table.clear()
        self._status_label.setText("Checking…")
        controller.tasks.run(
            self,
            partial(audit_speakers, controller.database),
            show_if_current,
            lambda error: self._status_label.setText(format_sentence(format_error(error))),
            queue="detached",
        )

    def _show_audits(self, audits: list[SpeakerAudit]) -> None:
        """Fill the table, listing the speakers who have a problem first."""
        self.table.clear()
        for audit in sorted(audits, key=lambda audit: not audit.problem):
            self._add_row(audit)
        for column in range(_PROBLEM_COLUMN):
            self.table.resizeColumnToContents(column)
        self._status_label.setText(_METHOD_DESCRIPTION)

    def _add_row(self, audit: SpeakerAudit) -> None:
        cells = [
            audit.name,
            f"{audit.speech_s:.0f} s",
            f"{audit.identified_count} of {audit.segment_count}",
            audit.problem or "None",
        ]
        item = QTreeWidgetItem(self.table, cells)
        if audit.suggested_action:
            text = _BUTTON_TEXT_BY_ACTION[audit.suggested_action]
            button = create_button(text, partial(self._run_suggested_action, audit))
            item.setSizeHint(_ACTION_COLUMN, button.sizeHint() * 1.5)
            self.table.setItemWidget(item, _ACTION_COLUMN, button)

    def _run_suggested_action(self, audit: SpeakerAudit) -> None:
        if audit.take is None:
            self._take_actions.add_take(audit.name)
        elif audit.suggested_action == "move":
            self._take_actions.move_take(audit.name, audit.take.id, audit.other_name)
        elif audit.suggested_action == "trim":
            self._take_actions.trim_take(audit.name, audit.take.id)
        else:
            self._take_actions.delete_take(audit.name, audit.take.id)
