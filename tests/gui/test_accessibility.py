"""Every control has a name for screen readers, and can be reached with Tab."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QHeaderView,
    QLineEdit,
    QMessageBox,
    QScrollBar,
    QWidget,
)

from support.audio import CONVERSATION
from support.window_driver import JOHN_S
from vqlive.gui.main.help_dialog import HelpDialog
from vqlive.gui.speakers.audit_dialog import AuditDialog
from vqlive.gui.speakers.enrollment_dialog import EnrollmentDialog
from vqlive.gui.speakers.speakers_dialog import SpeakersDialog
from vqlive.gui.speakers.verification_dialog import VerificationDialog

CONTROL_TYPES = (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QAbstractSpinBox,
    QComboBox,
    QLineEdit,
)
EXPECTED_DIALOG_TYPES = {
    AuditDialog,
    EnrollmentDialog,
    HelpDialog,
    QFileDialog,
    SpeakersDialog,
    VerificationDialog,
}
QT_INTERNAL_NAME_PREFIXES = ("qt_", "Scroll")  # the latter are the arrows of a tab bar
SOURCE_ACTION_IDS = ("demo", "microphone")


def list_controls(window):
    """Return the controls of `window`, hidden ones included, without their internal parts."""
    return [
        widget
        for widget in window.findChildren(QWidget)
        if widget.window() is window
        and (isinstance(widget, CONTROL_TYPES) or widget.focusPolicy() & Qt.FocusPolicy.TabFocus)
        and not isinstance(widget, QHeaderView | QScrollBar)
        and not widget.focusProxy()
        and not widget.objectName().startswith(QT_INTERNAL_NAME_PREFIXES)
    ]


def get_accessible_name(control):
    if isinstance(control, QComboBox):  # on Unix, its interface reports the value as the name
        return control.accessibleName()
    return QAccessible.queryAccessibleInterface(control).text(QAccessible.Text.Name)


def describe_control(control):
    """Return the types of `control` and its ancestors, for a failure message."""
    parent = control.parentWidget()
    return (f"{describe_control(parent)} > " if parent else "") + type(control).__name__


def find_unnamed_controls(window):
    controls = list_controls(window)
    assert controls
    return [describe_control(control) for control in controls if not get_accessible_name(control)]


def find_unreachable_controls(app, window):
    """Return the visible, enabled controls that Tab does not reach."""

    def list_usable_controls():
        controls = list_controls(window)
        return {control for control in controls if control.isVisible() and control.isEnabled()}

    app.activate(window)
    controls = list_usable_controls()
    assert controls
    for _ in range(2 * len(controls) + 4):
        app.press("Tab")
        controls.discard(QApplication.focusWidget())
    # A background task may have disabled a control meanwhile.
    return [describe_control(control) for control in controls & list_usable_controls()]


def iter_menu_actions(menu):
    for action in menu.actions():
        if action.menu():
            yield from iter_menu_actions(action.menu())
        elif not action.isSeparator():
            yield action


def iter_dialogs(app):
    """Trigger each enabled menu item that keeps the source open, and yield any dialog it opens."""
    registry = app.window.action_registry
    skipped_actions = [registry.get_action(action_id) for action_id in SOURCE_ACTION_IDS]
    for action in list(iter_menu_actions(app.window.menuBar())):
        registry.update_enabled()
        if action in skipped_actions or action.text() == "Quit" or not action.isEnabled():
            continue
        action.trigger()
        if dialog := QApplication.activeModalWidget():
            app.wait(0.1)
            yield dialog
            dialog.done(QDialog.DialogCode.Rejected)


def test_unnamed_control_is_detected(app):
    window = app.open()
    QLineEdit(window.settings)
    (description,) = find_unnamed_controls(window)
    assert description.endswith("SettingsPanel > QLineEdit")


@pytest.mark.parametrize("file", [None, CONVERSATION], ids=["microphone", "replay"])
def test_main_window_controls_are_named_and_reachable(database, app, file):
    window = app.open(file)
    window.settings.advanced_button.click()
    assert find_unnamed_controls(window) == []
    for index in range(window.tabs.count()):
        window.tabs.setCurrentIndex(index)
        window.side_tabs.setCurrentIndex(index)
        app.wait(0.1)
        assert find_unreachable_controls(app, window) == []


def test_stage_controls_are_named(database, app):
    presentation = app.open_paused(CONVERSATION, JOHN_S).presentation
    presentation.toggle_stage()
    assert get_accessible_name(presentation.stage)
    assert find_unnamed_controls(presentation.stage) == []


def test_dialog_controls_are_named_and_reachable(database, scripted_mic, app):
    app.open_paused(CONVERSATION, JOHN_S)
    dialog_types = set()
    unnamed_controls = []
    unreachable_controls = []
    for dialog in iter_dialogs(app):
        dialog_types.add(type(dialog))
        assert get_accessible_name(dialog)
        if not isinstance(dialog, QFileDialog | QMessageBox):  # whose controls are Qt's own
            unnamed_controls += find_unnamed_controls(dialog)
            unreachable_controls += find_unreachable_controls(app, dialog)
    assert dialog_types >= EXPECTED_DIALOG_TYPES
    assert unnamed_controls == []
    assert unreachable_controls == []
