"""Declarative actions, and the Qt menus and shortcuts that are built from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QAction, QActionGroup, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSpinBox,
    QComboBox,
    QLineEdit,
    QMainWindow,
    QMenu,
    QToolButton,
    QWidget,
)

from vqlive.gui.common.widgets import set_accessible_name
from vqlive.gui.views.speaker_list import ACTIVATION_KEYS, SpeakerList

ContextGroup = Literal["turn", "selection"]

SEPARATOR = None


@dataclass(frozen=True)
class Action:
    """One thing that the user can do.

    Attributes:
        id: A key by which a toolbar button can refer to it.
        is_enabled: Returns a true value when the action applies. By default it always does.
        works_on_stage: Whether its shortcuts work in the stage window. It must open no dialog.
        context_group: The section of the timeline's context menu that also lists it.
        is_checked: If not None, it has a check mark. Those of one menu exclude each other.
        is_toggle: Whether its check mark is independent instead, and is passed to `callback`.
    """

    text: str
    callback: Callable[..., object]
    shortcuts: Sequence[str] = ()
    id: str = ""
    is_enabled: Callable[[], object] | None = None
    works_on_stage: bool = False
    context_group: ContextGroup | None = None
    is_checked: bool | None = None
    is_toggle: bool = False


@dataclass(frozen=True)
class ShortcutGroup:
    """Actions that have shortcuts but no menu items. Help lists them as one row."""

    text: str
    shortcut_text: str
    actions: Sequence[Action]


@dataclass(frozen=True)
class Menu:
    title: str
    items: Sequence["MenuItem"]


MenuItem = Action | ShortcutGroup | Menu | None  # None is `SEPARATOR`


def format_shortcut(shortcut: QKeySequence | str) -> str:
    """Return `shortcut` in the platform's notation, such as ⌘Z on macOS."""
    return QKeySequence(shortcut).toString(QKeySequence.SequenceFormat.NativeText)


class ActionRegistry(QObject):
    """Builds the menu bar of `window` from `menus`, and installs the shortcuts on `stage` too."""

    def __init__(self, menus: Sequence[Menu], window: QMainWindow, stage: QWidget) -> None:
        super().__init__(window)
        self.menus = menus
        self._window = window
        self._stage = stage
        self._actions: dict[QAction, Action] = {}
        for menu in menus:
            self._populate_menu(window.menuBar().addMenu(menu.title), menu)

    def get_action(self, action_id: str) -> QAction:
        return next(
            qt_action for qt_action, action in self._actions.items() if action.id == action_id
        )

    def get_context_actions(self, group: ContextGroup) -> list[QAction]:
        return [
            qt_action
            for qt_action, action in self._actions.items()
            if action.context_group == group and qt_action.isEnabled()
        ]

    def update_enabled(self) -> None:
        for qt_action, action in self._actions.items():
            if action.is_enabled:
                qt_action.setEnabled(bool(action.is_enabled()))

    def create_tool_button(self, action_id: str) -> QToolButton:
        action = self.get_action(action_id)
        name = action.text().rstrip("…")
        action.setToolTip(f"{name} ({format_shortcut(action.shortcut())})")
        button = QToolButton()
        button.setDefaultAction(action)
        return set_accessible_name(button, name, action.toolTip())

    def install_shortcut_overrides(self) -> None:
        """Let a focused control keep the keys that it uses. Call this once all widgets exist."""
        for window in (self._window, self._stage):
            for control in window.findChildren(QWidget):
                if isinstance(control, QAbstractButton | QComboBox):
                    control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
                    control.installEventFilter(self)
                elif isinstance(control, SpeakerList | QLineEdit | QAbstractSpinBox):
                    control.installEventFilter(self)

    def eventFilter(self, control: QObject, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride):
            return False
        if event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier:
            return False
        is_type_ahead = isinstance(control, QComboBox) and event.text().isalnum()
        is_cancel = isinstance(control, QLineEdit) and event.key() == Qt.Key.Key_Escape
        if is_type_ahead or is_cancel or event.key() in ACTIVATION_KEYS:
            event.accept()
            return True
        return False

    def _populate_menu(self, qt_menu: QMenu, menu: Menu) -> None:
        qt_menu.aboutToShow.connect(self.update_enabled)
        exclusive_group = QActionGroup(qt_menu)
        for item in menu.items:
            if isinstance(item, Menu):
                self._populate_menu(qt_menu.addMenu(item.title), item)
            elif isinstance(item, ShortcutGroup):
                for action in item.actions:
                    self._create_action(action)
            elif isinstance(item, Action):
                qt_action = self._create_action(item)
                qt_menu.addAction(qt_action)
                if item.is_checked is not None:
                    if not item.is_toggle:
                        exclusive_group.addAction(qt_action)
                    qt_action.setCheckable(True)
                    qt_action.setChecked(item.is_checked)  # which calls a toggle's callback
            else:
                qt_menu.addSeparator()

    def _create_action(self, action: Action) -> QAction:
        qt_action = QAction(action.text, self)
        qt_action.setShortcuts([QKeySequence(shortcut) for shortcut in action.shortcuts])
        if action.is_toggle:
            qt_action.toggled.connect(action.callback)
        else:
            qt_action.triggered.connect(lambda: action.callback())
        self._window.addAction(qt_action)
        if action.works_on_stage:
            self._stage.addAction(qt_action)
        self._actions[qt_action] = action
        return qt_action
