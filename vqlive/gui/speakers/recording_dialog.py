"""Microphone input for dialogs, and the base class of those that record an enrollment."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QDialog, QHBoxLayout, QLineEdit, QWidget

from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.dialogs import ask_question
from vqlive.gui.common.level_meter import LevelMeter
from vqlive.gui.common.messages import format_error, format_sentence
from vqlive.gui.common.widgets import Throttle, create_label, create_row, set_accessible_name
from vqlive.gui.controller import Controller
from vqlive.gui.views.input_selector import InputSelector
from vqlive.streaming.events import AudioReceived, Event
from vqlive.units import Floats
from vqlive.viewmodel.transport import MicrophoneTransport

RESTART_QUESTION = "Discard this recording and start over?"
FAULT_HINT = "There is a problem with this recording. Press Start over to replace it"

_POLL_INTERVAL_MS = 33
_MIN_CHANGE_INTERVAL_MS = 40


def format_recording_error(error: Exception | str) -> str:
    """Return `error` as a sentence, without the source name that microphone audio is given."""
    return format_sentence(format_error(error).removeprefix("recording: "))


class SharedMicrophone(QObject):
    """Passes microphone audio to `on_audio`, on the worker thread, until `release` is called.

    It shares the main window's transport if that is a microphone. Otherwise it pauses the replay
    and opens a private transport.
    """

    # On the GUI thread, after new audio, labels or warnings. It is throttled.
    changed = Signal()

    def __init__(
        self, dialog: QDialog, controller: Controller, on_audio: Callable[[Floats], object]
    ) -> None:
        super().__init__(dialog)
        self._controller = controller
        self._on_audio = on_audio
        self._main_transport = controller.transport
        self._was_running = self._main_transport.is_running
        main_microphone = self._main_transport.microphone
        self._is_private = main_microphone is None
        self._main_transport.set_running(not self._is_private)
        self.transport = main_microphone or MicrophoneTransport(*controller.audio_input)
        self.transport.session.subscribe(self._handle_event)

        self._throttle = Throttle(self, _MIN_CHANGE_INTERVAL_MS, self.changed.emit)
        self._transport_signals = (
            self.transport.audio_received,
            self.transport.labels_changed,
            self.transport.warning_changed,
            self.transport.running_changed,
        )
        for signal in self._transport_signals:
            signal.connect(self._throttle.trigger)
        self._poll_timer = QTimer(self, interval=_POLL_INTERVAL_MS)
        if self._is_private:  # the main window polls only its own transport
            self._poll_timer.timeout.connect(self.transport.poll)
            self._poll_timer.start()

    def start_recognition(self) -> None:
        """Recognize the current speakers. The controller already does so for its own transport."""
        enrolled = self._controller.enrolled
        if self._is_private and enrolled is not None:
            self.transport.session.configure(enrolled, self._controller.tuning)

    def release(self, *, keep_running: bool = False) -> None:
        """Close a private transport. Stop a shared one if it was stopped, unless `keep_running`."""
        self._poll_timer.stop()
        self.transport.session.unsubscribe(self._handle_event)
        for signal in self._transport_signals:
            signal.disconnect(self._throttle.trigger)
        if self._is_private:
            self._controller.run_in_background(self.transport.close)
        else:
            self.transport.set_running(self._was_running or keep_running)

    def _handle_event(self, event: Event) -> None:
        if isinstance(event, AudioReceived):
            self._on_audio(event.samples)


class RecordingDialog(QDialog):
    """Records audio under a speaker's name, and asks before it discards unsaved audio.

    A subclass lays out the widgets, and implements the methods that raise `NotImplementedError`.
    (`QDialog`'s metaclass rules out `ABC`.)
    """

    def __init__(self, parent: QWidget, controller: Controller, appearance: Appearance) -> None:
        super().__init__(parent)
        self._controller = controller
        self._appearance = appearance
        self._is_recording = False
        self._is_saving = False
        self._error_message = ""
        self._keeps_microphone_running = False
        self._microphone = SharedMicrophone(self, controller, self._handle_audio)
        self._level_meter = LevelMeter(appearance)
        self.name_edit = set_accessible_name(QLineEdit(), "Name")
        self.input_selector = InputSelector(controller, self._microphone.transport)
        self.input_selector.list_devices()
        self.name_edit.textEdited.connect(self._refresh)
        self._microphone.changed.connect(self._update_level_meter)
        self._microphone.changed.connect(self._refresh)
        self.finished.connect(self._release_microphone)

    def request_close(self, on_discard: Callable[[], object] = lambda: None) -> bool:
        """Close the dialog and return True, unless it is saving or has unsaved audio.

        With unsaved audio, ask the user. If they discard it, close and then call `on_discard`.
        """

        def discard_audio() -> None:
            self.done(QDialog.DialogCode.Rejected)
            QTimer.singleShot(0, on_discard)

        if self._is_saving:  # the write to the database may already have begun
            return False
        if self._has_unsaved_audio():
            question = "This recording has not been saved. Discard it?"
            ask_question(self, question, {"Discard": discard_audio})
            return False
        self.done(QDialog.DialogCode.Rejected)
        return True

    def reject(self) -> None:
        self.request_close()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._click_default_button()
        else:
            super().keyPressEvent(event)

    def _record_audio(self, samples: Floats) -> None:
        """Append `samples` to the recording. This runs on the worker thread."""
        raise NotImplementedError

    def _has_unsaved_audio(self) -> bool:
        raise NotImplementedError

    def _click_default_button(self) -> None:
        raise NotImplementedError

    def _refresh(self) -> None:
        """Update the widgets from the state of the recording."""
        raise NotImplementedError

    def _create_name_and_input_row(self) -> QHBoxLayout:
        return create_row(
            create_label("Name", "heading"),
            self.name_edit,
            create_label("Microphone", "heading"),
            self.input_selector,
        )

    def _set_saving_state(self, is_saving: bool, error_message: str) -> None:
        self._is_saving = is_saving
        self._error_message = error_message
        self._refresh()

    def _get_save_hint(self) -> str:
        return "Press Save" if self.name_edit.text() else "Type a name, and press Save"

    def _set_button_enabled(self, button: QWidget, is_enabled: bool) -> None:
        """Enable or disable `button`. All buttons are disabled while saving."""
        is_enabled = is_enabled and not self._is_saving
        # Qt would pass the focus to the next button, which a space in a typed name would press.
        if not is_enabled and self.focusWidget() is button:
            self.name_edit.setFocus()
        button.setEnabled(is_enabled)

    def _handle_audio(self, samples: Floats) -> None:
        if self._is_recording:
            self._record_audio(samples)

    def _update_level_meter(self) -> None:
        self._level_meter.update_level(self._microphone.transport)

    def _release_microphone(self) -> None:
        self._microphone.release(keep_running=self._keeps_microphone_running)
