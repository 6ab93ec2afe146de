"""The list of a transcript's cues, each with its speaker in the offline track."""

from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, QSize, Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QListView

from vqlive.diarization.attribution import attribute_cues, validate_transcript_duration
from vqlive.formats.cues import Cue
from vqlive.formats.text import format_time
from vqlive.formats.transcripts import Transcript, read_transcript
from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.dialogs import select_files, show_error
from vqlive.gui.common.widgets import set_accessible_name
from vqlive.gui.controller import Controller
from vqlive.gui.views.speaker_list import ModelIndex
from vqlive.units import RATE_HZ, UPDATE_S
from vqlive.viewmodel.tracks import OFFLINE_TRACK, AnnotationTrack

TRANSCRIPT_SUFFIXES = (".srt", ".vtt", ".json")

_ROOT = QModelIndex()
_SWATCH_SIZE = QSize(12, 12)


class _CueListModel(QAbstractListModel):
    def __init__(self, parent: QObject, appearance: Appearance) -> None:
        super().__init__(parent)
        self._appearance = appearance
        self._track: AnnotationTrack | None = None
        self.cues: Sequence[Cue] = ()

    def set_cues(self, cues: Sequence[Cue], track: AnnotationTrack | None) -> None:
        """Replace the cues. If their number is unchanged, so is the scroll position."""
        is_resized = len(cues) != len(self.cues)
        if is_resized:
            self.beginResetModel()
        else:
            self.layoutAboutToBeChanged.emit()
        self.cues = cues
        self._track = track
        if is_resized:
            self.endResetModel()
        else:
            self.layoutChanged.emit()

    def rowCount(self, parent: ModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.cues)

    def data(self, index: ModelIndex, role: int = 0) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.DecorationRole):
            return None
        cue = self.cues[index.row()]
        label = self._track.get_label(cue) if self._track and cue.voice else None
        if role == Qt.ItemDataRole.DecorationRole:
            return label and self._appearance.get_label_color(label)
        heading = format_time(cue.start_s, show_tenths=False)
        if label and self._track:
            heading += f"  {self._track.get_title(label)}"
        return f"{heading}\n{' '.join(cue.text.split())}"


class TranscriptList(QListView):
    """Its selection follows the playhead, and selecting a cue moves the playhead there."""

    transcript_opened = Signal()

    def __init__(self, controller: Controller, appearance: Appearance) -> None:
        super().__init__(wordWrap=True, spacing=2, resizeMode=QListView.ResizeMode.Adjust)
        set_accessible_name(self, "Transcript")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.setIconSize(_SWATCH_SIZE)
        self._controller = controller
        self._is_following = False
        self._model = _CueListModel(self, appearance)
        self.setModel(self._model)

        self.selectionModel().selectionChanged.connect(self._go_to_selected_cue)
        self.clicked.connect(self._go_to_selected_cue)
        controller.position_changed.connect(self._follow_playhead)
        controller.tracks_changed.connect(self._refresh)
        controller.source_changed.connect(self._refresh)

    def select_file(self) -> None:
        select_files(
            self.window(),
            "Open a transcript",
            lambda files: self.load_file(files[0]),
            name_filter="SRT, WebVTT and Whisper JSON (*.srt *.vtt *.json)",
        )

    def load_file(self, file: str) -> None:
        timeline = self._controller.replay_timeline
        session = timeline.transport.session

        def read_and_validate() -> Transcript:
            transcript = read_transcript(Path(file))
            session.wait_until_decided()
            validate_transcript_duration(transcript, session.audio.end / RATE_HZ)
            return transcript

        def open_if_current(transcript: Transcript) -> None:
            if timeline is self._controller.timeline:
                timeline.set_transcript(transcript)
                self.transcript_opened.emit()

        self._controller.tasks.run(
            self,
            read_and_validate,
            open_if_current,
            lambda error: show_error(self.window(), error),
            queue="detached",
        )

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def _refresh(self) -> None:
        timeline = self._controller.timeline
        if not (self.isVisible() and timeline.transcript):
            self._model.set_cues((), None)
            return
        track = timeline.tracks.get(OFFLINE_TRACK)
        turns = track.get_turns() if track else ()
        self._model.set_cues(attribute_cues(timeline.transcript.cues, turns), track)
        self._follow_playhead()

    def _follow_playhead(self) -> None:
        cues = self._model.cues
        position_s = self._controller.timeline.position_s + UPDATE_S / 2
        row = bisect_right(cues, position_s, key=lambda cue: cue.start_s) - 1
        current_row = self.currentIndex().row()
        is_current = 0 <= current_row <= row and cues[current_row].start_s == cues[row].start_s
        if row >= 0 and not is_current:
            self._is_following = True
            self.setCurrentIndex(self._model.index(row))
            self._is_following = False
            self.scrollTo(self.currentIndex(), QListView.ScrollHint.PositionAtCenter)

    def _go_to_selected_cue(self) -> None:
        indices = self.selectedIndexes()
        if indices and not self._is_following:
            self._controller.timeline.go_to(self._model.cues[indices[0].row()].start_s)
