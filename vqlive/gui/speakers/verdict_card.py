"""A large card that shows the outcome of a test, or an instruction while there is none."""

from typing import Literal, NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from vqlive.gui.common.appearance import Appearance, create_font
from vqlive.gui.common.widgets import CENTER, draw_text, set_accessible_name

Outcome = Literal["pending", "passed", "failed"]

_PASSED_FILL_COLOR = "#1a7f37"  # white text is legible on it, in both themes
_MIN_HEIGHT_PX = 170
_MARGIN_PX = 24
_CORNER_RADIUS_PX = 12
_FAILED_BORDER_PX = 6
_CAPTION_PX = 17
_MAX_CAPTION_LINES = 3
_PENDING_TITLE_PX = 28
_MAX_TITLE_PX = 88
_TITLE_FRACTION = 0.36  # of the card's height
_LINE_HEIGHT = 1.3  # relative to the font size
_SYMBOL_WIDTH = 1.1  # including the gap before the title, relative to the font size
# Polylines whose coordinates are relative to the symbol's left center and to the font size.
_STROKES_BY_OUTCOME: dict[Outcome, list[list[tuple[float, float]]]] = {
    "pending": [],
    "passed": [[(0.05, 0.05), (0.3, 0.3), (0.78, -0.3)]],
    "failed": [[(0.12, -0.3), (0.72, 0.3)], [(0.12, 0.3), (0.72, -0.3)]],
}


class CardContent(NamedTuple):
    title: str
    caption: str = ""
    outcome: Outcome = "pending"


class VerdictCard(QWidget):
    """A pass is a filled card with a check mark, and a failure an outlined card with a cross."""

    def __init__(self, appearance: Appearance) -> None:
        super().__init__()
        set_accessible_name(self, "Result")
        self.setMinimumHeight(_MIN_HEIGHT_PX)
        self._appearance = appearance
        self.content = CardContent("")
        appearance.changed.connect(self.update)

    def set_content(self, content: CardContent) -> None:
        if content != self.content:
            self.content = content
            self.setAccessibleDescription(f"{content.title}. {content.caption}")
            self.update()

    def paintEvent(self, _event: QPaintEvent) -> None:
        theme = self._appearance.theme
        outcome = self.content.outcome
        fill_color, title_color, caption_color = {
            "pending": (theme.card, theme.text, theme.muted),
            "passed": (_PASSED_FILL_COLOR, "white", "white"),
            "failed": (theme.card, theme.error, theme.text),
        }[outcome]
        border_px = _FAILED_BORDER_PX if outcome == "failed" else 0
        inset_px = border_px / 2
        card = QRectF(self.rect()).adjusted(inset_px, inset_px, -inset_px, -inset_px)
        text_area = card.adjusted(_MARGIN_PX, 0, -_MARGIN_PX, 0)

        caption_font = create_font(_CAPTION_PX)
        caption_flags = CENTER.value | Qt.TextFlag.TextWordWrap.value
        caption_bounds = QFontMetricsF(caption_font).boundingRect(
            text_area, caption_flags, self.content.caption
        )
        caption_height = min(
            caption_bounds.height(), _MAX_CAPTION_LINES * _LINE_HEIGHT * _CAPTION_PX
        )
        title_px = self._fit_title_px(text_area)
        title_height = _LINE_HEIGHT * title_px
        top = card.center().y() - (title_height + caption_height) / 2
        title_rect = QRectF(text_area.left(), top, text_area.width(), title_height)
        caption_rect = title_rect.translated(0, title_height)
        caption_rect.setHeight(caption_height)

        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setBrush(QColor(fill_color))
            painter.setPen(QPen(QColor(theme.error), border_px) if border_px else Qt.PenStyle.NoPen)
            painter.drawRoundedRect(card, _CORNER_RADIUS_PX, _CORNER_RADIUS_PX)
            self._paint_title(painter, title_rect, title_px, QColor(title_color))
            painter.setFont(caption_font)
            painter.setPen(QColor(caption_color))
            painter.drawText(caption_rect, caption_flags, self.content.caption)

    def _fit_title_px(self, text_area: QRectF) -> float:
        """Return the title's font size. A title that is too wide even at the minimum is elided."""
        if self.content.outcome == "pending":
            return _PENDING_TITLE_PX
        size_px = min(_MAX_TITLE_PX, _TITLE_FRACTION * text_area.height())
        metrics = QFontMetricsF(create_font(size_px, bold=True))
        width = metrics.horizontalAdvance(self.content.title) + _SYMBOL_WIDTH * size_px
        return max(_PENDING_TITLE_PX, size_px * min(1, 0.95 * text_area.width() / width))

    def _paint_title(self, painter: QPainter, rect: QRectF, size_px: float, color: QColor) -> None:
        """Center the title with its symbol. The symbol is drawn, since a font may lack it."""
        title = self.content.title
        strokes = _STROKES_BY_OUTCOME[self.content.outcome]
        painter.setFont(create_font(size_px, bold=True))
        symbol_width = _SYMBOL_WIDTH * size_px if strokes else 0
        width = symbol_width + painter.fontMetrics().horizontalAdvance(title)
        left = max(rect.left(), rect.center().x() - width / 2)
        pen = QPen(color, size_px / 6)
        pen.setCapStyle(Qt.PenCapStyle.RoundCap)
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        painter.setPen(pen)
        origin = QPointF(left, rect.center().y())
        for stroke in strokes:
            painter.drawPolyline([origin + QPointF(x, y) * size_px for x, y in stroke])
        text_rect = rect.adjusted(left + symbol_width - rect.left(), 0, 0, 0)
        draw_text(painter, text_rect, title, color)
