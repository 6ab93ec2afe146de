"""The list of enrolled speakers and guests: mouse, keyboard, scrolling and accessibility."""

import shutil

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import QApplication

from support.audio import CONVERSATION, NAMES, read_enrollment
from support.window_driver import JOHN_S, LINDA_S, UNENROLLED_S
from vqlive import Database
from vqlive.units import to_samples

EXTRA_NAMES = [f"Speaker {number}" for number in range(len(NAMES) + 1, 41)]


@pytest.fixture(scope="module")
def large_database_path(enrolled_file, tmp_path_factory):
    path = shutil.copy(enrolled_file, tmp_path_factory.mktemp("large"))
    database = Database(path, preset="robust")
    for name in EXTRA_NAMES:
        database.enroll(name, read_enrollment("Cori")[: to_samples(7)], force=True)
    return path


@pytest.fixture
def large_database(database, large_database_path):
    """The default database, with 40 speakers."""
    shutil.copy(large_database_path, database.path)


def get_visible_names(speaker_list):
    """Return the names in the rows that are entirely within the viewport."""
    model = speaker_list.model()
    viewport_rect = speaker_list.viewport().rect()
    indices = [model.index(row, 0) for row in range(model.rowCount())]
    return [
        index.data() for index in indices if viewport_rect.contains(speaker_list.visualRect(index))
    ]


def focus_by_tab(app, widget):
    for _ in range(40):
        app.press("Tab")
        if QApplication.focusWidget() is widget:
            return
    pytest.fail(f"Tab did not reach {widget.accessibleName()!r} in 40 presses")


def test_click_on_enrolled_speaker_shows_hint_and_changes_nothing(database, app):
    window = app.open_paused(CONVERSATION, LINDA_S)
    app.click_row("John")
    app.wait_until(lambda: "double-click" in app.message)
    assert not app.transport.session.annotation.is_corrected
    assert not window.editor.undo_stack.canUndo()
    assert app.get_take_counts()["John"] == 1


def test_right_double_click_changes_nothing(database, app):
    app.open_paused(CONVERSATION, LINDA_S)
    app.click_row("John", double=True, button=Qt.MouseButton.RightButton)
    assert not app.transport.session.annotation.is_corrected


def test_best_match_has_longest_bar(database, app):
    window = app.open_paused(CONVERSATION, JOHN_S)
    speaker_list = window.speaker_list
    image = speaker_list.viewport().grab().toImage()
    colors = [image.pixel(x, y) for x in range(40, image.width()) for y in range(image.height())]
    rows = sorted(app.snapshot.speakers, key=lambda row: row.score)
    areas = [colors.count(window.appearance.get_label_color(row.label).rgb()) for row in rows]
    assert rows[0].name == "John"
    assert areas[0] > areas[1] >= areas[2] > 0


def test_wheel_scrolls_to_each_of_40_speakers(large_database, app):
    speaker_list = app.open_paused(CONVERSATION, LINDA_S).speaker_list
    viewport = speaker_list.viewport()
    visible_names = set(get_visible_names(speaker_list))
    assert len(visible_names) < 40
    for _ in range(40):
        app.scroll_wheel(viewport, viewport.rect().center(), -1)
        visible_names.update(get_visible_names(speaker_list))
    assert visible_names == {*NAMES, *EXTRA_NAMES, "Guest 1"}


def test_down_key_scrolls_to_each_of_40_speakers(large_database, app):
    speaker_list = app.open_paused(CONVERSATION, LINDA_S).speaker_list
    focus_by_tab(app, speaker_list)
    selected_names = set()
    for _ in range(41):
        name = speaker_list.currentIndex().data()
        assert name in get_visible_names(speaker_list)
        selected_names.add(name)
        app.press("Down")
    assert selected_names == {*NAMES, *EXTRA_NAMES, "Guest 1"}


def test_reordering_preserves_selection_and_scroll_position(large_database, app):
    speaker_list = app.open_paused(CONVERSATION, LINDA_S).speaker_list
    focus_by_tab(app, speaker_list)
    app.press("Down")  # past the guest
    assert speaker_list.currentIndex().data() == "Linda"
    speaker_list.verticalScrollBar().setValue(20)

    app.seek(17)  # in Cori's turn, and over 10 s after Linda's
    assert speaker_list.currentIndex().row() > 1
    assert speaker_list.currentIndex().data() == "Linda"
    assert speaker_list.verticalScrollBar().value() == 20


@pytest.mark.parametrize("key", ["Return", "Space"])
def test_activation_key_assigns_speech_to_selected_speaker(database, app, key):
    speaker_list = app.open_paused(CONVERSATION, LINDA_S).speaker_list
    focus_by_tab(app, speaker_list)
    app.press("Down", key)
    app.wait_until(lambda: app.headline.title == "John")
    assert not app.transport.is_running


def test_return_on_guest_asks_for_name(database, app):
    window = app.open_paused(CONVERSATION, UNENROLLED_S)
    focus_by_tab(app, window.speaker_list)
    app.press("End")
    assert window.speaker_list.currentIndex().data() == app.headline.title
    app.press("Return")
    app.type_line("Sam")
    app.wait_until(lambda: app.headline.title == "Sam")


def test_accessibility_interface_exposes_headers_and_cells(database, app):
    speaker_list = app.open_paused(CONVERSATION, JOHN_S).speaker_list
    interface = QAccessible.queryAccessibleInterface(speaker_list)
    # The rows appear once the view has run its deferred layout.
    app.wait_until(lambda: interface.childCount() == 15)
    children = map(interface.child, range(interface.childCount()))
    texts = [child.text(QAccessible.Text.Name) for child in children]

    expected_texts = ["Speaker", "Score", "Talk"]
    for row in app.snapshot.speakers:
        expected_texts += [row.name, f"{row.score:.2f}", f"0:{int(row.talk_s):02}"]
    expected_texts += ["Guest 1", "", "0:04"]
    assert interface.text(QAccessible.Text.Name) == "Speakers"
    assert texts == expected_texts
