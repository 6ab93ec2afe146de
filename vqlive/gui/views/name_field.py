"""An inline field for typing a speaker's name, which shows what the name will apply to."""

from PySide6.QtCore import QStringListModel, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCompleter, QLineEdit, QRadioButton, QWidget

from vqlive.diarization.annotation import Scope, Speech
from vqlive.formats.text import format_time
from vqlive.gui.common.widgets import create_button, create_label, create_row, set_accessible_name
from vqlive.gui.naming import NameRequest

_SCOPE_TITLES: dict[Scope, str] = {"turn": "This t&urn", "speaker": "This s&peaker"}


class NameField(QWidget):
    closed = Signal()
    preview_changed = Signal(object)  # the time ranges that would change, or none once it closes

    def __init__(self) -> None:
        super().__init__()
        self._request: NameRequest | None = None
        self._prompt_label = create_label(role="heading")
        self.line_edit = QLineEdit(placeholderText="Type a name")
        set_accessible_name(self.line_edit, "Name")
        self._completions = QStringListModel(self)
        self._completer = QCompleter(
            self._completions, self, caseSensitivity=Qt.CaseSensitivity.CaseInsensitive
        )
        self.line_edit.setCompleter(self._completer)
        self.line_edit.returnPressed.connect(self._submit)  # also while completions are shown
        self._completer.activated[str].connect(self._handle_completion)  # type: ignore[index]
        self.scope_buttons = {
            scope: set_accessible_name(QRadioButton(title), title.replace("&", ""))
            for scope, title in _SCOPE_TITLES.items()
        }
        for button in self.scope_buttons.values():
            button.clicked.connect(self._handle_scope_change)
        self.setLayout(
            create_row(
                self._prompt_label,
                self.line_edit,
                *self.scope_buttons.values(),
                create_button("OK", self._submit, primary=True),
                create_button("Cancel", self.dismiss),
            )
        )
        self.hide()

    def open_request(self, request: NameRequest) -> None:
        self._request = request
        self._completions.setStringList(request.completions)
        self._prompt_label.setText(request.prompt)
        for scope, button in self.scope_buttons.items():
            speech = request.speech_by_scope.get(scope)
            button.setVisible(speech is not None)
            if speech:
                button.setText(f"{_SCOPE_TITLES[scope]} ({_describe_extent(speech)})")
        self.scope_buttons[request.default_scope].setChecked(True)
        self.line_edit.clear()
        self.show()
        self._handle_scope_change()
        if request.lists_completions:
            self._completer.setCompletionPrefix("")
            self._completer.complete()

    def dismiss(self) -> None:
        self._request = None
        self.preview_changed.emit(())
        self.closed.emit()
        self.hide()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._submit()
        elif event.key() == Qt.Key.Key_Escape:
            self.dismiss()
        else:
            super().keyPressEvent(event)

    def _get_scope(self) -> Scope:
        return "turn" if self.scope_buttons["turn"].isChecked() else "speaker"

    def _handle_scope_change(self) -> None:
        speech = self._request.speech_by_scope.get(self._get_scope()) if self._request else None
        self.preview_changed.emit(speech.ranges if speech else ())
        self.line_edit.setFocus()

    def _handle_completion(self, text: str) -> None:
        if self._request and self._request.lists_completions:
            self.line_edit.setText(text)
            self._submit()

    def _submit(self) -> None:
        request = self._request
        if request and self.line_edit.text().strip():
            self.dismiss()
            request.on_name(self.line_edit.text(), self._get_scope())


def _describe_extent(speech: Speech) -> str:
    if speech.scope == "turn":
        return f"{speech.duration_s:.1f} s"
    turn_count = len(speech.ranges)
    turns = "1 turn" if turn_count == 1 else f"{turn_count} turns"
    return f"{turns}, {format_time(speech.duration_s, show_tenths=False)}"
