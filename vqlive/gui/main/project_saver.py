"""Saves the work on a recording, and offers to do so before that work would be lost."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from vqlive.audio.files import AudioFile
from vqlive.diarization.annotation import Annotation
from vqlive.gui.common.dialogs import ask_question, select_output_path, show_error
from vqlive.gui.controller import Controller
from vqlive.viewmodel.project import PROJECT_SUFFIX, Project, write_project

_DISCARD_TEXT = "Don’t save"

Callback = Callable[[], object]


class ProjectSaver:
    """`on_saved` is called only after the file has been written."""

    def __init__(self, window: QWidget, controller: Controller) -> None:
        self._window = window
        self._controller = controller

    def save(self, on_saved: Callback = lambda: None) -> None:
        if path := self._controller.replay_timeline.project_path:
            self._write(on_saved, path)
        else:
            self.save_as(on_saved)

    def save_as(self, on_saved: Callback = lambda: None) -> None:
        audio_path = Path(self._controller.transport.session.source.name).absolute()
        path = self._controller.replay_timeline.project_path or audio_path.with_suffix(
            PROJECT_SUFFIX
        )
        protected_paths = self._controller.get_protected_paths()
        protected_paths.pop("the open project", None)
        write = partial(self._write, on_saved)
        select_output_path(self._window, "Save project", str(path), protected_paths, write)

    def confirm_leaving(self, proceed: Callback) -> None:
        """Call `proceed`, after offering to save any changes."""
        if not self._controller.timeline.has_unsaved_edits:
            proceed()
            return
        question = f"Save your changes to “{self._controller.transport.title}” as a project?"
        # Deferred, so that the message box has closed before another dialog opens.
        callbacks = {
            "Save": partial(QTimer.singleShot, 0, partial(self.save, proceed)),
            _DISCARD_TEXT: partial(QTimer.singleShot, 0, proceed),
        }
        ask_question(self._window, question, callbacks, "Save", destructive=_DISCARD_TEXT)

    def _write(self, on_saved: Callback, path: Path) -> None:
        controller = self._controller
        timeline = controller.replay_timeline
        transport = timeline.transport
        file = transport.file
        audio_file = file if isinstance(file, AudioFile) else AudioFile(file)
        reference = timeline.reference
        transcript = timeline.transcript
        limits = controller.speaker_limits

        def write() -> Annotation:
            transport.session.wait_until_decided()
            annotation = transport.session.annotation
            write_project(path, Project(audio_file, annotation, reference, *limits, transcript))
            return annotation

        def handle_success(annotation: Annotation) -> None:
            timeline.project_path = path
            timeline.mark_saved(annotation, reference)
            controller.message_posted.emit(f"Saved {path}", "success")
            if timeline is controller.timeline:
                on_saved()

        def handle_error(error: Exception) -> None:
            controller.message_posted.emit("", "")
            show_error(self._window, error)

        controller.message_posted.emit(f"Saving {path}…", "info")
        controller.tasks.run(self._window, write, handle_success, handle_error, queue="export")
