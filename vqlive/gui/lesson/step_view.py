"""The widget that displays one step of the lesson."""

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from vqlive.gui.common.appearance import Appearance, create_font
from vqlive.gui.common.widgets import CENTER, draw_text
from vqlive.gui.lesson.model import LessonModel
from vqlive.gui.lesson.plot_painter import PlotLayout, Style, paint_plot
from vqlive.gui.lesson.table_painter import paint_table
from vqlive.viewmodel.lesson.figure import Figure, Notice, Panel, Plot, Table

_NO_SPEECH_FIGURE = Figure([Notice("No speech yet")], "The lesson starts when there is speech.")
_TITLE_FONT_RATIO = 1.15
_ENLARGED_TITLE_FONT_RATIO = 1.45


class StepView(QWidget):
    """A title and a figure, which repaint only when the step's own input has changed.

    Attributes:
        clicked: Emitted for a click that does not select a frame.
    """

    clicked = Signal()

    def __init__(self, lesson: LessonModel, appearance: Appearance, *, is_enlarged: bool) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.title = ""
        self.figure = _NO_SPEECH_FIGURE
        self._lesson = lesson
        self._can_select_frame = False
        self._step_input: object = None
        self._style = Style(appearance, font_px=11, mark_scale=1, is_enlarged=is_enlarged)
        if not is_enlarged:
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        appearance.changed.connect(self.update)

    def show_step(self, step_number: int) -> None:
        """Display `step_number` with the lesson's current data."""
        step = self._lesson.steps[step_number - 1]
        title = f"{step_number}. {step.title}"
        data = self._lesson.data
        step_input = getattr(data, step.input_name) if data else None
        if title == self.title and step_input is self._step_input:
            return
        self.title = title
        self._can_select_frame = self._style.is_enlarged or step_number == 1
        self._step_input = step_input
        self.figure = step.create_figure(step_input) if data else _NO_SPEECH_FIGURE
        self.setAccessibleName(title)
        self.setAccessibleDescription(self.figure.caption)
        self.update()

    def set_sizes(self, font_px: float, mark_scale: float) -> None:
        style = Style(self._style.appearance, font_px, mark_scale, self._style.is_enlarged)
        if style != self._style:
            self._style = style
            self.update()

    def create_plot_layouts(self) -> list[PlotLayout]:
        """Return the layout of each displayed plot, with their axes at the same height."""
        plots = [(panel, rect) for panel, rect in self._lay_out_panels() if isinstance(panel, Plot)]
        layouts = [PlotLayout(plot, rect, self._style) for plot, rect in plots]
        if len(layouts) < 2:
            return layouts
        top = max(layout.data_rect.top() for layout in layouts)
        return [PlotLayout(plot, rect, self._style, top) for plot, rect in plots]

    def paintEvent(self, _event: QPaintEvent) -> None:
        style = self._style
        theme = style.appearance.theme
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.card))
            painter.setFont(create_font(self._get_title_font_px(), bold=True))
            draw_text(painter, self._get_title_rect(), self.title, theme.text)
            for layout in self.create_plot_layouts():
                paint_plot(painter, layout, style)
            for panel, rect in self._lay_out_panels():
                if isinstance(panel, Table):
                    paint_table(painter, panel, rect, style)
                elif isinstance(panel, Notice):
                    painter.setFont(create_font(style.font_px))
                    draw_text(painter, rect, panel.text, theme.muted, CENTER)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        point = event.position()
        for layout in self.create_plot_layouts() if self._can_select_frame else ():
            if layout.plot.selects_frame and layout.data_rect.contains(point):
                self._lesson.select_frame(layout.unmap_x(point.x()))
                return
        self.clicked.emit()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Leave this to the parent. Qt would treat it as a second click, which undoes the first."""
        event.ignore()

    def _get_title_font_px(self) -> float:
        ratio = _ENLARGED_TITLE_FONT_RATIO if self._style.is_enlarged else _TITLE_FONT_RATIO
        return ratio * self._style.font_px

    def _get_title_rect(self) -> QRectF:
        margin = self._style.font_px * (0.8 if self._style.is_enlarged else 0.5)
        height = 1.35 * self._get_title_font_px()
        return QRectF(margin, margin / 2, self.width() - 2 * margin, height)

    def _lay_out_panels(self) -> list[tuple[Panel, QRectF]]:
        panels = self.figure.panels if self._style.is_enlarged else self.figure.panels[-1:]
        title_rect = self._get_title_rect()
        top = title_rect.bottom() + (title_rect.top() if self._style.is_enlarged else 0)
        height = self.height() - title_rect.top() - top
        gap = self._style.font_px
        stride = (title_rect.width() + gap) / len(panels)
        return [
            (panel, QRectF(title_rect.left() + index * stride, top, stride - gap, height))
            for index, panel in enumerate(panels)
        ]
