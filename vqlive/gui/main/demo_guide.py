"""Demonstrates naming a guest while the demo plays."""

from PySide6.QtCore import QObject

from vqlive.diarization.labels import Identity
from vqlive.gui.controller import Controller
from vqlive.gui.demo import GUEST_NAME
from vqlive.gui.editor import Editor
from vqlive.units import UPDATE_S
from vqlive.viewmodel.targets import Target

_INTRODUCTION = "Demo: these speakers are synthetic. Three are enrolled, and the fourth is a guest."
_NAMED_MESSAGE = (
    f"Demo: the guest has just been named {GUEST_NAME}, from what he said. "
    "To name a guest yourself, click them in the list or press Enter"
)
_MIN_GUEST_TALK_S = 3
_DELAY_CHUNKS = range(20, 31)  # from the end of the guest's turn until he is named
_RESTART_CHUNKS = 20  # a position before this means that the conversation has started again


class DemoGuide(QObject):
    """Names the guest after his turn, and undoes that at a restart unless the user has edited."""

    def __init__(self, parent: QObject, controller: Controller, editor: Editor) -> None:
        super().__init__(parent)
        self._controller = controller
        self._editor = editor
        self._has_named_guest = False
        controller.source_changed.connect(self._reset)
        controller.snapshot_changed.connect(self._advance)

    @property
    def message(self) -> str:
        """The text for the status bar, which is empty outside the demo."""
        if not self._controller.demo:
            return ""
        return _NAMED_MESSAGE if self._is_guest_enrolled() else _INTRODUCTION

    def _is_guest_enrolled(self) -> bool:
        return self._has_named_guest and self._controller.find_speaker(GUEST_NAME) is not None

    def _reset(self) -> None:
        self._has_named_guest = False

    def _advance(self) -> None:
        if not self._controller.demo:
            return
        transport = self._controller.transport
        chunk_index = transport.get_chunk_index()
        edit_count = self._editor.undo_stack.index()
        if chunk_index < _RESTART_CHUNKS and self._is_guest_enrolled() and edit_count:
            self._reset()
            if edit_count == 1:
                self._editor.undo()
        elif transport.is_running and not (self._has_named_guest or edit_count):
            self._name_guest_if_due(chunk_index)

    def _name_guest_if_due(self, chunk_index: int) -> None:
        for guest in self._controller.snapshot.guests:
            is_due = chunk_index - guest.last_chunk_index in _DELAY_CHUNKS
            if is_due and guest.talk_s > _MIN_GUEST_TALK_S:
                self._has_named_guest = True
                middle_s = guest.last_chunk_index * UPDATE_S - guest.talk_s / 2
                target = Target(Identity(guest=guest.label.guest), middle_s, "banner")
                self._editor.relabel(target, Identity(GUEST_NAME), "speaker", quietly=True)
