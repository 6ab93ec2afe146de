"""The stage: a full-screen window for a projector."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from vqlive.gui.common.appearance import Appearance
from vqlive.gui.common.widgets import create_column, create_row
from vqlive.gui.controller import Controller
from vqlive.gui.lesson.model import LessonModel
from vqlive.gui.lesson.view import LessonView
from vqlive.gui.views.banner import Banner
from vqlive.gui.views.name_field import NameField
from vqlive.gui.views.speaker_list import SpeakerList
from vqlive.gui.views.timeline import TimelineView
from vqlive.viewmodel.timeline import TimelineModel

NAME_LAYOUT = "Name only"
PLOTS_LAYOUT = "Name and plots"
LESSON_LAYOUT = "Lesson"
LAYOUTS = (NAME_LAYOUT, PLOTS_LAYOUT, LESSON_LAYOUT)

_BANNER_HEIGHT_FRACTIONS = {NAME_LAYOUT: 1, PLOTS_LAYOUT: 0.27, LESSON_LAYOUT: 0.13}
# In pixels, at a scale of 1.
_BASE_WIDTH = 740
_BASE_HEIGHT = 460
_SPEAKER_LIST_WIDTH = 200


class StageWindow(QWidget):
    """It has no parent, so that it stays visible when the main window is minimized."""

    def __init__(self, controller: Controller, lesson: LessonModel, appearance: Appearance) -> None:
        super().__init__()
        self.setWindowTitle("vqlive stage")
        self.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.resize(960, 540)
        appearance.add_window(self)
        self._controller = controller

        self.banner = Banner(appearance)
        self.lesson_view = LessonView(lesson, appearance, is_on_stage=True)
        # Its own model, so that the audience sees neither the future nor the presenter's zoom.
        timeline = TimelineModel(controller.transport)
        self.timeline_view = TimelineView(appearance, timeline, controller.snapshot)
        self.speaker_list = SpeakerList(appearance)
        self.speaker_list.setMinimumSize(0, 0)
        self.speaker_list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._plots = QWidget()
        plots_layout = create_row(self.timeline_view, self.speaker_list)
        plots_layout.setStretch(0, 1)
        self._plots.setLayout(plots_layout)

        layout = create_column(self.banner, self._plots, self.lesson_view)
        layout.setContentsMargins(10, 10, 10, 10)
        for index in range(layout.count()):
            layout.setStretch(index, 1)
        self.setLayout(layout)

        # An overlay outside the layout, so that nothing moves when it opens.
        self.name_field = NameField()
        self.name_field.setParent(self)
        self.name_field.setAutoFillBackground(True)
        self.name_field.closed.connect(self.setFocus)
        controller.source_changed.connect(self.name_field.dismiss)

        controller.source_changed.connect(self._handle_source_change)
        controller.snapshot_changed.connect(self._show_snapshot)
        self.set_layout(NAME_LAYOUT)

    def open_full_screen(self, main_window: QWidget) -> None:
        """Fill another screen, if there is one. The focus then stays with `main_window`."""
        main_screen = main_window.screen()
        screens = QGuiApplication.screens()
        screen = next((other for other in screens if other is not main_screen), main_screen)
        self.setScreen(screen)
        self.setGeometry(screen.geometry())
        self.showFullScreen()
        focused_window = self if screen is main_screen else main_window
        focused_window.activateWindow()

    def set_layout(self, name: str) -> None:
        self.layout_name = name
        self._plots.setVisible(name == PLOTS_LAYOUT)
        self.lesson_view.setVisible(name == LESSON_LAYOUT)
        self._fit_to_size()

    def resizeEvent(self, _event: QResizeEvent) -> None:
        self._fit_to_size()

    def mouseDoubleClickEvent(self, _event: QMouseEvent) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)

    def _handle_source_change(self) -> None:
        self.timeline_view.set_model(TimelineModel(self._controller.transport))

    def _show_snapshot(self) -> None:
        self.timeline_view.set_snapshot(self._controller.snapshot)
        self.speaker_list.set_snapshot(self._controller.snapshot)

    def _fit_to_size(self) -> None:
        width = self.width()
        height = self.height()
        scale = max(1, min(height / _BASE_HEIGHT, width / _BASE_WIDTH))
        self.timeline_view.set_scale(scale)
        self.speaker_list.set_scale(scale)
        self.speaker_list.setFixedWidth(round(_SPEAKER_LIST_WIDTH * scale))
        self.banner.has_caption = self.layout_name != LESSON_LAYOUT
        self.banner.setMaximumHeight(round(height * _BANNER_HEIGHT_FRACTIONS[self.layout_name]))
        self.name_field.setGeometry(width // 12, height - 70, width * 5 // 6, 44)
        self.update()
