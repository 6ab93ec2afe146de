"""The dialog that enrolls the digits or a pass phrase, prompting for one word at a time."""

from collections.abc import Sequence
from functools import partial
from string import digits

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from vqlive.audio.inputs import Audio
from vqlive.enrollment.quality import (
    QualityFault,
    find_audio_fault,
    format_fault_hint,
    format_recording_fault,
)
from vqlive.enrollment.recorders import WordRecorder
from vqlive.errors import ErrorHint, VqliveError
from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.dialogs import ask_question, select_files
from vqlive.gui.common.messages import format_sentence
from vqlive.gui.common.widgets import create_button, create_label, create_row
from vqlive.gui.controller import Controller
from vqlive.gui.speakers.recording_dialog import (
    FAULT_HINT,
    RESTART_QUESTION,
    RecordingDialog,
    format_recording_error,
)
from vqlive.gui.speakers.take_checks import confirm_quality
from vqlive.gui.speakers.word_cards import WordCard, WordCardRow
from vqlive.results import WordKind
from vqlive.storage.transaction import Speaker
from vqlive.units import Floats
from vqlive.verification.vocabulary import DEFAULT_REPETITIONS, WordOutlier

_PendingWords = Sequence[tuple[int, int]]  # (repetition, word) indices; the first is prompted

WORD_KIND_NAMES: dict[WordKind, str] = {"digits": "digits", "phrase": "pass phrase"}

_INSTRUCTIONS_BY_KIND = {
    "digits": "Say the outlined digit, in any language, and then pause. There are three rounds.",
    "phrase": "Choose a phrase of about two seconds. Say it three times, and pause after each.",
}
_REPETITION_NAMES = ("First", "Second", "Third")


class WordEnrollmentDialog(RecordingDialog):
    """When all words are recorded, it checks them and prompts again for any outliers."""

    saved = Signal(Speaker, str)  # with any warning about the quality; the dialog has closed

    def __init__(
        self,
        parent: QWidget,
        controller: Controller,
        appearance: Appearance,
        kind: WordKind,
        name: str = "",
    ) -> None:
        super().__init__(parent, controller, appearance)
        self.setWindowTitle("Enroll digits" if kind == "digits" else "Enroll a pass phrase")
        self.resize(780, 330)
        self._reset_recorder(kind)

        self.name_edit.setText(name)
        self.name_edit.setPlaceholderText("A new or an enrolled speaker")
        self._card_row = WordCardRow(appearance)
        self.hint_label = create_label(role="heading", wrap=True)
        self.warning_label = create_label(role="warning", wrap=True)
        self.warning_label.setMinimumHeight(28)
        self.record_button = create_button("Record", self._toggle_recording, primary=True)
        self._restart_button = create_button("Start over", self._request_restart)
        self._save_button = create_button(
            "Save", lambda: self._save_takes(self.recorder.get_repetitions()), primary=True
        )
        self._create_layout()
        self._refresh()

    def _create_layout(self) -> None:
        files_button = create_button(
            "Use files…",
            lambda: select_files(self, "Choose three recordings", self._save_takes, multiple=True),
        )
        button_row = create_row(
            self.record_button,
            self._restart_button,
            self._level_meter,
            None,
            files_button,
            create_button("Cancel", self.reject),
            self._save_button,
        )
        layout = QVBoxLayout(self)
        layout.addLayout(self._create_name_and_input_row())
        layout.addWidget(create_label(_INSTRUCTIONS_BY_KIND[self.recorder.kind], wrap=True))
        layout.addWidget(self._card_row, stretch=1)
        layout.addWidget(self.hint_label)
        layout.addWidget(self.warning_label)
        layout.addLayout(button_row)

    def _reset_recorder(self, kind: WordKind) -> None:
        self.recorder = WordRecorder(kind)
        self._is_checking = False
        self._is_complete = False  # all words are recorded, and none is to be repeated
        self._quality_fault: QualityFault | None = None  # of the complete recording
        self._error_message = ""

    def _request_restart(self) -> None:
        def restart_recording() -> None:
            self._reset_recorder(self.recorder.kind)
            self._is_recording = True
            self._refresh()

        ask_question(self, RESTART_QUESTION, {"Discard": restart_recording})

    def _record_audio(self, samples: Floats) -> None:
        self.recorder.push(samples)

    def _has_unsaved_audio(self) -> bool:
        return bool(self.recorder.recorded_words)

    def _click_default_button(self) -> None:
        button = self._save_button if self._save_button.isEnabled() else self.record_button
        button.click()

    def _toggle_recording(self) -> None:
        self._is_recording = not self._is_recording
        self._error_message = ""
        self._refresh()

    def _refresh(self) -> None:
        pending_words = tuple(self.recorder.pending_words)  # the worker thread modifies the queue
        if not (pending_words or self._is_complete or self._is_checking):
            self._start_check()
        self._card_row.set_cards(_create_cards(self.recorder.kind, pending_words))
        self.record_button.setText(self._get_record_button_text(pending_words))
        self._set_button_enabled(self.record_button, bool(pending_words))
        can_restart = self._has_unsaved_audio() and not self._is_checking
        self._set_button_enabled(self._restart_button, can_restart)
        self._set_button_enabled(self._save_button, self._is_complete)
        hint = self._error_message or self._get_hint(pending_words)
        self.hint_label.setText(format_sentence(hint))
        warning_message = self._get_warning()
        self.warning_label.setText(format_sentence(warning_message))
        self.warning_label.setVisible(bool(warning_message))

    def _get_record_button_text(self, pending_words: _PendingWords) -> str:
        if self._is_recording and pending_words:
            return "Pause"
        return "Continue" if pending_words and self._has_unsaved_audio() else "Record"

    def _get_warning(self) -> str:
        if self._is_complete:
            return format_recording_fault(self._quality_fault) if self._quality_fault else ""
        if self._is_recording:
            fault = self.recorder.quality.fault
            hint = format_fault_hint(fault) if fault else self.recorder.rejection_hint
            if hint:
                return hint
        return self._microphone.transport.warning_message

    def _get_hint(self, pending_words: _PendingWords) -> str:
        if self._is_saving:
            return "Saving…"
        if self._is_checking:
            return "Checking…"
        if self._quality_fault:
            return FAULT_HINT
        if self._is_complete:
            return f"That is all. {self._get_save_hint()}"
        if not self._is_recording:
            return f"Press {self.record_button.text()}"
        repetition, word = pending_words[0]
        prompt = str(word) if self.recorder.kind == "digits" else "the pass phrase"
        if (repetition, word) in self.recorder.recorded_words:
            return f"One repetition did not match the others. Say {prompt} once more"
        return f"Round {repetition + 1} of {DEFAULT_REPETITIONS}: say {prompt}"

    def _start_check(self) -> None:
        recorder = self.recorder

        def check_words() -> tuple[list[WordOutlier], QualityFault | None]:
            samples = np.concatenate(recorder.get_repetitions())
            return recorder.find_outliers(), find_audio_fault(samples)

        def handle_error(error: Exception) -> None:
            self._finish_check([], None)  # saving checks the words again
            self._show_error(error)

        self._is_checking = True
        self._controller.tasks.run(
            self, check_words, lambda result: self._finish_check(*result), handle_error
        )

    def _finish_check(self, outliers: list[WordOutlier], fault: QualityFault | None) -> None:
        self.recorder.request_again(outliers)
        self._is_checking = False
        self._is_complete = not self.recorder.pending_words
        self._quality_fault = fault if self._is_complete else None
        self._refresh()

    def _save_takes(self, takes: Sequence[Audio]) -> None:
        store_takes = partial(self._store_takes, takes)
        confirm_quality(self, self._controller, takes, self._set_saving_state, store_takes)

    def _store_takes(
        self, takes: Sequence[Audio], warning: str, *, replace: bool = False, force: bool = False
    ) -> None:
        def handle_error(error: Exception) -> None:
            self._show_error(error)
            hint = error.hint if isinstance(error, VqliveError) else None
            question = format_recording_error(error)
            if hint is ErrorHint.ADD_OR_REPLACE:
                retry = partial(self._store_takes, takes, warning, replace=True)
                ask_question(self, question, {"Replace": retry})
            elif hint is ErrorHint.FORCE:
                retry = partial(self._store_takes, takes, warning, replace=replace, force=True)
                ask_question(self, question, {"Save anyway": retry})

        name = self.name_edit.text()
        kind = self.recorder.kind
        self._set_saving_state(is_saving=True, error_message="")
        self._controller.modify_database(
            self,
            lambda database: database.enroll_words(
                name, kind, *takes, replace=replace, force=force
            ),
            partial(self._handle_saved, warning),
            handle_error,
        )

    def _handle_saved(self, warning: str, speaker: Speaker) -> None:
        self.accept()
        self.saved.emit(speaker, warning)

    def _show_error(self, error: Exception) -> None:
        self._set_saving_state(is_saving=False, error_message=format_recording_error(error))


def _create_cards(kind: WordKind, pending_words: _PendingWords) -> list[WordCard]:
    """Return a card for each digit of the current repetition, or each repetition of a phrase."""
    current_word = pending_words[0] if pending_words else None
    if kind == "digits":
        repetition = current_word[0] if current_word else 0
        text_by_word = {(repetition, int(digit)): digit for digit in digits}
    else:
        text_by_word = {(index, 0): text for index, text in enumerate(_REPETITION_NAMES)}
    return [
        WordCard(text, is_completed=word not in pending_words, is_current=word == current_word)
        for word, text in text_by_word.items()
    ]
