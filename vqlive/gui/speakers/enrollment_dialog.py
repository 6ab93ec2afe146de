"""The dialog that enrolls a speaker from a passage read aloud, or from files."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QProgressBar, QStackedWidget, QVBoxLayout, QWidget

from vqlive.audio.inputs import Audio
from vqlive.enrollment.recorders import TARGET_SPEECH_S, TakeRecorder, load_passages
from vqlive.errors import SpeakerError
from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.dialogs import ask_question, get_dropped_files, open_dialog, select_files
from vqlive.gui.common.messages import format_error, format_sentence
from vqlive.gui.common.play_button import PlayButton
from vqlive.gui.common.widgets import create_button, create_label, create_row, set_accessible_name
from vqlive.gui.controller import Controller
from vqlive.gui.speakers.preview_page import PreviewPage
from vqlive.gui.speakers.recording_dialog import FAULT_HINT, RESTART_QUESTION, RecordingDialog
from vqlive.gui.speakers.take_checks import TakeCheckLabel, TakeSaver
from vqlive.gui.speakers.verification_dialog import VerificationDialog
from vqlive.gui.speakers.word_enrollment_dialog import WORD_KIND_NAMES, WordEnrollmentDialog
from vqlive.names import normalize_name, normalize_new_name
from vqlive.results import WordKind
from vqlive.storage.transaction import Speaker
from vqlive.units import Floats

_MIN_UNSAVED_SPEECH_S = 0.5  # less is discarded without confirmation
_PROGRESS_STEPS_PER_S = 10
_MAX_FILE_LIST_LENGTH = 150


def format_storage_notice(database_path: Path) -> str:
    return (
        f"Names and recordings are stored only on this computer, in {database_path}. "
        "Removing a speaker erases both."
    )


class EnrollmentDialog(RecordingDialog):
    """Enrolls new speakers, or adds a take to the speaker named `existing_name`."""

    def __init__(
        self,
        parent: QWidget,
        controller: Controller,
        appearance: Appearance,
        existing_name: str | None = None,
    ) -> None:
        super().__init__(parent, controller, appearance)
        self.setAcceptDrops(True)
        self._enrolls_next_after_saving = False
        self._saver = TakeSaver(self, controller)
        self._saver.state_changed.connect(self._set_saving_state)
        self._saver.saved.connect(self._handle_saved)
        self._create_widgets()
        self._create_buttons()
        self._create_layout()
        self._start_enrollment(existing_name)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(get_dropped_files(event)) and not self._is_saving)

    def dropEvent(self, event: QDropEvent) -> None:
        self._set_files(get_dropped_files(event))

    def _create_widgets(self) -> None:
        self.name_edit.setPlaceholderText("Your name")
        self._passage_label = create_label(role="passage", wrap=True)
        self._passage_label.setMinimumWidth(740)
        self.progress_bar = set_accessible_name(QProgressBar(textVisible=False), "Speech recorded")
        self.progress_bar.setMaximum(round(_PROGRESS_STEPS_PER_S * TARGET_SPEECH_S))
        self.progress_label = create_label()
        self.hint_label = create_label(role="heading", wrap=True)
        self.hint_label.setMinimumHeight(self.fontMetrics().height() + 4)
        self.check_label = TakeCheckLabel(self._controller)
        self.check_label.checked.connect(self._refresh)
        self.preview = PreviewPage(self._appearance)
        self.preview.add_take_requested.connect(self._add_take_to_saved_speaker)
        self.preview.verification_requested.connect(self._verify_saved_speaker)
        self.preview.next_speaker_requested.connect(self._enroll_next_speaker)
        self.preview.done_requested.connect(self.accept)

    def _create_buttons(self) -> None:
        self.record_button = create_button("Record", self._toggle_recording, primary=True)
        self.record_button.setMinimumWidth(110)
        self._play_button = PlayButton("Play", self._play_recording)
        self._restart_button = create_button("Start over", self._request_restart)
        self._files_button = create_button(
            "Use files…",
            lambda: select_files(self, "Choose recordings", self._set_files, multiple=True),
        )
        self._cancel_button = create_button("Cancel", self.reject)
        self.save_button = create_button("Save", self._save_takes, primary=True)
        self._save_and_next_button = create_button(
            "Save and enroll next", partial(self._save_takes, enroll_next=True)
        )

    def _create_layout(self) -> None:
        recording_page = QWidget()
        self._pages = QStackedWidget()
        self._pages.addWidget(recording_page)
        self._pages.addWidget(self.preview)
        QVBoxLayout(self).addWidget(self._pages)

        instruction_row = create_row(
            create_label("Read this aloud as you normally speak, at your usual distance:"),
            None,
            create_button("Digits…", partial(self._open_word_enrollment, "digits")),
            create_button("Pass phrase…", partial(self._open_word_enrollment, "phrase")),
        )
        progress_row = create_row(
            self.record_button, self._level_meter, self.progress_bar, self.progress_label
        )
        storage_notice = format_storage_notice(self._controller.database.path)
        button_row = create_row(
            self._play_button,
            self._restart_button,
            self._files_button,
            None,
            self._cancel_button,
            self._save_and_next_button,
            self.save_button,
        )
        layout = QVBoxLayout(recording_page)
        layout.setContentsMargins(6, 6, 6, 6)
        layout.setSpacing(8)
        layout.addLayout(self._create_name_and_input_row())
        layout.addLayout(instruction_row)
        layout.addWidget(self._passage_label, stretch=1)
        layout.addLayout(progress_row)
        layout.addWidget(self.hint_label)
        layout.addWidget(self.check_label)
        layout.addWidget(create_label(storage_notice, "muted", wrap=True))
        layout.addLayout(button_row)

    def _start_enrollment(self, existing_name: str | None) -> None:
        """Reset the dialog to an empty recording."""
        self._set_existing_name(existing_name)
        self._files: list[str] = []  # if there are any, they are saved instead of the recording
        self._error_message = ""
        self.recorder = TakeRecorder()
        passages = load_passages()
        take_count = sum(len(speaker.takes) for speaker in self._controller.speakers)
        self._passage_label.setText(passages[take_count % len(passages)])
        self._pages.setCurrentIndex(0)
        self._refresh()

    def _set_existing_name(self, existing_name: str | None) -> None:
        self._existing_name = existing_name
        self.setWindowTitle("Add a recording" if existing_name else "Enroll a speaker")
        self.name_edit.setText(existing_name or "")
        self.name_edit.setReadOnly(bool(existing_name))

    def _enroll_next_speaker(self) -> None:
        self._start_enrollment(None)
        self.name_edit.setFocus()

    def _add_take_to_saved_speaker(self) -> None:
        assert self.preview.speaker
        self._start_enrollment(self.preview.speaker.name)
        self.record_button.setFocus()

    def _verify_saved_speaker(self) -> None:
        speaker = self.preview.speaker
        assert speaker
        dialog = VerificationDialog(self, self._controller, self._appearance)
        dialog.select_claim(speaker.name, speaker.takes[-1].kind)
        open_dialog(dialog)

    def _record_audio(self, samples: Floats) -> None:
        self.recorder.push(samples)

    def _has_unsaved_audio(self) -> bool:
        return self.recorder.speech_s >= _MIN_UNSAVED_SPEECH_S and not self.preview.isVisible()

    def _click_default_button(self) -> None:
        for button in (self.preview.done_button, self.save_button, self.record_button):
            if button.isVisible() and button.isEnabled():
                button.click()
                return

    def _toggle_recording(self) -> None:
        self._play_button.stop()
        self._files = []
        self._error_message = ""
        self._is_recording = not self._is_recording
        self._refresh()

    def _play_recording(self) -> None:
        self._play_button.play(self.recorder.samples)

    def _request_restart(self) -> None:
        if self.recorder.has_minimum_speech:
            ask_question(self, RESTART_QUESTION, {"Discard": self._restart_recording})
        else:
            self._restart_recording()

    def _restart_recording(self) -> None:
        self._is_recording = False
        self.recorder = TakeRecorder()
        self._toggle_recording()

    def _set_files(self, files: Sequence[str]) -> None:
        self._is_recording = False
        self._files = list(files)
        self._error_message = ""
        if not self.name_edit.text():
            self.name_edit.setText(Path(files[0]).stem)
            self.name_edit.selectAll()
        self._refresh()

    def _open_word_enrollment(self, kind: WordKind) -> None:
        self._is_recording = False
        name = self.name_edit.text()
        dialog = WordEnrollmentDialog(self, self._controller, self._appearance, kind, name)
        dialog.saved.connect(partial(self._handle_words_saved, kind))
        open_dialog(dialog)

    def _handle_words_saved(self, kind: WordKind, speaker: Speaker, warning: str) -> None:
        """Show the preview, unless that would discard audio that is waiting to be saved."""
        message = f"Saved the {WORD_KIND_NAMES[kind]} of {speaker.name}. {warning}".rstrip()
        if self._has_unsaved_audio() or self._files:
            self.name_edit.setText(self.name_edit.text() or speaker.name)
            if self.name_edit.text() == speaker.name:
                self._set_existing_name(speaker.name)
            self._error_message = f"{message} The recording on this page is not saved yet."
            self._refresh()
        else:
            role = "warning" if warning else "success"
            self._show_preview(speaker, f"{message} Press Verify for a test.", role)

    def _refresh(self) -> None:
        if self.preview.isVisible():
            self.preview.update_result(self._microphone.transport)
            return
        recorder = self.recorder
        if recorder.is_complete:
            self._is_recording = False
        if recorder.has_minimum_speech and not (self._is_recording or self._files):
            self.check_label.check_recording(recorder, self._existing_name)
        else:
            self.check_label.discard_check()
        speech_s = min(recorder.speech_s, TARGET_SPEECH_S)
        self.progress_bar.setValue(round(_PROGRESS_STEPS_PER_S * speech_s))
        self.progress_label.setText(f"{int(speech_s)} of {TARGET_SPEECH_S:g} s of speech")
        self._update_buttons()
        self.hint_label.setText(format_sentence(self._error_message or self._get_hint()))

    def _update_buttons(self) -> None:
        recorder = self.recorder
        has_speech = recorder.speech_s > 0
        if self._is_recording:
            self.record_button.setText("Pause")
            has_enough_speech = recorder.has_recommended_speech
        else:
            self.record_button.setText("Continue" if has_speech else "Record")
            has_enough_speech = recorder.has_minimum_speech
        can_save = has_enough_speech or bool(self._files)
        self._set_button_enabled(self.record_button, not recorder.is_complete)
        self._set_button_enabled(self._play_button, has_speech and not self._is_recording)
        self._set_button_enabled(self._restart_button, has_speech)
        self._set_button_enabled(self._files_button, True)
        self._set_button_enabled(self._cancel_button, True)
        self._set_button_enabled(self._save_and_next_button, can_save)
        self._set_button_enabled(self.save_button, can_save)

    def _get_hint(self) -> str:
        recorder = self.recorder
        if self._is_saving:
            return "Saving…"
        if self._files:
            file_list = ", ".join(Path(file).name for file in self._files)
            return f"Ready to save: {file_list[:_MAX_FILE_LIST_LENGTH]}"
        if self.check_label.is_checking:
            return "Checking the recording…"
        if self.check_label.has_fault:
            return FAULT_HINT
        if recorder.is_complete:
            return f"That is enough. {self._get_save_hint()}"
        if recorder.quality.fault and (self._is_recording or not recorder.has_minimum_speech):
            return recorder.hint
        if self._microphone.transport.warning_message:
            return self._microphone.transport.warning_message
        if self._is_recording and recorder.hint:
            return recorder.hint
        if recorder.has_recommended_speech:
            return "There is enough to save, but a full bar makes recognition more reliable"
        if self._is_recording:
            return "Recording. Keep reading"
        if recorder.has_minimum_speech:
            return "This can be saved, but more speech makes recognition more reliable"
        if recorder.speech_s > 0:
            return "Too little speech so far. Press Continue"
        return "Press Record, or drop recordings here"

    def _save_takes(self, *, enroll_next: bool = False) -> None:
        self._is_recording = False
        self._enrolls_next_after_saving = enroll_next
        is_existing_speaker = bool(self._existing_name)
        normalize = normalize_name if is_existing_speaker else normalize_new_name
        try:
            name = normalize(self.name_edit.text())
        except SpeakerError as error:
            self.name_edit.setFocus()
            self._set_saving_state(is_saving=False, error_message=format_error(error))
            return
        takes: Sequence[Audio] = self._files or [self.recorder.samples]
        self._saver.save_takes(name, takes, is_existing_speaker=is_existing_speaker)

    def _handle_saved(self, speaker: Speaker, message: str, role: str) -> None:
        self._is_saving = False
        if self._enrolls_next_after_saving:
            self._keeps_microphone_running = True
            self._play_button.stop()
            self._enroll_next_speaker()
            self.check_label.show_message(message, role)
        else:
            self._show_preview(speaker, message, role)

    def _show_preview(self, speaker: Speaker, message: str, role: str) -> None:
        self._keeps_microphone_running = True
        self._microphone.start_recognition()
        self._pages.setCurrentWidget(self.preview)
        self.preview.start_preview(speaker, message, role, self._microphone.transport)
