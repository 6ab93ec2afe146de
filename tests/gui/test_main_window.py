"""The main window's first start, banner, layout, Help and shortcuts."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QLabel,
    QWidget,
)

from support.audio import CONVERSATION
from support.window_driver import JOHN_S, LINDA_S, SILENCE_S, UNENROLLED_S
from vqlive.gui.main.actions import format_shortcut
from vqlive.gui.main.help_dialog import HelpDialog


def read_help_shortcuts(app):
    """Open Help, and return the text of each row's shortcuts by the row's description."""
    app.press("F1")
    table = app.wait_for_dialog(HelpDialog).shortcut_table
    headings = map(table.topLevelItem, range(table.topLevelItemCount()))
    rows = [heading.child(index) for heading in headings for index in range(heading.childCount())]
    return {row.text(0): row.text(1) for row in rows}


def test_first_start_fits_small_screen_and_offers_encoder_until_declined(app):
    window = app.open()
    app.wait(0.3)
    assert window.minimumSizeHint().width() <= 1024
    assert window.minimumSizeHint().height() <= 700
    assert "34 MB, from huggingface.co" in window.encoder_offer.label.text()
    app.click(window.encoder_offer, "Not now")
    assert not app.open().encoder_offer.isVisible()


def test_demo_is_offered_for_empty_database_and_leaves_no_database(app, home):
    window = app.open()
    app.click(window, "Try the demo")
    app.wait_until(lambda: app.headline.title == "Linda")
    app.wait_until(lambda: "synthetic" in app.message)
    demo_database_path = app.controller.database.path
    app.close()
    assert not demo_database_path.exists()
    assert not list(home.rglob("*.db"))


def test_window_reports_corrupt_database_and_leaves_it_unchanged(database, app):
    database.path.write_text("shopping list")
    app.open(CONVERSATION)
    app.wait_until(lambda: "speakers.db: not a vqlive database" in app.message)
    app.wait_until(app.transport.get_position)
    assert database.path.read_text() == "shopping list"


def test_banner_distinguishes_each_state(database, app):
    def get_banner_state(time_s):
        app.seek(time_s)
        return app.headline.kind, app.headline.title.split()[0], app.headline.is_dimmed

    app.open_paused(CONVERSATION, 0)
    _, updates = app.transport.get_updates()
    undecided_s = next(update.time_s for update in updates if update.state == "listening")
    assert get_banner_state(LINDA_S) == ("named", "Linda", False)
    assert get_banner_state(UNENROLLED_S) == ("unknown", "Guest", False)
    assert get_banner_state(SILENCE_S) == ("named", "Linda", True)
    assert get_banner_state(undecided_s + 0.01) == ("listening", "Listening…", False)
    assert get_banner_state(0) == ("silence", "Silence", False)


def test_status_bar_styles_success_and_never_changes_layout(database, app, tmp_path):
    window = app.open_paused(CONVERSATION, JOHN_S)
    widgets = (window.banner, window.tabs, window.status_bar)
    original_geometries = [widget.geometry() for widget in widgets]

    app.controller.message_posted.emit("A long warning. " * 30, "warning")
    app.wait_until(lambda: app.message)
    app.export("Turns as RTTM…", tmp_path / "turns.rttm")
    assert window.status_bar.message.property("role") == "success"
    app.press("Return")  # opens the name field
    app.wait(0.2)
    assert [widget.geometry() for widget in widgets] == original_geometries


def test_window_shows_markup_in_name_as_plain_text(database, app):
    database.rename("John", "<b>Al</b>")
    window = app.open_paused(CONVERSATION, JOHN_S)
    assert app.headline.title == "<b>Al</b>"

    app.qtbot.mouseMove(window.timeline_view, app.get_point("curves", 9))
    app.wait_until(lambda: "<b>Al</b>" in window.timeline_view.readout.text())
    labels = [label for label in window.findChildren(QLabel) if "<" in label.text()]
    assert {label.textFormat() for label in labels} == {Qt.TextFormat.PlainText}
    assert not any("<" in widget.toolTip() for widget in window.findChildren(QWidget))


def test_help_lists_shortcuts_beside_their_actions(app):
    app.open()
    shortcuts = read_help_shortcuts(app)
    assert shortcuts["Undo"] == "Ctrl+Z"
    assert shortcuts["This is the speaker with that number"] == "1 to 9"
    assert shortcuts["Badge"] == "B"


def test_help_lists_every_shortcut_once(app):
    window = app.open()
    installed_shortcuts = [
        format_shortcut(shortcut) for action in window.actions() for shortcut in action.shortcuts()
    ]
    listed_shortcuts = []
    for text in read_help_shortcuts(app).values():
        listed_shortcuts += list("123456789") if text == "1 to 9" else text.split("  or  ")
    assert sorted(listed_shortcuts) == sorted(installed_shortcuts)
    assert len(set(installed_shortcuts)) == len(installed_shortcuts)


def test_space_activates_focused_button_instead_of_pausing(database, app):
    window = app.open(CONVERSATION)
    window.overview_bar.loop.setFocus()
    app.press("Space")
    assert app.transport.loop
    assert app.transport.is_running
