"""The dialog that lists, edits, exports and imports the enrolled speakers and their takes."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QHBoxLayout,
    QHeaderView,
    QInputDialog,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from vqlive.enrollment.audit import check_stored_takes
from vqlive.enrollment.checks import TakeCheck
from vqlive.errors import NameClashError
from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.dialogs import (
    ask_question,
    open_dialog,
    select_files,
    select_output_path,
    show_error,
)
from vqlive.gui.common.play_button import PlayButton
from vqlive.gui.common.widgets import create_button, create_label, create_row, set_accessible_name
from vqlive.gui.controller import Controller
from vqlive.gui.speakers.audit_dialog import AuditDialog
from vqlive.gui.speakers.enrollment_dialog import format_storage_notice
from vqlive.gui.speakers.take_actions import TakeActions
from vqlive.storage.transaction import Speaker, Take
from vqlive.storage.transfer import OnClash

_COLUMN_TITLES = ("Name", "Speech", "Recorded", "Check")
_NAME_COLUMN = 0
_SPEECH_COLUMN = 1
_DATE_COLUMN = 2
_CHECK_COLUMN = 3
_TAKE_ID_ROLE = Qt.ItemDataRole.UserRole

_MAX_LISTED_CONFLICTS = 10
_CONFLICT_POLICY_BY_BUTTON_TEXT: dict[str, OnClash] = {
    "Keep both": "rename",
    "Keep existing": "skip",
    "Replace existing": "replace",
}


class _Selection(NamedTuple):
    name: str = ""
    take_id: int = 0  # the speaker's first take, if the speaker's own row is selected


class SpeakersDialog(QDialog):
    def __init__(self, parent: QWidget, controller: Controller, appearance: Appearance) -> None:
        super().__init__(parent)
        self.setWindowTitle("Manage speakers")
        self.resize(920, 460)
        self._controller = controller
        self._appearance = appearance
        self._take_actions = TakeActions(self, controller, appearance)
        self._item_by_take_id: dict[int, QTreeWidgetItem] = {}
        self._pending_checks: Iterator[tuple[int, TakeCheck]] = iter(())

        self.tree = _create_tree()
        storage_notice = format_storage_notice(controller.database.path)
        self.status_label = create_label(storage_notice, "muted", wrap=True)
        self._create_buttons()
        self._create_layout()

        self.tree.currentItemChanged.connect(self._update_buttons)
        controller.speakers_changed.connect(self._populate_tree)
        self._populate_tree()

    def _create_buttons(self) -> None:
        def create_take_button(text: str, action: Callable[[str, int], None]) -> QPushButton:
            return create_button(text, lambda: action(*self._get_selection()))

        self._play_button = PlayButton("Play", self._play_take)
        self._take_buttons = (
            create_take_button("Trim recording…", self._take_actions.trim_take),
            create_take_button("Move recording…", self._take_actions.move_take),
            create_take_button("Delete recording…", self._take_actions.delete_take),
        )
        self._side_buttons = (
            create_button("Add recording…", self._add_take),
            self._play_button,
            *self._take_buttons,
            create_button("Rename speaker…", self._rename_speaker),
            create_button("Remove speaker…", self._remove_speaker),
        )
        self._database_buttons = (
            create_button("Export…", self._select_export_path),
            create_button("Check speakers", self._open_audit_dialog),
        )

    def _create_layout(self) -> None:
        side_column = QVBoxLayout()
        for button in self._side_buttons:
            side_column.addWidget(button)
        side_column.addStretch()
        tree_row = QHBoxLayout()
        tree_row.addWidget(self.tree)
        tree_row.addLayout(side_column)
        button_row = create_row(
            create_button("Import…", self._select_import_file),
            *self._database_buttons,
            None,
            create_button("Close", self.accept),
        )
        layout = QVBoxLayout(self)
        layout.addLayout(tree_row)
        layout.addWidget(self.status_label)
        layout.addLayout(button_row)

    def _populate_tree(self) -> None:
        selected_name = self._get_selection().name
        self.tree.clear()
        self._item_by_take_id = {}
        for speaker in self._controller.speakers:
            speaker_item = self._add_speaker_item(speaker)
            if speaker.name == selected_name or not self.tree.currentItem():
                self.tree.setCurrentItem(speaker_item)
        self.tree.expandAll()
        self._update_buttons()
        self._pending_checks = check_stored_takes(self._controller.database)
        self._check_next_take()

    def _add_speaker_item(self, speaker: Speaker) -> QTreeWidgetItem:
        take_count = len(speaker.takes)
        count_text = "1 recording" if take_count == 1 else f"{take_count} recordings"
        cells = [speaker.name, f"{speaker.speech_s:.0f} s", count_text]
        speaker_item = QTreeWidgetItem(self.tree, cells)
        color = self._appearance.get_speaker_color(speaker.id)
        speaker_item.setData(_NAME_COLUMN, Qt.ItemDataRole.DecorationRole, color)
        for take in speaker.takes:
            take_item = QTreeWidgetItem(speaker_item, _format_take_cells(take))
            take_item.setData(_NAME_COLUMN, _TAKE_ID_ROLE, take.id)
            self._item_by_take_id[take.id] = take_item
        return speaker_item

    def _check_next_take(self) -> None:
        """Check one take per task, so that results appear early and closing stops the work."""
        checks = self._pending_checks

        def show_and_continue(result: tuple[int, TakeCheck] | None) -> None:
            if result is None or checks is not self._pending_checks:
                return
            take_id, check = result
            if take_id in self._item_by_take_id:
                text = f"{'⚠' if check.fault else '✓'} {check.message}"
                self._item_by_take_id[take_id].setText(_CHECK_COLUMN, text)
            self._check_next_take()

        self._controller.tasks.run(
            self, lambda: next(checks, None), show_and_continue, lambda _: None, queue="detached"
        )

    def _get_selection(self) -> _Selection:
        item = self.tree.currentItem()
        if not item:
            return _Selection()
        speaker_item = item.parent() or item
        take_item = item.child(0) or item
        take_id = take_item.data(_NAME_COLUMN, _TAKE_ID_ROLE)
        return _Selection(speaker_item.text(_NAME_COLUMN), take_id)

    def _update_buttons(self) -> None:
        item = self.tree.currentItem()
        for button in (*self._side_buttons, *self._database_buttons):
            button.setEnabled(bool(item))
        is_take_selected = bool(item and item.parent())
        for button in self._take_buttons:
            button.setEnabled(is_take_selected)

    def _add_take(self) -> None:
        self._play_button.stop()
        self._take_actions.add_take(self._get_selection().name)

    def _play_take(self) -> None:
        self._take_actions.load_audio(self._get_selection().take_id, self._play_button.play)

    def _rename_speaker(self) -> None:
        name = self._get_selection().name

        def apply_rename(new_name: str) -> None:
            self._take_actions.modify_database(lambda database: database.rename(name, new_name))

        dialog = QInputDialog(self)
        dialog.setWindowTitle("Rename speaker")
        dialog.setLabelText("New name")
        dialog.setTextValue(name)
        dialog.textValueSelected.connect(apply_rename)
        open_dialog(dialog)

    def _remove_speaker(self) -> None:
        name = self._get_selection().name

        def apply_removal() -> None:
            self._take_actions.modify_database(lambda database: database.remove(name))

        question = f"Remove “{name}” and erase their recordings? This cannot be undone."
        ask_question(self, question, {"Remove": apply_removal})

    def _open_audit_dialog(self) -> None:
        open_dialog(AuditDialog(self, self._controller, self._appearance))

    def _select_export_path(self) -> None:
        protected_paths = self._controller.get_protected_paths()
        select_output_path(
            self, "Export all speakers", "speakers.vqlive", protected_paths, self._export_speakers
        )

    def _export_speakers(self, path: Path) -> None:
        self._controller.modify_database(
            self,
            # The file dialog has already asked about overwriting.
            lambda database: database.export_speakers(path, overwrite=True),
            lambda names: self.status_label.setText(
                f"Exported {_format_speaker_count(len(names))} and their recordings to {path}."
            ),
            partial(show_error, self),
        )

    def _select_import_file(self) -> None:
        select_files(
            self,
            "Import speakers",
            lambda files: self._import_speakers(files[0], "refuse"),
            name_filter="vqlive speakers (*.vqlive *.db)",
        )

    def _import_speakers(self, input_path: str, on_clash: OnClash) -> None:
        def show_result(new_name_by_name: dict[str, str | None]) -> None:
            imported_count = sum(1 for new_name in new_name_by_name.values() if new_name)
            total_text = _format_speaker_count(len(new_name_by_name))
            self.status_label.setText(f"Imported {imported_count} of {total_text}.")

        self._controller.modify_database(
            self,
            lambda database: database.import_speakers(input_path, on_clash=on_clash),
            show_result,
            partial(self._handle_import_error, input_path),
        )

    def _handle_import_error(self, input_path: str, error: Exception) -> None:
        if not isinstance(error, NameClashError):
            show_error(self, error)
            return
        name_list = ", ".join(error.names[:_MAX_LISTED_CONFLICTS])
        if len(error.names) > _MAX_LISTED_CONFLICTS:
            name_list += " and more"
        callbacks = {
            text: partial(self._import_speakers, input_path, policy)
            for text, policy in _CONFLICT_POLICY_BY_BUTTON_TEXT.items()
        }
        ask_question(self, f"These names are already enrolled: {name_list}.", callbacks)


def _create_tree() -> QTreeWidget:
    tree = set_accessible_name(QTreeWidget(), "Speakers and their recordings")
    tree.setUniformRowHeights(True)
    tree.setHeaderLabels(_COLUMN_TITLES)
    tree.header().setStretchLastSection(False)
    tree.header().setSectionResizeMode(_NAME_COLUMN, QHeaderView.ResizeMode.Stretch)
    tree.setColumnWidth(_SPEECH_COLUMN, 64)
    tree.setColumnWidth(_DATE_COLUMN, 130)
    tree.setColumnWidth(_CHECK_COLUMN, 290)
    return tree


def _format_speaker_count(speaker_count: int) -> str:
    return "1 speaker" if speaker_count == 1 else f"{speaker_count} speakers"


def _format_take_cells(take: Take) -> list[str]:
    """Return the text of each column. The last is a placeholder until the take is checked."""
    label = take.label
    if take.kind != "speech" and take.kind not in label:
        label += f" ({take.kind})"
    added_at = datetime.fromisoformat(take.added).astimezone()
    return [label, f"{take.speech_s:.0f} s", f"{added_at:%Y-%m-%d %H:%M}", "Checking…"]
