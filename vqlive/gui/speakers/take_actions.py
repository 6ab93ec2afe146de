"""The operations on a take that the speakers dialog and the audit dialog share."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QInputDialog, QWidget

from vqlive.database import Database
from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.dialogs import ask_question, open_dialog, show_error
from vqlive.gui.controller import Controller
from vqlive.gui.speakers.enrollment_dialog import EnrollmentDialog
from vqlive.gui.speakers.trim_dialog import TrimDialog
from vqlive.units import Floats


class TakeActions:
    """Dialogs and error messages open over `parent`.

    `name` is always the name of the speaker who has the take.
    """

    def __init__(self, parent: QWidget, controller: Controller, appearance: Appearance) -> None:
        self._parent = parent
        self._controller = controller
        self._appearance = appearance

    def add_take(self, name: str) -> None:
        open_dialog(EnrollmentDialog(self._parent, self._controller, self._appearance, name))

    def delete_take(self, name: str, take_id: int) -> None:
        def apply_deletion() -> None:
            self.modify_database(lambda database: database.delete_take(name, take_id))

        question = f"Delete this recording of “{name}”? This cannot be undone."
        ask_question(self._parent, question, {"Delete": apply_deletion})

    def trim_take(self, name: str, take_id: int) -> None:
        def apply_trim(start_s: float, end_s: float) -> None:
            self.modify_database(lambda database: database.trim_take(name, take_id, start_s, end_s))

        def open_trim_dialog(samples: Floats) -> None:
            open_dialog(TrimDialog(self._parent, self._appearance, samples, apply_trim))

        self.load_audio(take_id, open_trim_dialog)

    def move_take(self, name: str, take_id: int, suggested_name: str | None = None) -> None:
        def apply_move(new_name: str) -> None:
            self.modify_database(lambda database: database.move_take(name, take_id, new_name))

        speakers = self._controller.speakers
        dialog = QInputDialog(self._parent)
        dialog.setWindowTitle("Move recording")
        dialog.setLabelText(
            "Move it to this speaker. A speaker with no recordings left is removed."
        )
        dialog.setComboBoxItems([speaker.name for speaker in speakers if speaker.name != name])
        dialog.setComboBoxEditable(True)
        dialog.setTextValue(suggested_name or "")
        dialog.textValueSelected.connect(apply_move)
        open_dialog(dialog)

    def load_audio(self, take_id: int, on_loaded: Callable[[Floats], object]) -> None:
        task = partial(self._controller.database.take_audio, take_id)
        self._controller.tasks.run(self._parent, task, on_loaded, partial(show_error, self._parent))

    def modify_database(self, modify: Callable[[Database], object]) -> None:
        self._controller.modify_database(
            self._parent, modify, lambda _: None, partial(show_error, self._parent)
        )
