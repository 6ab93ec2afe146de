"""The main window's timeline, with mouse input: zoom, pan, selection and editing of turns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QMouseEvent, QWheelEvent

from vqlive.diarization.metrics import ErrorSegment
from vqlive.formats.text import format_time
from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.widgets import create_label
from vqlive.gui.controller import Controller
from vqlive.gui.editor import Editor
from vqlive.gui.naming import Naming
from vqlive.gui.views.timeline import TimelineView
from vqlive.units import UPDATE_S
from vqlive.viewmodel.error_text import describe_error, list_scores
from vqlive.viewmodel.label_history import format_label
from vqlive.viewmodel.reference import move_turn_edge
from vqlive.viewmodel.timeline import SelectedTurn
from vqlive.viewmodel.tracks import EDITABLE_TRACKS

_ANGLE_PER_WHEEL_STEP = 120
_ZOOM_PER_WHEEL_STEP = 1.4
_PAN_FRACTION_PER_WHEEL_STEP = 0.1
_DRAG_THRESHOLD_PX = 5
_EDGE_TOLERANCE_PX = 5
_READOUT_OFFSET_PX = 14


class _TurnEdge(NamedTuple):
    selected_turn: SelectedTurn
    is_start: bool


@dataclass
class _Drag:
    press_x: float
    on_move: Callable[[float], object]  # receives the time under the pointer
    on_finish: Callable[[], object] = lambda: None
    has_started: bool = False


class TimelineEditor(TimelineView):
    """A drag selects on the spectrogram, moves an edge of the selected turn, and pans elsewhere."""

    context_menu_requested = Signal(QPoint, float)  # the screen position, and the time in seconds

    def __init__(
        self, controller: Controller, editor: Editor, naming: Naming, appearance: Appearance
    ) -> None:
        super().__init__(appearance, controller.timeline, controller.snapshot)
        self.setMouseTracking(True)
        self._controller = controller
        self._editor = editor
        self._naming = naming
        self._drag: _Drag | None = None
        self._hover_position: QPointF | None = None
        self.readout = create_label(role="readout")
        self.readout.setParent(self)
        self.readout.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.readout.hide()
        controller.source_changed.connect(self._handle_source_change)
        controller.snapshot_changed.connect(self._handle_snapshot_change)

    def wheelEvent(self, event: QWheelEvent) -> None:
        viewport = self.model.viewport
        x_steps = event.angleDelta().x() / _ANGLE_PER_WHEEL_STEP
        y_steps = event.angleDelta().y() / _ANGLE_PER_WHEEL_STEP
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier or abs(x_steps) > abs(y_steps):
            viewport.pan(-(x_steps or y_steps) * _PAN_FRACTION_PER_WHEEL_STEP * viewport.span_s)
        else:
            viewport.zoom(_ZOOM_PER_WHEEL_STEP**y_steps, self.x_to_time(event.position().x()))
        self._update_readout()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        x = event.position().x()
        press_s = self.x_to_time(x)
        if edge := self._find_edge(event.position()):
            self._drag = self._create_edge_drag(x, edge)
        elif self.get_layout().audio_area.contains(event.position().toPoint()):
            self._drag = _Drag(x, lambda time_s: self.model.select_range((press_s, time_s)))
        else:
            self._drag = _Drag(x, lambda time_s: self.model.viewport.pan(press_s - time_s))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        drag = self._drag
        x = event.position().x()
        if drag and (drag.has_started or abs(x - drag.press_x) > _DRAG_THRESHOLD_PX):
            drag.has_started = True
            drag.on_move(self.x_to_time(x))
        else:
            self.setCursor(self._get_cursor_shape(event.position()))
        self._hover_position = None if drag else event.position()
        self._update_readout()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag = self._drag
        self._drag = None
        if drag and drag.has_started:
            drag.on_finish()
        elif drag and self.get_layout().scrolling_area.contains(event.position().toPoint()):
            self._handle_click(event.position())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self.model.selected_turn:
            self._naming.request_name()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if turn := self._find_turn(QPointF(event.pos())):
            self.model.select_turn(turn)
        self.context_menu_requested.emit(event.globalPos(), self.x_to_time(event.pos().x()))

    def leaveEvent(self, _event: QEvent) -> None:
        self._hover_position = None
        self._update_readout()

    def _handle_source_change(self) -> None:
        self._drag = None
        self.set_model(self._controller.timeline)

    def _handle_snapshot_change(self) -> None:
        self.set_snapshot(self._controller.snapshot)
        self._update_readout()

    def _handle_click(self, position: QPointF) -> None:
        """Select the error or the turn at `position`, and go there."""
        if error := self._find_error(position):
            self._controller.replay_timeline.go_to_error(error)
            return
        self.model.select_range(None)
        self.model.select_turn(self._find_turn(position))
        self.model.go_to(self.x_to_time(position.x()))

    def _create_edge_drag(self, press_x: float, edge: _TurnEdge) -> _Drag:
        """Return a drag that shows the turn's new outline, and edits the turn when it ends."""
        track_title, turn = edge.selected_turn

        def move_edge(time_s: float) -> None:
            time_s = min(time_s, self.model.transport.duration_s)
            moved_turn = move_turn_edge(turn, time_s, is_start=edge.is_start)
            self.model.select_turn(SelectedTurn(track_title, moved_turn))

        def replace_turn() -> None:
            if self.model.selected_turn:
                self._editor.replace_turn(track_title, turn, self.model.selected_turn.turn)

        return _Drag(press_x, move_edge, replace_turn)

    def _get_cursor_shape(self, position: QPointF) -> Qt.CursorShape:
        if self._find_edge(position):
            return Qt.CursorShape.SplitHCursor
        if self.get_layout().audio_area.contains(position.toPoint()):
            return Qt.CursorShape.IBeamCursor
        return Qt.CursorShape.ArrowCursor

    def _update_readout(self) -> None:
        """Describe the error or the scores under the pointer."""
        position = self._hover_position
        error = self._find_error(position) if position else None
        if position and error:
            lines = describe_error(self.model, error)
        elif position and self.get_layout().curves.contains(position.toPoint()):
            lines = self._format_scores(self.x_to_time(position.x()))
        else:
            self.readout.hide()
            return
        self.readout.setText("\n".join(lines))
        self.readout.adjustSize()
        x = round(position.x())
        if x > self.width() / 2:
            x -= self.readout.width() + _READOUT_OFFSET_PX
        else:
            x += _READOUT_OFFSET_PX
        self.readout.move(
            max(0, min(x, self.width() - self.readout.width())), self.get_layout().curves.top()
        )
        self.readout.show()

    def _find_track_title(self, position: QPointF) -> str | None:
        tracks = self.get_layout().tracks.items()
        return next((title for title, rect in tracks if rect.contains(position.toPoint())), None)

    def _format_scores(self, time_s: float) -> list[str]:
        history = self.model.transport.history
        label = history.labels.get_label(max(0, round(time_s / UPDATE_S) - 1))
        title = format_label(label, history.speaker_index) if label.is_attributed else ""
        lines = [f"{score:.3f}   {name}" for name, score in list_scores(self.model, time_s)]
        return [f"{format_time(time_s)}   {title or label.state.capitalize()}", *lines]

    def _find_turn(self, position: QPointF) -> SelectedTurn | None:
        title = self._find_track_title(position)
        if title is None:
            return None
        is_upper = position.y() < self.get_layout().tracks[title].center().y()
        turn = self.model.tracks[title].get_turn(self.x_to_time(position.x()), is_upper=is_upper)
        return SelectedTurn(title, turn) if turn else None

    def _find_error(self, position: QPointF) -> ErrorSegment | None:
        if not self.get_layout().errors.contains(position.toPoint()):
            return None

        def compute_distance_px(error: ErrorSegment) -> float:
            x = position.x()
            return max(self.time_to_x(error.start_s) - x, x - self.time_to_x(error.end_s))

        error = min(self.model.reference_score.errors, key=compute_distance_px, default=None)
        return error if error and compute_distance_px(error) <= _EDGE_TOLERANCE_PX else None

    def _find_edge(self, position: QPointF) -> _TurnEdge | None:
        """Return an edge of the selected turn. Those of others would get in the way of panning."""
        selected_turn = self.model.selected_turn
        title = self._find_track_title(position)
        if not (selected_turn and selected_turn.track_title == title and title in EDITABLE_TRACKS):
            return None
        turn = selected_turn.turn
        for edge_s, is_start in ((turn.start_s, True), (turn.end_s, False)):
            if abs(self.time_to_x(edge_s) - position.x()) <= _EDGE_TOLERANCE_PX:
                return _TurnEdge(selected_turn, is_start)
        return None
