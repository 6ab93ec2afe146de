"""The status bar: a message or the name field, Undo and Redo. Its height never changes."""

from typing import NamedTuple

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QSizePolicy, QWidget

from vqlive.gui.common.messages import format_sentence
from vqlive.gui.common.widgets import create_button, create_label, create_row, set_role
from vqlive.gui.controller import Controller
from vqlive.gui.editor import Editor
from vqlive.gui.main.demo_guide import DemoGuide
from vqlive.gui.main.presentation import PresentationOutputs
from vqlive.gui.naming import NameRequest
from vqlive.gui.views.name_field import NameField
from vqlive.viewmodel.error_text import describe_error, describe_rates

_TRANSIENT_MESSAGE_MS = 8000


class _Message(NamedTuple):
    text: str
    role: str  # in the style sheet: "warning", "success" or "info"


class StatusBar(QWidget):
    """Shows the first of: a pending confirmation, a transient message, a warning, a hint."""

    def __init__(
        self,
        controller: Controller,
        editor: Editor,
        presentation: PresentationOutputs,
        demo_guide: DemoGuide,
    ) -> None:
        super().__init__()
        self._controller = controller
        self._editor = editor
        self._presentation = presentation
        self._demo_guide = demo_guide
        self._transient_message = _Message("", "")
        self._transient_timer = QTimer(self, singleShot=True, interval=_TRANSIENT_MESSAGE_MS)

        self.message = create_label(wrap=True)
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.name_field = NameField()
        self._confirmation_buttons = (
            create_button("Save anyway", editor.take_saver.accept_confirmation),
            create_button("Don’t save", editor.take_saver.dismiss_confirmation),
        )
        undo_button = create_button("Undo", editor.undo)
        redo_button = create_button("Redo", editor.redo)
        undo_button.setEnabled(False)
        redo_button.setEnabled(False)
        layout = create_row(
            self.message, self.name_field, *self._confirmation_buttons, undo_button, redo_button
        )
        layout.setStretch(0, 1)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 8)

        self.name_field.closed.connect(self.message.show)
        editor.undo_stack.canUndoChanged.connect(undo_button.setEnabled)
        editor.undo_stack.canRedoChanged.connect(redo_button.setEnabled)
        controller.message_posted.connect(self._show_transient_message)
        controller.source_changed.connect(self.name_field.dismiss)
        controller.selection_changed.connect(self._end_transient_message_for_error)
        for signal in (
            self._transient_timer.timeout,
            editor.take_saver.confirmation_changed,
            presentation.name_file_changed,
            controller.status_changed,
            controller.snapshot_changed,
            controller.tracks_changed,
            controller.selection_changed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def open_name_field(self, request: NameRequest) -> None:
        self.message.hide()
        self.name_field.open_request(request)

    def _show_transient_message(self, text: str, role: str) -> None:
        self._transient_message = _Message(text, role)
        self._transient_timer.start()
        self._editor.take_saver.dismiss_confirmation()
        self._refresh()

    def _end_transient_message_for_error(self) -> None:
        if self._controller.timeline.selected_error:
            self._transient_timer.stop()

    def _refresh(self) -> None:
        for button in self._confirmation_buttons:
            button.setHidden(self._editor.take_saver.confirmation is None)
        text, role = self._get_message()
        self.message.setText(format_sentence(text))
        set_role(self.message, role if text else "")

    def _get_message(self) -> _Message:
        if self._editor.take_saver.confirmation:
            return _Message(self._editor.take_saver.confirmation.message, "warning")
        if self._transient_timer.isActive():
            return self._transient_message
        name_file = self._presentation.name_file
        warning = (
            self._controller.warning_message
            or (name_file.warning_message if name_file else "")
            or self._controller.timeline.reference_score.failure_message
        )
        return _Message(warning, "warning") if warning else _Message(self._get_hint(), "info")

    def _get_hint(self) -> str:
        controller = self._controller
        timeline = controller.timeline
        if controller.training_message:
            return controller.training_message
        if timeline.selected_error:
            return " ".join(describe_error(timeline, timeline.selected_error))
        if timeline.reference_score.rates:
            return describe_rates(timeline)
        if timeline.selected_turn:
            return "Press Enter to rename this turn or its speaker, or M to merge its speaker"
        if self._demo_guide.message:
            return self._demo_guide.message
        if suggestion := controller.snapshot.suggestion:
            return f"If this is not {suggestion}, press F2 to type a name, or 0 to dismiss it"
        if any(not guest.label.is_named for guest in controller.snapshot.guests):
            return "Click a guest in the list, or press Enter, to name them"
        return ""
