"""Saving the work on a recording, and opening it again."""

import errno

import pytest

from support.audio import CONVERSATION
from support.window_driver import JOHN_S, LINDA_S
from vqlive.system.paths import get_resource_path
from vqlive.viewmodel.project import read_project


@pytest.fixture
def path(tmp_path):
    return tmp_path / "meeting.vqproject"


def open_and_edit(app):
    window = app.open_zoomed_out(CONVERSATION)
    app.double_click_at("Offline", LINDA_S)
    app.type_line("Ann")
    app.wait_for_edits()
    app.click_at("Offline", JOHN_S)
    app.press("Del")
    app.wait_for_edits()
    return window


def test_project_restores_turns_reference_and_limits_without_its_speakers(app, path):
    window = open_and_edit(app)
    app.select_item(window.limits.speaker_count, "3")
    app.drop(window, get_resource_path("demo/conversation.txt"))
    app.wait_until(lambda: app.timeline.reference)
    app.wait_for_edits()
    turns = app.get_offline_turns()
    rates = app.timeline.reference_score.rates
    app.export("Save project", path)
    assert window.close()

    app.controller.database.remove("Ann")
    window = app.open_paused(path, LINDA_S)
    assert app.get_offline_turns() == turns
    assert app.headline.title == "Ann"
    assert app.timeline.reference_score.rates == rates
    assert window.limits.speaker_count.currentText() == "3"
    assert not app.timeline.has_unsaved_edits

    app.press("S", "Ctrl+S")  # no dialog opens, since the project has a path
    app.wait_until(lambda: not app.timeline.has_unsaved_edits)
    assert len(read_project(path).annotation.turns) == len(turns) + 1


def test_quitting_offers_to_save_and_closes_only_after_that(app, path):
    window = open_and_edit(app)
    window.close()
    assert "conversation.opus" in app.answer_question("Cancel")
    assert window.isVisible()

    window.close()
    app.answer_question("Save")
    app.select_file(path)
    app.wait_until(lambda: not window.isVisible())
    assert read_project(path).annotation.turns[0].speaker == "Ann"


def test_failed_save_leaves_window_open_with_its_edits(app, path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    window = open_and_edit(app)
    monkeypatch.setattr("os.fsync", raise_disk_full)
    window.close()
    app.answer_question("Save")
    app.select_file(path)
    assert "No space left" in app.answer_question("OK")
    assert window.isVisible()
    assert app.timeline.has_unsaved_edits


def test_opening_damaged_project_leaves_current_work_unsaved(app, path):
    window = open_and_edit(app)
    path.write_text("{")
    app.drop(window, path)
    app.answer_question("Don’t save")
    app.wait_until(lambda: "not a vqlive project" in app.message)
    assert app.timeline.has_unsaved_edits
