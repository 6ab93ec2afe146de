"""The Help dialog, with a table of all shortcuts."""

from collections.abc import Sequence

from PySide6.QtWidgets import QDialog, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from vqlive import __version__
from vqlive.gui.common.widgets import create_button, create_label, create_row, set_accessible_name
from vqlive.gui.main.actions import Action, Menu, ShortcutGroup, format_shortcut

_TEXT_BY_TOPIC = {
    "Name a guest": (
        "A speaker who is not enrolled appears as a guest. Click the guest or press Enter, then "
        "type a name."
    ),
    "Fix a wrong name": (
        "Press the number beside the correct speaker, or double-click a turn and type a name. "
        "To merge two speakers, drag one onto the other in the list. Press {undo} to undo."
    ),
    "Use the timeline": (
        "Scroll to zoom, and click a turn to select it. Drag across the spectrogram to select a "
        "range, or drag the scores to move left and right."
    ),
}


class HelpDialog(QDialog):
    def __init__(self, parent: QWidget, menus: Sequence[Menu]) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Help – vqlive {__version__}")
        self.resize(600, 660)
        self.shortcut_table = set_accessible_name(QTreeWidget(), "Keyboard shortcuts")
        self.shortcut_table.setHeaderLabels(["Action", "Shortcut"])
        self.shortcut_table.setColumnWidth(0, 380)
        for menu in menus:
            self._add_menu(menu)
        self.shortcut_table.expandAll()

        layout = QVBoxLayout(self)
        for topic, text in _TEXT_BY_TOPIC.items():
            layout.addWidget(create_label(topic, "heading"))
            layout.addWidget(create_label(text.format(undo=format_shortcut("Ctrl+Z")), wrap=True))
        layout.addWidget(create_label("Keyboard shortcuts", "heading"))
        layout.addWidget(self.shortcut_table)
        layout.addLayout(create_row(None, create_button("Close", self.accept)))

    def _add_menu(self, menu: Menu) -> None:
        heading = QTreeWidgetItem(self.shortcut_table, [menu.title.replace("&", "")])
        for item in menu.items:
            if isinstance(item, ShortcutGroup):
                QTreeWidgetItem(heading, [item.text, item.shortcut_text])
            elif isinstance(item, Action) and item.shortcuts:
                shortcut_text = "  or  ".join(map(format_shortcut, item.shortcuts))
                QTreeWidgetItem(heading, [item.text.rstrip("…"), shortcut_text])
