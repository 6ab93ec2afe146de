"""Runs the enrollment checks for a dialog: on a paused recording, and again when it is saved."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QLabel, QWidget

from vqlive.audio.inputs import Audio
from vqlive.database import Database
from vqlive.enrollment.checks import TakeCheck, check_take
from vqlive.enrollment.enroller import Enrolment
from vqlive.enrollment.quality import (
    FAULT_DESCRIPTIONS,
    find_audio_fault,
    format_recording_fault,
)
from vqlive.enrollment.recorders import TakeRecorder
from vqlive.errors import TakeError
from vqlive.gui.common.dialogs import ask_question
from vqlive.gui.common.messages import format_sentence
from vqlive.gui.common.widgets import set_role
from vqlive.gui.controller import Controller
from vqlive.gui.speakers.recording_dialog import format_recording_error
from vqlive.storage.transaction import Speaker
from vqlive.units import Floats


class TakeCheckLabel(QLabel):
    """Checks a recording in the background, and shows the result.

    Attributes:
        is_checking: Whether the result is still to come.
        has_fault: Whether the recording has failed the check.
    """

    checked = Signal()

    def __init__(self, controller: Controller) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.setMinimumHeight(28)
        self.is_checking = False
        self.has_fault = False
        self._controller = controller
        # The recorder that was last checked, and its duration of speech at that time.
        self._check_key: tuple[TakeRecorder, float] | None = None

    def check_recording(self, recorder: TakeRecorder, existing_name: str | None) -> None:
        """Start a check, unless the recording is unchanged since the last one."""
        check_key = (recorder, recorder.speech_s)
        if check_key == self._check_key:
            return

        def finish_if_current(check: TakeCheck | None) -> None:
            if check_key == self._check_key:
                self.is_checking = False
                if check:
                    self._show_check(check)
                self.checked.emit()

        self._set_check_key(check_key)
        task = partial(_check_samples, self._controller.database, recorder.samples, existing_name)
        # An error is not shown here, since saving reports it.
        self._controller.tasks.run(self, task, finish_if_current, lambda _: finish_if_current(None))

    def discard_check(self) -> None:
        """Clear the result of a check, and ignore a pending one. Any other message remains."""
        if self._check_key:
            self._set_check_key(None)

    def show_message(self, text: str, role: str) -> None:
        self.setText(text)
        set_role(self, role)

    def _set_check_key(self, check_key: tuple[TakeRecorder, float] | None) -> None:
        self._check_key = check_key
        self.is_checking = check_key is not None
        self.has_fault = False
        self.show_message("", "")

    def _show_check(self, check: TakeCheck) -> None:
        self.has_fault = check.fault is not None
        if not check.fault:
            self.show_message(f"✓ {check.message}.", "success")
        elif check.fault in FAULT_DESCRIPTIONS:
            text = format_recording_fault(check.fault)
            self.show_message(f"⚠ {text}", "warning")
        else:
            self.show_message(f"⚠ {check.format_fault('The recording')}.", "warning")


def _check_samples(database: Database, samples: Floats, existing_name: str | None) -> TakeCheck:
    checker, other_models = database.load_checking_models()
    target_model = other_models.pop(existing_name, None) if existing_name else None
    return check_take(checker, checker.analyze(samples), target_model, other_models)


class TakeSaver(QObject):
    """Checks and stores takes in the background. If a check fails, it asks the user what to do."""

    state_changed = Signal(bool, str)  # whether it is saving, and an error message or ""
    saved = Signal(Speaker, str, str)  # with a message for the user, and its style sheet role

    def __init__(self, dialog: QWidget, controller: Controller) -> None:
        super().__init__(dialog)
        self._dialog = dialog
        self._quality_warning = ""  # about the takes that are being saved
        self._controller = controller

    def save_takes(self, name: str, takes: Sequence[Audio], *, is_existing_speaker: bool) -> None:
        """Save `takes`. Ask first if `name` is enrolled but `is_existing_speaker` is false."""
        is_enrolled = self._controller.find_speaker(name) is not None
        check_quality = partial(self._check_quality, name, takes, add=is_enrolled)
        if is_enrolled and not is_existing_speaker:
            question = f"“{name}” is already enrolled. Add this recording, or use another name."
            callbacks = {"Add recording": check_quality}
            ask_question(self._dialog, question, callbacks, default="Add recording")
        else:
            check_quality()

    def _check_quality(self, name: str, takes: Sequence[Audio], *, add: bool) -> None:
        def prepare(quality_warning: str) -> None:
            self._quality_warning = quality_warning
            self._prepare_enrollment(name, takes, add=add)

        confirm_quality(self._dialog, self._controller, takes, self.state_changed.emit, prepare)

    def _prepare_enrollment(
        self, name: str, takes: Sequence[Audio], *, add: bool, force: bool = False
    ) -> None:
        def handle_error(error: Exception) -> None:
            self._report_error(error)
            if isinstance(error, TakeError):
                retry = partial(self._prepare_enrollment, name, takes, add=add, force=True)
                ask_question(self._dialog, format_recording_error(error), {"Save anyway": retry})

        self.state_changed.emit(True, "")
        task = partial(self._controller.database.prepare, name, *takes, add=add, force=force)
        self._controller.tasks.run(self, task, partial(self._handle_prepared, takes), handle_error)

    def _handle_prepared(self, takes: Sequence[Audio], enrollment: Enrolment) -> None:
        duplicate_name = enrollment.lookalike
        if not duplicate_name:
            self._commit_enrollment(enrollment)
            return
        self.state_changed.emit(False, "")
        question = (
            f"This sounds like “{duplicate_name}”, who is already enrolled. "
            "A speaker who is enrolled under two names is recognized as neither."
        )
        commit = partial(self._commit_enrollment, enrollment)
        add_takes = partial(self._prepare_enrollment, duplicate_name, takes, add=True)
        ask_question(
            self._dialog, question, {"Save anyway": commit, "Add to that speaker": add_takes}
        )

    def _commit_enrollment(self, enrollment: Enrolment) -> None:
        take_count = len(enrollment.takes)
        subject = "a recording" if take_count == 1 else f"{take_count} recordings"
        warnings = [format_recording_error(note) for note in enrollment.notes]
        if self._quality_warning:
            warnings.append(self._quality_warning)
        message = " ".join((format_sentence(f"Saved {subject} of {enrollment.name}"), *warnings))
        role = "warning" if warnings else "success"
        enrollment.notes = []  # `commit` would also issue them as Python warnings
        self.state_changed.emit(True, "")
        self._controller.modify_database(
            self,
            lambda database: database.commit(enrollment)[0],
            lambda speaker: self.saved.emit(speaker, message, role),
            self._report_error,
        )

    def _report_error(self, error: Exception) -> None:
        self.state_changed.emit(False, format_recording_error(error))


def confirm_quality(
    dialog: QWidget,
    controller: Controller,
    takes: Sequence[Audio],
    set_saving_state: Callable[[bool, str], object],
    on_confirmed: Callable[[str], object],
) -> None:
    """Check the level and noise of `takes` in the background, and ask the user about a fault.

    `set_saving_state` gets the arguments of `TakeSaver.state_changed`. `on_confirmed` gets a
    sentence about the fault, or an empty string if there is none.
    """

    def handle_warning(warning: str) -> None:
        if not warning:
            on_confirmed("")
            return
        set_saving_state(False, "")
        question = f"{warning} The speaker may not be recognized from it."
        ask_question(dialog, question, {"Save anyway": partial(on_confirmed, warning)})

    set_saving_state(True, "")
    controller.tasks.run(
        dialog,
        partial(_describe_quality_fault, takes),
        handle_warning,
        lambda error: set_saving_state(False, format_recording_error(error)),
    )


def _describe_quality_fault(takes: Sequence[Audio]) -> str:
    """Return a sentence about the first of `takes` that has a fault, or an empty string."""
    for take in takes:
        fault = find_audio_fault(take)
        if fault:
            subject = f"“{Path(take).name}”" if isinstance(take, str) else "The recording"
            return f"{subject} is {FAULT_DESCRIPTIONS[fault]}."
    return ""
