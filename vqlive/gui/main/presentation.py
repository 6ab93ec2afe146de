"""The outputs outside the main window: the stage, the badge, JSON lines and the name file."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QObject, Signal
from PySide6.QtWidgets import QWidget

from vqlive.errors import StoreError
from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.dialogs import select_output_path, show_error
from vqlive.gui.controller import Controller
from vqlive.gui.lesson.model import LessonModel
from vqlive.gui.stage.badge import Badge
from vqlive.gui.stage.stage_window import LAYOUTS, NAME_LAYOUT, StageWindow
from vqlive.gui.views.banner import Headline
from vqlive.viewmodel.outputs import JsonOutput, NameFile


class PresentationOutputs(QObject):
    name_file_changed = Signal()

    def __init__(
        self, window: QWidget, controller: Controller, lesson: LessonModel, appearance: Appearance
    ) -> None:
        super().__init__(window)
        self._window = window
        self._controller = controller
        self._json_output: JsonOutput | None = None
        self.name_file: NameFile | None = None
        self.stage = StageWindow(controller, lesson, appearance)
        layout_name = controller.preferences.get("stage", NAME_LAYOUT)
        self.stage.set_layout(layout_name if layout_name in LAYOUTS else NAME_LAYOUT)
        self.badge = Badge(appearance, controller.preferences.get("badge", QByteArray()))
        controller.source_changed.connect(self._attach_json_output)

    def set_headline(self, headline: Headline) -> None:
        self.stage.banner.set_headline(headline)
        self.badge.set_headline(headline)
        if self.name_file:
            self.name_file.set_name(headline.title if headline.label.is_attributed else "")

    def toggle_stage(self) -> None:
        if self.stage.isVisible():
            self.hide_stage()
        else:
            self.stage.open_full_screen(self._window)

    def hide_stage(self) -> None:
        self.stage.close()  # on macOS, `hide` would leave an empty full-screen Space
        self._window.activateWindow()

    def select_next_layout(self) -> None:
        index = LAYOUTS.index(self.stage.layout_name)
        self.stage.set_layout(LAYOUTS[(index + 1) % len(LAYOUTS)])

    def toggle_badge(self) -> None:
        self.badge.addActions(self.stage.actions())  # Wayland gives it the keyboard focus
        self.badge.setVisible(not self.badge.isVisible())
        if self.badge.isVisible() and self.badge.warning_message:
            self._controller.post_error(self.badge.warning_message)

    def select_name_file(self) -> None:
        def open_name_file(path: Path) -> None:
            self.set_name_file(None)
            try:
                self.set_name_file(self._controller.create_name_file(path))
            except StoreError as error:
                show_error(self._window, error)

        title = "Write the current name to a file"
        protected_paths = self._controller.get_protected_paths()
        select_output_path(self._window, title, "speaker.txt", protected_paths, open_name_file)

    def set_name_file(self, name_file: NameFile | None) -> None:
        if self.name_file:
            self.name_file.close()
        self.name_file = name_file
        self.set_headline(self.badge.headline)
        self.name_file_changed.emit()

    def set_json_output(self, output: JsonOutput) -> None:
        self._json_output = output
        self._attach_json_output()

    def close(self) -> None:
        self._controller.preferences.set("stage", self.stage.layout_name)
        self._controller.preferences.set("badge", self.badge.saveGeometry())
        self.set_name_file(None)
        if self._json_output:
            self._json_output.close()
        for window in (self.stage, self.badge):
            window.close()
            self._window.destroyed.connect(window.deleteLater)

    def _attach_json_output(self) -> None:
        if self._json_output:
            self._json_output.attach(self._controller.transport)
