"""Edits the boundaries of a file's turns at the playhead."""

from vqlive.gui.controller import Controller
from vqlive.gui.editor import Editor
from vqlive.gui.naming import Naming
from vqlive.results import Turn
from vqlive.viewmodel.reference import move_turn_edge, split_turn
from vqlive.viewmodel.tracks import EDITABLE_TRACKS, OFFLINE_TRACK


class TurnEditing:
    """Edits the selected turn, or else the offline turn at the playhead. It needs a replay."""

    def __init__(self, controller: Controller, editor: Editor, naming: Naming) -> None:
        self._controller = controller
        self._editor = editor
        self._naming = naming

    def split_turn(self) -> None:
        if turn := self._find_turn():
            parts = split_turn(turn, self._controller.timeline.position_s)
            self._editor.replace_turn(self._get_track_title(), turn, *parts)

    def move_edge(self, *, is_start: bool) -> None:
        if turn := self._find_turn():
            position_s = self._controller.timeline.position_s
            moved_turn = move_turn_edge(turn, position_s, is_start=is_start)
            self._editor.replace_turn(self._get_track_title(), turn, moved_turn)

    def delete_turn(self) -> None:
        if turn := self._find_turn():
            self._editor.replace_turn(self._get_track_title(), turn)

    def add_selection_as_turn(self) -> None:
        if selection := self._controller.timeline.selection:
            self._naming.request_new_turn(self._get_track_title(), *selection)

    def _get_track_title(self) -> str:
        timeline = self._controller.timeline
        title = timeline.selected_turn.track_title if timeline.selected_turn else OFFLINE_TRACK
        return title if title in EDITABLE_TRACKS and title in timeline.tracks else OFFLINE_TRACK

    def _find_turn(self) -> Turn | None:
        timeline = self._controller.timeline
        title = self._get_track_title()
        if timeline.selected_turn and timeline.selected_turn.track_title == title:
            return timeline.selected_turn.turn
        return timeline.tracks[title].get_turn(timeline.position_s)
