"""Compares a replay with a reference annotation, or with the turns of another preset."""

from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from vqlive.config import Preset, PresetName
from vqlive.diarization.metrics import match_enrolled_names
from vqlive.formats.references import Reference, read_reference
from vqlive.gui.common.dialogs import select_files, show_error
from vqlive.gui.controller import Controller
from vqlive.gui.editor import Editor
from vqlive.results import Turn
from vqlive.viewmodel.timeline import PresetTurns

REFERENCE_SUFFIXES = (".rttm", ".txt")


class Comparison(QObject):
    """The operations of the Compare menu. They need a replay."""

    def __init__(self, window: QWidget, controller: Controller, editor: Editor) -> None:
        super().__init__(window)
        self._window = window
        self._controller = controller
        self._editor = editor
        controller.settings_changed.connect(self._run_compared_preset)

    def select_reference_file(self) -> None:
        select_files(
            self._window,
            "Open a reference",
            lambda files: self.load_reference(files[0]),
            name_filter="RTTM and Audacity labels (*.rttm *.txt)",
        )

    def load_reference(self, file: str) -> None:
        timeline = self._controller.replay_timeline

        def open_if_current(reference: Reference) -> None:
            if timeline is self._controller.timeline:
                names = timeline.transport.history.speaker_index.names
                reference = replace(reference, turns=match_enrolled_names(reference.turns, names))
                timeline.mark_reference_saved(reference)
                self._editor.set_reference(reference)

        self._controller.tasks.run(
            self,
            lambda: read_reference(Path(file), timeline.transport.session.source.name),
            open_if_current,
            lambda error: show_error(self._window, error),
            queue="detached",
        )

    def close_reference(self) -> None:
        self._editor.set_reference(None)

    def compare_with_preset(self, name: PresetName | None) -> None:
        self._controller.replay_timeline.set_compared_preset(
            PresetTurns(name, ()) if name else None
        )
        self._run_compared_preset()

    def _run_compared_preset(self) -> None:
        """Diarize under the compared preset in the background, superseding any earlier run."""
        if self._controller.timeline.compared_preset is None:
            return
        timeline = self._controller.replay_timeline
        # A new object, whose identity tells this run from a later one.
        request = PresetTurns(*self._controller.timeline.compared_preset)
        timeline.compared_preset = request
        database = self._controller.open_database(request.preset_name)
        count, is_closed_set = self._controller.speaker_limits
        if Preset(request.preset_name).is_classic:
            count = None
        database.tuning = replace(database.tuning, num_speakers=count, closed_set=is_closed_set)
        session = timeline.transport.session

        def is_current() -> bool:
            return timeline.compared_preset is request and timeline is self._controller.timeline

        def find_turns() -> list[Turn]:
            session.wait_until_finished()
            return database.turns(takewhile(lambda _: is_current(), session.audio.iter_blocks()))

        def show_turns(turns: list[Turn]) -> None:
            if is_current():
                timeline.set_compared_preset(PresetTurns(request.preset_name, turns))

        def handle_error(error: Exception) -> None:
            if is_current():
                timeline.set_compared_preset(None)
                show_error(self._window, error)

        self._controller.tasks.run(self, find_turns, show_turns, handle_error, queue="detached")
