"""A row of cards that prompt for digits, or for repetitions of a phrase."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from vqlive.gui.common.appearance import Appearance, create_font
from vqlive.gui.common.widgets import CENTER, draw_text, set_accessible_name

_BORDER_WIDTH_PX = 3
_CORNER_RADIUS_PX = 10
_MAX_FONT_FRACTION = 0.6  # of a card's height


class WordCard(NamedTuple):
    text: str
    is_completed: bool  # filled with the accent color
    is_current: bool = False  # outlined


class WordCardRow(QWidget):
    def __init__(self, appearance: Appearance) -> None:
        super().__init__()
        set_accessible_name(self, "Words to say")
        self.setMinimumHeight(110)
        self._appearance = appearance
        self.cards: Sequence[WordCard] = []

    def set_cards(self, cards: Sequence[WordCard]) -> None:
        if cards != self.cards:
            self.cards = cards
            self.setAccessibleDescription(" ".join(card.text for card in cards))
            self.update()

    def paintEvent(self, _event: QPaintEvent) -> None:
        theme = self._appearance.theme
        width = self.width() / max(1, len(self.cards))
        max_length = max((len(card.text) for card in self.cards), default=1)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for index, card in enumerate(self.cards):
                rect = QRectF(index * width, 0, width, self.height()).adjusted(4, 3, -4, -3)
                border_color = theme.text if card.is_current else theme.line
                painter.setPen(QPen(QColor(border_color), _BORDER_WIDTH_PX))
                painter.setBrush(QColor(theme.accent if card.is_completed else theme.card))
                painter.drawRoundedRect(rect, _CORNER_RADIUS_PX, _CORNER_RADIUS_PX)
                font_px = min(_MAX_FONT_FRACTION * rect.height(), 0.8 * rect.width() / max_length)
                painter.setFont(create_font(font_px, bold=True))
                text_color = "white" if card.is_completed else theme.text
                draw_text(painter, rect, card.text, text_color, CENTER)
