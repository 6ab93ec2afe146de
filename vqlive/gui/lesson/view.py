"""The lesson's widgets, which show an overview of all steps or one enlarged step."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QGridLayout, QStackedWidget, QWidget

from vqlive.gui.common.appearance import Appearance, create_font
from vqlive.gui.common.widgets import (
    create_button,
    create_column,
    create_label,
    create_row,
    set_accessible_name,
)
from vqlive.gui.lesson.model import ALL_STEPS, LessonModel
from vqlive.gui.lesson.step_view import StepView
from vqlive.viewmodel.lesson.codebook_steps import describe_scores

_OVERVIEW_COLUMN_COUNT = 4
_MIN_CAPTION_LINE_COUNT = 3
# Fonts and lines grow in proportion once the view exceeds this width and height.
_ENLARGED_BASE_SIZE_PX = (660, 400)
_OVERVIEW_BASE_SIZE_PX = (1000, 600)
# These are at a scale of 1.
_FONT_PX = 13
_OVERVIEW_FONT_PX = 11
_OVERVIEW_MARK_SCALE = 0.62


class LessonView(QWidget):
    """The figures and their caption. With `is_on_stage`, the first step replaces the overview."""

    def __init__(
        self, lesson: LessonModel, appearance: Appearance, *, is_on_stage: bool = False
    ) -> None:
        super().__init__()
        self._lesson = lesson
        self._is_on_stage = is_on_stage
        self.enlarged_view = StepView(lesson, appearance, is_enlarged=True)
        self.overview_views = [
            StepView(lesson, appearance, is_enlarged=False)
            for _ in (() if is_on_stage else lesson.steps)
        ]
        self._overview = QWidget()
        grid = QGridLayout(self._overview)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)
        for index, view in enumerate(self.overview_views):
            grid.addWidget(view, *divmod(index, _OVERVIEW_COLUMN_COUNT))
            view.clicked.connect(partial(lesson.show_step, index + 1))
        if not is_on_stage:
            self.enlarged_view.clicked.connect(partial(lesson.show_step, ALL_STEPS))
        self._pages = QStackedWidget()
        self._pages.addWidget(self._overview)
        self._pages.addWidget(self.enlarged_view)
        self.caption = create_label(wrap=True)
        self.caption.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setLayout(create_column(self._pages, self.caption, stretched=self._pages))
        lesson.changed.connect(self._update_content)

    def showEvent(self, _event: QShowEvent) -> None:
        self._lesson.set_view_visible(self, True)
        self._update_content()

    def hideEvent(self, _event: QHideEvent) -> None:
        self._lesson.set_view_visible(self, False)

    def resizeEvent(self, _event: QResizeEvent) -> None:
        self._update_content()

    def _update_content(self) -> None:
        if not self.isVisible():
            return
        step_number = self._lesson.step_number
        if self._is_on_stage or step_number != ALL_STEPS:
            self._show_enlarged_step(max(1, step_number))
        else:
            self._show_overview()

    def _show_enlarged_step(self, step_number: int) -> None:
        scale = self._compute_scale(*_ENLARGED_BASE_SIZE_PX)
        self.enlarged_view.set_sizes(_FONT_PX * scale, scale)
        self.enlarged_view.show_step(step_number)
        self._pages.setCurrentWidget(self.enlarged_view)
        self._set_caption(self.enlarged_view.figure.caption, scale)

    def _show_overview(self) -> None:
        scale = self._compute_scale(*_OVERVIEW_BASE_SIZE_PX)
        for step_number, view in enumerate(self.overview_views, 1):
            view.set_sizes(_OVERVIEW_FONT_PX * scale, _OVERVIEW_MARK_SCALE * scale)
            view.show_step(step_number)
        self._pages.setCurrentWidget(self._overview)
        analysis = self._lesson.analysis
        scores_text = describe_scores(analysis) if analysis else ""
        caption = f"Click a step to enlarge it, or the speech to select a frame. {scores_text}"
        self._set_caption(caption, scale)

    def _compute_scale(self, base_width: int, base_height: int) -> float:
        return max(1, min(self.width() / base_width, self.height() / base_height))

    def _set_caption(self, text: str, scale: float) -> None:
        """Show all of `text`. Reserving some lines keeps the figures from changing size."""
        self.caption.setFont(create_font(_FONT_PX * scale))
        self.caption.setText(text)
        metrics = self.caption.fontMetrics()
        text_rect = metrics.boundingRect(self.rect(), Qt.TextFlag.TextWordWrap, text)
        min_height = _MIN_CAPTION_LINE_COUNT * metrics.lineSpacing()
        self.caption.setFixedHeight(max(text_rect.height(), min_height) + 2)


class LessonPanel(QWidget):
    """The main window's tab: a `LessonView` and its controls."""

    def __init__(self, lesson: LessonModel, appearance: Appearance) -> None:
        super().__init__()
        self._lesson = lesson
        self.view = LessonView(lesson, appearance)
        self.step_selector = set_accessible_name(QComboBox(), "Step")
        self.step_selector.addItem("All steps")
        self.step_selector.addItems([step.title for step in lesson.steps])
        self.step_selector.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.step_selector.setMaxVisibleItems(self.step_selector.count())
        self._freeze_checkbox = set_accessible_name(
            QCheckBox("Freeze"), "Freeze", "Keep showing this speech while the audio goes on"
        )
        self._frame_buttons = (
            create_button("Earlier frame", lambda: lesson.move_frame(-1)),
            create_button("Later frame", lambda: lesson.move_frame(1)),
        )
        controls = create_row(
            self.step_selector,
            create_button("Back", lambda: lesson.show_step(lesson.step_number - 1)),
            create_button("Next", lambda: lesson.show_step(lesson.step_number + 1)),
            None,
            *self._frame_buttons,
            self._freeze_checkbox,
        )
        self.setLayout(create_column(self.view, controls, stretched=self.view))
        self.step_selector.activated.connect(lesson.show_step)
        self._freeze_checkbox.clicked.connect(lesson.set_frozen)
        lesson.changed.connect(self._update_controls)
        self._update_controls()

    def _update_controls(self) -> None:
        for step_number, step in enumerate(self._lesson.steps, 1):
            self.step_selector.setItemText(step_number, f"{step_number}. {step.title}")
        self.step_selector.setCurrentIndex(self._lesson.step_number)
        self._freeze_checkbox.setChecked(self._lesson.is_frozen)
        for button in self._frame_buttons:
            button.setEnabled(self._lesson.data is not None)
