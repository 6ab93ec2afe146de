"""The list of turns in the timeline's best track."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHeaderView, QTreeView

from vqlive.formats.text import format_time
from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.widgets import Throttle, set_accessible_name
from vqlive.gui.controller import Controller
from vqlive.gui.views.speaker_list import ModelIndex
from vqlive.results import Turn
from vqlive.viewmodel.tracks import AnnotationTrack

_ROOT = QModelIndex()
_HEADINGS = ("Speaker", "Start", "Length")
_NAME_COLUMN, _START_COLUMN, _LENGTH_COLUMN = range(3)
_REFRESH_INTERVAL_MS = 1000


class _TurnTableModel(QAbstractTableModel):
    def __init__(self, parent: QObject, appearance: Appearance, track: AnnotationTrack) -> None:
        super().__init__(parent)
        self._appearance = appearance
        self.track = track
        self.turns: Sequence[Turn] = ()

    def set_track(self, track: AnnotationTrack) -> None:
        """Read the turns of `track`. Appended turns preserve the view's scroll position."""
        turns = track.get_turns()
        old_count = len(self.turns)
        if track is not self.track or len(turns) < old_count:
            self.beginResetModel()
            self.track = track
            self.turns = turns
            self.endResetModel()
            return
        if len(turns) > old_count:
            self.beginInsertRows(_ROOT, old_count, len(turns) - 1)
            self.turns = turns
            self.endInsertRows()
        self.turns = turns
        if old_count:
            self.dataChanged.emit(self.index(0, 0), self.index(old_count - 1, _LENGTH_COLUMN))

    def rowCount(self, parent: ModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.turns)

    def columnCount(self, _parent: ModelIndex = _ROOT) -> int:
        return len(_HEADINGS)

    def headerData(self, section: int, _orientation: Qt.Orientation, role: int = 0) -> Any:
        return _HEADINGS[section] if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: ModelIndex, role: int = 0) -> Any:
        turn = self.turns[index.row()]
        if role == Qt.ItemDataRole.DecorationRole and index.column() == _NAME_COLUMN:
            return self._appearance.get_label_color(self.track.get_label(turn))
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        if index.column() == _NAME_COLUMN:
            return self.track.get_title(self.track.get_label(turn))
        if index.column() == _START_COLUMN:
            return format_time(turn.start_s)
        return f"{turn.end_s - turn.start_s:.1f} s"


class TurnList(QTreeView):
    """Its selection mirrors the timeline's selected turn, in both directions."""

    def __init__(self, controller: Controller, appearance: Appearance) -> None:
        super().__init__(rootIsDecorated=False, uniformRowHeights=True)
        set_accessible_name(self, "Turns")
        self._controller = controller
        self._is_updating = False
        self._model = _TurnTableModel(self, appearance, controller.timeline.best_track)
        self.setModel(self._model)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(_NAME_COLUMN, QHeaderView.ResizeMode.Stretch)
        self.setColumnWidth(_START_COLUMN, 72)
        self.setColumnWidth(_LENGTH_COLUMN, 62)

        self._throttle = Throttle(self, _REFRESH_INTERVAL_MS, self._refresh)
        self.selectionModel().selectionChanged.connect(self._go_to_selected_turn)
        controller.tracks_changed.connect(self._refresh)
        controller.selection_changed.connect(self._show_selection)
        controller.source_changed.connect(self._attach_source)
        self._attach_source()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def _attach_source(self) -> None:
        self._controller.transport.labels_changed.connect(self._throttle.trigger)
        self._refresh()

    def _refresh(self) -> None:
        if self.isVisible():
            self._is_updating = True
            self._model.set_track(self._controller.timeline.best_track)
            self._show_selection()

    def _show_selection(self) -> None:
        selected_turn = self._controller.timeline.selected_turn
        turn = selected_turn.turn if selected_turn else None
        self._is_updating = True
        if turn != self._get_selected_turn():
            self.clearSelection()
            if turn in self._model.turns:
                self.setCurrentIndex(self._model.index(self._model.turns.index(turn), 0))
        self._is_updating = False

    def _get_selected_turn(self) -> Turn | None:
        rows = self.selectionModel().selectedRows()
        return self._model.turns[rows[0].row()] if rows else None

    def _go_to_selected_turn(self) -> None:
        turn = self._get_selected_turn()
        if turn and not self._is_updating:
            self._controller.timeline.go_to_turn(self._model.track.title, turn)
