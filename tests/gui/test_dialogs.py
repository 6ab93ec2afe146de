"""The shared file dialogs and message boxes."""

from functools import partial

import pytest
from PySide6.QtWidgets import (
    QFileDialog,
    QMessageBox,
    QTreeView,
)

from vqlive.gui.common.dialogs import ask_question, select_files, select_output_path

FILE_NAMES = ["MEMO.M4A", "clip.rttm", "clip.srt", "clip.wav"]


@pytest.fixture
def directory(tmp_path):
    directory = tmp_path / "files"
    directory.mkdir()
    for name in FILE_NAMES:
        (directory / name).touch()
    return directory


def wait_for_listing(app, dialog, expected_names):
    def get_listed_names():
        root = view.rootIndex()
        rows = range(view.model().rowCount(root))
        return sorted(view.model().index(row, 0, root).data() for row in rows)

    view = dialog.findChild(QTreeView)
    app.wait_until(lambda: get_listed_names() == expected_names)


@pytest.mark.parametrize(
    ("open_file_dialog", "expected_names"),
    [
        pytest.param(select_files, ["MEMO.M4A", "clip.wav"], id="audio"),
        pytest.param(
            partial(select_files, name_filter="Labels (*.rttm *.txt)"), ["clip.rttm"], id="labels"
        ),
        pytest.param(
            partial(select_output_path, suggested_name="a.b.srt", protected_paths={}),
            ["clip.srt"],
            id="output",
        ),
    ],
)
def test_file_dialog_filters_by_type_and_offers_all_files(
    app, directory, open_file_dialog, expected_names
):
    open_file_dialog(app.open(), "Title", on_selected=print)
    dialog = app.wait_for_dialog(QFileDialog)
    dialog.setDirectory(str(directory))
    wait_for_listing(app, dialog, expected_names)
    dialog.selectNameFilter("All files (*)")
    wait_for_listing(app, dialog, FILE_NAMES)


def test_save_question_sets_destructive_button_apart(app):
    answers = []
    callbacks = {text: partial(answers.append, text) for text in ("Save", "Don't save")}
    for text in ("Cancel", "Don't save", "Save"):
        window = app.window or app.open()
        ask_question(window, "Save changes?", callbacks, "Save", destructive="Don't save")
        box = app.wait_for_dialog(QMessageBox)
        assert box.defaultButton().text() == "Save"
        assert {button.text().lstrip("&"): box.buttonRole(button) for button in box.buttons()} == {
            "Save": QMessageBox.ButtonRole.AcceptRole,
            "Don't save": QMessageBox.ButtonRole.DestructiveRole,
            "Cancel": QMessageBox.ButtonRole.RejectRole,
        }
        app.answer_question(text)
    assert answers == ["Don't save", "Save"]
